"""Give Triton what AMD's GPUs take."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.tables import table
from accel_lint.python.model import MOST_WARPS, Model
from accel_lint.python.syntax.nodes import dotted, last_name, root_name, string
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite


def _on_rocm(model: Model, literal: cst.BaseExpression, instead: str, message: str) -> Fix:
    for child, holder in model.tree.lineage(literal):
        is_compiled = type(child) is not cst.Decorator  # as the parameters' defaults are, with the body
        if is_compiled and any(last_name(each.decorator) == "jit" for each in getattr(holder, "decorators", ())):
            raise NoFixError("a kernel cannot ask torch which GPU it is for")
    rewrite = Rewrite(model)
    rewrite.unsafe()
    choice = f"{rewrite.written(f'{instead} if torch.version.hip', literal)} else {model.tree.code(literal)}"
    rewrite.replace(literal, layout.fitted(model, literal, choice))
    return rewrite.finish(message)


@codemod("triton-warps")
def halve_warps(hazard: Hazard, model: Model) -> Fix:
    parent = model.tree.parent(hazard.node)
    if type(parent) is cst.Element and type(model.tree.parent(parent)) is cst.List:
        raise NoFixError("which choices to try on ROCm is a matter of tuning")
    return _on_rocm(model, hazard.node, str(MOST_WARPS), "Halve the warps on ROCm")


@codemod("triton-tf32")
def default_precision(hazard: Hazard, model: Model) -> Fix:
    passed = model.passed_to(hazard.node)
    if not passed or last_name(passed[0]) != "dot" or not passed[1].keyword or string(hazard.node) != "tf32":
        return _on_rocm(model, hazard.node, '"ieee"', "Use IEEE precision on ROCm")
    call, option = passed
    if call.args[0] is option:
        raise NoFixError("it is the first argument")
    rewrite, before = Rewrite(model), call.args[call.args.index(option) - 1]
    rewrite.unsafe()
    start, end = (model.tree.span(each.value, with_parentheses=True).end for each in (before, option))
    rewrite.edit(start, end, "")
    return rewrite.finish("Leave the precision to Triton")


@codemod("triton-nvidia-only")
def portable_libdevice(hazard: Hazard, model: Model) -> Fix:
    """Triton exchanges `extra.libdevice` for the GPU's own as it compiles."""
    root = root_name(hazard.detail) if hazard.detail else None
    bindings = model.reaching(root) if root else []
    statement = model.tree.parent(bindings[0].node) if len(bindings) == 1 else None
    if type(statement) is not cst.ImportFrom or not statement.module or isinstance(statement.names, cst.ImportStar):
        raise NoFixError("AMD's Triton has nothing that is sure to do the same")
    package, used = dotted(statement.module) or "", set[str]()
    for name in model.tree.descendants(statement, cst.Name):
        for read in model.reads(name) if model.binding_at(name) else ():
            parent = model.tree.parent(read)
            used.add(model.qualified_name(parent if type(parent) is cst.Attribute else read) or "")
    offered = {f"triton.language.extra.cuda.libdevice.{each}" for each in table("operators")["triton"]["amd-libdevice"]}
    is_whole = package.endswith(".libdevice") or all(dotted(each.name) == "libdevice" for each in statement.names)
    if not is_whole or not used <= offered:
        raise NoFixError("AMD's Triton has nothing that is sure to do the same")
    rewrite = Rewrite(model)
    rewrite.unsafe()
    rewrite.edit(*model.span(statement.module), package.replace(".cuda", ""))
    return rewrite.finish("Import the GPU's own libdevice")
