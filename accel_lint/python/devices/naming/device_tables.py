"""A `match` or a dictionary that has entries for some device types, and fails for the rest."""

from collections.abc import Iterable

import libcst as cst

from accel_lint.facts.machines import MACHINES, machines_with
from accel_lint.python.devices.naming.literals import holds_device, literal_in
from accel_lint.python.guards.branches import (
    exit_of,
    handler_for,
    neighbour,
)
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name, small_statements

_NO_SUCH_KEY = frozenset({"KeyError", "LookupError"})


def refused_by_cases(module: Module, statement: cst.Match) -> frozenset[str]:
    """The machines that a `match` on a device's type has no case for, if it has one for CUDA and refuses the rest."""
    last = statement.cases[-1]
    is_for_the_rest = type(last.pattern) is cst.MatchAs and not last.pattern.pattern and not last.guard
    if is_for_the_rest:
        refuses = exit_of(module, last.body) == "refuses"
    else:
        after = neighbour(module, statement, 1)
        refuses = after is not None and any(type(each) is cst.Raise for each in small_statements(after))
        refuses = refuses and all(exit_of(module, each.body) for each in statement.cases)
    patterns = (each.pattern for each in statement.cases if refuses)
    return _left_out(module, (each.value for one in patterns for each in module.tree.descendants(one, cst.MatchValue)))


def _left_out(module: Module, listed: Iterable[cst.CSTNode]) -> frozenset[str]:
    kinds = {literal.kind for each in listed if (literal := literal_in(module, each))}
    return MACHINES - machines_with(kinds) if "cuda" in kinds else frozenset()


def refused_by_table(module: Module, table: cst.Dict) -> tuple[frozenset[str], list[tuple[Module, cst.Subscript]]]:
    """The machines that a dictionary of device types lacks, and where a device is looked up in it without asking."""
    keys = [each.key if type(each) is cst.DictElement else each for each in table.elements]
    if not all(literal_in(module, each) for each in keys) or not (lacking := _left_out(module, keys)):
        return frozenset(), []
    lookups = []
    for other, use in ((other, use) for other, found in destinations(module, table) for use in found.uses):
        parent = other.tree.parent(use)
        if type(parent) is not cst.Subscript or parent.value is not use:
            if last_name(parent) in ("update", "setdefault") or type(parent) is cst.ComparisonTarget:
                return frozenset(), []
        elif scopes.binding_at(other, parent):
            return frozenset(), []  # a registry, which others fill
        elif type(index := parent.slice[0].slice) is cst.Index and not handler_for(other, parent, _NO_SUCH_KEY):
            key = index.value.value if type(index.value) is cst.Attribute and last_name(index.value) == "type" else None
            lookups += [(other, parent)] * holds_device(other, key or index.value)
    return lacking, lookups
