from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.python.guards import reach
from accel_lint.python.guards.proof import machines_named_in
from accel_lint.python.semantic import flow
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC504",
    "hardcoded-warp-size",
    kinds=["native", "python"],
    nodes=[NativeFile, cst.Integer],
    triggers=[r"num_warps\s*=\s*32\b"],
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
def hardcoded_warp_size(node: NativeFile | cst.Integer, document: NativeDocument | Module) -> Iterator[Hazard]:
    """A warp of 32, or a 32-bit lane mask, in code that ROCm compiles.

    A wavefront has 64 lanes on AMD Instinct GPUs. HIP's `*_sync` functions reject a 32-bit mask at compile time, on
    32-lane GPUs too, and hipify does not widen it. A constant of 32 that is passed as the width of shuffles or tiles
    makes groups of 32 lanes, which work on any wavefront, and is not reported. Radeon GPUs have 32 lanes, so a
    branch that gives all of ROCm 64 is reported too.

    In Python, a Triton launch with `num_warps=32` is reported: on 64 lanes that is 2,048 threads, and a block may have
    1,024. A configuration for the autotuner is not, as the tuner drops what does not fit.
    """
    if isinstance(document, Module):
        if isinstance(node, cst.Integer) and node.value == "32" and _sets_warps_of_launch(document, node):
            message = "32 warps of 64 lanes are more threads than a block may have on AMD Instinct; use 16 there"
            yield Hazard(node, message, ROCM & reach.proof_at(document, node).machines)
        return
    survey = document.nvidia_only
    if survey.warp_assumptions and not survey.verdict:
        yield from (Hazard(each.span, each.message) for each in survey.warp_assumptions)


def _sets_warps_of_launch(module: Module, number: cst.Integer) -> bool:
    parent, passed = module.tree.parent(number), flow.passed_to(module, number)
    if passed:
        return last_name(passed[1].keyword) == "num_warps" and type(passed[0].func) is cst.Subscript
    function = module.tree.enclosing(number, cst.FunctionDef)
    is_adjusted = function is not None and "rocm" in machines_named_in(module.tree.code(function))
    return type(parent) is cst.Assign and last_name(parent.targets[0].target) == "num_warps" and not is_adjusted
