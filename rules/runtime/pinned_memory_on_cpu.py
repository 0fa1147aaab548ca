import os
import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.conventions import says, words
from accel_lint.facts.machines import ACCELERATORS, CPU
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import is_constant, keyword, last_name
from accel_lint.rule import Example, Hazard, rule

_FACTORY = re.compile(r"torch\.[a-z_]+")


@rule(
    "ACC209",
    "pinned-memory-on-cpu",
    nodes=[cst.Call],
    triggers=[r"pin_memory\s*(?:\(|=[\s(]*(?:True|#))"],
    targets=CPU,
    unless=Model.is_backend_file,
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
def pinned_memory_on_cpu(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """A tensor that is pinned whether or not there is an accelerator.

    `.pin_memory()` and a factory's `pin_memory=True` raise without one. A `DataLoader` only warns, and is not
    reported. Nor is code whose condition, function, class or path speaks of pinning, offloading or a GPU.
    """
    option = keyword(call, "pin_memory")
    if option and is_constant(option.value, "True") and _FACTORY.fullmatch(model.callee(call)):
        place: cst.CSTNode = option
    elif (
        type(call.func) is cst.Attribute
        and last_name(call) == "pin_memory"
        and not (call.args or model.functions(call))
    ):
        place = call.func.attr
    else:
        return
    if not _is_asked_for(model, call):
        message = "Pinning memory raises without an accelerator; pin only if `torch.accelerator.is_available()`"
        yield Hazard(place, message, model.broken_on(call, ACCELERATORS), call)


def _is_asked_for(model: Model, call: cst.Call) -> bool:
    said = [os.path.relpath(model.source.path, model.project.root)]
    for _, holder in model.tree.lineage(call):
        if isinstance(holder, cst.FunctionDef | cst.ClassDef):
            said += holder.name.value, *(name for each in holder.decorators for name in model.public_names(each))
    said += (name for holder, _ in model.tests_around(call) for name in model.public_names(holder.test))
    return says("asks-for-pinning", *(word for text in said for word in words(text)))
