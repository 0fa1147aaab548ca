from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import string
from accel_lint.rule import Example, Hazard, rule

_KERNEL = "import triton\nimport triton.language as tl\n\n@triton.jit\ndef product(a, b):\n    return tl.dot(a, b{})"
_REFUSED_BY = {"tf32": "every AMD GPU but the MI300", "tf32x3": "every AMD GPU"}


@rule(
    "ACC811",
    "triton-tf32",
    nodes=[cst.SimpleString],
    triggers=[r"""tf32(?:x3)?["']"""],
    targets=ROCM,
    backend_limit=True,
    causes=Model.once_for_function("precision"),
    examples=[
        Example(
            _KERNEL.format(', input_precision="tf32"'),
            _KERNEL.format(""),
            fixed=True,
            beside={"pyproject.toml": '[tool.accel-lint]\ntarget = ["rocm"]'},
        )
    ],
)
def triton_tf32(literal: cst.SimpleString, model: Model) -> Iterator[Hazard]:
    """`"tf32"` or `"tf32x3"` as the `input_precision` of `tl.dot`, also by way of a kernel's parameter.

    The kernel does not compile for a GPU that lacks the format. Without the argument Triton takes TF32 wherever there
    is any, and so does `allow_tf32=True`.

    The fix is unsafe because `TRITON_F32_DEFAULT` then has a say, or, outside a kernel, the MI300 goes without TF32.
    """
    if (name := string(literal)) in _REFUSED_BY and model.sets_dot_precision(literal):
        yield Hazard(literal, f'Triton refuses `"{name}"` on {_REFUSED_BY[name]}; use `"ieee"` on ROCm')
