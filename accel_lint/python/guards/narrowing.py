"""What the tests on the way to a variable's use have shown of its value."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.python.guards.branches import exits_before, tests_around
from accel_lint.python.semantic import scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, is_not, operands, root_name, shape

_ORDERINGS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)


def is_tested_for_none(module: Module, value: cst.BaseExpression) -> bool:
    """Whether only something else than None gets here."""
    return any(
        is_constant(each.comparator, "None") and type(each.operator) is (cst.IsNot if truth else cst.Is)
        for each, truth in _comparisons(module, value)
    )


def is_ordered(module: Module, value: cst.BaseExpression) -> bool:
    """As by `value >= 0`, which raises for None, a string and a device."""
    return any(
        isinstance(each.operator, _ORDERINGS) and isinstance(each.comparator, cst.Integer | cst.UnaryOperation)
        for each, _ in _comparisons(module, value)
    )


def _comparisons(module: Module, value: cst.BaseExpression) -> Iterator[tuple[cst.ComparisonTarget, bool]]:
    """Those of `value` that were made on the way here, each with how it came out."""
    passed = ((each, False) for each in exits_before(module, value))
    for holder, outcome in (*tests_around(module, value), *passed):
        for test, truth in _implied(holder.test, outcome):
            if type(test) is cst.Comparison and len(test.comparisons) == 1 and shape(test.left) == shape(value):
                yield from [] if _is_set_since(module, test.left, value) else [(test.comparisons[0], truth)]


def _implied(test: cst.BaseExpression, truth: bool) -> Iterator[tuple[cst.BaseExpression, bool]]:
    if type(test) is cst.UnaryOperation and is_not(test):
        yield from _implied(test.expression, not truth)
    elif len(parts := operands(test, cst.And if truth else cst.Or)) > 1:
        yield from (each for part in parts for each in _implied(part, truth))
    else:
        yield test, truth


def _is_set_since(module: Module, tested: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    before, now = root_name(tested), root_name(value)
    function = scopes.function_of(module, value) or module.tree.root
    stores = module.tree.descendants(function, cst.AssignTarget) if type(value) is not cst.Name else []
    between = (each for each in stores if module.span(tested) < module.span(each) < module.span(value))
    if any(shape(each.target) == shape(value) for each in between):
        return True
    return before is None or now is None or not {*scopes.reaching(module, now)} <= {*scopes.reaching(module, before)}
