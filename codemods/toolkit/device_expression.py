"""The best way to say "the device" at a place: a variable that already holds it, an expression, or a function."""

import re

import libcst as cst

from accel_lint.python.devices import ladders
from accel_lint.python.devices.device_checks import SETTINGS_OBJECT
from accel_lint.python.devices.literals import literal_in
from accel_lint.python.devices.sites import tests_around
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.proof import PROBE
from accel_lint.python.semantic import scopes
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name

from . import importer, layout
from .rewrite import Rewrite

PROBED = "torch.accelerator.current_accelerator(check_available=True)"
_LONGEST_LINE = 110
_NEEDS_DEVICE = re.compile(r"""\.cuda\(|["']cuda[:"']|["']nccl|current_device\(|cuda\.\w+Tensor""")
_NEEDS_FRESH_DRIVER = re.compile(
    r"""environ\[["']\w+_VISIBLE_DEVICES["']\] *=(?!=)|(?:setdefault|putenv)\(["']\w+_VISIBLE_DEVICES"""
    r"|\b(?:os\.fork|Process|Pool)\("
)
_HOLDS_DEVICE = re.compile(
    r"""^[ \t]*(\w+)(?:: *[\w.]+)? *= *.*(?:["']cuda["']|_default_device\(\)|check_available|accel\.device)""", re.M
)
_GENERIC = re.compile(
    r"(?:_default_device|accel\.device)\(\)"
    r"""|\w+\.accelerator\.current_accelerator\(check_available=True\) or (?:\w+\.device\()?["']cpu["']\)?"""
)


@memoized()
def _needs(module: Module) -> int:
    """Roughly how many places in the file will need the device."""
    return len(list(module.outline.live_matches(_NEEDS_DEVICE)))


def _is_needed_once(module: Module) -> bool:
    return _needs(module) <= 1 and not importer.has_function(module, "_default_device")


def _has_room(module: Module, at: cst.CSTNode) -> bool:
    start, end = module.source.line_at(module.tree.span(at).end)
    return end - start + len(PROBED) <= _LONGEST_LINE


@memoized()
def _candidates(module: Module) -> list[str]:
    return list(dict.fromkeys(_HOLDS_DEVICE.findall(module.source.text)))


def variable_in_scope(module: Module, at: cst.CSTNode) -> str | None:
    """A variable that provably is the device "cuda" wherever `at` runs on CUDA."""
    for word in _candidates(module):
        found = scopes.visible(module, word, at)
        if len(found) != 1 or not (value := found[0].value) or module.tree.span(value).end > module.tree.span(at).start:
            continue
        if scopes.dominates(module, found[0], at) and _is_the_device(module, value, at):
            return word
    return None


def _is_the_device(module: Module, value: cst.BaseExpression, at: cst.CSTNode) -> bool:
    if _GENERIC.fullmatch(module.tree.code(value)):
        return True
    if type(value) is cst.Call and last_name(value) == "device":
        value = argument(value, 0) or value if len(value.args) == 1 else cst.Name("None")
    if type(value) is cst.IfExp and ladders.is_cuda_or_cpu(module, value):
        test = module.tree.code(value.test)
        is_flag = type(value.test) is cst.Name and len(scopes.visible(module, test, at)) == 1
        is_under_it = is_flag and any(
            truth and module.tree.code(each.test) == test for each, truth in tests_around(module, at)
        )
        if not is_under_it and outcomes(module, value.test) != PROBE:
            return False
        value = value.body
    literal = literal_in(module, value) if module.tree.parent(value) else None
    has_index = type(value) is cst.Call and len(value.args) > 1
    return literal is not None and literal.kind == "cuda" and literal.ordinal is None and not has_index


def device_argument(rewrite: Rewrite, at: cst.CSTNode) -> str:
    """For an argument that torch takes as a device at once."""
    if variable := variable_in_scope(rewrite.module, at):
        return variable
    if rewrite.api == "torch" and _is_needed_once(rewrite.module) and _has_room(rewrite.module, at):
        return rewrite.written(f'{PROBED} or "cpu"', at)
    return rewrite.spell("device", at)


def _reads_well_in_full(rewrite: Rewrite, replaced: cst.CSTNode) -> bool:
    module = rewrite.module
    if rewrite.uses("_default_device") or importer.has_function(module, "_default_device"):
        return False
    is_whole_value = isinstance(module.tree.parent(replaced), cst.Assign | cst.AnnAssign | cst.Return)
    return is_whole_value or (_is_needed_once(module) and _has_room(module, replaced))


def device_object(
    rewrite: Rewrite, at: cst.CSTNode, index: str | None = None, replaces: cst.CSTNode | None = None
) -> str:
    """A `torch.device`. `replaces` is the node whose place it takes, if it may be spelt out there."""
    module, operation = rewrite.module, "device" if index is None else "device-at"
    if rewrite.api == "torch" and index is None and replaces and _reads_well_in_full(rewrite, replaces):
        return layout.fitted(module, replaces, rewrite.written(f'{PROBED} or torch.device("cpu")', at))
    code = rewrite.spell(operation, at, index or "")
    is_object = rewrite.gives_device_objects(operation) or re.match(r"\w+\.device\(", code)
    return code if is_object else f"{rewrite.written('torch.device', at)}({code})"


def device_string(rewrite: Rewrite, at: cst.CSTNode, index: str | None = None) -> str:
    if index is None:
        return rewrite.spell("device-type", at)
    code = rewrite.spell("device-at", at, index)
    return code if rewrite.api == "deepspeed" else f"{rewrite.written('str', at)}({code})"


def is_device_of_tensor(node: cst.CSTNode | None) -> bool:
    """As `x.device`. The `device` of a settings object may be anything."""
    if type(node) is cst.Call:
        return last_name(node) == "device"
    holder = last_name(node.value) if type(node) is cst.Attribute and node.attr.value == "device" else None
    return holder is not None and holder not in ("self", "cls") and not SETTINGS_OBJECT.fullmatch(holder)


def must_not_probe(module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` runs as a library is imported, where a new device call would be a side effect."""
    return scopes.function_of(module, node) is None and not module.is_script


def is_too_early_to_probe(module: Module, node: cst.CSTNode) -> bool:
    """Asking the driver for a device fixes which ones are visible, and keeps a forked child from using them."""
    text, start = module.source.text, module.tree.span(node).start
    for match in module.outline.live_matches(_NEEDS_FRESH_DRIVER):
        is_at_top_level = not text[module.source.line_at(match.start()).start].isspace()
        if match.start() > start or not is_at_top_level:
            return True
    return False
