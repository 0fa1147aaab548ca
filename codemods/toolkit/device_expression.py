"""The best way to say "the device" at a place: a variable that already holds it, an expression, or a function."""

import re

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name

from . import importer, layout
from .device_variables import variable_in_scope
from .rewrite import Rewrite

PROBED = "torch.accelerator.current_accelerator(check_available=True)"
_LONGEST_LINE = 110
_NEEDS_DEVICE = re.compile(r"""\.cuda\s*\(|["']cuda[:"']|["']nccl|current_device\s*\(|cuda\.\w+Tensor""")


@memoized()
def _needs(model: Model) -> int:
    """Roughly how many places in the file will need the device."""
    return len(list(model.outline.live_matches(_NEEDS_DEVICE)))


def _is_needed_once(model: Model) -> bool:
    return _needs(model) <= 1 and not importer.has_function(model, "_default_device")


def _has_room(model: Model, at: cst.CSTNode) -> bool:
    line = model.outline.masked[slice(*model.source.line_at(model.tree.span(at).end))]
    return len(line.rstrip()) + len(PROBED) <= _LONGEST_LINE


def device_argument(rewrite: Rewrite, at: cst.CSTNode) -> str:
    """For an argument that torch takes as a device at once."""
    if variable := variable_in_scope(rewrite.model, at):
        return variable
    if rewrite.api == "torch" and _is_needed_once(rewrite.model) and _has_room(rewrite.model, at):
        return rewrite.written(f'{PROBED} or "cpu"', at)
    return rewrite.spell("device", at)


def _reads_well_in_full(rewrite: Rewrite, replaced: cst.CSTNode) -> bool:
    model = rewrite.model
    if rewrite.uses("_default_device") or importer.has_function(model, "_default_device"):
        return False
    is_whole_value = isinstance(model.tree.parent(replaced), cst.Assign | cst.AnnAssign | cst.Return)
    return is_whole_value or (_is_needed_once(model) and _has_room(model, replaced))


def device_object(
    rewrite: Rewrite, at: cst.CSTNode, index: str | None = None, replaces: cst.CSTNode | None = None
) -> str:
    """A `torch.device`. `replaces` is the node whose place it takes, if it may be spelt out there."""
    model, operation = rewrite.model, "device" if index is None else "device-at"
    if rewrite.api == "torch" and index is None and replaces and _reads_well_in_full(rewrite, replaces):
        return layout.fitted(model, replaces, rewrite.written(f'{PROBED} or torch.device("cpu")', at))
    code = rewrite.spell(operation, at, index or "")
    is_object = rewrite.gives_device_objects(operation) or re.match(r"\w+\.device\(", code)
    return code if is_object else f"{rewrite.written('torch.device', at)}({code})"


def device_string(rewrite: Rewrite, at: cst.CSTNode, index: str | None = None) -> str:
    if index is None:
        return rewrite.spell("device-type", at)
    code = rewrite.spell("device-at", at, index)
    return code if rewrite.api == "deepspeed" else f"{rewrite.written('str', at)}({code})"


def is_device_of_tensor(model: Model, node: cst.CSTNode | None) -> bool:
    """As `x.device`. The `device` of a settings object may be anything."""
    return last_name(node) == "device" and (
        type(node) is cst.Call or (type(node) is cst.Attribute and model.is_data(node.value))
    )
