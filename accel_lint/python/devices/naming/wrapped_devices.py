"""Devices that get to their use by a way that no fix can follow, such as a dictionary, an enum or `*args`."""

import libcst as cst

from accel_lint.facts.machines import machines_with
from accel_lint.project.view import Project
from accel_lint.python.devices.naming.device_lists import Use
from accel_lint.python.devices.naming.literals import DeviceLiteral, device_literal, through_torch_device
from accel_lint.python.devices.naming.positions import Place, place_of
from accel_lint.python.guards.branches import is_handled
from accel_lint.python.semantic import flow, records, scopes
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.semantic.wrapped import Holding, holdings
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import SEQUENCES, STRINGS, argument, last_name

_PLACES = (Place.TENSOR, Place.DEVICE, Place.KIND, Place.LOAD)


def wrapped_uses(module: Module, value: cst.BaseExpression) -> list[Use]:
    """Where a device's name may be used to place data."""
    found = holdings(module, through_torch_device(module, value) or value)
    return [(each.module, each.node) for each in found if _places_data(each) and not is_handled(each.module, each.node)]


def _places_data(held: Holding) -> bool:
    module, node, path = held
    if not (passed := flow.passed_to(module, node)):
        return False
    call, given = passed
    if given.star:
        return bool(path) and (last_name(call) == "to" or callee(module, call) == "torch.device")
    is_of_torch = last_name(call) == "to" or callee(module, call).startswith("torch.")
    return held.may_be_value and (
        (is_of_torch and place_of(module, node) in _PLACES) or _names_method(module, call, node)
    )


def _names_method(module: Module, call: cst.Call, name: cst.BaseExpression) -> bool:
    """As in `getattr(x, "cuda")()`."""
    if callee(module, call) != "getattr":
        return callee(module, call) == "operator.methodcaller" and argument(call, 0) is name
    is_of_module = (qualified(module, call.args[0].value) or "()").isidentifier()
    return len(call.args) == 2 and argument(call, 1) is name and bool(flow.call_of(module, call)) and not is_of_module


def offered_beside(module: Module, literal: DeviceLiteral) -> frozenset[str]:
    """The machines whose devices stand in the same container or class, and that may well get those."""
    holder = module.tree.enclosing(literal.node, cst.Dict, *SEQUENCES, cst.ClassDef, cst.FunctionDef)
    if holder is None or type(holder) is cst.FunctionDef:
        return frozenset()
    scope = scopes.scope_of(module, literal.node)
    strings = (each for each in module.tree.descendants(holder, *STRINGS) if scopes.scope_of(module, each) is scope)
    return machines_with(found.kind for each in strings if (found := device_literal(module, each)))


def is_read_as_device(kind: type[Module], project: Project, key: str) -> bool:
    """Whether the project places data by an attribute or item of this name."""
    for module in filter(None, (kind.consulted(project, each) for each in project.files_with(key))):
        near = module.tree.nodes_near(module.outline.word_offsets(key), (cst.Attribute, cst.Subscript))
        reads = (records.member_read(module, each.value, key) for each in near)  # type: ignore[attr-defined]
        uses = (use for read in reads if read for use in flow.forward(module, read).uses)
        if any(_places_data(Holding(module, each)) for each in uses):
            return True
    return False
