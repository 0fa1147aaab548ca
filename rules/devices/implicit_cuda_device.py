from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import IMPLICIT_TRIGGERS, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC109",
    "implicit-cuda-device",
    nodes=[cst.Call],
    triggers=IMPLICIT_TRIGGERS,
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=Model.causes_of_tie,
    examples=[
        Example(
            """
            import torch


            def is_reduced():
                return torch.is_autocast_enabled()
            """,
            """
            import torch

            import accel


            def is_reduced():
                return torch.is_autocast_enabled(accel.accelerator_type())
            """,
            fixed=True,
        )
    ],
)
def implicit_cuda_device(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """A function with a generic name that means CUDA unless it is given a device type.

    `torch.amp.GradScaler()` switches itself off on other accelerators, and `torch.is_autocast_enabled()` is false
    there. `torch.random.fork_rng()` forks CUDA's generators before torch 2.13, and from then on wherever there is no
    accelerator. A call in an `except` clause is taken to be the way for old releases.
    """
    found = model.implicit_device(call)
    if found and not model.tree.enclosing(call, cst.ExceptHandler):
        message = f"Without `{found.keyword}`, `{found.name}` means CUDA; pass the device type"
        yield Hazard(call.func, message, model.implicit_targets(found), found)
