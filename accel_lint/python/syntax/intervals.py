"""Find the nodes at a place in a statement without going through all of them."""

from bisect import bisect_left
from collections.abc import Iterable

import libcst as cst

from accel_lint.core.finding import Span


class Intervals:
    """Spans of a tree's nodes, so any two are apart or one holds the other."""

    def __init__(self, nodes: Iterable[tuple[Span, cst.CSTNode]]) -> None:
        self._nodes = sorted(nodes, key=lambda pair: (pair[0].start, -pair[0].end))
        self._starts = [span.start for span, _ in self._nodes]
        self._holders: list[int] = []
        for index, start in enumerate(self._starts):
            self._holders.append(self._reaching(index - 1, start))

    def _reaching(self, index: int, offset: int) -> int:
        """The node at `index` or its nearest holder that goes on past `offset`; -1 if there is none."""
        while index >= 0 and self._nodes[index][0].end <= offset:
            index = self._holders[index]
        return index

    def overlapping(self, start: int, end: int) -> list[tuple[Span, cst.CSTNode]]:
        """Outer nodes first."""
        first = bisect_left(self._starts, start)
        around, index = [], self._reaching(first - 1, start)
        while index >= 0:
            around.append(self._nodes[index])
            index = self._holders[index]
        return [*reversed(around), *self._nodes[first : bisect_left(self._starts, end)]]
