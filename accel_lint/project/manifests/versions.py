"""Ranges of versions in pip's, Poetry's and conda's notation: their ends, and the same range moved up.

`packaging` reads only the first notation, and does not keep a range's order or spacing.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from accel_lint.core.targets import Release, release_text

_CLAUSE = re.compile(r"([<>=!~^]*)(\s*)v?(\d{1,9}(?:\.\d{1,9})*)([\w.*+]*)")
_CONDA_BUILD = re.compile(r"(?<=[\w*])(?:=|\s+(?!\d+\.))[\w.*+]+$")
_OR = re.compile(r"\s*\|+\s*")
_AND = re.compile(r"\s*,\s*|(?<=[\d*])\s+(?=[<>=!~])")
_ANY = 10**9


class _Clause(NamedTuple):
    operator: str
    space: str
    number: str
    suffix: str

    @property
    def parts(self) -> list[int]:
        return [int(part) for part in self.number.split(".")]

    @property
    def release(self) -> Release:
        return self.parts[0], [*self.parts, 0][1]

    @property
    def has_floor(self) -> bool:
        return "<" not in self.operator and self.operator != "!="

    @property
    def ceiling(self) -> Release:
        major, minor = self.release
        if ">" in self.operator or self.operator == "!=":
            return _ANY, _ANY
        if self.operator == "<" and not any(self.parts[2:]):
            return (major, minor - 1) if minor else (major - 1, _ANY)
        is_open = len(self.parts) < (3 if self.operator == "~=" else 2) or (self.operator == "^" and major > 0)
        return major, _ANY if is_open and self.has_floor else minor

    def at(self, release: tuple[int, ...]) -> "_Clause":
        """With as many digits as before, and no local tag."""
        wildcard = re.match(r"\.?\*", self.suffix)
        number = ".".join(map(str, release[:2] if wildcard else [*release, 0][: max(len(release), len(self.parts))]))
        operator = ">=" if self.operator == ">" else self.operator
        return _Clause(operator, self.space, number, wildcard[0] if wildcard else "")


def _ranges(versions: str) -> list[list[_Clause]]:
    alternatives = _OR.split(_CONDA_BUILD.sub("", versions))
    return [[_Clause(*parts) for parts in _CLAUSE.findall(each)] for each in alternatives]


def floor(versions: str) -> Release | None:
    floors = [max((each.release for each in part if each.has_floor), default=None) for part in _ranges(versions)]
    return min(filter(None, floors)) if all(floors) else None


def ceiling(versions: str) -> Release:
    """The newest release allowed, or one far in the future."""
    return max(min((each.ceiling for each in part), default=(_ANY, _ANY)) for part in _ranges(versions))


def _rewritten(versions: str, change: Callable[[list[_Clause]], list[_Clause]]) -> str:
    comma, bar = _AND.search(versions), _OR.search(versions)
    ranges = ((comma[0] if comma else ",").join(map("".join, change(each))) for each in _ranges(versions))
    return (bar[0] if bar else "").join(dict.fromkeys(ranges))


def with_floor(versions: str, to: Release, operator: str = ">=") -> str:
    """Allowing `to` and nothing older. `operator` is for a range that has no lower bound yet."""

    def change(clauses: list[_Clause]) -> list[_Clause]:
        moved = (each.at(to) if each.has_floor and each.release < to else each for each in clauses)
        kept = [each for each in moved if (each.release if each.operator == "!=" else each.ceiling) >= to]
        added = _Clause(operator, clauses[0].space if clauses else "", release_text(to), "")
        return kept if any(each.has_floor for each in kept) else [added, *kept]

    return versions if (floor(versions) or (0, 0)) >= to else _rewritten(versions, change)


def reaching(versions: str, to: tuple[int, ...]) -> str:
    """With the pins and upper bounds that exclude `to` moved to it."""

    def change(clauses: list[_Clause]) -> list[_Clause]:
        after = to[0], to[1] + 1
        return [each.at(after if each.operator == "<" else to) if each.ceiling < to else each for each in clauses]

    return versions if ceiling(versions) >= to else _rewritten(versions, change)
