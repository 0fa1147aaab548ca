"""Find valid CUDA that hipify's text replacement gets wrong, each with a spelling that it leaves alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from accel_lint.core.finding import Edit, Span
from accel_lint.native import lexing
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.native.translation import Translation

_LAUNCH = re.compile(r"(<<[ \t]*<)(?<!<<<<)(?!<)[^;]*?(>[ \t]*>[ \t]*>)\s*\(")
_EXTREME = re.compile(r"(?<![\w:])std::m(?:in|ax)(?=\()")
_ONLY_CONSTANTS = re.compile(r"\b(?:static_assert|if\s+constexpr|__launch_bounds__|alignas)\s*\(")
_CONSTANT_DECLARATION = re.compile(r"(?<!if )\bconstexpr\b[^(]*=|\b__shared__\b[^=]*\[[^\]]*\Z|\busing\s+\w+\s*=")


class Misread(NamedTuple):
    span: Span
    message: str
    edits: tuple[Edit, ...]


def _spaced_launches(document: NativeDocument) -> Iterator[Misread]:
    """Some formatters write `<< <` and `>> >`, which only nvcc takes."""
    file = document.file
    for match in _LAUNCH.finditer(file.code):
        edits = tuple(Edit(*match.span(at), mark) for at, mark in ((1, "<<<"), (2, ">>>")) if match[at] != mark)
        is_operator = file.code[max(match.start() - 20, 0) : match.start()].rstrip().endswith("operator")
        if edits and not is_operator and any(document.compiling(match.start())):
            message = "hipify and hipcc know a launch only by `<<<` and `>>>` without spaces"
            yield Misread(Span(edits[0].start, edits[0].end), message, edits)


def _is_constant(translation: Translation, file: NativeFile, offset: int, depth: int = 0) -> bool:
    """Whether the compiler must work out the call at `offset`, directly or through a function or macro."""
    macro, body = file.directive_at(offset), file.function_at(offset)
    code = file.code if macro else file.statements
    start = max(macro.span.start if macro else 0, *(code.rfind(mark, 0, offset) + 1 for mark in ";{}"))
    brackets = (lexing.bracketed(code, each.end() - 1)[1] for each in _ONLY_CONSTANTS.finditer(code, start, offset))
    if _CONSTANT_DECLARATION.search(code, start, offset) or any(end > offset for end in brackets):
        return True
    if macro:
        name: str | None = macro.argument
    else:
        name = file.name_of(body) if body and re.search(r"\bconstexpr\b", file.head_of(body)) else None
    uses = translation.occurrences(name) if name and depth < 4 else ()
    return any(_is_constant(translation, owner, span.start, depth + 1) for owner, span in uses)


def _lost_extremes(document: NativeDocument) -> Iterator[Misread]:
    """In these files hipify turns `std::min(` into `::min(`, which takes two numbers and is not `constexpr`."""
    file = document.file
    for match in _EXTREME.finditer(file.code) if file.path.endswith((".cu", ".cuh")) else ():
        span = Span(*match.span())
        count = len(file.call_at(span)[0])
        is_list = file.code[span.end + 1 : span.end + 80].lstrip().startswith("{")
        if any(count and (is_list or _is_constant(each, file, span.start)) for each in document.compiling(span.start)):
            problem = "takes no list" if is_list else "is not `constexpr`"
            message = f"hipify turns `{match[0]}` into `{match[0][3:]}`, which {problem}; write `({match[0]})`"
            yield Misread(span, message, (Edit(*span, f"({match[0]})"),))


def misread(document: NativeDocument) -> list[Misread]:
    return [*_spaced_launches(document), *_lost_extremes(document)]
