"""Code that changes the environment of its own process."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.python.semantic.definitions import functions_run_by
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module

_CHANGERS = ("os.environ.setdefault", "os.environ.update", "os.environ.pop", "os.putenv")
_MOST_FUNCTIONS = 50


def changes_environment(module: Module, node: cst.CSTNode) -> bool:
    if type(node) is cst.Call:
        return callee(module, node) in _CHANGERS
    if type(node) is cst.Assign:
        return any(_is_variable(module, each.target) for each in node.targets)
    return type(node) is cst.AugAssign and _is_variable(module, node.target)


def _is_variable(module: Module, target: cst.BaseExpression) -> bool:
    return type(target) is cst.Subscript and qualified(module, target.value) == "os.environ"


def changes_in(module: Module, code: cst.CSTNode) -> list[cst.CSTNode]:
    candidates: list[cst.CSTNode] = module.tree.descendants(code, cst.Assign, cst.AugAssign, cst.Call)
    return [each for each in candidates if changes_environment(module, each)]


def code_run_by(module: Module, statement: cst.CSTNode) -> Iterator[tuple[Module, cst.CSTNode]]:
    """The statement, and the bodies of the project's functions that it leads to, the nearest first."""
    found = [(module, statement)]
    for other, code in found:  # which grows meanwhile
        yield other, code
        calls = other.tree.descendants(code, cst.Call) if len(found) < _MOST_FUNCTIONS else []
        bodies = ((owner, each.body) for call in calls for owner, each in functions_run_by(other, call))
        found += [each for each in dict.fromkeys(bodies) if each not in found]


def runs_change(module: Module, statement: cst.CSTNode) -> bool:
    return any(changes_in(*each) for each in code_run_by(module, statement))
