"""Find what ROCm cannot compile in a file, and tell whether the file as a whole is for NVIDIA."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.native import facts, gaps, lexing, missing, warps
from accel_lint.native.document import NativeDocument
from accel_lint.native.emptied import Emptied, emptied_functions
from accel_lint.native.file import Include, NativeFile
from accel_lint.native.macros import knows_rocm
from accel_lint.native.misread import Misread, misread
from accel_lint.native.missing import Use
from accel_lint.native.translation import Translation

_ASM = re.compile(r"asm(?:__)?(?:\s+(?:__)?volatile(?:__)?)?\s*\(")
_STRING = re.compile(r'" *"')
# With more than this, and no sign of a port, a list of findings helps nobody.
_MOST_PTX_TO_LIST = 10
_MOST_TO_LIST = 30


class Obstacle(NamedTuple):
    span: Span
    message: str
    design: str | None = None
    """Set if it shows that the file is designed for NVIDIA: a clause that says how."""
    subject: "Include | tuple[Use, ...] | Emptied | Assembly | Misread | Survey | None" = None
    """What a repair would have to deal with: the survey, if that is everything in the file."""


class Assembly(NamedTuple):
    statement: Span
    """From `asm` to the closing bracket."""
    text: str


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
        found = [*headers, *self._ptx, *self._names(included), *self._namespaces(), *self._emptied_functions()]
        found += (Obstacle(each.span, each.message, subject=each) for each in misread(self._document))
        return sorted(found, key=lambda each: each.span)

    def _headers(self) -> Iterator[Obstacle]:
        for include in self._file.includes:
            name = include.argument
            library = facts.library_of(name)
            if not (library or gaps.lacks_header(name)):
                continue
            compiles = self._document.rocm_compiles
            if not any(each.include is include for translation in compiles for each in translation.outside_headers):
                continue
            if library:
                yield Obstacle(include.header_span, f"ROCm has no {library}", f"it uses {library}")
            elif not (facts.entry("device-headers", name) and self._document.is_host_source):
                instead = (facts.entry("headers", name) or {}).get("instead", "keep it under `#ifndef USE_ROCM`")
                message = f"ROCm has no `{name}`, and hipify does not translate it; {instead}"
                yield Obstacle(include.header_span, message, subject=include)

    @cached_property
    def _ptx(self) -> list[Obstacle]:
        found = []
        for match in _ASM.finditer(self._file.code):
            start = match.start() - 2 * self._file.code.endswith("__", 0, match.start())
            text = _assembly(self._file, match.end() - 1)
            instructions = facts.ptx_instructions(text)
            if instructions and any(self._document.compiling(start)):
                special = next(filter(facts.pattern("ptx", "architectural").fullmatch, instructions), None)
                message = (
                    f"Inline PTX (`{special or instructions[0]}`) does not assemble for AMD GPUs; "
                    "keep it under `#ifndef USE_ROCM`, with plain C++ in the `#else`"
                )
                design = special and f"it uses the PTX instruction `{special}`"
                whole = Assembly(Span(start, lexing.bracketed(self._file.code, match.end() - 1)[1]), text)
                found.append(Obstacle(Span(start, match.end() - 1), message, design, whole))
        return found

    @cached_property
    def missing_uses(self) -> list[Use]:
        return missing.uses(self._document)

    def _names(self, reported_headers: list[str]) -> Iterator[Obstacle]:
        """A family of names that one definition repairs is reported at its first use."""
        families: dict[object, list[Use]] = {}
        for use in self.missing_uses:
            header = use.advice.get("header")
            if not (header and any(re.fullmatch(header, each) for each in reported_headers)):
                family = use if use.advice.get("each") else header or use.advice.get("family") or use.key
                families.setdefault(family, []).append(use)
        for uses in families.values():
            design = f"it uses `{uses[0].name}`" if uses[0].advice.get("architectural") else None
            yield Obstacle(uses[0].span, uses[0].message, design, tuple(uses))

    def _emptied_functions(self) -> Iterator[Obstacle]:
        for each in emptied_functions(self._document):
            problem = f"`__CUDA_ARCH__` is undefined on ROCm, so this {each.kind} does none of its work there"
            yield Obstacle(each.test.span, f"{problem}; give ROCm a branch that does", subject=each)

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
            return telling._replace(subject=None)
        if is_ported:
            return None
        if word := _named_for(self._file, self._document.project.root):
            design = f"its path says `{word}`"
        elif len(self._ptx) > _MOST_PTX_TO_LIST:
            spans, design = [self._ptx[0].span], f"it has {len(self._ptx)} pieces of inline PTX"
        elif all(map(self._is_for_nvidia, self._document.rocm_compiles)):
            design = "it is only compiled together with NVIDIA-only code"
        elif (count := len(self.obstacles) + len(self.warp_assumptions)) > _MOST_TO_LIST:
            return Obstacle(spans[0], "", f"it relies on NVIDIA's intrinsics or warps in {count} places", self)
        else:
            return None
        return Obstacle(spans[0], "", design)

    @cached_property
    def warp_assumptions(self) -> list[warps.Assumption]:
        return warps.assumptions(self._document)


def survey_of(document: NativeDocument) -> Survey:
    survey: Survey = document.memo.setdefault(Survey, Survey(document))
    return survey
