"""The name of a tensor's type, handed back to torch."""

import libcst as cst

from accel_lint.python.semantic import values
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, receiver
from accel_lint.python.tensors.inference import tensor_of
from accel_lint.python.tensors.placement import HOST, machines_failing_at, prepares_data


def tensor_named_by(module: Module, node: cst.CSTNode) -> cst.BaseExpression | None:
    """The `y` of `y.type()`."""
    return receiver(node) if type(node) is cst.Call and last_name(node) == "type" and not node.args else None


def type_round_trip(module: Module, call: cst.Call) -> frozenset[str]:
    """For `x.type(y.type())`, by whatever way the name travels: the machines on which `y` may be on the device."""
    name = argument(call, 0, "dtype") if last_name(call) == "type" and receiver(call) else None
    if name is None:
        return HOST
    found = HOST
    for other, origin in values.origins(module, name):
        if (data := tensor_named_by(other, origin)) is not None:
            on, reaching = tensor_of(other, data).on, machines_failing_at(other, origin)
            if on is not None or not prepares_data(other, origin):
                found |= reaching if on is None else on & reaching
    return found and found & machines_failing_at(module, call)
