"""Integers that stand for a device, and where they are used as one."""

import re
from collections.abc import Iterator
from itertools import chain

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.facts.machines import ACCELERATORS
from accel_lint.project import graph
from accel_lint.python.devices.index_search import possible_origins
from accel_lint.python.devices.naming.literals import is_enum_member
from accel_lint.python.devices.naming.positions import Place, place_of
from accel_lint.python.devices.verdict import broken_on
from accel_lint.python.guards.context import reach_in_file
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.destinations import received
from accel_lint.python.semantic.names import ACCELERATOR, DEVICE_MODULE, callee, device_member, qualified
from accel_lint.python.semantic.values import is_data, origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, dotted, elements, is_constant, keyword, last_name, receiver, string

INDEX_FOLLOWS_ACCELERATOR = (2, 6)
SOURCE_WORDS = ("current_device", "current_index", r"""RANK["']""", r"get_device\s*\(\s*\)")
_OF_A_BACKEND = re.compile(rf"torch(?:_npu)?\.(?:\w+|get_device_module\(\))|{re.escape(ACCELERATOR)}")

_OWN_ORIGINS = ("current_device", "current_device_index", "current_device_idx", "current_index", "get_device", "int")
_GIVES_INDEX = re.compile(
    r"torch\.(?!cpu)\w+\.current_device(?:_index|_idx)?|(?:torch\.distributed|deepspeed\.comm)\.get_(?:node_local_|local_)?rank"
    rf"|{DEVICE_MODULE}\.current_index"
)


def _is_device_module(module: Module, node: cst.BaseExpression) -> bool:
    if says("device-module", flow.public_name(module, node)):
        return True
    for other, origin in chain([(module, node)], origins(module, node)):
        is_looked_up = type(origin) is cst.Call and last_name(origin) == "getattr"
        name = qualified(other, origin.args[0].value if type(origin) is cst.Call and is_looked_up else origin) or ""
        is_named = says("device-module", last_name(origin.name if type(origin) is cst.Param else origin))
        if (is_looked_up and name == "torch") or ((is_named or _OF_A_BACKEND.fullmatch(name)) and name != "torch.cpu"):
            return True
    return False


def _rank_read(node: cst.CSTNode) -> str | None:
    """The launcher's variable that is looked up."""
    index = node.slice[0].slice if type(node) is cst.Subscript else None
    key = index.value if type(index) is cst.Index else argument(node, 0) if type(node) is cst.Call else None
    return string(key) if string(key) in ("LOCAL_RANK", "RANK") else None


def _is_handed_local_rank(module: Module, node: cst.CSTNode) -> bool:
    """A parameter or option that launchers fill from `LOCAL_RANK`."""
    if (
        last_name(node) != "local_rank"
        or not isinstance(node, cst.Name | cst.Attribute)
        or scopes.binding_at(module, node)
    ):
        return False
    is_read = type(node) is not cst.Name or scopes.is_variable(module, node)
    return is_read and all(type(each) is cst.Param or each is node for each in flow.sources(module, node))


@memoized()
def index_origin(module: Module, node: cst.CSTNode) -> str | None:
    """How to call the origin of a device index that `node` itself produces, if it does."""
    if type(node) is not cst.Call:
        if type(node) is cst.Integer:
            return None if is_enum_member(module, node) else "a literal"
        return "`local_rank`" if _is_handed_local_rank(module, node) else None
    name, holder = last_name(node), receiver(node)
    if name == "int" and (text := argument(node, 0)):
        return next((f"`{each}`" for each in map(_rank_read, flow.sources(module, text)) if each), None)
    function = callee(module, node) if name.endswith(("rank", "current_index")) else device_member(module, node.func)
    if _GIVES_INDEX.fullmatch(function) or (
        name == "current_device" and holder and not node.args and _is_device_module(module, holder)
    ):
        return f"`{function.rpartition('.')[2] or name}()`"
    if name == "get_device" and holder and not node.args and is_data(module, holder) and not functions(module, node):
        is_of_a_module = (qualified(module, holder) or "torch").partition(".")[0] != "torch"
        # A project's own `get_device` method usually returns a device.
        return None if is_of_a_module or next(graph.defining(module.project, name), None) else "`get_device()`"
    return None


def index_uses(module: Module, node: cst.BaseExpression) -> Iterator[tuple[cst.BaseExpression, str]]:
    """Where an index that arises at `node`, or enters the file there, is taken as a device; and what to call it."""
    is_of_tensor = (type(node) is cst.Attribute and node.attr.value == "device") or says("dtype", last_name(node))
    if is_of_tensor or (type(node) is cst.Name and not scopes.is_read(module, node)) or flow.call_of(module, node):
        return
    is_spelt_out = type(node) is cst.Integer or last_name(node) in _OWN_ORIGINS or last_name(node).endswith("rank")
    if (
        module.is_lazy
        and last_name(node) not in _OWN_ORIGINS
        and (last_name(node) or getattr(node, "value", "")) not in possible_origins(module)
    ):
        return
    if not is_spelt_out and (type(module.tree.parent(node)) is cst.Attribute or flow.sources(module, node) != (node,)):
        return
    if last_name(node) == "int" and not index_origin(module, node):
        return
    if (uses := device_uses(module, node)) and (origin := index_origin(module, node) or _brought_in(module, node)):
        yield from ((use, origin) for use in uses)
    is_own = last_name(node) in _OWN_ORIGINS
    if (is_own or (module.settings.port and last_name(node).endswith("rank"))) and (
        origin := index_origin(module, node)
    ):
        others = (use for use in flow.forward(module, node, through_int).uses if use not in uses)
        others = (use for use in others if is_own or _is_given_as_device(module, use))
        yield from ((use, origin) for use in others if _is_taken_as_device(module, use))


def _brought_in(module: Module, node: cst.BaseExpression) -> str | None:
    """Not an index that its maker gives only on accelerators, beside a name for the rest."""
    made = (each for each in origins(module, node, through_parameters=False) if each.node is not node)
    is_index = any(index_origin(*each) and not reach_in_file(*each).within(ACCELERATORS) for each in made)
    return f"`{last_name(node)}{'()' * (type(node) is cst.Call)}`" if is_index else None


def _is_given_as_device(module: Module, use: cst.BaseExpression) -> bool:
    passed = flow.passed_to(module, use)
    return passed is not None and last_name(passed[1].keyword) == "device"


@memoized(False)
def _is_taken_as_device(module: Module, use: cst.BaseExpression) -> bool:
    """Whether an argument goes to a function in another file that uses it as a device."""
    for other, read in received(module, use):
        for each in flow.forward(other, read, through_int).uses if last_name(read) != "local_rank" else ():
            if (wants_device(other, each, False) and broken_on(other, each)) or _is_taken_as_device(other, each):
                return True
    return False


def through_int(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `int(i)` is still `i`. Code that asks for the value's type deals with an index, so it ends there."""
    passed = flow.passed_to(module, node)
    if passed and last_name(passed[0]) == "int":
        return passed[0]
    parent = module.tree.parent(node) if module.settings.port else None
    if type(parent) is cst.BinaryOperation and type(parent.operator) is cst.Modulo and parent.left is node:
        return parent  # as `rank % device_count()`, whose count a port keeps from being 0
    return node if _is_type_checked(module, node) else None


def wants_device(module: Module, use: cst.BaseExpression, is_current_device: bool) -> bool:
    """Whether an index is taken as a tensor's device here."""
    place, passed = place_of(module, use), flow.passed_to(module, use)
    if not passed:
        return False
    if place is Place.ARGUMENT and last_name(passed[1].keyword) == "device":
        # Code that cannot be seen may well ask for an index.
        return is_current_device or last_name(passed[0]) == "pipeline"
    return place in (Place.TENSOR, Place.DEVICE, Place.LOAD) and last_name(passed[1].keyword) != "device_id"


def _is_type_checked(module: Module, use: cst.BaseExpression) -> bool:
    function = scopes.function_of(module, use) if type(use) is cst.Name else None
    checks = module.select(cst.Call, "isinstance", scope=function) if function else ()
    checked = (each for each in checks if last_name(each) == "isinstance" and dotted(argument(each, 0)) == dotted(use))
    return any(module.span(each).end <= module.span(use).start for each in checked)


def device_uses(module: Module, origin: cst.BaseExpression) -> list[cst.BaseExpression]:
    is_current = last_name(origin).startswith(("current_device", "current_index"))
    return [use for use in flow.forward(module, origin, through_int).uses if wants_device(module, use, is_current)]


@memoized(True)
def is_integer(module: Module, node: cst.BaseExpression) -> bool:
    """Whether an expression is certain to be an `int`."""
    bindings = scopes.reaching(module, node) if type(node) is cst.Name else []
    if bindings and all(_counts_items(module, each) for each in bindings):
        return True
    found = origins(module, node, through_parameters=False)
    return flow.sources(module, node) != () and all(_is_integer_source(*each) for each in found)


def _counts_items(module: Module, binding: scopes.Binding) -> bool:
    """The `i` of `for i, each in enumerate(items)`."""
    loop = binding.node
    if not isinstance(loop, cst.For | cst.CompFor) or type(loop.iter) is not cst.Call:
        return False
    return callee(module, loop.iter) == "enumerate" and elements(loop.target)[:1] == [binding.target]


def _is_integer_source(module: Module, source: cst.CSTNode) -> bool:
    if type(source) is cst.Param:
        if source.name.value == "local_rank" and not is_constant(source.default, "None"):
            return True
        if source.annotation:
            return dotted(source.annotation.annotation) == "int"
        function = scopes.scope_of(module, source.name)
        is_closed = type(function) is cst.FunctionDef and not calls.is_open(module, function)
        return is_closed and all(
            each and is_integer(each.module, each.node) for each in calls.arguments(module, source)
        )
    if isinstance(source, cst.For | cst.CompFor):
        return last_name(source.iter) == "range"
    if type(source) is cst.BinaryOperation and isinstance(source.operator, cst.Add | cst.Subtract | cst.Modulo):
        return is_integer(module, source.left)
    if type(source) is cst.Call and last_name(source) == "add_argument":
        return last_name(argument(source, None, "type")) == "int" and bool(keyword(source, "default", "required"))
    return (type(source) is cst.Call and callee(module, source) in ("int", "len")) or bool(index_origin(module, source))


def is_only_a_device(module: Module, call: cst.Call) -> bool:
    """Whether a `current_device()` call stands in a device position, and is reported for that."""
    uses = device_uses(module, call) if index_origin(module, call) else []
    is_direct = not flow.forward(module, call, through_int).holders
    return bool(uses) and is_direct and not module.settings.port and bool(broken_on(module, call))


@memoized(False)
def may_be_negative(module: Module, index: cst.BaseExpression) -> bool:
    """Whether an index is seen to be -1 at times, as a rank with no launcher or a CPU tensor's device is."""
    for other, origin in origins(module, index):
        if type(origin) is cst.Call and last_name(origin) in ("int", "get", "getenv", "getattr"):
            if origin.args and may_be_negative(other, origin.args[-1].value):
                return True
        elif type(origin) is cst.UnaryOperation or string(origin) == "-1" or last_name(origin) == "get_device":
            return True
    return False
