from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices.apis import recommended
from accel_lint.python.devices.cuda_api import CUDA_WORD
from accel_lint.python.devices.literals import is_cuda_move
from accel_lint.python.devices.verdicts import consequence, hazard_targets
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC103",
    "cuda-method",
    nodes=[cst.Call],
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=is_backend_file,
    examples=[
        Example(
            """
            import torch


            def step(model, x):
                return model.cuda()(x.cuda(non_blocking=True))
            """,
            '''
            import torch


            def _default_device() -> torch.device:
                """Return the accelerator, or the CPU if there is none."""
                return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


            def step(model, x):
                return model.to(_default_device())(x.to(_default_device(), non_blocking=True))
            ''',
            fixed=True,
        )
    ],
)
def cuda_method(call: cst.Call, module: Module) -> Iterator[Hazard]:
    """`.cuda()` on a tensor, module or storage.

    It raises without an NVIDIA or AMD GPU. Behind `torch.cuda.is_available()` it leaves other accelerators idle. A
    project's own method of that name is not reported.
    """
    if type(call.func) is cst.Attribute and is_cuda_move(module, call):
        problem = consequence(module, call, "raises without an NVIDIA or AMD GPU")
        yield Hazard(
            call.func.attr,
            f"`.cuda()` {problem}; use `.to()` with {recommended(module, 'device', 'a device')}",
            hazard_targets(module, call),
            call,
        )
