"""Find the kernels and device functions that do nothing where `__CUDA_ARCH__` is undefined."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.native import lexing
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import Directive, NativeFile
from accel_lint.native.macros import Compiler
from accel_lint.native.translation import Translation, translate

_ARCHITECTURES = (530, 600, 610, 700, 750, 800, 860, 890, 900, 1000, 1200)
_COMPLAINT = re.compile(r"\b(?:\w*(?i:assert)\w*|printf|__trap|abort|__builtin_(?:trap|unreachable))\s*\(")
_CALL = re.compile(
    r"\b(?!(?:if|for|while|switch|sizeof|m(?:in|ax)|int|float|\w+_cast|__syncthreads|__\w+2\w+|__ldg|constexpr)\b)"
    r"[A-Za-z_]\w*\s*(?:<[^;()]*>\s*)?\("
)
_ASSIGNS = r"(?:(?:[-+*/|&^%]|<<|>>)?=(?!=)|\+\+|--)"
_EFFECT = re.compile(
    rf"""(?x) (?:[;{{}})]|\belse) \s* (?: [*(] (?!void\b) [^;]*? {_ASSIGNS} | [\w.>-]+ \s* (?:\[[^;]*)? {_ASSIGNS}
        | (?:\+\+|--) | (?!(?:return|break|continue)\b)\w+ \s* ; ) | \breturn\s*[^;\s] | \basm\b"""
)
_LOOP_HEAD = re.compile(r"\bfor\s*\(")


class Emptied(NamedTuple):
    body: Span
    kind: str
    test: Directive
    compile: Translation
    working: Translation
    """The same compile with the oldest `__CUDA_ARCH__` for which the function does something."""


def _without(code: str, pattern: re.Pattern[str]) -> str:
    spans = [Span(match.start(), lexing.bracketed(code, match.end() - 1)[1]) for match in pattern.finditer(code)]
    return lexing.blanked(code, spans)


def _does_something(body: str) -> bool:
    """Whether a body may write, call or return anything before it leaves. To fail an assertion is not work."""
    for leaving in re.finditer(r"[;{}]\s*return\s*;", body):
        before = body[: leaving.start() + 1]
        if before.count("{") - before.count("}") == 1:
            body = before
            break
    body = _without(body, _COMPLAINT)
    return bool(_CALL.search(body) or _EFFECT.search(_without(body, _LOOP_HEAD)))


def _body(translation: Translation, file: NativeFile, body: Span) -> str:
    within = [
        Span(start - body.start, end - body.start)
        for start, end in translation.skipped[file]
        if body.start < start < body.end
    ]
    return lexing.blanked(file.statements[body.start : body.end], within)


def emptied_functions(document: NativeDocument) -> list[Emptied]:
    """Where a kernel is empty, the file's other functions are likely its parts, and wait their turn."""
    found = list(_all_emptied(document))
    return [each for each in found if each.kind == "kernel"] or found


def _all_emptied(document: NativeDocument) -> Iterator[Emptied]:
    file = document.file
    tests: dict[Span, list[Directive]] = {}
    for directive in file.directives:
        if directive.keyword.startswith(("if", "elif")) and (body := file.function_at(directive.span.start)):
            tests.setdefault(body, []).append(directive)
    for body, directives in tests.items():
        qualifiers = set(re.findall(r"__\w+__", file.head_of(body)))
        is_kernel = "__global__" in qualifiers
        if not is_kernel and ("__device__" not in qualifiers or "__host__" in qualifiers):
            continue
        found = next(filter(None, (_emptied(document, each, body) for each in document.compiling(body.start))), None)
        # A function that only holds PTX is a hint, such as a prefetch, or has callers that avoid it.
        if found and (is_kernel or not re.search(r"asm|cuda[A-Z]|::", _body(found[1], file, body))):
            test = next((each for each in directives if "__CUDA_ARCH__" in each.argument), directives[0])
            yield Emptied(body, "kernel" if is_kernel else "function", test, *found)


def _emptied(document: NativeDocument, on_rocm: Translation, body: Span) -> tuple[Translation, Translation] | None:
    file = document.file
    if on_rocm.compiler is not Compiler.HIPCC or _does_something(_body(on_rocm, file, body)):
        return None
    if not any("__CUDA_ARCH__" in each.words for each in on_rocm.skipped):
        return None
    for architecture in _ARCHITECTURES:
        working = translate(document.project, on_rocm.root, Compiler.HIPCC, architecture)
        if working.reaches(file, body.start) and _does_something(_body(working, file, body)):
            return on_rocm, working
    return None
