"""Pin memory only where there is an accelerator."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.guards import reach
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import keyword, receiver
from accel_lint.rule import Hazard, codemod

from ..toolkit.rewrite import Rewrite


@codemod("pinned-memory-on-cpu")
def pin_if_available(hazard: Hazard, module: Module) -> Fix:
    call: cst.Call = hazard.detail
    rewrite = Rewrite(module)
    if option := keyword(call, "pin_memory"):
        rewrite.replace(option.value, rewrite.written("torch.accelerator.is_available()", call))
    elif tensor := receiver(call):
        start, end = module.tree.span(tensor, with_parentheses=True)
        rewrite.edit(start, start, f"{rewrite.written('_pinned', call)}(")
        rewrite.edit(end, module.tree.span(call).end, ")")
    if reach.is_handled(module, call):
        rewrite.unsafe()
    return rewrite.finish("Pin only on an accelerator")
