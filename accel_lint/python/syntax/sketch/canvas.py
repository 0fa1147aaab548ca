"""Makes bare nodes, and notes where each one stands."""

import ast
from typing import Any

import libcst as cst

from accel_lint.python.syntax.outline import Outline

Node = Any
"""A LibCST node whose fields are being set."""
SPAN_BASE = 1 << 32
"""A span is kept as `start * SPAN_BASE + end`: there are millions, and a pair takes four times the memory."""
put = object.__setattr__
_new = object.__new__


class TooRareError(Exception):
    """The statement has a form that is left to LibCST."""


class Canvas:
    def __init__(self, outline: Outline, lines: list[str], shifts: list[tuple[int, int]]) -> None:
        self.text, self.masked, self.lines = outline.text, outline.masked, lines
        self.rows = rows = [0]
        """By `lineno`, what must be added to a column to reach the file's offset. A placeholder ends with its block."""
        at, shift, later = 0, shifts[0][1], shifts[:0:-1]
        for line in lines:
            end = at + len(line)
            if later and later[-1][0] <= end:
                shift = later.pop()[1]
            rows.append(at + shift)
            at = end + 1
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        """Outer nodes come first."""
        self.spans: dict[cst.CSTNode, int] = {}
        """Only of the nodes for which that comes cheaply."""

    def start(self, source: Any) -> int:
        return self.rows[source.lineno] + source.col_offset  # type: ignore[no-any-return]

    def end(self, source: Any) -> int:
        return self.rows[source.end_lineno] + source.end_col_offset  # type: ignore[no-any-return]

    def unplaced(self, kind: type, parent: Node) -> Node:
        node: Node = _new(kind)
        self.parents[node] = parent
        return node

    def between(self, kind: type, parent: Node, start: int, end: int) -> Node:
        node: Node = _new(kind)
        self.parents[node] = parent
        self.spans[node] = start * SPAN_BASE + end
        return node

    def placed(self, kind: type, parent: Node, source: Any) -> Node:
        node: Node = _new(kind)
        rows = self.rows
        self.parents[node] = parent
        start = rows[source.lineno] + source.col_offset
        self.spans[node] = start * SPAN_BASE + rows[source.end_lineno] + source.end_col_offset
        return node

    def word(self, word: str, parent: Node, start: int) -> Node:
        node = _new(cst.Name)
        put(node, "value", word)
        self.parents[node] = parent
        self.spans[node] = start * SPAN_BASE + start + len(word)
        return node

    def unplaced_word(self, word: str, parent: Node) -> Node:
        put(node := self.unplaced(cst.Name, parent), "value", word)
        return node

    def is_bracketed(self, source: ast.expr | ast.stmt) -> bool:
        return self.masked[self.start(source)] == "("
