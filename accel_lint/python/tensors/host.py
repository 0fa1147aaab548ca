"""Data that stays on the host. Unlike `tensor_of`, this follows a function with the arguments of one call."""

from collections.abc import Callable, Hashable

import libcst as cst

from accel_lint.core import globs
from accel_lint.facts.machines import device_types
from accel_lint.facts.tables import table
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.exposure import has_tests
from accel_lint.python.semantic.hierarchy import is_defined_twice
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.semantic.values import Value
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
from accel_lint.python.tensors.inference import machines_of, tensor_of
from accel_lint.python.tensors.placement import HOST, REGISTERING, is_device, prepares_data
from accel_lint.python.tensors.suppliers import given_to
from accel_lint.python.usage.mentioned import application_of
from accel_lint.python.usage.options import arguments_of

Frame = frozenset[tuple[Hashable, bool]]
"""The parameters of the call being followed, each with whether it is given host data, or the host as a place."""
_COLLECTING = frozenset({"abs", "enumerate", "list", "range", "reversed", "sum", "tuple", "zip"})
_IN_DATASET = ("dataset", True)


def is_host_test(module: Module, function: cst.CSTNode | None) -> bool:
    """A test makes its own data, so it stays on the host unless it puts some on the device. None is the whole file."""
    folders = globs.relative(module.source.path, module.project.root).split("/")[:-1]
    if "tests" not in folders and not has_tests(module):
        return False
    found = module.select(cst.Call, r"(?i:device)|cuda|xpu|npu|to\b", scope=function)
    moves = (each for each in found if last_name(each) not in REGISTERING)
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


def is_on_host(module: Module, node: cst.CSTNode) -> bool:
    """As `is_host_data`. In a dataset, what is of unknown place is on the host, and so is what helpers make of it."""
    return is_host_data(module, node, frozenset([_IN_DATASET] * prepares_data(module, node)))


@memoized(True)
def is_host_data(module: Module, node: cst.CSTNode, frame: Frame = frozenset()) -> bool:
    """Whether every way to a value is seen to leave it on the host. A way round a loop adds nothing."""
    if type(node) is cst.Param and (is_given := dict(frame).get(calls.site_of(module, node))) is not None:
        return is_given
    if is_constant(node) or tensor_of(module, node).on == HOST:
        return True
    if _IN_DATASET in frame and tensor_of(module, node).on is None and last_name(node) not in ("to", "type_as"):
        return True
    parts: list[cst.CSTNode] = []
    match node:
        case cst.Param():
            given = _all_given_to(module, node)
            return bool(given) and all(is_on_host(*each) for each in given)
        case cst.Call():
            return _is_host_result(module, node, frame)
        case cst.BinaryOperation(operator=cst.MatrixMultiply()):
            return is_host_data(module, node.left, frame) or is_host_data(module, node.right, frame)
        case cst.BinaryOperation():
            return _are_combined_on_host(module, [node.left, node.right], frame)
        case cst.Name():
            parts = [each.value or each.node for each in scopes.reaching(module, node)]
        case cst.Attribute() | cst.Subscript() | cst.Assign():
            parts = [node.value]
        case cst.AugAssign():  # which leaves a tensor where it is, but makes one of a number
            is_tensor = tensor_of(module, node.target).library == "torch"
            parts = [node.target] if is_tensor else [node.target, node.value]
        case cst.For() | cst.CompFor():
            parts = [node.iter]
        case cst.ListComp() | cst.GeneratorExp():
            parts = [node.elt]
        case cst.UnaryOperation():
            parts = [node.expression]
        case cst.Comparison():
            parts = [node.left, *(each.comparator for each in node.comparisons)]
        case cst.IfExp():
            parts = [node.body, node.orelse]
        case cst.Tuple():
            parts = [*elements(node)]
        case cst.List() if type(module.tree.parent(node)) is cst.Arg:  # one that is kept may be filled later
            parts = [*elements(node)]
    return bool(parts) and all(is_host_data(module, each, frame) for each in parts)


@memoized(True)
def _names_host(module: Module, place: cst.CSTNode, frame: Frame = frozenset()) -> bool:
    """For what `.to` or `device=` is given. A number is on the host, but names an accelerator."""
    if type(place) is cst.Param:
        if (is_given := dict(frame).get((calls.site_of(module, place), "place"))) is not None:
            return is_given
        given = _all_given_to(module, place)
        return bool(given) and all(_names_host(*each) for each in given)
    if type(place) is cst.Call and callee(module, place) == "torch.device":
        return bool(place.args) and _names_host(module, place.args[0].value, frame)
    if not isinstance(place, cst.BaseExpression):
        return False
    if string(place) == "cpu" or last_name(place) == "dtype" or qualified(module, place) == f"torch.{last_name(place)}":
        return type(place) is not cst.Call
    if type(place) is cst.Name and (bound := scopes.reaching(module, place)):
        if all(_names_host(module, each.value or each.node, frame) for each in bound):
            return True
    is_of_tensor = type(place) is cst.Attribute and last_name(place) == "device"
    is_tensor = tensor_of(module, place).library == "torch" and not is_device(module, place)
    return is_constant(place, "None") or ((is_of_tensor or is_tensor) and is_host_data(module, place, frame))


def _all_given_to(module: Module, parameter: cst.Param) -> list[Value]:
    """Every value of a parameter, or none if some calls are out of sight."""
    function = scopes.scope_of(module, parameter.name)
    if type(function) is not cst.FunctionDef or function.name.value == "forward":
        return []
    if module.project.memo(application_of) and (found := arguments_of(module, parameter)):
        return found
    given = [] if calls.is_open(module, function) else [*given_to(module, parameter)]
    return given and given + ([Value(module, parameter.default)] if parameter.default else [])


def _are_combined_on_host(module: Module, operands: list[cst.BaseExpression], frame: Frame) -> bool:
    """One host tensor that has dimensions is enough, as it cannot be computed with one on the device."""
    on_host = [each for each in operands if is_host_data(module, each, frame)]
    found = (tensor_of(module, each) for each in on_host)
    is_held = any(each.library == "torch" and each.has_dimensions for each in found)
    return all(each in on_host or (is_held and not tensor_of(module, each).on) for each in operands)


def _is_host_result(module: Module, call: cst.Call, frame: Frame) -> bool:
    if any(each.star == "**" for each in call.args):
        return False
    if called := functions(module, call):
        return not has_stars(call) and all(_returns_host_data(*each, module, call, frame) for each in called)
    name, word, facts = callee(module, call), last_name(call), table("tensors")
    positional = [each.value for each in call.args if not each.keyword]
    operands, places = ([], positional) if word in ("to", "type") else (positional, [])
    places += filter(None, [argument(call, None, "device")])
    if not all(_names_host(module, each, frame) for each in places):
        return False
    if name.startswith("torch.") and "(" not in name:
        if not (is_in_host_test(module, call) if word in REGISTERING else word.islower()):
            return False  # a layer or a parameter goes to the device with its module
        if name.removeprefix("torch.") in facts["torch"]["factories"] or argument(call, None, "device"):
            return not is_constant(argument(call, None, "device"), "None") or word in facts["torch"]["factories"]
    elif (holder := receiver(call)) and word not in device_types():
        operands = [holder, *operands]
    elif name not in _COLLECTING:
        return False
    operands = [each for each in operands if string(each) is None]
    if word in facts["combines"] and word not in facts["products"]:
        return bool(operands) and _are_combined_on_host(module, operands, frame)
    if word in facts["products"]:
        return any(is_host_data(module, each, frame) for each in operands)
    if word.startswith("new_") or any(word in facts[kind] for kind in ("keeps", "floating", "reduces")):
        operands = operands[:1]  # the others are sizes and axes
    return bool(operands) and all(is_host_data(module, each, frame) for each in operands)


def _returns_host_data(module: Module, function: cst.FunctionDef, caller: Module, call: cst.Call, frame: Frame) -> bool:
    given = {flow.parameter_for(function, call, each): each.value for each in call.args}

    def holds(question: Callable[[Module, cst.CSTNode, Frame], bool], parameter: cst.Param) -> bool:
        if parameter in given:
            return question(caller, given[parameter], frame)
        return parameter.default is not None and question(module, parameter.default, frozenset())

    sites = [(calls.site_of(module, each), each) for each in parameters(function)]
    inner: Frame = frozenset((site, holds(is_host_data, each)) for site, each in sites)
    inner |= {((site, "place"), holds(_names_host, each)) for site, each in sites}
    inner |= frame & {_IN_DATASET}
    results = [each.value for each in flow.returns(module, function) if each.value]
    # A decorator may move the result, and a subclass may replace a method.
    decorators = (
        callee(module, each.decorator) if type(each.decorator) is cst.Call else qualified(module, each.decorator)
        for each in function.decorators
    )
    is_plain = all((each or "").startswith(("torch.", "staticmethod")) for each in decorators)
    is_plain = is_plain and (type(scopes.scope_of(module, function)) is not cst.ClassDef or _is_final(module, function))
    return is_plain and bool(results) and all(is_host_data(module, each, inner) for each in results)


def _is_final(module: Module, method: cst.FunctionDef) -> bool:
    """Whether no other class of the project has a method of its name."""
    return not is_defined_twice(module, method.name.value)
