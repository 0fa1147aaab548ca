"""Follow an item of a build script into lists, and those to where they are handed over."""

from collections.abc import Callable, Iterator

import libcst as cst

from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name, receiver, string

Expression = cst.BaseExpression
_ADDS = ("append", "extend", "insert")


def key_of(module: Module, node: Expression) -> str | None:
    """The keyword or dictionary key under which `node` is given."""
    parent = module.tree.parent(node)
    if type(parent) is cst.Arg and parent.keyword:
        return parent.keyword.value
    if type(parent) is cst.DictElement and parent.value is node:
        return string(parent.key)
    target = _receiving(module, node)
    if type(target) is cst.Subscript and type(index := target.slice[0].slice) is cst.Index:
        return string(index.value)
    return None


def _container(module: Module, node: Expression) -> Expression | None:
    parent = module.tree.parent(node)
    holder = module.tree.parent(parent) if parent else None
    if isinstance(parent, cst.Element | cst.StarredElement) and isinstance(holder, cst.List | cst.Tuple):
        return holder
    if type(parent) is cst.BinaryOperation and type(parent.operator) is cst.Add:
        return parent
    if type(holder) is cst.Call and type(parent) is cst.Arg and last_name(holder) in ("list", "sorted", "tuple"):
        return holder
    return None


def _receiving(module: Module, node: Expression) -> Expression | None:
    """The list that `node` is added to, or the dictionary entry that it is stored in."""
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if type(parent) is cst.AugAssign and parent.value is node:
        return parent.target
    if type(parent) is cst.Assign and parent.value is node:
        return parent.targets[0].target
    return receiver(passed[0]) if passed and last_name(passed[0]) in _ADDS else None


def _later_reads(module: Module, holder: Expression) -> list[Expression]:
    while type(holder) is cst.Subscript:
        holder = holder.value
    if type(holder) is not cst.Name:
        return []
    scope = scopes.owner(module, scopes.scope_of(module, holder), holder.value)
    here, start = scopes.scope_of(module, holder), module.tree.span(holder).start
    names = (name for name in module.tree.names(holder.value, scope) if scopes.is_read(module, name))
    return [
        name
        for name in names
        if scopes.owner(module, scopes.scope_of(module, name), name.value) is scope
        and (module.tree.span(name).start > start or scopes.scope_of(module, name) is not here)
    ]


def journey(
    module: Module, item: Expression, may_pass: Callable[[Expression], bool], through_key: str | None = None
) -> Iterator[Expression]:
    """The expressions that hold `item` on the ways that `may_pass` allows, the variables among them included.

    Of a dictionary, only the entry `through_key` is followed.
    """
    seen, pending = {item}, [item]
    while pending:
        node = pending.pop()
        if not may_pass(node):
            continue
        yield node
        following, onward = flow.step(module, node)
        yield from onward.holders
        if container := _container(module, node):
            following = [container]
        elif onward.uses and (key := key_of(module, node)) and key != through_key:
            following = []
        elif onward.uses and (target := _receiving(module, node)):
            following = _later_reads(module, target)
        elif onward.uses and key:
            whole = module.tree.parent(module.tree.parent(node) or node)
            following = [whole] if isinstance(whole, cst.Dict | cst.Call) else []
        pending += (each for each in following if each not in seen)
        seen.update(following)
