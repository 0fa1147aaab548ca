"""Devices that are kept in a list or tuple, and used when they come out of it."""

from typing import NamedTuple

import libcst as cst

from accel_lint.python.devices.naming.literals import DeviceLiteral, literal_in, through_torch_device
from accel_lint.python.devices.naming.positions import Place, is_shown_as_text, place_of
from accel_lint.python.guards.branches import is_handled
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.definitions import functions_run_by
from accel_lint.python.semantic.destinations import destinations, taken_from
from accel_lint.python.semantic.items import Loop, sequence_around
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements

_TAKE_ANY_DEVICE = (Place.TENSOR, Place.SELECTOR)
Use = tuple[Module, cst.BaseExpression]


class ListedUses(NamedTuple):
    uses: tuple[Use, ...] = ()
    """Where the item is taken as a device, whichever it is."""
    obstacle: str | None = None
    """Why another device cannot simply be put in its place."""

    @property
    def is_replaceable(self) -> bool:
        return bool(self.uses) and not self.obstacle


@memoized(ListedUses())
def uses_as_item(module: Module, literal: DeviceLiteral) -> ListedUses:
    value = through_torch_device(module, literal.whole) or literal.whole
    if not (sequence := sequence_around(module, value)):
        return ListedUses()
    listed = elements(sequence) or [value]
    kinds = {found and found.kind for found in (literal_in(module, each) for each in listed)}
    if kinds - {"cuda", "cpu", None}:
        return ListedUses()  # a list of candidates
    taken = list(taken_from(module, sequence, None if kinds == {"cuda"} else listed.index(value)))
    if kinds == {"cuda", "cpu"} and _is_changed(module, sequence):
        return ListedUses()  # that may take CUDA out
    by_loop: dict[tuple[Module, Loop | None], list[Use]] = {}
    for holder, node, loop in filter(None, taken):
        flows = destinations(holder, node, through_torch_device)
        by_loop.setdefault((holder, loop), []).extend((other, use) for other, each in flows for use in each.uses)
    is_plain = None not in taken and all(_takes_any_device(*each) for found in by_loop.values() for each in found)
    uses = (
        each
        for (holder, loop), found in by_loop.items()
        # A loop over other things too is no loop over devices.
        if loop is None or kinds == {"cuda"} or not (None in kinds or _may_pass_over(holder, loop, found))
        for each in found
        if place_of(*each) and not is_handled(*each)
    )
    if "cpu" in kinds:
        reason = "the loop's results may be looked up by this name, and without an accelerator it has to go"
        return ListedUses(tuple(uses), reason)
    return ListedUses(tuple(uses), None if is_plain else "the list or its items are used for more than placing data")


def _is_changed(module: Module, sequence: cst.BaseExpression) -> bool:
    return any(type(module.tree.parent(use)) is cst.Attribute for use in flow.forward(module, sequence).uses)


def _takes_any_device(module: Module, use: cst.BaseExpression) -> bool:
    passed = flow.passed_to(module, use)
    is_followed = passed is not None and bool(functions_run_by(module, passed[0]))
    return place_of(module, use) in _TAKE_ANY_DEVICE or is_followed or is_shown_as_text(module, use)


def _may_pass_over(module: Module, loop: Loop, uses: list[Use]) -> bool:
    """Whether a loop may leave CUDA out where there is none."""
    leaves = type(loop) is cst.For and module.tree.descendants(loop.body, cst.Break, cst.Return)
    return bool(leaves) or any(_is_in_test(*each) for each in uses)


def _is_in_test(module: Module, use: cst.BaseExpression) -> bool:
    return any(
        isinstance(parent, cst.Comparison | cst.Match)
        or (isinstance(parent, cst.If | cst.IfExp | cst.CompIf) and child is parent.test)
        for child, parent in module.tree.lineage(use)
    )
