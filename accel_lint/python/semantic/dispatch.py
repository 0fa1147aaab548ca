"""Which of the project's functions a call runs, where that depends on an object's class."""

from collections.abc import Callable, Iterator
from itertools import islice

import libcst as cst

from accel_lint.project import graph
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import (
    class_members,
    classes,
    definitions,
    functions_run_by,
    without_parameters,
)
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import callables, instance_of, may_be_picked
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import has_stars, last_name

Function = tuple[Module, cst.FunctionDef]
Class = tuple[Module, cst.ClassDef]


def may_run(module: Module, call: cst.Call) -> list[Function]:
    """As `runs`, and for a method of `self` those that override it."""
    found = runs(module, call)
    own = scopes.class_of_self(module, call.func.value) if type(call.func) is cst.Attribute else None
    if own and not found and not definitions(module, call.func):  # it is left to the subclasses
        is_defined = any(graph.defining(module.project, last_name(call)))
        return _of_subclasses(module, own, last_name(call)) if is_defined else []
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


def overrides(module: Module, method: cst.FunctionDef) -> list[Function]:
    """The methods that subclasses put in its place. A constructor is called by name, and has none."""
    holder, word = scopes.scope_of(module, method), method.name.value
    if type(holder) is not cst.ClassDef or word == "__init__" or not _is_defined_twice(module, word):
        return []
    return _of_subclasses(module, holder, word)


def _of_subclasses(module: Module, holder: cst.ClassDef, word: str) -> list[Function]:
    children = subclasses(module, holder)
    own = ((other, each.node) for other, child in children for each in scopes.bindings_in(other, child, word))
    return [(other, node) for other, node in own if type(node) is cst.FunctionDef]


def _is_defined_twice(module: Module, word: str) -> bool:
    """Finding the subclasses is costly, and most names have one method."""
    indexes = graph.defining(module.project, word)
    methods = (name for index in indexes for name in index.definitions if name.endswith(f".{word}"))
    return len([*islice(methods, 2)]) == 2


@memoized(())
def subclasses(module: Module, base: cst.ClassDef) -> tuple[Class, ...]:
    return _relatives((module, base), _children)


@memoized(())
def ancestors(module: Module, child: cst.ClassDef) -> tuple[Class, ...]:
    return _relatives((module, child), _parents)


def _relatives(start: Class, step: Callable[[Module, cst.ClassDef], Iterator[Class]]) -> tuple[Class, ...]:
    found, seen = [start], {calls.site_of(*start)}
    for each in found:  # which grows meanwhile
        for relative in step(*each):
            found += [relative] * (calls.site_of(*relative) not in seen)
            seen.add(calls.site_of(*relative))
    return tuple(found[1:])


def _parents(module: Module, child: cst.ClassDef) -> Iterator[Class]:
    return (parent for base in child.bases for parent in classes(module, without_parameters(base.value)))


def _children(module: Module, base: cst.ClassDef) -> Iterator[Class]:
    site = calls.site_of(module, base)
    for other, node, _ in calls.uses(module, base):
        if child := calls.derived_at(other, node, site):
            yield other, child
