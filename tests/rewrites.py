"""State what a fix writes, in few lines. The working directory is to be an empty project."""

import re
from pathlib import Path

from support import clean

import accel_lint


def in_function(code):
    return "import torch\n\n\ndef f(x, n: int):\n" + re.sub(r"(?m)^(?=.)", "    ", clean(code).rstrip()) + "\n"


def _fix(source, **settings):
    Path("accel.py").unlink(missing_ok=True)
    Path("example.py").write_text(source, encoding="utf-8")
    left = accel_lint.fix_paths("example.py", **settings)
    return Path("example.py").read_text(encoding="utf-8"), left


def fixed(source, **settings):
    """The fixed text without its import of the device module, and whether safe fixes alone give it."""
    safe, _ = _fix(source, **settings)
    text, _ = _fix(source, unsafe_fixes=True, **settings)
    accel_lint.fix_paths("example.py", unsafe_fixes=True, **settings)
    assert Path("example.py").read_text(encoding="utf-8") == text
    return re.sub(r"\n?\nimport accel$|\Aimport accel\n+", "", text, flags=re.M), "safe" if safe == text else "unsafe"


def assert_rewrites(before, after, safety, **settings):
    """`before` and `after` are the body of `f(x, n: int)`."""
    text, found = fixed(in_function(before), **settings)
    body, expected = (each.partition("def f(")[2] for each in (text, in_function(after)))
    assert (body, found) == (expected, safety)
    assert "torch." not in body or text.startswith("import torch\n")


def assert_refuses(source, reason, **settings):
    text, left = _fix(source, unsafe_fixes=True, **settings)
    assert text == source
    assert reason in " ".join(each.no_fix_reason or "" for each in left)
