"""A notebook's code cells as one text, and edits of that text as a new notebook."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Edit, Position, Span, in_order
from accel_lint.core.source import MAX_BYTES, Source, check_plain_text
from accel_lint.notebook.layout import StoredCell, code_cells
from accel_lint.notebook.magics import Magic, as_comments, is_shell_cell, neutralised, parses, python_start

_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]")
# The empty line keeps the end of a cell apart from the start of the next, so an insertion belongs to one of them.
_AFTER_CELL = "\n\n"


class _Cell:
    def __init__(self, stored: StoredCell, source: Source, skipped: int, shares_names: bool, start: int) -> None:
        self.stored = stored
        self.source = source
        self.skipped = skipped
        """The length of the `%%` lines at the top, which are not part of the joined text."""
        self.shares_names = shares_names
        self.written = source.text[skipped:]
        self.is_shell = is_shell_cell(self.written)
        self.python, self.magics = neutralised(self.written)
        if self.is_shell:
            whole = Span(0, len(self.written))
            self.python, self.magics = as_comments(self.written), [Magic(whole, whole)]
        self.lead_in = "if 1:\n" if _INDENTED.match(self.python) else ""  # IPython lets a cell begin indented
        self.start = start + len(self.lead_in)
        self.end = self.start + len(self.python)

    def own_offset(self, offset: int) -> int:
        return min(max(offset, self.start), self.end) - self.start + self.skipped


class Notebook(Source):
    is_notebook = True

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.kind = path, "python"
        check_plain_text(path, data)
        try:
            self._json = data.decode()
        except UnicodeError as error:
            raise UnreadableError(f"cannot decode the notebook, which must be UTF-8: {error}") from None
        self._cells: list[_Cell] = []
        start = 0
        for stored in code_cells(self._json.replace("\ufeff", " ", self._json.startswith("\ufeff"))):
            source = Source("cell", stored.code.encode(errors="surrogatepass"), "text")
            if python := (0, True) if is_shell_cell(source.text) else python_start(source.text):
                self._cells.append(_Cell(stored, source, *python, start))
                start = self._cells[-1].end + len(_AFTER_CELL)
        if start > MAX_BYTES:
            raise UnreadableError(f"the notebook's code is over the size limit of {MAX_BYTES // 2**20} MiB")
        self.text = "".join(cell.lead_in + cell.python + _AFTER_CELL for cell in self._cells)
        self.written = "".join(cell.lead_in + cell.written + _AFTER_CELL for cell in self._cells)
        self.magics = [
            Span(cell.start + each.replaced.start, cell.start + each.replaced.end)
            for cell in self._cells
            for each in cell.magics
        ]

    @cached_property
    def _line_starts(self) -> list[int]:
        """As Python and the index count rows, to whom a continued magic is one."""
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def _cell_at(self, offset: int) -> _Cell:
        return self._cells[bisect_right(self._cells, offset, key=lambda cell: cell.start - len(cell.lead_in)) - 1]

    def position(self, offset: int) -> Position:
        if not self._cells:
            return Position(1, 1)
        cell = self._cell_at(offset)
        return cell.source.position(cell.own_offset(offset))._replace(cell=cell.stored.number)

    def position_in_file(self, offset: int) -> Position:
        if not self._cells:
            return Position(1, 1)
        cell = self._cell_at(offset)
        at = cell.stored.offset_in_file(cell.source.raw_offset(cell.own_offset(offset)))
        return Position(self._json.count("\n", 0, at) + 1, at - self._json.rfind("\n", 0, at))

    def _out_of_shell(self, edit: Edit) -> Edit:
        """Python sees comments in a shell cell. Lines that it puts among them belong to the next cell of Python."""
        if edit.start == edit.end and "\n" in edit.content and self._cell_at(edit.start).is_shell:
            start = next((each.start for each in self._cells if each.start > edit.start and not each.is_shell), None)
            return edit if start is None else edit._replace(start=start, end=start, content=edit.content.lstrip("\n"))
        return edit

    def _by_cell(self, edits: Sequence[Edit]) -> dict[_Cell, list[Edit]]:
        by_cell: dict[_Cell, list[Edit]] = defaultdict(list)
        for edit in in_order(list(map(self._out_of_shell, edits))):
            by_cell[self._cell_at(edit.start)].append(edit)
        return by_cell

    def obstacle(self, edits: Sequence[Edit]) -> str | None:
        for cell, own in self._by_cell(edits).items():
            if obstacle := next(filter(None, (self._obstacle_to(cell, edit) for edit in own)), None):
                return obstacle
            # A block that opens in one cell and goes on in the next is valid only in the joined text.
            python = neutralised(self._code_after(cell, own).replace("\r\n", "\n")[cell.skipped :])[0]
            if not cell.is_shell and parses(cell.lead_in + cell.python) and not parses(cell.lead_in + python):
                return "the rewrite would span notebook cells"
        return None

    def _obstacle_to(self, cell: _Cell, edit: Edit) -> str | None:
        if edit.end > cell.end + len(_AFTER_CELL):
            return "the rewrite would span notebook cells"
        if cell.lead_in and (edit.start < cell.start or "\n" in edit.content):
            return "the notebook cell begins indented"
        if edit.shared_rank and not cell.shares_names:
            return "what the rewrite must define would be lost after its %%timeit cell"
        start, end = edit.start - cell.start, edit.end - cell.start
        if "\n" in edit.content and (cell.is_shell or cell.written[start:].lstrip().startswith("%%")):
            return "the rewrite would change an IPython magic"
        for magic in cell.magics:
            # Python sees blanks there, so the edit is meant for the command: a version in `pip install`.
            is_inside = magic.replaced.start < start <= end <= magic.replaced.end
            if is_inside and "\n" not in edit.content and not cell.python[start:end].strip():
                continue
            splits_line = "\n" in edit.content and magic.line.start < start < magic.line.end
            if splits_line or (start < magic.replaced.end and magic.replaced.start < end):
                return "the rewrite would change an IPython magic"
        return None

    def _within(self, cell: _Cell, edit: Edit) -> Edit:
        """A cell has no line end after its last line, though the joined text has."""
        start, end, content = cell.own_offset(edit.start), cell.own_offset(edit.end), edit.content
        if edit.end > cell.end and content:
            content = content.rstrip("\n")
            if cell.written.endswith("\n"):
                content += "\n"
            elif edit.start > cell.end:
                content = "\n" + content
        return Edit(start, end, content)

    def with_line_ends(self, edit: Edit) -> str:
        cell = self._cell_at(edit.start)
        return cell.source.with_line_ends(self._within(cell, edit))

    def _code_after(self, cell: _Cell, edits: list[Edit]) -> str:
        code = cell.source.edited([self._within(cell, edit) for edit in edits]).decode(errors="surrogatepass")
        return code if cell.written.endswith("\n") else code.rstrip("\r\n")

    def edited(self, edits: Sequence[Edit]) -> bytes:
        if obstacle := self.obstacle(edits):
            raise UnreadableError(obstacle)
        pieces: list[str] = []
        done = 0
        for cell, own in self._by_cell(edits).items():
            pieces += self._json[done : cell.stored.start], cell.stored.json_for(self._code_after(cell, own))
            done = cell.stored.start + len(cell.stored.json)
        return "".join([*pieces, self._json[done:]]).encode()
