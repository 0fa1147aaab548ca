"""From who gets to a piece of code, to the targets that are reported. What is deliberate is all in `decide`."""

from functools import partial
from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import EVERY_TARGET, NOT_CUDA
from accel_lint.facts.machines import CPU, CUDA, NVIDIA
from accel_lint.project.packages import is_test_path
from accel_lint.python.devices import effects, ladders
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.demands import has_use_for_demand
from accel_lint.python.devices.gating.attempts import is_only_tried
from accel_lint.python.devices.gating.gates import waiting_at
from accel_lint.python.devices.implicit_devices import ImplicitDevice
from accel_lint.python.devices.sites import Tie, ties_beside
from accel_lint.python.guards.conditions import plain_condition
from accel_lint.python.guards.context import guarding_tests, reach, reach_in_file
from accel_lint.python.guards.reachability import Evidence, Fate, Reach
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module

MISSED_BY = NOT_CUDA - {"cpu"}
_NEEDS_CUDA = frozenset({Tie.CUDA_ONLY, Tie.KERNEL})


class Verdict(NamedTuple):
    fails_on: frozenset[str] = frozenset()
    """The targets that get there by accident."""
    is_only_probed: bool = False
    """Whether other backends are kept away by nothing but a test of whether CUDA is there."""


def decide(reached: Reach, works_on: frozenset[str], is_port: bool = False) -> Verdict:
    excuses = {Evidence.OWN, Evidence.AFTER_GENERIC}
    if not is_port:  # to the hook, the last `else` after other vendors is CUDA's
        excuses.add(Evidence.AFTER_VENDOR)
        excuses |= {Evidence.AFTER_ROCM} if works_on != NVIDIA else set()  # it proves a CUDA build, not an NVIDIA GPU
    # Other vendors' plugins can stand in for `torch.cuda`, but nothing does on MPS.
    if reached.machines.isdisjoint(works_on) and not (reached.machines == {"mps"} and works_on == CUDA):
        excuses |= {Evidence.NAMED, Evidence.DEMANDED}  # it was written for this backend, and for no other
    by_accident = {machine for machine, facts in reached.by_machine.items() if excuses.isdisjoint(facts)}
    is_bare = reached.is_probed and reached.machines == CUDA and Evidence.AFTER_GENERIC not in reached.known
    return Verdict(EVERY_TARGET & by_accident - works_on, is_bare)


def _heeded(module: Module, node: cst.CSTNode) -> Reach:
    """A program's demand for CUDA is no reason for the library that it calls to be tied to it."""
    whole, project = reach(module, node), module.project
    refusals = {each.path for each in whole.turns if each.fate is Fate.REFUSED} - {module.source.path}
    is_behind_gate = not whole.is_named and not all(is_test_path(project, path) for path in refusals)
    return reach_in_file(module, node) if is_behind_gate else whole


@memoized(Verdict())
def verdict(module: Module, node: cst.CSTNode, works_on: frozenset[str] = CUDA) -> Verdict:
    """For code that works only on `works_on`. A port reports at least what the hook does."""
    stopped = _stopped_in_port(module, node, works_on) if module.settings.port else None
    return Verdict(stopped) if stopped else _by_accident(module, node, works_on)


def _by_accident(module: Module, node: cst.CSTNode, works_on: frozenset[str]) -> Verdict:
    """Each step can only excuse, so the cheap ones come first."""
    for gets_here in (partial(reach_in_file, judge=plain_condition), reach_in_file, _heeded):
        if not any(found := decide(reached := gets_here(module, node), works_on)):
            return found
    if found.fails_on and is_only_tried(module, node):
        return Verdict()
    if (having := effects.machines_with_instance(module, node)) <= CUDA:
        return Verdict(found.fails_on & having)
    return found._replace(is_only_probed=False) if reached.is_demanded and has_use_for_demand(module, node) else found


def _stopped_in_port(module: Module, node: cst.CSTNode, works_on: frozenset[str]) -> frozenset[str]:
    """Those who get there, and those who will once the gates are open."""
    if not {Evidence.OWN, Evidence.AFTER_GENERIC}.isdisjoint(reach_in_file(module, node).known):
        return frozenset()
    use = api_use(module, node) if isinstance(node, cst.BaseExpression) else None
    if is_only_tried(module, node) and not (use and use.entry.role == "amp"):
        return frozenset()
    reached = reach(module, node)
    waiting = frozenset() if Evidence.OWN in reached.known else waiting_at(module, reached) - works_on
    return decide(reached, works_on, is_port=True).fails_on | waiting


def broken_on(module: Module, node: cst.CSTNode, works_on: frozenset[str] = CUDA) -> frozenset[str]:
    """The targets that can reach code which works only on `works_on`. Empty if the tie is deliberate."""
    return verdict(module, node, works_on).fails_on


def is_only_probed(module: Module, node: cst.CSTNode) -> bool:
    return verdict(module, node, CUDA).is_only_probed


def hazard_targets(module: Module, node: cst.CSTNode, serves: frozenset[Tie] = _NEEDS_CUDA) -> frozenset[str]:
    """The targets that fail at portable code, or that silently miss it behind a bare availability test.

    They do not miss it if it stands beside the ties in `serves`, or if they have a branch.
    For a runtime call that branch has to make the same call, which `is_done_for_others` tells.
    """
    targets, is_missed = verdict(module, node, CUDA)
    is_call = isinstance(node, cst.BaseExpression) and api_use(module, node) is not None
    if is_missed and (is_call or not _others_have_a_branch(module, node)):
        targets = frozenset() if serves and serves & ties_beside(module, node) else MISSED_BY
        targets -= set() if is_call else _served_later(module, node)
    if not targets or not isinstance(node, cst.BaseExpression):
        return targets
    return frozenset() if ladders.is_part_of_chain(module, node) or _is_immaterial(module, node) else targets


def _is_immaterial(module: Module, node: cst.BaseExpression) -> bool:
    """What nobody would change. None of it raises on a target, and a port reports it all the same."""
    if module.settings.port:
        return False
    if effects.is_enabled_for_cuda_alone(module, node) or effects.is_unused_default(module, node):
        return True
    if effects.is_asked_for_by_flag(module, node):
        return True
    is_skipped = is_only_probed(module, node)
    if effects.is_count_for_cuda(module, node) or (is_skipped and effects.is_count_for_text(module, node)):
        return True
    is_harmless = effects.does_nothing_elsewhere(module, node) or (is_skipped and effects.is_wait(module, node))
    return is_harmless and effects.is_beside_native_code(module, node)


def implicit_targets(module: Module, found: ImplicitDevice) -> frozenset[str]:
    """Those that a call leaves out by its default of CUDA, unless another branch makes it for them."""
    targets = broken_on(module, found.call) & found.targets
    return frozenset() if targets and effects.is_asked_by_type_too(module, found) else targets


def _served_later(module: Module, node: cst.CSTNode) -> set[str]:
    heads = ((other, each) for other, each in guarding_tests(module, node) if isinstance(each, ladders.Branching))
    return {kind for each in heads for kind, _ in ladders.later_branches(*each)}


def _others_have_a_branch(module: Module, node: cst.CSTNode) -> bool:
    heads = ((other, each) for other, each in guarding_tests(module, node) if isinstance(each, ladders.Branching))
    arms = (arm for other, head in heads for arm in ladders.arms_of(other, ladders.first_of_chain(other, head)))
    return any(arm.machines and arm.machines.isdisjoint(CUDA | CPU) for arm in arms)


def consequence(module: Module, node: cst.CSTNode, failure: str) -> str:
    if module.settings.port and reach(module, node).within(CUDA):
        return "stands behind a test for CUDA that keeps other accelerators out"
    if not is_only_probed(module, node):
        return failure
    if reach(module, node).is_demanded:
        return "stands behind a demand for CUDA that nothing here needs, and that turns other accelerators away"
    return "is skipped on other accelerators"
