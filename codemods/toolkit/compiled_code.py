"""Code that a compiler reads, and that therefore cannot use what fixes write."""

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name

_SCRIPTS = ("torch.jit.script", "torch.jit.script_method", "torch.jit.export", "torch.jit.script_if_tracing")


def _decorators(model: Model, node: cst.FunctionDef | cst.ClassDef) -> set[str]:
    return {(model.qualified_name(each.decorator) or "").removesuffix("()") for each in node.decorators}


def is_under_torchscript(model: Model, node: cst.CSTNode) -> bool:
    definition = model.tree.enclosing(node, cst.FunctionDef)
    return definition is not None and _is_scripted(model, definition)


@memoized(False)
def _is_scripted(model: Model, definition: cst.FunctionDef | cst.ClassDef) -> bool:
    decorators = _decorators(model, definition)
    if not decorators.isdisjoint(_SCRIPTS):
        return True
    if decorators & {"torch.jit.ignore", "torch.jit.unused"}:
        return False
    if isinstance(definition, cst.ClassDef) and any(
        last_name(each.value) == "ScriptModule" for each in definition.bases
    ):
        return True
    holder = model.scope_of(definition)
    if holder is model.tree.root and model.is_given_to("scripted", definition.name.value):
        return True
    if isinstance(holder, cst.ClassDef) and _is_scripted(model, holder):
        # Of a module only `forward` and what it calls is compiled, but of a plain class everything.
        if definition.name.value == "forward" or not holder.bases:
            return True
    for reference in model.references(definition) if model.mentions("jit") else ():
        value = model.call_of(reference) if isinstance(definition, cst.ClassDef) else None
        calls = (model.passed_to(use) for use in model.forward(value or reference, _through_methods).uses)
        if any(passed and model.qualified_name(passed[0].func) == "torch.jit.script" for passed in calls):
            return True
        user = model.tree.enclosing(reference, cst.FunctionDef)
        owner = user and user.name.value == "__init__" and value and model.tree.enclosing(user, cst.ClassDef)
        if (user and _is_scripted(model, user)) or (owner and _is_scripted(model, owner)):
            return True
    return False


def _through_methods(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = model.tree.parent(node)
    is_chained = type(parent) is cst.Attribute and parent.attr.value in ("eval", "train", "to", "cuda", "half", "float")
    return model.call_of(parent) if parent and is_chained else None


def is_under_dynamo(model: Model, node: cst.CSTNode) -> bool:
    """Whether `node` is in a function that the project gives to `torch.compile`."""
    function = model.tree.enclosing(node, cst.FunctionDef)
    if function is None:
        return False
    only_in = None if model.scope_of(function) is model.tree.root else model.source.path  # methods share their names
    return "torch.compile" in _decorators(model, function) or model.is_given_to(
        "compiled", function.name.value, only_in
    )
