"""A native file under analysis, and the compiles that it takes part in."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from accel_lint.core.finding import Span
from accel_lint.core.rule import Rule
from accel_lint.native import build, device_code, lexing, shimmed
from accel_lint.native.device_code import DeviceCode
from accel_lint.native.file import HOST_SOURCES, NativeFile, native_file
from accel_lint.native.includes import roots_of
from accel_lint.native.macros import Compiler
from accel_lint.native.translation import Translation, translate
from accel_lint.project.document import Document
from accel_lint.project.view import Project

_STATEMENT_END = re.compile(r"[;{}]")


def rocm_compile(project: Project, root: NativeFile) -> Translation | None:
    """How a ROCm build compiles `root`; None if it does not."""
    if build.is_kept_from_rocm(project, root):
        return None
    compiler = Compiler.ROCM_HOST if build.goes_to_host_compiler(project, root) else Compiler.HIPCC
    translation = translate(project, root, compiler)
    return None if translation.refuses_rocm else translation


class NativeDocument(Document):
    @cached_property
    def file(self) -> NativeFile:
        return native_file(self.project, self.source.path) or NativeFile(self.source.path, self.source.text)

    def validate(self) -> None:
        """Any text will do: only a compiler can tell what is well formed."""

    def nodes_for(self, rule: Rule) -> Iterable[NativeFile]:
        return [self.file] if NativeFile in rule.nodes else []

    def span(self, node: Span) -> Span:
        return node

    def comments(self) -> Iterable[Span]:
        return lexing.comments(self.source.text)

    def statement_at(self, offset: int) -> Span:
        """A directive, or the lines over which a statement runs."""
        file, line = self.file, self.source.line_at(offset)
        first = lexing.stripped(file.code, *line).start
        if directive := file.directive_at(first):
            return Span(self.source.line_at(directive.span.start).start, directive.span.end)
        previous = max(file.statements.rfind(mark, 0, first) for mark in ";{}")
        start = min(lexing.stripped(file.statements, previous + 1, line.end).start, first)
        end = _STATEMENT_END.search(file.statements, offset)
        return Span(self.source.line_at(start).start, self.source.line_at(end.start() if end else offset).end)

    @cached_property
    def roots(self) -> list[NativeFile]:
        return roots_of(self.project, self.file)

    @cached_property
    def rocm_compiles(self) -> list[Translation]:
        """Those that reach this file."""
        if build.is_kept_from_rocm(self.project, self.file):
            return []
        compiles = (self.project.memo(rocm_compile, root, bulky=True) for root in self.roots)
        return [each for each in compiles if each and self.file in each.skipped]

    def compiling(self, offset: int, lacking: str = "") -> Iterator[Translation]:
        """The ROCm compiles that get the token at `offset`, and in which the project does not define `lacking`."""
        for each in self.rocm_compiles:
            if each.compiles(self.file, offset):
                if not (lacking and (each.declares(lacking) or shimmed.supplies(each, lacking, self.file, offset))):
                    yield each

    def is_rocm_branch(self, offset: int) -> bool:
        """Whether the code at `offset` is written for ROCm, and so is what its author wants there."""
        if self.file.path.endswith(".hip") or build.is_in_rocm_folder(self.project, self.file):
            return True
        return not translate(self.project, self.file, Compiler.NVCC).reaches(self.file, offset)

    @cached_property
    def is_host_source(self) -> bool:
        """Whether the host compiler gets this file, as a source of its own."""
        if not self.file.path.endswith(HOST_SOURCES):
            return False
        return build.goes_to_host_compiler(self.project, self.file) and self.roots == [self.file]

    def host_device_code(self, compiler: Compiler) -> dict[NativeFile, list[DeviceCode]]:
        """The device code that a host compiler meets in this file and its headers."""
        if not self.file.path.endswith(HOST_SOURCES):
            return {}
        found = device_code.compiled_device_code(translate(self.project, self.file, compiler))
        return found if found and self.is_host_source else {}
