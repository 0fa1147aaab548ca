"""Choose the repair for what ROCm cannot compile."""

from contextlib import suppress

from accel_lint.core.finding import Fix
from accel_lint.native.document import NativeDocument
from accel_lint.native.emptied import Emptied
from accel_lint.native.file import Include
from accel_lint.native.misread import Misread
from accel_lint.native.nvidia_only import Assembly, Obstacle, Survey, survey_of
from accel_lint.native.warps import Assumption
from accel_lint.project.document import Document
from accel_lint.rule import Hazard, NoFixError, codemod

from .open_arch_guard import open_arch_guard
from .repair import Repair
from .replace_ptx import replace_ptx
from .split_wavefront import split_wavefront
from .supply_missing import replace_header, stand_in, supply


@codemod("nvidia-only-code", "hardcoded-warp-size")
def port_to_hip(hazard: Hazard, document: Document) -> Fix:
    if not isinstance(document, NativeDocument):
        raise NoFixError("what ROCm should run instead depends on the kernel")
    repair = Repair(document)
    message = _mend(repair, hazard.detail)
    if repair.needs_include and not repair.replaced and (include := stand_in(repair)):
        with suppress(NoFixError):  # then that include stays, with a finding of its own
            replace_header(repair, include)
    return repair.fix(message)


def _mend(repair: Repair, found: Obstacle | Assumption) -> str:
    if isinstance(found, Assumption):
        if not found.is_narrow_mask:
            raise NoFixError("only the kernel's author can tell whether 32 is a group's size or the hardware's")
        return split_wavefront(repair)
    match found.subject:
        case Include() as include:
            return replace_header(repair, include)
        case Emptied() as emptied:
            return open_arch_guard(repair, emptied)
        case Assembly() as assembly:
            return replace_ptx(repair, assembly)
        case Misread(edits=edits):
            repair.edits += edits
            return "Write it so that hipify leaves it alone"
        case tuple() as uses:
            return supply(repair, uses)
        case Survey():
            return _mend_all(repair)
    raise NoFixError("the code is designed around NVIDIA's hardware or libraries")


def _mend_all(repair: Repair) -> str:
    survey = survey_of(repair.document)
    if mask := next((each for each in survey.warp_assumptions if each.is_narrow_mask), None):
        _mend(repair, mask)
    # Headers last: by then it is known whether the shim header takes the place of one.
    for obstacle in sorted(survey.obstacles, key=lambda each: isinstance(each.subject, Include)):
        _mend(repair, obstacle)
    return "Define for ROCm what the file uses"
