"""Widen tests for CUDA to any accelerator, together with everything that depends on them.

A guard and its body are one fix: widening only the guard would turn a working CPU fallback into a crash.
"""

from collections.abc import Collection, Sequence
from typing import cast

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import PORTABLE, PROBE, ApiUse, Holder, Model, Prerequisite, Site, Tie
from accel_lint.python.syntax.nodes import atoms, last_name
from accel_lint.python.syntax.tree import N
from accel_lint.rule import NoFixError

from ..runtime.mixed_precision import rewrite_amp
from ..runtime.pinned_memory import pin_where_possible
from ..runtime.runtime_calls import rewrite_call
from ..toolkit import layout
from ..toolkit.backend_literals import rewrite_backend
from ..toolkit.device_literals import rewrite_literal
from ..toolkit.late_calls import late_scalers
from ..toolkit.rewrite import Rewrite
from . import needless_guards, pairs, picks
from .agreeing import tests_that_agree
from .checks import Checks, kinds_served_later
from .cuda_only import keep_on_cuda
from .index_to_device import replace_source
from .origins import (
    bfloat16_query,
    builds_asked_beside,
    cuda_side,
    is_check,
    is_count,
    is_probe,
    is_public_predicate,
    is_shared,
    is_switch,
    is_up_to_callers,
    member_lost_sight_of,
    nccl_compared_in,
    origins_behind,
    tests_for_cuda,
    tests_of_switch,
    through_logic_or_least,
)
from .regions import (
    check_demands_of_variable,
    check_flags,
    check_runtimes,
    check_templates,
    check_types_handed_on,
    guards_an_operand,
    has_generic_amp,
    has_to_follow,
    is_housekeeping,
    is_sent_on,
    is_switch_for_pins,
    kind_listed_beside,
    kinds_failing_in,
    library_chosen,
    loose_literals,
    only_probes,
    picked_code,
    pins_failing_in,
    relies_on_flag_for_cuda,
    tests_picking_template,
    wrappers_in,
)
from .tensor_moves import rewrite_move
from .tensor_types import rewrite_tensor_type


def rewrite_site(rewrite: Rewrite, site: Site, has_accelerator: bool = False) -> None:
    model, node = rewrite.model, site.node
    if site.tie is Tie.MOVE and type(node) is cst.Call:
        rewrite_move(rewrite, node)
    elif site.tie is Tie.BACKEND:
        rewrite_backend(rewrite, node)
    elif literal := model.device_literal(node):
        rewrite_literal(rewrite, literal)
    elif (use := model.api_use(node)) is None or use.entry.role == "tensor-type":
        rewrite_tensor_type(rewrite, node)
    elif use.entry.role == "amp":
        rewrite_amp(rewrite, use)
    elif use.call and model.index_origin(use.call) and _is_always_a_device(model, use.call):
        replace_source(rewrite, use.call)
    elif use.call and not use.call.args and (name := rewrite.own_function(use.name, node)):
        if node not in rewrite.done:
            rewrite.done.add(node)
            rewrite.replace(node, name)
    else:
        is_new = node not in rewrite.done
        rewrite_call(rewrite, use, has_accelerator)
        if is_new:
            _rewrite_other_halves(Widening(rewrite), use)
            for read in pairs.peaks_read(model, use):
                rewrite_site(rewrite, Site(Tie.API, read))


def _rewrite_other_halves(widening: "Widening", use: ApiUse) -> None:
    for part, node in (widening.enter(*each) for each in pairs.other_halves(widening.rewrite.model, use)):
        model = part.rewrite.model
        if model.is_only_probed(node):
            widening.rewrite.unsafe()  # what was saved before lacks the state
            for other, test in (widening.enter(*each) for each in model.guarding_tests(node)):
                other.open(test)
        is_opened = any(holder in part.opened for holder, _ in model.tests_around(node))
        if node not in part.rewrite.done and not is_opened and not model.broken_on(node):
            raise NoFixError(
                f"random state is saved and restored together, and `{model.tree.code(node)}` is for CUDA only"
            )
        rewrite_site(part.rewrite, Site(Tie.API, node))


def _is_always_a_device(model: Model, call: cst.Call) -> bool:
    found = model.forward(call)
    return bool(found.uses) and found.uses == model.device_uses(call) and not found.escapes


def _is_behind_check_of_type(model: Model, holder: Holder) -> bool:
    around = (each for each, truth in model.tests_around(holder) if cuda_side(model, each) is truth)
    return any(model.compared_with_cuda(atom) for each in around for atom, _ in atoms(each.test))


class Widening:
    def __init__(self, rewrite: Rewrite, own_branches: Collection[str] = (), moves_program: bool = False) -> None:
        """`own_branches` are device types that are treated separately, and that widened tests leave out.

        If it `moves_program`, every file that shares a flag has to follow. Otherwise a test may stop using the flag.
        """
        self.rewrite = rewrite
        self._model = rewrite.model
        self._own_branches = own_branches
        self._moves_program = moves_program
        self.opened = rewrite.opened
        self._kept_narrow: set[Holder] = set()
        self.checks = Checks(rewrite, own_branches)
        self.files = {rewrite.model.source.path: self}

    def of(self, model: Model) -> "Widening":
        """The part of this widening that is in some file."""
        if model.source.path not in self.files:
            other = Widening(self.rewrite.of(model), self._own_branches, self._moves_program)
            self.files[model.source.path], other.files = other, self.files
        return self.files[model.source.path]

    def enter(self, model: Model, node: N) -> tuple["Widening", N]:
        return (other := self.of(model)), other.rewrite.model.same_as(model, node)

    def open(self, holder: Holder, region: list[cst.CSTNode] | None = None, for_all: bool = False) -> None:
        """Let the code behind a test for CUDA run on any accelerator; unless `for_all`, on any that has its calls."""
        model, truth = self._model, cuda_side(self._model, holder)
        if truth is None or not self.rewrite.is_new(holder):
            return
        if any(atom in self.rewrite.done for atom, _ in atoms(holder.test)):
            return  # its chain has been replaced as a whole
        if isinstance(holder, cst.If | cst.IfExp) and picks.rewrite_whole(self.rewrite, holder, self._own_branches):
            return
        if not self._own_branches and needless_guards.drop(self.rewrite, holder):
            self.open_agreeing(holder)
            return
        behind = model.region_of(holder, truth) if region is None else region
        refuses = type(holder) is cst.Assert or (type(holder) is cst.If and model.exit_of(holder.body) == "refuses")
        if obstacle := model.obstacle_beyond(holder, truth):
            raise NoFixError(f"{obstacle} goes by this function's answer, and is for CUDA only")
        self.port_what_is_picked(holder, truth)
        is_served = is_sent_on(model, model.region_of(holder, not truth))
        proves_machine = self.open_test(holder.test, () if refuses or for_all else behind, is_served)
        rest_of_test: list[cst.CSTNode] = [atom for atom, _ in atoms(holder.test) if not tests_for_cuda(model, atom)]
        if model.sites_in(rest_of_test):
            self.port(rest_of_test, proves_machine=False)
        self.port(behind, proves_machine)
        for picking in tests_picking_template(model, behind):
            self.open(picking)
        for needed in model.prerequisites_beyond(holder, truth):
            self.provide(needed)
        for needed in model.readers_of_fallback(holder, truth):
            self.provide(needed, "without CUDA")
        self.open_agreeing(holder)
        if region is None and not model.settings.port:
            library = library_chosen(model, behind)
            if obstacle := f"`{library}`" if library else model.obstacle_in(behind):
                raise NoFixError(f"{obstacle} is behind the same test, and is for CUDA only")

    def port_what_is_picked(self, holder: Holder, truth: bool) -> None:
        picks.need_portable_index(self.rewrite, holder)
        picks.check_configured(self._model, holder)
        for other, picked in (self.enter(*each) for each in picked_code(self._model, holder, truth)):
            if other.rewrite.is_new(picked):
                other.port([picked.body], proves_machine=False)

    def open_agreeing(self, holder: Holder) -> None:
        for other, test in (self.enter(*each) for each in tests_that_agree(self._model, holder)):
            if test in other._kept_narrow:
                raise NoFixError(f"`{other.rewrite.code(test.test)}` has to agree with this test, and is for CUDA only")
            other.open(test)

    def open_test(self, test: cst.BaseExpression, skipped: Sequence[cst.CSTNode] = (), is_served: bool = False) -> bool:
        """True if the widened test proves that the machine has an accelerator.

        `skipped` is the code that the others went round. Those that cannot run it still do.
        """
        model = self._model
        tests = [atom for atom, _ in atoms(test) if tests_for_cuda(model, atom)]
        failing = kinds_failing_in(model, [*skipped], is_served)
        for atom in tests:
            apart = dict.fromkeys((*failing, *kinds_served_later(model, atom, self.checks.removed)))
            self.checks.left_out[atom] = tuple(each for each in apart if each not in self._own_branches)
        outcomes = [self._open_atom(atom) for atom in tests]
        for atom in tests:  # a flag has other readers, and so cannot say it itself
            kinds = self.checks.left_out.pop(atom, ())
            kinds = (*self._own_branches, *kinds) if is_count(model, atom) else kinds
            if kinds and model.condition(atom).if_true.within(CUDA):
                self.checks.leave_out(atom, kinds)
        return any(outcomes)

    def _open_atom(self, atom: cst.BaseExpression) -> bool:
        model, rewrite = self._model, self.rewrite
        if is_check(model, atom):
            return self.rewrite.is_new(atom) and self.checks.widen_check(atom)
        if model.settings.port and not self._own_branches and (nccl := nccl_compared_in(model, atom)):
            if self.rewrite.is_new(atom):
                self.checks.widen_backend_check(*nccl)
            return False
        if model.settings.port and rewrite.can_call_module and (asked := bfloat16_query(model, atom)):
            keep_on_cuda(rewrite, Site(Tie.INFORMATION, asked))
            return False
        origins = origins_behind(model, atom)
        is_local = bool(origins) and (self._moves_program or not any(is_shared(model, each) for each in origins))
        is_local = is_local and not any(is_public_predicate(each, atom) for each in origins)
        if not is_local and model.condition(atom) == PROBE and not is_up_to_callers(model, atom):
            if self.rewrite.is_new(atom):
                self.checks.widen_probe(atom)
            return True
        for origin in origins:
            other, node = self.enter(*origin)
            assert isinstance(node, cst.BaseExpression)
            other.widen_origin(node)
        if origins:
            return all(last_name(node) == "is_available" for _, node in origins)
        if not is_switch(model, atom):
            raise NoFixError(f"`{rewrite.code(atom)}` cannot be widened to other accelerators")
        rewrite.unsafe()  # a switch such as `args.cuda` now means "use the accelerator"
        self._open_switch(atom)
        return False

    def _follow_use(self, use: cst.BaseExpression) -> None:
        model, holder = self._model, self._model.tree.parent(use)
        if isinstance(holder, Holder) and holder.test is use:
            self._follow(holder)
        elif isinstance(holder, cst.For | cst.CompFor):
            loop = [holder.body if type(holder) is cst.For else model.tree.parent(holder) or holder]
            if not model.settings.port and (failing := kinds_failing_in(model, loop)):
                raise NoFixError(f"{failing[0]} went round the loop over the devices, and lacks a call in it")
            is_bare = not model.local_reach(use).within(CUDA)
            if type(holder) is cst.CompFor and is_bare and (listed := kind_listed_beside(model, holder)):
                raise NoFixError(f"the function adds {listed} to its devices itself, which would then be there twice")
            self.port(loop, proves_machine=True)
        elif (passed := model.passed_to(use)) and not model.functions_run_by(passed[0]):
            # Code that cannot be seen, and that is told `use_cuda=True`, goes on to use CUDA.
            is_for_cuda = says("cuda-option", last_name(passed[1].keyword)) and not model.may_be_own(passed[0])
            if pairs.is_non_blocking(model, use) and pairs.is_behind_itself(model, use):
                raise NoFixError(pairs.DECIDES_NON_BLOCKING)
            if (is_for_cuda or pairs.is_non_blocking(model, use)) and self.rewrite.is_new(passed[1]):
                still_cuda = self.rewrite.written("torch.cuda.is_available()", use)
                form = "({}) and {}" if isinstance(use, cst.BooleanOperation | cst.IfExp) else "{} and {}"
                self.rewrite.transform(use, lambda text: form.format(text, still_cuda))

    def _port_callees(self, region: list[cst.CSTNode]) -> None:
        """A function that only CUDA got to is now reached by the rest, in whichever file it is."""
        calls = [call for root in region for call in self._model.tree.descendants(root, cst.Call)]
        for call in calls:
            if not self._own_guard(Site(Tie.KERNEL, call), region) and (name := self._model.cuda_code_called(call)):
                raise NoFixError(f"`{name}` is behind the same test, and is CUDA's own code")
        for owner, function in (each for call in calls for each in self._model.functions_opened_by(call)):
            tests = (self.enter(*each) for each in owner.guarding_tests(function.body))
            if owner.is_only_probed(function.body) and any(test in part.opened for part, test in tests):
                other, function = self.enter(owner, function)
                if other.rewrite.is_new(function):
                    other.port([function.body], proves_machine=False)

    def _open_switch(self, switch: cst.BaseExpression) -> None:
        """`if args.cuda and not torch.cuda.is_available(): raise` would turn away what the switch now lets in."""
        probes = (
            atom
            for holder in tests_of_switch(self._model, switch)
            for atom, negated in atoms(holder.test)
            if negated and is_probe(self._model, atom) and last_name(atom) == "is_available"
        )
        for probe in filter(self.rewrite.is_new, probes):
            self.checks.widen_probe(probe)

    def widen_origin(self, origin: cst.BaseExpression) -> None:
        """Widen a probe or a check of a device, and then each test that is computed from it."""
        model, rewrite = self._model, self.rewrite
        if not self.rewrite.is_new(origin) or origin in rewrite.done:
            return
        use = model.api_use(origin.func) if type(origin) is cst.Call else None
        if use is None:
            self.checks.widen_check(origin, is_followed=True)
        elif use.name == "is_available":
            if "mps" not in self._own_branches and is_switch_for_pins(model, origin):
                self.checks.left_out.setdefault(origin, ("mps",))
            self.checks.widen_probe(origin)
        else:
            rewrite.unsafe()
            rewrite_call(rewrite, use)
        for asked in filter(rewrite.is_new, builds_asked_beside(model, origin)):
            self.checks.widen_probe(asked)
        if not model.settings.port and (member := member_lost_sight_of(model, origin)):
            raise NoFixError(f"other files read `.{member}`, where their tests cannot be followed")
        for owner, code in model.switched_by_entry(origin) if type(origin) is cst.Call else ():
            if not model.settings.port and (obstacle := owner.obstacle_in(code)):
                raise NoFixError(f"{obstacle} goes by the same entry, and is for CUDA only")
            other = self.of(owner)
            other.port([other._model.same_as(owner, each) for each in code], proves_machine=False)
        for owner, found in model.destinations(origin):
            for other, each in (self.enter(owner, each) for each in found.uses if guards_an_operand(owner, each)):
                other._keep_test_on_cuda(each)
        for owner, found in model.destinations(origin, through_logic_or_least):
            if found.holders:
                rewrite.unsafe()
            for other, each in (self.enter(owner, each) for each in found.uses):
                other._follow_use(each)

    def _follow(self, holder: Holder) -> None:
        """A test whose flag has been widened is opened too, or else kept to CUDA."""
        model, truth = self._model, cuda_side(self._model, holder)
        if truth is None and type(holder) is cst.If and not model.settings.port:
            if obstacle := model.obstacle_in([*model.region_of(holder, True), *model.region_of(holder, False)]):
                raise NoFixError(f"{obstacle} goes by the same flag, and is for CUDA only")
            self._replace_wrappers([holder.body])  # CUDA's other code behind a test that is no guard has a finding
        if truth is None or holder in self.opened:
            return
        tests = [atom for atom, _ in atoms(holder.test) if tests_for_cuda(model, atom)]
        has_own_check = any(is_check(model, each) and each not in self.opened for each in tests)
        stays_narrow = model.settings.port and not all(origins_behind(model, each) for each in tests)
        needs_machine = relies_on_flag_for_cuda(model, holder, truth)
        if (has_own_check or stays_narrow) and not needs_machine:
            return
        if not model.settings.port and _is_behind_check_of_type(model, holder):
            raise NoFixError("the same flag tells whether a CUDA device that was asked for is there")
        if not needs_machine and has_to_follow(model, holder, model.region_of(holder, truth)):
            self.open(holder)
            return
        self.opened.add(holder)
        self._kept_narrow.add(holder)
        for atom in tests:
            if any(node in other.opened for other, node in (self.enter(*each) for each in origins_behind(model, atom))):
                self._keep_test_on_cuda(atom)

    def _keep_test_on_cuda(self, atom: cst.BaseExpression) -> None:
        model, rewrite = self._model, self.rewrite
        if atom in self.opened or not model.condition(atom).if_true.within(CUDA):
            raise NoFixError(f"`{rewrite.code(atom)}` also guards code that only CUDA can run")
        still_cuda = rewrite.written("torch.cuda.is_available()", atom)
        if atom not in rewrite.done:
            rewrite.done.add(atom)
            rewrite.transform(atom, lambda text: layout.fitted(model, atom, f"{text} and {still_cuda}", "and"))

    def port(self, region: list[cst.CSTNode], proves_machine: bool) -> None:
        """Rewrite the CUDA code in a region that other accelerators now reach."""
        model, rewrite = self._model, self.rewrite
        pairs.check_copies(model, region)
        check_templates(model, region)
        check_runtimes(model, region)
        check_demands_of_variable(model, region)
        if not model.settings.port:
            check_flags(model, region)
            check_types_handed_on(model, region)
            self._replace_wrappers(region)
        if "mps" not in self._own_branches and has_generic_amp(model, region):
            for release in late_scalers(model):
                rewrite.needs(release)
        for site in (*model.sites_in(region), *loose_literals(model, region)):
            if guard := self._own_guard(site, region):
                if site.tie in (Tie.MOVE, Tie.LITERAL) and only_probes(model, guard):
                    self.open(guard)  # its data has to go where the rest now does
                continue
            use = model.api_use(site.node)
            if site.tie not in PORTABLE:
                keep_on_cuda(rewrite, site, mps_has_branch="mps" in self._own_branches)
            elif use and use.name == "device_count" and use.call:
                self.widen_origin(use.call)
            else:
                is_inside = any(model.tree.contains(root, site.node) for root in region)
                rewrite_site(rewrite, site, proves_machine and is_inside)
        if not all(is_housekeeping(model, root) for root in region):
            rewrite.unsafe()
            self._port_callees(region)
        for needed in model.prerequisites_of(region):
            if not self._own_guard(Site(Tie.API, needed.read), region):
                self.provide(needed)

    def _replace_wrappers(self, region: list[cst.CSTNode]) -> None:
        """A port has a finding for each."""
        for call in filter(self.rewrite.is_new, wrappers_in(self._model, region)):
            self.rewrite.replace(call.func, self.rewrite.written("_data_parallel", call))

    def provide(self, needed: Prerequisite, where: str = "on CUDA") -> None:
        """Open the other test that a value ties to this one, where that is known to be portable."""
        other, test = self.enter(cast(Model, needed.module), needed.test)
        model, refusal = other._model, f"`{self._model.tree.code(needed.read)}` is set only {where}"
        if test in other.opened and test not in other._kept_narrow:
            return
        if needed.is_imported or test in other._kept_narrow or (truth := cuda_side(model, test)) is None:
            raise NoFixError(refusal)
        behind = model.region_of(test, truth)
        if model.obstacle_in(behind) or not (model.settings.port or model.sites_in(behind)):
            raise NoFixError(refusal)
        if not model.settings.port and {*kinds_failing_in(model, behind)} - {*self._own_branches}:
            raise NoFixError(refusal)
        other.open(test, for_all=model.settings.port)  # whoever it left out would lack the value
        for call in pins_failing_in(model, behind) if model.settings.port else ():
            pin_where_possible(other.rewrite, call)

    def _own_guard(self, site: Site, region: list[cst.CSTNode]) -> Holder | None:
        """A further test within the region that keeps a site on CUDA."""
        for holder, truth in self._model.tests_around(site.node):
            is_inside = any(self._model.tree.contains(root, holder) for root in region)
            if is_inside and holder not in self.opened and cuda_side(self._model, holder) is truth:
                return holder
        return None
