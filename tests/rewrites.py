"""State what a fix writes, in few lines."""

import re

from accel_lint.codemods.toolkit.importer import functions
from support import clean

import accel_lint

_ADDED_FUNCTION = re.compile(rf"\n*^def (?:{'|'.join(functions())})\(.*\n(?:(?:    .*)?\n)*", re.M)


def in_function(code):
    return "import torch\n\n\ndef f(x, n: int):\n" + re.sub(r"(?m)^(?=.)", "    ", clean(code).rstrip()) + "\n"


def fixed(source, **settings):
    """The fixed text without the functions that fixes add, and whether safe fixes alone give it."""
    result = accel_lint.fix_source(source, unsafe_fixes=True, **settings)
    assert accel_lint.fix_source(result.source, unsafe_fixes=True, **settings).source == result.source
    is_safe = accel_lint.fix_source(source, **settings).source == result.source
    text = _ADDED_FUNCTION.sub("\n\n\n", result.source)
    return re.sub(r"\n{4,}", "\n\n\n", text), "safe" if is_safe else "unsafe"


def assert_rewrites(before, after, safety, **settings):
    """`before` and `after` are the body of `f(x, n: int)`."""
    assert fixed(in_function(before), **settings) == (in_function(after), safety)


def assert_refuses(source, reason, **settings):
    result = accel_lint.fix_source(source, unsafe_fixes=True, **settings)
    assert result.source == source
    assert reason in " ".join(each.no_fix_reason or "" for each in result.remaining)
