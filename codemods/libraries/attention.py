"""Leave attention a kernel that every backend has."""

import libcst as cst

from accel_lint.core.finding import Edit, Fix
from accel_lint.facts.tables import table
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument, dotted, elements, is_constant, last_name, string
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import importer
from ..toolkit.device_variables import is_too_early_to_probe, must_not_probe
from ..toolkit.rewrite import Rewrite

_PROBE_IMPORT = "from transformers.utils import is_flash_attn_2_available"


@codemod("flash-attention-by-name")
def probe_flash_attention(hazard: Hazard, model: Model) -> Fix:
    node, rewrite = hazard.node, Rewrite(model)
    name = string(node)
    if name not in (None, "flash_attention_2"):
        raise NoFixError("the next best kernel is a decision")
    if not model.import_offsets(["transformers"]) or model.tree.enclosing(node, cst.Parameters, cst.Decorator):
        raise NoFixError("the probe belongs where the model is loaded")
    if must_not_probe(model, node) or is_too_early_to_probe(model, node):
        raise NoFixError("the probe would ask the driver for a device too early")
    if word := next((each for each in table("libraries")["packs-sequences"] if model.project.files_with(each)), None):
        raise NoFixError(f"the project has `{word}`, and other kernels may attend across packed sequences")
    probe = _imported_probe(model, rewrite, node) + "()"
    code = model.tree.code(node)
    choice = f"{code} if {probe} else {code[-1]}sdpa{code[-1]}" if name else probe
    is_operand = isinstance(model.tree.parent(node), cst.IfExp | cst.BooleanOperation)
    rewrite.replace(node, f"({choice})" if is_operand and name else choice)
    rewrite.unsafe()
    return rewrite.finish("Use FlashAttention only where it can run")


def _imported_probe(model: Model, rewrite: Rewrite, node: cst.CSTNode) -> str:
    """The import goes beside transformers' own, which may be lazy, or follow the setting of `HF_HOME`."""
    name = importer.imported(model, _PROBE_IMPORT, node)
    lines = (model.tree.statement(each) for each in model.imports_of_package("transformers"))
    blocks = ((line, block) for line in lines if (block := model.tree.parent(line)))
    before = [
        line for line, block in blocks if model.tree.contains(block, node) and model.span(line) < model.span(node)
    ]
    if not name.edits:
        return name.text
    if not before or name.text != importer.bound_by(_PROBE_IMPORT):
        raise NoFixError("transformers is not imported on the way here")
    first, last = model.span(before[0]), model.span(before[-1])
    if all(each.start >= model.source.line_at(first.start).start for each in name.edits):
        return rewrite.imported(_PROBE_IMPORT, node)
    indent = model.source.text[model.source.line_at(last.start).start : last.start]
    end = model.source.line_at(last.end - 1).end
    return rewrite.use(name._replace(edits=(Edit(end, end, f"\n{indent}{_PROBE_IMPORT}", shared_rank=1),)))


@codemod("sdpa-without-fallback")
def allow_math_kernel(hazard: Hazard, model: Model) -> Fix:
    (call, allowed), given, rewrite = hazard.detail, hazard.node, Rewrite(model)
    rewrite.unsafe()
    listed = elements(given) if type(given) is cst.List else [given]
    if is_constant(given, "False"):
        raise NoFixError("torch would then try the math kernel before cuDNN's; list the kernels with `sdpa_kernel`")
    if type(last := listed[-1]) is not cst.Attribute or last.attr.value not in allowed:
        raise NoFixError("the kernels are listed elsewhere")
    math = f"{rewrite.code(last.value)}.MATH"
    rewrite.transform(last, lambda text: f"[{text}, {math}]" if last is given else f"{text}, {math}")
    priority = argument(call, 1, "set_priority")
    if "CUDNN_ATTENTION" in allowed and not is_constant(priority, "True"):
        if priority or len(listed) > 1:
            raise NoFixError("the math kernel has to come last, and the order of the others is a decision")
        rewrite.needs("2.6")
        end = model.tree.span(given, with_parentheses=True).end
        rewrite.edit(end, end, ", set_priority=True")
    return rewrite.finish("Allow the math kernel last")


@codemod("xformers-if-importable")
def keep_xformers_to_cuda(hazard: Hazard, model: Model) -> Fix:
    call, branch = hazard.detail
    rewrite, is_inside = Rewrite(model), model.tree.contains(branch.body, call)
    leaves = type(branch) is cst.If and model.exit_of(branch.body)
    is_after = leaves == "returns" and not branch.orelse and not is_inside
    if not is_after and not (is_inside and (branch.orelse or (leaves and model.neighbour(branch, 1)))):
        raise NoFixError("the code has no plain branch beside this one")
    if next((each for each, _ in model.tests_around(call)), branch) is not branch:
        raise NoFixError("the branch has other ways too, which other devices may be taking")
    if not last_name(call).startswith("memory_efficient_attention"):
        raise NoFixError("no tensor is at hand to ask for its device")
    given = (argument(call, 0, "query"), _input_of_layer(model, branch))
    tensor = next((each for each in given if type(each) is cst.Name and _is_bound_before(model, each, branch)), None)
    if tensor is None:
        raise NoFixError("no tensor is at hand at the test")
    if _is_asked_elsewhere(model, branch):
        raise NoFixError("another test of the same flag may lay the tensors out for xformers")
    is_loose = isinstance(branch.test, cst.IfExp) or isinstance(getattr(branch.test, "operator", None), cst.Or)
    more = f"{'or not' if is_after else 'and'} {tensor.value}.is_cuda"
    rewrite.transform(branch.test, lambda text: f"{f'({text})' if is_loose else text} {more}")
    rewrite.unsafe()
    return rewrite.finish("Use xformers only on CUDA")


def _input_of_layer(model: Model, branch: cst.CSTNode) -> cst.Name | None:
    """A read of the first argument of `forward`, by which it is known to be a tensor."""
    function = model.function_of(branch)
    if type(function) is not cst.FunctionDef or function.name.value != "forward":
        return None
    reads = (read for each in function.params.params[1:2] for read in model.reads(each.name))
    asked = (each for each in reads if last_name(model.tree.parent(each)) in ("shape", "size"))
    return next((each for each in asked if type(each) is cst.Name), None)


def _is_bound_before(model: Model, tensor: cst.Name, branch: cst.If | cst.IfExp) -> bool:
    """Whether the tensor that xformers gets is there at the test."""
    bindings = model.reaching(tensor)
    return bool(bindings) and all(model.span(each.target) < model.span(branch) for each in bindings)


def _is_asked_elsewhere(model: Model, branch: cst.If | cst.IfExp) -> bool:
    """By a test in the same function that does not lead to xformers itself, and so is not changed with this one."""

    def names_in(test: cst.BaseExpression) -> set[str | None]:
        parts = model.tree.descendants(test, cst.Name, cst.Attribute)
        return {dotted(each) for each in parts if type(model.tree.parent(each)) is not cst.Attribute} - {None}

    scope = model.scope_of(branch)
    others: list[cst.If | cst.IfExp] = [
        *model.tree.descendants(scope, cst.If),
        *model.tree.descendants(scope, cst.IfExp),
    ]
    asking = (each for each in others if each is not branch and names_in(each.test) & names_in(branch.test))
    calls = (model.tree.descendants(each.body, cst.Call) for each in asking)
    return any(not any(model.callee(call).startswith("xformers.") for call in each) for each in calls)
