from collections.abc import Iterator

from accel_lint.backends import ROCM
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC504",
    "hardcoded-warp-size",
    kinds=["native"],
    nodes=[NativeFile],
    targets=ROCM,
    examples=[
        Example(
            "__device__ float from_left(float mine) { return __shfl_up_sync(0xffffffff, mine, 1); }",
            """
            #ifdef USE_ROCM
            #define EVERY_LANE 0xffffffffffffffffULL
            #else
            #define EVERY_LANE 0xffffffff
            #endif

            __device__ float from_left(float mine) { return __shfl_up_sync(EVERY_LANE, mine, 1); }
            """,
            filename="lanes.cu",
        )
    ],
)
def hardcoded_warp_size(file: NativeFile, document: NativeDocument) -> Iterator[Hazard]:
    """A warp of 32, or a 32-bit lane mask, in code that ROCm compiles.

    A wavefront has 64 lanes on AMD Instinct GPUs. HIP's `*_sync` functions reject a 32-bit mask at compile time, on
    32-lane GPUs too, and hipify does not widen it. A constant of 32 that is passed as the width of shuffles or tiles
    makes groups of 32 lanes, which work on any wavefront, and is not reported.
    """
    survey = document.nvidia_only
    if survey.warp_assumptions and not survey.verdict:
        yield from (Hazard(each.span, each.message) for each in survey.warp_assumptions)
