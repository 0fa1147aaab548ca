"""The literal requirements of a `setup.py`."""

import os
import re

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.python.builds.list_flow import journey, key_of
from accel_lint.python.builds.rocm_reach import exits_before
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import string
from accel_lint.scripts.dependencies import Dependency
from accel_lint.scripts.vendor_dependencies import vendor_package

_STRING = re.compile(r"""(?=["']([A-Za-z][^"'\n]*))""")


def vendor_strings(module: Module) -> list[int]:
    if os.path.basename(module.source.path) != "setup.py":
        return []
    return [match.start() for match in _STRING.finditer(module.source.text) if vendor_package(match[1])]


def _is_unconditional(module: Module, node: cst.CSTNode) -> bool:
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.If | cst.IfExp) and "__name__" not in module.tree.code(parent.test):
            return False
        if isinstance(parent, cst.ExceptHandler | cst.Match):
            return False
        if type(parent) is cst.IndentedBlock and any(exits_before(module, parent, child)):
            return False
    return True


def as_dependency(module: Module, node: cst.SimpleString) -> Dependency | None:
    """The requirement that a string is, if it always ends up in `install_requires`."""
    text = string(node)
    is_item = type(module.tree.parent(node)) in (cst.Element, cst.Arg)
    if os.path.basename(module.source.path) != "setup.py" or not text or not is_item or not vendor_package(text):
        return None
    way = journey(module, node, lambda step: _is_unconditional(module, step))
    if not any(key_of(module, step) == "install_requires" for step in way):
        return None
    # A script that takes the item out again, on some platforms, names it a second time.
    if re.search(
        rf"""remove\(\s*["']{re.escape(text)}|["']{re.escape(text)}["']\s+not in|!=\s*["']{re.escape(text)}""",
        module.source.text,
    ):
        return None
    end = module.span(node).end - 1
    return Dependency(text, Span(end - len(text), end), "quoted")
