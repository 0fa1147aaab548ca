from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices import ladders
from accel_lint.python.devices.cuda_api import CUDA_WORD, OTHER_VENDOR_WORDS
from accel_lint.python.guards import reach
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC107",
    "device-ladder",
    nodes=[cst.If, cst.IfExp, cst.Match, cst.BooleanOperation],
    triggers=[CUDA_WORD, *OTHER_VENDOR_WORDS, r"""ccl["']"""],
    lazy_blocks=True,
    targets=NOT_CUDA,
    unless=is_backend_file,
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
def device_ladder(node: cst.If | cst.IfExp | cst.Match | cst.BooleanOperation, module: Module) -> Iterator[Hazard]:
    """Branches over device types that each make the same call, or that only pick the device.

    Every new backend needs one more branch, and until it has one it fails or is passed over. The fix makes the call
    once, on `torch.get_device_module(device)`; what differs stays in its branch. A package's own detection helper,
    such as `infer_device()`, which only names the backend, is not reported.
    """
    if isinstance(node, cst.Match):
        if name := ladders.repeated_in_cases(module, node):
            yield Hazard(node.subject, _message(name), reach.broken_on(module, node), node)
    elif isinstance(node, cst.BooleanOperation):
        if use := ladders.repeated_in_alternatives(module, node):
            yield Hazard(use.node, _message(use.name), reach.broken_on(module, node), node)
    elif ladders.may_be_ladder(module, node):
        first = ladders.first_of_chain(module, node)  # from any arm, as the first may have no trigger in it
        if ladders.is_device_ladder(module, first) and not ladders.is_detection_helper(module, first):
            message = _message(next(iter(ladders.repeated_calls(module, first)), None))
            yield Hazard(ladders.reported_at(module, first).test, message, reach.broken_on(module, first), first)


def _message(call: str | None) -> str:
    problem, advice = "These branches only pick the device or its backend", "ask `torch.accelerator`"
    if call:
        problem = f"Each branch calls `{call}` on its own vendor's module"
        advice = "call it once on `torch.get_device_module(device)`"
    return f"{problem}, so a backend with no branch is left out; {advice}"
