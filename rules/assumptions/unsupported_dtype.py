from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.devices.literals import is_device_variable, literal_in
from accel_lint.python.guards import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, keyword, last_name, receiver, words
from accel_lint.rule import Example, Hazard, rule

_MPS = frozenset({"mps"})
_KEEPS_DTYPE = {
    "clone",
    "contiguous",
    "reshape",
    "view",
    "unsqueeze",
    "squeeze",
    "flatten",
    "sin",
    "cos",
    "exp",
    "cumsum",
}


@rule(
    "ACC305",
    "unsupported-dtype",
    nodes=[cst.Attribute],
    triggers=[r"float64\b", r"\.double\b", r"float8_e4m3fn\b"],
    targets=_MPS | ROCM,
    opt_in=True,
    examples=[
        Example(
            "import torch\n\ndef times(n, device):\n    return torch.arange(n, dtype=torch.float64).to(device)",
            "import torch\n\ndef times(n, device):\n    return torch.arange(n, dtype=torch.float64).float().to(device)",
        )
    ],
)
def unsupported_dtype(node: cst.Attribute, module: Module) -> Iterator[Hazard]:
    """float64 sent to the device, or `float8_e4m3fn` with no `fnuz` branch.

    MPS has no float64. AMD's MI300 computes in `float8_e4m3fnuz`.
    """
    name, machines = module.qualified_name(node), reach.proof_at(module, node).machines
    if name == "torch.float8_e4m3fn" and "fnuz" not in module.source.text:
        if not isinstance(module.tree.parent(node), cst.ComparisonTarget | cst.Element | cst.DictElement):
            yield Hazard(
                node, "MI300 computes in `float8_e4m3fnuz`, not `float8_e4m3fn`; choose by the GPU", ROCM & machines
            )
        return
    passed = flow.passed_to(module, node) if name in ("torch.float64", "torch.double") else None
    made = passed[0] if passed else flow.call_of(module, node) if node.attr.value == "double" else None
    function = scopes.function_of(module, node)
    if made is None or (function and "mps" in words(module.tree.code(function))):
        return
    uses = (module.tree.parent(use) for use in flow.forward(module, made, _through_arithmetic).uses)
    later = (flow.call_of(module, each) for each in uses if type(each) is cst.Attribute)
    for call in [made] if _goes_to_device(module, made) else filter(None, later):
        if call is made or (_goes_to_device(module, call) and len(call.args) == 1):
            message = "A float64 tensor is put on the device, and MPS has no float64; convert it to float32 first"
            yield Hazard(call, message, _MPS & reach.proof_at(module, call).machines)


def _through_arithmetic(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = module.tree.parent(node)
    if type(parent) is cst.Attribute and parent.attr.value in _KEEPS_DTYPE:
        return flow.call_of(module, parent)
    return parent if isinstance(parent, cst.BinaryOperation | cst.Subscript) else None


def _goes_to_device(module: Module, call: cst.Call) -> bool:
    device = argument(call, 0 if receiver(call) and last_name(call) == "to" else None, "device")
    if literal := literal_in(module, device):
        return literal.kind == "mps"
    return is_device_variable(device) or bool(keyword(call, "device"))
