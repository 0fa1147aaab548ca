"""Facts that tell whether other backends lose anything by a tie to CUDA. `verdict.py` draws the conclusions."""

import libcst as cst

from accel_lint.facts.conventions import says, words
from accel_lint.facts.machines import CUDA, MACHINES
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.implicit_devices import ImplicitDevice
from accel_lint.python.devices.kernels import calls_native_code
from accel_lint.python.devices.naming.literals import device_literal, through_torch_device
from accel_lint.python.devices.naming.positions import Place, is_shown_as_text, place_of
from accel_lint.python.devices.sites import Tie, is_placing, sites_in
from accel_lint.python.guards.branches import is_probing, tests_around
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.context import reach
from accel_lint.python.guards.control_flow import on_return
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.logic import through_logic
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.options import declarations, option_call, option_names
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, last_name, receiver, string

_DIVISIONS = (cst.Modulo, cst.FloorDivide, cst.Divide)


def does_nothing_elsewhere(module: Module, node: cst.BaseExpression) -> bool:
    """As an autocast region for CUDA, or `torch.cuda.empty_cache()`."""
    if literal := device_literal(module, node):
        found = flow.forward(module, literal.whole)
        compared = (cst.Comparison, cst.ComparisonTarget)
        places = {place_of(module, use) for use in found.uses if not isinstance(module.tree.parent(use), compared)}
        return places == {Place.AMP} and not found.escapes
    use = api_use(module, node)
    return use is not None and bool(use.entry.idle)


def is_wait(module: Module, node: cst.BaseExpression) -> bool:
    use = api_use(module, node)
    return use is not None and use.name == "synchronize"


def is_enabled_for_cuda_alone(module: Module, node: cst.BaseExpression) -> bool:
    """As in `autocast("cuda", enabled=x.is_cuda)`."""
    passed = flow.passed_to(module, node) if place_of(module, node) is Place.AMP else None
    switch = argument(passed[0], None, "enabled") if passed else None
    enabled = condition(module, switch).if_true if switch else None
    return enabled is not None and enabled.is_named and enabled.within(CUDA)


def is_beside_native_code(module: Module, node: cst.CSTNode) -> bool:
    """Whether the function around `node` calls an extension or a vendor's package, whichever way its tests go."""
    function = scopes.function_of(module, node)
    return type(function) is cst.FunctionDef and _always_calls_native_code(module, function)


@memoized(False)
def _always_calls_native_code(module: Module, function: cst.FunctionDef) -> bool:
    lines = (each for each in module.tree.body(function.body) if type(each) is cst.SimpleStatementLine)
    return any(
        calls_native_code(module, call) and not _is_conditional(module, call, line)
        for line in lines
        for call in module.tree.descendants(line, cst.Call)
    )


def _is_conditional(module: Module, node: cst.CSTNode, within: cst.CSTNode) -> bool:
    branch = module.tree.enclosing(node, cst.Lambda, cst.IfExp, cst.BooleanOperation)
    return branch is not None and module.tree.contains(within, branch)


def machines_with_instance(module: Module, node: cst.CSTNode) -> frozenset[str]:
    """Those that can have an object of the class around `node`. It may refuse the rest by name as it is set up."""
    holder = module.tree.enclosing(node, cst.ClassDef)
    inside = (each for _, each in module.tree.lineage(node) if type(each) is cst.FunctionDef)
    method = next((each for each in inside if scopes.scope_of(module, each) is holder), None)
    if holder is None or method is None or says("set-up", method.name.value):
        return MACHINES
    if any(last_name(each.decorator) in ("staticmethod", "classmethod") for each in method.decorators):
        return MACHINES
    names = (name for name in module.tree.defined_names(holder.body) if says("set-up", name))
    setting_up = (each.node for name in names for each in scopes.bindings_in(module, holder, name))
    passed = (on_return(module, each, condition) for each in setting_up if type(each) is cst.FunctionDef)
    return MACHINES.intersection(*(each.machines for each in passed if each.is_named and each.within(CUDA)))


def is_count_for_cuda(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a count of devices bounds a loop that asks what only CUDA answers, and puts nothing on them."""
    scope, found = scopes.function_of(module, node), _uses_of_count(module, node, through_logic)
    holders = (module.tree.parent(each) for each in found if scopes.function_of(module, each) is scope)
    loops = (each for each in holders if isinstance(each, cst.For | cst.CompFor))
    bodies = filter(None, (each.body if type(each) is cst.For else module.tree.parent(each) for each in loops))
    if not any(site.tie in (Tie.INFORMATION, Tie.CUDA_ONLY) for site in sites_in(module, bodies)):
        return False
    return not any(is_placing(module, site) for site in sites_in(module, [scope.body if scope else module.tree.root]))


def is_count_for_text(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a count of devices ends only in messages and other strings that are no device."""
    found = _uses_of_count(module, node, _through_arithmetic)
    return bool(found) and all(is_shown_as_text(module, use) for use in found)


def use_that_zero_fails(module: Module, count: cst.BaseExpression) -> str | None:
    """What a count of devices is used as on the CPU, where it is 0 and must not be. As words for a message."""
    for use in flow.forward(module, count).uses:
        parent, passed = module.tree.parent(use), flow.passed_to(module, use)
        is_right = type(parent) is cst.BinaryOperation and parent.right is use
        is_divisor = is_right and isinstance(getattr(parent, "operator", None), _DIVISIONS)
        is_step = passed is not None and callee(module, passed[0]) == "range" and argument(passed[0], 2) is use
        is_size = is_size_of_shape(module, use)
        if is_divisor or is_step or is_size or (passed and says("process-count", last_name(passed[1].keyword))):
            reached = reach(module, use)
            if "cpu" in reached.machines and "current_accelerator" not in reached.known and not is_probing(module, use):
                named = "a size" if is_size else "a step" if is_step else "a number of processes"
                return "divided by" if is_divisor else named
    return None


def is_size_of_shape(module: Module, use: cst.BaseExpression) -> bool:
    """As in `batch.view(count, -1)`, which deals a batch out to the devices."""
    passed = flow.passed_to(module, use)
    return passed is not None and last_name(passed[0]) in ("view", "reshape", "chunk") and bool(receiver(passed[0]))


def _uses_of_count(module: Module, node: cst.BaseExpression, carrier: flow.Carrier) -> list[cst.BaseExpression]:
    use = api_use(module, node)
    return flow.forward(module, use.call, carrier).uses if use and use.call and use.name == "device_count" else []


def _through_arithmetic(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = module.tree.parent(node)
    return parent if type(parent) is cst.BinaryOperation else None


def is_unused_default(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a device string is the default of a parameter that every call in the project gives.

    Callers outside must be safe too: the function is private, only sets autocast, or asks if the device is there.
    """
    literal = device_literal(module, node)
    value = literal and (through_torch_device(module, literal.whole) or literal.whole)
    parent = module.tree.parent(value) if value else None
    if type(parent) is cst.BooleanOperation and type(parent.operator) is cst.Or and parent.right is value:
        return _is_probed(module, parent) and all(
            type(each) is cst.Param and _is_always_given(module, each) for each in flow.sources(module, parent.left)
        )
    function = module.tree.enclosing(parent, cst.FunctionDef) if type(parent) is cst.Param else None
    if type(parent) is not cst.Param or function is None:
        return False
    name = function.name.value
    is_private = name.startswith("_") and not name.endswith("__") and not function.decorators
    return (is_private or does_nothing_elsewhere(module, node)) and _is_always_given(module, parent)


def _is_always_given(module: Module, parameter: cst.Param) -> bool:
    given = calls.arguments(module, parameter)
    return all(each and each.node is not parameter.default and not is_constant(each.node, "None") for each in given)


def _is_probed(module: Module, device: cst.BaseExpression) -> bool:
    """Whether a device only selects a module, which is then asked if it is available."""
    passed = flow.passed_to(module, device)
    readers = map(module.tree.parent, flow.forward(module, passed[0]).uses if passed else ())
    return any(type(each) is cst.Attribute and each.attr.value == "is_available" for each in readers)


def is_asked_for_by_flag(module: Module, node: cst.BaseExpression) -> bool:
    """As the `const` of a `--cuda`, where another option takes any device for the same setting."""
    option, passed = option_call(module, node), flow.passed_to(module, node)
    setting = string(argument(option, None, "dest")) if option else None
    if not option or not passed or not setting or last_name(passed[1].keyword) != "const":
        return False
    others = (each for _, each in declarations(module, setting))
    is_open = any(not argument(each, None, "action", "choices") for each in others)
    return is_open and any("cuda" in words(each) for each in option_names(option))


def is_asked_by_type_too(module: Module, found: ImplicitDevice) -> bool:
    """Whether the function makes the same call with a device type, so that this one is the way for CUDA alone."""
    function, word = scopes.function_of(module, found.call), last_name(found.call)
    others = module.select(cst.Call, rf"{word}\b", scope=function) if function else ()
    return any(
        callee(module, each) == callee(module, found.call)
        and _is_any_type(module, argument(each, found.position, found.keyword))
        and next(tests_around(module, each), None) != next(tests_around(module, found.call), None)
        for each in others
    )


def _is_any_type(module: Module, kind: cst.BaseExpression | None) -> bool:
    return kind is not None and not device_literal(module, kind)
