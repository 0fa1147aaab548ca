"""Which of the project's functions a call runs, where that depends on an object's class."""

import libcst as cst

from accel_lint.project import graph
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import class_members, definitions, functions_run_by
from accel_lint.python.semantic.hierarchy import Function, defined_below, overrides
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import callables, instance_of, may_be_picked
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import has_stars, last_name


def may_run(module: Module, call: cst.Call) -> list[Function]:
    """As `runs`, and for a method of `self` those that override it."""
    found = runs(module, call)
    own = scopes.class_of_self(module, call.func.value) if type(call.func) is cst.Attribute else None
    if own and not found and not definitions(module, call.func):  # it is left to the subclasses
        is_defined = any(graph.defining(module.project, last_name(call)))
        return defined_below(module, own, last_name(call)) if is_defined else []
    return found + [override for each in found if own for override in overrides(*each)]


def runs(module: Module, call: cst.Call) -> list[Function]:
    """As `functions_run_by`, with the methods of objects and the functions that are passed around."""
    found, called = functions_run_by(module, call), call.func
    if found or callee(module, call).startswith("torch."):
        return found
    if type(called) is cst.Attribute and any(graph.defining(module.project, called.attr.value)):
        found = methods_of(module, called.value, called.attr.value)
    found = found or methods_of(module, called, "__call__") or methods_of(module, called, "forward")
    if found or not may_be_picked(module, called):
        return found
    return [each for choice in callables(module, called) for each in _run_by(*choice) if _takes(each[1], call)]


def _run_by(module: Module, definition: calls.Callee) -> list[Function]:
    if isinstance(definition, cst.FunctionDef):
        return [(module, definition)]
    members = class_members(module, definition, "__init__")
    return [(other, node) for other, (_, node, _) in members if type(node) is cst.FunctionDef]


def _takes(function: cst.FunctionDef, call: cst.Call) -> bool:
    """A module's helpers may be picked as well as its models, but not by a call that does not fit them."""
    if has_stars(call) or function.params.star_kwarg or type(function.params.star_arg) is cst.Param:
        return True
    filled = [flow.parameter_for(function, call, each) for each in call.args]
    return all(filled) and all(each.default or each in filled for each in flow.parameters_filled(function, call))


def methods_of(module: Module, holder: cst.BaseExpression, word: str) -> list[Function]:
    members = (each for kind in dict.fromkeys(instance_of(module, holder)) for each in class_members(*kind, word))
    return [(other, node) for other, (_, node, _) in members if type(node) is cst.FunctionDef]
