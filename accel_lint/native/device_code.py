"""Find code that only a GPU compiler accepts."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.native import facts, lexing
from accel_lint.native.file import Define, NativeFile
from accel_lint.native.translation import Translation

_LAUNCH = re.compile(r"<<\s?<(?<!<<<<)(?!<)[^;]*?>>\s?>\s*\(")
_DECLARATOR_END = re.compile(r"[;{]")


class DeviceCode(NamedTuple):
    span: Span
    word: str
    """The name that a project could define for itself, to run the code on the CPU."""
    description: str


def _is_variable(file: NativeFile, word: str) -> bool:
    """Whether the file has a variable of its own by this name."""
    return bool(re.search(rf"\b(?:dim3|uint3|auto|[A-Z]\w*[a-z]\w*)[ &]+{word}\s*[;,=)({{]", file.code))


def _scan(file: NativeFile) -> Iterator[DeviceCode]:
    code = file.code
    for span in file.occurrences("__global__"):
        # A host compiler takes a kernel's prototype, which is enough for cudaLaunchKernel.
        directive = file.directive_at(span.start)
        end = _DECLARATOR_END.search(code, span.end, directive.span.end if directive else len(code))
        if end and end[0] == "{":
            yield DeviceCode(span, "__global__", "a `__global__` kernel")
    for launch in _LAUNCH.finditer(code):
        if not code[: launch.start()].rstrip().endswith("operator"):
            yield DeviceCode(Span(launch.start(), launch.start() + 3), "", "a `<<<...>>>` launch")
    for word in ("threadIdx", "blockIdx"):
        if word in file.words and not _is_variable(file, word):
            for span in file.occurrences(word):
                if code.startswith(".", span.end) and not lexing.is_member(code, span):
                    yield DeviceCode(span, word, f"`{word}`")
    for span in file.occurrences("cooperative_groups"):
        if not code.startswith((".h", "/"), span.end):
            yield DeviceCode(span, "cooperative_groups", "`cooperative_groups`")
    for word in filter(facts.pattern("device").fullmatch, file.words):
        for span in file.occurrences(word):
            if file.call_at(span)[0] and not lexing.is_member(code, span) and not _is_dependent(file, span):
                yield DeviceCode(span, word, f"`{word}`")


def _is_dependent(file: NativeFile, call: Span) -> bool:
    """Whether a call has arguments and is in a template, where it is not looked up until the template is used."""
    first = file.call_at(call)[0][0]
    return first.start < first.end and file.template_at(call.start) is not None


@lru_cache(maxsize=4096)
def candidates(file: NativeFile) -> list[DeviceCode]:
    """All of it, whatever the preprocessor keeps."""
    return sorted(_scan(file))


def _device_macros(translation: Translation) -> dict[str, str]:
    """The macros that expand to device code, directly or through others, with what they hold."""
    found: dict[str, str] = {}
    for file in translation.skipped:
        for each in candidates(file):
            macro = file.directive_at(each.span.start)
            if isinstance(macro, Define) and _counts(translation, file, each):
                found.setdefault(macro.argument, each.description)
    pending = list(found)
    while pending:
        inner = pending.pop()
        for file, span in translation.occurrences(inner):
            macro = file.directive_at(span.start)
            if isinstance(macro, Define) and macro.argument not in found:
                found[macro.argument] = found[inner]
                pending.append(macro.argument)
    return found


def _counts(translation: Translation, file: NativeFile, found: DeviceCode) -> bool:
    return translation.reaches(file, found.span.start) and not (found.word and translation.declares(found.word))


def compiled_device_code(translation: Translation) -> dict[NativeFile, list[DeviceCode]]:
    """What each file of a host compile hands to the compiler, in order. Files with none are left out."""
    macros, result = _device_macros(translation), {}
    for file in translation.skipped:
        uses = [
            DeviceCode(span, "", f"{description} (in `{name}`)")
            for name, description in macros.items()
            for span in file.occurrences(name)
        ]
        found = [
            each
            for each in sorted(candidates(file) + uses)
            if file.directive_at(each.span.start) is None and _counts(translation, file, each)
        ]
        if found:
            result[file] = found
    return result
