from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import CPU
from accel_lint.python.model import CUDA_WORD, MISSED_BY, OTHER_VENDORS, Arm, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC107",
    "device-ladder",
    nodes=[cst.If, cst.IfExp, cst.Match, cst.BooleanOperation],
    triggers=[CUDA_WORD, *OTHER_VENDORS],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=Model.causes_of_ladder,
    examples=[
        Example(
            """
            import torch

            def claim(kind, slot):
                if kind == "cuda":
                    torch.cuda.set_device(slot)
                    backend = "nccl"
                elif kind == "xpu":
                    torch.xpu.set_device(slot)
                    backend = "xccl"
                return backend
            """,
            """
            import torch

            def claim(kind, slot):
                if kind not in ("cpu", "meta", "mps"):
                    torch.get_device_module(kind).set_device(slot)
                if kind == "cuda":
                    backend = "nccl"
                elif kind == "xpu":
                    backend = "xccl"
                return backend
            """,
            fixed=True,
        )
    ],
)
def device_ladder(node: cst.If | cst.IfExp | cst.Match | cst.BooleanOperation, model: Model) -> Iterator[Hazard]:
    """Branches over device types that each make the same call, or that only pick the device.

    Every new backend needs one more branch, and until it has one it fails or is passed over. The fix makes the call
    once, on `torch.get_device_module(device)`; what differs stays in its branch. A package's own detection helper,
    such as `infer_device()`, which only names the backend, is not reported.
    """
    if isinstance(node, cst.Match):
        if name := model.repeated_in_cases(node):
            yield Hazard(node.subject, _message(name), model.broken_on(node), node)
    elif isinstance(node, cst.BooleanOperation):
        if use := model.repeated_in_alternatives(node):
            yield Hazard(use.node, _message(use.name), model.broken_on(node), node)
    elif model.may_be_ladder(node):
        first = model.first_of_chain(node)  # from any arm, as the first may have no trigger in it
        if model.is_device_ladder(first) and not model.is_detection_helper(first):
            message = _message(next(iter(model.repeated_calls(first)), None))
            served = MISSED_BY & {each for arm in model.arms_of(first) for each in _served_by(model, arm)}
            served |= CPU.intersection(each.literal.kind for each in model.picks(first) if each.literal)
            head = model.reported_at(first)
            targets = model.broken_on(first) and model.broken_on(head) | model.broken_on(first)
            yield Hazard(head.test, message, targets - served, first)


def _served_by(model: Model, arm: Arm) -> frozenset[str]:
    """A test for "hccl" lets in two vendors, of which the branch is written for one."""
    if len(arm.machines) < 2:
        return arm.machines
    return arm.machines.intersection(name for each in arm.body for name in model.public_names(each))


def _message(call: str | None) -> str:
    problem, advice = "These branches only pick the device or its backend", "ask `torch.accelerator`"
    if call:
        problem = f"Each branch calls `{call}` on its own vendor's module"
        advice = "call it once on `torch.get_device_module(device)`"
    return f"{problem}, so a backend with no branch is left out; {advice}"
