from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.facts.tables import table
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import integer, keyword, last_name
from accel_lint.rule import Example, Hazard, rule

_KERNEL = """
import triton
from triton.language.extra{} import libdevice

@triton.jit
def squash(x):
    return libdevice.tanh(x)
"""
_OF_NVIDIA = ("triton.language.extra.cuda.", "triton.experimental.gluon.language.nvidia.")


@rule(
    "ACC812",
    "triton-nvidia-only",
    nodes=[cst.Call],
    triggers=[r"extra\b", r"libdevice\b", r"gluon\b", r"maxnreg\b", r"num_ctas\b"],
    targets=ROCM,
    backend_limit=True,
    causes=lambda model, node: [(model.qualified_name(node) or "").rpartition(".")[0] or model.span(node)],
    examples=[
        Example(
            _KERNEL.format(".cuda"),
            _KERNEL.format(""),
            fixed=True,
            beside={"pyproject.toml": '[tool.accel-lint]\ntarget = ["rocm"]'},
        )
    ],
)
def triton_nvidia_only(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """An intrinsic or a launch option that Triton has only for NVIDIA.

    These are `tl.extra.cuda`, Gluon's `nvidia`, what AMD's `libdevice` lacks, `maxnreg`, and `num_ctas` over 1.
    ACC503 reports inline PTX.

    The fix imports the `libdevice` that Triton picks by the GPU, if AMD's has every function that is used.
    """
    name, word = model.callee(call), last_name(call)
    is_portable = name == f"triton.language.extra.libdevice.{word}"
    is_missing = is_portable and word not in table("operators")["triton"]["amd-libdevice"]
    if is_missing or (name.startswith(_OF_NVIDIA) and word != "num_warps"):
        if model.is_compiled_for_rocm(call) and model.is_selected_on_rocm(call):
            yield Hazard(call.func, f"This `{word}` compiles only for NVIDIA; give ROCm another way", detail=call)
    elif type(call.func) is cst.Subscript or name == "triton.Config":
        registers, clusters = keyword(call, "maxnreg"), keyword(call, "num_ctas")
        asks_for_registers = registers and (integer(registers.value) or type(call.func) is cst.Subscript)
        option = (
            registers if asks_for_registers else clusters if clusters and (integer(clusters.value) or 1) > 1 else None
        )
        if option and option.keyword and model.is_compiled_for_rocm(call) and model.is_selected_on_rocm(call):
            yield Hazard(
                option.keyword, f"Triton refuses this `{option.keyword.value}` on AMD GPUs; leave it out there"
            )
