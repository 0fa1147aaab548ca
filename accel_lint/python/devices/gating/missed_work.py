"""Whether those who fail a test for CUDA miss work that they need, or only a fast path."""

import libcst as cst

from accel_lint.facts.conventions import backend_words, says
from accel_lint.facts.machines import ACCELERATORS, device_types
from accel_lint.facts.tables import table
from accel_lint.project import graph
from accel_lint.python.devices import ladders
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.gating.on_cpu import is_always_cpu, names_cpu
from accel_lint.python.devices.gating.picked_movers import picks_mover
from accel_lint.python.devices.gating.selection import (
    Code,
    calls_in,
    only_probes,
    other_branch,
    telling_atoms,
    with_branches,
)
from accel_lint.python.devices.gating.switches import sets_options
from accel_lint.python.devices.kernels import kernels_named
from accel_lint.python.devices.naming.checkpoints import is_unmapped_load, may_load_on_cpu
from accel_lint.python.devices.naming.literals import device_literal, holds_device, literal_in
from accel_lint.python.devices.naming.positions import Place, place_of
from accel_lint.python.devices.sites import (
    PORTABLE,
    Tie,
    is_done_for_others,
    is_in_cuda_remark,
    is_placing,
    is_seeded_anyway,
    moves_or_places,
    sites_in,
)
from accel_lint.python.guards.branches import (
    Holder,
    chain_of,
    exit_of,
    handler_for,
    tests_around,
)
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.reachability import PROBE, Condition, on
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import library_given
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    STRINGS,
    argument,
    atoms,
    dotted,
    elements,
    integer,
    is_constant,
    last_name,
    receiver,
    shape,
    string,
    string_start,
)

HALF_PRECISION = ("half", "bfloat16", "float16")
_GENERIC_RUNTIME = ("torch.accelerator.", "torch.get_device_module()", "torch.amp.", "torch.autocast")
_JOINS_RANKS = (".DistributedDataParallel", ".get_rank", ".get_world_size", ".all_reduce", ".barrier")
_BUFFERS = ("torch.empty", "torch.zeros")
_DEVICE_WORDS = frozenset({"gpu", "nvidia", "nccl", "rocm", "hip", *device_types()})
_PUTS_DATA = (Place.TENSOR, Place.DEVICE, Place.LOAD)


def names_half_precision(module: Module, code: Code) -> bool:
    named = (each for root in code for each in module.tree.descendants(root, cst.Attribute))
    return any(each.attr.value in HALF_PRECISION for each in named)


def goes_without(module: Module, holder: Holder, region: Code, other: Code) -> bool:
    """Whether those in the other branch miss a move, a wait, a seed or half precision."""
    if isinstance(holder, ladders.Branching):
        first = ladders.first_of_chain(module, holder)
        if ladders.is_detection_helper(module, first):
            return False
        if ladders.is_cuda_or_cpu(module, first):
            return True
        other = _for_the_rest(module, other)
        if _is_dispatch(module, holder, other):
            return False
    if [*map(string, region)] == ["gpu"]:
        return False  # a library's name for its accelerator, which a wider test would not make any other's
    if other and all(type(each) is cst.Attribute and last_name(each) in HALF_PRECISION for each in (*region, *other)):
        # Each has the kind that suits it, unless data is cast on its way to a model that has CUDA's.
        move = flow.passed_to(module, holder)
        return move is not None and any(place_of(module, each.value) is Place.TENSOR for each in move[0].args)
    if type(holder) is cst.IfExp and shape(holder.body) == shape(holder.orelse):
        return False
    if _starts_group(module, region) and not _starts_group(module, other) and _has_probe(module, holder.test):
        return True
    if _is_beside_switch(module, holder.test) or picks_an_index(module, holder) or _hides_index(module, region, other):
        return True
    if _leaves_unset(module, holder) or _denies_the_rest(module, holder) or _gives_no_place(module, holder, other):
        return True
    if _makes_group_for_cpu(module, region) and not _makes_group_for_cpu(module, other):
        return True
    needs = (_is_distributed, _seeds_generator)
    if any(does(module, region) and not does(module, other) for does in needs) and only_probes(module, holder):
        return True
    if _unwraps_by_count(module, holder, region, other):
        return True
    if misses_wrapper(module, holder, region, other) or _uses_unmoved(module, region, other):
        return True
    if only_probes(module, holder) and picks_mover(module, region, other):
        return True
    if _uses_any_device(module, other) or _loads_as_saved(module, region):
        return False
    sites = [
        each
        for each in sites_in(module, region)
        if each.tie not in PORTABLE or not is_in_cuda_remark(module, each.node)
    ]
    if not sites and _asks_for_any_gpu(holder.test):
        return False
    if any(is_placing(module, site) for site in sites) or names_cpu(module, other) or _adds_index(module, region):
        return True
    has_own_way = any(not says("remark", last_name(call)) and not _fills_in(call) for call in calls_in(module, other))
    if _misses_conversion(module, holder.test, region, other, has_own_way):
        return True
    if sets_options(module, region + other) and not any(kernels_named(module, region)):  # else they are the kernel's
        return True
    uses = [use for site in sites if (use := api_use(module, site.node)) and site.tie is Tie.API]
    missed = (use for use in uses if not is_done_for_others(module, holder, use.name))
    roles = {use.entry.role for use in missed if not is_seeded_anyway(module, use)}
    if all(site.tie in PORTABLE for site in sites) and "query" in roles:
        return True
    return "amp" in roles or ("work" in roles and not has_own_way)


def _uses_unmoved(module: Module, region: Code, other: Code) -> bool:
    """Whether the other branch hands data on its device to a network that only CUDA's branch moves."""

    def moved_in(code: Code) -> set[str]:
        moves = (each for each in calls_in(module, code) if last_name(each) in ("cuda", "to"))
        return {dotted(receiver(each)) or "" for each in moves if not _is_cast(module, each)} - {""}

    behind = moved_in(region) - moved_in(other) if other else set()
    return any(dotted(each.func) in behind for each in calls_in(module, other)) and _uses_any_device(module, other)


def _fills_in(call: cst.Call) -> bool:
    """As `peaks.append(0)`."""
    return last_name(call) == "append" and all(isinstance(each.value, cst.BaseNumber) for each in call.args)


def leaves_no_branch(module: Module, holder: Holder) -> bool:
    """Whether a chain has a branch for CUDA, one for the CPU, and nothing, an error or a plain no for the rest."""
    if type(holder) is not cst.If:
        return False
    if _denies_the_rest(module, holder):
        return True
    links = [*chain_of(cst.ensure_type(ladders.first_of_chain(module, holder), cst.If))]
    rest = links[-1].orelse
    return _is_cuda_and_cpu(module, links) and (rest is None or exit_of(module, rest.body) == "refuses")


def _is_cuda_and_cpu(module: Module, links: list[cst.If]) -> bool:
    literals = (literal_in(module, each) for link in links for each in module.tree.descendants(link.test, *STRINGS))
    return len(links) == 2 and {each.kind for each in literals if each} == {"cuda", "cpu"}


def _denies_the_rest(module: Module, holder: Holder) -> bool:
    """As a function that answers for the CPU, answers for CUDA, and ends in `return False`.

    Three constants are a table of what each can do, whose last entry is meant.
    """
    function = scopes.function_of(module, holder)
    results = flow.returns(module, function) if type(function) is cst.FunctionDef else []
    if len(results) != 3 or not is_constant(results[-1].value, "False"):
        return False
    if all(is_constant(each.value) for each in results):
        return False
    links = [module.tree.enclosing(each, cst.If) for each in results[:2]]
    return holder in links and _is_cuda_and_cpu(module, [*filter(None, links)])


def _leaves_unset(module: Module, holder: Holder) -> bool:
    """Whether those with no branch go on to read a variable that only the branches set."""
    if not isinstance(holder, cst.If) or not leaves_no_branch(module, holder):
        return False
    first = ladders.first_of_chain(module, holder)
    targets = (each.target for each in module.tree.descendants(holder.body, cst.AssignTarget))
    reads = (read for each in targets if type(each) is cst.Name for read in scopes.reads(module, each))
    later = (each for each in reads if not module.tree.contains(first, each))
    return any(all(module.tree.contains(first, one.target) for one in scopes.reaching(module, each)) for each in later)


def _gives_no_place(module: Module, holder: Holder, other: Code) -> bool:
    """As `device_map="auto" if torch.cuda.is_available() else None`, which leaves the rest on the CPU."""
    if type(holder) is not cst.IfExp or not other or not is_constant(other[0], "None"):
        return False
    if not string(holder.body) and not string(holder.orelse):
        return False  # a device that is handed on only if it is CUDA's may be taken for one
    return any(place_of(module, each) in (Place.ARGUMENT, Place.TENSOR) for each in flow.forward(module, holder).uses)


def _is_distributed(module: Module, code: Code) -> bool:
    names = (callee(module, each) for each in calls_in(module, code))
    return any(each.startswith("torch.") and each.endswith(_JOINS_RANKS) for each in names)


def misses_wrapper(module: Module, holder: Holder, region: Code, other: Code) -> bool:
    """One that joins the ranks, or one that moves the inputs. Behind a count, a single device does without that."""

    def wrappers(code: Code) -> set[str]:
        names = (callee(module, each).rpartition(".")[2] for each in calls_in(module, code))
        return {each for each in names if "DataParallel" in each}

    if not (missed := wrappers(region) - wrappers(other)):
        return False
    is_counted = "device_count" in flow.public_names(module, holder.test)
    if "DistributedDataParallel" in missed:
        return only_probes(module, holder) or (is_counted and len([*atoms(holder.test)]) == 1)
    is_needed = only_probes(module, holder) or _is_always_unwrapped(module, holder, region)
    return is_needed and not is_counted and not wrappers(other)


def _unwraps_by_count(module: Module, holder: Holder, region: Code, other: Code) -> bool:
    """As `net.module.f() if device_count() > 1 else net.f()`, where a library wraps on any kind of accelerator."""
    if not other or "device_count" not in flow.public_names(module, holder.test):
        return False
    unwraps = _named(module, region, "module") and not _named(module, other, "module")
    return bool(unwraps) and any(graph.is_imported(module.project, each) for each in table("libraries")["wraps-models"])


def _is_always_unwrapped(module: Module, holder: Holder, region: Code) -> bool:
    """Whether the code after a test takes the `.module` of what only its branch wraps, and does not ask first."""
    wrapping = (each for each in calls_in(module, region) if callee(module, each).endswith(".DataParallel"))
    members = (module.tree.parent(use) for each in wrapping for use in flow.forward(module, each, None, False).uses)
    around = {*tests_around(module, holder)}
    return any(
        type(each) is cst.Attribute
        and each.attr.value == "module"
        and {*tests_around(module, each)} <= around
        and scopes.function_of(module, each) is scopes.function_of(module, holder)
        and not handler_for(module, each, frozenset({"AttributeError"}))
        for each in members
    )


def _seeds_generator(module: Module, code: Code) -> bool:
    """One of the program's own, which `torch.manual_seed` does not reach."""
    seeding = (each for each in calls_in(module, code) if last_name(each) == "manual_seed")
    return any(not callee(module, each) for each in seeding)


def _starts_group(module: Module, code: Code) -> bool:
    return any(callee(module, each) == "torch.distributed.init_process_group" for each in calls_in(module, code))


def _has_probe(module: Module, test: cst.BaseExpression) -> bool:
    return any(condition(module, atom) == PROBE for atom, _ in atoms(test))


def _asks_for_any_gpu(test: cst.BaseExpression) -> bool:
    """As `where == "gpu"`. That is no device's type, so the user of any accelerator can say it."""
    return type(test) is cst.Comparison and string(test.comparisons[0].comparator) == "gpu"


def _adds_index(module: Module, region: Code) -> bool:
    """As `device += f":{rank}"`, without which all ranks share one device."""
    added = (each for root in region for each in module.tree.descendants(root, cst.AugAssign))
    return any(string_start(each.value) == ":" and holds_device(module, each.target) for each in added)


def _makes_group_for_cpu(module: Module, code: Code) -> bool:
    """No accelerator's backend takes tensors on the CPU, so each needs the gloo group that nccl gets."""
    groups = (each for each in calls_in(module, code) if callee(module, each) == "torch.distributed.new_group")
    return any(string(argument(each, 2, "backend")) == "gloo" for each in groups)


def _misses_conversion(module: Module, test: cst.BaseExpression, region: Code, other: Code, has_own_way: bool) -> bool:
    """Whether the rest need the moves and half precision of code that does not name CUDA."""
    if _named(module, region, "cpu") - _named(module, other, "cpu"):
        return True
    # If a test asks for more, data on CUDA may go the other way too. So that way serves data on any device.
    asks_for_more = [*atoms(test)] != [*telling_atoms(module, test)]
    if asks_for_more and has_own_way and not any(side.is_probed for side in condition(module, test)):
        return False
    with_buffers = has_own_way or not asks_for_more  # otherwise they are for a kernel that the rest never call
    if not _asks_for_feature(module, test) and _uses_any_device(module, region, with_buffers):
        return True
    return bool(_named(module, region, *HALF_PRECISION) - _named(module, other, *HALF_PRECISION))


def picks_an_index(module: Module, holder: Holder) -> bool:
    """As `0 if torch.cuda.is_available() else -1` or `[0]` else `[]`, if that tells torch alone where data goes."""
    values = (holder.body, holder.orelse) if type(holder) is cst.IfExp else ()
    if type(holder) is not cst.IfExp or not any(map(_is_first_device, values)):
        return False
    if not any(map(_is_no_device, values)):
        return False
    if any(type(each) is cst.List for each in values) and not module.settings.port:
        return False  # those who get a list may demand CUDA, and only a port opens that
    uses = [(other, use) for other, found in destinations(module, holder) for use in found.uses]
    if any(library_given(other, passed[0]) for other, use in uses if (passed := flow.passed_to(other, use))):
        return False
    lines = ((other, [other.tree.statement(use)]) for other, use in uses)
    return any(moves_or_places(*each) for each in lines)


def _hides_index(module: Module, region: Code, other: Code) -> bool:
    """As `x.get_device() if x.is_cuda else -1`, by which data on any other accelerator passes for the CPU's."""

    def results(code: Code) -> list[cst.CSTNode]:
        returns = (each for root in code for each in module.tree.descendants(root, cst.Return))
        return [*code, *(each.value for each in returns if each.value)]

    return "get_device" in map(last_name, results(region)) and any(map(_is_minus_one, results(other)))


def _is_first_device(node: cst.BaseExpression) -> bool:
    is_current = type(node) is cst.Call and last_name(node) == "current_device"
    return is_current or [*map(integer, elements(node) or [node])] == [0]


def _is_no_device(node: cst.BaseExpression) -> bool:
    return _is_minus_one(node) or is_constant(node, "None") or (type(node) is cst.List and not node.elements)


def _is_minus_one(node: cst.CSTNode) -> bool:
    return type(node) is cst.UnaryOperation and integer(node.expression) == 1


def _loads_as_saved(module: Module, region: Code) -> bool:
    """A `map_location` of None suits CUDA alone, which saved the file. Others do well to load it on the CPU."""
    loads = (each for each in calls_in(module, region) if is_unmapped_load(module, each))
    if any(may_load_on_cpu(module, each) for each in loads):
        return not sites_in(module, region) and not _uses_any_device(module, region)
    nones = (each for root in region for each in module.tree.descendants(root, cst.Name) if is_constant(each, "None"))
    return any(place_of(module, use) is Place.LOAD for each in nones for use in flow.forward(module, each).uses)


def _is_dispatch(module: Module, holder: ladders.Branching, rest: Code) -> bool:
    """A test of a backend's name, with arms for others and one for the rest, or one that only respells that name."""
    sides = [side for atom, _ in atoms(holder.test) for side in condition(module, atom)]
    if any(side.is_probed for side in sides) or not any(side.is_named for side in sides):
        return False
    if with_branches(module, holder) and rest and not names_cpu(module, rest):
        return True
    assigned = {dotted(each.target) for each in module.tree.descendants(holder.body, cst.AssignTarget)}
    return type(holder.test) is cst.Comparison and assigned == {dotted(holder.test.left)} and not holder.orelse


def _is_beside_switch(module: Module, test: cst.BaseExpression) -> bool:
    """As `torch.cuda.is_available() and not args.cuda`: the switch now stands for any accelerator."""
    sides = [condition(module, atom) for atom, negated in atoms(test) if negated]
    return _has_probe(module, test) and Condition(on(ACCELERATORS)) in sides


def _for_the_rest(module: Module, other: Code) -> Code:
    """Without the arms that are for one vendor."""
    head = other[0] if other else None
    if isinstance(head, ladders.Branching) and "other" not in condition(module, head.test).if_true.machines:
        return _for_the_rest(module, other_branch(module, head, True))
    return other


def _asks_for_feature(module: Module, test: cst.BaseExpression) -> bool:
    """As for a stream, a CUDA graph or one of NVIDIA's libraries, and not for a device."""
    sides = ((atom, condition(module, atom).when(not negated)) for atom, negated in telling_atoms(module, test))
    said = [flow.public_names(module, atom) for atom, side in sides if not side.is_probed]
    features = (word for names in said for name in names for word in backend_words(name))
    return any(says("stream", *names[-1:]) for names in said) or any(word not in _DEVICE_WORDS for word in features)


def _uses_any_device(module: Module, code: Code, with_buffers: bool = True) -> bool:
    """Whether code puts data on a device that it does not spell out, or calls the generic runtime."""
    for call in (each for each in calls_in(module, code) if not _feeds_cuda_alone(module, each)):
        is_idle = last_name(call) == "is_available" or is_constant(argument(call, None, "enabled"), "False")
        if callee(module, call).startswith(_GENERIC_RUNTIME) and not is_idle:
            return True
        given = (each.value for each in call.args if place_of(module, each.value) in _PUTS_DATA)
        given = (each for each in given if not is_always_cpu(module, each))
        spelt = (module.tree.descendants(each, cst.SimpleString, cst.FormattedString) for each in given)
        is_passed_over = not with_buffers and callee(module, call).startswith(_BUFFERS)
        is_open = any(not any(device_literal(module, each) for each in strings) for strings in spelt)
        if is_open and not _is_cast(module, call) and not is_passed_over:
            return True
    return False


def _feeds_cuda_alone(module: Module, call: cst.Call) -> bool:
    """As the index in `torch.cuda.get_device_name(index)`: it is of no use to others, however it is spelt."""
    holders = (parent for _, parent in module.tree.lineage(call) if type(parent) is cst.Call)
    uses = (api_use(module, each.func) for each in (call, *holders))
    return any(use and use.entry.role == "cuda-only" for use in uses) or is_in_cuda_remark(module, call)


def _is_cast(module: Module, call: cst.Call) -> bool:
    return (
        last_name(call) == "to" and len(call.args) == 1 and says("dtype", flow.public_name(module, call.args[0].value))
    )


def _named(module: Module, code: Code, *names: str) -> set[str]:
    found = (each for root in code for each in module.tree.descendants(root, cst.Attribute) if last_name(each) in names)
    return {last_name(each) for each in found if not _is_only_compared(module, each)}


def _is_only_compared(module: Module, value: cst.BaseExpression) -> bool:
    """As the dtypes in `x.dtype in (torch.float16, torch.bfloat16)`, which give nothing half precision."""
    parent = module.tree.parent(value)
    whole = module.tree.parent(parent) if type(parent) is cst.Element else value
    uses = flow.forward(module, whole).uses if isinstance(whole, cst.BaseExpression) else []
    return bool(uses) and all(
        isinstance(module.tree.parent(each), cst.Comparison | cst.ComparisonTarget) for each in uses
    )
