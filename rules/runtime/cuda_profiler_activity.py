import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices.verdicts import hazard_targets
from accel_lint.python.semantic import scopes
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule

_OTHER_ACTIVITY = re.compile(r"ProfilerActivity\.(?!CUDA|CPU)|getattr\([\w.]*ProfilerActivity|supported_activities")


@rule(
    "ACC207",
    "cuda-profiler-activity",
    nodes=[cst.Attribute],
    triggers=[r"\.CUDA\b"],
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
def cuda_profiler_activity(node: cst.Attribute, module: Module) -> Iterator[Hazard]:
    """`ProfilerActivity.CUDA` as the only device activity.

    On other accelerators the trace then has no device events.
    """
    if node.attr.value != "CUDA" or not (module.qualified_name(node) or "").endswith(".ProfilerActivity.CUDA"):
        return
    if isinstance(module.tree.parent(node), cst.Comparison | cst.ComparisonTarget | cst.DictElement):
        return
    function = scopes.function_of(module, node) or module.tree.root
    if not _OTHER_ACTIVITY.search(module.outline.masked, *module.tree.span(function)):
        message = (
            "Only CUDA activity is recorded, so other accelerators' traces are empty; use `supported_activities()`"
        )
        yield Hazard(node, message, hazard_targets(module, node))
