"""Valid Python that LibCST refuses, made readable without moving the rest of the file."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate

import libcst as cst

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Span
from accel_lint.core.lexing import PYTHON_COMMENT_OR_STRING
from accel_lint.project.index import parse_whole
from accel_lint.python.syntax.parsing import parse

_LONE_CONTINUATION = re.compile(rf"{PYTHON_COMMENT_OR_STRING}|^(?P<indent>[ \t]*)\\$", re.MULTILINE)


def readable_part(text: str) -> tuple[str, list[UnreadableError]] | None:
    """A text of the same length, and an error for each statement that it lacks. None if Python refuses it too."""
    text = _LONE_CONTINUATION.sub(lambda found: found[0] if found["indent"] is None else f"{found['indent']} ", text)
    if (module := parse_whole(text)) is None:
        return None
    reader = _Reader(text)
    for node in ast.walk(module):
        if isinstance(node, ast.AnnAssign):
            reader.drop_brackets(node)
    for statement in module.body:
        reader.make_readable(statement)
    return reader.text, reader.errors


def _inner_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _inner_statements(child)


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.errors: list[UnreadableError] = []
        self._lines = text.split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    def _offset(self, row: int, in_bytes: int) -> int:
        return self._starts[row - 1] + len(self._lines[row - 1].encode()[:in_bytes].decode())

    def _span(self, node: ast.stmt | ast.expr) -> Span:
        start = self._offset(node.lineno, node.col_offset)
        if decorators := getattr(node, "decorator_list", None):
            start = self.text.rindex("@", 0, self._span(decorators[0]).start)
        return Span(start, self._offset(node.end_lineno or 1, node.end_col_offset or 0))

    def _put(self, span: Span, code: str) -> None:
        """Findings are placed by the file's own lines, so these need not be kept."""
        self.text = self.text[: span.start] + code.ljust(span.end - span.start) + self.text[span.end :]

    def drop_brackets(self, statement: ast.AnnAssign) -> None:
        """`(name): int`"""
        start, target = self._span(statement).start, self._span(statement.target)
        if start < target.start and (colon := re.compile(r"(?:[\s)\\]|#.*)*:").match(self.text, target.end)):
            self._put(Span(start, colon.end() - 1), self.text[target.start : target.end])

    def _error_in(self, span: Span) -> UnreadableError | None:
        before = self.text[self.text.rfind("\n", 0, span.start) + 1 : span.start]
        indent = before if before.isspace() else ""
        try:
            parse(
                f"if 1:\n{indent}" * bool(indent) + self.text[span.start : span.end] + "\n",
                span.start,
                cst.parse_module,
            )
        except UnreadableError as error:
            return error
        return None

    def make_readable(self, statement: ast.stmt) -> None:
        """Blank the smallest statements that LibCST refuses."""
        span = self._span(statement)
        is_clause = type(statement) is ast.If and self.text.startswith("elif", span.start)
        if is_clause or self._error_in(span):
            for inner in _inner_statements(statement):
                self.make_readable(inner)
            if not is_clause and (error := self._error_in(span)):
                self._put(span, "0")
                self.errors.append(UnreadableError(f"this statement is not checked: {error}", span.start))
