"""The fixes of the rules about devices and runtime calls, and which of them belong together."""

from collections.abc import Callable, Iterator

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.devices import device_checks, ladders
from accel_lint.python.devices.cuda_api import ApiUse
from accel_lint.python.devices.literals import DeviceLiteral
from accel_lint.python.devices.sites import PORTABLE, Site, Tie, is_nccl, region_of, sites_in, tests_around
from accel_lint.python.guards import guards, reach
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.proof import CUDA
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, last_name, small_statements
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite
from . import decisions, picks
from .index_to_device import rewrite_index
from .widening import Holder, Widening, cuda_side, rewrite_site

_MOVES_PROGRAM = "Use any accelerator, here and in the code that depends on this"
_NOT_WIDENED = "its guard cannot be widened to other accelerators"


def _tests_guarding(module: Module, node: cst.CSTNode, depth: int = 0) -> Iterator[Holder]:
    """The tests for CUDA that `node` is behind."""
    found: list[Holder] = [each for each, truth in tests_around(module, node) if cuda_side(module, each) is truth]
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.IndentedBlock | cst.Module):
            for index in range(module.tree.index_of(parent, child)):
                if module.outline.masked.startswith(("if", "assert"), module.tree.statement_spans(parent)[index].start):
                    earlier = module.tree.statement_at(parent, index)
                    holder = small_statements(earlier)[0]
                    if isinstance(holder, cst.If | cst.Assert) and guards.after(module, earlier).within(CUDA):
                        found.append(holder)
    yield from found
    function = scopes.function_of(module, node)
    if not found and type(function) is cst.FunctionDef and depth < 3:
        for call in flow.calls_to(module, function):
            yield from _tests_guarding(module, call, depth + 1)


@memoized()
def _placement_fix(module: Module) -> Fix | NoFixError:
    """One fix for all of a file's decisions on where data lives: tensors on different devices do not mix."""
    chains = decisions.ladders_in(module)
    kept = decisions.kinds_without_streams(module)
    is_collapsible = not kept and all(_can_collapse(module, first) for first in chains)
    kept = [] if is_collapsible else sorted({*kept, *decisions.kinds_with_branches(module, chains)})
    widening = Widening(Rewrite(module), kept)
    try:
        for first in chains:
            (_collapse_ladder if is_collapsible else _widen_cuda_arms)(widening, first)
        for holder in (*decisions.tests_in(module), *decisions.followers_in(module)):
            widening.open(holder)
        widening.rewrite.unsafe()
        return widening.rewrite.finish(_MOVES_PROGRAM)
    except NoFixError as refusal:
        return refusal


def _split_picks(module: Module, first: ladders.Branching) -> tuple[ladders.Picked | None, list[ladders.Picked]]:
    """The pick of CUDA, and those of the other vendors."""
    found = [(each.literal.kind, each) for each in ladders.picks(module, first) if each.literal]
    cuda = next((each for kind, each in found if kind == "cuda" and each.arm.head), None)
    return cuda, [each for kind, each in found if kind not in ("cuda", "cpu")]


def _can_collapse(module: Module, first: ladders.Branching) -> bool:
    """Whether the widened CUDA arm makes those of the other vendors needless."""
    cuda, others = _split_picks(module, first)
    if cuda is None or not others or not picks.is_pure_probe(module, cuda.arm):
        return False
    return all(picks.is_droppable(module, each, cuda) for each in others)


def _collapse_ladder(widening: Widening, first: ladders.Branching) -> None:
    module = widening.rewrite.module
    cuda, others = _split_picks(module, first)
    assert cuda is not None and cuda.arm.head is not None
    if not picks.rewrite_whole(widening.rewrite, first):
        picks.remove_arms(widening.rewrite, ladders.arms_of(module, first), [each.arm for each in others])
        widening.open(cuda.arm.head)


def _widen_cuda_arms(widening: Widening, first: ladders.Branching) -> None:
    """The vendors with a branch keep it, and CUDA's serves all the rest."""
    module = widening.rewrite.module
    arms = ladders.arms_of(module, first)
    for arm in arms:
        if arm.head and cuda_side(module, arm.head):
            widening.open(arm.head)
        elif arm.head:
            widening.open_test(arm.head.test)
    widening.port([node for arm in arms if not arm.machines for node in arm.body], proves_machine=False)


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
            raise NoFixError(_NOT_WIDENED)
        if any(decisions.is_decision(module, test) for test in tests):
            return placement_fix(module, site.node)
        widening = Widening(rewrite, decisions.kinds_without_streams(module))
        for test in tests:
            widening.open(test)
        if any(map(widening.has_reached, decisions.tests_in(module))):
            return placement_fix(module, site.node)
        if site.node not in rewrite.done:
            raise NoFixError(_NOT_WIDENED)
        return rewrite.finish(f"{message}, and widen its guard")
    (alone or (lambda _: rewrite_site(rewrite, site)))(rewrite)
    return _with_switch_widened(module, site, message) or rewrite.finish(message)


def _with_switch_widened(module: Module, site: Site, message: str) -> Fix | None:
    """`enabled=device.type == "cuda"` would keep mixed precision off on the accelerators that it now serves."""
    passed = flow.passed_to(module, site.node)
    call = passed[0] if passed else flow.call_of(module, site.node)
    enabled = argument(call, None, "enabled") if call and last_name(call) in ("autocast", "GradScaler") else None
    if enabled is None or is_constant(enabled) or not outcomes(module, enabled).if_true.within(CUDA):
        return None
    widening = Widening(Rewrite(module))
    try:
        rewrite_site(widening.rewrite, site)
        widening.open_test(enabled)
        widening.rewrite.unsafe()
        moves_program = any(map(widening.has_reached, decisions.tests_in(module)))
        return None if moves_program else widening.rewrite.finish(message)
    except NoFixError:
        return None


@codemod("index-as-device")
def index_as_device(hazard: Hazard, module: Module) -> Fix:
    use, origin = hazard.node, hazard.detail
    if reach.is_only_probed(module, use) or reach.is_only_probed(module, origin):
        # An index means the current accelerator, so it is only the test that keeps the others away.
        test = next((each for each in _tests_guarding(module, use) if decisions.is_decision(module, each)), None)
        if test is None:
            raise NoFixError(_NOT_WIDENED)
        return placement_fix(module, test)
    rewrite = Rewrite(module)
    rewrite_index(rewrite, use, origin)
    return rewrite.finish("Pass a device")


@codemod("hardcoded-device")
def hardcoded_device(hazard: Hazard, module: Module) -> Fix:
    literal: DeviceLiteral = hazard.detail
    return _fix_site(module, Site(Tie.LITERAL, literal.node), "Use the current accelerator")


@codemod("cuda-method")
def cuda_method(hazard: Hazard, module: Module) -> Fix:
    return _fix_site(module, Site(Tie.MOVE, hazard.detail), "Use `.to()` with the current accelerator")


@codemod("hardcoded-backend")
def hardcoded_backend(hazard: Hazard, module: Module) -> Fix:
    if not is_nccl(module, hazard.node):
        raise NoFixError("the default backend would replace gloo on NVIDIA too")
    return _fix_site(module, Site(Tie.BACKEND, hazard.node), "Use the device's default backend")


@codemod("cuda-tensor-type", "cuda-amp", "cuda-api", "other-vendor-api")
def portable_name(hazard: Hazard, module: Module) -> Fix:
    use: ApiUse | None = hazard.detail
    if use and (probe := use.call) and use.vendor == "cuda" and use.name in ("is_available", "device_count"):

        def widen(rewrite: Rewrite) -> None:
            rewrite.unsafe()
            Widening(rewrite).widen_origin(probe)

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
    if reach.proof_at(module, check.holder).demanded:
        raise NoFixError(_NOT_WIDENED)
    if check.holder in decisions.tests_in(module):
        return placement_fix(module, check.holder)
    widening = Widening(Rewrite(module))
    if isinstance(check.holder, Holder):
        # What is not portable here can only be a Triton launch, and other backends have a Triton of their own.
        region = region_of(module, check.holder, check.truth)
        portable = [each for each in region if all(site.tie in PORTABLE for site in sites_in(module, [each]))]
        widening.open(check.holder, portable)
        if check.effect is device_checks.Effect.MISTAKES and type(check.holder) is cst.If:
            widening.port([check.holder.body], proves_machine=False)
    elif check.effect is device_checks.Effect.SKIPS:
        if type(module.tree.parent(check.atom)) is cst.IfExp:
            raise NoFixError("the value that it picks may be for CUDA alone")
        widening.widen_origin(check.atom)
    else:
        widening.widen_check(check.atom)
    return widening.rewrite.finish("Accept any accelerator")
