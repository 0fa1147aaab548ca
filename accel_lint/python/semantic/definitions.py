"""Follow a name to its definition, in this module or another of the project."""

import os
import re
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from accel_lint.project.view import Project
from accel_lint.python.semantic.names import imported_name, imported_path, join, star_imports
from accel_lint.python.semantic.scopes import (
    Binding,
    attribute_bindings,
    bindings_in,
    class_of_self,
    member_bindings,
    reaching,
)
from accel_lint.python.syntax.memo import memoized

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

_SOURCE_FOLDERS = ("", "src", "python", "lib")


class Definition(NamedTuple):
    module: "Module"
    binding: Binding


def _module_file(project: Project, stem: str) -> str | None:
    return next(filter(project.is_file, (os.path.join(stem, "__init__.py"), f"{stem}.py")), None)


def packages_above(project: Project, path: str) -> list[str]:
    """The folders with an `__init__.py` that hold `path`, innermost first."""
    found = []
    while (folder := os.path.dirname(path)) != path and folder.startswith(project.root):
        found += [folder] if project.is_file(os.path.join(folder, "__init__.py")) else []
        path = folder
    return found


def is_in_package(project: Project, path: str) -> bool:
    return bool(packages_above(project, path))


def search_folders(project: Project, folder: str) -> list[str]:
    """Where absolute imports start from, for the files of `folder`."""
    above = [folder]
    while above[-1].startswith(os.path.join(project.root, "")) and os.path.dirname(above[-1]) != above[-1]:
        above.append(os.path.dirname(above[-1]))
    # A script or test imports from its own folder, and a package from the folder that holds it.
    plain = [each for each in above if not project.is_file(os.path.join(each, "__init__.py"))]
    packages = [each for each in above if each not in plain and each != project.root]
    own = [each for each in plain if not any(each.startswith(package + os.sep) for package in packages)]
    common = (os.path.join(project.root, name) if name else project.root for name in _SOURCE_FOLDERS)
    return list(dict.fromkeys([*own, *common]))


def _locate(project: Project, folder: str, name: str) -> tuple[str, tuple[str, ...]] | None:
    dots = len(name) - len(name.lstrip("."))
    parts = [part for part in name.split(".") if part]
    starts = [os.path.normpath(os.path.join(folder, *[".."] * (dots - 1)))] if dots else None
    for start in starts or project.memo(search_folders, folder):
        for length in range(len(parts), -1 if dots else 0, -1):
            if path := _module_file(project, os.path.join(start, *parts[:length])):
                return path, tuple(parts[length:])
    return None


def locate(project: Project, importer: str, name: str) -> tuple[str, tuple[str, ...]] | None:
    """The project's file that a dotted name leads into, and the parts of the name that are left."""
    if name.partition(".")[0] in ("torch", "os", "sys", "typing"):
        return None
    return project.memo(_locate, os.path.dirname(importer), name)


def _lookup(module: "Module", name: str) -> tuple[Definition, ...] | None:
    located = locate(module.project, module.source.path, name)
    if not located or not located[1] or not (other := module.open(located[0])):
        return None
    found = exported(other, located[1][0])
    for part in located[1][1:]:
        found = tuple(member for each in found for member in _members(each, part))
    return found


@memoized(())
def exported(module: "Module", word: str) -> tuple[Definition, ...]:
    """The definitions of a module's global name."""
    if bindings := bindings_in(module, module.tree.root, word):
        return _followed(module, bindings)
    return _from_star_imports(module, word) or _from_lazy_table(module, word)


def _from_lazy_table(module: "Module", word: str) -> tuple[Definition, ...]:
    """As `{"name": "submodule"}` in a package whose `__getattr__` imports on first use."""
    text = module.source.text
    entry = re.search(rf"""["']{word}["']: *["']([\w.]+)["']""", text) if "\ndef __getattr__(" in text else None
    spellings = (entry[1], f".{entry[1]}") if entry else ()
    return next(filter(None, (_lookup(module, join(each, word)) for each in spellings)), ())


def _from_star_imports(module: "Module", word: str) -> tuple[Definition, ...]:
    return next(filter(None, (_lookup(module, join(star, word)) for star in reversed(star_imports(module)))), ())


def imported_by(module: "Module", alias: cst.ImportAlias) -> tuple[Definition, ...]:
    return _lookup(module, imported_path(module, alias)) or ()


def _followed(module: "Module", bindings: list[Binding]) -> tuple[Definition, ...]:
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
def class_members(module: "Module", definition: cst.ClassDef, word: str) -> tuple[Definition, ...]:
    if bindings := member_bindings(module, definition, word):
        return tuple(Definition(module, binding) for binding in bindings)
    bases = (each for base in definition.bases for each in definitions(module, base.value))
    return next(filter(None, (_members(base, word) for base in bases)), ())


@memoized(())
def definitions(module: "Module", node: cst.BaseExpression) -> tuple[Definition, ...]:
    """The bindings that a name or attribute may refer to. Empty if they cannot be found."""
    if type(node) is cst.Name:
        return _followed(module, reaching(module, node)) or _from_star_imports(module, node.value)
    if type(node) is not cst.Attribute:
        return ()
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


def _import_chain(module: "Module", node: cst.BaseExpression) -> str | None:
    if type(node) is cst.Attribute:
        base = _import_chain(module, node.value)
        return base and join(base, node.attr.value)
    aliases = [each.node for each in reaching(module, node)] if type(node) is cst.Name else []
    return imported_name(module, aliases[0]) if aliases and type(aliases[0]) is cst.ImportAlias else None


def functions(module: "Module", call: cst.Call) -> list[tuple["Module", cst.FunctionDef]]:
    """The functions of the project that a call may run."""
    found = definitions(module, call.func)
    return [(each.module, each.binding.node) for each in found if type(each.binding.node) is cst.FunctionDef]
