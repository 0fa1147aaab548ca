"""Do without what a backend lacks, where that is mechanical."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite


@codemod("missing-on-backend")
def do_without(hazard: Hazard, model: Model) -> Fix:
    is_scale = type(hazard.detail) is cst.Subscript
    return _default_scale(model, hazard.detail) if is_scale else _keep_executor_to_cuda(model, hazard.detail)


def _default_scale(model: Model, entry: cst.Subscript) -> Fix:
    """As `get_scale()` gives for a scaler that is off."""
    rewrite = Rewrite(model)
    state, key = rewrite.code(entry.value), rewrite.code(cst.ensure_type(entry.slice[0].slice, cst.Index).value)
    rewrite.replace(entry, f"{state}.get({key}, 1.0)")
    return rewrite.finish("Take the scale to be 1 where scaling is off")


def _keep_executor_to_cuda(model: Model, call: cst.Call | None) -> Fix:
    statement = model.tree.parent(call) if call else None
    if call is None or type(statement) is not cst.Expr:
        raise NoFixError("what the other backends do in its place is a decision")
    rewrite = Rewrite(model)
    rewrite.unsafe()
    # It mostly runs at import, and this test asks no driver. `is_built()` would also hold for a plugin on CUDA's wheel.
    is_cuda = f"{rewrite.spell_built_type(call)} == " + rewrite.written('"cuda"', call)
    rewrite.guard(layout.own_line(model, statement), is_cuda)
    return rewrite.finish("Choose the old executor only for CUDA")
