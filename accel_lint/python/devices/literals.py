"""Values that name a device: literals such as `"cuda:0"`, and `.cuda()` calls."""

import re
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from accel_lint.python.devices.positions import Place, is_device_name, place_named, place_of
from accel_lint.python.guards.proof import device_types
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import class_members, definitions
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, keyword, last_name, positional, receiver, string, string_start

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

_DEVICE = re.compile(r"([a-z]+)(:(?:\d*|\{[^{}]*\}|%[ds]))?")
_PROBING_NAME = re.compile(r"accelerator|available_device|(?:infer|detect|get|current)_device")
_OPTION_CALLS = ("add_argument", "option", "Option", "add_option", "DEFINE_string")


class DeviceLiteral(NamedTuple):
    node: cst.BaseExpression
    """The string."""
    whole: cst.BaseExpression
    """With the `.format()`, `%` or `+` that completes it."""
    kind: str
    ordinal: str | None
    """The digits of a fixed index, "" for a computed one, None for none."""


@memoized()
def device_literal(module: "Module", node: cst.CSTNode) -> DeviceLiteral | None:
    match = _DEVICE.fullmatch(string_start(node) or "")
    if not match or not isinstance(node, cst.BaseExpression) or (match[1] not in device_types() and match[1] != "cpu"):
        return None
    kind, rest, parent = match[1], match[2], module.tree.parent(node)
    if type(parent) is cst.ConcatenatedString:
        return None
    if type(node) is cst.FormattedString and len(node.parts) > 1:
        return DeviceLiteral(node, node, kind, "") if rest == ":" and len(node.parts) == 2 else None
    if rest is None or rest[1:].isdigit():
        return DeviceLiteral(node, node, kind, rest and rest[1:])
    if type(parent) is cst.BinaryOperation and parent.left is node:
        return DeviceLiteral(node, parent, kind, "")
    call = flow.call_of(module, parent) if type(parent) is cst.Attribute and parent.attr.value == "format" else None
    return DeviceLiteral(node, call, kind, "") if call else None


def literal_in(module: "Module", value: cst.CSTNode | None) -> DeviceLiteral | None:
    """The literal of `"cuda"`, `"cuda:%d" % i` or `torch.device("cuda", i)`."""
    if type(value) is cst.Call and callee(module, value) == "torch.device":
        value = argument(value, 0, "type", "device")
    if type(value) is cst.Call and last_name(value) == "format":
        value = receiver(value)
    value = value.left if type(value) is cst.BinaryOperation else value
    return device_literal(module, value) if value else None


def through_torch_device(module: "Module", node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier for `flow.forward`: `torch.device(d)` is still `d`."""
    passed = flow.passed_to(module, node)
    is_first = passed and passed[0].args[0] is passed[1]
    return passed[0] if passed and is_first and callee(module, passed[0]) == "torch.device" else None


def option_call(module: "Module", node: cst.BaseExpression) -> cst.Call | None:
    """The argparse or click call of which `node` is the default."""
    passed = flow.passed_to(module, node)
    is_default = passed and last_name(passed[1].keyword) in ("default", "const")
    return passed[0] if passed and is_default and last_name(passed[0]) in _OPTION_CALLS else None


def option_names(call: cst.Call) -> list[str]:
    dest = keyword(call, "dest")
    texts = (string(each.value) for each in (*positional(call), *filter(None, [dest])))
    return [text.lstrip("-").replace("-", "_") for text in texts if text]


def through_field(module: "Module", node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `field(default=d)` gives its attribute the value `d`."""
    passed = flow.passed_to(module, node)
    if passed and last_name(passed[0]) in ("field", "Field", "Option", "ib"):
        return passed[0] if argument(passed[0], 0, "default") is node else None
    return None


@memoized(frozenset())
def places_reached(module: "Module", value: cst.BaseExpression) -> frozenset[Place]:
    """The device positions that a string gets to. One that leaves the file under a device's name counts too."""
    if _is_enum_member(module, value):
        return frozenset()
    found = flow.forward(module, value, through_field)
    places = {place_of(module, use) for use in found.uses}
    for use in found.uses:
        if call := option_call(module, use):
            names = option_names(call)
            places.update(map(place_named, names))
            reads = (each for name in names for each in scopes.attributes_named(module, name, module.tree.root))
            places.update(place_of(module, each) for read in reads for each in flow.forward(module, read).uses)
    for holder in found.holders:
        place = None if _is_class_label(module, holder) else place_named(last_name(holder))
        if place and place not in places:
            is_handed_on = any(flow.passed_to(module, use) and not _is_printed(module, use) for use in found.uses)
            if is_handed_on or type(module.tree.parent(holder)) is cst.Param or found.escapes:
                places.add(place)
    return frozenset(filter(None, places))


def _is_printed(module: "Module", use: cst.BaseExpression) -> bool:
    passed = flow.passed_to(module, use)
    return bool(passed) and last_name(passed and passed[0]) in ("print", "info", "debug", "warning", "format", "len")


def _is_class_label(module: "Module", holder: cst.BaseExpression) -> bool:
    """`device_type = "cuda"` in a class body says which backend the class is for; a field has an annotation."""
    is_plain = type(module.tree.parent(holder)) is cst.AssignTarget and last_name(holder) != "device"
    return is_plain and type(holder) is cst.Name and type(scopes.scope_of(module, holder)) is cst.ClassDef


def _is_enum_member(module: "Module", value: cst.BaseExpression) -> bool:
    holder = scopes.scope_of(module, value)
    return type(holder) is cst.ClassDef and any(last_name(base.value).endswith("Enum") for base in holder.bases)


def is_last_fallback(module: "Module", literal: DeviceLiteral) -> bool:
    """As in `_get_available_device_type() or "cuda"`."""
    node = through_torch_device(module, literal.whole) or literal.whole
    parent = module.tree.parent(node)
    if type(parent) is cst.BooleanOperation and parent.right is node and type(parent.operator) is cst.Or:
        tried: cst.BaseExpression | None = parent.left
    elif type(parent) is cst.IfExp and parent.test is not node:
        tried = parent.orelse if parent.body is node else parent.body
    else:
        passed = flow.passed_to(module, node)
        tried = passed[0].args[0].value if passed and last_name(passed[0]) == "getattr" else None
    while type(tried) is cst.Attribute and tried.attr.value == "type":
        tried = tried.value
    sources = flow.sources(module, tried) if tried else ()
    return any(type(each) is cst.Call and _PROBING_NAME.search(last_name(each)) for each in sources)


def is_cuda_move(module: "Module", call: cst.Call) -> bool:
    """Whether a call is `.cuda()` on a tensor, module or storage, as far as can be told."""
    moved = receiver(call)
    if moved is None or last_name(call) != "cuda" or len(positional(call)) > 3:
        return False
    if any(
        each.keyword and each.keyword.value not in ("device", "non_blocking", "memory_format") for each in call.args
    ):
        return False
    if any(string(each.value) not in (None, "cuda") and ":" not in (string(each.value) or "") for each in call.args):
        return False
    if type(moved) is cst.Call and last_name(moved) == "super":
        return False  # an override of `cuda` itself
    own = [each for each in definitions(module, call.func) if type(each.binding.node) is cst.FunctionDef]
    if own or any(_defines_cuda(module, source) for source in flow.sources(module, moved)):
        return False
    function = scopes.function_of(module, call)
    if type(function) is cst.FunctionDef and function.name.value in ("cuda", "to"):  # it implements the move
        return False
    # Not a function of an imported module, like `tvm.cuda(0)`.
    bindings = scopes.reaching(module, moved) if type(moved) is cst.Name else []
    return not any(type(module.tree.parent(each.node)) is cst.Import for each in bindings)


def _defines_cuda(module: "Module", source: cst.CSTNode) -> bool:
    named = source.func if type(source) is cst.Call else None
    if type(source) is cst.Param and source.annotation:
        named = source.annotation.annotation
    classes = (each for each in definitions(module, named)) if named else ()
    return any(type(node) is cst.ClassDef and class_members(other, node, "cuda") for other, (_, node, _) in classes)


def is_device_variable(node: cst.CSTNode | None) -> bool:
    return is_device_name(last_name(node)) and type(node) is not cst.Call
