"""The tests in a file that decide where data lives, and that therefore have to change together."""

import libcst as cst

from accel_lint.python.devices import device_checks, ladders
from accel_lint.python.devices.cuda_api import CUDA_WORD, api_use
from accel_lint.python.devices.ladders import Branching
from accel_lint.python.devices.sites import PORTABLE, Site, Tie, moves_data, region_of, sites_in
from accel_lint.python.devices.verdicts import hazard_targets
from accel_lint.python.guards import guards, reach
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.proof import CUDA, device_types
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import atoms

from .origins import is_switch, origins_behind
from .widening import Holder, cuda_side

_MOVING = frozenset({Tie.MOVE, Tie.LITERAL})
_STREAM_CALLS = ("Stream", "stream", "current_stream", "set_stream")
_TRIGGERS = (r"(?i:cuda)", r"""cpu["']""", r"\.cpu\(")


@memoized()
def _branches(module: Module) -> list[Branching]:
    offsets = [at for trigger in _TRIGGERS for at in module.offsets_of(trigger)]
    found: list[Branching] = module.tree.nodes_near(offsets, (cst.If, cst.IfExp))
    return sorted(found, key=module.tree.span)


def _is_placing(module: Module, site: Site) -> bool:
    if site.tie is not Tie.API:
        return site.tie in (Tie.MOVE, Tie.LITERAL, Tie.BACKEND)
    use = api_use(module, site.node)
    return use is None or use.entry.role == "tensor-type" or use.name == "set_device"


def _is_in_ladder(module: Module, holder: Branching) -> bool:
    return ladders.is_device_ladder(module, ladders.first_of_chain(module, holder))


def _places_data(module: Module, holder: Branching) -> bool:
    if ladders.may_pick_cpu(module, holder) and ladders.is_cuda_or_cpu(module, ladders.first_of_chain(module, holder)):
        return True
    truth = cuda_side(module, holder)
    if truth is None:
        return False
    proof, region = outcomes(module, holder.test).when(truth), region_of(module, holder, truth)
    if type(holder) is cst.If and (check := device_checks.needless_check(module, holder)):
        is_reached = bool(reach.broken_on(module, holder))
        return is_reached and check.effect is device_checks.Effect.SKIPS and moves_data(module, region)
    if not proof.probed or proof.chosen or _only_refuses(module, holder):
        return False
    if _is_in_ladder(module, holder) and ladders.first_of_chain(module, holder) not in ladders_in(module):
        return False
    sites = sites_in(module, region)
    if not sites:
        return moves_data(module, region)
    return any(_is_placing(module, site) and hazard_targets(module, site.node) for site in sites)


def _only_refuses(module: Module, holder: Branching) -> bool:
    return type(holder) is cst.If and guards.exit_of(module, holder.body) == "refuses"


@memoized()
def tests_in(module: Module) -> list[Branching]:
    """The tests that keep data on the CPU wherever there is no CUDA."""
    placing = (each for each in _branches(module) if _places_data(module, each))
    return [each for each in placing if reach.broken_on(module, each) or reach.is_only_probed(module, each)]


def followers_in(module: Module) -> list[Branching]:
    """Tests that move more data. They are no findings, as they were right while the device was CUDA or the CPU."""
    return [each for each in _branches(module) if _follows(module, each) and reach.broken_on(module, each)]


def _follows(module: Module, holder: Branching) -> bool:
    truth = cuda_side(module, holder)
    if truth is None or _only_refuses(module, holder):
        return False
    if kinds_with_branches(module, [ladders.first_of_chain(module, holder)]):
        return False
    region = region_of(module, holder, truth)
    sites, proof = sites_in(module, region), outcomes(module, holder.test).when(truth)
    if proof.probed and not proof.chosen:
        return any(site.tie is Tie.MOVE for site in sites) and all(site.tie is not Tie.KERNEL for site in sites)
    tests = [atom for atom, _ in atoms(holder.test) if any(side.chosen for side in outcomes(module, atom))]
    origins = [origins_behind(module, atom) for atom in tests]
    if not tests or not all(origins):
        return False
    comes_back = any(".cpu()" in module.tree.code(each) for each in region)
    is_placing = comes_back or any(_is_placing(module, site) for site in sites)
    return is_placing and all(site.tie in PORTABLE for site in sites)


@memoized()
def ladders_in(module: Module) -> list[Branching]:
    """The chains over several vendors that pick a device, or move data to it."""
    heads: list[Branching] = module.tree.nodes_near(module.offsets_of(CUDA_WORD), (cst.If, cst.IfExp))
    firsts = {ladders.first_of_chain(module, head) for head in heads if ladders.may_be_ladder(module, head)}
    found = (first for first in firsts if _asks_for_cuda(module, first) and _is_placing_ladder(module, first))
    return sorted(found, key=module.tree.span)


def _is_placing_ladder(module: Module, first: Branching) -> bool:
    if ladders.is_detection_helper(module, first):
        return False
    if ladders.is_device_ladder(module, first) and not ladders.repeated_calls(module, first):
        return True
    sites = sites_in(module, [node for arm in ladders.arms_of(module, first) for node in arm.body])
    ties = {site.tie for site in sites}
    return bool(kinds_with_branches(module, [first]) and ties & _MOVING) and Tie.KERNEL not in ties


def _asks_for_cuda(module: Module, first: Branching) -> bool:
    """Whether a chain asks if CUDA is there or is wanted. One that compares a name has a branch for each on purpose."""
    tests = (atom for arm in ladders.arms_of(module, first) if arm.head for atom, _ in atoms(arm.head.test))
    is_asked = any(is_switch(module, atom) or outcomes(module, atom).if_true.probed for atom in tests)
    return is_asked and bool(reach.broken_on(module, first))


def kinds_with_branches(module: Module, chains: list[Branching]) -> list[str]:
    """The other vendors' device types that these chains test for."""
    arms = [arm for first in chains for arm in ladders.arms_of(module, first)]
    named = frozenset().union(*(arm.machines for arm in arms if arm.machines.isdisjoint(CUDA))) - {"other"}
    picked = {kind for first in chains for kind in ladders.kinds_picked(ladders.picks(module, first))}
    tested = {kind for kind, machines in device_types().items() if machines <= named}
    return sorted((tested | picked) - {"cuda", "cpu"})


@memoized()
def kinds_without_streams(module: Module) -> list[str]:
    """MPS, if widening would lead it to streams, which it lacks before torch 2.15. It then stays on the CPU."""
    if "mps" not in module.settings.target or module.project.min_torch >= (2, 15):
        return []
    nodes: list[cst.BaseExpression] = module.tree.nodes_near(module.offsets_of("tream"), (cst.Attribute, cst.Name))
    streams = (use for each in nodes if (use := api_use(module, each)) and use.name in _STREAM_CALLS)
    return ["mps"] if any(reach.is_only_probed(module, use.node) for use in streams) else []


def is_decision(module: Module, holder: Holder) -> bool:
    if not isinstance(holder, Branching):
        return False
    return holder in tests_in(module) or ladders.first_of_chain(module, holder) in ladders_in(module)
