"""A Python file: its tree, and the text searches that select which statements a rule is shown."""

import os
import re
import symtable
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import libcst as cst

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Span
from accel_lint.core.rule import Rule, plain_start, trigger_offsets
from accel_lint.core.source import Source
from accel_lint.project.document import Document, SharingError
from accel_lint.project.graph import borrowed_names
from accel_lint.project.index import FileIndex, index_of, parse_whole
from accel_lint.project.packages import is_in_package
from accel_lint.project.view import Project
from accel_lint.python.syntax.old_keywords import refusal
from accel_lint.python.syntax.outline import Outline
from accel_lint.python.syntax.tree import N, Tree

_IMPORTED = re.compile(r"import[ \t]((?:[\w., \t]|\\\n)+)"), re.compile(r"from[ \t]+(\w[\w.]*)[ \t]+(?=import|\\)")
STAR_IMPORT_TEXT = re.compile(r"import[\s\\]*\*")
_IS_CALLED = re.compile(r"\w*(?:\s*\.\s*\w+)*[ \t]*\(")
_LOOKS_UP = re.compile(r"(?:getattr|import_module|importorskip|__import__)\s*\(")
_OTHER_CALL = re.compile(r"(?<!getattr)(?<!import_module)(?<!importorskip)(?<!__import__)(?<=[\w)\]])\(")
_IMPORT = re.compile(r"\bimport\b")
_RENAMED = re.compile(r"[\w.*]+(?:\s+as\s+\w+)?")
_ASSIGNS = re.compile(r"(?<![=!<>])=(?!=)")
_ALWAYS_VALIDATED = 8 * 1024
_NESTING_ERRORS = ("too many nested", "too many levels", "too complex")
_shared_trees: WeakValueDictionary[str, Tree] = WeakValueDictionary()
"""A file that is checked is often consulted too, and need not be parsed twice."""

M = TypeVar("M", bound="Module")


class Module(Document):
    def __init__(self, source: Source, project: Project) -> None:
        super().__init__(source, project)
        self.is_lazy = not os.environ.get("ACCEL_LINT_PARSE_ALL")
        self._shares_tree = False
        self._mentioned: dict[str, bool] = {}
        self._searched: dict[tuple[str, int, int], list[int]] = {}
        self._selections: dict[str, tuple[list[int], set[str]]] = {}

    @cached_property
    def outline(self) -> Outline:
        tree = self._shared_tree()
        return tree.outline if tree else Outline(self.source.text)

    @cached_property
    def tree(self) -> Tree:
        if not self._shares_tree:
            return Tree(self.outline, self.is_lazy)
        if tree := self._shared_tree():
            tree.readers += 1
        else:
            tree = _shared_trees[self.source.path] = Tree(self.outline, lazy=True, forgiving=True)
        return tree

    def _shared_tree(self) -> Tree | None:
        tree = _shared_trees.get(self.source.path)
        return tree if tree and vars(tree) and tree.outline.text == self.source.text else None

    @contextmanager
    def sharing(self) -> Iterator[None]:
        self._shares_tree = self.is_lazy
        try:
            yield
        finally:
            has_gaps = "tree" in vars(self) and self.tree.has_gaps
            self.close()
            if has_gaps:
                raise SharingError

    def _read_with_python(self) -> None:
        # The symbol table is the cheapest way to have Python's own parser read a file.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(self.source.text, "file", "exec")

    @property
    def seems_valid(self) -> bool:
        is_large = self.is_lazy and len(self.source.text) > _ALWAYS_VALIDATED
        return is_large and self.outline.is_regular and "<<<<<<<" not in self.outline.masked

    def validate(self) -> None:
        try:
            self._read_with_python()
        except (RecursionError, MemoryError):
            raise UnreadableError("the code is nested too deeply for Python's parser") from None
        except SyntaxError as error:
            offset = self.source.offset(error.lineno or 1, error.offset or 1)
            if any(words in error.msg for words in _NESTING_ERRORS):
                raise UnreadableError(f"the code is over Python's nesting limit: {error.msg}", offset) from None
            try:
                # It may be newer syntax than this Python knows.
                vars(self).setdefault("tree", Tree(self.outline, lazy=False))
            except UnreadableError:
                raise refusal(self.source, self.outline, error.msg, offset) from None

    def readable_part(self: M) -> tuple[M, list[UnreadableError]] | None:
        from accel_lint.python.syntax.readable import readable_part

        try:
            self._read_with_python()
        except (RecursionError, MemoryError):
            return None  # Python 3.10's `ast` takes a chain of any length, on which LibCST would spend minutes
        except SyntaxError:
            pass
        if (part := readable_part(self.source.text)) is None or part[0] == self.source.text:
            return None
        return type(self)(self.source.read_as(part[0]), self.project), part[1]

    def close(self) -> None:
        super().close()
        if tree := vars(self).pop("tree", None):
            tree.close()

    def nodes_for(self, rule: Rule) -> Iterable[Any]:
        if self.is_lazy and rule.unless and rule.unless(self):
            return ()
        if self.is_lazy and (rule.triggers or rule.extra_triggers):
            offsets = self.offsets_of_fixed(rule.triggers)
            offsets += rule.extra_triggers(self) if rule.extra_triggers else ()
            return self.tree.nodes_near(offsets, rule.nodes) if offsets else ()
        tree = self.tree
        return tree.descendants(tree.root, *rule.nodes) if tree.is_lazy else tree.nodes_near([0], rule.nodes)

    def offsets_of_fixed(self, triggers: Iterable[str]) -> list[int]:
        """As `offsets_of`, for the triggers that every file is searched for."""
        if self.borrowed_names:
            return [at for each in triggers for at in self.offsets_of(each)]
        lacks, path = self.project.lacks, self.source.path
        return [at for each in triggers if not lacks(path, plain_start(each)) for at in self.offsets_of(each)]

    def offsets_of(self, trigger: str) -> list[int]:
        """Where a pattern matches outside comments and docstrings, and where the aliases made there are used."""
        return (self._selections.get(trigger) or self._selected(trigger))[0]

    def aliases_of(self, trigger: str) -> set[str]:
        """At least the names that imports and plain assignments give to what matches. "*" stands for any name."""
        return self._selected(trigger)[1] if self.outline.is_regular else {"*"}

    @cached_property
    def borrowed_names(self) -> dict[str, str]:
        has_star = STAR_IMPORT_TEXT.search(self.source.text)
        return self.project.memo(borrowed_names, self.source.path) if has_star else {}

    def _selected(self, trigger: str) -> tuple[list[int], set[str]]:
        if trigger not in self._selections:
            found = trigger_offsets(trigger, self.source.text)
            aliases = {word for word, name in self.borrowed_names.items() if trigger_offsets(trigger, name)}
            found = [*found, *(at for word in sorted(aliases) for at in self.outline.word_offsets(word))]
            if found and self.outline.is_regular:
                found = [at for at in found if self.outline.is_live(at)]
                for offset in found:  # which grows meanwhile
                    for word in set(self._aliases_made_at(offset)) - aliases:
                        aliases.add(word)
                        every_line = (match.start() for match in re.finditer(r"\S.*", self.outline.masked))
                        found += every_line if word == "*" else self.outline.word_offsets(word)
            self._selections[trigger] = sorted(found), aliases
        return self._selections[trigger]

    def _aliases_made_at(self, offset: int) -> list[str]:
        masked = self.outline.masked
        if masked[offset] == "$":
            if not _LOOKS_UP.search(masked[max(offset - 200, 0) : offset].rpartition(")")[2]):
                return []
        elif _IS_CALLED.match(masked, offset):
            return []
        start, end = self.statement_at(offset)
        if keywords := self._matches(_IMPORT, start, end):
            items = list(_RENAMED.finditer(masked, keywords[0] + len("import"), end))
            covering = [each for each in items if each.start() <= offset < each.end()]
            return [each[0].split()[-1] for each in covering or items]
        signs = [] if self._matches(_OTHER_CALL, start, end) else self._matches(_ASSIGNS, start, end)
        before = bisect_left(signs, offset)
        return re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!\.)", masked[start : signs[before - 1]]) if before else []

    def _matches(self, pattern: re.Pattern[str], start: int, end: int) -> list[int]:
        """Remembered, as a huge statement is asked about once for each trigger in it."""
        key = pattern.pattern, start, end
        if key not in self._searched:
            self._searched[key] = [match.start() for match in pattern.finditer(self.outline.masked, start, end)]
        return self._searched[key]

    def mentions(self, text: str) -> bool:
        """Whether the file has `text` anywhere. Remembered, as fixes ask for each finding."""
        if text not in self._mentioned:
            self._mentioned[text] = text in self.source.text
        return self._mentioned[text]

    def import_offsets(self, packages: Iterable[str]) -> list[int]:
        """Where any of these top-level packages may be imported."""
        return [
            offset
            for package in packages
            for offset in self._imported_words.get(package, ())
            if self.outline.is_live(offset)
        ]

    @cached_property
    def _imported_words(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for match in (match for pattern in _IMPORTED for match in pattern.finditer(self.source.text)):
            for name in match[1].split(","):
                found.setdefault(name.strip(" \t\\\n").partition(" ")[0].partition(".")[0], []).append(match.start())
        return found

    def span(self, node: cst.CSTNode) -> Span:
        return self.tree.span(node)

    def comments(self) -> Iterable[Span]:
        return self.outline.comments()

    def statement_at(self, offset: int) -> Span:
        start = self.source.line_at(self.outline.logical_line_start(offset)).start
        return Span(start, self.outline.logical_line(offset).end)

    def open(self: M, path: str) -> M | None:
        """Another module of the project; None if it cannot be read."""
        return self if path == self.source.path else self.consulted(self.project, path)

    @classmethod
    def consulted(cls: type[M], project: Project, path: str) -> M | None:
        return project.memo(cls._kept, path, bulky=True)

    @classmethod
    def surveyed(cls: type[M], project: Project, paths: Iterable[str]) -> Iterator[M]:
        """For a look at many files. Each is closed when the next is asked for, so keep none of its nodes."""
        for module in filter(None, (cls._read(project, project.source(path)) for path in paths)):
            yield module
            module.close()

    @classmethod
    def _kept(cls: type[M], project: Project, path: str) -> M | None:
        return cls._read(project, project.source_to_keep(path, copies=3))

    @classmethod
    def _read(cls: type[M], project: Project, source: Source | None) -> M | None:
        if source is None:
            return None
        module = cls(source, project)
        module._shares_tree = True
        try:
            _ = module.tree
        except UnreadableError:
            return None
        return module

    @cached_property
    def is_in_package(self) -> bool:
        return is_in_package(self.project, self.source.path)

    @property
    def index(self) -> FileIndex:
        return index_of(self.project, self.source.path)

    def offsets_in(self, scope: cst.CSTNode, *triggers: str) -> list[int]:
        start, end = self.tree.span(scope)
        return [at for trigger in triggers for at in self.in_range(trigger, start, end)]

    def in_range(self, trigger: str, start: int, end: int) -> list[int]:
        offsets = self.offsets_of(trigger)
        return offsets[bisect_left(offsets, start) : bisect_left(offsets, end)]

    def select(self, kind: type[N], *triggers: str, scope: cst.CSTNode | None = None) -> list[N]:
        """In order, at least the nodes of a type in the statements of `scope` that have a trigger."""
        near = self.tree.nodes_near(self.offsets_in(scope or self.tree.root, *triggers), (kind,))
        return self.tree.in_order(each for each in near if scope is None or self.tree.contains(scope, each))

    def node_at(self, span: Span, kind: type[N]) -> N | None:
        """The outermost node of a type that is written there."""
        near = self.tree.overlapping(Span(span.start, span.start + 1), [span.start], (kind,))
        return next((each for each in near if self.span(each) == span), None)

    @cached_property
    def is_readable(self) -> bool:
        return parse_whole(self.source.text) is not None

    def same_as(self, other: "Module", node: N) -> N:
        """This module's node for one of another reading of the file: a file that is checked may be consulted too."""
        return node if other is self else self.node_at(other.span(node), type(node)) or node
