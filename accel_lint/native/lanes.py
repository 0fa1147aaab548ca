"""Tell whether a compile stays right if each half of a wavefront acts as a warp of 32."""

import re
from collections.abc import Iterator
from functools import lru_cache

from accel_lint.core.finding import Span
from accel_lint.native import facts, lexing, shimmed
from accel_lint.native.file import SHIM_HEADER, NativeFile
from accel_lint.native.translation import Translation

_SHUFFLE = re.compile(r"__shfl(?:_up|_down|_xor)?(_sync)?")
_UNMASKED_VOTE = re.compile(r"__(?:ballot|any|all|match_any|match_all)")
_CUB_WARP = re.compile(r"Warp(?:Reduce|Scan)")
_NOT_32 = re.compile(r"(?:\s*[={]\s*|[ \t]+)\(?\s*(?:64\b|[A-Z_]*WAVE)")
_WIDE_MASK = re.compile(r"\b(?:\d\w*[lL][uU]?|0[xX][0-9a-fA-F]{9,}[uU]?|u?int64_t|long)\b")


def calls(file: NativeFile, pattern: re.Pattern[str]) -> list[tuple[Span, str, list[Span]]]:
    words = filter(pattern.fullmatch, file.words)
    found = ((span, word, file.call_at(span)[0]) for word in words for span in file.occurrences(word))
    return sorted(each for each in found if each[2])


def has_warps_of_32(translation: Translation) -> bool:
    return bool(shimmed.header_of(translation) and shimmed.requests(translation, shimmed.WARPS_OF_32))


def _has_width(function: str, arguments: list[Span]) -> bool:
    return bool(_SHUFFLE.fullmatch(function)) and len(arguments) > 2 + function.endswith("_sync")


def whole_warp_collectives(file: NativeFile) -> Iterator[tuple[Span, str]]:
    """CUB's warp classes with no size, which hipCUB gives the whole wavefront."""
    for word in sorted(filter(_CUB_WARP.fullmatch, file.words)):
        for span in file.occurrences(word):
            if (
                file.code.endswith("cub::", 0, span.start)
                and len(lexing.template_arguments(file.code, span.end)[0]) == 1
            ):
                yield span, word


def _hardware_lanes(file: NativeFile) -> Iterator[tuple[Span, str]]:
    """Where code sees the 64 lanes of a wavefront."""
    is_size = facts.pattern("warps", "size-names").fullmatch
    for word in sorted(file.words):
        if facts.pattern("warps", "hardware").fullmatch(word):
            yield from ((span, f"uses `{word}`") for span in file.occurrences(word))
        elif "warp" in word.lower() and is_size(word.lower().replace("_", "")):
            for span in file.occurrences(word):
                if _NOT_32.match(file.code, span.end) or file.code.endswith("cuda::", 0, span.start):
                    yield span, f"takes `{word}` from the hardware"
    for span, function, arguments in calls(file, _SHUFFLE) + calls(file, _UNMASKED_VOTE):
        if not function.endswith("_sync") and not _has_width(function, arguments):
            yield span, f"calls `{function}` across the wavefront"
    for span, function, arguments in calls(file, facts.pattern("warps", "masked")):
        if _WIDE_MASK.search(file.code[slice(*arguments[0])]):
            yield span, f"gives `{function}` a 64-bit mask"
    yield from ((span, f"uses `{word}` with no size") for span, word in whole_warp_collectives(file))


@lru_cache(maxsize=256)
def conflict(translation: Translation) -> str | None:
    """Why it does not. Barriers, and shuffles that state their width, mean the same on any wavefront."""
    files = [file for file in translation.skipped if file.name != SHIM_HEADER]
    if not any(
        function != "__syncwarp" and not _has_width(function, arguments) and translation.compiles(file, span.start)
        for file in files
        for span, function, arguments in calls(file, facts.pattern("warps", "masked"))
    ):
        return None
    for file in files:
        for span, what in _hardware_lanes(file):
            if translation.compiles(file, span.start):
                return f"{file.name} {what}, and a wavefront may have 64 lanes"
    return None
