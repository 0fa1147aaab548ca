from collections.abc import Iterator

import libcst as cst

from accel_lint.python.devices import ladders
from accel_lint.python.devices.cuda_api import OTHER_VENDOR_WORDS, api_use
from accel_lint.python.guards import reach
from accel_lint.python.guards.proof import device_types
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC208",
    "other-vendor-api",
    nodes=[cst.Attribute, cst.Name],
    triggers=OTHER_VENDOR_WORDS,
    unless=is_backend_file,
    examples=[
        Example(
            "import torch\n\ndef wait():\n    torch.npu.synchronize()",
            "import torch\n\ndef wait():\n    torch.accelerator.synchronize()",
            fixed=True,
        )
    ],
)
def other_vendor_api(node: cst.BaseExpression, module: Module) -> Iterator[Hazard]:
    """Unguarded `torch.npu`, `torch.hpu`, `torch.xpu`, `torch.mps` and their kin.

    Swapping one vendor's module for another's only moves the problem.
    """
    use = api_use(module, node)
    if not use or use.vendor == "cuda" or use.entry.role == "probe" or use.name in ("is_built", "device_count"):
        return
    targets = reach.broken_on(module, node, device_types()[use.vendor])
    is_probed = f"torch.{use.vendor}" in reach.proof_at(module, node).present and use.vendor not in ("xpu", "mps")
    if targets and not is_probed and not ladders.is_part_of_chain(module, node):
        advice = f"use `{use.entry.portable}`" if use.entry.portable else "guard it"
        yield Hazard(node, f"`{use.spelt}` works on {use.vendor} devices only; {advice}", targets, use)
