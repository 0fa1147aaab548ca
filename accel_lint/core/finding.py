"""What a run produces: findings, their fixes, and the edits those consist of."""

from dataclasses import dataclass
from typing import NamedTuple

from accel_lint.core.targets import Release

LOADS_OBJECTS = "Load objects, as torch did before 2.6"
"""The message of the one fix that the summary warns of."""


class Span(NamedTuple):
    """Offsets into `Source.text`; the end is exclusive."""

    start: int
    end: int


class Position(NamedTuple):
    """Counted from 1, in characters. In a notebook the row is counted within `cell`."""

    row: int
    column: int
    cell: int | None = None


class Edit(NamedTuple):
    """Replace a span of `Source.text`, in which every line ends in "\\n" whatever the file uses."""

    start: int
    end: int
    content: str
    path: str | None = None
    """The absolute path of the file, if it is not the finding's own."""
    shared_rank: int = 0
    """Above 0 for an insertion that many fixes may carry and that is made once, such as an import; lowest first."""


class Fix(NamedTuple):
    """Changes that are made together or not at all."""

    message: str
    edits: tuple[Edit, ...]
    safe: bool = True
    torch: Release | None = None
    """The oldest torch release that runs the fixed code."""
    renames: tuple[tuple[str, str], ...] = ()
    """Absolute paths, old and new."""
    creates: tuple[tuple[str, str], ...] = ()
    """The absolute path and text of each new file."""
    released: tuple[str, ...] = ()
    """Imported names that lose a use, a function's own as `function.name`. The import goes when its last use has."""
    opens_gate: bool = False
    """Whether it lets a target into code whose own findings are counted on to be fixed too."""

    @property
    def applicability(self) -> str:
        return "safe" if self.safe else "unsafe"


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    name: str
    message: str
    path: str
    """Absolute."""
    span: Span
    location: Position
    end_location: Position
    targets: tuple[str, ...]
    """The chosen backends on which the code breaks."""
    fix: Fix | None = None
    no_fix_reason: str | None = None
    needs_torch: Release | None = None
    """Set where there would be a fix with this `--min-torch`."""
    cause: int | None = None
    """The same for all places of one cause in a file: the offset of the one that leads. None for a place alone."""
    related: tuple["Finding", ...] = ()
    """In a report, the other places of its cause."""

    @property
    def places(self) -> tuple["Finding", ...]:
        return self, *self.related

    @property
    def sort_key(self) -> tuple[str, int, str, str]:
        return self.path, self.span.start, self.code, self.message

    @property
    def help(self) -> str | None:
        if self.fix:
            return self.fix.message
        return f"No automatic fix: {self.no_fix_reason}" if self.no_fix_reason else None


def affecting(targets: tuple[str, ...]) -> str:
    """How a finding's message ends."""
    return f" (affects {', '.join(targets)})" if targets else ""


def edit_order(edit: Edit) -> tuple[int, int, bool, int, str]:
    return edit.start, edit.end, not edit.shared_rank, edit.shared_rank, edit.content


def in_order(edits: tuple[Edit, ...] | list[Edit]) -> list[Edit]:
    return sorted(edits, key=edit_order)
