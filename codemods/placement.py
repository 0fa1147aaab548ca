"""The fixes of the rules about devices and runtime calls, and which of them belong together."""

from collections.abc import Callable, Iterator

import libcst as cst

from accel_lint.finding import Fix
from accel_lint.python import device_checks, flow, guards, ladders, reach, scopes
from accel_lint.python.conditions import outcomes
from accel_lint.python.cuda_api import CUDA_WORD, ApiUse, api_use
from accel_lint.python.devices import DeviceLiteral
from accel_lint.python.memo import memoized
from accel_lint.python.module import Module
from accel_lint.python.proof import CUDA
from accel_lint.python.sites import PORTABLE, Site, Tie, moves_data, region_of, sites_in, tests_around
from accel_lint.python.verdicts import hazard_targets
from accel_lint.rule import Hazard, NoFixError, codemod

from . import picks
from .rewrite import Rewrite
from .widening import Holder, Widening, cuda_side, rewrite_site

_MOVES_PROGRAM = "Use any accelerator, here and in the code that depends on this"


def _tests_guarding(module: Module, node: cst.CSTNode, depth: int = 0) -> Iterator[Holder]:
    """The tests for CUDA that `node` is behind."""
    found: list[Holder] = [each for each, truth in tests_around(module, node) if cuda_side(module, each) is truth]
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.IndentedBlock | cst.Module):
            for index in range(module.tree.index_of(parent, child)):
                if module.outline.masked.startswith("if", module.tree.statement_spans(parent)[index].start):
                    earlier = module.tree.statement_at(parent, index)
                    found += [earlier] if type(earlier) is cst.If and guards.after(module, earlier).within(CUDA) else []
    yield from found
    function = scopes.function_of(module, node)
    if not found and type(function) is cst.FunctionDef and depth < 3:
        for call in flow.calls_to(module, function):
            yield from _tests_guarding(module, call, depth + 1)


def _places_data(module: Module, holder: Holder) -> bool:
    """Whether a test decides where data lives, so that it has to agree with every other such test."""
    if isinstance(holder, cst.If | cst.IfExp) and ladders.may_pick_cpu(module, holder):
        first = ladders.first_of_chain(module, holder)
        if ladders.is_cuda_or_cpu(module, first):
            return True
    truth = cuda_side(module, holder)
    if truth is None:
        return False
    if type(holder) is cst.If and (check := device_checks.needless_check(module, holder)):
        return check.effect is device_checks.Effect.SKIPS and moves_data(module, region_of(module, holder, truth))
    proof, region = outcomes(module, holder.test).when(truth), region_of(module, holder, truth)
    if not proof.probed or proof.chosen or type(holder) is cst.Assert or _only_refuses(module, holder):
        return False
    if isinstance(holder, cst.If | cst.IfExp) and ladders.is_device_ladder(
        module, ladders.first_of_chain(module, holder)
    ):
        return False
    sites = sites_in(module, region)
    placing = [site for site in sites if site.tie in (Tie.MOVE, Tie.LITERAL, Tie.BACKEND) or _is_typed(module, site)]
    return any(hazard_targets(module, site.node) for site in placing) or (not sites and moves_data(module, region))


def _only_refuses(module: Module, holder: Holder) -> bool:
    return type(holder) is cst.If and guards.exit_of(module, holder.body) == "refuses"


def _is_typed(module: Module, site: Site) -> bool:
    use = api_use(module, site.node) if site.tie is Tie.API else None
    return use is not None and (use.entry.role == "tensor-type" or use.name == "set_device")


@memoized()
def _placement_tests(module: Module) -> list[Holder]:
    offsets = [at for trigger in (r"(?i:cuda)", r"""cpu["']""", r"\.cpu\(") for at in module.offsets_of(trigger)]
    holders: list[cst.If | cst.IfExp] = module.tree.nodes_near(offsets, (cst.If, cst.IfExp))
    found = (
        each
        for each in holders
        if _places_data(module, each) and (reach.broken_on(module, each) or reach.is_only_probed(module, each))
    )
    return sorted(found, key=module.tree.span)


@memoized()
def _placement_fix(module: Module) -> Fix | NoFixError:
    """One fix for all of a file's decisions on where data lives: tensors on different devices do not mix."""
    widening = Widening(Rewrite(module))
    try:
        for holder in _placement_tests(module):
            widening.open(holder)
        for first in _picking_ladders(module):
            _widen_ladder(widening, first)
        widening.rewrite.unsafe()
        return widening.rewrite.finish(_MOVES_PROGRAM)
    except NoFixError as refusal:
        return refusal


def _picking_ladders(module: Module) -> list[ladders.Branching]:
    heads: list[ladders.Branching] = module.tree.nodes_near(module.offsets_of(CUDA_WORD), (cst.If, cst.IfExp))
    firsts = dict.fromkeys(
        ladders.first_of_chain(module, head) for head in heads if ladders.may_be_ladder(module, head)
    )
    found = (first for first in firsts if len(ladders.kinds_picked(ladders.picks(module, first)) - {"cpu"}) > 1)
    return sorted((first for first in found if reach.broken_on(module, first)), key=module.tree.span)


def _widen_ladder(widening: Widening, first: ladders.Branching) -> None:
    module = widening.rewrite.module
    found = ladders.picks(module, first)
    cuda = next((each for each in found if each.literal and each.literal.kind == "cuda" and each.arm.head), None)
    if cuda is None or cuda.arm.head is None:
        raise NoFixError("a ladder of devices in this file has no test for CUDA to widen")
    if picks.rewrite_whole(widening.rewrite, first):
        return
    others = [each for each in found if each.literal and each.literal.kind not in ("cuda", "cpu")]
    if not picks.is_pure_probe(module, cuda.arm) or not all(picks.is_droppable(module, each, cuda) for each in others):
        raise NoFixError("the branches of a ladder of devices in this file differ in more than the device")
    picks.remove_arms(widening.rewrite, ladders.arms_of(module, first), [each.arm for each in others])
    widening.open(cuda.arm.head)


def placement_fix(module: Module, covering: cst.CSTNode) -> Fix:
    found = _placement_fix(module)
    if isinstance(found, NoFixError):
        raise NoFixError(str(found), found.needs_torch)
    start, end = module.tree.span(covering)
    if not any(edit.start <= end and start <= edit.end and not edit.shared_rank for edit in found.edits):
        raise NoFixError("its test cannot be widened to other accelerators from this file")
    return found


def _fix_site(module: Module, site: Site, message: str, alone: Callable[[Rewrite], None] | None = None) -> Fix:
    rewrite = Rewrite(module)
    if reach.is_only_probed(module, site.node):
        tests = list(_tests_guarding(module, site.node))
        if not tests:
            raise NoFixError("its guard cannot be widened to other accelerators")
        if any(test in _placement_tests(module) for test in tests):
            return placement_fix(module, site.node)
        widening = Widening(rewrite)
        for test in tests:
            widening.open(test)
        if site.node not in rewrite.done:
            raise NoFixError("its guard cannot be widened to other accelerators")
        return rewrite.finish(f"{message}, and widen its guard")
    (alone or (lambda _: rewrite_site(rewrite, site)))(rewrite)
    return rewrite.finish(message)


@codemod("hardcoded-device")
def hardcoded_device(hazard: Hazard, module: Module) -> Fix:
    literal: DeviceLiteral = hazard.detail
    return _fix_site(module, Site(Tie.LITERAL, literal.node), "Use the current accelerator")


@codemod("cuda-method")
def cuda_method(hazard: Hazard, module: Module) -> Fix:
    return _fix_site(module, Site(Tie.MOVE, hazard.detail), "Use `.to()` with the current accelerator")


@codemod("hardcoded-backend")
def hardcoded_backend(hazard: Hazard, module: Module) -> Fix:
    return _fix_site(module, Site(Tie.BACKEND, hazard.node), "Use the device's default backend")


@codemod("cuda-tensor-type", "cuda-amp", "cuda-api", "other-vendor-api")
def portable_name(hazard: Hazard, module: Module) -> Fix:
    use: ApiUse | None = hazard.detail
    if use and use.call and use.vendor == "cuda" and use.name in ("is_available", "device_count"):

        def widen(rewrite: Rewrite) -> None:
            rewrite.unsafe()
            Widening(rewrite).widen_probe(use)

        return _fix_site(module, Site(Tie.API, hazard.node), "Count any accelerator", widen)
    return _fix_site(module, Site(Tie.API, hazard.node), "Use the portable form")


@codemod("cuda-or-cpu")
def cuda_or_cpu(hazard: Hazard, module: Module) -> Fix:
    return placement_fix(module, hazard.detail)


@codemod("cuda-device-check")
def cuda_device_check(hazard: Hazard, module: Module) -> Fix:
    check: device_checks.Check = hazard.detail
    if check.effect is device_checks.Effect.OMITS:
        raise NoFixError("the list may be of the backends that were tested")
    if check.holder in _placement_tests(module):
        return placement_fix(module, check.holder)
    widening = Widening(Rewrite(module))
    if not isinstance(check.holder, cst.If | cst.Assert):
        widening.widen_check(check.atom)
        return widening.rewrite.finish("Accept any accelerator")
    region = region_of(module, check.holder, check.truth)
    if any(site.tie not in PORTABLE for site in sites_in(module, region)):
        # Only Triton launches can be here, which other backends have their own Triton for.
        widening.open(
            check.holder, [each for each in region if all(site.tie in PORTABLE for site in sites_in(module, [each]))]
        )
    else:
        widening.open(check.holder)
    return widening.rewrite.finish("Accept any accelerator")
