"""Where the code cells stand in a notebook's JSON, so that one can be replaced and every other byte kept."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Span

_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_LITERAL = re.compile(r'"(?:[^"\\]|\\.)*"')
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_CHARACTER = re.compile(f"{_ESCAPE.pattern}|.")


@dataclass(frozen=True)
class StoredCell:
    number: int
    """Counted from 1 over cells of every type."""
    code: str
    start: int
    json: str
    """The cell's `source` as the file spells it, from `start`: a string, or a list of lines."""

    def json_for(self, code: str) -> str:
        """`code`, written in the style of `json`."""
        literals = list(_LITERAL.finditer(self.json))
        escapes = {ord(json.loads(f'"{each}"')): each for each in _ESCAPE.findall(self.json) if each[1] in "u/"}
        known = {json.loads(literal[0]): literal[0] for literal in literals}

        def spelt(text: str) -> str:
            pieces = (escapes.get(ord(each)) or json.dumps(each, ensure_ascii=False)[1:-1] for each in text)
            return known.get(text) or f'"{"".join(pieces)}"'

        if not self.json.startswith("["):
            return spelt(code)
        lines = re.findall(r".*\n|.+", code)
        if not lines:
            return "[]"
        opening, closing = self.json[: literals[0].start()], self.json[literals[-1].end() :]
        separator = self.json[literals[0].end() : literals[1].start()] if literals[1:] else "," + opening[1:]
        return opening + separator.join(map(spelt, lines)) + closing

    def offset_in_file(self, offset: int) -> int:
        """Where the character at `offset` of `code` is written."""
        end = 0
        for literal in _LITERAL.finditer(self.json):
            for character in _CHARACTER.finditer(self.json, literal.start() + 1, literal.end() - 1):
                if offset == 0:
                    return self.start + character.start()
                offset, end = offset - 1, character.end()
        return self.start + end


def _values(text: str, start: int) -> Iterator[tuple[Any, Span]]:
    """The items of the array at `start`, or an object's keys and values in turn. `text` is known to be JSON."""
    end = start + 1
    while True:
        gap = _BETWEEN_VALUES.match(text, end)
        start = gap.end() if gap else end
        if text[start] in "]}":
            return
        value, end = _DECODER.raw_decode(text, start)
        yield value, Span(start, end)


def _member(text: str, start: int, key: str) -> Span:
    values = _values(text, start)
    return {name: span for (name, _), (_, span) in zip(values, values, strict=True)}[key]


def _is_python(metadata: Any) -> bool:
    language = metadata.get("kernelspec", {}).get("language") or metadata.get("language_info", {}).get("name")
    return "python" in (language or "python").lower()


def code_cells(text: str) -> list[StoredCell]:
    """The Python cells that have any code."""
    if not text.strip():
        return []  # editors start a notebook as an empty file
    try:
        notebook = json.loads(text)
        if "worksheets" in notebook:
            raise UnreadableError("the notebook is older than format 4: open it in Jupyter and save it")
        if not _is_python(notebook.get("metadata") or {}):
            return []
        if not isinstance(notebook["cells"], list):
            raise TypeError
        cells = []
        for number, (cell, span) in enumerate(_values(text, _member(text, text.index("{"), "cells").start), 1):
            language = (cell.get("metadata") or {}).get("vscode", {}).get("languageId", "python")
            if cell["cell_type"] == "code" and language == "python" and (code := "".join(cell["source"])):
                start, end = _member(text, span.start, "source")
                cells.append(StoredCell(number, code, start, text[start:end]))
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"the notebook is not valid JSON: {error}") from None
    except (AttributeError, LookupError, TypeError):
        raise UnreadableError("this is not a notebook: it needs `cells`, each with `cell_type` and `source`") from None
    return cells
