"""A default device that a function only hands on, as to its base class. It is worked out once, where it arrives."""

from typing import NamedTuple

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import dotted, is_constant, parameters, receiver, shape, small_statements, string

_SEE_ALL_ARGUMENTS = ("save_hyperparameters", "locals", "vars", "currentframe", "_getframe")


class Taker(NamedTuple):
    model: Model
    parameter: cst.Param


def takers(model: Model, parameter: cst.Param) -> list[Taker]:
    """The parameters that get this one's value. Empty unless that is all that happens to it."""
    function = model.scope_of(parameter.name)
    if type(function) is not cst.FunctionDef or function.decorators:
        return []
    if len(model.bindings_in(function, parameter.name.value)) > 1:
        return []
    if any(model.tree.names(word, function) for word in _SEE_ALL_ARGUMENTS):
        return []
    found = [_taker_of(model, read) for read in model.reads(parameter.name)]
    return [each for each in found if each] if all(found) else []


def _taker_of(model: Model, read: cst.Name) -> Taker | None:
    passed = model.passed_to(read)
    run = model.functions_run_by(passed[0]) if passed and passed[1].value is read else []
    if not passed or len(run) != 1 or _may_run_another(model, passed[0]):
        return None
    other, function = run[0]
    is_replaced = other.scope_of(function) is other.tree.root and other.is_set_by_others(function.name)
    parameter = model.parameter_for(function, *passed)
    is_plain = parameter in parameters(function) and not function.decorators and not is_replaced
    return Taker(other, parameter) if parameter and is_plain else None


def _may_run_another(model: Model, call: cst.Call) -> bool:
    """A subclass may replace a method, or put another base next in line. A class's decorator may write one."""
    through = receiver(call)
    if through is None:
        return any(_is_decorated(*each) for each in model.classes(call.func))
    if type(through) is not cst.Call or dotted(through.func) != "super":
        named = model.classes(through)
        return not named or any(_is_decorated(*each) for each in named)
    holder = model.tree.enclosing(call, cst.ClassDef)
    if holder is None or (through.args and dotted(through.args[0].value) != holder.name.value):
        return True
    family = (holder, *(each for _, each in model.subclasses(holder)))
    return any(len(each.bases) != 1 for each in family) or any(each.decorators for _, each in model.ancestors(holder))


def _is_decorated(owner: Module, kind: cst.ClassDef) -> bool:
    return any(each.decorators for each in (kind, *(one for _, one in Model.ancestors(owner, kind))))


def with_same_default(start: Taker) -> dict[Taker, bool]:
    """It, and those that it hands on to which have its default too, each with whether that one only hands on."""
    found, pending = dict[Taker, bool](), [start]
    for each in pending:  # which grows meanwhile
        further = takers(*each)
        is_same = all(_has_default(one, string(start.parameter.default)) and one not in pending for one in further)
        found[each] = bool(further) and is_same
        pending += dict.fromkeys(further) if is_same else ()
    return found


def _has_default(taker: Taker, name: str | None) -> bool:
    default = taker.parameter.default
    return bool(name and default and string(default) == name and taker.model.broken_on(default))


def works_out(taker: Taker, code: str, passed: frozenset[cst.Param] = frozenset()) -> bool:
    """Whether None there comes to be `code` before anything else sees it."""
    model, parameter = taker
    if parameter in passed or not is_constant(parameter.default, "None"):
        return False
    if further := takers(model, parameter):
        return all(works_out(each, code, passed | {parameter}) for each in further)
    first = next(iter(model.reads(parameter.name)), None)
    test = model.tree.statement(first) if first else None
    name = parameter.name.value
    if type(test) is not cst.If or shape(test.test) != shape(cst.parse_expression(f"{name} is None")):
        return False
    steps = [step for line in model.tree.body(test.body) for step in small_statements(line)]
    is_always_run = model.tree.parent(model.tree.parent(test) or test) is model.scope_of(parameter.name)
    wanted = small_statements(cst.parse_statement(f"{name} = {code}"))
    return is_always_run and [*map(shape, steps)] == [*map(shape, wanted)]
