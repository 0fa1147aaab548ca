from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.facts.conventions import machines_named_in
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.native.nvidia_only import survey_of
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule


def _numbers_near_warps(model: Model) -> list[int]:
    numbers = model.offsets_of(r"32\b(?<![\w.]32)") if model.mentions("num_warps") else []
    return [at for at in numbers if model.outline.follows(("=", "= (", "=("), at)]


@rule(
    "ACC504",
    "hardcoded-warp-size",
    kinds=["native", "python"],
    nodes=[NativeFile, cst.Integer],
    extra_triggers=_numbers_near_warps,
    targets=ROCM,
    examples=[
        Example(
            "__device__ float from_left(float mine) { return __shfl_up_sync(0xffffffff, mine, 1); }",
            """
            __device__ float from_left(float mine) {
            #ifdef USE_ROCM
              return __shfl_up(mine, 1, 32);
            #else
              return __shfl_up_sync(0xffffffff, mine, 1);
            #endif
            }
            """,
            filename="lanes.cu",
        )
    ],
)
def hardcoded_warp_size(node: NativeFile | cst.Integer, document: NativeDocument | Model) -> Iterator[Hazard]:
    """A warp of 32, or a 32-bit lane mask, in code that ROCm compiles.

    A wavefront has 64 lanes on AMD Instinct GPUs. HIP's `*_sync` functions reject a 32-bit mask at compile time, on
    32-lane GPUs too, and hipify does not widen it. A constant of 32 that is passed as the width of shuffles or tiles
    makes groups of 32 lanes, which work on any wavefront, and is not reported. Radeon GPUs have 32 lanes, so a
    branch that gives all of ROCm 64 is reported too.

    The unsafe fix for a mask makes each half of a wavefront act as a warp of 32, through `rocm_shims.h`. It is refused
    where the same compile asks for the hardware's width, as with `warpSize`.

    In Python, a Triton launch with `num_warps=32` is reported: on 64 lanes that is 2,048 threads, and a block may have
    1,024. A configuration for the autotuner is not, as the tuner drops what does not fit.
    """
    if isinstance(document, Model):
        if isinstance(node, cst.Integer) and node.value == "32" and _sets_warps_of_launch(document, node):
            message = "32 warps of 64 lanes are more threads than a block may have on AMD Instinct; use 16 there"
            yield Hazard(node, message, ROCM & document.reach(node).machines)
        return
    survey = survey_of(document)
    if survey.warp_assumptions and not survey.verdict and not Model.is_only_loaded_off_rocm(document):
        yield from (Hazard(each.span, each.message, detail=each) for each in survey.warp_assumptions)


def _sets_warps_of_launch(model: Model, number: cst.Integer) -> bool:
    if passed := model.passed_to(number):
        return last_name(passed[1].keyword) == "num_warps" and type(passed[0].func) is cst.Subscript
    function = model.tree.enclosing(number, cst.FunctionDef)
    if type(model.tree.parent(number)) is not cst.Assign:
        return False
    found = model.forward(number)
    names = [getattr(model.tree.parent(use), "keyword", None) for use in found.uses]
    names += (each for each in found.holders if not model.is_local(each))
    is_warps = any(last_name(each) == "num_warps" for each in names)
    return is_warps and not (function and "rocm" in machines_named_in(*model.public_names(function)))
