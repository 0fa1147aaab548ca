"""Cast by the tensor itself, and not by the name of its type."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name, root_name
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite


@codemod("type-string-round-trip")
def type_as(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call = hazard.detail
    name = call.args[0].value
    rewrite = Rewrite(model)
    rewrite.unsafe()
    if (tensor := model.tensor_named_by(name)) is not None:
        _cast_like(rewrite, call, tensor)
        return rewrite.finish("Cast like the tensor")
    bindings = model.reaching(name) if type(name) is cst.Name and model.is_local(name) else []
    tensor = model.tensor_named_by(bindings[0].value) if len(bindings) == 1 and bindings[0].value else None
    if tensor is None or type(bindings[0].target) is not cst.Name or model.tree.descendants(tensor, cst.Call):
        raise NoFixError("the tensor itself is not at hand here")
    reads = model.reads(bindings[0].target)
    casts = [each[0] for read in reads if (each := model.passed_to(read)) and last_name(each[0]) == "type"]
    for cast in casts:
        if model.sources(cast.args[0].value) != (bindings[0].value,) or not _means_the_same(model, tensor, cast):
            raise NoFixError("the tensor may have changed by then")
        _cast_like(rewrite, cast, tensor)
    assignment = bindings[0].node
    if len(casts) == len(reads) and type(assignment) is cst.Assign and assignment.value is bindings[0].value:
        if len(assignment.targets) == 1:
            rewrite.remove_lines(layout.own_line(model, assignment))
    return rewrite.finish("Cast like the tensor")


def _means_the_same(model: Model, tensor: cst.BaseExpression, at: cst.CSTNode) -> bool:
    """Whether nothing is assigned to its variables between the two or in a loop around the second."""
    root = root_name(tensor)
    if root is None or model.function_of(root) is not model.function_of(at):
        return False
    loops = [each for _, each in model.tree.lineage(at) if isinstance(each, cst.For | cst.While)]
    end = max(model.span(each).end for each in (at, *loops) if not model.tree.contains(each, root))
    variables = (each for each in model.tree.descendants(tensor, cst.Name) if model.is_variable(each))
    assigned = (each for name in variables for each in model.visible(name.value, at))
    return not any(model.span(root).end < model.span(each.node).end < end for each in assigned)


def _cast_like(rewrite: Rewrite, call: cst.Call, tensor: cst.BaseExpression) -> None:
    if len(call.args) != 1 or call.args[0].keyword:
        raise NoFixError("`type_as` takes no options")
    rewrite.replace(cst.ensure_type(call.func, cst.Attribute).attr, "type_as")
    rewrite.replace(call.args[0].value, rewrite.code(tensor))
