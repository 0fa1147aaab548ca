"""A project's own rule and its fix. The project has a `mylib.gpu` module whose `cuda_barrier` is being retired."""

from collections.abc import Iterator

import libcst as cst

from accel_lint import Edit, Fix
from accel_lint.backends import NOT_CUDA
from accel_lint.python.module import Module
from accel_lint.rule import Example, Hazard, NoFixError, codemod, rule


@rule(
    "HR001",
    "cuda-barrier",
    nodes=[cst.Call],
    triggers=[r"cuda_barrier"],
    targets=NOT_CUDA,
    examples=[
        Example(
            "from mylib import gpu\n\ngpu.cuda_barrier()",
            "from mylib import gpu\n\ngpu.device_barrier()",
            fixed=True,
        )
    ],
)
def cuda_barrier(call: cst.Call, module: Module) -> Iterator[Hazard]:
    """A call of `mylib.gpu.cuda_barrier`, which waits for CUDA devices only.

    `mylib.gpu.device_barrier` waits for whichever accelerator is in use.
    """
    if module.qualified_name(call.func) == "mylib.gpu.cuda_barrier":
        yield Hazard(call.func, "`cuda_barrier` waits for CUDA devices only; use `device_barrier`")


@codemod("cuda-barrier")
def use_device_barrier(hazard: Hazard, module: Module) -> Fix:
    if not isinstance(hazard.node, cst.Attribute):
        raise NoFixError("the function is imported by name, so its import has to change too")
    start, end = module.span(hazard.node.attr)
    return Fix("Use `device_barrier`", (Edit(start, end, "device_barrier"),))
