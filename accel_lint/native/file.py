"""One native file, as tokens and preprocessor directives."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from accel_lint.core.finding import Span
from accel_lint.native import lexing
from accel_lint.project.view import Project

HOST_SOURCES = (".cpp", ".cc", ".cxx", ".c")
GPU_SOURCES = (".cu", ".hip")
HEADERS = (".h", ".hpp", ".hh", ".hxx", ".cuh", ".inl")
SHIM_HEADER = "rocm_shims.h"
"""Where fixes define what HIP lacks."""
_DIRECTIVE = re.compile(r"#[ \t]*([a-z]+)\b[ \t]*(.*)")
_DEFINITION = re.compile(r"(\w+)(\([^)]*\))?(.*)")
_HEADER_NAME = re.compile(r'"[^"\n]+"|<[^>\n]+>')
_CALLED = re.compile(r"(\w+)\s*\(")
_WORD = re.compile(r"\w+")


@dataclass(eq=False, slots=True)
class Directive:
    keyword: str
    argument: str
    span: Span
    """From the `#` to the end of the logical line."""


@dataclass(eq=False, slots=True)
class Include(Directive):
    """`argument` is the header's name."""

    quoted: bool
    header_span: Span


@dataclass(eq=False, slots=True)
class Define(Directive):
    """`argument` is the macro's name."""

    body: str
    parameters: tuple[str, ...] | None
    """None for a macro that takes none."""


def _directives(text: str, code: str) -> Iterator[Directive]:
    for match in _DIRECTIVE.finditer(code):
        if code[code.rfind("\n", 0, match.start()) + 1 : match.start()].strip():
            continue
        keyword, span = match[1], Span(*match.span())
        if keyword == "include" and (name := _HEADER_NAME.match(text, match.start(2))):
            yield Include(keyword, name[0][1:-1].replace("\\", "/"), span, name[0][0] == '"', Span(*name.span()))
        elif keyword == "define" and (definition := _DEFINITION.match(match[2])):
            parameters = tuple(_WORD.findall(definition[2])) if definition[2] else None
            yield Define(keyword, definition[1], span, definition[3].strip(), parameters)
        else:
            yield Directive(keyword, match[2].strip(), span)


class NativeFile:
    """The node that rules for native code register for."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.name = os.path.basename(path)
        self.text = text
        self.code = lexing.tokens_only(text)
        self.directives = list(_directives(text, self.code))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(self.code))

    @cached_property
    def includes(self) -> list[Include]:
        return [each for each in self.directives if isinstance(each, Include)]

    @property
    def forwards_to(self) -> str | None:
        """The header of the same name that this one stands for, if it does nothing but include that."""
        if len(self.directives) == len(self.includes) == 1 and not self.statements.strip():
            return self.includes[0].argument if os.path.basename(self.includes[0].argument) == self.name else None
        return None

    @cached_property
    def defines(self) -> list[Define]:
        return [each for each in self.directives if isinstance(each, Define)]

    @cached_property
    def statements(self) -> str:
        """`code` without the directives."""
        return lexing.blanked(self.code, [each.span for each in self.directives])

    @cached_property
    def functions(self) -> list[Span]:
        return lexing.function_bodies(self.statements)

    @cached_property
    def _directive_starts(self) -> list[int]:
        return [each.span.start for each in self.directives]

    def directive_at(self, offset: int) -> Directive | None:
        index = bisect_right(self._directive_starts, offset)
        return self.directives[index - 1] if index and offset < self.directives[index - 1].span.end else None

    def head_of(self, body: Span) -> str:
        """What stands before a function's body: its qualifiers, name and parameters."""
        return self.statements[max(self.statements.rfind(mark, 0, body.start) for mark in ";{}") + 1 : body.start]

    def function_at(self, offset: int) -> Span | None:
        index = bisect_right(self.functions, offset, key=lambda body: body.start)
        return self.functions[index - 1] if index and offset < self.functions[index - 1].end else None

    def name_of(self, body: Span) -> str | None:
        """The name of the function with this body."""
        names = _CALLED.findall(self.head_of(body))
        return next((name for name in names if not (name.startswith("__") and name.endswith("__"))), None)

    def namespace_bodies(self, name: str) -> list[Span]:
        """What is between the braces of each `namespace name`."""
        if not self.words.issuperset(name.split("::")):
            return []
        opening = r"\bnamespace\s+" + r"\s*(?:::|\{\s*namespace\s)\s*".join(name.split("::")) + r"\s*\{"
        starts = (match.end() for match in re.finditer(opening, self.statements))
        return [Span(start, lexing.bracketed(self.statements, start - 1)[1] - 1) for start in starts]

    def template_at(self, offset: int) -> str | None:
        """The name of the function template whose body holds `offset`."""
        body = self.function_at(offset)
        return self.name_of(body) if body and re.search(r"\btemplate\s*<", self.head_of(body)) else None

    def occurrences(self, word: str) -> Iterator[Span]:
        return lexing.occurrences(self.code, word) if word in self.words else iter(())

    def call_at(self, name: Span) -> tuple[list[Span], int]:
        """The arguments and the end of the call that `name` begins; no arguments if it begins none."""
        rest = self.code[name.end : name.end + 200]
        if not rest.lstrip().startswith("("):
            return [], name.end
        return lexing.bracketed(self.code, name.end + rest.index("("))


def native_file(project: Project, path: str) -> NativeFile | None:
    """Each file is read and lexed once, however many include it."""
    return project.memo(_read, path, bulky=True)


def _read(project: Project, path: str) -> NativeFile | None:
    source = project.source_to_keep(path, copies=8)
    return NativeFile(path, source.text) if source else None


def surveyed(project: Project, *endings: str) -> Iterator[NativeFile]:
    """All files with these endings. None is kept, as together they may take more memory than all the rest."""
    return (NativeFile(source.path, source.text) for source in map(project.source, project.files(*endings)) if source)
