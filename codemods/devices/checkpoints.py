"""Give `torch.load` a `map_location`."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import is_constant
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import importer
from ..toolkit.device_module import has_more_use_for_module, module_for, module_in_reach
from ..toolkit.rewrite import Rewrite

# No function, which torch refuses for tensor subclasses. A device's index is at most 127.
_WRITTEN_OUT = ('None if torch.cuda.is_available() else {f"cuda:{gpu}": ', " for gpu in range(128)}")


@codemod("load-without-map-location")
def map_location(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call = hazard.detail
    if not call.args:
        raise NoFixError("the call has no file to load")
    rewrite = Rewrite(model)
    # A network's `to` leaves behind the tensors that are neither parameters nor buffers.
    if model.may_load_on_cpu(call) and not model.is_used_as_object(call):
        location = rewrite.written('"cpu"', call)
    elif module_for(model) or (_has_use_for_module(model) and module_in_reach(model)):
        location = rewrite.written("_load_locations()", call)
    else:
        before, after = (rewrite.written(each, call) for each in _WRITTEN_OUT)
        location = before + rewrite.spell("device-type", call.args[0].value) + after
    given = model.map_location_of(call)
    if given is None:
        rewrite.transform(call.args[-1].value, lambda text: f"{text}, map_location={location}", with_parentheses=True)
    elif is_constant(given, "None"):
        rewrite.replace(given, location)
    else:
        rewrite.transform(given, lambda text: f"{text} or " + (f"({location})" if " if " in location else location))
    return rewrite.finish("Load what CUDA saved on any machine")


def _has_use_for_module(model: Model) -> bool:
    if model.usable_torch < GENERIC_TORCH:
        return True  # the device's type comes from the module then
    return importer.torch_is_optional(model) or has_more_use_for_module(model)
