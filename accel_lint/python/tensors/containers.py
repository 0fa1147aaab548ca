"""What may come out of a list, tuple or dictionary that the project writes out or fills."""

import libcst as cst

from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import Value, origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements, has_stars, integer, last_name, positional, string

Key = int | str | None
"""A position, a dictionary's key, or any."""
_WRITTEN_OUT = (cst.List, cst.Tuple, cst.Dict, cst.ListComp, cst.GeneratorExp, cst.DictComp)


def key_of(item: cst.Subscript) -> Key:
    index = item.slice[0].slice
    value = index.value if type(index) is cst.Index and len(item.slice) == 1 else None
    return string(value) if integer(value) is None else integer(value)


def contents(module: Module, whole: cst.BaseExpression, key: Key = None) -> list[Value]:
    """Empty unless every way to `whole` is such a container."""
    found: list[Value] = []
    for other, made in origins(module, whole):
        if not isinstance(made, _WRITTEN_OUT):
            return []
        found += (Value(other, each) for each in held_by(other, made, key))
    return found


def held_by(module: Module, made: cst.BaseExpression, key: Key = None) -> list[cst.CSTNode]:
    """What is written in it, and what its file puts in later. An unpacking stands for what cannot be seen."""
    if isinstance(made, cst.ListComp | cst.GeneratorExp | cst.DictComp):
        written: list[cst.CSTNode] = [made.value if isinstance(made, cst.DictComp) else made.elt]
    elif type(made) is cst.Dict:
        entries = (each for each in made.elements if type(each) is not cst.DictElement or _fits(string(each.key), key))
        written = [each.value if type(each) is cst.DictElement else each for each in entries]
    else:
        written = [each.value if type(each) is cst.Element else each for each in getattr(made, "elements", ())]
        if type(made) is cst.Tuple and type(key) is int and written == elements(made):
            return written[key : key + 1]
    later = _put_into(module, made)
    return written + [each for at in (later if key is None else (key, None)) for each in later.get(at, ())]


def is_written_in(module: Module, item: cst.CSTNode) -> bool:
    """And not put in later, when it may take another's place."""
    return isinstance(module.tree.parent(item), cst.Element | cst.DictElement)


def _fits(one: Key, other: Key) -> bool:
    return None in (one, other) or one == other


@memoized({})
def _put_into(module: Module, made: cst.BaseExpression) -> dict[Key, list[cst.CSTNode]]:
    found: dict[Key, list[cst.CSTNode]] = {}
    for use in () if type(made) is cst.Tuple else flow.forward(module, made).uses:
        parent = module.tree.parent(use)
        call = flow.call_of(module, parent) if type(parent) is cst.Attribute else None
        if call and call.args and last_name(call) in ("append", "insert", "extend", "update", "setdefault"):
            given = call.args[-1]
            found.setdefault(None, []).append(given if last_name(call) in ("extend", "update") else given.value)
        elif type(parent) is cst.Subscript and parent.value is use and (stored := _stored_in(module, parent)):
            found.setdefault(key_of(parent), []).append(stored)
    return found


def _stored_in(module: Module, item: cst.Subscript) -> cst.CSTNode | None:
    target = module.tree.parent(item)
    store = module.tree.parent(target) if type(target) is cst.AssignTarget else None
    is_unpacked = type(target) is cst.Element and module.tree.enclosing(target, cst.AssignTarget)
    return store.value if type(store) is cst.Assign else target if is_unpacked else None


def taken_by(module: Module, binding: scopes.Binding) -> tuple[cst.BaseExpression, Key] | None:
    """The sequence from which an unpacking or a loop takes a variable, and the position."""
    target, node, _ = binding
    if type(node) is cst.Assign:
        targets = node.targets[0].target
        is_plain = all(type(each) is cst.Element for each in getattr(targets, "elements", ()))
        return (node.value, elements(targets).index(target)) if is_plain and target in elements(targets) else None
    return _looped_over(module, target, node.target, node.iter) if isinstance(node, cst.For | cst.CompFor) else None


def _looped_over(
    module: Module, target: cst.BaseExpression, targets: cst.BaseExpression, iterated: cst.BaseExpression
) -> tuple[cst.BaseExpression, None] | None:
    if target is targets:
        return iterated, None
    if type(iterated) is not cst.Call or has_stars(iterated) or callee(module, iterated) not in ("zip", "enumerate"):
        return None
    pairs = zip(elements(targets)[last_name(iterated) == "enumerate" :], positional(iterated), strict=False)
    return next(filter(None, (_looped_over(module, target, each, given.value) for each, given in pairs)), None)
