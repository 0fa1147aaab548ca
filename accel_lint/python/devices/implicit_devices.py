"""Calls of torch functions whose device type is CUDA by default."""

from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import NOT_CUDA, release
from accel_lint.facts.tables import table
from accel_lint.python.semantic.definitions import definitions
from accel_lint.python.semantic.names import ACCELERATOR, callee, imported_name
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, has_stars

IMPLICIT_TRIGGERS = [f"{name.rpartition('.')[2]}\\b" for name in table("vocabulary")["cuda-by-default"]]
_SCALER = "torch.amp.GradScaler"
_SAME_MODULE = {f"{ACCELERATOR}.random().": "torch.random.", "torch.amp.grad_scaler.": "torch.amp."}


class ImplicitDevice(NamedTuple):
    call: cst.Call
    name: str
    keyword: str
    position: int
    targets: frozenset[str]
    may_be_another: bool = False
    """Whether the name stands for something else on some torch."""


def implicit_device(module: Module, call: cst.Call) -> ImplicitDevice | None:
    name = callee(module, call)
    passed_on = definitions(module, call.func) if not name.startswith("torch.") and name.endswith(".GradScaler") else ()
    imported = {imported_name(other, node) for other, (_, node, _) in passed_on if type(node) is cst.ImportAlias}
    name = _SCALER if _SCALER in imported else name
    for spelt, meant in _SAME_MODULE.items():
        name = name.replace(spelt, meant)
    entry = table("vocabulary")["cuda-by-default"].get(name)
    if not entry or has_stars(call) or argument(call, entry["position"], entry["keyword"]):
        return None
    is_generic = "until" in entry and module.min_torch >= release(entry["until"])
    targets = frozenset() if is_generic else NOT_CUDA - {"cpu"}
    devices = argument(call, 0, "devices") if name.endswith("fork_rng") else None
    if type(devices) is cst.List or type(devices) is cst.Tuple:
        # An empty list forks the CPU's generator alone. Any other asks for CUDA's, even where there is no accelerator.
        targets = targets | {"cpu"} if elements(devices) else frozenset()
    return ImplicitDevice(call, name, entry["keyword"], entry["position"], targets, len(passed_on) > 1)
