"""The values that an application's calls give to a parameter, and the tests that those settle."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import libcst as cst

from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.values import Value
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements, has_stars, integer, is_constant, is_not, last_name, string
from accel_lint.python.usage.mentioned import is_exposed, is_named, mentions_of, uses_of

Values = frozenset[object] | None
"""None is unknown."""
_CONSTANTS = {"True": True, "False": False, "None": None}
_COMPARISONS: dict[type, Callable[[Any, Any], bool | None]] = {
    cst.Equal: operator.eq,
    cst.NotEqual: operator.ne,
    cst.Is: operator.eq,
    cst.IsNot: operator.ne,
    cst.In: lambda item, whole: _has(whole, item),
    cst.NotIn: lambda item, whole: None if (found := _has(whole, item)) is None else not found,
}


def outcome_of(module: Module, test: cst.BaseExpression) -> bool | None:
    """How a test always comes out; None if either way."""
    match test:
        case cst.UnaryOperation() if is_not(test):
            inner = outcome_of(module, test.expression)
            return None if inner is None else not inner
        case cst.BooleanOperation():
            deciding = type(test.operator) is cst.Or
            sides = {outcome_of(module, test.left), outcome_of(module, test.right)}
            return deciding if deciding in sides else None if None in sides else not deciding
        case cst.Comparison(comparisons=[only]) if compare := _COMPARISONS.get(type(only.operator)):
            is_listed = isinstance(only.operator, cst.In | cst.NotIn) and elements(only.comparator)
            right = _listed(module, only.comparator) if is_listed else _values_of(module, only.comparator)
            left = right and _values_of(module, test.left)
            outcomes = {compare(one, other) for one in left or () for other in right or ()}
        case _:
            outcomes = set(map(bool, _values_of(module, test) or ())) if not is_constant(test) else set()
    return outcomes.pop() if len(outcomes) == 1 else None


def _listed(module: Module, collection: cst.BaseExpression) -> Values:
    items = [_values_of(module, each) for each in elements(collection)]
    known = tuple(value for each in items if each and len(each) == 1 for value in each)
    return frozenset([known]) if len(known) == len(items) else None


def _has(whole: object, item: object) -> bool | None:
    if isinstance(whole, str):
        return item in whole if isinstance(item, str) else None
    return item in whole if isinstance(whole, tuple) else None


def _union(ways: Iterable[Values]) -> Values:
    found = frozenset[object]()
    for each in ways:
        if each is None:
            return None
        found |= each
    return found


@memoized()
def _values_of(module: Module, node: cst.CSTNode) -> Values:
    """A variable that holds a literal is unknown, as it is there to be changed."""
    if is_constant(node, *_CONSTANTS):
        return frozenset([_CONSTANTS[last_name(node)]])
    if (literal := string(node) if integer(node) is None else integer(node)) is not None:
        return frozenset([literal])
    if type(node) is cst.Attribute:
        return _of_member(module, node)
    bound = [each.node for each in scopes.reaching(module, node)] if type(node) is cst.Name else []
    return _of_parameter(module, bound[0]) if len(bound) == 1 and type(bound[0]) is cst.Param else None


def _of_member(module: Module, node: cst.Attribute) -> Values:
    """For `self.option`, if it holds a parameter and nothing else sets it."""
    bindings = scopes.attribute_bindings(module, node) if scopes.class_of_self(module, node.value) else []
    if len(bindings) != 1 or type(bindings[0].value) is not cst.Name or is_constant(bindings[0].value):
        return None
    if is_named(module, node.attr.value) or not (values := _values_of(module, bindings[0].value)):
        return None
    stores = (each for each in mentions_of(module, node.attr.value) if scopes.binding_at(each.module, each.node))
    site = calls.site_of(module, bindings[0].target)
    return values if all(calls.site_of(each.module, each.node) == site for each in stores) else None


@memoized()
def _of_parameter(module: Module, parameter: cst.Param) -> Values:
    given = arguments_of(module, parameter)
    return _union(_values_of(*each) for each in given) if given else None


@memoized([])
def arguments_of(module: Module, parameter: cst.Param) -> list[Value]:
    """What the calls that are used give a parameter, its default included. Empty if some are out of sight."""
    function = scopes.scope_of(module, parameter.name)
    if type(function) is not cst.FunctionDef or parameter.star or parameter.name.value in ("self", "cls"):
        return []
    called = scopes.scope_of(module, function) if function.name.value == "__init__" else function
    if not isinstance(called, calls.Callee) or is_exposed(module, called):
        return []
    if called is not function and any(map(_makes_own_class, module.tree.descendants(called, cst.Call))):
        return []
    # What a configuration builds by name takes its options from there.
    takes_default, found = is_named(module, called.name.value), list[Value]()
    if takes_default and is_named(module, parameter.name.value):
        return []
    for other, use, _ in uses_of(module, called):
        call, passed = flow.call_of(other, use), flow.passed_to(other, use)
        if call and not has_stars(call) and not _is_unbound(call, function):
            given = [each.value for each in call.args if flow.parameter_for(function, call, each) is parameter]
            found += (Value(other, each) for each in given)
            takes_default |= not given
        elif not passed or last_name(passed[0]) not in ("super", "isinstance"):
            return []
    if not takes_default:
        return found
    return [*found, Value(module, parameter.default)] if parameter.default else []


def _makes_own_class(call: cst.Call) -> bool:
    return last_name(call.func) in (("type",) if type(call.func) is cst.Call else ("cls", "__class__"))


def _is_unbound(call: cst.Call, function: cst.FunctionDef) -> bool:
    """As in `Base.method(self, ...)`, where the arguments stand one place later."""
    return bool(call.args) and last_name(call.args[0].value) == "self" and function.name.value != "__init__"
