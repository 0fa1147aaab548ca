"""What the header that fixes write supplies to a compile."""

import re

from accel_lint.core.finding import Span
from accel_lint.native.file import SHIM_HEADER, NativeFile
from accel_lint.native.translation import Translation

# Shims that are right only for some code. A source asks for them with `using namespace`.
WARPS_OF_32 = "rocm_shims::warps_of_32"
UNORDERED = "rocm_shims::unordered"


def header_of(translation: Translation) -> NativeFile | None:
    return next((file for file in translation.skipped if file.name == SHIM_HEADER and not file.forwards_to), None)


def requests(translation: Translation, namespace: str) -> list[tuple[int, ...]]:
    """The position of each `using namespace` for it."""
    return [
        translation.position(file, span.start)
        for file, span in translation.occurrences(namespace.rpartition(":")[2])
        if re.search(rf"\busing\s+namespace\s+{namespace}\Z", file.code[max(span.start - 80, 0) : span.end])
    ]


def is_visible(translation: Translation, header: NativeFile, shim: Span, file: NativeFile, offset: int) -> bool:
    """Whether the code at `offset` comes after a shim, and after the request that it may need."""
    use = translation.position(file, offset)
    for namespace in (WARPS_OF_32, UNORDERED):
        if any(body.start <= shim.start < body.end for body in header.namespace_bodies(namespace)):
            return file is header or any(each < use for each in requests(translation, namespace))
    return file is header or translation.position(header, shim.start) < use


def supplies(translation: Translation, name: str, file: NativeFile, offset: int) -> bool:
    header = header_of(translation)
    if not header or name.rpartition(":")[2] not in header.words:
        return False
    shims = [span for owner, span in translation.declarations(name) if owner is header]
    if name == "__syncwarp":  # with a mask and without, it is two shims
        has_mask = _has_arguments(file, Span(offset, offset + len(name)))
        shims = [span for span in shims if _has_arguments(header, span) == has_mask]
    return any(is_visible(translation, header, span, file, offset) for span in shims)


def _has_arguments(file: NativeFile, name: Span) -> bool:
    return any(each.start < each.end for each in file.call_at(name)[0])
