"""The best way to say "the device" at a place: a variable that already holds it, an expression, or a function."""

import re

import libcst as cst

from accel_lint.python.model import Model, Place
from accel_lint.python.syntax.nodes import last_name

from .at_hand import device_at_hand
from .device_variables import variable_in_scope
from .rewrite import Rewrite

_OR_THE_CPU = re.compile(r"""^(\(?)(\w+\.device\(.*\))( if [\w.]+\(\) else )\w+\.device\((["']cpu["'])\)(\)?)$""")


def device_argument(rewrite: Rewrite, at: cst.CSTNode) -> str:
    """For an argument that torch takes as a device at once."""
    if variable := variable_in_scope(rewrite.model, at):
        return variable
    if found := device_at_hand(rewrite.model, at):
        if not found.is_certain:
            rewrite.unsafe()
        return found.code
    if not rewrite.own_function("object", at) and (name := rewrite.own_function("string", at)):
        return f"{name}()"
    return rewrite.spell("device", at)


def device_object(
    rewrite: Rewrite, at: cst.CSTNode, index: str | None = None, replaces: cst.CSTNode | None = None
) -> str:
    """A `torch.device`. `replaces` is the node whose place it takes."""
    operation = "device" if index is None else "device-at"
    if replaces and index is None and rewrite.model.passed_to(replaces) and _is_taken(rewrite.model, replaces):
        return device_argument(rewrite, replaces)
    code = rewrite.spell(operation, at, index or "")
    is_object = rewrite.gives_device_objects(operation) or re.match(r"\w+\.device\(", code)
    return code if is_object else f"{rewrite.written('torch.device', at)}({code})"


def _is_taken(model: Model, node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BaseExpression) and model.place_of(node) is Place.TENSOR


def device_string(rewrite: Rewrite, at: cst.CSTNode, index: str | None = None) -> str:
    if index is None:
        return rewrite.spell("device-type", at)
    code = rewrite.spell("device-at", at, index)
    if rewrite.api == "deepspeed":
        return code
    as_text = rewrite.written("str", at)
    spelt, count = _OR_THE_CPU.subn(rf"\1{as_text}(\2)\3\4\5", code)
    return spelt if count else f"{as_text}({code})"


def is_device_of_tensor(model: Model, node: cst.CSTNode | None) -> bool:
    """As `x.device`. The `device` of a settings object may be anything."""
    return last_name(node) == "device" and (
        type(node) is cst.Call or (type(node) is cst.Attribute and model.is_data(node.value))
    )
