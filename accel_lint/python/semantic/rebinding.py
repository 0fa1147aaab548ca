"""The ways in which a variable or a member gets another value, with no assignment to it in its own file or class."""

import os

import libcst as cst

from accel_lint.project.packages import locate, stem_of
from accel_lint.python.semantic import calls, scopes
from accel_lint.python.semantic.definitions import definitions, exported
from accel_lint.python.semantic.exposure import has_importers
from accel_lint.python.semantic.names import callee, star_imports
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name


@memoized(False)
def is_set_by_others(module: Module, target: cst.Name) -> bool:
    """Whether a global is replaced by a later `import *`, or by an importer's `settings.name = value`."""
    project, own, word = module.project, module.source.path, target.value
    row = module.source.row_in_text(module.span(target).start)
    imports = module.index.imports if star_imports(module) else ()
    for star in (each for each in imports if each.bound == "*" and each.row > row):
        found = locate(project, own, star.path)
        if found and (other := module.open(found[0])) and exported(other, word):
            return True
    if not has_importers(module):
        return False
    for other, node, _ in calls.attribute_uses(module, word, os.path.basename(stem_of(own))):
        if other is not module and scopes.binding_at(other, node):
            if any(each.module.source.path == own for each in definitions(other, node)):
                return True
    return False


@memoized(False)
def sets_globals_by_name(module: Module) -> bool:
    """As a configurator does that is run with `exec`, or that writes to `globals()`."""
    for call in module.select(cst.Call, r"exec\b", r"globals\b"):
        parent = module.tree.parent(call)
        is_written = type(parent) is cst.Subscript and type(module.tree.parent(parent)) is cst.AssignTarget
        if callee(module, call) == "globals" and (is_written or last_name(parent) == "update"):
            return True
        if callee(module, call) == "exec" and len(call.args) == 1 and not scopes.function_of(module, call):
            return True
    return False


@memoized(False)
def is_set_by_subclass(module: Module, definition: cst.ClassDef, word: str) -> bool:
    for other, node, _ in calls.uses(module, definition):
        child = other.tree.parent(other.tree.parent(node) or node)
        if type(child) is cst.ClassDef and (
            scopes.member_bindings(other, child, word) or is_set_by_subclass(other, child, word)
        ):
            return True
    return False
