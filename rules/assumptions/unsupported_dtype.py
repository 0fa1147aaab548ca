from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.facts.conventions import machines_named_in
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument, keyword, last_name, receiver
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
    triggers=[r"float64\b", r"double\b", r"float8_e4m3fn\b"],
    targets=_MPS | ROCM,
    backend_limit=True,
    examples=[
        Example(
            "import torch\n\ndef times(n, device):\n    return torch.arange(n, dtype=torch.float64).to(device)",
            "import torch\n\ndef times(n, device):\n    return torch.arange(n, dtype=torch.float64).float().to(device)",
        )
    ],
)
def unsupported_dtype(node: cst.Attribute, model: Model) -> Iterator[Hazard]:
    """float64 sent to the device, or `float8_e4m3fn` with no `fnuz` branch.

    MPS has no float64. AMD's MI300 computes in `float8_e4m3fnuz`. A port also reports data that is converted to
    float64 wherever it is, as the port moves it to the device.
    """
    name = model.qualified_name(node)
    if name == "torch.float8_e4m3fn" and not any("fnuz" in each.value for each in model.select(cst.Name, "fnuz")):
        if not isinstance(model.tree.parent(node), cst.ComparisonTarget | cst.Element | cst.DictElement):
            yield Hazard(
                node,
                "MI300 computes in `float8_e4m3fnuz`, not `float8_e4m3fn`; choose by the GPU",
                ROCM & model.reach(node).machines,
            )
        return
    passed = model.passed_to(node) if name in ("torch.float64", "torch.double") else None
    made = passed[0] if passed else model.call_of(node) if node.attr.value == "double" else None
    function = model.function_of(node)
    if function and "mps" in machines_named_in(*model.public_names(function)):
        return
    if model.settings.port and _converts_data(model, node, made):
        message = "Data that may be on the device becomes float64, which MPS lacks; use float32 there"
        yield Hazard(node, message, _MPS & model.reach(node).machines)
        return
    if made is None:
        return
    uses = (model.tree.parent(use) for use in model.forward(made, _through_arithmetic).uses)
    later = (model.call_of(each) for each in uses if type(each) is cst.Attribute)
    for call in [made] if _goes_to_device(model, made) else filter(None, later):
        if call is made or (_goes_to_device(model, call) and len(call.args) == 1):
            message = "A float64 tensor is put on the device, and MPS has no float64; convert it to float32 first"
            yield Hazard(call, message, _MPS & model.reach(call).machines)


def _converts_data(model: Model, node: cst.Attribute, made: cst.Call | None) -> bool:
    """As `x.double()`, `x.sum(dtype=torch.float64)` or `PRECISION = torch.float64`, with no sign of the CPU."""
    if model.qualified_name(node) not in ("torch.float64", "torch.double"):
        return made is not None and _may_be_on_device(model, made)
    uses = ((other, use) for other, found in model.destinations(node, Model.through_field) for use in found.uses)
    return any((passed := other.passed_to(use)) and _may_be_on_device(other, passed[0]) for other, use in uses)


def _may_be_on_device(model: Model, call: cst.Call) -> bool:
    data = receiver(call)
    if (
        data is None
        or not model.is_data(data)
        or model.callee(call).startswith("torch.")
        or last_name(call) == "astype"
    ):
        return bool(model.library_given(call) and call.args[-1:] and call.args[-1].keyword and data is None)
    said = {name for source in (call, *model.sources(data)) for name in model.public_names(source)}
    return said.isdisjoint(("cpu", "numpy", "from_numpy")) and not last_name(call).startswith("assert")


def _through_arithmetic(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = model.tree.parent(node)
    if type(parent) is cst.Attribute and parent.attr.value in _KEEPS_DTYPE:
        return model.call_of(parent)
    return parent if isinstance(parent, cst.BinaryOperation | cst.Subscript) else None


def _goes_to_device(model: Model, call: cst.Call) -> bool:
    device = argument(call, 0 if receiver(call) and last_name(call) == "to" else None, "device")
    if literal := model.literal_in(device):
        return literal.kind == "mps"
    return model.holds_device(device) or bool(keyword(call, "device"))
