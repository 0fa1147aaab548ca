"""Rewrite "nccl" to the default backend of the device."""

from itertools import islice

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.model import Holder, Model
from accel_lint.python.syntax.nodes import atoms, dotted, elements, last_name, string
from accel_lint.rule import NoFixError

from . import defaults
from .device_literals import widen_annotation
from .device_variables import is_too_early_to_probe, must_not_probe
from .rewrite import Rewrite


def _check_takers(model: Model, backend: cst.BaseExpression) -> None:
    """Only torch is known to take every backend's name."""
    for other, use in ((other, use) for other, found in model.destinations(backend) for use in found.uses):
        passed, parent = other.passed_to(use), other.tree.parent(use)
        package = other.library_given(passed[0]) if passed else None
        if model.settings.port and "lightning" not in (package or ""):
            continue  # a port gives the unknown a chance, but Lightning runs the others on the CPU
        if passed and package not in (None, "torch", "deepspeed") and not says("remark", last_name(passed[0])):
            raise NoFixError(f"the name is handed to `{package}`, which may know only nccl")
        if type(parent) is cst.Comparison and "nccl" in map(string, elements(parent.comparisons[0].comparator)):
            raise NoFixError("the name is checked against a list, which would have to change too")


def _check_tests(model: Model, backend: cst.BaseExpression) -> None:
    """What was done for "nccl" may be what every accelerator's backend needs, such as a second group for the CPU."""
    for other, use in ((other, use) for other, found in model.destinations(backend) for use in found.uses):
        test = other.tree.enclosing(use, cst.Comparison)
        holder = other.tree.enclosing(use, cst.If, cst.IfExp, cst.Assert)
        if test is None or not isinstance(holder, Holder) or not other.tree.contains(holder.test, test):
            continue
        sides = (test.left, test.comparisons[0].comparator)
        if use not in sides or not any(map(other.is_nccl, sides)) or (model.settings.port and other.gate_at(holder)):
            continue
        negated = any(no for atom, no in atoms(holder.test) if atom is test)
        region = other.region_of(holder, isinstance(test.comparisons[0].operator, cst.Equal) != negated)
        if not _is_about_nccl(other, region):
            raise NoFixError(
                "the name is compared with nccl's, and other backends would go without what is behind that"
            )


def _check_entry(model: Model, backend: cst.BaseExpression) -> None:
    """As in a model's settings that were copied from its training. They are also built where torch has no groups."""
    entry = model.tree.parent(backend)
    key = string(entry.key) if type(entry) is cst.DictElement and model.function_of(backend) else None
    if key and key != "backend" and key.isidentifier():
        others = filter(None, map(model.open, model.project.files_with(key)))
        if all(len(each.offsets_of(rf"{key}\b")) == _keys_named(each, key) for each in others):
            raise NoFixError(f"nothing in the project reads `{key}`")


def _keys_named(model: Model, key: str) -> int:
    return sum(string(each.key) == key for each in model.select(cst.DictElement, rf"{key}\b"))


def _is_about_nccl(model: Model, region: list[cst.CSTNode]) -> bool:
    """As its environment variables and options."""
    said = " ".join(name for root in region for name in model.public_names(root))
    return "nccl" in said.lower() or model.obstacle_in(region) is not None


def _device_tested(model: Model, backend: cst.BaseExpression) -> str | None:
    """The `device` of `"nccl" if device.type == "cuda" else "gloo"`."""
    for holder, _ in islice(model.tests_around(backend), 1):
        kind = model.compared_with_cuda(holder.test)
        if type(kind) is cst.Attribute and kind.attr.value == "type" and dotted(kind.value):
            return model.tree.code(kind.value)
    return None


def rewrite_backend(rewrite: Rewrite, node: cst.BaseExpression) -> None:
    model = rewrite.model
    if node in rewrite.done:
        return
    rewrite.done.add(node)
    if ":" in (string(node) or ""):
        raise NoFixError("it names a backend for each device type")
    _check_takers(model, node)
    _check_tests(model, node)
    _check_entry(model, node)
    widen_annotation(rewrite, node, "nccl")
    passed = model.passed_to(node)
    is_for_group = passed and last_name(passed[0]) in ("init_process_group", "new_group")
    if not is_for_group or model.is_handled(node):
        rewrite.unsafe()

    def spell(at: cst.CSTNode) -> str:
        if at is node and rewrite.api == "torch" and (device := _device_tested(model, node)):
            return f"{rewrite.written('torch.distributed.get_default_backend_for_device', at)}({device})"
        is_early = is_too_early_to_probe(model, node) or must_not_probe(model, at)
        if is_for_group or rewrite.api not in ("torch", "shim") or not is_early:
            return rewrite.spell("backend", at)
        function = rewrite.written("torch.distributed.get_default_backend_for_device", at)
        return f"{function}({rewrite.spell('amp-type', at)})"

    if (option := model.option_call(node)) and (choices := defaults.choices_of(option)):
        if not elements(choices):
            raise NoFixError("the option's choices would have to change too")
        new = spell(option)
        rewrite.transform(elements(choices)[-1], lambda text: f"{text}, {new}")
    if defaults.replace_lazily(rewrite, node, spell):
        return
    choice = model.tree.parent(node)
    if type(choice) is cst.IfExp and model.qualified_name(choice.test) == "torch.distributed.is_nccl_available()":
        rewrite.needs("2.1")
        rewrite.unsafe()
        rewrite.replace(
            choice.test, f"{rewrite.written('torch.distributed.is_backend_available', node)}({spell(node)})"
        )
    if not is_for_group and not rewrite.has("backend") and "mps" in model.settings.target:
        rewrite.needs("2.8")  # it is worked out even if no group is made, and MPS had no default before
    if must_not_probe(model, node) and (not passed or model.tree.enclosing(node, cst.Param)):
        raise NoFixError("the backend would have to be worked out at import")
    rewrite.replace(node, spell(node))
