"""Follow a value loosely: into nested containers and wrappers, out again, and up to a base class's methods.

What this finds may hold the value, which is enough to report it or hold a fix back, and never enough to change it.
"""

from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import libcst as cst

from accel_lint.python.semantic import calls, flow, items, options, scopes
from accel_lint.python.semantic.definitions import classes, definitions, functions_run_by, lineage
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements, integer, last_name, string

_DEEPEST = 4  # a container that is put into itself would have no end
_WRAPPERS = ("collections", "contextvars", "copy", "functools", "itertools", "random", "types")
_BUILT_IN = ("dict", "enumerate", "filter", "iter", "list", "map", "next", "reversed", "sorted", "str", "tuple", "zip")
_OPENERS = ("copy", "format", "get", "items", "lower", "pop", "strip", "values")


class Key(Enum):
    ANY = auto()
    """One item, at a place that is not known."""
    OPAQUE = auto()
    """The value itself, or whatever is taken from this."""


Path = tuple[Key | int | str, ...]
Part = tuple[cst.BaseExpression, int | str | None]
"""What takes something out of a container, and by which key, if that is known."""


class Holding(NamedTuple):
    module: Module
    node: cst.BaseExpression
    path: Path = ()
    """The keys that lead from `node` to the value, the outermost last."""

    @property
    def may_be_value(self) -> bool:
        return self.path in ((), (Key.OPAQUE,))


def holdings(module: Module, start: cst.BaseExpression) -> Iterator[Holding]:
    """The uses of a value, and of all that it is wrapped in."""
    seen, pending = set[tuple[cst.CSTNode, Path]](), deque([Holding(module, start)])
    while pending:
        module, node, path = pending.popleft()
        if (node, path) in seen or len(path) > _DEEPEST:
            continue
        seen.add((node, path))
        for other, found in destinations(module, node, options.through_field):
            for use in found.uses:
                yield (held := Holding(other, use, path))
                pending += (*_wrapped(held), *_opened(held))
            pending += (Holding(*read, path) for each in found.holders for read in _reads_by_class(other, each))


def loose_uses(module: Module, start: cst.BaseExpression) -> Iterator[tuple[Module, cst.BaseExpression]]:
    """The expressions that may be the value itself, once it has come out of what it was put in."""
    return ((each.module, each.node) for each in holdings(module, start) if each.may_be_value)


def _wrapped(held: Holding) -> Iterator[Holding]:
    module, node, path = held
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if sequence := items.sequence_around(module, node):
        yield Holding(module, sequence, (*path, elements(sequence).index(node) if elements(sequence) else Key.ANY))
    elif type(parent) is cst.DictElement and parent.value is node:
        table = cst.ensure_type(module.tree.parent(parent), cst.Dict)
        yield Holding(module, table, (*path, string(parent.key) or Key.ANY))
    elif path and (type(parent) is cst.BinaryOperation or (parent and items.through_copies(module, node) is parent)):
        assert isinstance(parent, cst.BaseExpression)
        yield Holding(module, parent, (*path[:-1], Key.OPAQUE if path[-1] is Key.OPAQUE else Key.ANY))
    elif passed and _is_wrapper(module, passed[0]):
        keyword = last_name(passed[1].keyword) if last_name(passed[0]) in ("dict", "SimpleNamespace") else ""
        yield Holding(module, passed[0], (*path, keyword) if keyword else (Key.OPAQUE,))
    elif passed and not passed[1].star and not passed[1].keyword:
        for other, function in functions_run_by(module, passed[0]):
            if type(rest := function.params.star_arg) is cst.Param and not flow.parameter_for(function, *passed):
                yield from (Holding(other, each, (*path, Key.ANY)) for each in scopes.reads(other, rest.name))


def _is_wrapper(module: Module, call: cst.Call) -> bool:
    name = callee(module, call)
    made_by = (last_name(each.binding.value) for each in definitions(module, call.func))
    return name in _BUILT_IN or name.partition(".")[0] in _WRAPPERS or "namedtuple" in made_by


def _opened(held: Holding) -> Iterator[Holding]:
    module, node, path = held
    parent = module.tree.parent(node)
    taken: list[Part] = []
    if type(parent) is cst.Attribute and parent.attr.value in _OPENERS:
        yield Holding(module, flow.call_of(module, parent) or parent, (Key.OPAQUE,))
    elif type(parent) is cst.Attribute and parent.attr.value == "value" and not path:  # of an enum's member
        yield Holding(module, parent)
    elif type(parent) is cst.Attribute:
        taken = [(parent, parent.attr.value)]
    elif type(parent) is cst.Subscript and parent.value is node and type(index := parent.slice[0].slice) is cst.Index:
        taken = [(parent, string(index.value) or integer(index.value))]
    elif type(parent) is cst.Assign:
        taken = _by_position(parent.targets[0].target)
    elif isinstance(parent, items.Loop) and parent.iter is node and path and type(path[-1]) is not str:
        taken = [(parent.target, None)]
    yield from _in_parts(module, taken, path)


def _in_parts(module: Module, parts: list[Part], path: Path) -> Iterator[Holding]:
    for part, key in parts if path else ():
        if key is None or type(path[-1]) is Key or key == path[-1]:
            yield from _bound(module, part, path if path[-1] is Key.OPAQUE else path[:-1])


def _bound(module: Module, part: cst.BaseExpression, path: Path) -> Iterator[Holding]:
    """What holds a part of a container next: the expression itself, or the reads of a target."""
    if not scopes.binding_at(module, part):
        yield Holding(module, part, path)
    elif isinstance(part, cst.Name | cst.Attribute):
        yield from (Holding(module, each, path) for each in flow.reads_of(module, part))
    yield from _in_parts(module, _by_position(part), path)


def _by_position(targets: cst.BaseExpression) -> list[Part]:
    return [(each, at) for at, each in enumerate(elements(targets))]


def _reads_by_class(module: Module, holder: cst.BaseExpression) -> Iterator[tuple[Module, cst.BaseExpression]]:
    """Where a class attribute is read through the class, as an enum's member is, or by a base class's methods."""
    owner = scopes.scope_of(module, holder)
    if type(holder) is not cst.Name or type(owner) is not cst.ClassDef:
        return
    family = lineage(module, owner)
    for other, read, _ in calls.attribute_uses(module, holder.value):
        base = cst.ensure_type(read, cst.Attribute).value
        own = scopes.class_of_self(other, base)
        kinds = [(other, own)] if own else classes(other, base)
        if any((home.source.path, each.name.value) in family for home, each in kinds):
            yield other, read
