"""The statements of a file as ranges of text, before any of them is parsed."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.core.lexing import PYTHON_DEFINITION
from accel_lint.python.syntax.outline import Outline

_COMPOUND = re.compile(r"(?:async\s+)?(?:if|for|while|try|with)\b")
_CODE = re.compile(r"\S")
_PLACEHOLDER = "pass"
_SMALLEST_HOLLOW_BLOCK = 120  # below this a parse of its own costs more than it can save


class Body:
    """A block that is left out when the statement that owns it is parsed."""

    def __init__(self, outline: Outline, span: Span, owner: "Slot | None", clause: int = 0) -> None:
        self.outline, self.span, self.owner, self.clause = outline, span, owner, clause
        self._slots: dict[int, Slot] = {}

    @cached_property
    def spans(self) -> list[Span]:
        return self.outline.statements(*self.span)

    @cached_property
    def parts(self) -> tuple[dict[str, list[int]], list[Span]]:
        """The positions of its functions and classes by name, and the ranges that have its other statements."""
        masked, follows_definition = self.outline.masked, True
        definitions: dict[str, list[int]] = {}
        rest: list[Span] = []
        for index, span in enumerate(self.spans):
            header = PYTHON_DEFINITION.match(masked, span.start)
            name = header[1] if header else self.slot(index).name if masked[span.start] == "@" else None
            if name:
                definitions.setdefault(name, []).append(index)
            elif follows_definition:
                rest.append(span)
            else:
                rest[-1] = Span(rest[-1].start, span.end)
            follows_definition = bool(name)
        return definitions, rest

    def slot(self, index: int) -> "Slot":
        if index not in self._slots:
            self._slots[index] = Slot(self.outline, self.spans[index], self)
        return self._slots[index]

    def close(self) -> None:
        """Break the cycles with its statements, which would keep the file's text alive."""
        for slot in self._slots.values():
            while slot.hollow:
                slot.hollow.pop().close()
        self._slots.clear()

    def slot_at(self, offset: int) -> "Slot":
        return self.slot(max(bisect_right(self.spans, (offset + 1, 0)) - 1, 0))


class Slot:
    """One statement of a body."""

    def __init__(self, outline: Outline, span: Span, body: Body) -> None:
        self.span, self.body = span, body
        self.name: str | None = None
        """Of the function or class that it defines."""
        self.is_function = False
        self.hollow: list[Body] = []
        at, masked = span.start, outline.masked
        while masked[at] == "@" and (following := _CODE.search(masked, outline.logical_line(at).end, span.end)):
            at = following.start()
        if definition := PYTHON_DEFINITION.match(masked, at):
            self.name, self.is_function = definition[1], not definition[0].startswith("class")
            self._leave_out(outline, Span(at, span.end), 0, 0)
        elif span.end - span.start > _SMALLEST_HOLLOW_BLOCK and _COMPOUND.match(masked, at):
            for index, clause in enumerate(outline.statements(*span, split_clauses=True)):
                self._leave_out(outline, clause, index, _SMALLEST_HOLLOW_BLOCK)

    def excerpt(self, whole: str) -> "Excerpt":
        """From the file's text, or from its mask."""
        outline, (start, end) = self.body.outline, self.span
        indent = outline.indent_at(start)
        first = self.hollow[0].span if self.hollow else (end, end)
        # A single line is much cheaper to parse outside a block.
        is_wrapped = bool(indent) and (first[1] != end or whole.find("\n", start, first[0]) >= 0)
        text = f"if 1:\n{indent}" if is_wrapped else ""
        shifts = [(0, start - len(text))]
        for body in self.hollow:
            text += f"{whole[start : body.span.start]}\n{indent} {_PLACEHOLDER}"
            start = body.span.end
            shifts.append((len(text), start - len(text)))
        return Excerpt(f"{text}{whole[start:end]}\n", shifts, is_wrapped)

    def _leave_out(self, outline: Outline, clause: Span, index: int, least: int) -> None:
        header_end = outline.logical_line(clause.start).end
        if clause.end - header_end > least:
            self.hollow.append(Body(outline, Span(header_end, clause.end), self, index))

    def body_at(self, offset: int) -> Body | None:
        for body in self.hollow:
            if body.span.start <= offset < body.span.end:
                return body
        return None


class Excerpt(NamedTuple):
    """What is parsed of a statement: its text, with a placeholder for each block that is left out."""

    text: str
    shifts: list[tuple[int, int]]
    """Each offset in `text` from which on another number must be added to reach the file's."""
    is_wrapped: bool
    """Whether it stands in an `if 1:`, for the sake of its indent."""
