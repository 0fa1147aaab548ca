"""Collapse a choice between devices into one expression."""

import libcst as cst

from accel_lint.python import ladders
from accel_lint.python.conditions import outcomes
from accel_lint.python.devices import through_torch_device
from accel_lint.python.ladders import Arm, Branching, Picked
from accel_lint.python.module import Module
from accel_lint.python.proof import CUDA, PROBE
from accel_lint.python.syntax import atoms, last_name
from accel_lint.rule import NoFixError

from . import layout
from .device_expression import device_object, device_string
from .rewrite import Rewrite

_OUTSIDE_ACCELERATOR_API = ("xla", "neuron")


def is_pure_probe(module: Module, arm: Arm) -> bool:
    """Whether an arm's test asks only if its backend is there."""
    if arm.head is None:
        return False
    if arm.machines == CUDA:
        return outcomes(module, arm.head.test) == PROBE
    tests = (atom for atom, negated in atoms(arm.head.test) if not negated)
    names = [last_name(atom.left if type(atom) is cst.Comparison else atom) for atom in tests]
    is_probing = all(name in ("hasattr", "getattr", "is_built") or "available" in name for name in names)
    return bool(arm.machines) and is_probing and len(names) == len(list(atoms(arm.head.test)))


def is_droppable(module: Module, picked: Picked, cuda: Picked) -> bool:
    """Whether the generic form of the CUDA arm does all that another vendor's arm does."""
    literal = picked.literal
    if not literal or literal.kind in _OUTSIDE_ACCELERATOR_API or len(picked.arm.body) != 1:
        return False
    same_form = module.tree.code(picked.value).replace(literal.kind, "cuda") == module.tree.code(cuda.value)
    is_first_device = cuda.literal is not None and {literal.ordinal, cuda.literal.ordinal} <= {None, "0"}
    return is_pure_probe(module, picked.arm) and (
        same_form or (is_first_device and type(picked.value) is type(cuda.value))
    )


def rewrite_whole(rewrite: Rewrite, head: Branching) -> bool:
    """Replace a chain that does nothing but pick the best device. False if it has to keep its branches."""
    module, first = rewrite.module, ladders.first_of_chain(rewrite.module, head)
    found, arms = ladders.picks(module, first), ladders.arms_of(module, first)
    by_kind = {each.literal.kind: each for each in found if each.literal}
    cuda, cpu = by_kind.pop("cuda", None), by_kind.pop("cpu", None)
    if not cuda or not cpu or not cuda.literal or len(found) != len(arms) or len(found) != len(by_kind) + 2:
        return False
    is_reversed = len(arms) == 2 and cpu.arm.head is not None and outcomes(module, cpu.arm.head.test) == PROBE.negated()
    is_plain = (is_reversed or (is_pure_probe(module, cuda.arm) and not cpu.arm.head)) and all(
        len(arm.body) == 1 for arm in arms
    )
    is_object = type(cuda.value) is cst.Call
    if (
        not is_plain
        or cuda.literal.ordinal == ""
        or is_object != (type(cpu.value) is cst.Call)
        or (type(cuda.value) is cst.Call and len(cuda.value.args) > 1)
    ):
        return False
    if not all(is_droppable(module, each, cuda) for each in by_kind.values()):
        return False
    index = cuda.literal.ordinal
    if type(first) is cst.IfExp:
        wrapper = through_torch_device(module, first)
        whole = wrapper if type(wrapper) is cst.Call and len(wrapper.args) == 1 else first
        is_object = is_object or whole is not first
        code = (
            device_object(rewrite, first, index, replaces=whole) if is_object else device_string(rewrite, first, index)
        )
        rewrite.replace(whole, code)
    else:
        start, end = layout.whole_lines(module, first, arms[-1].body[0])
        if "#" in module.source.text[start:end]:
            return False
        value = (
            device_object(rewrite, first, index, replaces=cuda.value)
            if is_object
            else device_string(rewrite, first, index)
        )
        statement = module.source.text[
            module.tree.span(cuda.arm.body[0]).start : module.tree.span(cuda.value, True).start
        ]
        rewrite.release(first)
        rewrite.edit(module.tree.span(first).start, end, statement + value)
    rewrite.unsafe()
    rewrite.done.update(each.literal.node for each in found if each.literal)
    return True


def remove_arms(rewrite: Rewrite, arms: list[Arm], gone: list[Arm]) -> None:
    """Delete arms of an `if` chain that keeps at least one test."""
    module, promote = rewrite.module, False
    for arm in arms:
        head = arm.head
        if head is not None and type(head) is not cst.If:
            if arm in gone:
                raise NoFixError("the conditional expression would have to be restructured")
        elif head is not None and type(head) is cst.If:
            start = module.tree.span(head).start
            is_elif = module.source.text.startswith("elif", start)
            if arm in gone:
                rewrite.remove_lines(head, head.body)
                promote = (promote and is_elif) or not is_elif
            elif promote and is_elif:
                rewrite.edit(start, start + len("el"), "")
                promote = False
            else:
                promote = False
