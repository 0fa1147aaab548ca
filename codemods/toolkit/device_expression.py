"""The best way to say "the device" at a place: a variable that already holds it, an expression, or a function."""

import re

import libcst as cst

from accel_lint.python.model import PROBE, Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, last_name

from . import importer, layout
from .rewrite import Rewrite

PROBED = "torch.accelerator.current_accelerator(check_available=True)"
_LONGEST_LINE = 110
_NEEDS_DEVICE = re.compile(r"""\.cuda\s*\(|["']cuda[:"']|["']nccl|current_device\s*\(|cuda\.\w+Tensor""")
_GENERIC = re.compile(
    r"(?:_default_device|accel\.device)\(\)"
    r"""|\w+\.accelerator\.current_accelerator\(check_available=True\)or(?:\w+\.device\()?["']cpu["']\)?"""
)

_MAY_BE_THE_DEVICE = (r"""cuda["']""", "_default_device", "check_available", r"accel\.device")
_STARTS_PROCESSES = ("fork", "Process", "Pool")


@memoized()
def _needs(model: Model) -> int:
    """Roughly how many places in the file will need the device."""
    return len(list(model.outline.live_matches(_NEEDS_DEVICE)))


def _is_needed_once(model: Model) -> bool:
    return _needs(model) <= 1 and not importer.has_function(model, "_default_device")


def _has_room(model: Model, at: cst.CSTNode) -> bool:
    line = model.outline.masked[slice(*model.source.line_at(model.tree.span(at).end))]
    return len(line.rstrip()) + len(PROBED) <= _LONGEST_LINE


@memoized()
def _candidates(model: Model) -> list[str]:
    assignments: list[cst.Assign | cst.AnnAssign] = model.tree.nodes_at(
        model.offsets_in(model.tree.root, *_MAY_BE_THE_DEVICE), (cst.Assign, cst.AnnAssign)
    )
    targets = (each.targets[0].target if isinstance(each, cst.Assign) else each.target for each in assignments)
    return list(dict.fromkeys(each.value for each in targets if type(each) is cst.Name))


def variable_in_scope(model: Model, at: cst.CSTNode) -> str | None:
    """A variable that provably is the device "cuda" wherever `at` runs on CUDA."""
    for word in _candidates(model):
        found = model.visible(word, at)
        if len(found) != 1 or not (value := found[0].value) or model.tree.span(value).end > model.tree.span(at).start:
            continue
        if model.dominates(found[0], at) and _is_the_device(model, value, at):
            return word
    return None


def _is_the_device(model: Model, value: cst.BaseExpression, at: cst.CSTNode) -> bool:
    if _GENERIC.fullmatch("".join(model.tree.code(value).split()).replace(",)", ")")):
        return True
    if type(value) is cst.Call and last_name(value) == "device":
        value = argument(value, 0) or value if len(value.args) == 1 else cst.Name("None")
    if type(value) is cst.IfExp and model.is_cuda_or_cpu(value):
        test = model.tree.code(value.test)
        is_flag = type(value.test) is cst.Name and len(model.visible(test, at)) == 1
        is_under_it = is_flag and any(
            truth and model.tree.code(each.test) == test for each, truth in model.tests_around(at)
        )
        if not is_under_it and model.condition(value.test) != PROBE:
            return False
        value = value.body
    literal = model.literal_in(value) if model.tree.parent(value) else None
    has_index = type(value) is cst.Call and len(value.args) > 1
    return literal is not None and literal.kind == "cuda" and literal.ordinal is None and not has_index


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


def must_not_probe(model: Model, node: cst.CSTNode) -> bool:
    """Whether `node` runs as a library is imported, where a new device call would be a side effect."""
    return model.function_of(node) is None and not model.is_script()


def is_too_early_to_probe(model: Model, node: cst.CSTNode) -> bool:
    """Asking the driver for a device fixes which ones are visible, and keeps a forked child from using them."""
    later = (
        each
        for each in _needing_fresh_driver(model)
        if model.span(each) > model.span(node) or model.tree.parent(model.tree.statement(each)) is not model.tree.root
    )
    return next(later, None) is not None


@memoized()
def _needing_fresh_driver(model: Model) -> list[cst.CSTNode]:
    found: list[cst.CSTNode] = [
        each for each in model.select(cst.Call, *_STARTS_PROCESSES) if last_name(each) in _STARTS_PROCESSES
    ]
    for name in model.select(cst.SimpleString, "_VISIBLE_DEVICES"):
        passed, entry = model.passed_to(name), model.tree.enclosing(name, cst.Subscript)
        is_set = (
            last_name(passed[0]) in ("setdefault", "putenv")
            if passed
            else entry and type(model.tree.parent(entry)) is cst.AssignTarget and last_name(entry.value) == "environ"
        )
        found += [name] if is_set and name.raw_value.endswith("_VISIBLE_DEVICES") else []
    return found
