from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices import indexes
from accel_lint.python.devices.apis import recommended
from accel_lint.python.devices.cuda_api import CUDA_WORD, ApiUse, api_use, has_portable_form
from accel_lint.python.devices.device_checks import decides_a_generic_setting
from accel_lint.python.devices.sites import Tie
from accel_lint.python.devices.verdicts import MISSED_BY, consequence, hazard_targets
from accel_lint.python.guards import reach
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.semantic import scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import integer
from accel_lint.rule import Example, Hazard, rule

_ANY_CUDA_ONLY = frozenset({Tie.CUDA_ONLY, Tie.KERNEL, Tie.INFORMATION})


@rule(
    "ACC201",
    "cuda-api",
    nodes=[cst.Attribute, cst.Name],
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=is_backend_file,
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
def cuda_api(node: cst.BaseExpression, module: Module) -> Iterator[Hazard]:
    """A `torch.cuda` name that has a portable form.

    It raises or does nothing on other backends. Behind a bare `torch.cuda.is_available()` it is still reported if no
    branch does the same for them, because they silently miss it.

    The fix is not always a rename: `torch.accelerator.empty_cache()` raises on a CPU build where the original does
    nothing, so it gets a guard, and `torch.Stream` lacks some of `torch.cuda.Stream`, so streams and events come from
    `torch.get_device_module()`.
    """
    use = api_use(module, node)
    if not use or use.vendor != "cuda":
        return
    if use.name == "is_available" and use.call and decides_a_generic_setting(module, use.call):
        message = (
            "`torch.cuda.is_available()` turns this off on other accelerators; use `torch.accelerator.is_available()`"
        )
        yield Hazard(node, message, reach.broken_on(module, node) & MISSED_BY, use)
    elif use.entry.role in ("work", "query", "feature", "alias") and has_portable_form(module, use):
        if use.entry.role == "alias":
            problem = "ties the code to CUDA in name only"
        else:
            problem = consequence(
                module, node, f"{'raises' if use.entry.raises else 'does nothing'} without an NVIDIA or AMD GPU"
            )
        if targets := _targets(module, use):
            advice = recommended(module, use.name, f"`{use.entry.portable}`", is_call=True)
            yield Hazard(node, f"`{use.spelt}` {problem}; use {advice}", targets, use)


def _targets(module: Module, use: ApiUse) -> frozenset[str]:
    if use.call and (_is_a_guard(module, use) or indexes.is_only_a_device(module, use.call)):
        return frozenset()
    if _serves_graph_capture(module, use) or (use.entry.idle and reach.is_done_for_others(module, use.node, use.name)):
        return frozenset()
    if reach.is_only_probed(module, use.node):
        is_seeded = use.name.startswith("manual_seed") and _seeds_every_device(module, use)
        if is_seeded or use.entry.role in ("feature", "alias") or reach.is_done_for_others(module, use.node, use.name):
            return frozenset()
        is_housekeeping = use.entry.role == "work" and (
            use.entry.idle or use.entry.allocator or use.name == "synchronize"
        )
        return hazard_targets(module, use.node, frozenset() if is_housekeeping else _ANY_CUDA_ONLY)
    return hazard_targets(module, use.node)


def _function_code(module: Module, use: ApiUse) -> str:
    function = scopes.function_of(module, use.node) or module.tree.root
    return module.outline.masked[slice(*module.tree.span(function))]


def _seeds_every_device(module: Module, use: ApiUse) -> bool:
    return "torch.manual_seed(" in _function_code(module, use)


def _serves_graph_capture(module: Module, use: ApiUse) -> bool:
    """The streams and waits around a CUDA graph's capture are part of it, and the capture has the finding."""
    is_part = use.name == "synchronize" or use.name.lower().endswith("stream")
    return is_part and scopes.function_of(module, use.node) is not None and "cuda.graph(" in _function_code(module, use)


def _is_a_guard(module: Module, use: ApiUse) -> bool:
    """`device_count()` compared with a number, or tested for its truth."""
    if use.name != "device_count" or use.call is None:
        return False
    parent = module.tree.parent(use.call)
    if type(parent) is cst.Comparison:
        return integer(parent.comparisons[0].comparator) is not None
    if isinstance(parent, cst.IfExp):
        return True  # its test, or a count that has a fallback
    return isinstance(parent, cst.If | cst.Assert | cst.BooleanOperation | cst.UnaryOperation)
