"""Let each half of a wavefront act as a warp, for code that gives 32-bit masks and counts lanes in 32s."""

from accel_lint.native import facts, lanes
from accel_lint.native.file import NativeFile
from accel_lint.native.translation import Translation
from accel_lint.rule import NoFixError

from .repair import Repair
from .shims.catalogue import shim_for
from .shims.shim import Shim


def masked_shims(translation: Translation, file: NativeFile) -> list[tuple[Shim, int]]:
    """One for every call with a mask: after the fix a vote's result is a 32-bit mask too."""
    found = []
    for span, function, (mask, *_) in lanes.calls(file, facts.pattern("warps", "masked")):
        if mask.start < mask.end and translation.compiles(file, span.start) and not translation.declares(function):
            if not (shim := shim_for(f"{function}(mask)")):
                raise NoFixError(f"no plain definition of `{function}` is known")
            found.append((shim, span.start))
    if found and (reason := lanes.conflict(translation)):
        raise NoFixError(reason)
    return found


def split_wavefront(repair: Repair) -> str:
    for translation in repair.document.rocm_compiles:
        for shim, use in masked_shims(translation, repair.file):
            if translation in repair.compiles_of(use):
                repair.add(shim, use)
    if not repair.has_shims:
        raise NoFixError("the host compiler gets this code, and shims are for hipcc")
    return "Run each half of a wavefront as a warp of 32"
