"""A Python file as rules and codemods see it."""

import os
import re
import symtable
import warnings
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any

import libcst as cst

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Edit, Span
from accel_lint.core.rule import Rule, shared_part, trigger_offsets
from accel_lint.core.source import Source
from accel_lint.project.document import Document
from accel_lint.project.view import Project
from accel_lint.python.devices import importers
from accel_lint.python.semantic import definitions, names, orphans
from accel_lint.python.syntax.outline import Outline
from accel_lint.python.syntax.tree import Tree

_HOLLOW = frozenset(
    {cst.Module, cst.FunctionDef, cst.ClassDef, cst.IndentedBlock, cst.If, cst.Else, cst.For, cst.While, cst.With}
    | {cst.Try, cst.TryStar, cst.ExceptHandler, cst.Finally}
)
_MAIN_TEST = re.compile(r"""__name__\s*(?:[!=]=|in\b)\s*[(\[]?["']__main__|__main__["']\s*[!=]=\s*__name__""")
_WORK = re.compile(
    r"^[ \t]*(?:(?:for|while|with)\b|(?!warnings\.|logg\w+\.|sys\.path|__all__|[\w.]*register)[\w.]+\()", re.M
)
_IMPORTED = re.compile(r"import[ \t]+([\w., \t]+)"), re.compile(r"from[ \t]+(\w[\w.]*)[ \t]+(?=import|\\)")
_ALIAS = re.compile(r"\s*(\w+)\s*=\s*\w+\.[\w.]+\s*")
_NESTING_ERRORS = ("too many nested", "too many levels", "too complex")


class Module(Document):
    def __init__(self, source: Source, project: Project) -> None:
        super().__init__(source, project)
        self.memo: dict[Hashable, Any] = {}
        self.is_lazy = not os.environ.get("ACCEL_LINT_PARSE_ALL")
        self._mentioned: dict[str, bool] = {}
        self._offsets: dict[str, list[int]] = {}

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.source.text)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.outline, self.is_lazy)

    def validate(self) -> None:
        # The symbol table is the cheapest way to have Python's own parser read a file.
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                symtable.symtable(self.source.text, "file", "exec")
        except (RecursionError, MemoryError):
            raise UnreadableError("the code is nested too deeply for Python's parser") from None
        except SyntaxError as error:
            offset = self.source.offset(error.lineno or 1, error.offset or 1)
            if any(words in error.msg for words in _NESTING_ERRORS):
                raise UnreadableError(f"the code is over Python's nesting limit: {error.msg}", offset) from None
            try:
                self.tree = Tree(self.outline, lazy=False)  # it may be newer syntax than this Python knows
            except UnreadableError:
                raise UnreadableError(f"syntax error: {error.msg}", offset) from None

    def expect(self, rules: Iterable[Rule]) -> None:
        # A rule that is handed compound statements may read their blocks directly, so those must not be hollow.
        if any(not (rule.lazy_blocks or _HOLLOW.isdisjoint(rule.nodes)) and self._is_triggered(rule) for rule in rules):
            self.tree = Tree(self.outline, lazy=False)

    def _is_triggered(self, rule: Rule) -> bool:
        is_open = rule.extra_triggers is not None or not rule.triggers
        return is_open or any(trigger_offsets(trigger, self.source.text) for trigger in rule.triggers)

    def nodes_for(self, rule: Rule) -> Iterable[Any]:
        if self.is_lazy and rule.unless and rule.unless(self):
            return ()
        if self.is_lazy and (rule.triggers or rule.extra_triggers):
            offsets = [offset for trigger in rule.triggers for offset in self.offsets_of(trigger)]
            offsets += rule.extra_triggers(self) if rule.extra_triggers else ()
            return self.tree.nodes_near(offsets, rule.nodes) if offsets else ()
        tree = self.tree
        return tree.descendants(tree.root, *rule.nodes) if tree.is_lazy else tree.nodes_near([0], rule.nodes)

    def offsets_of(self, trigger: str) -> list[int]:
        """Where a pattern matches outside comments and docstrings, and where names imported there are used."""
        if trigger not in self._offsets:
            found = trigger_offsets(trigger, self.source.text) if self.mentions(shared_part(trigger)) else []
            if not found:
                return self._offsets.setdefault(trigger, found)
            found = self._offsets[trigger] = [
                at for at in found if not self.outline.is_regular or self.outline.is_live(at)
            ]
            followed: set[str] = set()
            for offset in found if found and self.tree.is_lazy else ():
                for word in set(self._aliases_made_at(offset)) - followed:
                    followed.add(word)
                    found += self._every_line() if word == "*" else self.outline.word_offsets(word)
        return self._offsets[trigger]

    def _every_line(self) -> Iterator[int]:
        return (match.start() for match in re.finditer(r"\S.*", self.outline.masked))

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
                found.setdefault(name.strip().partition(" ")[0].partition(".")[0], []).append(match.start())
        return found

    def _aliases_made_at(self, offset: int) -> Iterator[str]:
        line = self.source.line_at(offset)
        if alias := _ALIAS.fullmatch(self.outline.masked, *line):
            yield alias[1]
        if self.outline.masked[offset] == "$" or not self.tree.may_be_in_import(offset):
            return
        for node in self.tree.nodes_at([offset], (cst.Import, cst.ImportFrom)):
            assert isinstance(node, cst.Import | cst.ImportFrom)
            if isinstance(node.names, cst.ImportStar):
                yield "*"
                continue
            covering = [each for each in node.names if offset in range(*self.tree.span(each))]
            for each in covering or node.names:
                if each.asname or type(each.name) is cst.Name:
                    yield each.evaluated_alias or each.evaluated_name

    def span(self, node: cst.CSTNode) -> Span:
        return self.tree.span(node)

    def qualified_name(self, node: cst.CSTNode) -> str | None:
        """Such as `torch.cuda.synchronize`, through every import form and alias. None for a local name."""
        return names.qualified(self, node)

    def comments(self) -> Iterable[Span]:
        return self.outline.comments()

    def statement_at(self, offset: int) -> Span:
        starts = self.outline.logical_line_starts
        start = starts[bisect_right(starts, offset) - 1]
        return Span(start, self.outline.logical_line_end(start))

    def close(self) -> None:
        self.memo.clear()

    def cleanup(self, released: Iterable[str]) -> list[Edit]:
        return orphans.removals(self, released)

    def open(self, path: str) -> "Module | None":
        """Another module of the project; None if it cannot be read."""
        return self if path == self.source.path else open_module(self.project, path)

    @cached_property
    def is_in_package(self) -> bool:
        return definitions.is_in_package(self.project, self.source.path)

    @cached_property
    def is_script(self) -> bool:
        """Whether the file is there to be run: it tests `__name__`, or is in no package and does work as it loads."""
        if self.source.is_notebook or os.path.basename(self.source.path) in ("__main__.py", "setup.py"):
            return True
        if next(self.outline.live_matches(_MAIN_TEST), None):
            return True
        spans = () if self.is_in_package else self.tree.statement_spans(self.tree.root)
        return any(_does_work(self.outline.masked[start:end]) for start, end in spans)

    def is_named_by_importers(self, word: str) -> bool:
        """Whether another module may use a global name of this one. A package's public names always may be."""
        if self.is_in_package and not word.startswith("_"):
            return True
        return importers.is_taken_from(self, word)


def _does_work(statement: str) -> bool:
    """Whether a top-level statement is more than a definition, an import or an assignment."""
    is_branch = statement.startswith(("if ", "try")) and "def " not in statement and "import " not in statement
    return bool(_WORK.search(statement) if is_branch else _WORK.match(statement))


def open_module(project: Project, path: str) -> Module | None:
    return project.memo(_open, path, bulky=True)


def _open(project: Project, path: str) -> Module | None:
    source = project.source(path)
    if source is None:
        return None
    module = Module(source, project)
    try:
        module.tree = Tree(module.outline, lazy=True, forgiving=True)
    except UnreadableError:
        return None
    return module
