"""Objects that hold values under names, such as configs and dictionaries: how a value gets in, and how it comes out."""

from typing import NamedTuple

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import definitions
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, has_stars, last_name, receiver, string

_COPIES = ("clone", "copy", "to_dict", "model_dump", "_asdict")


class Entry(NamedTuple):
    record: cst.BaseExpression
    path: tuple[str, ...]
    """The names that lead from the record to the value."""
    is_new: bool
    """Whether the record is made here. Otherwise it is also known under other names."""


def _is_record(module: Module, call: cst.Call) -> bool:
    """Whether a call gives a record with the entries that it is given."""
    return (callee(module, call) or last_name(call)).rpartition(".")[2] in table("libraries")["records"]


def through_copies(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `vars(args)`, `args.__dict__` and `EasyDict(config)` hold what the original does."""
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if type(parent) is cst.Attribute:
        is_copied = parent.attr.value in _COPIES
        return parent if parent.attr.value == "__dict__" else flow.call_of(module, parent) if is_copied else None
    if type(parent) is cst.StarredDictElement:
        return cst.ensure_type(module.tree.parent(parent), cst.Dict)
    return passed[0] if passed and not passed[1].keyword and _is_record(module, passed[0]) else None


def key_of(member: cst.CSTNode | None) -> str | None:
    """The `name` of `x.name` or `x["name"]`."""
    if type(member) is cst.Attribute:
        return member.attr.value
    index = member.slice[0].slice if type(member) is cst.Subscript else None
    return string(index.value) if type(index) is cst.Index else None


def member_read(module: Module, holder: cst.BaseExpression, word: str) -> cst.BaseExpression | None:
    """The `.word`, `["word"]`, `.get("word")`, `.pop("word")` or `getattr` that reads an entry of `holder`."""
    parent, passed = module.tree.parent(holder), flow.passed_to(module, holder)
    if passed and last_name(passed[0]) == "getattr" and argument(passed[0], 0) is holder:
        return passed[0] if string(argument(passed[0], 1)) == word else None
    if type(parent) is cst.Attribute and parent.attr.value in ("get", "pop") and (call := flow.call_of(module, parent)):
        return call if string(argument(call, 0)) == word else None
    if not isinstance(parent, cst.Attribute | cst.Subscript) or key_of(parent) != word:
        return None
    is_stored = type(module.tree.parent(parent)) is cst.AssignTarget
    return None if is_stored or (type(parent) is cst.Attribute and scopes.binding_at(module, parent)) else parent


def entry_of(module: Module, value: cst.BaseExpression) -> Entry | None:
    """The outermost record that a value is written in or stored to, by anything but an attribute."""
    parent, passed = module.tree.parent(value), flow.passed_to(module, value)
    if type(parent) is cst.Assign and type(target := parent.targets[0].target) is cst.Subscript:
        return stored_at(module, target)
    if type(parent) is cst.DictElement and parent.value is value and (key := string(parent.key)):
        return _within(module, cst.ensure_type(module.tree.parent(parent), cst.Dict), key)
    if not passed:
        return None
    call, key = passed[0], last_name(passed[1].keyword)
    if last_name(call) == "setattr" and argument(call, 2) is value and (key := string(argument(call, 1))):
        return _below(module, call.args[0].value, (key,))
    if last_name(call) == "update" and (holder := receiver(call)) and not passed[1].star:
        return _below(module, holder, (key,) if key else ())
    if names := _fields_of_tuple(module, call):
        key = key or dict(zip(call.args, names, strict=False)).get(passed[1], "")
    return _within(module, call, key) if key and (names or _is_record(module, call)) else None


def _fields_of_tuple(module: Module, call: cst.Call) -> list[str]:
    """Of a class that `namedtuple` made."""
    made = (each.binding.value for each in definitions(module, call.func)) if not has_stars(call) else ()
    listed = next(
        (argument(each, 1) for each in made if type(each) is cst.Call and last_name(each) == "namedtuple"), None
    )
    return (string(listed) or "").replace(",", " ").split() or [string(each) or "" for each in elements(listed)]


def _within(module: Module, made: cst.BaseExpression, key: str) -> Entry:
    outer = entry_of(module, made)
    return outer._replace(path=(*outer.path, key)) if outer else Entry(made, (key,), True)


def stored_at(module: Module, target: cst.Attribute | cst.Subscript) -> Entry | None:
    key = key_of(target)
    return _below(module, target.value, (key,)) if key else None


def _below(module: Module, record: cst.BaseExpression, path: tuple[str, ...]) -> Entry:
    """From the variable that `cfg.train` starts with, or from `self.cfg`."""
    while isinstance(record, cst.Attribute | cst.Subscript) and (key := key_of(record)):
        if scopes.class_of(module, record.value) or (qualified(module, record.value) or "()").isidentifier():
            break
        record, path = record.value, (key, *path)
    return Entry(record, path, False)
