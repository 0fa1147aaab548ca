"""Find what ROCm cannot compile in a file, and tell whether the file as a whole is for NVIDIA."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.native import facts, lexing, warps
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.native.macros import knows_rocm
from accel_lint.native.translation import Translation

_ASM = re.compile(r"asm(?:__)?(?:\s+(?:__)?volatile(?:__)?)?\s*\(")
_OLD_ARCHITECTURE = re.compile(r"(?:defined[ (]+__CUDA_ARCH__[ )]*&&)?[ (]*__CUDA_ARCH__ *>=? *(?:[1-6]\d0|700)[ )]*")
_STRING = re.compile(r'" *"')
# With more than this, and no sign of a port, a list of findings helps nobody.
_MOST_PTX_TO_LIST = 10
_MOST_TO_LIST = 30


class Obstacle(NamedTuple):
    span: Span
    message: str
    design: str | None = None
    """Set if it shows that the file is designed for NVIDIA: a clause that says how."""


def _assembly(file: NativeFile, opening: int) -> str:
    """The string literals of an `asm` statement, joined."""
    end = lexing.bracketed(file.code, opening)[1]
    pieces = (file.text[found.start() + 1 : found.end() - 1] for found in _STRING.finditer(file.code, opening, end))
    return re.sub(r"\\[nt\n]", " ", " ".join(pieces))


def _named_for(file: NativeFile, root: str) -> str | None:
    words = re.split(r"[\W_](?!\d\d)", os.path.relpath(file.path, root).lower())
    return next(filter(facts.pattern("paths", "nvidia").fullmatch, words), None)


class Survey:
    def __init__(self, document: NativeDocument) -> None:
        self._document = document
        self._file = document.file

    @cached_property
    def obstacles(self) -> list[Obstacle]:
        headers = list(self._headers())
        included = [self._file.text[each.span.start + 1 : each.span.end - 1] for each in headers]
        found = [*headers, *self._ptx, *self._names(included), *self._namespaces(), *self._emptied_kernels()]
        return sorted(found, key=lambda each: each.span)

    def _headers(self) -> Iterator[Obstacle]:
        for include in self._file.includes:
            name = include.argument
            library, missing = facts.library_of(name), facts.entry("headers", name)
            if not (library or missing):
                continue
            compiles = self._document.rocm_compiles
            if not any(each.include is include for translation in compiles for each in translation.outside_headers):
                continue
            if library:
                yield Obstacle(include.header_span, f"ROCm has no {library}", f"it uses {library}")
            elif missing and not (facts.entry("device-headers", name) and self._document.is_host_source):
                message = f"ROCm has no `{name}`, and hipify does not translate it; {missing['instead']}"
                yield Obstacle(include.header_span, message)

    @cached_property
    def _ptx(self) -> list[Obstacle]:
        found = []
        for match in _ASM.finditer(self._file.code):
            start = match.start() - 2 * self._file.code.endswith("__", 0, match.start())
            instructions = facts.ptx_instructions(_assembly(self._file, match.end() - 1))
            if instructions and any(self._document.compiling(start)):
                special = next(filter(facts.pattern("ptx", "architectural").fullmatch, instructions), None)
                message = (
                    f"Inline PTX (`{special or instructions[0]}`) does not assemble for AMD GPUs; "
                    "keep it under `#ifndef USE_ROCM`, with plain C++ in the `#else`"
                )
                design = special and f"it uses the PTX instruction `{special}`"
                found.append(Obstacle(Span(start, match.end() - 1), message, design))
        return found

    def _names(self, reported_headers: list[str]) -> Iterator[Obstacle]:
        """A family of names that one definition repairs is reported at its first use."""
        uses = [
            (span, word, entry)
            for word in self._file.words
            if word.startswith(("__", "nv", "cu", "CU")) and (entry := facts.entry("names", word))
            for span in self._file.occurrences(word)
        ]
        done = set()
        for span, word, entry in sorted(uses, key=lambda use: use[0]):
            family = entry.get("header") or word
            if family in done or any(re.fullmatch(family, header) for header in reported_headers):
                continue
            if any(self._document.compiling(span.start, lacking=word)):
                message = f"HIP has no `{word}`, and hipify does not translate it; {entry['instead']}"
                yield Obstacle(span, message, f"it uses `{word}`" if entry.get("architectural") else None)
                if entry.get("once"):
                    done.add(family)

    def _emptied_kernels(self) -> Iterator[Obstacle]:
        """Kernels whose whole body is behind a test that every current NVIDIA GPU passes."""
        file = self._file
        for opening, closing in pairwise(each for each in file.directives if each.keyword != "pragma"):
            if (opening.keyword, closing.keyword) != ("if", "endif") or not _OLD_ARCHITECTURE.fullmatch(
                opening.argument
            ):
                continue
            if re.search(r"asm|wmma|__dp\da|__nanosleep", file.code[opening.span.end : closing.span.start]):
                continue
            body = next((each for each in file.functions if each.start < opening.span.start < each.end), None)
            if not body or "__global__" not in file.head_of(body):
                continue
            rest = file.statements[body.start : opening.span.start] + file.statements[closing.span.end : body.end]
            if "".join(rest.split()) == "{}" and any(self._document.compiling(body.start)):
                problem = "`__CUDA_ARCH__` is undefined on ROCm, so this kernel silently does nothing there"
                yield Obstacle(opening.span, f"{problem}; add `|| defined(USE_ROCM)`")

    def _namespaces(self) -> Iterator[Obstacle]:
        """A library's names count where no include of it is in sight. Otherwise that include is the finding."""
        for word, library in facts.library_namespaces().items():
            uses = (span for span in self._file.occurrences(word) if self._file.code.startswith("::", span.end))
            for span in uses:
                if any(
                    self._lacks_include(each, library) for each in self._document.compiling(span.start, lacking=word)
                ):
                    yield Obstacle(span, f"ROCm has no {library}", f"it uses {library}")
                    break

    def _lacks_include(self, translation: Translation, library: str) -> bool:
        return all(facts.library_of(each.include.argument) != library for each in translation.outside_headers)

    def _is_for_nvidia(self, translation: Translation) -> bool:
        if _named_for(translation.root, self._document.project.root):
            return True
        return any(
            facts.library_of(each.include.argument) and not translation.is_optional(each.file, each.include.span.start)
            for each in translation.outside_headers
        )

    @cached_property
    def is_beyond_small_repairs(self) -> bool:
        """Whether ROCm would fail on the file whatever else is mended in it."""
        return bool(self.verdict) or all(map(self._is_for_nvidia, self._document.rocm_compiles))

    @cached_property
    def verdict(self) -> Obstacle | None:
        """The one finding of a file that is plainly for NVIDIA alone."""
        spans = [each.span for each in self.obstacles] or [each.span for each in self.warp_assumptions]
        if not spans:
            return None
        telling = next((each for each in self.obstacles if each.design), None)
        is_ported = knows_rocm(self._file)
        if telling and not (is_ported and telling in self._ptx):
            return telling
        if is_ported:
            return None
        if word := _named_for(self._file, self._document.project.root):
            design = f"its path says `{word}`"
        elif len(self._ptx) > _MOST_PTX_TO_LIST:
            spans, design = [self._ptx[0].span], f"it has {len(self._ptx)} pieces of inline PTX"
        elif (count := len(self.obstacles) + len(self.warp_assumptions)) > _MOST_TO_LIST:
            design = f"it relies on NVIDIA's intrinsics or warps in {count} places"
        elif all(map(self._is_for_nvidia, self._document.rocm_compiles)):
            design = "it is only compiled together with NVIDIA-only code"
        else:
            return None
        return Obstacle(spans[0], "", design)

    @cached_property
    def warp_assumptions(self) -> list[warps.Assumption]:
        return warps.assumptions(self._document)


def survey_of(document: NativeDocument) -> Survey:
    survey: Survey = document.memo.setdefault(Survey, Survey(document))
    return survey
