from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument, last_name, string
from accel_lint.rule import Example, Hazard, rule

_OWN_COLLECTIVES = frozenset({"xpu", "npu", "hpu"})


@rule(
    "ACC204",
    "hardcoded-backend",
    nodes=[cst.SimpleString, cst.Attribute],
    triggers=[r"""nccl["',]""", r"NCCL\b", r"""gloo["']"""],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            import torch.distributed as dist

            def join():
                dist.init_process_group("nccl")
            """,
            """
            import torch.distributed as dist

            def join(device):
                dist.init_process_group(dist.get_default_backend_for_device(device))
            """,
        )
    ],
)
def hardcoded_backend(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """`"nccl"` as a process group's backend, or as the default of one.

    It works on NVIDIA and AMD GPUs. XPU needs xccl, Ascend and Gaudi need hccl, and MPS and the CPU need gloo.
    `"gloo"` serves only the CPU and CUDA, and is reported as the one backend of a file that trains with
    `DistributedDataParallel` on a device. A port also reports a demand that `get_backend()` be nccl or gloo.
    """
    if model.is_nccl(node) and model.is_group_backend(node):
        advice = model.recommended("backend", "`torch.distributed.get_default_backend_for_device`")
        message = f"The nccl backend needs an NVIDIA or AMD GPU; use {advice}"
        yield Hazard(node, message, model.hazard_targets(node))
    elif model.settings.port and model.is_nccl(node) and model.is_allowed_backend(node):
        message = "This list refuses the collective backends of other accelerators; add the device's default"
        yield Hazard(node, message, model.broken_on(node) & _OWN_COLLECTIVES)
    elif string(node) == "gloo" and _reduces_device_tensors(model, node):
        advice = model.recommended("backend", "`torch.distributed.get_default_backend_for_device`")
        message = f"The gloo backend cannot reduce gradients on XPU, Ascend or Gaudi; use {advice}"
        yield Hazard(node, message, model.broken_on(node) & _OWN_COLLECTIVES)


def _reduces_device_tensors(model: Model, backend: cst.BaseExpression) -> bool:
    passed = model.passed_to(backend)
    if not passed or last_name(passed[0]) != "init_process_group":
        return False
    if sum(last_name(each) == "init_process_group" for each in model.select(cst.Call, "init_process_group")) > 1:
        return False
    calls = model.select(cst.Call, "DistributedDataParallel", "device_ids")
    wrappers = (call for call in calls if model.callee(call).endswith(".DistributedDataParallel"))
    given = filter(None, (argument(call, 1, "device_ids") for call in wrappers))
    return any(type(each) is cst.List for indexes in given for each in model.sources(indexes))
