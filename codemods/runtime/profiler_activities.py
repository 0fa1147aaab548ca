"""Record the activities of whichever accelerator there is."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import elements, last_name
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("cuda-profiler-activity")
def profiler_activities(hazard: Hazard, model: Model) -> Fix:
    rewrite, element = Rewrite(model), model.tree.parent(hazard.node)
    listed = model.tree.parent(element) if type(element) is cst.Element else None
    if listed is None or sorted(map(last_name, elements(listed))) != ["CPU", "CUDA"] or model.is_only_probed(listed):
        raise NoFixError("only a list of exactly the CPU and CUDA activities has a generic form")
    rewrite.unsafe()
    rewrite.replace(listed, rewrite.written("list(torch.profiler.supported_activities())", listed))
    return rewrite.finish("Record every supported activity")
