"""The device type that torch was built for. It asks no driver, and so is "cuda" on a machine with no accelerator."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.python.devices.naming.literals import literal_in, through_torch_device
from accel_lint.python.devices.naming.positions import Place, place_named, place_of
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name

BUILT_TYPE_FUNCTIONS = ("accelerator_type", "built_for")


def built_type_as_device(module: Module, call: cst.Call) -> Iterator[tuple[Module, cst.BaseExpression]]:
    """If `call` gives that type, the places where data is put on it."""
    value = _built_type(module, call)
    for other, found in destinations(module, value, _as_device) if value else ():
        yield from ((other, use) for use in found.uses if _is_for_data(other, use))
        unread = (each for each in found.holders if type(each) is cst.Attribute and not found.uses)
        yield from ((other, each) for each in unread if place_named(last_name(each)) is Place.ARGUMENT)


def _is_for_data(module: Module, use: cst.BaseExpression) -> bool:
    """What is stored in a container as a `torch.device`, or as "device", is not followed, but has no other purpose."""
    is_stored = isinstance(module.tree.parent(use), cst.Assign | cst.DictElement)
    is_object = type(use) is cst.Call and callee(module, use) == "torch.device"
    place = place_of(module, use)
    return (is_stored and (is_object or place is Place.ARGUMENT)) or place in (Place.TENSOR, Place.LOAD)


def _built_type(module: Module, call: cst.Call) -> cst.BaseExpression | None:
    """A call to the device module, or `current_accelerator() or torch.device("cuda")`."""
    if last_name(call) in BUILT_TYPE_FUNCTIONS:
        homes = (other for other, _ in functions(module, call) if other is not module)
        return call if any("accel-lint" in each.source.text for each in homes) else None
    parent = module.tree.parent(call)
    if type(parent) is not cst.BooleanOperation or type(parent.operator) is not cst.Or or parent.left is not call:
        return None
    fallback = literal_in(module, parent.right)
    is_generic = callee(module, call) == "torch.accelerator.current_accelerator"
    return parent if is_generic and fallback and fallback.kind == "cuda" else None


def _as_device(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: through `.type`, `torch.device` and the joining of an index."""
    parent = module.tree.parent(node)
    if (type(parent) is cst.Attribute and parent.attr.value == "type") or (
        type(parent) is cst.BinaryOperation and parent.left is node
    ):
        return parent
    if type(parent) is cst.FormattedStringExpression:
        whole = module.tree.parent(parent)
        return whole if type(whole) is cst.FormattedString and whole.parts[0] is parent else None
    return through_torch_device(module, node)
