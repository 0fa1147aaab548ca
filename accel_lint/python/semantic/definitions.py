"""Follow a name to its definition, in this module or another of the project."""

import builtins
from typing import NamedTuple

import libcst as cst

from accel_lint.core.lexing import join
from accel_lint.project import graph
from accel_lint.project.packages import locate
from accel_lint.python.semantic.names import imported_name, imported_path, star_imports
from accel_lint.python.semantic.scopes import (
    Binding,
    attribute_bindings,
    bindings_in,
    class_of_self,
    member_bindings,
    reaching,
)
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import dotted, last_name


class Definition(NamedTuple):
    module: Module
    binding: Binding


@memoized()
def _lookup(module: Module, name: str) -> tuple[Definition, ...] | None:
    located = locate(module.project, module.source.path, name)
    if not located or not located[1] or not (other := module.open(located[0])):
        return None
    found = exported(other, located[1][0])
    for part in located[1][1:]:
        found = tuple(member for each in found for member in _members(each, part))
    return found


@memoized(())
def exported(module: Module, word: str) -> tuple[Definition, ...]:
    """The definitions of a module's global name."""
    if bindings := bindings_in(module, module.tree.root, word):
        return _followed(module, bindings)
    return _from_star_imports(module, word) or _from_lazy_table(module, word)


def _from_lazy_table(module: Module, word: str) -> tuple[Definition, ...]:
    """As `{"name": "submodule"}` in a package whose `__getattr__` imports on first use."""
    home = dict(module.index.lazy_exports).get(word) if module.mentions("__getattr__") else None
    return next(filter(None, (_lookup(module, join(each, word)) for each in ((home, f".{home}") if home else ()))), ())


def _from_star_imports(module: Module, word: str) -> tuple[Definition, ...]:
    if not star_imports(module) or hasattr(builtins, word):
        return ()
    having, project = set(module.project.files_with(word)), module.project
    others = filter(
        None, (module.open(path) for path in project.memo(graph.star_sources, module.source.path) if path in having)
    )
    return next(filter(None, (_followed(other, bindings_in(other, other.tree.root, word)) for other in others)), ())


def imported_by(module: Module, alias: cst.ImportAlias) -> tuple[Definition, ...]:
    return _lookup(module, imported_path(module, alias)) or ()


def _followed(module: Module, bindings: list[Binding]) -> tuple[Definition, ...]:
    """An import that leads out of the project is its own definition."""
    found: list[Definition] = []
    for binding in bindings:
        alias = binding.node
        further = imported_by(module, alias) if type(alias) is cst.ImportAlias else None
        found += further or [Definition(module, binding)]
    return tuple(found)


def _members(holder: Definition, word: str) -> tuple[Definition, ...]:
    module, binding = holder
    if type(binding.node) is cst.ClassDef:
        return class_members(module, binding.node, word)
    if type(binding.node) is cst.ImportAlias:
        return _lookup(module, join(imported_name(module, binding.node), word)) or ()
    if type(binding.value) is cst.Call:
        classes = (each for each in definitions(module, binding.value.func) if type(each.binding.node) is cst.ClassDef)
        return tuple(member for each in classes for member in _members(each, word))
    return ()


@memoized(())
def class_members(module: Module, definition: cst.ClassDef, word: str) -> tuple[Definition, ...]:
    if bindings := member_bindings(module, definition, word):
        return tuple(Definition(module, binding) for binding in bindings)
    return _inherited(module, definition, word)


def _inherited(module: Module, definition: cst.ClassDef, word: str) -> tuple[Definition, ...]:
    bases = (each for base in definition.bases for each in definitions(module, without_parameters(base.value)))
    return next(filter(None, (_members(base, word) for base in bases)), ())


@memoized(())
def definitions(module: Module, node: cst.BaseExpression) -> tuple[Definition, ...]:
    """The bindings that a name or attribute may refer to. Empty if they cannot be found."""
    if type(node) is cst.Name:
        return _followed(module, reaching(module, node)) or _from_star_imports(module, node.value)
    if type(node) is not cst.Attribute:
        return ()
    if type(node.value) is cst.Call and dotted(node.value.func) == "super":
        child = module.tree.enclosing(node, cst.ClassDef)
        return _inherited(module, child, node.attr.value) if child else ()
    if definition := class_of_self(module, node.value):
        return class_members(module, definition, node.attr.value)
    if type(node.value) is cst.Call:
        classes = (each for each in definitions(module, node.value.func) if type(each.binding.node) is cst.ClassDef)
        return tuple(member for each in classes for member in _members(each, node.attr.value))
    path = _import_chain(module, node)
    found = _lookup(module, path) if path else None
    found = found or tuple(
        each for holder in definitions(module, node.value) for each in _members(holder, node.attr.value)
    )
    return found or tuple(Definition(module, binding) for binding in attribute_bindings(module, node))


def _import_chain(module: Module, node: cst.BaseExpression) -> str | None:
    if type(node) is cst.Attribute:
        base = _import_chain(module, node.value)
        return base and join(base, node.attr.value)
    aliases = [each.node for each in reaching(module, node)] if type(node) is cst.Name else []
    return imported_name(module, aliases[0]) if aliases and type(aliases[0]) is cst.ImportAlias else None


def functions(module: Module, call: cst.Call) -> list[tuple[Module, cst.FunctionDef]]:
    """The functions of the project that a call may run."""
    found = definitions(module, call.func)
    return [(each.module, each.binding.node) for each in found if type(each.binding.node) is cst.FunctionDef]


def functions_run_by(module: Module, call: cst.Call) -> list[tuple[Module, cst.FunctionDef]]:
    """As `functions`, and for a class its `__init__`."""
    members = (each for other, made in classes(module, call.func) for each in class_members(other, made, "__init__"))
    return functions(module, call) + [(other, node) for other, (_, node, _) in members if type(node) is cst.FunctionDef]


def functions_opened_by(module: Module, call: cst.Call) -> list[tuple[Module, cst.FunctionDef]]:
    """As `functions_run_by`, and for a class its own methods too, which whoever has the instance may call."""
    members = ((other, each) for other, made in classes(module, call.func) for each in other.tree.body(made.body))
    methods = [(other, each) for other, each in members if type(each) is cst.FunctionDef]
    return list(dict.fromkeys(functions_run_by(module, call) + methods))


def classes(module: Module, node: cst.BaseExpression) -> list[tuple[Module, cst.ClassDef]]:
    if own := _own_class(module, node):
        return [(module, own)]
    return [(other, found) for other, (_, found, _) in definitions(module, node) if type(found) is cst.ClassDef]


def _own_class(module: Module, node: cst.BaseExpression) -> cst.ClassDef | None:
    """What `cls`, `type(self)` and `self.__class__` stand for, subclasses aside."""
    if type(node) is cst.Call:
        return class_of_self(module, node.args[0].value) if dotted(node.func) == "type" and node.args else None
    if type(node) is cst.Attribute:
        return class_of_self(module, node.value) if node.attr.value == "__class__" else None
    return class_of_self(module, node) if last_name(node) == "cls" else None


def without_parameters(base: cst.BaseExpression) -> cst.BaseExpression:
    return base.value if type(base) is cst.Subscript else base


@memoized(frozenset())
def lineage(module: Module, definition: cst.ClassDef) -> frozenset[tuple[str, str]]:
    """The path and name of a class and of each of its bases. One from outside the project has no path."""
    found = {(module.source.path, definition.name.value)}
    for base in definition.bases:
        named = without_parameters(base.value)
        inherited = [each for other, parent in classes(module, named) for each in lineage(other, parent)]
        found.update(inherited or [("", last_name(named))])
    return frozenset(found)
