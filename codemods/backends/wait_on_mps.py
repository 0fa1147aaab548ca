"""Let a copy go on in the background everywhere but on MPS."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import dotted, is_constant, last_name
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("non-blocking-from-temporary")
def wait_on_mps(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call = hazard.detail
    device = model.destination_of(call)
    if device is None:
        raise NoFixError("the move has to become portable first")
    if not is_constant(hazard.node, "True"):
        raise NoFixError("the flag is set elsewhere")
    rewrite = Rewrite(model)
    if dotted(device) and all(_is_device_object(*each) for each in model.origins(device, False)):
        rewrite.replace(hazard.node, rewrite.code(device) + rewrite.written('.type != "mps"', call))
    else:
        rewrite.needs("1.12")
        rewrite.replace(hazard.node, f"not {rewrite.written('torch.backends.mps.is_available()', call)}")
    return rewrite.finish("Wait for the copy on MPS")


def _is_device_object(model: Model, origin: cst.CSTNode) -> bool:
    """And not a string or an index, which have no `type`."""
    if type(origin) is cst.Param:
        named = origin.annotation and model.qualified_name(origin.annotation.annotation)
        return named == "torch.device" and origin.default is None
    if type(origin) is cst.Attribute:
        return last_name(origin) == "device" and model.tensor_of(origin.value).library == "torch"
    return type(origin) is cst.Call and model.callee(origin) == "torch.device"
