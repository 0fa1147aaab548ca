"""Branches for the rest that are no fallback: other accelerators fail in them, or at what they give back."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.devices.gating.selection import Code, calls_in, only_probes
from accel_lint.python.devices.naming.literals import holds_device
from accel_lint.python.guards.branches import (
    Holder,
)
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    atoms,
    elements,
    is_constant,
    last_name,
    string,
)


def denies_half_precision(module: Module, holder: Holder, other: Code) -> bool:
    """As `supports_bfloat16()`, where it tells all who are not CUDA that they do not."""
    function = scopes.function_of(module, holder)
    answers = [each.value for root in other for each in module.tree.descendants(root, cst.Return)]
    if type(function) is not cst.FunctionDef or not answers or not all(is_constant(each, "False") for each in answers):
        return False
    return says("half-precision", function.name.value) or _decides_autocast(module, function)


def _decides_autocast(module: Module, function: cst.FunctionDef) -> bool:
    """Whether a caller goes by its answer to enter, or to enable, autocast for a device that it does not spell out."""
    for other, node, _ in calls.uses(module, function, True):
        for use in flow.forward(other, call).uses if (call := flow.call_of(other, node)) else ():
            holder = other.tree.parent(use)
            decided = holder.body if isinstance(holder, cst.If | cst.IfExp) else other.tree.enclosing(use, cst.Call)
            entered = (each for each in calls_in(other, [decided] if decided else []) if last_name(each) == "autocast")
            if any((kind := argument(each, 0, "device_type")) and not string(kind) for each in entered):
                return True
    return False


def withholds_result(module: Module, holder: Holder, other: Code) -> bool:
    """Whether the rest get None from a function whose result a caller indexes or runs through, with no test."""
    function = scopes.function_of(module, holder)
    exits = [each for root in other for each in module.tree.descendants(root, cst.Return)]
    if type(function) is not cst.FunctionDef or not exits or not only_probes(module, holder):
        return False
    if not all(each.value is None or is_constant(each.value, "None") for each in exits):
        return False
    results = ((each.module, flow.call_of(each.module, each.node)) for each in calls.uses(module, function, True))
    return any(_needs_value(caller, flow.forward(caller, call).uses) for caller, call in results if call)


def _needs_value(module: Module, uses: list[cst.BaseExpression]) -> bool:
    takers = [module.tree.parent(each) for each in uses]
    is_taken_apart = all(isinstance(each, cst.Subscript | cst.Attribute | cst.For | cst.CompFor) for each in takers)
    return is_taken_apart and any("other" in local_reach(module, each).machines for each in uses)


def takes_for_host(module: Module, holder: Holder, other: Code) -> bool:
    """As `.numpy()` in the branch for data that is not on CUDA, which raises for that of other accelerators."""
    names = {last_name(each) for each in calls_in(module, other)}
    asks_data = any(last_name(atom) == "is_cuda" for atom, _ in atoms(holder.test))
    return asks_data and "numpy" in names and names.isdisjoint({"cpu", "to"})


def scatters_data(module: Module, code: Code) -> bool:
    """As `scatter(batch, [device])`, by which a batch gets to its device as under `DataParallel`."""
    given = (argument(each, 1, "target_gpus") for each in calls_in(module, code) if last_name(each) == "scatter")
    return any(type(each) is cst.List and any(holds_device(module, one) for one in elements(each)) for each in given)
