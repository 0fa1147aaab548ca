"""Data that stays on the host. Unlike `tensor_of`, this follows a function with the arguments of one call."""

from collections.abc import Hashable

import libcst as cst

from accel_lint.core import globs
from accel_lint.facts.machines import device_types
from accel_lint.facts.tables import table
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.exposure import has_tests
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    elements,
    has_stars,
    is_constant,
    last_name,
    parameters,
    receiver,
    string,
)
from accel_lint.python.tensors.inference import given_to, machines_of, tensor_of
from accel_lint.python.tensors.placement import HOST, is_device

Frame = frozenset[tuple[Hashable, bool]]
"""The parameters of the call being followed, each with whether it is given host data."""
_REGISTERING = ("Parameter", "Buffer")


def is_host_test(module: Module, function: cst.CSTNode | None) -> bool:
    """A test makes its own data, so it stays on the host unless it puts some on the device. None is the whole file."""
    folders = globs.relative(module.source.path, module.project.root).split("/")[:-1]
    if "tests" not in folders and not has_tests(module):
        return False
    found = module.select(cst.Call, r"(?i:device)|cuda|xpu|npu|to\b", scope=function)
    moves = (each for each in found if last_name(each) not in _REGISTERING)
    return not any(
        (tensor_of(module, each).on and not is_host_data(module, each)) or _is_given_device(module, each)
        for each in moves
    )


def is_in_host_test(module: Module, node: cst.CSTNode) -> bool:
    """What is not in a test function, such as a fixture, serves the whole file's tests."""
    function = scopes.function_of(module, node)
    is_test = type(function) is cst.FunctionDef and function.name.value.startswith("test")
    return is_host_test(module, function if is_test else None)


def _is_given_device(module: Module, call: cst.Call) -> bool:
    devices = (each.value for each in call.args if last_name(each.keyword) == "device" or is_device(module, each.value))
    return any(machines_of(module, each) for each in devices)


@memoized(True)
def is_host_data(module: Module, node: cst.CSTNode, frame: Frame = frozenset()) -> bool:
    """Whether every way to a value is seen to leave it on the host. A way round a loop adds nothing."""
    if type(node) is cst.Param and (is_given := dict(frame).get(calls.site_of(module, node))) is not None:
        return is_given
    if is_constant(node) or tensor_of(module, node).on == HOST:
        return True
    parts: list[cst.CSTNode] = []
    match node:
        case cst.Param():
            return _is_always_given_host_data(module, node)
        case cst.Call():
            return _is_host_result(module, node, frame)
        case cst.BinaryOperation():
            return _are_combined_on_host(module, [node.left, node.right], frame)
        case cst.Name():
            parts = [each.value or each.node for each in scopes.reaching(module, node)]
        case cst.Attribute() | cst.Subscript() | cst.Assign():
            parts = [node.value]
        case cst.UnaryOperation():
            parts = [node.expression]
        case cst.IfExp():
            parts = [node.body, node.orelse]
        case cst.Tuple():
            parts = [*elements(node)]
        case cst.List() if type(module.tree.parent(node)) is cst.Arg:  # one that is kept may be filled later
            parts = [*elements(node)]
    return bool(parts) and all(is_host_data(module, each, frame) for each in parts)


def _names_host(module: Module, place: cst.BaseExpression, frame: Frame) -> bool:
    """For what `.to` or `device=` is given. A number is on the host, but names an accelerator."""
    if string(place) == "cpu" or last_name(place) == "dtype" or qualified(module, place) == f"torch.{last_name(place)}":
        return type(place) is not cst.Call
    sources = flow.sources(module, place)
    is_of_tensor = all(last_name(each) == "device" and type(each) is cst.Attribute for each in sources)
    is_tensor = tensor_of(module, place).library == "torch" and not is_device(module, place)
    return (is_of_tensor or is_tensor) and is_host_data(module, place, frame)


def _is_always_given_host_data(module: Module, parameter: cst.Param) -> bool:
    function = scopes.scope_of(module, parameter.name)
    if type(function) is not cst.FunctionDef or function.name.value == "forward" or calls.is_open(module, function):
        return False
    given = given_to(module, parameter)
    is_default_too = not parameter.default or is_host_data(module, parameter.default)
    return bool(given) and is_default_too and all(is_host_data(*each) for each in given)


def _are_combined_on_host(module: Module, operands: list[cst.BaseExpression], frame: Frame) -> bool:
    """One host tensor that has dimensions is enough, as it cannot be computed with one on the device."""
    on_host = [each for each in operands if is_host_data(module, each, frame)]
    found = (tensor_of(module, each) for each in on_host)
    is_held = any(each.library == "torch" and each.has_dimensions for each in found)
    return all(each in on_host or (is_held and not tensor_of(module, each).on) for each in operands)


def _is_host_result(module: Module, call: cst.Call, frame: Frame) -> bool:
    if has_stars(call):
        return False
    if called := functions(module, call):
        return all(_returns_host_data(*each, module, call, frame) for each in called)
    name, word = callee(module, call), last_name(call)
    positional = [each.value for each in call.args if not each.keyword]
    operands, places = ([], positional) if word == "to" else (positional, [])
    places += filter(None, [argument(call, None, "device")])
    if not all(_names_host(module, each, frame) for each in places):
        return False
    if name.startswith("torch.") and "(" not in name:
        if not (is_in_host_test(module, call) if word in _REGISTERING else word.islower()):
            return False  # a layer or a parameter goes to the device with its module
    elif (holder := receiver(call)) and word not in device_types():
        operands.insert(0, holder)
    else:
        return False
    if word in table("tensors")["combines"]:
        return bool(operands) and _are_combined_on_host(module, operands, frame)
    return bool(operands) and all(is_host_data(module, each, frame) for each in operands)


def _returns_host_data(module: Module, function: cst.FunctionDef, caller: Module, call: cst.Call, frame: Frame) -> bool:
    given = {flow.parameter_for(function, call, each): each.value for each in call.args}

    def is_on_host(parameter: cst.Param) -> bool:
        if parameter in given:
            return is_host_data(caller, given[parameter], frame)
        return parameter.default is not None and is_host_data(module, parameter.default)

    inner = frozenset((calls.site_of(module, each), is_on_host(each)) for each in parameters(function))
    results = [each.value for each in flow.returns(module, function) if each.value]
    # A decorator may move the result, and a subclass may replace a method.
    is_plain = not function.decorators and type(scopes.scope_of(module, function)) is not cst.ClassDef
    return is_plain and bool(results) and all(is_host_data(module, each, inner) for each in results)
