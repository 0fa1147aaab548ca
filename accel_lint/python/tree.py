"""A LibCST tree whose statements are parsed when they are first asked for.

The bodies of the module, of classes and of functions are hollow: read them with `Tree.body`, never from the node.
Every other statement is parsed whole.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import libcst as cst

from accel_lint.errors import UnreadableError
from accel_lint.finding import Span
from accel_lint.python.outline import Outline
from accel_lint.python.spans import Spans
from accel_lint.python.walk import edges

N = TypeVar("N", bound=cst.CSTNode)
MAX_NESTING = 100
_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
_DECLARES = re.compile(r"\b(?:import|def|class)\b")
_CODE = re.compile(r"\S")


class _Piece:
    """One parse: a statement, the header of a hollow definition, or a whole module."""

    def __init__(self, node: cst.CSTNode, parsed: cst.Module, text: str, shift: int) -> None:
        self.node = node
        self._parsed = parsed, text, shift
        self.by_type: dict[type, list[cst.CSTNode]] = defaultdict(list)

    @cached_property
    def spans(self) -> Spans:
        return Spans(*self._parsed)

    @cached_property
    def names(self) -> dict[str, list[cst.Name]]:
        return _by_value(self.by_type.get(cst.Name, ()))


def _by_value(nodes: Iterable[cst.CSTNode]) -> dict[str, list[cst.Name]]:
    index = defaultdict(list)
    for node in nodes:
        if type(node) is cst.Name:
            index[node.value].append(node)
    return index


class _Slot:
    """A statement in a hollow body."""

    def __init__(self, outline: Outline, span: Span, body: "_Body") -> None:
        self.span, self.owner = span, body
        self.piece: _Piece | None = None
        self.name: str | None = None
        self.inner: _Body | None = None
        at, masked = span.start, outline.masked
        while masked[at] == "@" and (following := _CODE.search(masked, outline.logical_line_end(at), span.end)):
            at = following.start()
        if definition := _DEFINITION.match(masked, at):
            header_end = outline.logical_line_end(at)
            if header_end < span.end:
                self.name = definition[1]
                self.header_end = at + len(masked[at:header_end].rstrip())
                self.inner = _Body(outline, Span(header_end, span.end), self)


class _Body:
    def __init__(self, outline: Outline, span: Span, definition: _Slot | None) -> None:
        self._outline, self.span, self.definition = outline, span, definition
        self._slots: dict[int, _Slot] = {}

    @cached_property
    def spans(self) -> list[Span]:
        return self._outline.statements(*self.span)

    def slot(self, index: int) -> _Slot:
        if index not in self._slots:
            self._slots[index] = _Slot(self._outline, self.spans[index], self)
        return self._slots[index]

    def slot_at(self, offset: int) -> _Slot:
        return self.slot(max(bisect_right(self.spans, (offset + 1, 0)) - 1, 0))


class Tree:
    def __init__(self, outline: Outline, lazy: bool, forgiving: bool = False) -> None:
        """A `forgiving` tree is that of a file which is only consulted: it passes over statements that are broken."""
        self.outline = outline
        self._forgiving = forgiving
        self._parents: dict[int, cst.CSTNode] = {}
        self._pieces: dict[int, _Piece] = {}
        self._slots: dict[int, _Slot] = {}
        self._bodies: dict[int, _Body] = {}
        self._names: dict[int, dict[str, list[cst.Name]]] = {}
        self._statement_spans: dict[int, list[Span]] = {}
        self.is_lazy = lazy and outline.is_regular
        if self.is_lazy:
            self.root = cst.Module([])
            self._bodies[id(self.root)] = _Body(outline, Span(0, len(outline.text)), None)
        else:
            self.root = _parse(outline.text, 0)
            self._index(_Piece(self.root, self.root, outline.text, 0))

    def _index(self, piece: _Piece) -> _Piece:
        parents, by_type = self._parents, piece.by_type
        by_type[type(piece.node)].append(piece.node)
        for parent, child in edges(piece.node):
            parents[id(child)] = parent
            by_type[type(child)].append(child)
        self._pieces[id(piece.node)] = piece
        return piece

    def _load(self, slot: _Slot) -> _Piece:
        if slot.piece is None:
            start, indent = slot.span.start, self.outline.indent_at(slot.span.start)
            code = self.outline.text[start : slot.header_end if slot.inner else slot.span.end]
            prefix = f"if 1:\n{indent}" if indent else ""
            text = f"{prefix}{code}\n{indent} pass\n" if slot.inner else f"{prefix}{code}\n"
            try:
                parsed = _parse(text, start)
            except UnreadableError:
                if not self._forgiving:
                    raise
                text = prefix + (f"def {slot.name}():\n{indent} pass\n" if slot.inner else "pass\n")
                parsed = _parse(text, start)
            node: cst.CSTNode = cst.ensure_type(parsed.body[0], cst.If).body.body[0] if indent else parsed.body[0]
            slot.piece = self._index(_Piece(node, parsed, text, start - len(prefix)))
            self._slots[id(node)] = slot
            definition = slot.owner.definition
            self._parents[id(node)] = _block(self._load(definition).node) if definition else self.root
            if slot.inner:
                self._bodies[id(_block(node))] = slot.inner
        return slot.piece

    def _piece_at(self, offset: int) -> _Piece:
        if not self.is_lazy:
            return self._pieces[id(self.root)]
        slot = self._bodies[id(self.root)].slot_at(offset)
        while slot.inner and offset >= slot.inner.span.start:
            slot = slot.inner.slot_at(offset)
        return self._load(slot)

    def nodes_near(self, offsets: Iterable[int], types: Sequence[type[N]]) -> list[N]:
        """The nodes of these types in the statements at `offsets`, and perhaps more."""
        pieces = dict.fromkeys(map(self._piece_at, offsets))
        return [node for piece in pieces for kind in types for node in piece.by_type.get(kind, ())]  # type: ignore[misc]

    def nodes_at(self, offsets: Iterable[int], types: Sequence[type[N]]) -> list[N]:
        """The nodes of these types that cover one of `offsets`, in order."""
        ordered = sorted(offsets)
        spans = ((self.span(node), node) for node in self.nodes_near(ordered, types))
        covering = [
            (span, node)
            for span, node in spans
            if bisect_right(ordered, span.start - 1) < bisect_right(ordered, span.end - 1)
        ]
        return [node for _, node in sorted(covering, key=lambda pair: pair[0])]

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._parents.get(id(node))

    def lineage(self, node: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
        """(child, parent) from `node` up to the module."""
        while (parent := self._parents.get(id(node))) is not None:
            yield node, parent
            node = parent

    def enclosing(self, node: cst.CSTNode, *types: type[N]) -> N | None:
        return next((parent for _, parent in self.lineage(node) if type(parent) in types), None)  # type: ignore[return-value]

    def contains(self, outer: cst.CSTNode, node: cst.CSTNode) -> bool:
        return outer is node or any(parent is outer for _, parent in self.lineage(node))

    def statement(self, node: cst.CSTNode) -> cst.CSTNode:
        """The line or compound statement, directly in a block, that holds `node`."""
        return next(child for child, parent in self.lineage(node) if type(parent) in (cst.IndentedBlock, cst.Module))

    def span(self, node: cst.CSTNode, with_parentheses: bool = False) -> Span:
        if node is self.root:
            return Span(0, len(self.outline.text))
        if id(node) in self._slots:
            return self._slots[id(node)].span
        if body := self._bodies.get(id(node)):
            return Span(body.spans[0].start, body.span.end)
        top = node
        while id(top) not in self._pieces:
            top = self._parents[id(top)]
        return self._pieces[id(top)].spans.of(node, with_parentheses)

    def code(self, node: cst.CSTNode, with_parentheses: bool = False) -> str:
        start, end = self.span(node, with_parentheses)
        return self.outline.text[start:end]

    def statement_spans(self, block: cst.CSTNode) -> list[Span]:
        """Where the statements of a block are. Parses nothing."""
        body = self._bodies.get(id(block))
        if not body and id(block) not in self._statement_spans:
            self._statement_spans[id(block)] = [self.span(statement) for statement in _statements(block)]
        return body.spans if body else self._statement_spans[id(block)]

    def index_of(self, block: cst.CSTNode, statement: cst.CSTNode) -> int:
        return bisect_right(self.statement_spans(block), (self.span(statement).start + 1, 0)) - 1

    def statement_at(self, block: cst.CSTNode, index: int) -> cst.CSTNode:
        body = self._bodies.get(id(block))
        return self._load(body.slot(index)).node if body else _statements(block)[index]

    def body(self, block: cst.CSTNode, matching: re.Pattern[str] | None = None) -> list[cst.CSTNode]:
        """The statements of a module or suite. With `matching`, only those that have it and are no definition."""
        if matching is None:
            body = self._bodies.get(id(block))
            return [self._load(body.slot(at)).node for at in range(len(body.spans))] if body else [*_statements(block)]
        masked = self.outline.masked
        return [
            self.statement_at(block, index)
            for index, span in enumerate(self.statement_spans(block))
            if masked[span.start] != "@"
            and not _DEFINITION.match(masked, span.start)
            and next(self.outline.live_matches(matching, span), None)
        ]

    def descendants(self, root: cst.CSTNode, *types: type[N]) -> list[N]:
        """The nodes of these types in `root`, itself included, in order. This parses all of it."""
        found, pending = [], [root]
        while pending:
            top = pending.pop()
            for node in (top, *(child for _, child in edges(top))):
                if id(node) in self._bodies:
                    pending += self.body(node)
                if type(node) in types and not (type(node) is cst.Pass and self._is_placeholder(node)):
                    found.append(node)
        return sorted(found, key=self.span)  # type: ignore[arg-type]

    def _is_placeholder(self, node: cst.CSTNode) -> bool:
        line = self._parents[id(node)]
        return id(self._parents[id(line)]) in self._bodies and id(line) not in self._slots

    def names(self, word: str, scope: cst.CSTNode) -> list[cst.Name]:
        """Every `Name` spelt `word` in a module, definition or expression."""
        if not self._hollow_body(scope):
            return self._names_in(scope).get(word, [])
        pieces = dict.fromkeys(map(self._piece_at, self.outline.word_offsets(word, *self.span(scope))))
        return [name for piece in pieces for name in piece.names.get(word, ())]

    def names_that_may_bind(self, word: str, scope: cst.CSTNode) -> list[cst.Name]:
        """A part of `names` that has all those which bind `word` in the scope itself."""
        body = self._hollow_body(scope)
        if not body:
            return self.names(word, scope)
        pieces = {self._pieces[id(scope)]: None} if body.definition else {}
        at, masked = body.span.start, self.outline.masked
        while (at := self.outline.find_word(word, at, body.span.end)) >= 0:
            slot, after = body.slot_at(at), at + len(word)
            is_read = masked[at] == "$" or masked[at - 1 : at] == "." or masked[after : after + 1] in (".", "(", "[")
            if slot.name == word if slot.inner else not is_read or _DECLARES.search(masked, slot.span.start, at):
                pieces[self._load(slot)] = None
            at = slot.span.end if slot.inner or slot.piece in pieces else after
        return [name for piece in pieces for name in piece.names.get(word, ())]

    def _hollow_body(self, scope: cst.CSTNode) -> _Body | None:
        return self._bodies.get(id(scope)) or self._bodies.get(id(getattr(scope, "body", None)))

    def _names_in(self, scope: cst.CSTNode) -> dict[str, list[cst.Name]]:
        if id(scope) not in self._names:
            self._names[id(scope)] = _by_value(child for _, child in edges(scope))
        return self._names[id(scope)]


def _block(definition: cst.CSTNode) -> cst.CSTNode:
    assert isinstance(definition, cst.FunctionDef | cst.ClassDef)
    return definition.body


def _statements(block: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """A suite on the line of its header counts as one line of small statements."""
    return block.body if isinstance(block, cst.Module | cst.IndentedBlock) else [block]


def _parse(text: str, offset: int) -> cst.Module:
    # LibCST's parser recurses on the machine stack, so depth has to be refused before it overflows.
    if sum(map(text.count, "([{")) > MAX_NESTING and Outline(text).deepest_nesting() > MAX_NESTING:
        raise UnreadableError(f"brackets are nested deeper than the limit of {MAX_NESTING}", offset)
    try:
        return cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError) as error:
        cause = str(getattr(error, "message", error)).partition("\n")[0]
        raise UnreadableError(f"LibCST cannot parse this: {cause}", offset) from None
