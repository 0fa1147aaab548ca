"""Read a device's index whatever its type is called."""

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, codemod

from ..toolkit.rewrite import Rewrite


@codemod("index-after-cuda")
def index_after_colon(hazard: Hazard, model: Model) -> Fix:
    rewrite, name = Rewrite(model), model.tree.code(hazard.detail, with_parentheses=True)
    rewrite.replace(hazard.node, name + rewrite.written('.split(":")[-1]', hazard.node))
    return rewrite.finish("Split at the colon")
