"""Code that is guarded where it is used: every use of its function or class, in any file, stands behind a guard."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.python import flow, importers, scopes
from accel_lint.python.memo import memoized

if TYPE_CHECKING:
    from accel_lint.python.module import Module

Guarded = Callable[["Module", cst.CSTNode], bool]
Definition = cst.FunctionDef | cst.ClassDef

_MOST_CALLS_DEEP = 4
_MOST_FILES = 8
_MAY_GUARD = re.compile(r"(?i:cuda|hip|rocm|nvidia|aiter|blackwell|hopper|sm_?\d\d)|can_use|support")
_FUNCTION_START = re.compile(r"(?s:.*)\n(?: {4})?(?:async )?def ")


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
    own = [each for each in flow.references(module, definition) if not module.tree.contains(definition, each)]
    own = [each for each in own if _runs_it(module, each)]
    if not all(holds(module, each) for each in own):
        return False
    paths = importers.files_using(module, name)
    if len(paths) > _MOST_FILES or not all(_may_guard_each_call(module, path, name) for path in paths):
        return False
    is_used = bool(own)
    for other in map(module.open, paths):
        for use in _uses_in(other, name) if other else ():
            if not other or not holds(other, use):
                return False
            is_used = True
    return is_used


def _may_guard_each_call(module: "Module", path: str, name: str) -> bool:
    """A look at the text, which spares parsing a file whose calls plainly have no guard."""
    source = module.project.source(path)
    text = source.text if source else ""
    if f"{name} as " in text:
        return False
    at = -1
    while (at := text.find(f"{name}(", at + 1)) >= 0:
        if not (text[at - 1].isalnum() or text[at - 1] == "_"):
            function = _FUNCTION_START.match(text, max(at - 20_000, 0), at)
            if not _MAY_GUARD.search(text, function.end() if function else 0, at):
                return False
    return True


def _uses_in(module: "Module", name: str) -> Iterator[cst.BaseExpression]:
    for node in module.tree.nodes_at(module.outline.word_offsets(name), (cst.Name,)):
        assert isinstance(node, cst.Name)
        parent = module.tree.parent(node)
        is_member = type(parent) is cst.Attribute and parent.attr is node
        if node.value == name and (is_member or scopes.is_read(module, node)) and _runs_it(module, node):
            yield node


def _runs_it(module: "Module", mention: cst.CSTNode) -> bool:
    return module.tree.enclosing(mention, cst.Annotation, cst.Import, cst.ImportFrom) is None
