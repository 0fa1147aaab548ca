"""Keep TorchScript's old executor to CUDA."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite


@codemod("missing-on-backend")
def keep_to_cuda(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call | None = hazard.detail
    statement = model.tree.parent(call) if call else None
    if call is None or type(statement) is not cst.Expr:
        raise NoFixError("what the other backends do in its place is a decision")
    rewrite = Rewrite(model)
    rewrite.unsafe()
    # It mostly runs at import, and this test asks no driver. `is_built()` would also hold for a plugin on CUDA's wheel.
    is_cuda = f"{rewrite.spell_built_type(call)} == " + rewrite.written('"cuda"', call)
    rewrite.guard(layout.own_line(model, statement), is_cuda)
    return rewrite.finish("Choose the old executor only for CUDA")
