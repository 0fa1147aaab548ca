"""How a value gets into a list or tuple, and how it comes out again."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import SEQUENCES, elements, integer, last_name, positional

Loop = cst.For | cst.CompFor
_KEEP_ITEMS = ("list", "tuple", "sorted", "reversed", "iter", "itertools.cycle")
_PICK_AN_ITEM = ("next", "random.choice")
_ONLY_LOOK = ("len", "print", "bool")


class Taken(NamedTuple):
    module: Module
    node: cst.BaseExpression
    """The expression that holds the item."""
    loop: Loop | None = None


def sequence_around(module: Module, value: cst.BaseExpression) -> cst.BaseExpression | None:
    """The list, tuple, set or comprehension that a value is written in."""
    parent = module.tree.parent(value)
    if isinstance(parent, cst.ListComp | cst.SetComp | cst.GeneratorExp):
        return parent
    listed = module.tree.parent(parent) if type(parent) is cst.Element else None
    return listed if isinstance(listed, SEQUENCES) else None


def results_around(module: Module, value: cst.BaseExpression) -> cst.Tuple | None:
    """The tuple in which a value is one of the several results of a function or a conditional expression."""
    results = sequence_around(module, value)
    if type(results) is not cst.Tuple or any(type(each) is cst.StarredElement for each in results.elements):
        return None
    return results if isinstance(module.tree.parent(results), cst.Return | cst.IfExp) else None


def through_copies(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: a sequence with the same items, in whatever order."""
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if type(parent) is cst.BinaryOperation and type(parent.operator) is cst.Multiply:
        return parent
    if type(parent) is cst.Subscript and parent.value is node and type(parent.slice[0].slice) is cst.Slice:
        return parent
    return passed[0] if passed and callee(module, passed[0]) in _KEEP_ITEMS else None


def taken_at(module: Module, use: cst.BaseExpression, position: int | None, length: int) -> Iterator[Taken | None]:
    """What one use of a sequence takes out of it. None stands for a use that cannot be followed."""
    parent, passed = module.tree.parent(use), flow.passed_to(module, use)
    if type(parent) is cst.Subscript and parent.value is use and not scopes.binding_at(module, parent):
        index = parent.slice[0].slice
        if position is None or (type(index) is cst.Index and integer(index.value) == position):
            yield Taken(module, parent)
    elif type(parent) is cst.Assign and len(targets := elements(parent.targets[0].target)) > 1:
        for target in targets if position is None else targets[position : position + 1] * (len(targets) == length):
            yield from _reads(module, target)
    elif loop := loop_over(module, use):
        yield from _reads(module, *loop)
    elif passed and callee(module, passed[0]) in _PICK_AN_ITEM:
        yield Taken(module, passed[0])
    elif not (passed and last_name(passed[0]) in _ONLY_LOOK) and not isinstance(parent, cst.If | cst.IfExp):
        yield None


def loop_over(module: Module, items: cst.BaseExpression) -> tuple[cst.BaseExpression, Loop] | None:
    """The loop's variable for these items, also through `enumerate` and `zip`."""
    parent, passed = module.tree.parent(items), flow.passed_to(module, items)
    if isinstance(parent, Loop) and parent.iter is items:
        return parent.target, parent
    name = callee(module, passed[0]) if passed and passed[1] in positional(passed[0]) else ""
    if (
        not passed
        or name not in ("enumerate", "zip", "itertools.product")
        or not (found := loop_over(module, passed[0]))
    ):
        return None
    index = 1 if name == "enumerate" else positional(passed[0]).index(passed[1])
    return next(((each, found[1]) for each in elements(found[0])[index:]), None)


def _reads(module: Module, target: cst.BaseExpression, loop: Loop | None = None) -> Iterator[Taken | None]:
    if type(target) is cst.Name:
        yield from (Taken(module, each, loop) for each in scopes.reads(module, target))
    else:
        yield None
