"""Loops that run the same code on each device of a fixed list."""

import libcst as cst

from accel_lint.python.devices.literals import DeviceLiteral, literal_in, through_torch_device
from accel_lint.python.devices.positions import place_of
from accel_lint.python.guards.branches import is_handled
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements


def uses_in_loops(module: Module, literal: DeviceLiteral) -> list[cst.BaseExpression]:
    """Where a loop over `["cpu", "cuda"]` or the like uses its variable as a device, whichever it is."""
    element = module.tree.parent(through_torch_device(module, literal.whole) or literal.whole)
    listed = module.tree.parent(element) if type(element) is cst.Element else None
    if not isinstance(listed, cst.List | cst.Tuple | cst.Set):
        return []
    # With other vendors in it, it is a list of candidates.
    if not all((found := literal_in(module, each)) and found.kind in ("cpu", "cuda") for each in elements(listed)):
        return []
    holders = [(module.tree.parent(use), use) for use in flow.forward(module, listed).uses]
    loops = [each for each, use in holders if isinstance(each, cst.For | cst.CompFor) and each.iter is use]
    if any(type(each) is cst.Attribute for each, _ in holders):  # a method may take CUDA out
        return []
    return [use for loop in loops for use in _untested_uses(module, loop)]


def _untested_uses(module: Module, loop: cst.For | cst.CompFor) -> list[cst.BaseExpression]:
    if type(loop.target) is not cst.Name or _may_skip(module, loop):
        return []
    reads = scopes.reads(module, loop.target)
    uses = [use for read in reads for use in flow.forward(module, read, through_torch_device).uses]
    if any(_is_in_test(module, use) for use in uses):
        return []
    return [use for use in uses if place_of(module, use) and not is_handled(module, use)]


def _may_skip(module: Module, loop: cst.For | cst.CompFor) -> bool:
    return type(loop) is cst.For and bool(module.tree.descendants(loop.body, cst.Break, cst.Return))


def _is_in_test(module: Module, use: cst.BaseExpression) -> bool:
    """Then the loop may pass over CUDA where there is none."""
    return any(
        isinstance(parent, cst.Comparison | cst.Match)
        or (isinstance(parent, cst.If | cst.IfExp | cst.CompIf) and child is parent.test)
        for child, parent in module.tree.lineage(use)
    )
