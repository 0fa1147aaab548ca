"""A class's relatives in the project, and the methods that they put in the place of its own."""

from collections.abc import Callable, Iterator
from itertools import islice

import libcst as cst

from accel_lint.project import graph
from accel_lint.python.semantic import calls, scopes
from accel_lint.python.semantic.definitions import classes, without_parameters
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module

Function = tuple[Module, cst.FunctionDef]
Class = tuple[Module, cst.ClassDef]


def overrides(module: Module, method: cst.FunctionDef) -> list[Function]:
    """The methods that subclasses put in its place. A constructor is called by name, and has none."""
    holder, word = scopes.scope_of(module, method), method.name.value
    if type(holder) is not cst.ClassDef or word == "__init__" or not is_defined_twice(module, word):
        return []
    return defined_below(module, holder, word)


def defined_below(module: Module, holder: cst.ClassDef, word: str) -> list[Function]:
    children = subclasses(module, holder)
    own = ((other, each.node) for other, child in children for each in scopes.bindings_in(other, child, word))
    return [(other, node) for other, node in own if type(node) is cst.FunctionDef]


def is_defined_twice(module: Module, word: str) -> bool:
    """Finding the subclasses is costly, and most names have one method."""
    paths = graph.defining(module.project, word)
    methods = (name for path in paths for name in graph.methods_named(module.project, path, word))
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
