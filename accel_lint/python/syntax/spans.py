"""Offsets of LibCST nodes, found by matching the tokens that they print against the text they came from.

This is several times faster than `PositionProvider`, and right even where LibCST does not keep whitespace.
"""

from typing import Any

import libcst as cst
from libcst._nodes.internal import CodegenState

from accel_lint.core.finding import Span
from accel_lint.core.recursion import room_to_recurse


class Spans(CodegenState):
    def __init__(self, root: cst.CSTNode, text: str, shifts: list[tuple[int, int]]) -> None:
        """`shifts` has each offset in `text` from which on another number must be added to reach the file's."""
        super().__init__(default_indent="", default_newline="\n")
        self._text, self._shifts, self._cursor = text, shifts, 0
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._open: list[int] = []
        self._syntactic: list[tuple[cst.CSTNode, int]] = []
        self._outer: dict[int, tuple[int, int]] = {}
        self._inner: dict[int, tuple[int, int]] = {}
        with room_to_recurse():
            root._codegen(self)

    def of(self, node: cst.CSTNode, with_parentheses: bool) -> Span:
        inner = not with_parentheses and getattr(node, "lpar", None) and self._inner.get(id(node))
        first, last = inner or self._outer[id(node)]
        end = self._in_file(self._ends[last - 1] if last else 0)
        return Span(self._in_file(self._starts[first]) if first < last else end, end)

    def _in_file(self, offset: int) -> int:
        for start, shift in reversed(self._shifts):
            if offset >= start:
                return offset + shift
        return offset

    def add_token(self, value: str) -> None:
        if token := value.strip(" \t\f\n\\"):
            start = self._text.index(token, self._cursor)
            self._cursor = start + len(token)
            if token[0] != "#":
                self._starts.append(start)
                self._ends.append(self._cursor)

    def add_indent_tokens(self) -> None:
        pass

    def before_codegen(self, node: cst.CSTNode) -> None:
        self._open.append(len(self._starts))

    def after_codegen(self, node: cst.CSTNode) -> None:
        self._outer[id(node)] = self._open.pop(), len(self._starts)

    def record_syntactic_position(self, node: cst.CSTNode, **_: object) -> Any:
        self._syntactic.append((node, len(self._starts)))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        node, first = self._syntactic.pop()
        self._inner[id(node)] = first, len(self._starts)
