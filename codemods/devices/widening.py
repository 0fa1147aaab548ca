"""Widen tests for CUDA to any accelerator, together with everything that depends on them.

A guard and its body are one fix: widening only the guard would turn a working CPU fallback into a crash.
"""

import re
from collections.abc import Collection, Iterator

import libcst as cst

from accel_lint.python.devices import device_checks, indexes
from accel_lint.python.devices.cuda_api import ApiUse, api_use
from accel_lint.python.devices.literals import device_literal
from accel_lint.python.devices.sites import PORTABLE, Site, Tie, moves_data, region_of, sites_in, tests_around
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.proof import CUDA, PROBE
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, atoms, is_not, last_name
from accel_lint.rule import NoFixError

from ..runtime.mixed_precision import rewrite_amp
from ..runtime.runtime_calls import kinds_without_runtime, rewrite_call
from ..toolkit import layout
from ..toolkit.device_literals import rewrite_backend, rewrite_literal
from ..toolkit.rewrite import Rewrite
from . import picks
from .index_to_device import functions_run_by, replace_source
from .origins import is_check, is_probe, is_shared, is_switch, origins_behind, tests_of_switch, through_logic
from .tensor_moves import rewrite_move
from .tensor_types import rewrite_tensor_type

Holder = cst.If | cst.IfExp | cst.While | cst.Assert
_PLACES_ON_CUDA = re.compile(r"""\.cuda\(|torch\.cuda\.|["']cuda[:"']""")
_TAKE_A_NAME = ("startswith", "hasattr", "getattr", "get", "replace", "split", "find")
_WITHOUT_CUDA = {"get_device_name": None, "is_bf16_supported": "False"}
"""What stands in for a query on other accelerators. None is the device's type."""


def rewrite_site(rewrite: Rewrite, site: Site, has_accelerator: bool = False) -> None:
    module, node = rewrite.module, site.node
    if site.tie is Tie.MOVE and type(node) is cst.Call:
        rewrite_move(rewrite, node)
    elif site.tie is Tie.BACKEND:
        rewrite_backend(rewrite, node)
    elif literal := device_literal(module, node):
        rewrite_literal(rewrite, literal)
    elif (use := api_use(module, node)) is None or use.entry.role == "tensor-type":
        rewrite_tensor_type(rewrite, node)
    elif use.entry.role == "amp":
        rewrite_amp(rewrite, use)
    elif use.call and indexes.index_origin(module, use.call) and _is_always_a_device(module, use.call):
        replace_source(rewrite, use.call)
    else:
        rewrite_call(rewrite, use, has_accelerator)


def _is_always_a_device(module: Module, call: cst.Call) -> bool:
    found = flow.forward(module, call)
    return bool(found.uses) and found.uses == indexes.device_uses(module, call) and not found.escapes


def cuda_side(module: Module, holder: Holder) -> bool | None:
    """How a test comes out where that proves CUDA."""
    found = outcomes(module, holder.test)
    return next(
        (truth for truth in (True, False) if found.when(truth).machines and found.when(truth).within(CUDA)), None
    )


class Widening:
    def __init__(self, rewrite: Rewrite, own_branches: Collection[str] = ()) -> None:
        """`own_branches` are device types that the file treats separately, and that widened tests leave out."""
        self.rewrite = rewrite
        self._module = rewrite.module
        self._own_branches = own_branches
        self._opened: set[cst.CSTNode] = set()

    def _is_new(self, node: cst.CSTNode) -> bool:
        is_new = node not in self._opened
        self._opened.add(node)
        return is_new

    def has_reached(self, holder: cst.CSTNode) -> bool:
        return holder in self._opened

    def open(self, holder: Holder, region: list[cst.CSTNode] | None = None) -> None:
        """Let the code behind a test for CUDA run on any accelerator."""
        module, truth = self._module, cuda_side(self._module, holder)
        if truth is None or not self._is_new(holder):
            return
        if any(atom in self.rewrite.done for atom, _ in atoms(holder.test)):
            return  # its chain has been replaced as a whole
        if isinstance(holder, cst.If | cst.IfExp) and picks.rewrite_whole(self.rewrite, holder, self._own_branches):
            return
        self.port(region_of(module, holder, truth) if region is None else region, self.open_test(holder.test))

    def open_test(self, test: cst.BaseExpression) -> bool:
        """True if the widened test proves that the machine has an accelerator."""
        proofs = [self._open_atom(atom) for atom, _ in atoms(test) if _tests_for_cuda(self._module, atom)]
        return any(proofs)

    def _open_atom(self, atom: cst.BaseExpression) -> bool:
        module, rewrite = self._module, self.rewrite
        if is_check(module, atom):
            return self._is_new(atom) and self.widen_check(atom)
        origins = origins_behind(module, atom)
        if origins and not any(is_shared(module, origin) for origin in origins):
            for origin in origins:
                self.widen_origin(origin)
            return all(last_name(origin) == "is_available" for origin in origins)
        if outcomes(module, atom) == PROBE:
            if self._is_new(atom):
                self._ask_for_any_accelerator(atom)
            return True
        if origins or not is_switch(module, atom):
            raise NoFixError(f"`{rewrite.code(atom)}` cannot be widened to other accelerators from this file")
        rewrite.unsafe()  # a switch such as `args.cuda` now means "use the accelerator"
        self._open_switch(atom)
        return False

    def _open_switch(self, switch: cst.BaseExpression) -> None:
        """`if args.cuda and not torch.cuda.is_available(): raise` would turn away what the switch now lets in."""
        probes = (
            atom
            for holder in tests_of_switch(self._module, switch)
            for atom, negated in atoms(holder.test)
            if negated and is_probe(self._module, atom) and last_name(atom) == "is_available"
        )
        for probe in filter(self._is_new, probes):
            self._ask_for_any_accelerator(probe)

    def _ask_for_any_accelerator(self, probe: cst.BaseExpression) -> None:
        rewrite = self.rewrite
        if self._own_branches:
            spell = rewrite.spell if rewrite.falls_back_on_cpu else rewrite.spell_with_torch
            self._test_type(probe, spell("device-type", probe), ("cpu", *self._own_branches))
            return
        code = rewrite.spell("available", probe)
        rewrite.replace(probe, layout.fitted(self._module, probe, code, "comparison") if " " in code else code)

    def _test_type(self, test: cst.BaseExpression, kind: str, excluded: tuple[str, ...]) -> None:
        """Replace a test, and a `not` before it, by whether the device type `kind` is none of `excluded`."""
        parent = self._module.tree.parent(test)
        target, operator = (parent, "in") if parent and is_not(parent) else (test, "not in")
        code = f"{kind} {operator} {self._listed(excluded, test)}"
        self.rewrite.replace(target, layout.fitted(self._module, target, code, "comparison"))

    def _listed(self, kinds: tuple[str, ...], at: cst.CSTNode) -> str:
        return self.rewrite.written('("' + '", "'.join(kinds) + '")', at)

    def widen_check(self, check: cst.BaseExpression) -> bool:
        """True if the widened check proves that the machine has an accelerator."""
        module, rewrite = self._module, self.rewrite
        rewrite.unsafe()
        scope = scopes.function_of(module, check) or module.tree.statement(check)
        calls_runtime = any(site.tie is Tie.API for site in sites_in(module, [scope]))
        idle = kinds_without_runtime(module) if calls_runtime else ("cpu", "meta")
        excluded, value = (
            tuple(dict.fromkeys((*idle, *self._own_branches))),
            device_checks.compared_with_cuda(module, check),
        )
        if type(check) is cst.Attribute:
            self._test_type(check, f"{rewrite.code(check.value)}.device.type", excluded)
            return True
        if type(check) is cst.Comparison and value and last_name(value) == "type":
            operator = "not in" if isinstance(check.comparisons[0].operator, cst.Equal | cst.In) else "in"
            rewrite.replace(check, f"{rewrite.code(value)} {operator} {self._listed(excluded, check)}")
            return True
        # A string may carry an index, so it has to be compared as exactly as before.
        strings = module.tree.descendants(check, cst.SimpleString, cst.FormattedString)
        literal = next(each for each in strings if device_literal(module, each))
        suffix, kind = rewrite.code(literal).replace("cuda", "", 1), rewrite.spell("amp-type", check)
        rewrite.done.add(literal)
        rewrite.replace(literal, kind if suffix in ("''", '""') else f"{kind} + {suffix}")
        return False

    def widen_origin(self, origin: cst.BaseExpression) -> None:
        """Widen a probe or a check of a device, and then each test that is computed from it."""
        module, rewrite = self._module, self.rewrite
        if not self._is_new(origin) or origin in rewrite.done:
            return
        use = api_use(module, origin.func) if type(origin) is cst.Call else None
        if use is None:
            self.widen_check(origin)
        elif use.name == "is_available":
            self._ask_for_any_accelerator(origin)
        else:
            rewrite.unsafe()
            rewrite_call(rewrite, use)
        found = flow.forward(module, origin, through_logic)
        if found.holders:
            rewrite.unsafe()
        for each in found.uses:
            holder = module.tree.parent(each)
            if isinstance(holder, Holder) and holder.test is each:
                self._follow(holder)
            elif type(holder) is cst.For:
                self.port([holder.body], proves_machine=True)
            elif type(holder) is cst.CompFor and (comprehension := module.tree.parent(holder)):
                self.port([comprehension], proves_machine=True)
            elif passed := flow.passed_to(module, each):
                self._hand_over(*passed)

    def _hand_over(self, call: cst.Call, given: cst.Arg) -> None:
        """Code in other files that is told `use_cuda=True` goes on to use CUDA."""
        module, rewrite = self._module, self.rewrite
        functions = list(functions_run_by(module, call))
        for owner, function in functions:
            parameter = flow.parameter_for(function, call, given)
            if parameter and "cuda" in parameter.name.value and _PLACES_ON_CUDA.search(owner.source.text):
                raise NoFixError(f"`{last_name(call)}` in another file would use CUDA when given the wider flag")
        if not functions and "cuda" in last_name(given.keyword) and self._is_new(given):
            still_cuda = rewrite.written("torch.cuda.is_available()", call)
            form = "({}) and {}" if isinstance(given.value, cst.BooleanOperation | cst.IfExp) else "{} and {}"
            rewrite.transform(given.value, lambda text: form.format(text, still_cuda))

    def _follow(self, holder: Holder) -> None:
        """A test whose flag has been widened is opened too, or else kept to CUDA."""
        module, truth = self._module, cuda_side(self._module, holder)
        if truth is None or holder in self._opened:
            return
        tests = [atom for atom, _ in atoms(holder.test) if _tests_for_cuda(module, atom)]
        has_own_check = any(is_check(module, each) and each not in self._opened for each in tests)
        if has_own_check:
            return
        if _has_to_follow(module, region_of(module, holder, truth)):
            self.open(holder)
            return
        self._opened.add(holder)
        for atom in tests:
            if not self._opened.isdisjoint(origins_behind(module, atom)):
                self._keep_test_on_cuda(atom)

    def _keep_test_on_cuda(self, atom: cst.BaseExpression) -> None:
        module, rewrite = self._module, self.rewrite
        if not outcomes(module, atom).if_true.within(CUDA):
            raise NoFixError(f"`{rewrite.code(atom)}` also guards code that only CUDA can run")
        still_cuda = rewrite.written("torch.cuda.is_available()", atom)
        rewrite.transform(atom, lambda text: layout.fitted(module, atom, f"{text} and {still_cuda}", "and"))

    def port(self, region: list[cst.CSTNode], proves_machine: bool) -> None:
        """Rewrite the CUDA code in a region that other accelerators now reach."""
        module, rewrite = self._module, self.rewrite
        for site in (*sites_in(module, region), *_loose_literals(module, region)):
            if guard := self._own_guard(site, region):
                if site.tie in (Tie.MOVE, Tie.LITERAL) and _only_probes(module, guard):
                    self.open(guard)  # its data has to go where the rest now does
                continue
            use = api_use(module, site.node)
            if site.tie not in PORTABLE:
                self._keep_on_cuda(site, use)
            elif use and use.name == "device_count" and use.call:
                self.widen_origin(use.call)
            else:
                is_inside = any(module.tree.contains(root, site.node) for root in region)
                rewrite_site(rewrite, site, proves_machine and is_inside)
        if not all(_is_housekeeping(module, root) for root in region):
            rewrite.unsafe()

    def _own_guard(self, site: Site, region: list[cst.CSTNode]) -> Holder | None:
        """A further test within the region that keeps a site on CUDA."""
        for holder, truth in tests_around(self._module, site.node):
            is_inside = any(self._module.tree.contains(root, holder) for root in region)
            if is_inside and holder not in self._opened and cuda_side(self._module, holder) is truth:
                return holder
        return None

    def _keep_on_cuda(self, site: Site, use: ApiUse | None) -> None:
        """A statement that gives nothing to the code after it can have a guard of its own."""
        module, rewrite = self._module, self.rewrite
        line, still_cuda = module.tree.statement(site.node), rewrite.written("torch.cuda.is_available()", site.node)
        is_standalone = type(line) is cst.SimpleStatementLine and all(type(each) is cst.Expr for each in line.body)
        if is_standalone and site.tie is not Tie.KERNEL and not moves_data(module, [line]):
            if self._is_new(line):
                rewrite.guard(line, still_cuda)
        elif use and (call := use.call) and use.name in _WITHOUT_CUDA:
            otherwise = _WITHOUT_CUDA[use.name] or rewrite.spell("device-type", call)
            tail = f"if {still_cuda} else {otherwise}"
            if self._is_new(call):
                rewrite.transform(call, lambda text: layout.fitted(module, call, f"{text} {tail}"))
        else:
            raise NoFixError(f"`{module.tree.code(site.node).partition('(')[0]}` behind the same test is for CUDA only")


def _tests_for_cuda(module: Module, atom: cst.BaseExpression) -> bool:
    return any(side.machines and side.within(CUDA) for side in outcomes(module, atom))


def _loose_literals(module: Module, region: list[cst.CSTNode]) -> Iterator[Site]:
    """Behind a test for CUDA, a "cuda" that is kept or handed on is a device, even if its use cannot be seen."""
    for node in (each for root in region for each in module.tree.descendants(root, *STRINGS)):
        literal = device_literal(module, node)
        if not literal or literal.kind != "cuda":
            continue
        parent, passed = module.tree.parent(literal.whole), flow.passed_to(module, literal.whole)
        if type(parent) is cst.Element:
            parent = module.tree.parent(module.tree.parent(parent) or parent)
        is_kept = isinstance(parent, cst.Assign | cst.AnnAssign | cst.Return | cst.IfExp)
        if is_kept or (passed and last_name(passed[0]) not in _TAKE_A_NAME):
            yield Site(Tie.LITERAL, literal.node)


def _only_probes(module: Module, holder: Holder) -> bool:
    return any(side.probed and not side.chosen for side in outcomes(module, holder.test))


def _has_to_follow(module: Module, region: list[cst.CSTNode]) -> bool:
    """Whether code can run on any accelerator, or else deals with data that is now there."""
    ties = {site.tie for site in sites_in(module, region)}
    if ties <= PORTABLE:
        return True
    return bool(ties & PORTABLE) and (Tie.MOVE in ties or Tie.LITERAL in ties or moves_data(module, region))


def _is_housekeeping(module: Module, root: cst.CSTNode) -> bool:
    """Whether code only waits, seeds or frees memory, so that running it elsewhere moves nothing."""
    if type(root) is cst.Else or module.tree.descendants(root, cst.Assign, cst.Return, cst.AugAssign, cst.Raise):
        return False
    for call in module.tree.descendants(root, cst.Call):
        use = api_use(module, call.func)
        is_quiet = use and (use.entry.idle or use.entry.allocator or (use.name == "synchronize" and not call.args))
        if not is_quiet and last_name(call) not in ("collect", "is_available"):
            return False
    return True
