"""The values that are the accelerator, and the functions by which a project picks it or calls its runtime."""

import re
from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import TARGETS
from accel_lint.facts.machines import ACCELERATORS, CUDA
from accel_lint.project.packages import is_test_path
from accel_lint.project.view import Project
from accel_lint.python.devices import ladders
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.naming.literals import device_literal, literal_in
from accel_lint.python.guards.branches import exits_before, tests_around
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.context import reach_in_file
from accel_lint.python.guards.reachability import Evidence
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.exposure import is_device_module
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import steps_back
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, is_not, last_name, parameters

_WRAPPED = ("empty_cache", "synchronize")
_MAY_BE_ONE = re.compile(
    rb"""(?m)^def \w+\(\s*(?:\)|[^,)=]*=).*\n(?:(?:[ \t)\r#].*)?\n)*?[ \t].*"""
    rb"""(?:["']cuda["']|accelerator\b|accel\.|\.(?:empty_cache|synchronize)\()"""
)
_CACHES = ("cache", "lru_cache")
_OF_DEVICE_MODULE = {"device": "object", "device_except": "object", "device_type": "string"}


class OwnFunction(NamedTuple):
    path: str
    name: str
    role: str
    """"string" or "object" for one that picks the device, else the name of the runtime call that it makes."""
    is_partial: bool = False
    """Whether it gives the CPU on some of the targets' accelerators, and no finding says so."""


@memoized(frozenset())
def accelerator_forms(module: Module, value: cst.CSTNode) -> frozenset[str]:
    """ "string", "object" or both if on NVIDIA a value is certain to be the device "cuda". Else nothing."""
    if type(value) is cst.BooleanOperation and type(value.operator) is cst.Or:
        return accelerator_forms(module, value.left)
    if type(value) is cst.Attribute and value.attr.value == "type" and accelerator_forms(module, value.value):
        return frozenset({"string"})
    if type(value) is cst.Call and callee(module, value) == "torch.accelerator.current_accelerator":
        return frozenset({"object"})
    if type(value) is cst.Call and callee(module, value) == "torch.device":
        return frozenset({"object"} if len(value.args) == 1 and accelerator_forms(module, value.args[0].value) else ())
    if type(value) is cst.Call and value.args and last_name(value) != "device_except":
        return frozenset()
    if type(value) is cst.Call and (found := functions(module, value)):
        return _all_forms([(other, each) for other, function in found for each in _results(other, function)], value)
    if literal := device_literal(module, value):
        return frozenset({"string"} if literal.kind == "cuda" and literal.ordinal is None else ())
    if type(value) is cst.IfExp:
        return _all_forms([(module, value.body), (module, value.orelse)])
    bindings = scopes.reaching(module, value) if type(value) is cst.Name else []
    if bindings and not any(type(each.node) is cst.ImportAlias for each in bindings):
        return _all_forms([(module, each.value or each.node) for each in _not_overruled(module, bindings)])
    steps = []
    for step in steps_back(module, value):
        if step is None or step.node is value or not _all_forms([step], if_unreached="string"):
            return frozenset()
        steps.append((step.module, step.node))
    return _all_forms(steps)


def _not_overruled(module: Module, bindings: list[scopes.Binding]) -> list[scopes.Binding]:
    """Without the `device = "cpu"` that stands before `if torch.cuda.is_available(): device = "cuda"`."""
    for binding in bindings:
        head = module.tree.enclosing(binding.node, cst.If)
        if head and "nvidia" not in condition(module, head.test).if_false.machines:
            if module.tree.contains(head.body, binding.node) and not _is_nested(module, binding.node, head):
                return [each for each in bindings if module.span(each.target) >= module.span(head)]
    return bindings


def _is_nested(module: Module, node: cst.CSTNode, head: cst.If) -> bool:
    is_elif = type(module.tree.parent(head)) is cst.If
    return is_elif or module.tree.parent(module.tree.statement(node)) is not head.body


def _all_forms(
    values: list[tuple[Module, cst.CSTNode]], call: cst.Call | None = None, if_unreached: str = ""
) -> frozenset[str]:
    if call and values and last_name(call) in _OF_DEVICE_MODULE and is_device_module(values[0][0]):
        return frozenset({_OF_DEVICE_MODULE[last_name(call)]})
    found = [accelerator_forms(*each) for each in values if _is_reached_on(*each, "nvidia")]
    if not found and if_unreached:
        return frozenset({if_unreached})
    return frozenset().union(*found) if all(found) else frozenset()


def _is_reached_on(module: Module, node: cst.CSTNode, machine: str) -> bool:
    facts = reach_in_file(module, node).by_machine.get(machine)
    return facts is not None and (machine == "cpu" or Evidence.AFTER_GENERIC not in facts)


def _results(module: Module, function: cst.FunctionDef) -> list[cst.CSTNode]:
    """What a call with no arguments may return."""
    found = (each for each in flow.returns(module, function) if not _needs_an_argument(module, each))
    return [each.value or each for each in found]


def _needs_an_argument(module: Module, node: cst.CSTNode) -> bool:
    passed = ((each, False) for each in exits_before(module, node))
    return any(
        _without_arguments(module, each.test) is (not truth) for each, truth in (*tests_around(module, node), *passed)
    )


def _without_arguments(module: Module, test: cst.BaseExpression) -> bool | None:
    """How a test of a parameter that defaults to None comes out."""
    if type(test) is cst.UnaryOperation and is_not(test):
        return None if (found := _without_arguments(module, test.expression)) is None else not found
    if type(test) is cst.Comparison and is_constant(test.comparisons[0].comparator, "None"):
        is_none = _without_arguments(module, test.left) is False
        return isinstance(test.comparisons[0].operator, cst.Is | cst.Equal) if is_none else None
    made = flow.sources(module, test) if type(test) is cst.Name else ()
    return (
        False if made and all(type(each) is cst.Param and is_constant(each.default, "None") for each in made) else None
    )


def own_functions(module: Module) -> tuple[OwnFunction, ...]:
    return () if module.settings.is_one_file else module.project.memo(_of_project, type(module))


def _of_project(project: Project, kind: type[Module]) -> tuple[OwnFunction, ...]:
    paths = sorted({path for word in ("cuda", "accelerator", "accel") for path in project.files_with(word)})
    wanted = (each for each in paths if not is_test_path(project, each) and project.has_match(each, _MAY_BE_ONE))
    modules = kind.surveyed(project, wanted)
    return tuple(each for module in modules if not is_device_module(module) for each in _of_file(module))


def _of_file(module: Module) -> list[OwnFunction]:
    starts = (match.start() for match in re.finditer(_MAY_BE_ONE.pattern.decode(), module.source.text))
    near = module.tree.in_order(module.tree.nodes_near(starts, (cst.FunctionDef,)))
    roles = ((each, role) for each in near if (role := _role(module, each)))
    return [OwnFunction(module.source.path, each.name.value, role, _is_partial(module, each)) for each, role in roles]


def _is_partial(module: Module, function: cst.FunctionDef) -> bool:
    picks = any(each.value for each in flow.returns(module, function))
    is_ladder = picks and bool(module.tree.descendants(function.body, cst.If, cst.IfExp))
    return is_ladder and not _serves_all(module, function, is_strict=True)


def is_in_own_layer(module: Module, node: cst.CSTNode) -> bool:
    function = scopes.function_of(module, node)
    return type(function) is cst.FunctionDef and bool(_role(module, function))


@memoized(None)
def _role(module: Module, function: cst.FunctionDef) -> str | None:
    if module.tree.parent(function) is not module.tree.root:
        return None
    header = module.source.line_at(module.span(function.name).start)
    if module.source.text.startswith("async", header.start):
        return None
    if not all(each.default for each in parameters(function)):
        return None
    if len(scopes.bindings_in(module, module.tree.root, function.name.value)) != 1:
        return None
    if function.name.value == "main" or not all(last_name(each.decorator) in _CACHES for each in function.decorators):
        return None
    if any(each.value for each in flow.returns(module, function)):
        return _picked_form(module, function)
    return None if function.decorators or parameters(function) else _wrapped_call(module, function)


def _picked_form(module: Module, function: cst.FunctionDef) -> str | None:
    """It has to give the CPU where there is nothing else, and to do nothing besides."""
    results = _results(module, function)
    forms = _all_forms([(module, each) for each in results])
    if len(forms) != 1:
        return None
    statements = module.tree.descendants(function.body, cst.Expr, cst.Raise, cst.Assert, cst.Global)
    acting = (each for each in statements if not isinstance(getattr(each, "value", None), cst.BaseString))
    if any(_is_reached_on(module, each, machine) for each in acting for machine in ("nvidia", "cpu")):
        return None
    values = [source for each in results if isinstance(each, cst.BaseExpression) for source in _leaves(module, each)]
    kinds = {
        found.kind for each in values if (found := literal_in(module, each)) and _is_reached_on(module, each, "cpu")
    }
    is_delegated = not kinds and all(type(each) is cst.Call and functions(module, each) for each in values)
    return (
        min(forms)
        if is_delegated or ("cpu" in kinds and "cuda" not in kinds and _serves_all(module, function))
        else None
    )


def _leaves(module: Module, value: cst.BaseExpression) -> list[cst.CSTNode]:
    found: list[cst.CSTNode] = []
    for each in flow.sources(module, value):
        if type(each) is cst.Attribute and each.attr.value == "type":
            found += _leaves(module, each.value)
        elif type(each) is cst.Call and callee(module, each) == "torch.device" and each.args:
            found += _leaves(module, each.args[0].value)
        else:
            found.append(each)
    return found


def _serves_all(module: Module, function: cst.FunctionDef, is_strict: bool = False) -> bool:
    """Or is reported for leaving some out, so that they are not sent to the CPU unnoticed."""
    if "current_accelerator" in flow.public_names(module, function.body):
        return True
    heads: list[ladders.Branching] = module.tree.descendants(function.body, cst.If, cst.IfExp)
    firsts = {ladders.first_of_chain(module, each) for each in heads}
    served = {machine for first in firsts for arm in ladders.arms_of(module, first) for machine in arm.machines}
    wanted = ACCELERATORS.intersection(module.settings.target)
    is_by_default = module.settings.target == TARGETS and not module.settings.port and not is_strict
    if is_by_default and served & ACCELERATORS - CUDA:
        wanted &= served  # nobody has asked for more backends than the project has chosen
    return wanted <= served or any(
        (ladders.is_cuda_or_cpu(module, each) or ladders.is_device_ladder(module, each))
        and not ladders.is_detection_helper(module, each)
        for each in firsts
    )


def _wrapped_call(module: Module, function: cst.FunctionDef) -> str | None:
    """The one call that a function makes, on whichever of several backends there is."""
    if module.tree.descendants(function.body, cst.Assign, cst.AugAssign, cst.Raise, cst.For, cst.While, cst.With):
        return None
    calls = [each.value for each in module.tree.descendants(function.body, cst.Expr) if type(each.value) is cst.Call]
    names = {last_name(each) for each in calls}
    if len(names) != 1 or not names <= set(_WRAPPED) or any(each.args for each in calls):
        return None
    if not all(callee(module, each).startswith("torch.") for each in calls):
        return None
    uses = [api_use(module, each.func) for each in calls]
    is_generic = any(use is None for use in uses)
    vendors = {use.vendor for use in uses if use}
    is_guarded = not any("cpu" in reach_in_file(module, each).machines for each in calls)
    return names.pop() if is_guarded and (is_generic or ("cuda" in vendors and len(vendors) > 1)) else None
