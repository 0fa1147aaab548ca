"""Narrow a float64 tensor before it is moved, where it is narrowed just after."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name, receiver
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("unsupported-dtype")
def narrow_first(hazard: Hazard, model: Model) -> Fix:
    """Rounding to float32 gives the same bits on the host as on a GPU."""
    move: cst.Call | None = hazard.detail
    moved: cst.BaseExpression | None = move
    while moved and type(item := model.tree.parent(moved)) is cst.Subscript and item.value is moved and not moved.lpar:
        moved = item
    member = moved and model.tree.parent(moved)
    cast = model.call_of(member) if type(member) is cst.Attribute else None
    data = receiver(move) if move and last_name(move) == "to" else None
    if not moved or not data or not cast or last_name(cast) != "float" or cast.args or moved.lpar:
        raise NoFixError("another dtype would change the results")
    if model.tensor_of(data).dtype != "float64" or model.tensor_of(data).on != frozenset():
        raise NoFixError("another dtype would change the results")
    rewrite, end = Rewrite(model), model.tree.span(data, with_parentheses=True).end
    rewrite.edit(end, end, ".float()")
    rewrite.edit(model.span(moved).end, model.span(cast).end, "")
    return rewrite.finish("Narrow before the move")
