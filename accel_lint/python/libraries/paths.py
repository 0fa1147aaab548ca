"""The paths that an expression spells when every option and parameter has its default."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product

import libcst as cst

from accel_lint.project.added_paths import JOINERS, KEEPERS
from accel_lint.project.packages import search_folders
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, positional, receiver, string

UNKNOWN = "\0"
_NEAR_THE_CODE = frozenset({"__file__", "getcwd", "cwd", "get_original_cwd"})
_MOST_SPELLINGS = 16


def whole_path(module: Module, part: cst.BaseExpression) -> cst.BaseExpression:
    """The expression that joins `part` to the folders before it."""
    while True:
        parent, passed = module.tree.parent(part), flow.passed_to(module, part)
        if type(parent) is cst.BinaryOperation:
            part = parent
        elif passed and last_name(passed[0]) in (*JOINERS, *KEEPERS, "resource_filename"):
            part = passed[0]
        elif type(parent) is cst.Attribute and last_name(parent) == "format" and (call := flow.call_of(module, parent)):
            part = call
        else:
            return part


@memoized((UNKNOWN,))
def spellings(module: Module, value: cst.BaseExpression) -> tuple[str, ...]:
    """With "." for a folder that is found from the code's own place, and `UNKNOWN` for what cannot be seen."""
    found = (text for each in islice(origins(module, value), _MOST_SPELLINGS) for text in _spelt(*each))
    return tuple(islice(dict.fromkeys(found), _MOST_SPELLINGS)) or (UNKNOWN,)


def _joined(separator: str, parts: Iterable[Iterable[str]]) -> list[str]:
    return [separator.join(each) for each in islice(product(*parts), _MOST_SPELLINGS)]


def _spelt(module: Module, node: cst.CSTNode) -> Iterable[str]:
    if (text := string(node)) is not None:
        return [re.sub(r"\\+", "/", text)]
    if type(node) is cst.FormattedString:
        parts = (
            spellings(module, each.expression) if isinstance(each, cst.FormattedStringExpression) else [each.value]  # type: ignore[attr-defined]
            for each in node.parts
        )
        return _joined("", parts)
    if type(node) is cst.BinaryOperation:
        left, right = spellings(module, node.left), spellings(module, node.right)
        if type(node.operator) is cst.Modulo:
            return [form.replace("%s", each, 1) for form in left for each in right]
        return _joined("/" * (type(node.operator) is cst.Divide), [left, right])
    if type(node) is cst.Call:
        name, holder = last_name(node), receiver(node)
        given = [spellings(module, each.value) for each in positional(node)] if name in (*JOINERS, *KEEPERS) else []
        if name in JOINERS or (name in KEEPERS and given):
            return _joined("/", [spellings(module, holder), *given] if holder and name == "joinpath" else given)
        if name in KEEPERS and holder:
            return spellings(module, holder)
        if name in ("files", "resource_filename") and node.args:
            package = (string(node.args[0].value) or "").replace(".", "/") or "."
            return _joined("/", [[package], *(spellings(module, each.value) for each in node.args[1:])])
        if name == "format" and holder and len(node.args) == 1:
            filled = product(spellings(module, holder), spellings(module, node.args[0].value))
            return [re.sub(r"\{\w*\}", each.replace("\\", "/"), form, count=1) for form, each in filled]
        if name in ("get", "getenv") and (default := argument(node, 1, "default")):
            return spellings(module, default)
    if isinstance(node, cst.BaseExpression) and _is_near_the_code(module, node):
        return ["."]
    return [UNKNOWN]


@memoized(False)
def _is_near_the_code(module: Module, value: cst.BaseExpression) -> bool:
    names = module.tree.descendants(value, cst.Name)
    if any(each.value in _NEAR_THE_CODE for each in names):
        return True
    sources = (source for name in names for source in flow.sources(module, name) if source is not name)
    return any(isinstance(each, cst.BaseExpression) and _is_near_the_code(module, each) for each in sources)


def meanings(module: Module, spelling: str) -> Iterator[str]:
    """The absolute paths that a spelling may mean, nearest first. Where the program is started is not known."""
    tail = spelling.rpartition(UNKNOWN)[2]
    if UNKNOWN in spelling:
        tail = tail.partition("/")[2]
        if "/" not in tail:
            return  # as the `config.json` of a checkpoint
    folder = os.path.dirname(module.source.path)
    above = [folder]
    while above[-1].startswith(os.path.join(module.project.root, "")) and os.path.dirname(above[-1]) != above[-1]:
        above.append(os.path.dirname(above[-1]))
    for start in dict.fromkeys([*above, *module.project.memo(search_folders, folder)]):
        yield os.path.normpath(os.path.join(start, tail))
