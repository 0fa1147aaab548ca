"""Give `torch.load` a `map_location`."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.conventions import says
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument, last_name, string
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite


@codemod("load-without-map-location")
def map_location(hazard: Hazard, model: Model) -> Fix:
    call: cst.Call = hazard.detail
    if not call.args:
        raise NoFixError("the call has no file to load")
    rewrite = Rewrite(model)
    if _only_fills_modules(model, call):
        location = rewrite.written('"cpu"', call)
    else:
        rewrite.unsafe()  # on CUDA, what was saved from the first GPU goes to the current one
        location = "{" + rewrite.written('"cuda:0": ', call) + rewrite.spell("device-type", call.args[0].value) + "}"
    rewrite.transform(call.args[-1].value, lambda text: f"{text}, map_location={location}", with_parentheses=True)
    return rewrite.finish("Load what CUDA saved on any machine")


def _through_entries(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = model.tree.parent(node)
    if type(parent) is cst.Subscript and parent.value is node and not _is_counter(parent.slice[0].slice):
        return parent
    call = model.call_of(parent) if type(parent) is cst.Attribute and parent.attr.value == "get" else None
    return call if call and not says("counter", string(argument(call, 0)) or "") else None


def _is_counter(index: cst.CSTNode) -> bool:
    return type(index) is cst.Index and says("counter", string(index.value) or "")


def _only_fills_modules(model: Model, call: cst.Call) -> bool:
    """`load_state_dict` copies to wherever the module is, so nothing then depends on where a checkpoint was."""
    is_loaded = False
    for other, found in model.destinations(call, _through_entries):
        if any(type(each) is cst.Attribute for each in found.holders):
            return False
        for use in found.uses:
            parent, passed = other.tree.parent(use), other.passed_to(use)
            if passed and last_name(passed[0]) == "load_state_dict":
                is_loaded = True
            elif not isinstance(parent, cst.Subscript | cst.ComparisonTarget | cst.If | cst.Del):
                if type(parent) is not cst.Attribute or parent.attr.value not in ("get", "keys"):
                    return False
    return is_loaded
