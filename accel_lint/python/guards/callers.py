"""Code that is guarded where it is used: every use of its function or class, in any file, stands behind a guard."""

import re
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.python.devices import importers
from accel_lint.python.semantic import definitions, flow, scopes
from accel_lint.python.syntax.memo import memoized

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

Guarded = Callable[["Module", cst.CSTNode], bool]
Definition = cst.FunctionDef | cst.ClassDef

_MOST_CALLS_DEEP = 4
_MOST_FILES = 8
_MAY_GUARD = re.compile(
    r"cuda(?:(?<!\.cuda)|(?![.(]))|hip|rocm|nvidia|aiter|blackwell|hopper|sm_?\d\d|can_use|support|capability"
)
_FUNCTION_STARTS = ("\ndef ", "\n    def ")


def are_all_guarded(module: "Module", node: cst.CSTNode, guarded: Guarded, depth: int = 0) -> bool:
    """Whether the top-level definition around `node` is used, and only where `guarded` holds, directly or not."""
    around = [each for _, each in module.tree.lineage(node) if isinstance(each, Definition)]
    return bool(around) and depth < _MOST_CALLS_DEEP and _is_guarded(module, around[-1], guarded, depth)


@memoized(False)
def _is_guarded(module: "Module", definition: Definition, guarded: Guarded, depth: int) -> bool:
    def holds(owner: "Module", use: cst.CSTNode) -> bool:
        return guarded(owner, use) or are_all_guarded(owner, use, guarded, depth + 1)

    name = definition.name.value
    if name.lower().startswith("test") or not module.is_in_package:
        return False
    paths = importers.files_using(module, name)
    # A private helper is more often guarded through its callers' callers, which the text does not show.
    searched = paths if name.startswith("_") else [module.source.path, *paths]
    if len(paths) > _MOST_FILES or not all(_may_guard_each_call(module, path, name) for path in searched):
        return False
    if not paths and sum(1 for _ in islice(module.outline.word_offsets(name), 2)) < 2:
        return False
    own = [each for each in flow.references(module, definition) if not module.tree.contains(definition, each)]
    own = [each for each in own if _runs_it(module, each)]
    if not all(holds(module, each) for each in own):
        return False
    is_used = bool(own)
    for other in map(module.open, paths):
        if other is None:
            return False
        aliases, uses = _mentions_in(other, definition, module)
        if aliases and all(guarded(other, each) for each in aliases):
            is_used = True  # a name that is imported only behind a guard can be used only there
        elif any(each.asname for each in aliases) or not all(holds(other, each) for each in uses):
            return False
        is_used = is_used or bool(uses)
    return is_used


def _may_guard_each_call(module: "Module", path: str, name: str) -> bool:
    """A look at the text, which spares parsing a file whose calls plainly have no guard."""
    source = module.project.source(path)
    text = source.text if source else ""
    first_import = text.rfind("from ", 0, max(text.find(name), 0))
    if path != module.source.path and text[first_import - 1 : first_import] == " ":
        return True  # the import itself may be guarded
    at, no_calls = -1, ("_", "def ", "class ", *["."] * (path == module.source.path))
    while (at := text.find(f"{name}(", at + 1)) >= 0:
        if not (text[at - 1].isalnum() or text.endswith(no_calls, 0, at)):
            start = max(0, *(text.rfind(each, 0, at) for each in _FUNCTION_STARTS))
            if not _MAY_GUARD.search(text[start:at].lower()):
                return False
    return True


def _mentions_in(
    module: "Module", definition: Definition, home: "Module"
) -> tuple[list[cst.ImportAlias], list[cst.Name]]:
    """A file's imports of a definition from `home`, and its uses of the name."""
    name, aliases, uses = definition.name.value, [], []
    for node in module.tree.nodes_at(module.outline.word_offsets(name), (cst.Name,)):
        assert isinstance(node, cst.Name)
        parent = module.tree.parent(node)
        if type(parent) is cst.ImportAlias and parent.name is node:
            found = definitions.imported_by(module, parent)
            aliases += [parent] if any(each.module.source.path == home.source.path for each in found) else []
        elif (type(parent) is cst.Attribute and parent.attr is node) or scopes.is_read(module, node):
            uses += [node] if _runs_it(module, node) else []
    return aliases, uses


def _runs_it(module: "Module", mention: cst.CSTNode) -> bool:
    return module.tree.enclosing(mention, cst.Annotation, cst.Import, cst.ImportFrom) is None
