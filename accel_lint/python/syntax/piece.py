"""What one call of a parser gives, and what is worked out from it on demand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.python.syntax.layout import Excerpt, Slot
from accel_lint.python.syntax.parsing import parse
from accel_lint.python.syntax.spans import Spans
from accel_lint.python.syntax.walk import edges, layout_fields

N = TypeVar("N", bound=cst.CSTNode)
Field = tuple[cst.CSTNode, str, object]
_WORTH_A_TABLE = 200


class Parsed(NamedTuple):
    root: cst.CSTNode
    excerpt: Excerpt
    stand_for: dict[cst.CSTNode, cst.CSTNode]
    """For a node that is not the parser's own, the one whose place it has."""


def parse_slot(slot: Slot) -> tuple[cst.CSTNode, Parsed]:
    excerpt = slot.excerpt(slot.body.outline.text)
    root = parse(excerpt.text, slot.span.start, cst.parse_statement)
    return cst.ensure_type(root, cst.If).body.body[0] if excerpt.is_wrapped else root, Parsed(root, excerpt, {})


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

    __slots__ = ("_by_type", "_names", "_spans", "as_parsed", "node", "nodes", "slot", "whole")

    def __init__(self, node: cst.CSTNode, nodes: list[cst.CSTNode], slot: Slot | None, whole: Parsed | None) -> None:
        self.node, self.nodes, self.slot = node, nodes, slot
        self.whole = whole
        """What LibCST's parser gave. A sketch has none until its layout is asked for."""
        self.as_parsed: list[Field] = []
        """The fields that were set after parsing, with what they held."""
        self._by_type: dict[type, list[Any]] = {}
        self._names: dict[str, list[cst.Name]] | None = None
        self._spans: Spans | None = None

    def of_type(self, kind: type[N]) -> list[N]:
        found = self._by_type.get(kind)
        if found is None:
            found = self._by_type[kind] = [each for each in self.nodes if type(each) is kind]
        return found

    def named(self, word: str) -> Sequence[cst.Name]:
        if len(self.nodes) < _WORTH_A_TABLE:
            return [each for each in self.nodes if type(each) is cst.Name and each.value == word]
        if self._names is None:
            self._names = by_value(self.nodes)
        return self._names.get(word, ())

    def set_field(self, node: cst.CSTNode, name: str, value: object) -> None:
        self.as_parsed.append((node, name, getattr(node, name)))
        object.__setattr__(node, name, value)

    def complete(self) -> Parsed:
        """Give a sketch its layout, from a parse by LibCST."""
        if self.whole is None:
            assert self.slot
            node, self.whole = parse_slot(self.slot)
            with _fields_set(self.as_parsed):
                ours = [self.node, *(child for _, child in edges(self.node))]
            for bare, full in zip(ours, [node, *(child for _, child in edges(node))], strict=True):
                self.whole.stand_for[bare] = full
                for name in layout_fields(type(bare)):
                    object.__setattr__(bare, name, getattr(full, name))
        return self.whole

    def span(self, node: cst.CSTNode, with_parentheses: bool) -> Span:
        root, excerpt, stand_for = self.complete()
        if self._spans is None:
            # The text of this piece has placeholders where its blocks were, so for a moment its nodes have them again.
            with _fields_set(self.as_parsed):
                self._spans = Spans(root, excerpt.text, excerpt.shifts)
        while node in stand_for:
            node = stand_for[node]
        return self._spans.of(node, with_parentheses)


def by_value(nodes: Iterable[cst.CSTNode]) -> dict[str, list[cst.Name]]:
    index = defaultdict(list)
    for node in nodes:
        if type(node) is cst.Name:
            index[node.value].append(node)
    return index
