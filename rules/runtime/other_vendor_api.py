from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import device_types
from accel_lint.python.model import OTHER_VENDOR_WORDS, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC208",
    "other-vendor-api",
    nodes=[cst.Attribute, cst.Name],
    triggers=OTHER_VENDOR_WORDS,
    unless=Model.is_backend_file,
    examples=[
        Example(
            "import torch\n\ndef wait():\n    torch.npu.synchronize()",
            "import torch\n\ndef wait():\n    torch.accelerator.synchronize()",
            fixed=True,
        )
    ],
)
def other_vendor_api(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """Unguarded `torch.npu`, `torch.hpu`, `torch.xpu`, `torch.mps` and their kin.

    Swapping one vendor's module for another's only moves the problem.
    """
    use = model.api_use(node)
    if not use or use.vendor == "cuda" or use.entry.role == "probe" or use.name in ("is_built", "device_count"):
        return
    targets = model.broken_on(node, device_types()[use.vendor])
    is_probed = f"torch.{use.vendor}" in model.reach(node).known and use.vendor not in ("xpu", "mps")
    if targets and not is_probed and not model.is_part_of_chain(node):
        advice = f"use `{use.entry.portable}`" if use.entry.portable else "guard it"
        yield Hazard(node, f"`{use.spelt}` works on {use.vendor} devices only; {advice}", targets, use)
