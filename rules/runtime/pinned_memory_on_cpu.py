import os
import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.python.devices.sites import tests_around
from accel_lint.python.guards import reach
from accel_lint.python.guards.proof import ACCELERATORS, CPU
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, keyword, last_name, words
from accel_lint.rule import Example, Hazard, rule

_FACTORY = re.compile(r"torch\.[a-z_]+")
_SAYS_SO = re.compile(r"pin$|pinned|offload|gpu")


@rule(
    "ACC209",
    "pinned-memory-on-cpu",
    nodes=[cst.Call],
    triggers=[r"pin_memory(?:\(\)|\s*=\s*True)"],
    targets=CPU,
    unless=is_backend_file,
    examples=[
        Example(
            """
            import torch

            def staging(size):
                return torch.empty(size, pin_memory=True)
            """,
            """
            import torch

            def staging(size):
                return torch.empty(size, pin_memory=torch.accelerator.is_available())
            """,
            fixed=True,
        )
    ],
)
def pinned_memory_on_cpu(call: cst.Call, module: Module) -> Iterator[Hazard]:
    """A tensor that is pinned whether or not there is an accelerator.

    `.pin_memory()` and a factory's `pin_memory=True` raise without one. A `DataLoader` only warns, and is not
    reported. Nor is code whose condition, function, class or path speaks of pinning, offloading or a GPU.
    """
    option = keyword(call, "pin_memory")
    if option and is_constant(option.value, "True") and _FACTORY.fullmatch(callee(module, call)):
        place: cst.CSTNode = option
    elif (
        type(call.func) is cst.Attribute
        and last_name(call) == "pin_memory"
        and not (call.args or functions(module, call))
    ):
        place = call.func.attr
    else:
        return
    if not _is_asked_for(module, call):
        message = "Pinning memory raises without an accelerator; pin only if `torch.accelerator.is_available()`"
        yield Hazard(place, message, reach.broken_on(module, call, ACCELERATORS), call)


def _is_asked_for(module: Module, call: cst.Call) -> bool:
    said = [os.path.relpath(module.source.path, module.project.root)]
    for _, holder in module.tree.lineage(call):
        if isinstance(holder, cst.FunctionDef | cst.ClassDef):
            said += holder.name.value, *map(module.tree.code, holder.decorators)
    said += (module.tree.code(holder.test) for holder, _ in tests_around(module, call))
    return any(_SAYS_SO.match(word) for text in said for word in words(text))
