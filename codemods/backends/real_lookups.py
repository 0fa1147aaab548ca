"""Look up the two parts of a complex tensor apart."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import dotted, last_name
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite

_HARMLESS_TWICE = frozenset({"gather", "long", "to"})


@codemod("complex-lookup")
def look_up_parts(hazard: Hazard, model: Model) -> Fix:
    lookup: cst.Subscript | cst.Call = hazard.detail
    table = model.table_looked_up(lookup)
    calls = model.tree.descendants(lookup, cst.Call, cst.NamedExpr)
    if table is None or not dotted(table) or not _HARMLESS_TWICE.issuperset(map(last_name, calls)):
        raise NoFixError("its operands would be worked out twice")
    rewrite = Rewrite(model)
    rewrite.unsafe()
    (start, end), middle = model.span(lookup), model.span(table).end
    before, after = model.source.text[start:middle], model.source.text[middle:end]
    rewrite.replace(lookup, f"{rewrite.written('torch.complex', lookup)}({before}.real{after}, {before}.imag{after})")
    return rewrite.finish("Look up the real and imaginary parts")
