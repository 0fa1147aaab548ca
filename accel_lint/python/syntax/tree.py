"""A LibCST tree whose statements are parsed when they are first asked for."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import libcst as cst

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Span
from accel_lint.python.syntax.intervals import Intervals
from accel_lint.python.syntax.layout import Body, Slot
from accel_lint.python.syntax.nodes import as_conditional
from accel_lint.python.syntax.outline import Outline
from accel_lint.python.syntax.parsing import parse
from accel_lint.python.syntax.piece import Piece, by_value
from accel_lint.python.syntax.walk import edges

N = TypeVar("N", bound=cst.CSTNode)
_BINDS_OTHERWISE = re.compile(r"\b(?:import|def|class|for|as|case|del)\b|[;:]")
_DECLARES = re.compile(r"\b(?:import|def|class)\b")
_CALL = re.compile(r"\w\(")
_IS_ASSIGNED = re.compile(r"[\s\w,.()[\]*]*?:?=(?!=)")
_BRANCHES = frozenset({cst.If, cst.Try, cst.For, cst.While, cst.With})
_PLACEHOLDER = "pass"
_LONGEST_LOOK_BACK = 2000  # for each word of a huge statement it would take quadratic time


class _Statements(Sequence[cst.CSTNode]):
    """The `body` of a block that was left out. Reading a statement parses it, so nobody can tell."""

    def __init__(self, tree: "Tree", block: cst.CSTNode) -> None:
        self._tree, self._block = tree, block

    def __len__(self) -> int:
        return len(self._tree.statement_spans(self._block))

    def __getitem__(self, index: Any) -> Any:
        picked = range(len(self))[index]
        if isinstance(picked, range):
            return [self._tree.statement_at(self._block, each) for each in picked]
        return self._tree.statement_at(self._block, picked)


class Tree:
    def __init__(self, outline: Outline, lazy: bool, forgiving: bool = False) -> None:
        """A `forgiving` tree is that of a file which is only consulted: it passes over statements that are broken."""
        self.outline = outline
        self._forgiving = forgiving
        self._parents: dict[int, cst.CSTNode] = {}
        self._pieces: dict[int, Piece] = {}
        self._tops: dict[int, cst.CSTNode] = {}
        self._slots: dict[int, Slot] = {}
        self._loaded: dict[Slot, Piece] = {}
        self._blocks: dict[Body, cst.CSTNode] = {}
        self._bodies: dict[int, Body] = {}
        self._names: dict[int, dict[str, list[cst.Name]]] = {}
        self._statement_spans: dict[int, list[Span]] = {}
        self.is_lazy = lazy and outline.is_regular
        if self.is_lazy:
            self.root = cst.Module([])
            self._attach(Body(outline, Span(0, len(outline.text)), None), self.root)
        else:
            self.root = parse(outline.text, 0, cst.parse_module)
            self._index(Piece(self.root, self.root, outline.text, [(0, 0)]))

    def close(self) -> None:
        """Break the cycles between the tree and its blocks."""
        for body in self._blocks:
            vars(body).clear()
        vars(self).clear()

    def _index(self, piece: Piece) -> Piece:
        parents, by_type = self._parents, piece.by_type
        by_type[type(piece.node)].append(piece.node)
        for parent, child in edges(piece.node):
            parents[id(child)] = parent
            by_type[type(child)].append(child)
        for chain in by_type.get(cst.BooleanOperation, ())[:]:
            if choice := as_conditional(chain):
                self._substitute(piece, chain, choice)
        self._pieces[id(piece.node)] = piece
        return piece

    def _substitute(self, piece: Piece, old: cst.CSTNode, new: cst.IfExp) -> None:
        parent = self._parents[id(old)]
        for name in (each.name for each in fields(parent) if getattr(parent, each.name) is old):
            piece.set_field(parent, name, new)
            piece.stand_for[id(new)], self._parents[id(new)] = old, parent
            self._parents.update({id(child): new for child in (new.test, new.body, new.orelse)})
            chains = piece.by_type[cst.BooleanOperation]
            chains[:] = (each for each in chains if each is not old and each is not old.left)  # type: ignore[attr-defined]
            piece.by_type[cst.IfExp].append(new)

    def _attach(self, body: Body, block: cst.CSTNode, piece: Piece | None = None) -> None:
        self._bodies[id(block)], self._blocks[body] = body, block
        if piece:
            piece.set_field(block, "body", _Statements(self, block))
        else:
            object.__setattr__(block, "body", _Statements(self, block))

    def _load(self, slot: Slot) -> Piece:
        if slot in self._loaded:
            return self._loaded[slot]
        if slot.body.owner:
            self._load(slot.body.owner)
        indent = self.outline.indent_at(slot.span.start)
        prefix = f"if 1:\n{indent}" if indent and slot.needs_its_indent else ""
        text, done, shifts = prefix, slot.span.start, [(0, slot.span.start - len(prefix))]
        for body in slot.hollow:
            text += f"{self.outline.text[done : body.span.start]}\n{indent} {_PLACEHOLDER}"
            done = body.span.end
            shifts.append((len(text), done - len(text)))
        text += self.outline.text[done : slot.span.end] + "\n"
        try:
            parsed = parse(text, slot.span.start, cst.parse_statement)
        except UnreadableError:
            if not self._forgiving:
                raise
            text, slot.hollow = f"{prefix}{_PLACEHOLDER}\n", []
            parsed = parse(text, slot.span.start, cst.parse_statement)
        node: cst.CSTNode = cst.ensure_type(parsed, cst.If).body.body[0] if prefix else parsed
        piece = self._loaded[slot] = self._index(Piece(node, parsed, text, shifts))
        self._slots[id(node)], self._parents[id(node)] = slot, self._blocks[slot.body]
        if slot.hollow:
            blocks = _blocks_of(node)
            for body in slot.hollow:
                self._attach(body, blocks[body.clause], piece)
        return piece

    def _slots_down_to(self, offset: int) -> Iterator[Slot]:
        body: Body | None = self._bodies[id(self.root)]
        while body and body.spans:
            yield (slot := body.slot_at(offset))
            body = slot.body_at(offset)

    def _pieces_at(self, offsets: Iterable[int], with_branches: bool = False) -> Iterable[Piece]:
        if not self.is_lazy:
            return [self._pieces[id(self.root)]] if any(True for _ in offsets) else []
        slots: dict[Slot, None] = {}
        for offset in offsets:
            *around, innermost = self._slots_down_to(offset)
            slots.update(dict.fromkeys([*(each for each in around if with_branches and not each.name), innermost]))
        return map(self._load, slots)

    def nodes_near(self, offsets: Iterable[int], types: Sequence[type[N]]) -> list[N]:
        """The nodes of these types in the statements at `offsets` and in the branches around them, and perhaps more."""
        pieces = self._pieces_at(offsets, with_branches=not _BRANCHES.isdisjoint(types))
        return [node for piece in pieces for kind in types for node in piece.by_type.get(kind, ())]  # type: ignore[misc]

    def overlapping(self, span: Span, offsets: Iterable[int], types: Sequence[type[N]]) -> list[N]:
        """Those of `nodes_near` that overlap a span, in a time that does not grow with their statement."""
        found: list[Any] = []
        for piece in self._pieces_at(offsets, with_branches=not _BRANCHES.isdisjoint(types)):
            for kind in (each for each in types if each in piece.by_type):
                if kind not in piece.intervals:
                    piece.intervals[kind] = Intervals((self.span(node), node) for node in piece.by_type[kind])
                found += (node for _, node in piece.intervals[kind].overlapping(*span))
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
        top = self._bodies.get(id(self.root))
        spans, masked = top.spans if top else [], self.outline.masked
        slots = (top.slot(index) for index, span in enumerate(spans) if top and masked[span.start] == "@")
        bodies = ((slot.span.start, body.span) for slot in slots for body in slot.hollow)
        return [body for start, body in bodies if decorator in masked[start : body.start].rpartition("def ")[0]]

    def in_order(self, nodes: Iterable[N]) -> list[N]:
        """Sorted by position. Where the statements alone decide that, no finer positions are worked out."""
        found = list(nodes)
        if len(found) < 2:
            return found
        tops = [self._top(node) for node in found]
        slots = [self._slots.get(id(top)) for top in tops]
        shared = Counter(map(id, tops))
        keys = [
            slot.span if slot and shared[id(top)] == 1 and (slot.name or not slot.hollow) else self.span(node)
            for node, top, slot in zip(found, tops, slots, strict=True)
        ]
        return [found[index] for index in sorted(range(len(found)), key=keys.__getitem__)]

    def _top(self, node: cst.CSTNode) -> cst.CSTNode:
        top = self._tops.get(id(node), node)  # remembered, as a long chain of operators is a deep tree
        while id(top) not in self._pieces:
            top = self._parents[id(top)]
        self._tops[id(node)] = top
        return top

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
        top = self._top(node)
        if type(top) is cst.SimpleStatementLine and top.body[0] is node and id(top) in self._slots:
            if len(top.body) == 1 and type(top.body[0].semicolon) is not cst.Semicolon:
                return self._slots[id(top)].span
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

    def body(self, block: cst.CSTNode) -> list[cst.CSTNode]:
        """The statements of a module or suite."""
        return [*_statements(block)]

    def outside_functions(self, offsets: Iterable[int]) -> Iterator[int]:
        """At least those of these offsets that are in no function's body. Parses nothing."""
        skipped_to = 0
        for offset in (each for each in sorted(offsets) if each >= skipped_to):
            for slot in self._slots_down_to(offset) if self.is_lazy else ():
                if slot.is_function and slot.body_at(offset):
                    skipped_to = slot.span.end
                    break
            else:
                yield offset

    def descendants(self, root: cst.CSTNode, *types: type[N]) -> list[N]:
        """The nodes of these types in `root`, itself included, in order. This parses all of it."""
        found, pending = [], [root]
        while pending:
            top = pending.pop()
            for node in (top, *(child for _, child in edges(top))):
                if id(node) in self._bodies:
                    pending += self.body(node)
                if type(node) in types:
                    found.append(node)
        return self.in_order(found)  # type: ignore[arg-type]

    def names(self, word: str, scope: cst.CSTNode) -> list[cst.Name]:
        """Every `Name` spelt `word` in a module, definition or expression."""
        if not self._hollow_body(scope):
            return self._names_in(scope).get(word, [])
        offsets = self.outline.word_offsets(word, *self.span(scope))
        return [name for piece in self._pieces_at(offsets) for name in piece.names.get(word, ())]

    def names_that_may_bind(self, word: str, scope: cst.CSTNode) -> list[cst.Name]:
        """A part of `names` that has all those which bind `word` in the scope itself."""
        body = self._hollow_body(scope)
        if not body:
            return self.names(word, scope)
        slots = {body.owner: None} if body.owner else {}
        at = body.span.start
        while (at := self.outline.find_word(word, at, body.span.end)) >= 0:
            slot = body.slot_at(at)
            while not slot.name and (inner := slot.body_at(at)):
                slot = inner.slot_at(at)
            if (
                slot.name == word
                if slot.name
                else slot not in slots and self._may_bind(slot.span.start, at, at + len(word))
            ):
                slots[slot] = None
            at = max(slot.span.end, at + 1) if slot.name else at + len(word)
        return [name for piece in map(self._load, slots) for name in piece.names.get(word, ())]

    def _may_bind(self, statement: int, start: int, end: int) -> bool:
        """A look at the text around a word, which may say yes wrongly but never no."""
        masked = self.outline.masked
        if start - statement > _LONGEST_LOOK_BACK:
            return True
        if masked[start] == "$":
            return ":=" in self.outline.text[end : end + 4]
        if masked[start - 1 : start] == "." or masked[end : end + 1] in (".", "(", "["):
            return bool(_DECLARES.search(masked, statement, start))
        head = masked[statement:start]
        if _BINDS_OTHERWISE.search(head) or ("=" not in head and not _CALL.search(head)):
            return True
        return bool(_IS_ASSIGNED.match(masked, end)) and (
            ":=" in masked[end : end + 4] or head.count("(") == head.count(")") or not _CALL.search(head)
        )

    def _hollow_body(self, scope: cst.CSTNode) -> Body | None:
        return self._bodies.get(id(scope)) or self._bodies.get(id(getattr(scope, "body", None)))

    def _names_in(self, scope: cst.CSTNode) -> dict[str, list[cst.Name]]:
        if id(scope) not in self._names:
            self._names[id(scope)] = by_value(child for _, child in edges(scope))
        return self._names[id(scope)]

    def defined_names(self, block: cst.CSTNode) -> set[str]:
        """Of the functions and classes directly in a block. Parses nothing."""
        if body := self._bodies.get(id(block)):
            return set(filter(None, (body.slot(index).name for index in range(len(body.spans)))))
        return {each.name.value for each in _statements(block) if isinstance(each, cst.FunctionDef | cst.ClassDef)}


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
