"""What a test for CUDA is computed from: a probe of the machine, a check of a device, or the user's switch."""

import re

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.facts.conventions import words
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import ANYWHERE, Holder, Model, Value, is_truth_of_test
from accel_lint.python.syntax.nodes import STRINGS, argument, atoms, is_constant, last_name, string

_DEFAULT_BACKEND = "get_default_backend_for_device"


def is_probe(model: Model, node: cst.CSTNode) -> bool:
    use = model.api_use(node.func) if type(node) is cst.Call else None
    return use is not None and use.vendor == "cuda" and use.name in ("is_available", "device_count")


def bfloat16_query(model: Model, node: cst.CSTNode) -> cst.BaseExpression | None:
    """The function in `torch.cuda.is_bf16_supported()`, which the device module answers for any accelerator."""
    use = model.api_use(node.func) if type(node) is cst.Call and not node.args else None
    return use.node if use and use.vendor == "cuda" and use.name == "is_bf16_supported" else None


def cuda_side(model: Model, holder: Holder) -> bool | None:
    """How a test comes out where that proves CUDA."""
    found = model.condition(holder.test)
    return next(
        (truth for truth in (True, False) if found.when(truth).machines and found.when(truth).within(CUDA)), None
    )


def is_up_to_callers(model: Model, test: cst.BaseExpression) -> bool:
    """Whether a test goes by a parameter or a field. The callers in sight may all pass the probe, and others not."""
    given = (each for atom, _ in atoms(test) for _, each in model.origins(atom, through_parameters=False))
    return any(isinstance(each, cst.Param | cst.AnnAssign) for each in given)


def builds_asked_beside(model: Model, probe: cst.BaseExpression) -> list[cst.BaseExpression]:
    """As in `torch.backends.cuda.is_built() and probe`, where it would go on keeping the others out."""
    whole = [parent for _, parent in model.tree.lineage(probe) if type(parent) is cst.BooleanOperation]
    asked = (atom for each in whole[-1:] for atom, _ in atoms(each))
    return [each for each in asked if model.qualified_name(each) == "torch.backends.cuda.is_built()"]


def is_count(model: Model, test: cst.BaseExpression) -> bool:
    """Whether a test goes by the number of devices. Once that is widened, it cannot tell which kind they are."""
    return any(is_probe(*each) and last_name(each[1]) == "device_count" for each in origins_behind(model, test))


def is_check(model: Model, node: cst.CSTNode) -> bool:
    """As `x.is_cuda`, `device.type == "cuda"` or `device == torch.device("cuda")`."""
    if model.is_device_check(node):
        return True
    if (value := model.compared_with_cuda(node)) and _is_picked_by_name(model, value):
        return True
    if type(node) is not cst.Comparison or not isinstance(node.comparisons[0].operator, cst.Equal | cst.NotEqual):
        return False
    other = node.comparisons[0].comparator
    literal = model.literal_in(other) if type(other) is cst.Call else None
    return literal is not None and literal.kind == "cuda"


def nccl_compared_in(model: Model, test: cst.BaseExpression) -> tuple[cst.Comparison, cst.BaseExpression] | None:
    """The test and its "nccl", if it is as `dist.get_backend() == "nccl"`."""
    if type(test) is not cst.Comparison or len(test.comparisons) != 1:
        return None
    name, is_exact = test.comparisons[0].comparator, isinstance(test.comparisons[0].operator, cst.Equal | cst.NotEqual)
    return (test, name) if is_exact and model.is_nccl(name) and model.holds_group_backend(test.left) else None


def _is_picked_by_name(model: Model, value: cst.BaseExpression) -> bool:
    """Whether a variable holds a device's name, whatever it is called itself."""
    literals = (other.device_literal(each) for other, each in model.origins(value, through_parameters=False))
    return {"cuda", "cpu"} <= {each.kind for each in literals if each}


def is_cuda_or_cpu_string(model: Model, value: cst.BaseExpression) -> bool:
    """Whether a value is certain to be "cuda" or "cpu", with no index."""
    literals = [other.device_literal(each) for other, each in model.origins(value)]
    return all(each and each.kind in ("cuda", "cpu") and each.ordinal is None for each in literals) and bool(literals)


def is_default_or_gloo(model: Model, backend: cst.BaseExpression) -> bool:
    """Whether a value is certain to be gloo, or what suits the accelerator."""
    found = [*model.origins(backend)]
    known = (string(each) in ("nccl", "gloo") or last_name(each) == _DEFAULT_BACKEND for _, each in found)
    return bool(found) and all(known)


def runs_through_a_list_with_cuda(model: Model, value: cst.BaseExpression) -> bool:
    """Whether a loop or a test's parameters give a value "cuda" among other devices. No fix changes such a list."""
    lists: list[cst.BaseExpression] = []
    for source in model.sources(value):
        if isinstance(source, cst.For | cst.CompFor):
            lists.append(source.iter)
        elif type(source) is cst.Param and (function := model.tree.enclosing(source, cst.FunctionDef)):
            calls = (each.decorator for each in function.decorators if last_name(each.decorator) == "parametrize")
            for call in (each for each in calls if type(each) is cst.Call):
                if source.name.value in re.findall(r"\w+", model.tree.code(call.args[0].value) if call.args else ""):
                    lists += filter(None, [argument(call, 1, "argvalues")])
    written = (source for each in lists for source in model.sources(each) if isinstance(source, cst.List | cst.Tuple))
    literals = (model.device_literal(each) for root in written for each in model.tree.descendants(root, *STRINGS))
    return any(each and each.kind == "cuda" for each in literals)


def is_switch(model: Model, atom: cst.BaseExpression) -> bool:
    """As `args.cuda`, which says nothing about the machine when it is off."""
    if type(atom) is cst.Comparison and not model.compared_with_cuda(atom):
        return is_switch(model, atom.left)  # one with several settings
    found = model.condition(atom)
    is_named = bool(last_name(atom)) and "cuda" in " ".join(model.public_names(atom)).lower()
    is_torchs = model.api_use(atom.func if type(atom) is cst.Call else atom) is not None
    is_named = is_named and not model.compared_with_cuda(atom)
    is_one_sided = found.if_false == ANYWHERE and found.if_true.machines == CUDA
    return is_named and not is_torchs and is_one_sided and not _is_found_by_trying(model, atom)


def _is_found_by_trying(model: Model, flag: cst.BaseExpression) -> bool:
    answers = ((other, each) for other, each in model.origins(flag) if is_constant(each, "True"))
    return any(other.after_trying(each).within(CUDA) for other, each in answers)


def tests_of_switch(model: Model, switch: cst.BaseExpression) -> list[cst.If]:
    """The `if` statements that ask whether the switch is on, under any name that ends as its own does."""
    word = last_name(switch)
    holders: list[cst.If] = model.tree.nodes_near(model.outline.word_offsets(word), (cst.If,))
    return [each for each in holders if any(last_name(atom) == word and not no for atom, no in atoms(each.test))]


def origins_behind(model: Model, test: cst.BaseExpression) -> list[Value]:
    """The probes and checks that a test is computed from. Another file's predicate is not looked into."""
    found: list[Value] = []
    seen = set[tuple[str, Span]]()
    pending: list[Value] = [(model, test)]
    for other, value in pending:
        for source in other.sources(value, True) if isinstance(value, cst.BaseExpression) else ():
            if (place := (other.source.path, other.span(source))) not in seen:
                seen.add(place)
                if is_probe(other, source) or is_check(other, source):
                    found.append((other, source))
                else:
                    pending += _operands_of(other, source)
    return found


def _operands_of(model: Model, node: cst.CSTNode) -> list[Value]:
    if type(parent := model.tree.parent(node)) is cst.IfExp and is_truth_of_test(parent):
        return [(model, parent.test)]
    holder = model.tree.enclosing(node, cst.If) if is_constant(node, "True", "False") else None
    if holder and model.through_logic(holder.test) is node:
        return [(model, holder.test)]
    if isinstance(node, cst.Param | cst.Name | cst.Attribute):
        flags = model.reads(node.name)[:1] if isinstance(node, cst.Param) else [node]
        is_flag = any(tests_for_cuda(model, each) for each in flags)
        return list(filter(None, model.steps_back(node))) if is_flag else []
    if type(node) is cst.Call and type(node.func) is cst.Attribute and model.local_function(node.func):
        return list(filter(None, model.steps_back(node)))
    if type(node) is cst.Comparison:
        counts = (each.comparator for each in node.comparisons if tests_for_cuda(model, each.comparator))
        return [(model, each) for each in (node.left, *counts)]
    operand = node.expression if type(node) is cst.UnaryOperation else None
    operand = argument(node, 0) if type(node) is cst.Call and last_name(node) == "bool" else operand
    return [(model, operand)] if operand else []


def is_shared(model: Model, origin: Value) -> bool:
    """Whether other files have a flag that comes from `origin`."""
    return any(
        other.source.path != model.source.path for other, _ in origin[0].destinations(origin[1], Model.through_logic)
    )


def through_logic_or_least(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `min(limit, count)` is 0 where the count is, and so is `len(list(range(count)))`."""
    passed = model.passed_to(node)
    return passed[0] if passed and model.callee(passed[0]) in ("min", "list", "len") else model.through_logic(node)


def member_lost_sight_of(model: Model, origin: cst.BaseExpression) -> str | None:
    """The attribute of a class in which a count is kept, if other files read it from objects of unknown kind."""
    kept = (each for each in model.forward(origin).holders if type(model.scope_of(each)) is cst.ClassDef)
    read = [each.value for each in kept if type(each) is cst.Name and model.is_used_elsewhere(each.value)]
    if not read or last_name(origin) != "device_count":
        return None
    reached = {other.source.path for other, _ in model.destinations(origin, Model.through_logic)}
    lost = (word for word in read if any(each[0].source.path not in reached for each in model.attribute_uses(word)))
    return next(lost, None)


def is_public_predicate(origin: Value, test: cst.BaseExpression) -> bool:
    """Whether a test has its probe from a function or a package's flag such as `is_cuda_available`.

    That has to keep its meaning.
    """
    model, probe = origin
    function, stored = model.function_of(probe), model.tree.parent(probe)
    if function is None and type(stored) is cst.Assign and model.is_in_package:
        return {"cuda", "available"} <= {*words(last_name(stored.targets[0].target))}
    if type(function) is not cst.FunctionDef or model.tree.contains(function, test):
        return False
    return "cuda" in words(function.name.value) and model.is_named_by_importers(function.name.value)


def tests_for_cuda(model: Model, atom: cst.BaseExpression) -> bool:
    return any(side.machines and side.within(CUDA) for side in model.condition(atom))
