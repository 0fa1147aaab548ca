"""Integers that stand for a device, and where they are used as one."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.python.devices.positions import Place, place_of
from accel_lint.python.guards import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.names import ACCELERATOR, callee, device_member, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, is_constant, last_name, receiver, root_name, string

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

SOURCE_WORDS = ("current_device", "LOCAL_RANK", r"get_device\(\)")
_SOURCE_TEXT = re.compile(r"current_device(?:_index|_idx)?\(|LOCAL_RANK|\.get_device\(\)|get_(?:node_local_)?rank\(")
_DEVICE_MODULE = re.compile(rf"torch(?:_npu)?\.(?:\w+|get_device_module\(\))|{re.escape(ACCELERATOR)}")
_MODULE_NAME = re.compile(r"device_(?:module|mod|handle|api)|torch_device|accelerator|device_namespace|backend$")
_POSITIONS = [re.compile(rf"{start}\s*([\w.]+)") for start in (r"device\s*[=(]", r"\.to\(", r"map_location\s*=")]
_NUMBER_OR_CALL = re.compile(r"(?<![\w.\[])(\d+)(?![\w.])|(\w+)\(")
_NEVER_INDEXES = {
    "device",
    "int",
    "str",
    "getattr",
    "hasattr",
    "isinstance",
    "get",
    "pop",
    "next",
    "to",
    "get_accelerator",
}
_NEVER_INDEXES |= {
    "tensor",
    "zeros",
    "ones",
    "empty",
    "arange",
    "cat",
    "stack",
    "view",
    "reshape",
    "float",
    "len",
    "list",
}
_HELPER_DEPTH = 4


def _is_device_module(module: "Module", node: cst.CSTNode, depth: int = 0) -> bool:
    if type(node) is cst.Param:
        passed = flow.arguments_for(module, node) if depth < _HELPER_DEPTH else []
        return bool(_MODULE_NAME.search(node.name.value)) or any(
            _is_device_module(module, each, depth + 1) for each in passed
        )
    name = qualified(module, node) or ""
    if _DEVICE_MODULE.fullmatch(name) or _MODULE_NAME.search(last_name(node)):
        return name != "torch.cpu"
    if type(node) is cst.Call and last_name(node) == "getattr" and node.args:
        return qualified(module, node.args[0].value) == "torch"
    earlier = flow.sources(module, node) if isinstance(node, cst.Name | cst.Attribute) else ()
    return any(
        each is not node and depth < _HELPER_DEPTH and _is_device_module(module, each, depth + 1) for each in earlier
    )


def _reads_local_rank(module: "Module", node: cst.CSTNode) -> bool:
    if type(node) is cst.Subscript and type(index := node.slice[0].slice) is cst.Index:
        return string(index.value) == "LOCAL_RANK"
    return type(node) is cst.Call and string(argument(node, 0)) == "LOCAL_RANK"


def _may_be_tensor(module: "Module", node: cst.BaseExpression) -> bool:
    root = root_name(node)
    if type(node) is cst.Call and last_name(node) == "super":
        return False
    if root is node and (
        last_name(node) in ("self", "cls") or (qualified(module, node) or "torch.").partition(".")[0] != "torch"
    ):
        return False
    return not re.search(r"platform|config|context|manager|accelerator|args|ctx", last_name(node), re.I)


def _is_handed_local_rank(module: "Module", node: cst.CSTNode) -> bool:
    """A parameter or option that launchers fill from `LOCAL_RANK`."""
    if last_name(node) != "local_rank" or "local_rank" not in helper_names(module):
        return False
    if not isinstance(node, cst.Name | cst.Attribute) or scopes.binding_at(module, node):
        return False
    if type(node) is cst.Name and not scopes.is_variable(module, node):
        return False
    return all(type(each) is cst.Param or each is node for each in flow.sources(module, node))


@memoized()
def index_origin(module: "Module", node: cst.CSTNode) -> str | None:
    """How to call the origin of a device index that `node` itself produces, if it does."""
    if type(node) is not cst.Call:
        return "`local_rank`" if _is_handed_local_rank(module, node) else None
    name, holder = last_name(node), receiver(node)
    if name == "int" and (text := argument(node, 0)):
        return "`LOCAL_RANK`" if any(_reads_local_rank(module, each) for each in flow.sources(module, text)) else None
    function = callee(module, node) if name.endswith("rank") else device_member(module, node.func)
    if re.fullmatch(r"torch\.\w+\.current_device(?:_index|_idx)?", function) and not function.startswith("torch.cpu"):
        return f"`{function.rpartition('.')[2]}()`"
    if name == "current_device" and holder and not node.args and _is_device_module(module, holder):
        return "`current_device()`"
    if name == "get_device" and holder and not node.args and _may_be_tensor(module, holder):
        return None if functions(module, node) or _has_own_get_device(module, node) else "`get_device()`"
    if re.fullmatch(r"(?:torch\.distributed|deepspeed\.comm)\.get_(?:node_local_|local_)?rank", function):
        return f"`{name}()`"
    if name in helper_names(module) and not flow.local_function(module, node.func):
        return f"`{name}()`" if any(_returns_index(*each) for each in functions(module, node)) else None
    return None


def _has_own_get_device(module: "Module", call: cst.Call) -> bool:
    """A project's own `get_device` method usually returns a device. Asked only where it matters, as it is a search."""
    is_device = any(place_of(module, use) for use in flow.forward(module, call).uses)
    return not is_device or bool(module.project.python_files_with("def get_device(self)"))


@memoized(False)
def _returns_index(module: "Module", function: cst.FunctionDef) -> bool:
    start, end = module.tree.span(function)
    if end - start > 3000 or "(" not in module.outline.masked[module.tree.span(function.body).start : end]:
        return False
    values = (each.value for each in flow.returns(module, function) if each.value)
    calls = [source for value in values for source in flow.sources(module, value) if type(source) is cst.Call]
    return any(
        (_SOURCE_TEXT.search(module.source.text) and index_origin(module, call))
        or (len(calls) == 1 and any(_returns_index(*each) for each in functions(module, call)))
        for call in calls
    )


@memoized()
def _feeding_device_positions(module: "Module") -> tuple[list[int], set[str]]:
    """From the text alone: the offsets of numbers, and the names of calls, that may reach a device position."""
    text = module.source.text
    numbers, calls, pending, seen = [], set(), [], set()
    for match in (match for pattern in _POSITIONS for match in pattern.finditer(text)):
        name = match[1].rpartition(".")[2]
        if match[1].isdigit():
            numbers.append(match.start(1))
        elif text.startswith("(", match.end()) and "dtype" not in name:
            calls.add(name)
        elif name and not (name in ("device", "dtype") and "." in match[1] and not match[1].startswith("self.")):
            pending.append(name)
    while pending:
        if (name := pending.pop()) in seen or not name.isidentifier() or name.endswith("dtype"):
            continue
        seen.add(name)
        for assignment in _assignments(text, name):
            value = text[assignment : end if (end := text.find("\n", assignment)) >= 0 else None]
            if head := re.match(r"[\w.]+(?=\s*(?:$|#))", value):
                pending.append(head[0].rpartition(".")[2])
            for found in _NUMBER_OR_CALL.finditer(
                re.sub(r"(?<=\()[^()]*|(?<=\[)[^\]]*", lambda each: " " * len(each[0]), value)
            ):
                numbers.append(assignment + found.start()) if found[1] else calls.add(found[2])
    calls |= seen & {"local_rank"}
    return numbers, calls - _NEVER_INDEXES


_ASSIGNS = re.compile(r"(?:\s*:[^=\n,()]+)?\s=\s+|=(?=\d)")


def _assignments(text: str, name: str) -> Iterator[int]:
    at = 0
    while (at := text.find(name, at)) >= 0:
        starts_word = not (text[at - 1 : at].isalnum() or text[at - 1 : at] == "_")
        at += len(name)
        if starts_word and (match := _ASSIGNS.match(text, at)):
            yield match.end()


def helper_names(module: "Module") -> set[str]:
    return _feeding_device_positions(module)[1]


def possible_origins(module: "Module") -> Iterator[int]:
    """The offsets at which an index may arise that no trigger word points to."""
    numbers, calls = _feeding_device_positions(module)
    text = module.source.text
    yield from (at for at in numbers if module.outline.is_live(at))
    for name in calls:
        if name.endswith("rank") or f"def {name}(" not in text:
            yield from module.outline.word_offsets(name)


def is_literal_index(module: "Module", node: cst.Integer) -> bool:
    """Whether a number is one of those that `possible_origins` finds, so that skipping code changes no result."""
    numbers = _feeding_device_positions(module)[0]
    is_negated = type(module.tree.parent(node)) is cst.UnaryOperation
    return bool(numbers) and not is_negated and module.tree.span(node).start in numbers


def through_int(module: "Module", node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `int(i)` is still `i`. Code that asks for the value's type deals with an index, so it ends there."""
    passed = flow.passed_to(module, node)
    if passed and last_name(passed[0]) == "int":
        return passed[0]
    return node if _is_type_checked(module, node) else None


def wants_device(module: "Module", use: cst.BaseExpression, is_current_device: bool) -> bool:
    """Whether an index is taken as a tensor's device here."""
    place, passed = place_of(module, use), flow.passed_to(module, use)
    if not passed:
        return False
    if place is Place.ARGUMENT and last_name(passed[1].keyword) == "device":
        # Code that cannot be seen may well ask for an index.
        return is_current_device or last_name(passed[0]) == "pipeline"
    return place in (Place.TENSOR, Place.DEVICE, Place.LOAD) and last_name(passed[1].keyword) != "device_id"


def _is_type_checked(module: "Module", use: cst.BaseExpression) -> bool:
    function = scopes.function_of(module, use) if type(use) is cst.Name else None
    if type(use) is not cst.Name or function is None:
        return False
    at = module.outline.masked.find(f"isinstance({use.value},", *module.tree.span(function))
    return at >= 0 and module.outline.masked.find(")", at) < module.tree.span(use).start


def device_uses(module: "Module", origin: cst.BaseExpression) -> list[cst.BaseExpression]:
    is_current = last_name(origin).startswith("current_device")
    return [use for use in flow.forward(module, origin, through_int).uses if wants_device(module, use, is_current)]


def is_integer(module: "Module", node: cst.BaseExpression, depth: int = 0) -> bool:
    """Whether an expression is certain to be an `int`."""
    sources = flow.sources(module, node)
    return bool(sources) and depth < _HELPER_DEPTH and all(_is_integer_source(module, each, depth) for each in sources)


def _is_integer_source(module: "Module", source: cst.CSTNode, depth: int) -> bool:
    if type(source) is cst.Param:
        if source.name.value == "local_rank" and not is_constant(source.default, "None"):
            return True
        if source.annotation:
            return module.tree.code(source.annotation.annotation) == "int"
        function = scopes.scope_of(module, source.name)
        passed = flow.arguments_for(module, source) + ([source.default] if source.default else [])
        is_closed = module.is_script or (type(function) is cst.FunctionDef and function.name.value.startswith("_"))
        return is_closed and bool(passed) and all(is_integer(module, each, depth + 1) for each in passed)
    if isinstance(source, cst.For | cst.CompFor):
        return last_name(source.iter) == "range"
    if type(source) is cst.BinaryOperation and isinstance(source.operator, cst.Add | cst.Subtract | cst.Modulo):
        return is_integer(module, source.left, depth + 1)
    if type(source) is cst.Call and (found := functions(module, source)):
        results = [(other, each.value) for other, function in found for each in flow.returns(other, function)]
        return bool(results) and all(value and is_integer(other, value, depth + 1) for other, value in results)
    is_int_call = type(source) is cst.Call and callee(module, source) in ("int", "len")
    return type(source) is cst.Integer or is_int_call or bool(index_origin(module, source))


def is_only_a_device(module: "Module", call: cst.Call) -> bool:
    """Whether a `current_device()` call stands in a device position, and is reported for that."""
    uses = device_uses(module, call) if index_origin(module, call) else []
    is_direct = not flow.forward(module, call, through_int).holders
    return bool(uses) and is_direct and bool(reach.broken_on(module, call))
