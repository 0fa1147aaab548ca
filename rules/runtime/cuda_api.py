from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import CPU, CUDA
from accel_lint.python.model import CUDA_WORD, MISSED_BY, ApiUse, Model, Tie
from accel_lint.python.syntax.nodes import called, integer, shape, small_statements
from accel_lint.rule import Example, Hazard, rule

_ANY_CUDA_ONLY = frozenset({Tie.CUDA_ONLY, Tie.KERNEL, Tie.INFORMATION})
_TESTS = (cst.If, cst.IfExp, cst.Assert, cst.BooleanOperation, cst.UnaryOperation)


@rule(
    "ACC201",
    "cuda-api",
    nodes=[cst.Attribute, cst.Name],
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=Model.causes_of_tie,
    examples=[
        Example(
            """
            import torch

            def release():
                torch.cuda.synchronize()
                torch.cuda.empty_cache()
            """,
            """
            import torch

            def release():
                torch.accelerator.synchronize()
                if torch.accelerator.is_available():
                    torch.accelerator.empty_cache()
            """,
            fixed=True,
        )
    ],
)
def cuda_api(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """A `torch.cuda` name that has a portable form.

    It raises or does nothing on other backends. Behind a bare `torch.cuda.is_available()` it is still reported if no
    branch does the same for them, because they silently miss it. So is that test itself where it turns off pinning or
    half precision.

    The fix is not always a rename: `torch.accelerator.empty_cache()` raises on a CPU build where the original does
    nothing, so it gets a guard, and `torch.Stream` lacks some of `torch.cuda.Stream`, so streams and events come from
    `torch.get_device_module()`.
    """
    use = model.api_use(node)
    if not use or use.vendor != "cuda":
        return
    if use.name == "is_available" and use.call and model.decides_a_generic_setting(use.call):
        message = (
            "`torch.cuda.is_available()` turns this off on other accelerators; use `torch.accelerator.is_available()`"
        )
        yield Hazard(node, message, model.broken_on(node) & MISSED_BY, use)
    elif use.entry.role in ("work", "query", "feature", "alias") and model.has_portable_form(use):
        is_right_on_cpu = not use.entry.raises and use.entry.role != "alias" and use.name != "device_count"
        if targets := _targets(model, use) - (CPU if is_right_on_cpu else set()):
            outcome = "raises" if use.entry.raises else "is 0" if use.name == "device_count" else "does nothing"
            failure = f"{outcome} without an NVIDIA or AMD GPU"
            is_alias = use.entry.role == "alias"
            problem = "ties the code to CUDA in name only" if is_alias else model.consequence(node, failure)
            advice = model.recommended(use.name, f"`{use.entry.portable}`", is_call=True)
            yield Hazard(node, f"`{use.spelt}` {problem}; use {advice}", targets, use)


def _targets(model: Model, use: ApiUse) -> frozenset[str]:
    if use.call and (_is_a_guard(model, use) or model.is_only_a_device(use.call)):
        return frozenset()
    if _serves_graph_capture(model, use) or (use.entry.idle and model.is_done_for_others(use.node, use.name)):
        return frozenset()
    is_guarded = model.reach(use.node).within(CUDA) if model.settings.port else model.is_only_probed(use.node)
    if is_guarded:
        is_needless = model.is_seeded_anyway(use) or use.entry.role in ("feature", "alias")
        if is_needless or model.is_done_for_others(use.node, use.name):
            return frozenset()
        is_housekeeping = use.entry.role == "work" and (
            use.entry.idle or use.entry.allocator or use.name == "synchronize"
        )
        return model.hazard_targets(use.node, frozenset() if is_housekeeping else _ANY_CUDA_ONLY)
    return frozenset() if _only_repeats_seed(model, use) else model.hazard_targets(use.node)


def _only_repeats_seed(model: Model, use: ApiUse) -> bool:
    """As `if n_gpu > 0: torch.cuda.manual_seed_all(seed)`, right after `torch.manual_seed(seed)` has done that."""
    branch = next((each for each, _ in model.tests_around(use.node)), None)
    earlier = model.neighbour(branch, -1) if branch and use.call and use.name.startswith("manual_seed") else None
    seeding = called(small_statements(earlier)[-1]) if earlier else None
    if not seeding or not branch or not use.call or model.callee(seeding) != "torch.manual_seed":
        return False
    is_first = type(branch) is cst.If and called(small_statements(model.tree.body(branch.body)[0])[0]) is use.call
    return is_first and [shape(each.value) for each in seeding.args] == [shape(each.value) for each in use.call.args]


def _serves_graph_capture(model: Model, use: ApiUse) -> bool:
    """The streams and waits around a CUDA graph's capture are part of it, and the capture has the finding."""
    is_part = use.name == "synchronize" or use.name.lower().endswith("stream")
    return is_part and model.function_of(use.node) is not None and _is_beside(model, use, "torch.cuda.graph")


def _is_a_guard(model: Model, use: ApiUse) -> bool:
    """`device_count()` compared with a number, or tested for its truth."""
    if use.name != "device_count" or use.call is None:
        return False
    parent = model.tree.parent(use.call)
    if type(parent) is cst.ComparisonTarget and type(test := model.tree.parent(parent)) is cst.Comparison:
        return integer(test.left) is not None
    if type(parent) is cst.Comparison:
        return integer(parent.comparisons[0].comparator) is not None
    if type(parent) is cst.BooleanOperation and type(parent.operator) is cst.Or:
        takers = map(model.tree.parent, model.forward(use.call).uses)  # a count with a default, unless it is tested
        return all(isinstance(each, _TESTS) for each in takers)
    if isinstance(parent, cst.IfExp):
        return parent.test is use.call or "cpu" not in model.local_reach(use.call).machines  # it has a fallback
    return isinstance(parent, _TESTS)


def _is_beside(model: Model, use: ApiUse, name: str) -> bool:
    """Whether the function around a use also calls `name`."""
    calls = model.select(cst.Call, name.rpartition(".")[2] + r"\b", scope=model.function_of(use.node))
    return any(model.callee(each) == name for each in calls)
