from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import CUDA_WORD, Model
from accel_lint.python.syntax.nodes import dotted, last_name
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC203",
    "cuda-amp",
    nodes=[cst.Attribute, cst.Name],
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            import torch


            def norm(x):
                with torch.cuda.amp.autocast(False):
                    return x.float().norm()
            """,
            """
            import torch

            import accel


            def norm(x):
                with torch.amp.autocast(accel.accelerator_type(), enabled=False):
                    return x.float().norm()
            """,
            fixed=True,
        )
    ],
)
def cuda_amp(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """`torch.cuda.amp`, which has no effect on other devices.

    The positional arguments of `torch.amp` differ, so the fix names them. With no accelerator the fixed code still
    asks for `"cuda"` and so stays switched off, where `"cpu"` would start computing in reduced precision.
    """
    use = model.api_use(node)
    if not use or use.vendor != "cuda" or use.entry.role != "amp":
        return
    is_for_old_torch = model.tree.enclosing(node, cst.ExceptHandler) and any(
        (model.qualified_name(each) or "").startswith("torch.amp") or dotted(each) == "torch.amp"
        for each in model.select(cst.Attribute, "amp")
    )
    check = model.tree.enclosing(node, cst.Call)
    classes = model.tree.descendants(check, cst.Attribute) if check and last_name(check) == "isinstance" else []
    if not is_for_old_torch and use.entry.portable not in map(model.qualified_name, classes):
        message = f"`{use.spelt}` has no effect on other devices; use `{use.entry.portable}` with the device type"
        yield Hazard(node, message, model.hazard_targets(node), use)
