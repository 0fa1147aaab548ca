"""Let a copy go on in the background everywhere but on MPS."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import copies
from ..toolkit.rewrite import Rewrite


@codemod("non-blocking-from-temporary")
def wait_on_mps(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call = hazard.detail
    if model.destination_of(call) is None:
        raise NoFixError("the move has to become portable first")
    rewrite = Rewrite(model)
    copies.wait_on_mps(rewrite, call)
    return rewrite.finish("Wait for the copy on MPS")
