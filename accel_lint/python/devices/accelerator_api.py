"""References to `torch.accelerator`, with what the table says of each name."""

import re
from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import Release, release
from accel_lint.facts.tables import table
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import device_member
from accel_lint.python.semantic.scopes import is_annotation
from accel_lint.python.syntax.module import Module

_MEMBER = re.compile(r"torch\.accelerator\.(?:(?:memory|graphs)\.)?((?:random\.|amp\.|nvtx\.)?\w+)")
_MODULES = ("memory", "graphs", "random", "amp", "nvtx")


class AcceleratorUse(NamedTuple):
    node: cst.BaseExpression
    name: str
    call: cst.Call | None

    @property
    def since(self) -> Release | None:
        """None for a name that no release has."""
        entry = table("accelerator_api").get(self.name)
        return release(entry["since"]) if entry else None

    @property
    def on_cpu(self) -> str:
        return str(table("accelerator_api").get(self.name, {}).get("on_cpu", ""))


def accelerator_use(module: Module, node: cst.BaseExpression) -> AcceleratorUse | None:
    match = _MEMBER.fullmatch(device_member(module, node))
    if not match or match[1] in _MODULES or match[1].startswith("_") or scopes.binding_at(module, node):
        return None
    if type(node) is cst.Name and not scopes.is_variable(module, node):
        return None
    if module.tree.enclosing(node, cst.Import, cst.ImportFrom) or is_annotation(module, node):
        return None
    return AcceleratorUse(node, match[1], flow.call_of(module, node))
