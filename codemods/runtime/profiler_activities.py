"""Record the activities of whichever accelerator there is."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import elements, last_name, receiver, small_statements
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("cuda-profiler-activity")
def profiler_activities(hazard: Hazard, model: Model) -> Fix:
    rewrite, element = Rewrite(model), model.tree.parent(hazard.node)
    listed = model.tree.parent(element) if type(element) is cst.Element else None
    if added := _added_where_available(model, hazard.node):
        listed, test = added
        rewrite.remove_lines(test)
    elif listed is None or sorted(map(last_name, elements(listed))) != ["CPU", "CUDA"] or model.is_only_probed(listed):
        raise NoFixError("only a list of exactly the CPU and CUDA activities has a generic form")
    rewrite.unsafe()
    rewrite.replace(listed, rewrite.written("list(torch.profiler.supported_activities())", listed))
    return rewrite.finish("Record every supported activity")


def _added_where_available(model: Model, activity: cst.Attribute) -> tuple[cst.List, cst.If] | None:
    """A list of the CPU's activity, and the `if` right after it that does nothing but add CUDA's."""
    line, test = model.tree.statement(activity), model.tree.enclosing(activity, cst.If)
    if test is None or test.orelse or [*model.tree.body(test.body)] != [line]:
        return None
    if any(model.qualified_name(each) != "torch.cuda.is_available()" for each in model.sources(test.test)):
        return None
    match small_statements(line):
        case [cst.Expr(value=cst.Call() as call)] if last_name(call) == "append" and call.args[0].value is activity:
            name = receiver(call)
        case [cst.AugAssign(operator=cst.AddAssign()) as added] if [*elements(added.value)] == [activity]:
            name = added.target
        case _:
            return None
    made = model.sources(name) if type(name) is cst.Name else ()
    lists = [each for each in made if type(each) is cst.List and [*map(last_name, elements(each))] == ["CPU"]]
    is_next = bool(lists) and model.tree.statement(lists[0]) is model.neighbour(test, -1)
    return (lists[0], test) if is_next else None
