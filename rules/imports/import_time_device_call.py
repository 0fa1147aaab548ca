import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import ACCELERATORS, CUDA, device_types
from accel_lint.python.model import ACCELERATOR_WORD, CUDA_WORD, OTHER_VENDOR_WORDS, Model, Place
from accel_lint.rule import Example, Hazard, rule

_PLACEMENTS = re.compile(r"device\s*="), re.compile(r"\.to\b")


def _placements_at_import(model: Model) -> Iterator[int]:
    return (at for each in _PLACEMENTS for at in model.outline.outside_functions(each))


@rule(
    "ACC404",
    "import-time-device-call",
    nodes=[cst.Call],
    triggers=[CUDA_WORD, ACCELERATOR_WORD, *OTHER_VENDOR_WORDS],
    extra_triggers=_placements_at_import,
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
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
def import_time_device_call(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """A device call that raises without its device, and runs as the module is imported.

    That is at module level, in a class body, in a default argument or in a decorator. Nobody can then import the
    module on another backend, even to use something else in it. Scripts are not reported: files that test `__name__`,
    or that are in no package and do work at module level.
    """
    if model.function_of(call) or not (works_on := _needs(model, call)) or model.is_script():
        return
    if targets := model.broken_on(call, works_on) & NOT_CUDA:
        message = (
            "This needs its device as the module loads, so the import fails without one; make the call on first use"
        )
        yield Hazard(call, message, targets)


def _needs(model: Model, call: cst.Call) -> frozenset[str] | None:
    """The machines on which a call does not raise."""
    if use := model.api_use(call.func):
        return device_types()[use.vendor] if use.entry.raises else None
    if generic := model.accelerator_use(call.func):
        return ACCELERATORS if generic.on_cpu else None
    devices = (each.value for each in call.args if model.place_of(each.value) is Place.TENSOR)
    literals = [Model.literal_in(*origin) for device in devices for origin in model.origins(device)]
    is_allocation = bool(literals) and all(literal and literal.kind == "cuda" for literal in literals)
    return CUDA if is_allocation or model.is_cuda_move(call) else None
