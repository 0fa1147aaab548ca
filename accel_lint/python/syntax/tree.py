"""A LibCST tree whose statements are parsed when they are first asked for."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any, TypeVar
from weakref import WeakSet

import libcst as cst

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Span
from accel_lint.python.syntax.binding_slots import slots_that_may_bind
from accel_lint.python.syntax.intervals import Intervals
from accel_lint.python.syntax.layout import Body, Excerpt, Slot
from accel_lint.python.syntax.nodes import as_conditional
from accel_lint.python.syntax.outline import Outline
from accel_lint.python.syntax.parsing import parse
from accel_lint.python.syntax.piece import Parsed, Piece, by_value, parse_slot
from accel_lint.python.syntax.sketch.canvas import SPAN_BASE
from accel_lint.python.syntax.sketch.statements import sketch
from accel_lint.python.syntax.tuning import tune_nodes
from accel_lint.python.syntax.walk import edges

N = TypeVar("N", bound=cst.CSTNode)
_BRANCHES = frozenset({cst.If, cst.Try, cst.For, cst.While, cst.With})


class _Statements(Sequence[cst.CSTNode]):
    """The `body` of a block that was left out. Reading a statement parses it, so nobody can tell."""

    def __init__(self, tree: "Tree", block: cst.CSTNode) -> None:
        self._tree, self._block = tree, block

    def __len__(self) -> int:
        return len(self._tree.statement_spans(self._block))

    def __iter__(self) -> Iterator[cst.CSTNode]:
        return (self._tree.statement_at(self._block, index) for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        picked = range(len(self))[index]
        if isinstance(picked, range):
            return [self._tree.statement_at(self._block, each) for each in picked]
        return self._tree.statement_at(self._block, picked)


class Tree:
    def __init__(self, outline: Outline, lazy: bool, forgiving: bool = False) -> None:
        """A `forgiving` tree passes over statements that are broken, and then `has_gaps`."""
        self.outline = outline
        self._forgiving = forgiving
        self.has_gaps = False
        self.readers = 1
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self.parent: Callable[[cst.CSTNode], cst.CSTNode | None] = self._parents.get
        self._pieces: dict[cst.CSTNode, Piece] = {}
        self._tops: dict[cst.CSTNode, cst.CSTNode] = {}
        self._spans: dict[cst.CSTNode, int] = {}
        self._intervals: dict[tuple[Piece, type], Intervals] = {}
        self._loaded: dict[Slot, Piece] = {}
        self._blocks: dict[Body, cst.CSTNode] = {}
        self._bodies: dict[cst.CSTNode, Body] = {}
        self._names: dict[cst.CSTNode, dict[str, list[cst.Name]]] = {}
        self._statement_spans: dict[cst.CSTNode, list[Span]] = {}
        self.is_lazy = lazy and outline.is_regular
        if self.is_lazy:
            self.root = cst.Module([])
            _lazy_trees.add(self)
            self._attach(Body(outline, Span(0, len(outline.text)), None), self.root)
        else:
            self.root = parse(outline.text, 0, cst.parse_module)
            self._index(self.root, None, Parsed(self.root, Excerpt(outline.text, [(0, 0)], False), {}))
        self._spans[self.root] = len(outline.text)

    def close(self) -> None:
        """The last reader breaks the cycles between the tree and its blocks."""
        self.readers -= 1
        if self.readers:
            return
        _lazy_trees.discard(self)
        if top := self._bodies.get(self.root):
            top.close()
        for block in self._bodies:
            object.__setattr__(block, "body", ())
        vars(self).clear()

    def _index(self, node: cst.CSTNode, slot: Slot | None, whole: Parsed) -> Piece:
        parents = {child: parent for parent, child in edges(node)}
        self._parents.update(parents)
        return self._add(Piece(node, [node, *parents], slot, whole))

    def _add(self, piece: Piece) -> Piece:
        self._pieces[piece.node] = piece
        if cst.Or in map(type, piece.nodes):
            for chain in [each for each in piece.nodes if type(each) is cst.BooleanOperation]:
                if choice := as_conditional(chain):
                    self._substitute(piece, chain, choice)
        return piece

    def _substitute(self, piece: Piece, old: cst.BooleanOperation, new: cst.IfExp) -> None:
        parent = self._parents[old]
        for name in (each.name for each in fields(parent) if getattr(parent, each.name) is old):
            piece.complete().stand_for[new], self._parents[new] = old, parent
            piece.set_field(parent, name, new)
            self._parents.update(dict.fromkeys((new.test, new.body, new.orelse), new))
            piece.nodes[:] = (*(each for each in piece.nodes if each is not old and each is not old.left), new)

    def _attach(self, body: Body, block: cst.CSTNode, piece: Piece | None = None) -> None:
        self._bodies[block], self._blocks[body] = body, block
        if piece:
            piece.set_field(block, "body", _Statements(self, block))
            self._spans.pop(block, None)
        else:
            object.__setattr__(block, "body", _Statements(self, block))

    def _load(self, slot: Slot) -> Piece:
        if slot in self._loaded:
            return self._loaded[slot]
        if slot.body not in self._blocks:
            assert slot.body.owner
            self._load(slot.body.owner)
        block = self._blocks[slot.body]
        try:
            piece = self._parse(slot, block)
        except UnreadableError:
            if not self._forgiving:
                raise
            self.has_gaps, slot.hollow, stand_in = True, [], cst.parse_statement("pass")
            piece = self._index(stand_in, slot, Parsed(stand_in, Excerpt("pass\n", [(0, slot.span.start)], False), {}))
        node = piece.node
        self._loaded[slot], self._parents[node] = piece, block
        self._spans[node] = slot.span.start * SPAN_BASE + slot.span.end
        if slot.hollow:
            blocks = _blocks_of(node)
            for body in slot.hollow:
                self._attach(body, blocks[body.clause], piece)
        return piece

    def _parse(self, slot: Slot, block: cst.CSTNode) -> Piece:
        if not (sketched := sketch(slot, block)):
            node, whole = parse_slot(slot)
            return self._index(node, slot, whole)
        node, canvas = sketched
        self._parents.update(canvas.parents)
        self._spans.update(canvas.spans)
        return self._add(Piece(node, [*canvas.parents], slot, None))

    def _slots_down_to(self, offset: int) -> list[Slot]:
        found: list[Slot] = []
        body: Body | None = self._bodies[self.root]
        while body and body.spans:
            found.append(slot := body.slot_at(offset))
            body = slot.body_at(offset) if slot.hollow else None
        return found

    def _pieces_at(self, offsets: Iterable[int], with_branches: bool = False) -> list[Piece]:
        """The statements at `offsets`, and with `with_branches` the `if`, `try` and so on around them."""
        if not self.is_lazy:
            return [self._pieces[self.root]] if any(True for _ in offsets) else []
        slots: dict[Slot, None] = {}
        start = end = 0
        for offset in offsets:
            if not start <= offset < end:
                *around, innermost = self._slots_down_to(offset)
                if with_branches:
                    slots.update((each, None) for each in around if not each.name)
                slots[innermost] = None
                start, end = (0, 0) if innermost.hollow else innermost.span
        return [*map(self._load, slots)]

    def nodes_near(self, offsets: Iterable[int], types: Sequence[type[N]]) -> list[N]:
        """The nodes of these types in the statements at `offsets` and in the branches around them, and perhaps more."""
        pieces = self._pieces_at(offsets, with_branches=not _BRANCHES.isdisjoint(types))
        return [node for piece in pieces for kind in types for node in piece.of_type(kind)]

    def overlapping(self, span: Span, offsets: Iterable[int], types: Sequence[type[N]]) -> list[N]:
        """Those of `nodes_near` that overlap a span, in a time that does not grow with their statement."""
        found: list[Any] = []
        for piece in self._pieces_at(offsets, with_branches=not _BRANCHES.isdisjoint(types)):
            for kind in filter(piece.of_type, types):
                if (piece, kind) not in self._intervals:
                    self._intervals[piece, kind] = Intervals((self.span(node), node) for node in piece.of_type(kind))
                found += (node for _, node in self._intervals[piece, kind].overlapping(*span))
        return found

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

    def decorated_bodies(self, decorator: str) -> list[Span]:
        """Some of the bodies of top-level definitions that have this text in their decorators. Parses nothing."""
        top = self._bodies.get(self.root)
        spans, masked = top.spans if top else [], self.outline.masked
        slots = (top.slot(index) for index, span in enumerate(spans) if top and masked[span.start] == "@")
        bodies = ((slot.span.start, body.span) for slot in slots for body in slot.hollow)
        return [body for start, body in bodies if decorator in masked[start : body.start].rpartition("def ")[0]]

    def definitions_around(self, offset: int) -> list[str]:
        """Their names in a lazy tree, outermost first, but for one in a very short block. Parses nothing."""
        return [slot.name for slot in self._slots_down_to(offset) if slot.name]

    def in_order(self, nodes: Iterable[N]) -> list[N]:
        found = list(nodes)
        return sorted(found, key=self._packed_span) if len(found) > 1 else found

    def _piece_of(self, node: cst.CSTNode) -> Piece:
        top = self._tops.get(node, node)  # remembered, as a long chain of operators is a deep tree
        while top not in self._pieces:
            top = self._parents[top]
        self._tops[node] = top
        return self._pieces[top]

    def lineage(self, node: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
        """(child, parent) from `node` up to the module."""
        while (parent := self._parents.get(node)) is not None:
            yield node, parent
            node = parent

    def enclosing(self, node: cst.CSTNode, *types: type[N]) -> N | None:
        found = self.parent(node)
        while found is not None and type(found) not in types:
            found = self.parent(found)
        return found  # type: ignore[return-value]

    def contains(self, outer: cst.CSTNode, node: cst.CSTNode) -> bool:
        found: cst.CSTNode | None = node
        while found is not None and found is not outer:
            found = self.parent(found)
        return found is not None

    def statement(self, node: cst.CSTNode) -> cst.CSTNode:
        """The line or compound statement, directly in a block, that holds `node`."""
        return next(child for child, parent in self.lineage(node) if type(parent) in (cst.IndentedBlock, cst.Module))

    def _packed_span(self, node: cst.CSTNode) -> int:
        packed = self._spans.get(node)
        if packed is None:
            body = self._bodies.get(node)
            start, end = (body.spans[0].start, body.span.end) if body else self._piece_of(node).span(node, False)
            packed = self._spans[node] = start * SPAN_BASE + end
        return packed

    def span(self, node: cst.CSTNode, with_parentheses: bool = False) -> Span:
        span = tuple.__new__(Span, divmod(self._spans.get(node) or self._packed_span(node), SPAN_BASE))
        if (
            with_parentheses
            and isinstance(node, cst.BaseExpression | cst.MatchPattern)
            and self._may_have_parentheses(span)
        ):
            return self._piece_of(node).span(node, True)
        return span

    def _may_have_parentheses(self, span: Span) -> bool:
        return not self.is_lazy or self.outline.follows("(", span.start) or self.outline.masked[span.start - 1] == "$"

    def code(self, node: cst.CSTNode, with_parentheses: bool = False) -> str:
        start, end = self.span(node, with_parentheses)
        return self.outline.text[start:end]

    def statement_spans(self, block: cst.CSTNode) -> list[Span]:
        """Where the statements of a block are. Parses nothing."""
        body = self._bodies.get(block)
        if not body and block not in self._statement_spans:
            self._statement_spans[block] = [self.span(statement) for statement in _statements(block)]
        return body.spans if body else self._statement_spans[block]

    def index_of(self, block: cst.CSTNode, statement: cst.CSTNode) -> int:
        return bisect_right(self.statement_spans(block), (self.span(statement).start + 1, 0)) - 1

    def statement_at(self, block: cst.CSTNode, index: int) -> cst.CSTNode:
        body = self._bodies.get(block)
        return self._load(body.slot(index)).node if body else _statements(block)[index]

    def body(self, block: cst.CSTNode) -> list[cst.CSTNode]:
        """The statements of a module or suite."""
        return [*_statements(block)]

    def descendants(self, root: cst.CSTNode, *types: type[N]) -> list[N]:
        """The nodes of these types in `root`, itself included, in order. This parses all of it."""
        found, pending = [], [root]
        while pending:
            top = pending.pop()
            for node in (top, *(child for _, child in edges(top))):
                if node in self._bodies:
                    pending += self.body(node)
                if type(node) in types:
                    found.append(node)
        return self.in_order(found)  # type: ignore[arg-type]

    def names(self, word: str, scope: cst.CSTNode, after: str = "") -> list[cst.Name]:
        """Every `Name` spelt `word` in a module, definition or expression; with `after`, at least those after it."""
        if not self._hollow_body(scope):
            return self._names_in(scope).get(word, [])
        offsets = self.outline.offsets_after(after, word, *self.span(scope))
        return [name for piece in self._pieces_at(offsets) for name in piece.named(word)]

    def names_that_may_bind(self, word: str, scope: cst.CSTNode) -> list[cst.Name]:
        """A part of `names` that has all those which bind `word` in the scope itself."""
        body = self._hollow_body(scope)
        if not body:
            return self.names(word, scope)
        return [name for slot in slots_that_may_bind(body, word) for name in self._load(slot).named(word)]

    def _hollow_body(self, scope: cst.CSTNode) -> Body | None:
        return self._bodies.get(
            block if isinstance(block := getattr(scope, "body", None), cst.IndentedBlock) else scope
        )

    def _names_in(self, scope: cst.CSTNode) -> dict[str, list[cst.Name]]:
        if scope not in self._names:
            self._names[scope] = by_value(child for _, child in edges(scope))
        return self._names[scope]

    def defined_names(self, block: cst.CSTNode) -> set[str]:
        """Of the functions and classes directly in a block. Parses nothing."""
        if body := self._bodies.get(block):
            return set(body.parts[0])
        return {each.name.value for each in _statements(block) if isinstance(each, cst.FunctionDef | cst.ClassDef)}


_lazy_trees: WeakSet[Tree] = WeakSet()


def _complete(node: cst.CSTNode) -> None:
    for tree in _lazy_trees:
        if node in tree._parents:
            tree._piece_of(node).complete()
            return


tune_nodes(_complete)


def _blocks_of(statement: cst.CSTNode) -> list[cst.CSTNode]:
    """The suite of each clause of a compound statement, in order."""
    later = (
        *getattr(statement, "handlers", ()),
        getattr(statement, "orelse", None),
        getattr(statement, "finalbody", None),
    )
    return [statement.body, *(block for clause in later if clause for block in _blocks_of(clause))]  # type: ignore[attr-defined]


def _statements(block: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """A suite on the line of its header counts as one line of small statements."""
    return block.body if isinstance(block, cst.Module | cst.IndentedBlock) else [block]
