"""Where an application's programs get to, and where they mention a function, method or class."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.project.view import Project
from accel_lint.python.semantic import calls, scopes
from accel_lint.python.semantic.calls import Use
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module

if TYPE_CHECKING:
    from accel_lint.python.usage.liveness import Liveness
    from accel_lint.python.usage.parts import Part


def application_of(project: Project) -> "Liveness | None":
    """None for a library. Ask through `project.memo`."""
    from accel_lint.python.usage.applications import survey  # a plain run never needs it

    return survey(project)


def _parts_around(module: Module, node: cst.CSTNode) -> "list[Part]":
    """From the file's top level inwards. Empty if the file is not known to be an application's."""
    application = module.project.memo(application_of)
    if not application or not (file := application.files.get(module.source.path)):
        return []
    row = module.source.row_in_text(module.span(node).start)
    outer = [each for each in file.parts if row in each.rows]
    return [file.top, *outer, *(each for holder in outer for each in holder.methods if row in each.rows)]


def is_unused(module: Module, node: cst.CSTNode) -> bool:
    """Whether no program gets to the file, function or method around a node. A class's body runs with its file."""
    application, parts = module.project.memo(application_of), _parts_around(module, node)
    return application is not None and any(each not in application.live for each in parts if each.bases is None)


def is_exposed(module: Module, definition: calls.Callee) -> bool:
    """Whether it may be called where its name is not written."""
    application, parts = module.project.memo(application_of), _parts_around(module, definition.name)
    if not application or not parts or parts[-1].name != definition.name.value:
        return True
    return parts[-1] in application.exposed


def is_named(module: Module, word: str) -> bool:
    """Whether a string, a configuration file or a manual has this word."""
    application = module.project.memo(application_of)
    return not application or word in application.words


def mentions_of(module: Module, word: str) -> Iterator[Use]:
    """Each name and attribute that is so spelt in code that is used. An import counts only if it renames."""
    paths = (*module.project.files_with(word), *module.project.files(".ipynb"))
    others = (module.open(each) for each in paths if each != module.source.path)
    for other in chain([module], filter(None, others)):
        yield from (Use(other, each) for each in _mentions_in(other, word))


def uses_of(module: Module, definition: calls.Callee) -> Iterator[Use]:
    """The mentions that may be of a function, class or method."""
    is_global = scopes.scope_of(module, definition) is module.tree.root
    for use in mentions_of(module, definition.name.value):
        is_member = type(use.node) is cst.Attribute and scopes.class_of_self(use.module, use.node.value)
        if not (is_global and is_member) and not scopes.binding_at(use.module, use.node):
            yield use


@memoized(())
def _mentions_in(module: Module, word: str) -> tuple[cst.BaseExpression, ...]:
    found: list[cst.BaseExpression] = []
    for name in module.tree.names(word, module.tree.root):
        parent = module.tree.parent(name)
        if type(parent) is cst.Attribute and parent.attr is name:
            found += [parent] * (not module.tree.enclosing(name, cst.Import, cst.ImportFrom))
        elif scopes.is_read(module, name) or (type(parent) is cst.ImportAlias and parent.asname):
            found.append(name)
    return tuple(each for each in found if not is_unused(module, each))
