"""A probe that is kept under a name in a record or the environment, whose readers are no known tests for CUDA."""

import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.devices.gating.missed_work import names_half_precision
from accel_lint.python.devices.gating.selection import Code
from accel_lint.python.devices.sites import moves_or_places
from accel_lint.python.guards.branches import region_of
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.reachability import ANYWHERE
from accel_lint.python.semantic import flow, options, records, scopes
from accel_lint.python.semantic.definitions import classes
from accel_lint.python.semantic.exposure import modules_of_program
from accel_lint.python.semantic.logic import through_logic
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, atoms, integer, is_constant, is_not, last_name, string

_KEY_AT = {"get": 0, "getenv": 0, "getattr": 1}
_OPPOSITE = (cst.NotEqual, cst.IsNot, cst.LessThan)


def switched_by_entry(module: Module, probe: cst.Call) -> list[tuple[Module, Code]]:
    """The program's code that runs only if an entry of that name is on. Empty unless some moves or halves data.

    Such a record often passes through a file or a class of the project's, so it is not followed.
    """
    if qualified(module, probe) != "torch.cuda.is_available()":
        return []
    stored, when_on = _as_stored(module, probe)
    entry = records.entry_of(module, stored)
    is_entry, entry = entry is not None, entry or _as_option(module, probe)
    if not entry or not entry.path or not says("device-option", key := entry.path[-1]):
        return []
    tests = ((other, *each) for other in modules_of_program(module) for each in _tests_of(other, key, when_on))
    # The readers of an option that are known to test for CUDA are judged like any other test.
    found = [(other, code) for other, read, code in tests if is_entry or condition(other, read).if_true == ANYWHERE]
    return found if any(moves_or_places(*each) or names_half_precision(*each) for each in found) else []


def _as_stored(module: Module, probe: cst.Call) -> tuple[cst.BaseExpression, str | None]:
    """The probe itself, or `"1" if probe else "0"` with the text that stands for on."""
    choice = module.tree.parent(probe)
    if type(choice) is cst.IfExp and choice.test is probe and string(choice.body) and string(choice.orelse):
        return choice, string(choice.body)
    return probe, None


def _as_option(module: Module, value: cst.BaseExpression) -> records.Entry | None:
    """As in `args.use_gpu = args.use_gpu and probe`, or `Options(fp16=probe)` for a class with that field.

    What a class keeps for itself is followed like any flag.
    """
    while whole := through_logic(module, value):
        if is_not(whole) or is_constant(whole, "False"):
            return None
        value = whole
    if passed := flow.passed_to(module, value):
        fields = (options.field_for(other, each, *passed) for other, each in classes(module, passed[0].func))
        return next((records.Entry(passed[0], (last_name(each),), True) for each in fields if each), None)
    stored = module.tree.parent(value)
    target = stored.targets[0].target if type(stored) is cst.Assign else None
    is_option = type(target) is cst.Attribute and not scopes.class_of(module, target.value)
    return records.stored_at(module, target) if type(target) is cst.Attribute and is_option else None


def _tests_of(module: Module, key: str, when_on: str | None) -> Iterator[tuple[cst.BaseExpression, Code]]:
    """Each read of the entry in a test, with the code that runs if it is on."""
    near: list[cst.If | cst.IfExp] = module.tree.nodes_near(module.offsets_of(re.escape(key)), (cst.If, cst.IfExp))
    for holder in module.tree.in_order(near):
        for atom, negated in atoms(holder.test):
            read, is_on = (atom.left, _is_on(atom, when_on)) if type(atom) is cst.Comparison else (atom, True)
            if _key_read(read) == key:
                yield read, region_of(module, holder, is_on != negated)


def _is_on(test: cst.Comparison, when_on: str | None) -> bool:
    operator, value = test.comparisons[0].operator, test.comparisons[0].comparator
    is_off = is_constant(value, "False", "None") or (integer(value) == 0 and type(operator) is not cst.GreaterThan)
    return (string(value) == when_on if when_on else not is_off) != isinstance(operator, _OPPOSITE)


def _key_read(read: cst.BaseExpression) -> str | None:
    if type(read) is cst.Call and (position := _KEY_AT.get(last_name(read))) is not None:
        return string(argument(read, position))
    return records.key_of(read)
