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
    # It mostly runs at import, and this test asks no driver.
    rewrite.guard(layout.own_line(model, statement), rewrite.written("torch.backends.cuda.is_built()", call))
    return rewrite.finish("Choose the old executor only for CUDA")
