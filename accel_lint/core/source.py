"""A file's text, positions in it, and the bytes that result from editing it."""

import io
import re
import tokenize
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import accumulate

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Edit, Position, Span

MAX_BYTES = 8 * 1024 * 1024
_LINE_END = re.compile(r"\r\n|\r|\n")
_BOM = "\ufeff"
# `pip freeze >` writes UTF-16 in Windows PowerShell, and pip and conda read it.
_UTF_16 = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


def size_limit(path: str) -> int:
    return 16 * MAX_BYTES if path.endswith(".ipynb") else MAX_BYTES  # a notebook is mostly outputs


def check_plain_text(path: str, data: bytes, is_utf_16: bool = False) -> None:
    if len(data) > size_limit(path):
        raise UnreadableError(f"the file is over the size limit of {size_limit(path) // 2**20} MiB")
    if b"\0" in data and not is_utf_16:
        raise UnreadableError("the file has NUL bytes: it is binary, or UTF-16 that needs saving as UTF-8")


def _declared_encoding(path: str, data: bytes) -> str:
    with suppress(SyntaxError):
        if path.endswith(".py") and not data.startswith(_BOM.encode()):
            return tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    return "utf-8"


def as_bytes(path: str, text: str) -> bytes:
    """`text` as it would be saved, which a coding cookie decides."""
    data = text.encode(errors="surrogatepass")
    with suppress(UnicodeError, LookupError):
        return text.encode(_declared_encoding(path, data), "surrogateescape")
    return _BOM.encode() + data  # it cannot be saved as declared; a BOM makes that an error, not garbled text


def as_text(path: str, data: bytes) -> str:
    return data.decode(_declared_encoding(path, data), "surrogateescape")


class Source:
    """`text` has no BOM and ends its lines in "\\n"; `edited` gives the file's own bytes back."""

    is_notebook = False
    magics: Sequence[Span] = ()
    """In a notebook, what `text` leaves out of `written`: each magic, shell line and shell cell."""

    def __init__(self, path: str, data: bytes, kind: str) -> None:
        self.path = path
        self.kind = kind
        utf_16 = _UTF_16.get(data[:2]) if kind in ("requirements", "text", "yaml", "json", "ini") else None
        check_plain_text(path, data, bool(utf_16))
        # Compilers and shells take any bytes, so only Python files can be badly encoded.
        self._errors = "strict" if kind == "python" or utf_16 else "surrogateescape"
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0] if kind == "python" else "utf-8"
            self._encoding = utf_16 or encoding
            decoded = data.decode(self._encoding, self._errors)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise UnreadableError(f"cannot decode the file: {error}") from None
        self._raw = decoded.removeprefix(_BOM)
        self._bom = _BOM * (len(decoded) - len(self._raw))
        self.text = _LINE_END.sub("\n", self._raw) if "\r" in self._raw else self._raw
        self.written = self.text
        """`text` as its author sees it, at the same offsets: in a notebook, with the magics."""

    def read_as(self, text: str) -> "Source":
        """With a stand-in of the same length for `text`."""
        stand_in = copy(self)
        stand_in.text = text
        return stand_in

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.written.split("\n")), initial=0))

    def row_in_text(self, offset: int) -> int:
        """As the index counts rows. In a notebook `position` counts by cell, and a continued magic as several."""
        return 1 + self.text.count("\n", 0, offset)

    def position(self, offset: int) -> Position:
        row = bisect_right(self._line_starts, offset)
        return Position(row, offset - self._line_starts[row - 1] + 1)

    def position_in_file(self, offset: int) -> Position:
        """For tools that know nothing of cells: in a notebook, the position in its JSON."""
        return self.position(offset)

    def offset(self, row: int, column: int = 1) -> int:
        """Of a row as the index counts them, kept within the text."""
        start = self._line_starts[max(0, min(row, len(self._line_starts)) - 1)]
        return min(start + max(column, 1) - 1, len(self.text))

    def line_at(self, offset: int) -> Span:
        """The line that holds `offset`, without its line end."""
        end = self.text.find("\n", offset)
        return Span(self.text.rfind("\n", 0, offset) + 1, len(self.text) if end < 0 else end)

    def obstacle(self, edits: Sequence[Edit]) -> str | None:
        """Why the edits of one fix cannot be made in this kind of file, if so."""
        return None

    def edited(self, edits: Sequence[Edit]) -> bytes:
        """The file after `edits`, which are in order and do not overlap."""
        pieces, done = [self._bom], 0
        for edit in edits:
            start, end = self.raw_offset(edit.start), self.raw_offset(edit.end)
            pieces += self._raw[done:start], self.with_line_ends(edit)
            done = end
        pieces.append(self._raw[done:])
        return "".join(pieces).encode(self._encoding, self._errors)

    def with_line_ends(self, edit: Edit) -> str:
        """The edit's content, with the line ends that the file has at that place."""
        if "\n" not in edit.content or "\r" not in self._raw:
            return edit.content
        start, end = self.raw_offset(edit.start), self.raw_offset(edit.end)
        nearest = _LINE_END.search(self._raw, start) or _LINE_END.search(self._raw)
        usual = nearest[0] if nearest else "\n"
        replaced = self._raw[start:end]
        # A line that is only indented keeps its own ending.
        kept = dict(zip(map(str.strip, _LINE_END.split(replaced)), _LINE_END.findall(replaced), strict=False))
        *lines, last = edit.content.split("\n")
        return "".join(line + kept.get(line.strip(), usual) for line in lines) + last

    @cached_property
    def _two_character_line_ends(self) -> list[int]:
        return [match.start() - index for index, match in enumerate(re.finditer("\r\n", self._raw))]

    def raw_offset(self, offset: int) -> int:
        return offset + bisect_left(self._two_character_line_ends, offset)
