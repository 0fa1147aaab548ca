from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.native.nvidia_only import survey_of
from accel_lint.python.model import Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC503",
    "nvidia-only-code",
    kinds=["native", "python"],
    nodes=[NativeFile, cst.Call],
    triggers=["inline_asm_elementwise"],
    targets=ROCM,
    examples=[
        Example(
            """
            __device__ nv_bfloat16 narrow(float value) { return __float2bfloat16_rn(value); }
            """,
            """
            __device__ __nv_bfloat16 narrow(float value) { return __float2bfloat16(value); }
            """,
            fixed=True,
            filename="narrow.cu",
        )
    ],
)
def nvidia_only_code(node: NativeFile | cst.Call, document: NativeDocument | Model) -> Iterator[Hazard]:
    """Inline PTX, and headers, names and overloads that hipify leaves and HIP lacks, in code that ROCm compiles.

    Code that the preprocessor, the include graph or the build keeps from ROCm is silent, and so are names that the
    project defines for ROCm itself. A file that is plainly for NVIDIA alone (CUTLASS, tensor-core PTX, `sm90` in its
    path) gets one finding. PTX in a Triton kernel counts too, and so does a kernel that a test of
    `__CUDA_ARCH__` leaves empty.

    The safe fix writes a spelling that both compilers take. The unsafe ones define what is missing in one
    `rocm_shims.h` for the extension, which only hipcc reads.
    """
    if isinstance(document, Model):
        if isinstance(node, cst.Call) and (instruction := document.ptx_instruction(node)):
            message = f"Inline PTX (`{instruction}`) does not assemble for AMD GPUs; use Triton's own operations there"
            yield Hazard(node, message)
        return
    survey = survey_of(document)
    if not (survey.obstacles or survey.verdict) or Model.is_only_loaded_off_rocm(document):
        return
    if verdict := survey.verdict:
        message = f"This file is written for NVIDIA alone: {verdict.design}; leave it out of ROCm builds, or port it"
        yield Hazard(verdict.span, message, detail=verdict)
    else:
        yield from (Hazard(each.span, each.message, detail=each) for each in survey.obstacles)
