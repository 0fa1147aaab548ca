from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices.apis import recommended
from accel_lint.python.devices.sites import is_group_backend, is_nccl
from accel_lint.python.devices.verdicts import hazard_targets
from accel_lint.python.guards import reach
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, string
from accel_lint.rule import Example, Hazard, rule

_OWN_COLLECTIVES = frozenset({"xpu", "npu", "hpu"})


@rule(
    "ACC204",
    "hardcoded-backend",
    nodes=[cst.SimpleString, cst.Attribute],
    triggers=[r"""nccl["',]""", r"NCCL\b", r"""gloo["']"""],
    targets=NOT_CUDA,
    unless=is_backend_file,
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
def hardcoded_backend(node: cst.BaseExpression, module: Module) -> Iterator[Hazard]:
    """`"nccl"` as a process group's backend, or as the default of one.

    It works on NVIDIA and AMD GPUs. XPU needs xccl, Ascend and Gaudi need hccl, and MPS and the CPU need gloo.
    `"gloo"` serves only the CPU and CUDA, and is reported as the one backend of a file that trains with
    `DistributedDataParallel` on a device.
    """
    if is_nccl(module, node) and is_group_backend(module, node):
        advice = recommended(module, "backend", "`torch.distributed.get_default_backend_for_device`")
        message = f"The nccl backend needs an NVIDIA or AMD GPU; use {advice}"
        yield Hazard(node, message, hazard_targets(module, node))
    elif string(node) == "gloo" and _reduces_device_tensors(module, node):
        advice = recommended(module, "backend", "`torch.distributed.get_default_backend_for_device`")
        message = f"The gloo backend cannot reduce gradients on XPU, Ascend or Gaudi; use {advice}"
        yield Hazard(node, message, reach.broken_on(module, node) & _OWN_COLLECTIVES)


def _reduces_device_tensors(module: Module, backend: cst.BaseExpression) -> bool:
    passed = flow.passed_to(module, backend)
    if (
        not passed
        or last_name(passed[0]) != "init_process_group"
        or module.source.text.count("init_process_group(") > 1
    ):
        return False
    calls = module.tree.nodes_near(module.outline.word_offsets("device_ids"), (cst.Call,))
    wrappers = (call for call in calls if callee(module, call).endswith(".DistributedDataParallel"))
    return any(type(argument(call, 1, "device_ids")) is cst.List for call in wrappers)
