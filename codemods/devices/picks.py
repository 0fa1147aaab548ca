"""Collapse a choice between devices into one expression."""

from collections.abc import Collection

import libcst as cst

from accel_lint.core import globs
from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import (
    INDEX_FOLLOWS_ACCELERATOR,
    PROBE,
    Arm,
    Branching,
    DeviceLiteral,
    Holder,
    Model,
    Picked,
    Place,
)
from accel_lint.python.syntax.nodes import argument, atoms, elements, last_name, shape
from accel_lint.rule import NoFixError

from ..toolkit import layout
from ..toolkit.device_expression import device_object, device_string
from ..toolkit.late_calls import late_scalers
from ..toolkit.rewrite import Rewrite
from .origins import is_up_to_callers

_OUTSIDE_ACCELERATOR_API = ("xla", "neuron")


def is_pure_probe(model: Model, arm: Arm) -> bool:
    """Whether an arm's test asks only if its backend is there."""
    if arm.head is None:
        return False
    if arm.machines == CUDA:
        return model.condition(arm.head.test) == PROBE and not is_up_to_callers(model, arm.head.test)
    tests = (atom for atom, negated in atoms(arm.head.test) if not negated)
    names = [model.public_name(atom.left if type(atom) is cst.Comparison else atom) for atom in tests]
    is_probing = all(name in ("hasattr", "getattr", "is_built", "has_mps") or "available" in name for name in names)
    return bool(arm.machines) and is_probing and len(names) == len(list(atoms(arm.head.test)))


def is_droppable(model: Model, picked: Picked, cuda: Picked) -> bool:
    """Whether the generic form of the CUDA arm does all that another vendor's arm does."""
    literal = picked.literal
    if not literal or literal.kind in _OUTSIDE_ACCELERATOR_API or len(picked.arm.body) != 1:
        return False
    same_form = str(shape(picked.value)).replace(literal.kind, "cuda") == str(shape(cuda.value))
    is_first_device = cuda.literal is not None and {literal.ordinal, cuda.literal.ordinal} <= {None, "0"}
    if cuda.literal and cuda.literal.ordinal != literal.ordinal and _is_compared_exactly(model, literal):
        return False
    return is_pure_probe(model, picked.arm) and (
        same_form or (is_first_device and type(picked.value) is type(cuda.value))
    )


def _is_compared_exactly(model: Model, picked: DeviceLiteral) -> bool:
    """As by `device == "mps"`, wherever in the project, which "mps:0" would fail."""
    for other in filter(None, map(model.open, model.project.files_with(picked.kind))):
        for test in other.select(cst.Comparison, f"{picked.kind}\\b"):
            sides = [test.left, *elements(test.comparisons[0].comparator), test.comparisons[0].comparator]
            if any(last_name(each) == "type" for side in sides for each in other.sources(side)):
                continue
            named = filter(None, map(other.literal_in, sides[type(test.comparisons[0].operator) is cst.In :]))
            if any((each.kind, each.ordinal) == (picked.kind, picked.ordinal) for each in named):
                return True
    return False


def rewrite_whole(rewrite: Rewrite, head: Branching, left_out: Collection[str] = ()) -> bool:
    """Replace a chain that does nothing but pick a device. False if it has to keep its branches.

    The device types in `left_out` must not come to be picked where they were not.
    """
    model, first = rewrite.model, rewrite.model.first_of_chain(head)
    found, arms = model.picks(first), model.arms_of(first)
    by_kind = {each.literal.kind: each for each in found if each.literal}
    if len(found) != len(arms) or len(by_kind) != len(arms) or not all(map(_does_one_thing, arms)):
        return False
    cuda, cpu = by_kind.pop("cuda", None), by_kind.pop("cpu", None)
    if not cuda or not cpu or not cuda.literal or not _have_one_form(model, cuda, cpu):
        return False
    if not all(is_droppable(model, each, cuda) for each in by_kind.values()):
        return False
    index = cuda.literal.ordinal
    mirrored = _type_of_checked_device(rewrite, first) if len(arms) == 2 and index is None else None
    is_the_best = rewrite.falls_back_on_cpu and _picks_the_best(model, cuda, cpu, len(arms))
    if not mirrored and (not is_the_best or _is_announced(model, first)):
        return False
    on_cpu, narrowed = [] if mirrored else [each for each in left_out if each not in by_kind], None
    if on_cpu and (index is not None or not (narrowed := rewrite.spell_device_except(on_cpu, first))):
        return False

    if "mps" not in on_cpu and Place.AMP in model.places_reached(cuda.value):
        for release in late_scalers(model):
            rewrite.needs(release)

    def spell(replaced: cst.CSTNode) -> str:
        is_object = type(replaced) is cst.Call or type(cuda.value) is cst.Call
        if mirrored:
            return f"{rewrite.written('torch.device', first)}({mirrored})" if is_object else mirrored
        if narrowed:
            return narrowed if is_object else f"{narrowed}.type"
        return device_object(rewrite, first, index, replaced) if is_object else device_string(rewrite, first, index)

    if type(first) is cst.IfExp:
        wrapper = model.through_torch_device(first)
        whole = wrapper if type(wrapper) is cst.Call and len(wrapper.args) == 1 else first
        code, is_value = spell(whole), isinstance(model.tree.parent(whole), cst.Assign | cst.AnnAssign | cst.Return)
        goes_bare = (is_value or " " not in code) and not layout.has_comment(rewrite.code(whole))
        rewrite.transform(whole, lambda _: code, with_parentheses=goes_bare)
        rewrite.release(whole)
    else:
        start, end = model.tree.span(first).start, layout.whole_lines(model, arms[-1].body[0]).end
        if "#" in model.source.text[start:end] or model.source.text.startswith("elif", start):
            return False
        target = slice(model.tree.span(cuda.arm.body[0]).start, model.tree.span(cuda.value, True).start)
        rewrite.release(first)
        rewrite.edit(start, end, model.source.text[target] + spell(cuda.value))
    rewrite.unsafe()
    rewrite.done.update(each.literal.node for each in found if each.literal)
    rewrite.done.update(atom for arm in arms if arm.head for atom, _ in atoms(arm.head.test))
    return True


def need_portable_index(rewrite: Rewrite, holder: Holder) -> None:
    """The 0 of `0 if probe else "cpu"` goes on to mean CUDA on an older torch."""
    model = rewrite.model
    first = model.first_of_chain(holder) if isinstance(holder, Branching) else None
    if first and model.is_cuda_or_cpu(first) and any(model.looks_like_index(each.value) for each in model.picks(first)):
        rewrite.needs(INDEX_FOLLOWS_ACCELERATOR)


def _is_announced(model: Model, first: Branching) -> bool:
    """Whether the pick's flag also decides a message. It then has to stay, and be widened."""
    flags = (atom for atom, _ in atoms(first.test) if type(atom) is cst.Name)
    reads = (read for flag in flags for each in model.reaching(flag) for read in model.forward(each.value or flag).uses)
    holders = {model.tree.enclosing(each, cst.If) for each in reads if not model.tree.contains(first, each)}
    tests = (each for each in holders if each and model.condition(each.test) in (PROBE, ~PROBE))
    said = (each for each in tests if not model.sites_in([each]))
    return any(says("remark", last_name(call)) for each in said for call in model.tree.descendants(each, cst.Call))


def _does_one_thing(arm: Arm) -> bool:
    return len(arm.body) == 1 and type(arm.body[0]) is not cst.If


def _have_one_form(model: Model, cuda: Picked, cpu: Picked) -> bool:
    """Both strings or both devices, with no computed index or suffix."""
    if cuda.literal is None or cuda.literal.ordinal == "" or model.tree.descendants(cuda.value, cst.BinaryOperation):
        return False
    if type(cuda.value) is cst.Call:
        return type(cpu.value) is cst.Call and len(cuda.value.args) == 1
    return type(cpu.value) is not cst.Call


def _picks_the_best(model: Model, cuda: Picked, cpu: Picked, arms: int) -> bool:
    """Whether the CPU is picked only where there is nothing else."""
    if cpu.arm.head is None:
        return is_pure_probe(model, cuda.arm)
    return arms == 2 and model.condition(cpu.arm.head.test) == ~PROBE and not is_up_to_callers(model, cpu.arm.head.test)


def _type_of_checked_device(rewrite: Rewrite, head: Branching) -> str | None:
    """The `x.device.type` that `"cuda" if x.is_cuda else "cpu"` stands for."""
    model = rewrite.model
    check = head.test.expression if type(head.test) is cst.UnaryOperation else head.test
    if not model.is_device_check(check):
        return None
    if type(check) is cst.Attribute:
        return f"{rewrite.code(check.value)}.device.type"
    checked = model.compared_with_cuda(check)
    assert checked is not None
    if type(checked) is cst.Attribute and checked.attr.value == "type":
        return rewrite.code(checked)
    # A string such as "auto" is no device, and `==` does not match one with an index.
    is_exact = type(check) is cst.Comparison and isinstance(check.comparisons[0].operator, cst.Equal | cst.NotEqual)
    moves = (each for each in model.select(cst.Call, r"to\s*\(") if last_name(each) == "to" and each.args)
    if is_exact or shape(checked) not in (shape(each.args[0].value) for each in moves):
        return None
    return f"{rewrite.written('torch.device', head)}({rewrite.code(checked)}).type"


def remove_arms(rewrite: Rewrite, arms: list[Arm], gone: list[Arm]) -> None:
    """Delete arms of an `if` chain that keeps at least one test."""
    model, needs_if = rewrite.model, False
    for arm in arms:
        if type(arm.head) is not cst.If:
            if arm in gone:
                raise NoFixError("the conditional expression would have to be restructured")
            continue
        start = model.tree.span(arm.head).start
        is_elif = model.source.text.startswith("elif", start)
        if arm in gone:
            rewrite.remove_lines(arm.head, arm.head.body)
        elif needs_if and is_elif:
            rewrite.edit(start, start + len("el"), "")
        needs_if = arm in gone and (needs_if or not is_elif)


def check_configured(model: Model, holder: Holder) -> None:
    """`cfg["device"] if probe else "cpu"` keeps the others from a "cuda" that no fix changes."""
    found = model.picks(model.first_of_chain(holder)) if isinstance(holder, Branching) else []
    for value in (each.value for each in found if not each.literal and each.arm.machines == CUDA):
        read = argument(value, 0) if type(value) is cst.Call and model.callee(value) == "torch.device" else value
        if read and not any(other.literal_in(each) for other, each in model.origins(read)):
            if path := model.file_naming_cuda(read):
                raise NoFixError(f"{globs.relative(path, model.project.root)} would still name CUDA behind the test")
