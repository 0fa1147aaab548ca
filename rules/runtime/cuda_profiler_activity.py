import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule

_OTHER_ACTIVITY = re.compile(r"ProfilerActivity(?!\.CUDA|\.CPU)|supported_activities")


@rule(
    "ACC207",
    "cuda-profiler-activity",
    nodes=[cst.Attribute],
    triggers=[r"CUDA\b(?<!\wCUDA)"],
    targets=NOT_CUDA,
    examples=[
        Example(
            """
            import torch
            from torch.profiler import ProfilerActivity

            def trace():
                return torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])
            """,
            """
            import torch

            def trace():
                return torch.profiler.profile(activities=list(torch.profiler.supported_activities()))
            """,
            fixed=True,
        )
    ],
)
def cuda_profiler_activity(node: cst.Attribute, model: Model) -> Iterator[Hazard]:
    """`ProfilerActivity.CUDA` as the only device activity.

    On other accelerators the trace then has no device events.
    """
    if node.attr.value != "CUDA" or not (model.qualified_name(node) or "").endswith(".ProfilerActivity.CUDA"):
        return
    if isinstance(model.tree.parent(node), cst.Comparison | cst.ComparisonTarget | cst.DictElement):
        return
    around = model.tree.descendants(model.function_of(node) or model.tree.root, cst.Attribute, cst.Call)
    asked = (each.args[0].value if type(each) is cst.Call and last_name(each) == "getattr" else each for each in around)
    if not any(
        _OTHER_ACTIVITY.search(model.qualified_name(each) or "")
        for each in asked
        if type(model.tree.parent(each)) is not cst.Attribute
    ):
        message = (
            "Only CUDA activity is recorded, so other accelerators' traces are empty; use `supported_activities()`"
        )
        yield Hazard(node, message, model.hazard_targets(node))
