from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices.cuda_api import CUDA_WORD, api_use
from accel_lint.python.devices.verdicts import hazard_targets
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC203",
    "cuda-amp",
    nodes=[cst.Attribute, cst.Name],
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=is_backend_file,
    examples=[
        Example(
            """
            import torch


            def norm(x):
                with torch.cuda.amp.autocast(False):
                    return x.float().norm()
            """,
            '''
            import torch


            def _accelerator_type() -> str:
                """Return the device type that torch was built for, without initialising a device."""
                accelerator = torch.accelerator.current_accelerator()
                return accelerator.type if accelerator else "cuda"


            def norm(x):
                with torch.amp.autocast(_accelerator_type(), enabled=False):
                    return x.float().norm()
            ''',
            fixed=True,
        )
    ],
)
def cuda_amp(node: cst.BaseExpression, module: Module) -> Iterator[Hazard]:
    """`torch.cuda.amp`, which has no effect on other devices.

    The positional arguments of `torch.amp` differ, so the fix names them. With no accelerator the fixed code still
    asks for `"cuda"` and so stays switched off, where `"cpu"` would start computing in reduced precision.
    """
    use = api_use(module, node)
    if not use or use.vendor != "cuda" or use.entry.role != "amp":
        return
    is_for_old_torch = module.tree.enclosing(node, cst.ExceptHandler) and "torch.amp" in module.source.text
    if not is_for_old_torch:
        message = f"`{use.spelt}` has no effect on other devices; use `{use.entry.portable}` with the device type"
        yield Hazard(node, message, hazard_targets(module, node), use)
