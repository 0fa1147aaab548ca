"""Positions and edits as an editor counts them."""

import re
from difflib import SequenceMatcher

from lsprotocol import types

from accel_lint.core.finding import Position

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # str.splitlines would also break at a form feed


class EditorText:
    def __init__(self, text: str, position_encoding: str) -> None:
        self._lines = _LINE.findall(text)
        self._codec, self._unit = _CODECS[position_encoding]

    def position(self, position: Position) -> types.Position:
        line = self._lines[position.row - 1] if position.row <= len(self._lines) else ""
        before = line[: position.column - 1 + (position.row == 1 and line.startswith("\ufeff"))]
        return types.Position(position.row - 1, len(before.encode(self._codec, "surrogatepass")) // self._unit)

    def _start_of(self, index: int) -> types.Position:
        if index == len(self._lines) > 0 and not self._lines[-1].endswith(("\r", "\n")):
            return self.position(Position(index, len(self._lines[-1]) + 1))
        return types.Position(index, 0)

    def edits_to(self, text: str) -> list[types.TextEdit]:
        """Only the lines that differ are replaced, so the cursor and folds elsewhere stay."""
        lines = _LINE.findall(text)
        return [
            types.TextEdit(types.Range(self._start_of(start), self._start_of(end)), "".join(lines[first:last]))
            for step, start, end, first, last in SequenceMatcher(None, self._lines, lines).get_opcodes()
            if step != "equal"
        ]
