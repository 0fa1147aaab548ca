from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices import accelerator_api
from accel_lint.python.devices.cuda_api import CUDA_WORD, OTHER_VENDOR_WORDS, api_use
from accel_lint.python.devices.literals import is_cuda_move, literal_in
from accel_lint.python.devices.positions import Place, place_of
from accel_lint.python.guards import reach
from accel_lint.python.guards.proof import ACCELERATORS, CUDA, device_types
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC404",
    "import-time-device-call",
    nodes=[cst.Call],
    triggers=[CUDA_WORD, accelerator_api.TRIGGER, *OTHER_VENDOR_WORDS],
    targets=NOT_CUDA,
    unless=is_backend_file,
    examples=[
        Example(
            "import torch\n\nCOPY_STREAM = torch.cuda.Stream()",
            """
            import functools

            import torch

            @functools.cache
            def copy_stream():
                return torch.get_device_module().Stream()
            """,
        )
    ],
)
def import_time_device_call(call: cst.Call, module: Module) -> Iterator[Hazard]:
    """A device call that raises without its device, and runs as the module is imported.

    That is at module level, in a class body, in a default argument or in a decorator. Nobody can then import the
    module on another backend, even to use something else in it. Scripts are not reported: files that test `__name__`,
    or that are in no package and do work at module level.
    """
    if scopes.function_of(module, call) or not (works_on := _needs(module, call)) or module.is_script:
        return
    if targets := reach.broken_on(module, call, works_on) & NOT_CUDA:
        message = (
            "This needs its device as the module loads, so the import fails without one; make the call on first use"
        )
        yield Hazard(call, message, targets)


def _needs(module: Module, call: cst.Call) -> frozenset[str] | None:
    """The machines on which a call does not raise."""
    if use := api_use(module, call.func):
        return device_types()[use.vendor] if use.entry.raises else None
    if generic := accelerator_api.accelerator_use(module, call.func):
        return ACCELERATORS if generic.on_cpu else None
    devices = (each.value for each in call.args if place_of(module, each.value) is Place.TENSOR)
    literals = [literal_in(module, source) for device in devices for source in flow.sources(module, device)]
    is_allocation = bool(literals) and all(literal and literal.kind == "cuda" for literal in literals)
    return CUDA if is_allocation or is_cuda_move(module, call) else None
