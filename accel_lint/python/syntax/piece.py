"""What one call of LibCST's parser gives, and what is worked out from it on demand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

import libcst as cst

from accel_lint.python.syntax.intervals import Intervals
from accel_lint.python.syntax.spans import Spans

Field = tuple[cst.CSTNode, str, object]


@contextmanager
def _fields_set(wanted: list[Field]) -> Iterator[None]:
    present = [getattr(node, name) for node, name, _ in wanted]
    for node, name, value in wanted:
        object.__setattr__(node, name, value)
    try:
        yield
    finally:
        for (node, name, _), value in zip(wanted, present, strict=True):
            object.__setattr__(node, name, value)


class Piece:
    """One parse: a statement without its hollow blocks, or a whole module."""

    def __init__(self, node: cst.CSTNode, parsed: cst.CSTNode, text: str, shifts: list[tuple[int, int]]) -> None:
        self.node = node
        self._parsed = parsed, text, shifts
        self.by_type: dict[type, list[cst.CSTNode]] = defaultdict(list)
        self.as_parsed: list[Field] = []
        """The fields that were set after parsing, with what they held."""
        self.stand_for: dict[int, cst.CSTNode] = {}
        self.intervals: dict[type, Intervals] = {}

    def set_field(self, node: cst.CSTNode, name: str, value: object) -> None:
        self.as_parsed.append((node, name, getattr(node, name)))
        object.__setattr__(node, name, value)

    @cached_property
    def spans(self) -> Spans:
        # The text of this piece has placeholders where its blocks were, so for a moment its nodes have them again.
        with _fields_set(self.as_parsed):
            spans = Spans(*self._parsed)
        spans.stand_for.update(self.stand_for)
        return spans

    @cached_property
    def names(self) -> dict[str, list[cst.Name]]:
        return by_value(self.by_type.get(cst.Name, ()))


def by_value(nodes: Iterable[cst.CSTNode]) -> dict[str, list[cst.Name]]:
    index = defaultdict(list)
    for node in nodes:
        if type(node) is cst.Name:
            index[node.value].append(node)
    return index
