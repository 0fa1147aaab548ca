"""Pin memory only where there is an accelerator."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import keyword, receiver
from accel_lint.rule import Hazard, codemod

from ..toolkit.rewrite import Rewrite


@codemod("pinned-memory-on-cpu")
def pin_if_available(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call = hazard.detail
    rewrite = Rewrite(model)
    if option := keyword(call, "pin_memory"):
        rewrite.replace(option.value, rewrite.written("torch.accelerator.is_available()", call))
    else:
        pin_where_possible(rewrite, call)
    if model.is_handled(call):
        rewrite.unsafe()
    return rewrite.finish("Pin only on an accelerator")


def pin_where_possible(rewrite: Rewrite, call: cst.Call) -> None:
    """For `x.pin_memory()`, which raises on MPS too."""
    if tensor := receiver(call):
        start, end = rewrite.model.tree.span(tensor, with_parentheses=True)
        rewrite.edit(start, start, f"{rewrite.written('_pinned', call)}(")
        rewrite.edit(end, rewrite.model.span(call).end, ")")
