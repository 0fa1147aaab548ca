"""Functions that only check for a device, or answer whether it will do. What their tests guard is in their users."""

from collections.abc import Iterator
from itertools import product

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.guards.branches import Holder, exit_of, following, region_of
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.logic import through_logic
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, called, elements, is_constant, small_statements

Region = tuple[Module, list[cst.CSTNode]]


def checker_around(module: Module, holder: cst.CSTNode) -> cst.FunctionDef | None:
    """The function with a refusal, if refusing is all that it is there for."""
    function = scopes.function_of(module, holder)
    if type(function) is not cst.FunctionDef:
        return None
    if says("validator", function.name.value):
        return function
    parts = (small for each in module.tree.body(function.body) for small in small_statements(each))
    return function if all(_only_refuses(module, each) for each in parts) else None


def _only_refuses(module: Module, statement: cst.CSTNode) -> bool:
    if type(statement) is cst.If:
        return not statement.orelse and exit_of(module, statement.body) == "refuses"
    return type(statement) is cst.Assert or (type(statement) is cst.Expr and not called(statement))


def decorator_around(module: Module, holder: cst.CSTNode) -> cst.FunctionDef | None:
    """The outermost function, if the one with a test goes on to call what an outer one was given."""
    around = [each for _, each in module.tree.lineage(holder) if type(each) is cst.FunctionDef]
    names = (each.func for each in module.tree.descendants(around[0].body, cst.Call)) if around[1:] else ()
    given = (each.node for name in names if type(name) is cst.Name for each in scopes.reaching(module, name))
    outer = (each for each in given if type(each) is cst.Param and not module.tree.contains(around[0], each))
    return around[-1] if any(outer) else None


def _predicate_around(module: Module, holder: Holder, truth: bool) -> cst.FunctionDef | None:
    """The function, if those who fail the test are told no, or why not."""
    function, other = scopes.function_of(module, holder), region_of(module, holder, not truth)
    if type(function) is not cst.FunctionDef or type(holder) is not cst.If:
        return None
    returns = (each for each in flow.returns(module, function) if any(module.tree.contains(at, each) for at in other))
    answers = [next(iter(elements(each.value)), each.value) for each in returns]
    is_no = (
        is_constant(each, "False") or (isinstance(each, STRINGS) and " " in module.tree.code(each)) for each in answers
    )
    return function if answers and all(is_no) else None


def behind_checker(module: Module, holder: cst.CSTNode) -> Iterator[Region]:
    """The code in the project that runs only once a refusal in another function is passed."""
    function = decorator_around(module, holder) or checker_around(module, holder)
    for other, use, _ in calls.uses(module, function) if function else ():
        if decorator := other.tree.enclosing(use, cst.Decorator):
            yield other, [other.tree.parent(decorator) or decorator]
        elif flow.call_of(other, use):
            yield other, [*following(other, other.tree.statement(use))]


def behind_predicate(module: Module, holder: Holder, truth: bool) -> Iterator[Region]:
    """Both branches of the tests that ask the function, as a reason why not is true where a yes is false."""
    function = _predicate_around(module, holder, truth)
    for other, use, _ in calls.uses(module, function) if function else ():
        answer = use if function and flow.is_property(function) else flow.call_of(other, use)
        tests = flow.forward(other, answer, through_logic).uses if answer else ()
        for user, outcome in product(map(other.tree.parent, tests), (True, False)):
            yield from [(other, region_of(other, user, outcome))] if isinstance(user, Holder) else []


def checker_handed_on(module: Module, holder: cst.CSTNode) -> str | None:
    """The name of a checker that is kept or passed on, so that nobody can tell what it guards."""
    function = checker_around(module, holder)
    for other, use, _ in calls.uses(module, function) if function else ():
        if function and not flow.call_of(other, use) and isinstance(other.tree.parent(use), cst.Arg | cst.BaseElement):
            return function.name.value
    return None
