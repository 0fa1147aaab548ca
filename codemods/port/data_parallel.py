"""Make the data-parallel wrappers work on other backends."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument, is_constant
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("data-parallel")
def data_parallel(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call | None = hazard.detail
    if call is None:
        raise NoFixError("the code around it counts on the wrapper and on other ranks")
    if model.callee(call).endswith("convert_sync_batchnorm"):
        raise NoFixError("without it, each rank would silently keep its own statistics")
    if not model.callee(call).startswith("torch.") or not model.callee(call).endswith(("DataParallel", "_group")):
        raise NoFixError("how the inputs get to one device is a decision")
    rewrite = Rewrite(model)
    rewrite.unsafe()
    if hazard.node is call.func:
        rewrite.replace(call.func, rewrite.written("_data_parallel", call))
        return rewrite.finish("Use one device where there is no CUDA")
    available = rewrite.spell("available", call)
    for given in (hazard.node, argument(call, 2, "output_device") if model.callee(call).endswith("Parallel") else None):
        if given and not is_constant(given, "None"):
            rewrite.transform(given, lambda text: f"{text} if {available} else None")
    return rewrite.finish("Pass no indexes on the CPU")
