"""The fixes of the rules about devices and runtime calls, and which of them belong together."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import (
    INDEX_FOLLOWS_ACCELERATOR,
    PORTABLE,
    ApiUse,
    Branching,
    Check,
    DeviceLiteral,
    Effect,
    Gate,
    Holder,
    Model,
    Picked,
    Site,
    Tie,
)
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, is_constant, last_name
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import copies, defaults
from ..toolkit.device_literals import widen_annotation
from ..toolkit.forwarded_defaults import Taker, with_same_default
from ..toolkit.rewrite import Rewrite
from . import closed_sets, decisions, followers, picks
from .gates import open_gate
from .index_to_device import rewrite_index
from .origins import cuda_side
from .widening import Widening, rewrite_site

_MOVES_PROGRAM = "Use any accelerator, here and in the code that depends on this"
_NOT_WIDENED = "its guard cannot be widened to other accelerators"


def _tests_guarding(model: Model, node: cst.CSTNode) -> list[tuple[Model, Holder]]:
    """The tests for CUDA that `node` is behind."""
    return [each for each in model.guarding_tests(node) if cuda_side(*each) is not None]


@memoized()
def _placement_fix(model: Model, others: tuple[str, ...]) -> Fix | NoFixError:
    """One fix for all decisions on where data lives, here and in the files that share one: devices do not mix."""
    models = [model, *filter(None, map(model.open, others))]
    chains = [(each, first) for each in models for first in decisions.ladders_in(each)]
    kept = {kind for each in models for kind in decisions.kinds_left_out(each)}
    is_collapsible = not kept and all(_can_collapse(*each) for each in chains)
    kept.update(
        kind for each, first in chains if not is_collapsible for kind in decisions.kinds_with_branches(each, [first])
    )
    widening = Widening(Rewrite(model), sorted(kept), moves_program=True)
    parts = [widening.of(each) for each in models]
    try:
        for each, first in chains:
            (_collapse_ladder if is_collapsible else _widen_cuda_arms)(widening.of(each), first)
        for each, part in zip(models, parts, strict=True):
            for holder in (*decisions.tests_in(each), *decisions.followers_in(each)):
                part.open(holder)
            for probe in decisions.entries_in(each):
                part.widen_origin(probe)
        reached = {path for path, part in widening.files.items() if part.opened}.union(
            *map(decisions.files_following, models)
        )
        if more := reached - {model.source.path, *others}:
            return _placement_fix(model, tuple(sorted({*others, *more})))
        for each in models:
            for choice in decisions.choices_in(each):
                closed_sets.check(each, choice)
            for device in decisions.devices_picked(each):
                followers.check_libraries(each, device)
                followers.follow_tests(widening, each, device)
                copies.follow_device(widening.rewrite, followers.uses_of(each, device))
        widening.rewrite.unsafe()
        return widening.rewrite.finish(_MOVES_PROGRAM)
    except NoFixError as refusal:
        return refusal


def _split_picks(model: Model, first: Branching) -> tuple[Picked | None, list[Picked]]:
    """The pick of CUDA, and those of the other vendors."""
    found = [(each.literal.kind, each) for each in model.picks(first) if each.literal]
    cuda = next((each for kind, each in found if kind == "cuda" and each.arm.head), None)
    return cuda, [each for kind, each in found if kind not in ("cuda", "cpu")]


def _can_collapse(model: Model, first: Branching) -> bool:
    """Whether the widened CUDA arm makes those of the other vendors needless."""
    cuda, others = _split_picks(model, first)
    if cuda is None or not others or not picks.is_pure_probe(model, cuda.arm):
        return False
    return all(picks.is_droppable(model, each, cuda) for each in others)


def _collapse_ladder(widening: Widening, first: Branching) -> None:
    model = widening.rewrite.model
    cuda, others = _split_picks(model, first)
    assert cuda is not None and cuda.arm.head is not None
    if not picks.rewrite_whole(widening.rewrite, first):
        picks.remove_arms(widening.rewrite, model.arms_of(first), [each.arm for each in others])
        widening.checks.removed.update(each.arm.head for each in others if each.arm.head)
        widening.open(cuda.arm.head)


def _widen_cuda_arms(widening: Widening, first: Branching) -> None:
    """The vendors with a branch keep it, and CUDA's serves all the rest."""
    model = widening.rewrite.model
    arms = model.arms_of(first)
    for arm in arms:
        if arm.head and cuda_side(model, arm.head):
            widening.open(arm.head)
        elif arm.head:
            widening.open_test(arm.head.test)
    widening.port([node for arm in arms if not arm.machines for node in arm.body], proves_machine=False)


def placement_fix(model: Model, covering: cst.CSTNode, deciders: Iterable[Model] = ()) -> Fix:
    found = _placement_fix(model, tuple(sorted({each.source.path for each in deciders} - {model.source.path})))
    if isinstance(found, NoFixError):
        raise NoFixError(str(found), found.needs_torch)
    start, end = model.tree.span(covering)
    if not any(edit.start <= end and start <= edit.end and not (edit.shared_rank or edit.path) for edit in found.edits):
        raise NoFixError("its test cannot be widened to other accelerators")
    return found


def _deciders(widening: Widening) -> list[Model]:
    """The files in which a widening has come upon a decision on where data lives."""
    models = ((each.rewrite.model, each.opened) for each in widening.files.values() if each.opened)
    return [model for model, opened in models if not opened.isdisjoint(decisions.tests_in(model))]


def _fix_site(model: Model, site: Site, message: str, alone: Callable[[Rewrite], None] | None = None) -> Fix:
    if model.has_fallback_in_caller(model.function_of(site.node)) and not model.has_tests():
        raise NoFixError("a caller falls back when this fails for want of CUDA")
    if site.tie is Tie.LITERAL and (fix := _with_takers(model, site.node, message)):
        return fix
    if model.is_only_probed(site.node):
        tests = _tests_guarding(model, site.node)
        try:
            return _with_guard_widened(model, site, message, tests)
        except NoFixError:
            # A caller elsewhere may keep to CUDA for its own reasons. That does not keep this code from being portable.
            is_own = any(other is model for other, _ in tests) or model.local_reach(site.node).within(CUDA)
            if is_own or model.reach_in_file(site.node).is_demanded:
                raise
    rewrite = Rewrite(model)
    (alone or (lambda _: rewrite_site(rewrite, site)))(rewrite)
    _follow_literal(rewrite, site.node)
    return _with_switch_widened(model, site, message) or rewrite.finish(message)


def _follow_literal(rewrite: Rewrite, node: cst.BaseExpression) -> None:
    model = rewrite.model
    if not rewrite.is_safe and (literal := model.device_literal(node)):
        followers.check_libraries(model, literal.whole, trusts_unknown=True)  # "cuda" failed there anyway
        followers.check_own_fallback(model, literal.whole)
        followers.follow_tests(Widening(rewrite), model, literal.whole)
        copies.follow_device(rewrite, followers.uses_of(model, literal.whole))


def _with_takers(model: Model, default: cst.BaseExpression, message: str) -> Fix | None:
    """For a default that is only handed to parameters which have it too. Only the last of them work it out."""
    parameter = model.tree.parent(default)
    if type(parameter) is not cst.Param or model.is_only_probed(default):
        return None
    chain, rewrite = with_same_default(Taker(model, parameter)), Rewrite(model)
    with suppress(NoFixError):
        for taker, hands_on in chain.items() if len(chain) > 1 else ():
            part = rewrite.of(taker.model)
            own = part.model.same_as(*taker)
            assert own.default
            if hands_on:
                widen_annotation(part, own.default, "cuda")
                defaults.check_none_is_free(part.model, own)
                defaults.make_none(part, own)
            else:
                rewrite_site(part, Site(Tie.LITERAL, own.default))
                _follow_literal(part, own.default)
        return rewrite.finish(message) if rewrite.has_changes else None
    return None


def _with_guard_widened(model: Model, site: Site, message: str, tests: list[tuple[Model, Holder]]) -> Fix:
    widening = Widening(Rewrite(model), decisions.kinds_without_streams(model))
    deciders = [other for other, test in tests if decisions.is_decision(other, test)]
    for other, test in (widening.enter(*each) for each in tests if not deciders):
        other.open(test)
    if deciders := deciders or _deciders(widening):
        return placement_fix(model, site.node, deciders)
    if site.node not in widening.rewrite.done:
        raise NoFixError(_NOT_WIDENED)
    return widening.rewrite.finish(f"{message}, and widen its guard")


def _with_switch_widened(model: Model, site: Site, message: str) -> Fix | None:
    """`enabled=device.type == "cuda"` would keep mixed precision off on the accelerators that it now serves."""
    passed = model.passed_to(site.node)
    call = passed[0] if passed else model.call_of(site.node)
    enabled = argument(call, None, "enabled") if call and last_name(call) in ("autocast", "GradScaler") else None
    if enabled is None or is_constant(enabled) or not model.condition(enabled).if_true.within(CUDA):
        return None
    widening = Widening(Rewrite(model))
    try:
        rewrite_site(widening.rewrite, site)
        widening.open_test(enabled)
        widening.rewrite.unsafe()
        return None if _deciders(widening) else widening.rewrite.finish(message)
    except NoFixError:
        return None


@codemod("index-as-device")
def index_as_device(hazard: Hazard, model: Model) -> Fix:
    use, origin = hazard.node, hazard.detail
    if model.settings.port and "cpu" not in (hazard.targets or ()) and model.usable_torch >= INDEX_FOLLOWS_ACCELERATOR:
        raise NoFixError("none is needed once the project declares torch 2.6", INDEX_FOLLOWS_ACCELERATOR)
    if model.is_only_probed(use) or model.is_only_probed(origin):
        # An index means the current accelerator, so it is only the test that keeps the others away.
        test = next(
            (
                each
                for other, each in _tests_guarding(model, use)
                if other is model and decisions.is_decision(model, each)
            ),
            None,
        )
        if test is None:
            raise NoFixError(_NOT_WIDENED)
        return placement_fix(model, test)
    rewrite = Rewrite(model)
    rewrite_index(rewrite, use, origin)
    return rewrite.finish("Pass a device")


@codemod("hardcoded-device")
def hardcoded_device(hazard: Hazard, model: Model) -> Fix:
    literal: DeviceLiteral | str = hazard.detail
    if isinstance(literal, str):
        raise NoFixError(literal)
    return _fix_site(model, Site(Tie.LITERAL, literal.node), "Use the current accelerator")


@codemod("cuda-method")
def cuda_method(hazard: Hazard, model: Model) -> Fix:
    if hazard.detail is None:
        raise NoFixError("the method is handed on, and not called here")
    return _fix_site(model, Site(Tie.MOVE, hazard.detail), "Use `.to()` with the current accelerator")


@codemod("hardcoded-backend")
def hardcoded_backend(hazard: Hazard, model: Model) -> Fix:
    if not model.is_nccl(hazard.node):
        raise NoFixError("the default backend would replace gloo on NVIDIA too")
    if model.is_allowed_backend(hazard.node):
        rewrite = Rewrite(model)
        own = rewrite.spell("backend", hazard.node)
        rewrite.transform(hazard.node, lambda text: f"{text}, {own}")
        rewrite.unsafe()
        return rewrite.finish("Allow the device's default backend")
    return _fix_site(model, Site(Tie.BACKEND, hazard.node), "Use the device's default backend")


def _check_block(model: Model, node: cst.CSTNode) -> None:
    """A wait or a stream beside code that only CUDA runs belongs to that code, and a change would be half of one."""
    block = model.tree.parent(model.tree.statement(node))
    own = model.local_reach(node).machines
    for site in _cuda_only_in(model, block) if block and model.function_of(node) else ():
        if model.local_reach(site.node).machines >= own:
            raise NoFixError(f"`{model.tree.code(site.node)}` beside it is for CUDA only")


@memoized(())
def _cuda_only_in(model: Model, block: cst.CSTNode) -> list[Site]:
    lines = [each for each in model.tree.body(block) if type(each) is cst.SimpleStatementLine]
    sites = (each for each in model.sites_in(lines) if each.tie is Tie.CUDA_ONLY)
    beside = (each for each in sites if model.tree.contains(block, each.node))
    return [each for each in beside if not model.is_standalone(each) and not model.is_probing(each.node)]


@codemod("cuda-tensor-type", "cuda-amp", "cuda-api", "other-vendor-api")
def portable_name(hazard: Hazard, model: Model) -> Fix:
    use: ApiUse | None = hazard.detail
    if use and use.vendor == "cuda" and use.entry.role in ("work", "query") and not model.settings.port:
        _check_block(model, use.node)
    if use and (probe := use.call) and use.vendor == "cuda" and use.name in ("is_available", "device_count"):

        def widen(rewrite: Rewrite) -> None:
            rewrite.unsafe()
            Widening(rewrite, moves_program=model.settings.port).widen_origin(probe)

        return _fix_site(model, Site(Tie.API, hazard.node), "Count any accelerator", widen)
    fix = _fix_site(model, Site(Tie.API, hazard.node), "Use the portable form")
    # The index in a "cuda:" that stays is half a change, so it waits for that device's own fix.
    around = (model.tree.enclosing(hazard.node, kind) for kind in (cst.FormattedString, cst.BinaryOperation))
    return fix._replace(safe=False) if any(each and model.literal_in(each) for each in around) else fix


@codemod("cuda-or-cpu")
def cuda_or_cpu(hazard: Hazard, model: Model) -> Fix:
    first: Branching = hazard.detail
    heads = (arm.head for arm in model.arms_of(first) if arm.head) if model.settings.port else ()
    gate = next(filter(None, map(model.gate_at, heads)), None)
    return gate_fix(model, gate) if gate else placement_fix(model, first)


def gate_fix(model: Model, gate: Gate) -> Fix:
    """A file's ladders decide which vendors keep a branch of their own, so there its tests are opened together."""
    if decisions.ladders_in(model) and not gate.refuses:
        with suppress(NoFixError):
            return placement_fix(model, gate.test)
    return open_gate(model, gate)


@codemod("cuda-device-check")
def cuda_device_check(hazard: Hazard, model: Model) -> Fix:
    check: Check = hazard.detail
    if model.settings.port and (gate := model.gate_at(check.holder)):
        return gate_fix(model, gate)
    if check.effect is Effect.OMITS:
        raise NoFixError("the list may be of the backends that were tested")
    if model.reach(check.holder).is_demanded:
        raise NoFixError(_NOT_WIDENED)
    if check.holder in decisions.tests_in(model):
        try:
            return placement_fix(model, check.holder)
        except NoFixError:
            if model.sites_in(model.region_of(check.holder, check.truth)):
                raise  # otherwise it only follows its data, wherever the file's other tests leave that
    widening = Widening(Rewrite(model))
    if isinstance(check.holder, Holder):
        # What is not portable here can only be a Triton launch, and other backends have a Triton of their own.
        region = model.region_of(check.holder, check.truth)
        portable = [each for each in region if all(site.tie in PORTABLE for site in model.sites_in([each]))]
        widening.open(check.holder, portable)
        if check.effect is Effect.MISTAKES and type(check.holder) is cst.If:
            widening.port([check.holder.body], proves_machine=False)
    elif check.effect is Effect.SKIPS:
        if type(model.tree.parent(check.atom)) is cst.IfExp:
            raise NoFixError("the value that it picks may be for CUDA alone")
        widening.widen_origin(check.atom)
    else:
        widening.checks.widen_check(check.atom)
    return widening.rewrite.finish("Accept any accelerator")
