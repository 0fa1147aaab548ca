"""The tests in a file that decide where data lives, and that therefore have to change together."""

import libcst as cst

from accel_lint.facts.machines import CUDA, device_types
from accel_lint.python.model import (
    CUDA_WORD,
    HALF_PRECISION,
    OTHER_VENDORS,
    PORTABLE,
    Branching,
    Effect,
    Holder,
    Model,
    Tie,
    accelerators_with,
    kinds_picked,
)
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import atoms, last_name

from .followers import holders_of, meets_float64, uses_of
from .origins import cuda_side, is_check, is_probe, is_switch, origins_behind

_MOVING = frozenset({Tie.MOVE, Tie.LITERAL})
_CONVERSIONS = frozenset({"cpu", "get_device", *HALF_PRECISION})
_STREAM_CALLS = ("Stream", "stream", "current_stream", "set_stream")
_TRIGGERS = (r"(?i:cuda)", r"""cpu["']""", r"cpu\s*\(")


@memoized()
def _branches(model: Model) -> list[Branching]:
    offsets = [at for trigger in _TRIGGERS for at in model.offsets_of(trigger)] + model.offsets_left_behind()
    found: list[Branching] = model.tree.nodes_near(offsets, (cst.If, cst.IfExp))
    tests = model.select(cst.Call, CUDA_WORD) + model.select(cst.Comparison, CUDA_WORD)
    asking = (
        each
        for each in (*tests, *model.select(cst.Attribute, "is_cuda"))
        if is_probe(model, each) or is_check(model, each)
    )
    flagged = (holder for each in asking for holder in holders_of(model, each) if isinstance(holder, Branching))
    return sorted({*found, *flagged}, key=model.tree.span)


def _is_in_ladder(model: Model, holder: Branching) -> bool:
    return model.is_device_ladder(model.first_of_chain(holder))


def _places_data(model: Model, holder: Branching) -> bool:
    if (model.may_pick_cpu(holder) and model.is_cuda_or_cpu(model.first_of_chain(holder))) or model.kept_on_cpu(holder):
        return True
    truth = cuda_side(model, holder)
    if truth is None:
        return False
    reached, region = model.condition(holder.test).when(truth), model.region_of(holder, truth)
    if type(holder) is cst.If and (check := model.needless_check(holder)):
        is_reached = bool(model.broken_on(holder))
        return is_reached and check.effect is Effect.SKIPS and model.moves_data(region)
    if not reached.is_probed or _only_refuses(model, holder):
        return False
    if _is_in_ladder(model, holder) and model.first_of_chain(holder) not in ladders_in(model):
        return False
    if model.picks_an_index(holder):
        return True
    sites = model.sites_in(region)
    if not sites:
        return model.moves_data(region)
    return any(model.is_placing(site) and model.hazard_targets(site.node) for site in sites)


def _only_refuses(model: Model, holder: Branching) -> bool:
    return type(holder) is cst.If and model.exit_of(holder.body) == "refuses"


@memoized()
def tests_in(model: Model) -> list[Branching]:
    """The tests that keep data on the CPU wherever there is no CUDA."""
    placing = (each for each in _branches(model) if _places_data(model, each))
    return [each for each in placing if model.broken_on(each) or model.is_only_probed(each)]


@memoized()
def followers_in(model: Model) -> list[Branching]:
    """Tests that move more data. They are no findings, as they were right while the device was CUDA or the CPU."""
    return [each for each in _branches(model) if _follows(model, each) and model.broken_on(each)]


@memoized()
def entries_in(model: Model) -> list[cst.Call]:
    """The probes that move more data by way of a dictionary."""
    return [each for each in model.select(cst.Call, "is_available") if model.switched_by_entry(each)]


def _follows(model: Model, holder: Branching) -> bool:
    truth = cuda_side(model, holder)
    if truth is None or _only_refuses(model, holder):
        return False
    if kinds_with_branches(model, [model.first_of_chain(holder)]):
        return False
    region = model.region_of(holder, truth)
    sites, reached = model.sites_in(region), model.condition(holder.test).when(truth)
    if not sites and (_converts_data(model, holder) or model.gate_by_agreement(holder)):
        return True
    if reached.is_probed and model.picks_mover(region, model.region_of(holder, not truth)):
        return True
    if any(model.cuda_code_called(each) == "cuda" for each in _calls(model, region, "cuda")):
        return True  # an object's own way to move its data
    if reached.is_probed:
        if _takes_data_for_the_cpus(model, model.region_of(holder, not truth)) and _calls(model, region, "cpu"):
            return True
        return any(site.tie is Tie.MOVE for site in sites) and all(site.tie is not Tie.KERNEL for site in sites)
    tests = [atom for atom, _ in atoms(holder.test) if any(side.is_named for side in model.condition(atom))]
    origins = [origins_behind(model, atom) for atom in tests]
    if not tests or not all(origins):
        return False
    return model.moves_or_places(region) and all(site.tie in PORTABLE for site in sites)


def _converts_data(model: Model, holder: Branching) -> bool:
    """Whether it keeps the rest from a way back to the host, a precision or a device's index that their data needs."""
    gate = model.gate_at(holder)
    if not gate or gate.refuses or gate.obstacle or model.is_reported_otherwise(holder):
        return False
    named = (last_name(each) for root in gate.region for each in model.tree.descendants(root, cst.Attribute))
    return not _CONVERSIONS.isdisjoint(named)


def _calls(model: Model, region: list[cst.CSTNode], name: str) -> list[cst.Call]:
    return [call for each in region for call in model.tree.descendants(each, cst.Call) if last_name(call) == name]


def _takes_data_for_the_cpus(model: Model, region: list[cst.CSTNode]) -> bool:
    return bool(_calls(model, region, "numpy")) and not _calls(model, region, "cpu")


@memoized()
def ladders_in(model: Model) -> list[Branching]:
    """The chains over several vendors that pick a device, or move data to it."""
    heads: list[Branching] = model.tree.nodes_near(
        model.offsets_in(model.tree.root, CUDA_WORD, *OTHER_VENDORS), (cst.If, cst.IfExp)
    )
    firsts = {model.first_of_chain(head) for head in heads if model.may_be_ladder(head)}
    found = (first for first in firsts if _asks_for_cuda(model, first) and _is_placing_ladder(model, first))
    return sorted(found, key=model.tree.span)


def _is_placing_ladder(model: Model, first: Branching) -> bool:
    if model.is_detection_helper(first):
        return False
    if model.is_device_ladder(first) and not model.repeated_calls(first):
        return True
    sites = model.sites_in([node for arm in model.arms_of(first) for node in arm.body])
    ties = {site.tie for site in sites}
    return bool(kinds_with_branches(model, [first]) and ties & _MOVING) and Tie.KERNEL not in ties


def _asks_for_cuda(model: Model, first: Branching) -> bool:
    """Whether a chain asks if CUDA is there or is wanted. One that compares a name has a branch for each on purpose."""
    tests = (atom for arm in model.arms_of(first) if arm.head for atom, _ in atoms(arm.head.test))
    is_asked = any(is_switch(model, atom) or model.condition(atom).if_true.is_probed for atom in tests)
    return is_asked and bool(model.broken_on(first))


def kinds_with_branches(model: Model, chains: list[Branching]) -> list[str]:
    """The other vendors' device types that these chains test for."""
    arms = [arm for first in chains for arm in model.arms_of(first)]
    named = frozenset().union(*(arm.machines for arm in arms if arm.machines.isdisjoint(CUDA))) - {"other"}
    picked = {kind for first in chains for kind in kinds_picked(model.picks(first))}
    tested = {kind for kind, machines in device_types().items() if machines <= named}
    return sorted((tested | picked) - {"cuda", "cpu"})


@memoized()
def kinds_without_streams(model: Model) -> list[str]:
    """MPS, if widening would lead it to streams, which it lacks before torch 2.15. It then stays on the CPU."""
    if "mps" not in model.settings.target or "mps" in accelerators_with("Stream", model.min_torch):
        return []
    nodes: list[cst.BaseExpression] = model.tree.nodes_near(model.offsets_of("tream"), (cst.Attribute, cst.Name))
    streams = (use for each in nodes if (use := model.api_use(each)) and use.name in _STREAM_CALLS)
    # An earlier pass may have respelt the streams, and left the device to this one.
    respelt = (each for each in nodes if type(each) is cst.Attribute and model.generic_member(each) in _STREAM_CALLS)
    is_left_out = any(model.local_reach(each).machines & {"xpu", "mps", "cpu"} == {"xpu"} for each in respelt)
    return ["mps"] if is_left_out or any(model.is_only_probed(use.node) for use in streams) else []


def is_decision(model: Model, holder: Holder) -> bool:
    if not isinstance(holder, Branching):
        return False
    return holder in tests_in(model) or model.first_of_chain(holder) in ladders_in(model)


def choices_in(model: Model) -> list[Branching]:
    return sorted({*ladders_in(model), *(model.first_of_chain(each) for each in tests_in(model))}, key=model.span)


def devices_picked(model: Model) -> list[cst.BaseExpression]:
    """The "cuda", or the index, of each of the file's choices between devices."""
    picked = (each for first in choices_in(model) for each in model.picks(first))
    return [
        each.value
        for each in picked
        if (each.literal.kind == "cuda" if each.literal else model.looks_like_index(each.value))
    ]


@memoized()
def kinds_left_out(model: Model) -> list[str]:
    """Those that stay on the CPU, where the program ran. A port reports what they lack instead."""
    if "mps" in model.settings.target and not model.settings.port:
        if "mps" not in kinds_with_branches(model, ladders_in(model)):
            meets_doubles = any(meets_float64(model, each) for each in devices_picked(model))
            if meets_doubles or _moves_doubles(model) or model.has_modules_beyond_mps():
                return ["mps"]
    return kinds_without_streams(model)


def _moves_doubles(model: Model) -> bool:
    regions = (model.region_of(each, bool(cuda_side(model, each))) for each in (*tests_in(model), *followers_in(model)))
    moves = (each.node for region in regions for each in model.sites_in(region) if each.tie is Tie.MOVE)
    return any(model.is_wide(each) for each in moves)


def _only_follows(model: Model) -> bool:
    """Whether a file has moves that no finding of its own would bring along. A port reports them as gates."""
    is_silent = (not model.sites_in([each.body]) and not model.may_pick_cpu(each) for each in tests_in(model))
    return bool(followers_in(model) or entries_in(model)) or any(is_silent)


@memoized()
def files_following(model: Model) -> set[str]:
    """The other files that move data if a device which this one picks is CUDA, or if the program's data is there."""
    uses = (each for device in devices_picked(model) for each in uses_of(model, device))
    beside = filter(None, map(model.open, () if model.settings.port else model.files_of_program()))
    return {other.source.path for other in beside if _only_follows(other)} | {
        other.source.path
        for other, use in uses
        if other.source.path != model.source.path
        and isinstance(other.tree.parent(use), cst.Comparison | cst.ComparisonTarget)
        and any(other.tree.contains(each.test, use) for each in (*tests_in(other), *followers_in(other)))
    }
