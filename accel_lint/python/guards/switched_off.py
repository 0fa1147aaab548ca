"""Flags that code turns off where it lacks something, whatever they were before."""

import libcst as cst

from accel_lint.python.guards.control_flow import Judge
from accel_lint.python.guards.reachability import ANYWHERE, Reach, all_of, any_of
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import Definition
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, operands, shape

_CONSTRUCTORS = ("__init__", "__post_init__")


def left_on(module: Module, judge: Judge, flag: cst.BaseExpression, found: tuple[Definition, ...]) -> Reach:
    """Who may still find it true after `if flag and not ok: flag = False`, or after `flag = flag and ok`."""
    if len(found) < 2 or any(each.module is not found[0].module for each in found):
        return ANYWHERE
    home = found[0].module
    target, statement, value = max((each.binding for each in found), key=lambda each: home.span(each.target))
    own, line = shape(target), home.tree.statement(statement)
    test = home.tree.parent(home.tree.parent(line) or line)
    if type(test) is cst.If and is_constant(value, "False", "None") and _has_last_word(module, flag, home, test, found):
        return any_of(judge(home, each).if_false for each in operands(test.test) if shape(each) != own)
    if value and own in map(shape, operands(value)) and _has_last_word(module, flag, home, line, found):
        return all_of(judge(home, each).if_true for each in operands(value) if shape(each) != own)
    return ANYWHERE


def _has_last_word(
    module: Module, read: cst.BaseExpression, home: Module, statement: cst.CSTNode, found: tuple[Definition, ...]
) -> bool:
    """Whether a statement always runs after the other bindings, and before the read."""
    scope = scopes.scope_of(home, statement)
    if home.tree.parent(statement) not in (scope, getattr(scope, "body", None)):
        return False
    others = (scopes.scope_of(home, each.binding.target) for each in found)
    if not all(each is scope or type(each) is cst.ClassDef for each in others):
        return False
    if module is home and scopes.scope_of(module, read) is scope:
        return home.span(statement).end <= home.span(read).start
    return scope is home.tree.root or (type(scope) is cst.FunctionDef and scope.name.value in _CONSTRUCTORS)
