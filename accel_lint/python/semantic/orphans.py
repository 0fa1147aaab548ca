"""Drop imports, and flags for CUDA, whose last use a fix has removed."""

import re
from collections.abc import Iterable, Iterator, Sequence

import libcst as cst

from accel_lint.core.finding import Edit
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.environment import changes_environment
from accel_lint.python.semantic.exposure import is_exported, is_taken_from
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import dotted, is_constant, small_statements, string

_PROBES = {"torch.cuda.is_available", "torch.cuda.device_count"}
_BLANK_LINES = re.compile(r"(?:[ \t]*\n){1,2}")


def released_at(module: Module, node: cst.CSTNode, words: Iterable[str]) -> Iterator[str]:
    """Each name as a global, and as `function.name` for the functions around, which may import it themselves."""
    around = [f"{each.name.value}." for _, each in module.tree.lineage(node) if type(each) is cst.FunctionDef]
    return (prefix + word for word in words for prefix in ("", *around))


def removals(module: Module, released: Iterable[str]) -> list[Edit]:
    words = set() if module.source.path.endswith("__init__.py") else set(released)
    flags = [each for each in _bindings(module, words) if _is_lone_flag(module, each) and not _is_used(module, each)]
    gone = [each.node for each in flags]
    for flag in gone:
        words.update(released_at(module, flag, (name.value for name in module.tree.descendants(flag, cst.Name))))
    unused = dict[cst.CSTNode | None, list[cst.ImportAlias]]()
    for binding in _bindings(module, words):
        if type(binding.node) is cst.ImportAlias and not _is_used(module, binding, gone):
            unused.setdefault(module.tree.parent(binding.node), []).append(binding.node)
    statements = [each for each in unused if isinstance(each, cst.Import | cst.ImportFrom)]
    going = [*gone, *statements]
    edits = [edit for statement in statements for edit in _without(module, statement, unused[statement], going)]
    return _apart(edits + [_without_statement(module, each, going) for each in gone])


def _apart(edits: list[Edit]) -> list[Edit]:
    """Two lines that go may both take the blank line between them."""
    ordered = sorted(edits)
    ends = [0, *(each.end for each in ordered)]
    return [each._replace(start=max(each.start, end)) for each, end in zip(ordered, ends, strict=False)]


def _bindings(module: Module, words: set[str]) -> Iterator[scopes.Binding]:
    names = (name for word in sorted(words) if "." not in word for name in module.tree.names(word, module.tree.root))
    for name in (each for each in names if scopes.is_variable(module, each)):
        function = module.tree.enclosing(name, cst.FunctionDef)
        if (binding := scopes.binding_at(module, name)) and (
            not function or f"{function.name.value}.{name.value}" in words
        ):
            yield binding


def _is_lone_flag(module: Module, binding: scopes.Binding) -> bool:
    """As `use_cuda = torch.cuda.is_available()`, where no code outside the project can read it."""
    target, statement, value = binding
    if type(statement) is not cst.Assign or len(statement.targets) > 1 or type(target) is not cst.Name or not value:
        return False
    asked = {callee(module, each) for each in module.tree.descendants(value, cst.Call)}
    read = [each for each in module.tree.descendants(value, cst.Name) if scopes.is_read(module, each)]
    if not asked or not asked <= _PROBES or not all(is_constant(each) or qualified(module, each) for each in read):
        return False
    scope = scopes.owner(module, scopes.scope_of(module, target), target.value)
    is_seen = is_exported(module, target.value) if scope is module.tree.root else type(scope) is cst.ClassDef
    # The probe settles which devices are visible, so what is set after it would come to count.
    near: list[cst.CSTNode] = module.tree.nodes_near(module.offsets_of("_VISIBLE_DEVICES"), (cst.Assign, cst.Call))
    later = (each for each in near if module.span(each) > module.span(statement))
    return not is_seen and not any(changes_environment(module, each) for each in later)


def _is_used(module: Module, binding: scopes.Binding, gone: Sequence[cst.CSTNode] = ()) -> bool:
    name = cst.ensure_type(binding.target, cst.Name)
    scope = scopes.owner(module, scopes.scope_of(module, name), name.value)
    reads = (each for each in module.tree.names(name.value, scope) if scopes.is_read(module, each))
    if any(not any(module.tree.contains(statement, each) for statement in gone) for each in reads):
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
    tried = [small for each in tree.body(attempt.body) for small in small_statements(each)]
    if tried != [statement] or isinstance(statement.names, cst.ImportStar):
        return False
    words = (each.evaluated_alias or each.evaluated_name for each in statement.names)
    standing_in = {tree.statement(each.node) for word in words for each in scopes.bindings_in(module, tree.root, word)}
    instead = (each for handler in attempt.handlers for each in tree.body(handler.body))
    return all(each in standing_in or type(small_statements(each)[0]) is cst.Pass for each in instead)


def _without(
    module: Module, statement: cst.Import | cst.ImportFrom, gone: list[cst.ImportAlias], going: list[cst.CSTNode]
) -> list[Edit]:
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
    attempt = tree.enclosing(statement, cst.Try)
    if attempt and _only_provides(module, attempt, statement):
        start, end = tree.span(attempt)
        start, end = module.source.line_at(start).start, module.source.line_at(end).end
        if comments := [text[first:last] for first, last in module.comments() if start <= first < end]:
            return [Edit(start, end, "\n".join(comments))]
        after = _BLANK_LINES.match(text, end)
        return [Edit(start, after.end() if after else end, "")]
    return [_without_statement(module, statement, going)]


def _without_statement(module: Module, statement: cst.CSTNode, going: list[cst.CSTNode]) -> Edit:
    """`going` are all the statements that lose a name, so that the last of a block's can stay as a `pass`."""
    tree, text = module.tree, module.source.text
    start, end = tree.span(statement)
    line = module.source.line_at(start).start, module.source.line_at(end).end
    holder = statement if type(statement) is cst.If else tree.parent(statement)
    block = holder and tree.parent(holder)
    alone = holder is statement or (type(holder) is cst.SimpleStatementLine and len(holder.body) == 1)
    if not alone or not block:
        return Edit(start, start + len(text[start:end].rstrip("; \t")), "pass")
    if block is not tree.root and tree.body(block)[-1] is holder and not _keeps_a_statement(module, block, going):
        branch = tree.parent(block)
        is_idle = type(branch) is cst.If and _does_nothing_else(module, branch, going)
        return _without_statement(module, branch, going) if branch and is_idle else Edit(start, end, "pass")
    if comment := text[end : line[1]].strip():
        return Edit(start, line[1], comment)
    end = min(line[1] + 1, len(text))
    if line[0] == 0:
        end = len(text) - len(text[end:].lstrip("\n"))
    elif text.endswith("\n\n", 0, line[0]) and text.startswith("\n", end):
        end += 1  # it was a group of its own
    return Edit(line[0], end, "")


def _keeps_a_statement(module: Module, block: cst.CSTNode, going: list[cst.CSTNode]) -> bool:
    """Not counting an `if` of one statement that goes, which may go with it."""

    def may_go(statement: cst.CSTNode) -> bool:
        inner = module.tree.body(statement.body) if type(statement) is cst.If else [statement]
        return len(inner) == 1 and small_statements(inner[0])[0] in going

    return not all(map(may_go, module.tree.body(block)))


def _does_nothing_else(module: Module, branch: cst.If, going: list[cst.CSTNode]) -> bool:
    """Than run one statement, in a block that does not need it."""
    block, (start, end) = module.tree.parent(branch), module.span(branch)
    if branch.orelse or type(block) is cst.If or not dotted(branch.test) or len(module.tree.body(branch.body)) > 1:
        return False
    has_comment = any(start <= at < module.source.line_at(end).end for at, _ in module.comments())
    return not has_comment and block is not None and _keeps_a_statement(module, block, going)
