"""Drop imports whose last use a fix has removed."""

import re
from collections.abc import Iterable

import libcst as cst

from accel_lint.core.finding import Edit
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.exposure import is_taken_from
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import small_statements, string

_BLANK_LINES = re.compile(r"(?:[ \t]*\n){1,2}")


def removals(module: Module, released: Iterable[str]) -> list[Edit]:
    tree, unused = module.tree, dict[cst.CSTNode | None, list[cst.ImportAlias]]()
    for word in () if module.source.path.endswith("__init__.py") else sorted(released):
        for name in tree.names(word, tree.root):
            binding = scopes.binding_at(module, name) if scopes.is_variable(module, name) else None
            if binding and type(binding.node) is cst.ImportAlias and not _is_used(module, name):
                unused.setdefault(tree.parent(binding.node), []).append(binding.node)
    statements = (each for each in unused if isinstance(each, cst.Import | cst.ImportFrom))
    return [edit for statement in statements for edit in _without(module, statement, unused[statement])]


def _is_used(module: Module, name: cst.Name) -> bool:
    scope = scopes.owner(module, scopes.scope_of(module, name), name.value)
    if any(scopes.is_read(module, each) for each in module.tree.names(name.value, scope)):
        return True
    # `__all__`, a quoted annotation, or another module that imports the name from here.
    strings = module.select(cst.SimpleString, name.value)
    quoted = any(
        string(each) == name.value or (scopes.is_annotation(module, each) and name.value in each.value)
        for each in strings
    )
    return quoted or (scope is module.tree.root and is_taken_from(module, name.value))


def _only_provides(module: Module, attempt: cst.Try, statement: cst.Import | cst.ImportFrom) -> bool:
    """Whether a `try` at the top level holds nothing but this import, and stand-ins for the same names."""
    tree = module.tree
    if tree.parent(attempt) is not tree.root or attempt.orelse or attempt.finalbody:
        return False
    if tree.body(attempt.body) != [tree.parent(statement)] or isinstance(statement.names, cst.ImportStar):
        return False
    words = (each.evaluated_alias or each.evaluated_name for each in statement.names)
    standing_in = {tree.statement(each.node) for word in words for each in scopes.bindings_in(module, tree.root, word)}
    instead = (each for handler in attempt.handlers for each in tree.body(handler.body))
    return all(each in standing_in or type(small_statements(each)[0]) is cst.Pass for each in instead)


def _without(module: Module, statement: cst.Import | cst.ImportFrom, gone: list[cst.ImportAlias]) -> list[Edit]:
    tree, text = module.tree, module.source.text
    assert not isinstance(statement.names, cst.ImportStar)
    start, end = tree.span(statement)
    line = module.source.line_at(start).start, module.source.line_at(end).end
    if "#" in text[line[0] : line[1]] and ("noqa" in text[line[0] : line[1]] or "#" in text[start:end]):
        return []
    if kept := [tree.code(alias).rstrip(", \n") for alias in statement.names if alias not in gone]:
        first, last = tree.span(statement.names[0]), tree.span(statement.names[-1])
        separator = f",\n{module.outline.indent_at(first.start)}" if "\n" in text[start : first.start] else ", "
        return [Edit(first.start, last.end - (text[last.end - 1] == ","), separator.join(kept))]
    holder = tree.parent(statement)
    block = holder and tree.parent(holder)
    alone = type(holder) is cst.SimpleStatementLine and len(holder.body) == 1
    attempt = block and tree.parent(block)
    if alone and type(attempt) is cst.Try and _only_provides(module, attempt, statement):
        start, end = tree.span(attempt)
        start, end = module.source.line_at(start).start, module.source.line_at(end).end
        if comments := [text[first:last] for first, last in module.comments() if start <= first < end]:
            return [Edit(start, end, "\n".join(comments))]
        after = _BLANK_LINES.match(text, end)
        return [Edit(start, after.end() if after else end, "")]
    if not alone or not block or (block is not tree.root and len(tree.statement_spans(block)) == 1):
        return [Edit(start, end, "pass")]
    if comment := text[end : line[1]].strip():
        return [Edit(start, line[1], comment)]
    end = min(line[1] + 1, len(text))
    if line[0] == 0:
        end = len(text) - len(text[end:].lstrip("\n"))
    elif text.endswith("\n\n", 0, line[0]) and text.startswith("\n", end):
        end += 1  # it was a group of its own
    return [Edit(line[0], end, "")]
