"""What became of a check's findings in a run of fixes.

Counting the fixes would not tell: one may settle several findings, or bring others to light that a later pass fixes.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from accel_lint.core.finding import Finding
from accel_lint.engine.causes import merged
from accel_lint.engine.fixing import Fixed
from accel_lint.engine.only import gist


class Tally(NamedTuple):
    """`fixed` and those that are left, less `new`, add up to what the check found."""

    fixed: int
    in_part: int
    """Left, with fewer places."""
    new: int
    """Left, and not there before."""


def tally(found: Sequence[Finding], outcome: Fixed, left: Sequence[Finding]) -> Tally:
    """`found` has each place before the fixes, and `left` each cause after them."""
    rewritten = {(each.path, each.span, each.code) for each in outcome.applied}
    before = dict(enumerate(merged(found)))
    touched = {
        number
        for number, finding in before.items()
        if any((each.path, each.span, each.code) in rewritten for each in finding.places)
    }
    in_part = 0

    def unmatched(
        findings: Sequence[Finding], candidates: set[int], key: Callable[[Finding], Hashable]
    ) -> list[Finding]:
        nonlocal in_part
        holders: dict[Hashable, list[int]] = defaultdict(list)
        for number in sorted(candidates, key=lambda number: (number in touched, number)):
            for each in before[number].places:
                holders[each.path, key(each)].append(number)
        rest = []
        for finding in findings:
            path = outcome.renamed_from.get(finding.path, finding.path)
            alike = (number for each in finding.places for number in holders[path, key(each)] if number in before)
            if (match := next(alike, None)) is None:
                rest.append(finding)
            else:
                in_part += len(finding.places) < len(before.pop(match).places)
        return rest

    new = unmatched(left, set(before), lambda place: (place.code, gist(place.message)))
    # A message may quote code that a neighbour's fix has changed.
    new = unmatched(new, before.keys() - touched, lambda place: place.code)
    return Tally(len(before), in_part, len(new))
