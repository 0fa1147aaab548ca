import re
from collections.abc import Iterator
from typing import cast

import libcst as cst

from accel_lint.facts.machines import CPU
from accel_lint.python.model import ACCELERATOR_WORD, BUILT_TYPE_FUNCTIONS, DEVICE_MODULE, AcceleratorUse, Model
from accel_lint.python.syntax.nodes import argument, is_constant, last_name
from accel_lint.rule import Example, Hazard, rule

_OWN_COUNT = re.compile(rf"{DEVICE_MODULE}\.(?:device|data_parallel)_count")


@rule(
    "ACC206",
    "accelerator-call-on-cpu",
    nodes=[cst.Call],
    triggers=[ACCELERATOR_WORD, r"accel\.\w+_count", *BUILT_TYPE_FUNCTIONS],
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
def accelerator_call_on_cpu(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """A `torch.accelerator` call that fails where there is no accelerator.

    The cache and memory calls raise on a CPU build, although their CUDA namesakes do nothing there.
    `current_accelerator()` is None on a CPU build, and on a CUDA build with no GPU it is `cuda` unless it is given
    `check_available=True`, so a fallback to the CPU is never taken. A port, or a `--target` that singles out the CPU,
    also reports the calls that raise without an accelerator just as their namesakes do, such as `synchronize`, and
    data that is put on the type that torch was built for, which fixes write where they must not ask for a device.
    """
    is_cpu_meant = model.settings.port or model.settings.asks_for_cpu
    moves = model.built_type_as_device(call) if is_cpu_meant else ()
    if any(_can_be_on_cpu(cast(Model, other), use) for other, use in moves) and _can_be_on_cpu(model, call):
        message = 'With no accelerator this is "cuda", and data is put on it; pick the device where it is used'
        yield Hazard(call.func, message)
    use = model.accelerator_use(call.func)
    if last_name(call).endswith("_count") and _OWN_COUNT.fullmatch(model.callee(call)):
        use = AcceleratorUse(call.func, "device_count", call)  # the device module counts as torch does
    if not use or not _can_be_on_cpu(model, call):
        return
    if use.on_cpu == "surprises" or (use.on_cpu and is_cpu_meant):
        message = (
            f"`torch.accelerator.{use.name}` raises on a CPU build; guard it with `torch.accelerator.is_available()`"
        )
        yield Hazard(call.func, message, detail=use)
    elif use.name == "device_count" and is_cpu_meant and (role := model.use_that_zero_fails(call)):
        yield Hazard(call.func, f"The number of accelerators is 0 on the CPU, and is {role}", detail=use)
    elif use.name == "current_accelerator":
        uses = model.forward(call).uses
        is_checked = is_constant(argument(call, 0, "check_available"), "True")
        if not is_checked and any(_falls_back_to_cpu(model, each) for each in uses):
            message = "`current_accelerator()` is `cuda` on a CUDA build with no GPU; pass `check_available=True`"
            yield Hazard(call.func, message, detail=use)
        elif not any(_is_tested(model, each) for each in uses) and any(_is_dereferenced(model, each) for each in uses):
            message = '`current_accelerator()` is None on a CPU build; add `or torch.device("cpu")`'
            yield Hazard(call.func, message, detail=use)


def _can_be_on_cpu(model: Model, node: cst.CSTNode) -> bool:
    reached = model.reach(node)
    return "cpu" in reached.machines and "current_accelerator" not in reached.known and not model.is_probing(node)


def _is_tested(model: Model, use: cst.BaseExpression) -> bool:
    parent = model.tree.parent(use)
    return isinstance(
        parent, cst.BooleanOperation | cst.If | cst.IfExp | cst.Comparison | cst.UnaryOperation | cst.Assert
    )


def _is_dereferenced(model: Model, use: cst.BaseExpression) -> bool:
    passed = model.passed_to(use)
    is_read = type(model.tree.parent(use)) is cst.Attribute or (passed and model.callee(passed[0]) == "torch.device")
    return bool(is_read) and _can_be_on_cpu(model, use)


def _falls_back_to_cpu(model: Model, use: cst.BaseExpression) -> bool:
    parent = model.tree.parent(use)
    if type(parent) is cst.Comparison:
        use, parent = parent, model.tree.parent(parent)
    if type(parent) is cst.BooleanOperation and type(parent.operator) is cst.Or and parent.left is use:
        alternatives = [parent.right]
    else:
        alternatives = [parent.body, parent.orelse] if type(parent) is cst.IfExp and parent.test is use else []
    return any((literal := model.literal_in(each)) and literal.kind == "cpu" for each in alternatives)
