"""Run the preprocessor over a file and the project headers that it reaches, for one compiler."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from accel_lint.core.finding import Span
from accel_lint.native import conditions, lexing
from accel_lint.native.file import SHIM_HEADER, Define, Directive, Include, NativeFile
from accel_lint.native.includes import included_file
from accel_lint.native.macros import Compiler, Layer, MacroTable, is_rocm_switch
from accel_lint.project.view import Project

_OPENERS = ("if", "ifdef", "ifndef")
_ALTERNATIVES = ("elif", "elifdef", "elifndef", "else")
_NOT_A_TYPE = frozenset({"return", "else", "do", "case", "throw", "new", "using"})
_WORD_BEFORE = re.compile(r"(\w+)>?[\s*&]+\Z")


@dataclass(eq=False)
class Inclusion:
    """An `#include` that may be compiled."""

    file: NativeFile
    include: Include
    target: NativeFile | None
    """None for a header from outside the project."""
    parent: "Inclusion | None"

    @property
    def chain(self) -> list["Inclusion"]:
        """From the root's `#include` down to this one."""
        return [*(self.parent.chain if self.parent else ()), self]


def _within(spans: list[Span], offset: int) -> bool:
    index = bisect_right(spans, offset, key=lambda span: span.start)
    return index > 0 and offset < spans[index - 1].end


@dataclass(eq=False)
class Translation:
    root: NativeFile
    compiler: Compiler
    architecture: int = 0
    """A value for `__CUDA_ARCH__`, to see what code its absence costs."""
    skipped: dict[NativeFile, list[Span]] = field(default_factory=dict)
    """Each file that is reached, with the parts of it that are certainly not compiled."""
    optional: dict[NativeFile, list[Span]] = field(default_factory=lambda: defaultdict(list))
    """The parts that are compiled or not, depending on the build's macros."""
    inclusions: list[Inclusion] = field(default_factory=list)
    macros: dict[str, list[Define]] = field(default_factory=dict)
    """Every definition that may be compiled."""
    refuses_rocm: bool = False
    """Whether it stops at an `#error` that tests for ROCm."""
    _declared: dict[str, bool] = field(default_factory=dict)
    _expanded: dict[str, bool] = field(default_factory=dict)

    def reaches(self, file: NativeFile, offset: int) -> bool:
        return file in self.skipped and not _within(self.skipped[file], offset)

    def is_optional(self, file: NativeFile, offset: int) -> bool:
        return any(span.start <= offset < span.end for span in self.optional[file])

    def compiles(self, file: NativeFile, offset: int) -> bool:
        """Whether the token at `offset` may get to the compiler. One in a macro does if the macro is used."""
        if not self.reaches(file, offset):
            return False
        directive = file.directive_at(offset)
        return directive is None or (isinstance(directive, Define) and self.expands(directive.argument))

    def statements(self, file: NativeFile) -> str:
        return lexing.blanked(file.statements, self.skipped[file])

    def occurrences(self, word: str) -> Iterator[tuple[NativeFile, Span]]:
        for file in self.skipped:
            yield from ((file, span) for span in file.occurrences(word) if self.reaches(file, span.start))

    def expands(self, macro: str) -> bool:
        if macro not in self._expanded:
            self._expanded[macro] = False  # its own definition, and any cycle, is no use
            self._expanded[macro] = any(self.compiles(file, span.start) for file, span in self.occurrences(macro))
        return self._expanded[macro]

    def declares(self, name: str) -> bool:
        """Whether the project supplies `name` itself, as ports do for what HIP lacks. For shims see `shimmed`."""
        if name not in self._declared:
            self._declared[name] = any(file.name != SHIM_HEADER for file, _ in self.declarations(name))
        return self._declared[name]

    def declarations(self, name: str) -> Iterator[tuple[NativeFile, Span]]:
        """Where a macro, function, type or namespace is defined. The name may have a namespace before it."""
        namespace, _, word = name.rpartition("::")
        for file, span in self.occurrences(word):
            macro = file.directive_at(span.start)
            if namespace:
                if any(body.start <= span.start < body.end for body in file.namespace_bodies(namespace)):
                    yield file, span
            elif (isinstance(macro, Define) and macro.argument == word) or _is_declaration(file, span):
                yield file, span

    def position(self, file: NativeFile, offset: int) -> tuple[int, ...]:
        """Orders places as the compiler meets them."""
        first = next((each for each in self.inclusions if each.target is file), None)
        chain = first.chain if first and file is not self.root else []
        return (*(each.include.span.start for each in chain), offset)

    @cached_property
    def outside_headers(self) -> list[Inclusion]:
        return [each for each in self.inclusions if each.target is None]


def _is_declaration(file: NativeFile, name: Span) -> bool:
    before = _WORD_BEFORE.search(file.code, max(name.start - 60, 0), name.start)
    if not before or file.directive_at(before.start()):
        return False
    following = file.code[name.end : name.end + 60].lstrip()[:1]
    if before[1] in ("using", "namespace", "struct", "class"):
        return following in ("=", "{")
    if following == ";":
        return "typedef" in file.code[file.code.rfind("\n", 0, name.start) + 1 : name.start]
    arguments, end = file.call_at(name)
    is_function = bool(arguments) and file.code[end : end + 60].lstrip().startswith("{")
    return is_function and before[1] not in _NOT_A_TYPE


@dataclass
class _Conditional:
    """An open `#if`."""

    reachable: bool
    settled: bool = False
    """Whether one of the branches so far is certain to be taken."""
    taken: bool | None = False
    """Whether the current branch is."""
    start: int = 0
    tests_rocm: bool = False
    branches: list[Layer] = field(default_factory=list)


class _Preprocessor:
    def __init__(self, project: Project, translation: Translation) -> None:
        self._project = project
        self._result = translation
        self._macros = MacroTable(translation.compiler, translation.architecture)

    def read(self, file: NativeFile, parent: Inclusion | None) -> None:
        self._result.skipped[file] = []
        stack: list[_Conditional] = []
        for index, directive in enumerate(file.directives):
            live = not stack or stack[-1].taken is not False
            if directive.keyword in _OPENERS:
                stack.append(_Conditional(live))
                self._enter(stack[-1], file, index)
            elif directive.keyword in _ALTERNATIVES and stack:
                self._leave(stack[-1], file, directive.span.start)
                self._enter(stack[-1], file, index)
            elif directive.keyword == "endif" and stack:
                self._close(stack.pop(), file, directive.span.start)
            elif not live:
                self._skip(file, directive)
            elif isinstance(directive, Define):
                self._macros.define(directive)
                self._result.macros.setdefault(directive.argument, []).append(directive)
            elif isinstance(directive, Include):
                inclusion = Inclusion(file, directive, included_file(self._project, file, directive), parent)
                self._result.inclusions.append(inclusion)
                if inclusion.target and inclusion.target not in self._result.skipped:
                    self.read(inclusion.target, inclusion)
            elif directive.keyword == "undef":
                self._macros.undefine(directive.argument)
            elif directive.keyword == "error" and all(each.taken for each in stack):
                self._result.refuses_rocm |= any(each.tests_rocm for each in stack)
        while stack:
            self._close(stack.pop(), file, len(file.code))

    def _skip(self, file: NativeFile, directive: Directive) -> None:
        if isinstance(directive, Define):
            self._macros.skip(directive.argument)
        elif isinstance(directive, Include) and (header := included_file(self._project, file, directive)):
            for definition in header.defines:
                self._macros.skip(definition.argument)

    def _truth(self, file: NativeFile, index: int) -> bool | None:
        directive = file.directives[index]
        if directive.keyword == "else":
            return True
        prefix = {"def": "defined ", "ndef": "!defined ", "": ""}[directive.keyword.partition("if")[2]]
        value = conditions.parsed(prefix + directive.argument)(self._macros)
        if value is None and _is_default(file, index, prefix + directive.argument):
            return True
        return None if value is None else bool(value)

    def _enter(self, conditional: _Conditional, file: NativeFile, index: int) -> None:
        directive = file.directives[index]
        conditional.start, conditional.taken = directive.span.end, False
        if conditional.reachable and not conditional.settled:
            truth = self._truth(file, index)
            conditional.settled = truth is True
            conditional.taken = None if truth and conditional.branches else truth
            conditional.tests_rocm |= any(map(is_rocm_switch, re.findall(r"\w+", directive.argument)))
            if conditional.taken is None:
                self._macros.open_branch()

    def _leave(self, conditional: _Conditional, file: NativeFile, end: int) -> None:
        if conditional.taken is None:
            conditional.branches.append(self._macros.close_branch())
            self._result.optional[file].append(Span(conditional.start, end))
        elif conditional.reachable and not conditional.taken:
            self._result.skipped[file].append(Span(conditional.start, end))

    def _close(self, conditional: _Conditional, file: NativeFile, end: int) -> None:
        self._leave(conditional, file, end)
        if conditional.branches:
            self._macros.merge(conditional.branches + ([] if conditional.settled else [{}]))


def _is_default(file: NativeFile, index: int, condition: str) -> bool:
    """Whether this is `#ifndef X` and `#define X`: an include guard, or a default that few builds override."""
    following = file.directives[index + 1 : index + 2]
    tested = re.fullmatch(r"!\s*defined[\s(]+(\w+)[\s)]*", condition)
    return bool(tested and following and isinstance(following[0], Define) and following[0].argument == tested[1])


def _translate(project: Project, root: NativeFile, compiler: Compiler, architecture: int) -> Translation:
    translation = Translation(root, compiler, architecture)
    _Preprocessor(project, translation).read(root, None)
    return translation


def translate(project: Project, root: NativeFile, compiler: Compiler, architecture: int = 0) -> Translation:
    return project.memo(_translate, root, compiler, architecture, bulky=True)
