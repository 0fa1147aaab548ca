"""Values that name a device: literals such as `"cuda:0"`, and `.cuda()` calls."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import is_class_name, is_device_name, says, words
from accel_lint.facts.machines import device_types
from accel_lint.python.devices.naming.positions import Place, place_named, place_of
from accel_lint.python.guards.backend_scope import is_only_mover
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import class_members, classes, definitions, functions_run_by
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.exposure import is_script
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.semantic.options import option_call, option_names, through_field
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, last_name, positional, receiver, string, string_start

_DEVICE = re.compile(r"([a-z]+)(:(?:\d*|\{[^{}]*\}|%[ds]))?")
_WITH_CUDA = ("torch.Tensor", "torch.nn.Module")
_ONLY_READS = (
    "print",
    "info",
    "debug",
    "warning",
    "format",
    "len",
    "startswith",
    "hasattr",
    "getattr",
    "get",
    "append",
    "isinstance",
)


class DeviceLiteral(NamedTuple):
    node: cst.BaseExpression
    """The string."""
    whole: cst.BaseExpression
    """With the `.format()`, `%` or `+` that completes it."""
    kind: str
    ordinal: str | None
    """The digits of a fixed index, "" for a computed one, None for none."""


@memoized()
def device_literal(module: Module, node: cst.CSTNode) -> DeviceLiteral | None:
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


def literal_in(module: Module, value: cst.CSTNode | None) -> DeviceLiteral | None:
    """The literal of `"cuda"`, `"cuda:%d" % i` or `torch.device("cuda", i)`."""
    if type(value) is cst.Call and callee(module, value) == "torch.device":
        value = argument(value, 0, "type", "device")
    if type(value) is cst.Call and last_name(value) == "format":
        value = receiver(value)
    value = value.left if type(value) is cst.BinaryOperation else value
    return device_literal(module, value) if value else None


def through_torch_device(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier for `flow.forward`: `torch.device(d)` is still `d`."""
    passed = flow.passed_to(module, node)
    is_first = passed and passed[0].args[0] is passed[1]
    return passed[0] if passed and is_first and callee(module, passed[0]) == "torch.device" else None


@memoized(frozenset())
def places_reached(module: Module, value: cst.BaseExpression) -> frozenset[Place]:
    """The device positions that a string gets to, in the first file where there are any."""
    flows = () if is_enum_member(module, value) else destinations(module, _with_suffix(module, value), through_field)
    return next(filter(None, (frozenset(filter(None, _places_in(*each))) for each in flows)), frozenset())


def _with_suffix(module: Module, value: cst.BaseExpression) -> cst.BaseExpression:
    """All of `"cuda" + suffix`, where the suffix may be "" or an index with its colon."""
    parent = module.tree.parent(value)
    if type(parent) is cst.BinaryOperation and type(parent.operator) is cst.Add and parent.left is value:
        texts = map(string_start, flow.sources(module, parent.right))
        return parent if all(not each or each.startswith(":") for each in texts) else value
    return value


def is_device_template(module: Module, node: cst.BaseExpression) -> bool:
    """As `f"cuda{suffix}"` where it becomes a device. It is no `DeviceLiteral`, as its index cannot be told."""
    parent, start = module.tree.parent(node), string_start(node)
    if type(node) is cst.FormattedString:
        return start == "cuda" and len(node.parts) > 1 and bool(places_reached(module, node))
    whole = parent if type(parent) is cst.BinaryOperation else None
    filled = flow.call_of(module, parent) if type(parent) is cst.Attribute else whole
    return start in ("cuda%s", "cuda{}") and filled is not None and bool(places_reached(module, filled))


def _places_in(module: Module, found: flow.Flow) -> Iterator[Place | None]:
    """A value that goes out of sight under a device's name counts too."""
    yield from (seen := {place_of(module, use) for use in found.uses})
    for call in filter(None, (option_call(module, use) for use in found.uses)):
        yield from map(place_named, option_names(call))
    passed = filter(None, (flow.passed_to(module, use) for use in found.uses))
    handed_on = [(call, given) for call, given in passed if last_name(call) not in _ONLY_READS]
    for holder in found.holders:
        if scopes.is_local(module, holder):
            is_unseen = any(not given.keyword and not functions_run_by(module, call) for call, given in handed_on)
            yield Place.ARGUMENT if is_unseen and not any(seen) else None
        elif (place := place_named(last_name(holder))) and place not in seen and not _is_class_label(module, holder):
            is_taken = handed_on or type(module.tree.parent(holder)) is cst.Param or found.escapes
            yield place if is_taken or (not found.uses and _is_loaded_by_path(module, holder)) else None


def _is_loaded_by_path(module: Module, holder: cst.BaseExpression) -> bool:
    """A global that nothing reads, in a file that does nothing, is a setting for whoever loads that by its path."""
    is_global = type(holder) is cst.Name and scopes.scope_of(module, holder) is module.tree.root
    return module.settings.port and is_global and not is_script(module)


def _is_class_label(module: Module, holder: cst.BaseExpression) -> bool:
    """`device_type = "cuda"` in a class body says which backend the class is for; a field has an annotation."""
    is_plain = type(module.tree.parent(holder)) is cst.AssignTarget and last_name(holder) != "device"
    return is_plain and type(holder) is cst.Name and type(scopes.scope_of(module, holder)) is cst.ClassDef


def is_enum_member(module: Module, value: cst.BaseExpression) -> bool:
    holder = scopes.scope_of(module, value)
    return type(holder) is cst.ClassDef and any(last_name(base.value).endswith("Enum") for base in holder.bases)


def is_last_fallback(module: Module, literal: DeviceLiteral) -> bool:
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
    return any(type(each) is cst.Call and says("device-prober", last_name(each)) for each in sources)


def is_cuda_move(module: Module, call: cst.Call) -> bool:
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
    function = scopes.function_of(module, call)
    is_implementation = type(function) is cst.FunctionDef and function.name.value in ("cuda", "to")
    if (is_implementation or last_name(moved) == "super") and not (function and is_only_mover(module, function)):
        return False
    own = [(other, node) for other, (_, node, _) in definitions(module, call.func) if type(node) is cst.FunctionDef]
    own += (each for source in flow.sources(module, moved) for each in _own_cuda(module, source))
    if own and (not module.settings.port or any(is_only_mover(*each) for each in own)):
        return False
    # Not a function of an imported module, like `tvm.cuda(0)`, unless the name is reused: `model = model.Net()`.
    bindings = scopes.reaching(module, moved) if type(moved) is cst.Name else []
    bindings = [each for each in bindings if not is_constant(each.value, "None")]
    return {type(module.tree.parent(each.node)) is cst.Import for each in bindings} != {True}


def is_uncalled_move(module: Module, node: cst.Attribute) -> bool:
    """As in `map(torch.Tensor.cuda, tensors)`. Others take the method to patch it, or to tell it from the rest."""
    if node.attr.value != "cuda" or qualified(module, node.value) not in _WITH_CUDA:
        return False
    mentions = scopes.attributes_named(module, "cuda", module.tree.root)
    if any(scopes.binding_at(module, each) and qualified(module, each.value) in _WITH_CUDA for each in mentions):
        return False
    for other, use in ((other, use) for other, found in destinations(module, node) for use in found.uses):
        passed = flow.passed_to(other, use)
        if flow.call_of(other, use) or (passed and not {"map", "apply"}.isdisjoint(words(last_name(passed[0])))):
            return True
    return False


def _own_cuda(module: Module, source: cst.CSTNode) -> list[tuple[Module, cst.FunctionDef]]:
    named = [source.func] if type(source) is cst.Call else []
    if type(source) is cst.Param and source.annotation:
        named = [source.annotation.annotation]
    elif named and last_name(source) == "super" and (child := module.tree.enclosing(source, cst.ClassDef)):
        named = [base.value for base in child.bases]
    kinds = (found for each in named for found in classes(module, each))
    members = (each for found in kinds for each in class_members(*found, "cuda"))
    return [(other, node) for other, (_, node, _) in members if type(node) is cst.FunctionDef]


def is_called_on_class(module: Module, call: cst.Call) -> bool:
    """As `nn.Module.cuda(self)`, whose first argument is the object."""
    owner, first = receiver(call), argument(call, 0)
    if owner is None or first is None:
        return False
    if last_name(owner) == "__class__" or (type(owner) is cst.Call and callee(module, owner) == "type"):
        return True
    imported = (qualified(module, owner) or "").rpartition(".")[2]
    return is_class_name(imported) or bool(classes(module, owner) or scopes.class_of_self(module, first))


def holds_device(module: Module, node: cst.CSTNode | None) -> bool:
    """Whether a variable, attribute or item is a device or its type: by a public name, by its source or by its use."""
    if type(node) is cst.Subscript and type(index := node.slice[0].slice) is cst.Index:
        return is_device_name(string(index.value) or "")
    if type(node) is cst.Call and last_name(node) == "get":
        return is_device_name(string(argument(node, 0)) or "")
    if not isinstance(node, cst.Name | cst.Attribute):
        return False
    if not scopes.is_local(module, node) and is_device_name(last_name(node)):
        return True
    for source in flow.sources(module, node):
        value = source.name if type(source) is cst.Param else source
        is_type = type(value) is cst.Attribute and value.attr.value == "type" and holds_device(module, value.value)
        if is_type or is_device_name(last_name(value)):
            return True
    targets = [each.target for each in scopes.reaching(module, node)] if type(node) is cst.Name else []
    reads = (read for each in targets if type(each) is cst.Name for read in scopes.reads(module, each))
    return any(place_of(module, read) for read in reads)
