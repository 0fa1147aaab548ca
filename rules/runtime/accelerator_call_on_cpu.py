from collections.abc import Iterator

import libcst as cst

from accel_lint.python.devices.accelerator_api import TRIGGER, accelerator_use
from accel_lint.python.devices.literals import literal_in
from accel_lint.python.guards import reach
from accel_lint.python.guards.proof import CPU
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC206",
    "accelerator-call-on-cpu",
    nodes=[cst.Call],
    triggers=[TRIGGER],
    targets=CPU,
    examples=[
        Example(
            "import torch\n\ndef release():\n    torch.accelerator.empty_cache()",
            """
            import torch

            def release():
                if torch.accelerator.is_available():
                    torch.accelerator.empty_cache()
            """,
            fixed=True,
        )
    ],
)
def accelerator_call_on_cpu(call: cst.Call, module: Module) -> Iterator[Hazard]:
    """A `torch.accelerator` call that fails where there is no accelerator.

    The cache and memory calls raise on a CPU build, although their CUDA namesakes do nothing there.
    `current_accelerator()` is None on a CPU build, and on a CUDA build with no GPU it is `cuda` unless it is given
    `check_available=True`, so a fallback to the CPU is never taken.
    """
    use = accelerator_use(module, call.func)
    if not use or not _can_be_on_cpu(module, call):
        return
    if use.on_cpu == "surprises":
        message = (
            f"`torch.accelerator.{use.name}` raises on a CPU build; guard it with `torch.accelerator.is_available()`"
        )
        yield Hazard(call.func, message, detail=use)
    elif use.name == "current_accelerator":
        uses = flow.forward(module, call).uses
        is_checked = is_constant(argument(call, 0, "check_available"), "True")
        if not is_checked and any(_falls_back_to_cpu(module, each) for each in uses):
            message = "`current_accelerator()` is `cuda` on a CUDA build with no GPU; pass `check_available=True`"
            yield Hazard(call.func, message, detail=use)
        elif not any(_is_tested(module, each) for each in uses) and any(
            _is_dereferenced(module, each) for each in uses
        ):
            message = '`current_accelerator()` is None on a CPU build; add `or torch.device("cpu")`'
            yield Hazard(call.func, message, detail=use)


def _can_be_on_cpu(module: Module, node: cst.CSTNode) -> bool:
    proof = reach.proof_at(module, node)
    return "cpu" in proof.machines and "current_accelerator" not in proof.present and not reach.is_probing(module, node)


def _is_tested(module: Module, use: cst.BaseExpression) -> bool:
    parent = module.tree.parent(use)
    return isinstance(
        parent, cst.BooleanOperation | cst.If | cst.IfExp | cst.Comparison | cst.UnaryOperation | cst.Assert
    )


def _is_dereferenced(module: Module, use: cst.BaseExpression) -> bool:
    passed = flow.passed_to(module, use)
    is_read = type(module.tree.parent(use)) is cst.Attribute or (passed and callee(module, passed[0]) == "torch.device")
    return bool(is_read) and _can_be_on_cpu(module, use)


def _falls_back_to_cpu(module: Module, use: cst.BaseExpression) -> bool:
    parent = module.tree.parent(use)
    if type(parent) is cst.Comparison:
        use, parent = parent, module.tree.parent(parent)
    if type(parent) is cst.BooleanOperation and type(parent.operator) is cst.Or and parent.left is use:
        alternatives = [parent.right]
    else:
        alternatives = [parent.body, parent.orelse] if type(parent) is cst.IfExp and parent.test is use else []
    return any((literal := literal_in(module, each)) and literal.kind == "cpu" for each in alternatives)
