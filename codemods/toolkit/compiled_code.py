"""Code that a compiler reads, and that therefore cannot use what fixes write."""

import libcst as cst

from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name

_SCRIPTS = ("torch.jit.script", "torch.jit.script_method", "torch.jit.export", "torch.jit.script_if_tracing")


def _decorators(module: Module, node: cst.FunctionDef | cst.ClassDef) -> set[str]:
    return {(qualified(module, each.decorator) or "").removesuffix("()") for each in node.decorators}


def is_under_torchscript(module: Module, node: cst.CSTNode) -> bool:
    if not module.mentions("jit"):
        return False
    definition = module.tree.enclosing(node, cst.FunctionDef)
    return definition is not None and _is_scripted(module, definition)


@memoized(False)
def _is_scripted(module: Module, definition: cst.FunctionDef | cst.ClassDef) -> bool:
    decorators = _decorators(module, definition)
    if not decorators.isdisjoint(_SCRIPTS):
        return True
    if decorators & {"torch.jit.ignore", "torch.jit.unused"}:
        return False
    if isinstance(definition, cst.ClassDef) and any(
        last_name(each.value) == "ScriptModule" for each in definition.bases
    ):
        return True
    holder = scopes.scope_of(module, definition)
    if isinstance(holder, cst.ClassDef) and _is_scripted(module, holder):
        # Of a module only `forward` and what it calls is compiled, but of a plain class everything.
        if definition.name.value == "forward" or not holder.bases:
            return True
    for reference in flow.references(module, definition):
        value = flow.call_of(module, reference) if isinstance(definition, cst.ClassDef) else None
        calls = (flow.passed_to(module, use) for use in flow.forward(module, value or reference, _through_methods).uses)
        if any(passed and qualified(module, passed[0].func) == "torch.jit.script" for passed in calls):
            return True
        user = module.tree.enclosing(reference, cst.FunctionDef)
        owner = user and user.name.value == "__init__" and value and module.tree.enclosing(user, cst.ClassDef)
        if (user and _is_scripted(module, user)) or (owner and _is_scripted(module, owner)):
            return True
    return False


def _through_methods(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = module.tree.parent(node)
    is_chained = type(parent) is cst.Attribute and parent.attr.value in ("eval", "train", "to", "cuda", "half", "float")
    return flow.call_of(module, parent) if parent and is_chained else None


def is_under_dynamo(module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is in a function that this file gives to `torch.compile`."""
    function = module.tree.enclosing(node, cst.FunctionDef)
    if function is None or not module.mentions("compile"):
        return False
    passed = (flow.passed_to(module, each) for each in flow.references(module, function))
    is_passed = any(each and qualified(module, each[0].func) == "torch.compile" for each in passed)
    return is_passed or "torch.compile" in _decorators(module, function)
