"""Import a name from where it is now."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.tables import table
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("removed-from-torch")
def import_from_new_place(hazard: Hazard, model: Model) -> Fix:
    alias: cst.ImportAlias = hazard.node
    statement = model.tree.parent(alias)
    if not hazard.detail or type(statement) is not cst.ImportFrom or isinstance(statement.names, cst.ImportStar):
        raise NoFixError("what replaces it is not used in the same way")
    if len(statement.names) > 1:
        raise NoFixError("the statement imports other names too")
    module, _, name = table("removed")["moved"][hazard.detail].rpartition(".")
    bound = model.tree.code(alias.asname.name if alias.asname else alias.name)
    rewrite = Rewrite(model)
    rewrite.transform(statement, lambda _: f"from {module} import {name}" + f" as {bound}" * (bound != name))
    return rewrite.finish(f"Import it from `{module}`")
