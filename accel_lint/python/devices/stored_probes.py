"""A probe that is kept under a name in a dictionary or the environment. Its readers are no known tests for CUDA."""

import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.devices.selection import Code
from accel_lint.python.devices.sites import is_placing, moves_data, sites_in
from accel_lint.python.guards.branches import region_of
from accel_lint.python.semantic import records
from accel_lint.python.semantic.exposure import files_of_program
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, atoms, integer, is_constant, last_name, string

_OPPOSITE = (cst.NotEqual, cst.IsNot, cst.LessThan)


def switched_by_entry(module: Module, probe: cst.Call) -> list[tuple[Module, Code]]:
    """The program's code that runs only if an entry of that name is on. Empty unless some of it moves data.

    Such a record often passes through a file or a class of the project's, so it is not followed.
    """
    if qualified(module, probe) != "torch.cuda.is_available()":
        return []
    parent = module.tree.parent(probe)
    is_spelt = type(parent) is cst.IfExp and parent.test is probe and string(parent.body) and string(parent.orelse)
    entry = records.entry_of(module, cst.ensure_type(parent, cst.IfExp) if is_spelt else probe)
    if not entry or not entry.path or not says("device-option", key := entry.path[-1]):
        return []
    when_on = string(parent.body) if is_spelt and type(parent) is cst.IfExp else None
    paths = sorted({*files_of_program(module)} & {*module.project.files_with(*re.findall(r"\w+", key))})
    others = (module, *filter(None, map(module.open, paths)))
    found = [(other, code) for other in others for code in _behind_tests_of(other, key, when_on)]
    return found if any(_moves(*each) for each in found) else []


def _behind_tests_of(module: Module, key: str, when_on: str | None) -> Iterator[Code]:
    near: list[cst.If | cst.IfExp] = module.tree.nodes_near(module.offsets_of(re.escape(key)), (cst.If, cst.IfExp))
    for holder in module.tree.in_order(near):
        for atom, negated in atoms(holder.test):
            read, is_on = (atom.left, _is_on(atom, when_on)) if type(atom) is cst.Comparison else (atom, True)
            if _key_read(read) == key:
                yield region_of(module, holder, is_on != negated)


def _is_on(test: cst.Comparison, when_on: str | None) -> bool:
    operator, value = test.comparisons[0].operator, test.comparisons[0].comparator
    is_off = is_constant(value, "False", "None") or (integer(value) == 0 and type(operator) is not cst.GreaterThan)
    return (string(value) == when_on if when_on else not is_off) != isinstance(operator, _OPPOSITE)


def _key_read(read: cst.BaseExpression) -> str | None:
    is_asked = type(read) is cst.Call and last_name(read) in ("get", "getenv")
    return string(argument(cst.ensure_type(read, cst.Call), 0)) if is_asked else records.key_of(read)


def _moves(module: Module, code: Code) -> bool:
    return moves_data(module, code) or any(is_placing(module, each) for each in sites_in(module, code))
