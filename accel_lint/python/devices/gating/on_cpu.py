"""Code that keeps data on the CPU by naming it."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.python.devices.gating.selection import Code
from accel_lint.python.devices.naming.literals import device_literal, literal_in
from accel_lint.python.devices.naming.positions import place_of
from accel_lint.python.semantic import flow
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    elements,
)


def names_cpu(module: Module, code: Code) -> bool:
    strings = (each for root in code for each in module.tree.descendants(root, cst.SimpleString))
    literals = filter(None, (device_literal(module, each) for each in strings))
    if any(is_always_cpu(module, each) for root in code for each in _given_or_returned(module, root)):
        return True
    tests = (cst.Comparison, cst.ComparisonTarget, cst.Element)
    return any(each.kind == "cpu" and not isinstance(module.tree.parent(each.node), tests) for each in literals)


def _given_or_returned(module: Module, root: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    yield from (each.value for each in module.tree.descendants(root, cst.Arg) if place_of(module, each.value))
    for result in filter(None, (each.value for each in module.tree.descendants(root, cst.Return))):
        yield from elements(result) or [result]


def is_always_cpu(module: Module, value: cst.BaseExpression) -> bool:
    found = [literal_in(module, each) for each in flow.sources(module, value)] if type(value) is cst.Name else []
    return bool(found) and all(each and each.kind == "cpu" for each in found)
