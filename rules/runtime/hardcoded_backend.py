from collections.abc import Iterator

import libcst as cst

from accel_lint.backends import NOT_CUDA
from accel_lint.python.apis import recommended
from accel_lint.python.module import Module
from accel_lint.python.reach import is_backend_file
from accel_lint.python.sites import is_group_backend, is_nccl
from accel_lint.python.verdicts import hazard_targets
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC204",
    "hardcoded-backend",
    nodes=[cst.SimpleString, cst.Attribute],
    triggers=[r"""nccl["',]""", r"NCCL\b"],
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
    """
    if is_nccl(module, node) and is_group_backend(module, node):
        advice = recommended(module, "backend", "`torch.distributed.get_default_backend_for_device`")
        message = f"The nccl backend needs an NVIDIA or AMD GPU; use {advice}"
        yield Hazard(node, message, hazard_targets(module, node))
