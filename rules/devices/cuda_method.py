from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import CUDA_WORD, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC103",
    "cuda-method",
    nodes=[cst.Attribute],
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=Model.causes_of_tie,
    examples=[
        Example(
            """
            import torch


            def step(model, x):
                return model.cuda()(x.cuda())
            """,
            """
            import torch

            import accel


            def step(model, x):
                return model.to(accel.device())(x.to(accel.device()))
            """,
            fixed=True,
        )
    ],
)
def cuda_method(method: cst.Attribute, model: Model) -> Iterator[Hazard]:
    """`.cuda()` on a tensor, module or storage.

    It raises without an NVIDIA or AMD GPU. Behind `torch.cuda.is_available()` it leaves other accelerators idle. A
    project's own method of that name is not reported.
    """
    call = model.call_of(method)
    if model.is_cuda_move(call) if call else model.is_uncalled_move(method):
        problem = model.consequence(call or method, "raises without an NVIDIA or AMD GPU")
        yield Hazard(
            method.attr,
            f"`.cuda()` {problem}; use `.to()` with {model.recommended('device', 'a device')}",
            model.hazard_targets(call or method),
            call,
        )
