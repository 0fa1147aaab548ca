"""Give `torch.load` a `map_location`."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("load-without-map-location")
def map_location(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call = hazard.detail
    if not call.args:
        raise NoFixError("the call has no file to load")
    rewrite = Rewrite(model)
    location = rewrite.written('"cpu"' if model.may_load_on_cpu(call) else "_map_location", call)
    rewrite.transform(call.args[-1].value, lambda text: f"{text}, map_location={location}", with_parentheses=True)
    return rewrite.finish("Load what CUDA saved on any machine")
