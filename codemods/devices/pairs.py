"""Calls that are halves of one change, and copies that only CUDA finishes in time."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.project.packages import is_test_path
from accel_lint.python.model import ApiUse, Model
from accel_lint.python.syntax.nodes import argument, is_constant, last_name, shape
from accel_lint.rule import NoFixError

DECIDES_NON_BLOCKING = "it decides `non_blocking`, with which MPS gives wrong values where CUDA does not"
_SAVES, _RESTORES = "get_rng_state", "set_rng_state"


def _uses(model: Model, name: str) -> list[ApiUse]:
    near: list[cst.BaseExpression] = model.tree.nodes_near(model.offsets_of(name), (cst.Attribute, cst.Name))
    found = filter(None, map(model.api_use, model.tree.in_order(near)))
    return [each for each in found if each.vendor == "cuda" and each.name.startswith(name) and each.call]


def other_halves(model: Model, use: ApiUse) -> Iterator[tuple[Model, cst.BaseExpression]]:
    """Random state is restored where it was saved: in this file, or else in any."""
    if not use.name.startswith((_SAVES, _RESTORES)):
        return
    wanted = _RESTORES if use.name.startswith(_SAVES) else _SAVES
    paths = [] if _uses(model, wanted) else model.project.files_with(use.name.replace(use.name[:3], wanted[:3], 1))
    others = (model.open(path) for path in paths if not is_test_path(model.project, path))
    for other in (model, *(each for each in others if each and each is not model and _uses(each, wanted))):
        yield from ((other, each.node) for name in (_SAVES, _RESTORES) for each in _uses(other, name))


def peaks_read(model: Model, use: ApiUse) -> Iterator[cst.BaseExpression]:
    """What a function or class reads after a reset. Left alone, that would give 0 where the reset used to raise."""
    scope = model.tree.enclosing(use.node, cst.ClassDef) or model.function_of(use.node) or model.tree.root
    for each in _uses(model, "max_memory_") if use.name.startswith("reset_") else ():
        if model.tree.contains(scope, each.node) and model.broken_on(each.node) and not model.is_only_probed(each.node):
            yield each.node


def is_non_blocking(model: Model, value: cst.BaseExpression) -> bool:
    passed = model.passed_to(value)
    return passed is not None and last_name(passed[1].keyword) == "non_blocking"


def is_behind_itself(model: Model, flag: cst.BaseExpression) -> bool:
    """As in `if fast: x.copy_(y, non_blocking=fast)`, where the flag is about the copy and not about the device."""
    tests = (holder.test for holder, truth in model.tests_around(flag) if truth)
    return any(shape(each) == shape(flag) for each in tests)


def check_non_blocking(model: Model, test: cst.BaseExpression, through_variables: bool) -> None:
    found = model.forward(test, Model.through_logic)
    if (through_variables or not found.holders) and any(is_non_blocking(model, each) for each in found.uses):
        raise NoFixError(DECIDES_NON_BLOCKING)


def check_copies(model: Model, region: list[cst.CSTNode]) -> None:
    """CUDA finishes a copy to pageable memory whatever is asked. MPS does so only at a wait."""
    for line in (each for root in region for each in model.tree.descendants(root, cst.Assign)):
        if is_constant(line.value, "True"):
            check_non_blocking(model, line.value, through_variables=True)
    calls = (each for root in region for each in model.tree.descendants(root, cst.Call))
    for call in calls if "mps" in model.settings.target else ():
        flag, place = argument(call, None, "non_blocking"), model.literal_in(argument(call, 0, "device"))
        may_go_to_host = last_name(call) == "copy_" or (last_name(call) == "to" and place and place.kind == "cpu")
        if flag and may_go_to_host and not is_constant(flag, "False"):
            waits = model.select(cst.Call, "synchronize", scope=model.function_of(call))
            if not any(last_name(each) == "synchronize" and model.span(each) > model.span(call) for each in waits):
                raise NoFixError("a copy with `non_blocking` is behind it, which MPS would not finish in time")
