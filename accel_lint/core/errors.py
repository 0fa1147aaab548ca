"""The failures that have a message for the user."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # this module loads before Ctrl-C is handled
    from accel_lint.core.finding import Fix


class AccelLintError(Exception):
    """The run cannot go on: a bad setting, a missing path, a crashed rule. Exit status 2."""


class UnreadableError(Exception):
    """One file cannot be read, decoded or parsed. It becomes an ACC001 finding at `offset`."""

    def __init__(self, cause: str, offset: int = 0, fix: "Fix | None" = None) -> None:
        super().__init__(cause)
        self.offset = offset
        self.fix = fix


def interrupted() -> int:
    """Answer Ctrl-C, and return the status with which a shell reports it."""
    print("Interrupted.", file=sys.stderr)
    return 130


def unknown(what: str, given: str, known: Iterable[str]) -> AccelLintError:
    """An error for a misspelt name, which suggests the nearest real one."""
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(given.lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    if not nearest and len(by_lower_case) < 10:
        hint = f"; choose from {', '.join(by_lower_case.values())}"
    return AccelLintError(f"unknown {what} {given!r}{hint}")
