"""Widen tests for CUDA to any accelerator, together with everything that depends on them.

A guard and its body are one fix: widening only the guard would turn a working CPU fallback into a crash.
"""

import libcst as cst

from accel_lint.python import device_checks, flow, importers, indexes, scopes
from accel_lint.python.conditions import outcomes
from accel_lint.python.cuda_api import ApiUse, api_use
from accel_lint.python.devices import device_literal
from accel_lint.python.module import Module
from accel_lint.python.proof import CUDA, NOTHING, PROBE
from accel_lint.python.sites import PORTABLE, Site, Tie, moves_data, region_of, sites_in
from accel_lint.python.syntax import argument, atoms, is_not, last_name
from accel_lint.rule import NoFixError

from . import layout, picks
from .device_literals import rewrite_backend, rewrite_literal
from .index_to_device import replace_source
from .mixed_precision import rewrite_amp
from .rewrite import Rewrite
from .runtime_calls import rewrite_call
from .tensor_moves import rewrite_move, rewrite_tensor_type

Holder = cst.If | cst.IfExp | cst.While | cst.Assert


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


def _through_logic(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: what is computed from a test is a test too."""
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if isinstance(parent, cst.BooleanOperation | cst.Comparison) or (
        is_not(parent) and type(parent) is cst.UnaryOperation
    ):
        return parent
    return passed[0] if passed and last_name(passed[0]) in ("bool", "range") else None


def cuda_side(module: Module, holder: Holder) -> bool | None:
    """How a test comes out where that proves CUDA."""
    found = outcomes(module, holder.test)
    return next(
        (truth for truth in (True, False) if found.when(truth).machines and found.when(truth).within(CUDA)), None
    )


class Widening:
    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self._module = rewrite.module
        self._opened: set[cst.CSTNode] = set()

    def _is_new(self, node: cst.CSTNode) -> bool:
        is_new = node not in self._opened
        self._opened.add(node)
        return is_new

    def open(self, holder: Holder, region: list[cst.CSTNode] | None = None) -> None:
        """Let the code behind a test for CUDA run on any accelerator."""
        module, truth = self._module, cuda_side(self._module, holder)
        if truth is None or not self._is_new(holder):
            return
        if isinstance(holder, cst.If | cst.IfExp) and picks.rewrite_whole(self.rewrite, holder):
            for atom, _ in atoms(holder.test):
                self._opened.add(atom)
            return
        proves_machine = False
        for atom, _ in atoms(holder.test):
            if any(side.machines and side.within(CUDA) for side in outcomes(module, atom)):
                proves_machine |= self._open_atom(atom)
        self._port(region_of(module, holder, truth) if region is None else region, proves_machine)

    def _open_atom(self, atom: cst.BaseExpression) -> bool:
        """Widen one test. True if it then proves that the machine has an accelerator."""
        module, rewrite = self._module, self.rewrite
        if device_checks.is_device_check(module, atom):
            return self._is_new(atom) and self.widen_check(atom)
        probes = self._probes_behind(atom)
        found = outcomes(module, atom)
        if probes and not any(self._is_shared(probe) for probe in probes):
            for probe in probes:
                self.widen_probe(probe)
            return all(probe.name == "is_available" for probe in probes)
        if found == PROBE:
            if self._is_new(atom):
                rewrite.replace(atom, self._available(atom))
            return True
        if (
            found.if_false == NOTHING
            and found.if_true.machines == CUDA
            and not probes
            and "cuda" in rewrite.code(atom).lower()
        ):
            rewrite.unsafe()  # a switch such as `args.cuda`, which now means "use the accelerator"
            return False
        raise NoFixError(f"`{rewrite.code(atom)}` cannot be widened to other accelerators from this file")

    def _available(self, at: cst.BaseExpression) -> str:
        code = self.rewrite.spell("available", at)
        return layout.fitted(self._module, at, code, "comparison") if " " in code else code

    def widen_check(self, check: cst.BaseExpression) -> bool:
        rewrite, value = self.rewrite, device_checks.compared_with_cuda(self._module, check)
        rewrite.unsafe()
        others = rewrite.written('("cpu", "meta")', check)
        if type(check) is cst.Attribute:
            code, parent = f"{rewrite.code(check.value)}.device.type", self._module.tree.parent(check)
            target, operator = (parent, "in") if parent and is_not(parent) else (check, "not in")
            rewrite.replace(target, layout.fitted(self._module, target, f"{code} {operator} {others}", "comparison"))
            return True
        assert value is not None
        comparison = check.comparisons[0] if type(check) is cst.Comparison else None
        if comparison and last_name(value) == "type":
            operator = "not in" if isinstance(comparison.operator, cst.Equal | cst.In) else "in"
            rewrite.replace(check, f"{rewrite.code(value)} {operator} {others}")
            return True
        # A string may carry an index, so it has to be compared as exactly as before.
        strings = self._module.tree.descendants(check, cst.SimpleString, cst.FormattedString)
        literal = next(each for each in strings if device_literal(self._module, each))
        suffix = rewrite.code(literal).replace("cuda", "", 1)
        kind = rewrite.spell("amp-type", check)
        rewrite.replace(literal, kind if len(suffix) == 2 else f"{kind} + {suffix}")
        return False

    def _probes_behind(self, test: cst.BaseExpression, depth: int = 0) -> list[ApiUse]:
        """The calls of `is_available` and `device_count` in this file that a test is computed from."""
        found: list[ApiUse] = []
        for source in flow.sources(self._module, test) if depth < 6 else ():
            if type(source) is cst.Call and (use := api_use(self._module, source.func)):
                found += [use] if use.vendor == "cuda" and use.name in ("is_available", "device_count") else []
            elif type(source) is cst.Param:
                found += (
                    use
                    for each in flow.arguments_for(self._module, source)
                    for use in self._probes_behind(each, depth + 1)
                )
            elif inner := _operand_of(source):
                found += self._probes_behind(inner, depth + 1)
        return found

    def _is_shared(self, probe: ApiUse) -> bool:
        """Whether other files test the flag too, which this fix would not reach."""
        module = self._module
        holders = flow.forward(module, probe.call or probe.node, _through_logic).holders
        own = (each for each in holders if type(each) is cst.Name and scopes.scope_of(module, each) is module.tree.root)
        return any(importers.is_taken_from(module, last_name(each)) for each in own)

    def widen_probe(self, probe: ApiUse) -> None:
        module, rewrite = self._module, self.rewrite
        assert probe.call is not None
        if not self._is_new(probe.call):
            return
        found = flow.forward(module, probe.call, _through_logic)
        if probe.name == "is_available":
            rewrite.replace(probe.call, self._available(probe.call))
        else:
            rewrite.unsafe()
            rewrite_call(rewrite, probe)
        if found.holders:
            rewrite.unsafe()
        for use in found.uses:
            holder = module.tree.parent(use)
            if isinstance(holder, cst.If | cst.IfExp | cst.While | cst.Assert) and holder.test is use:
                self._follow(holder)
            elif type(holder) is cst.For:
                self._port([holder.body], proves_machine=True)
            elif type(holder) is cst.CompFor and (comprehension := module.tree.parent(holder)):
                self._port([comprehension], proves_machine=True)

    def _follow(self, holder: Holder) -> None:
        """Deal with a test whose flag has been widened."""
        module, truth = self._module, cuda_side(self._module, holder)
        if truth is None or holder in self._opened:
            return
        region = region_of(module, holder, truth)
        ties = {site.tie for site in sites_in(module, region)}
        if not ties or (ties & PORTABLE and (ties <= PORTABLE or moves_data(module, region) or Tie.MOVE in ties)):
            if not any(device_checks.is_device_check(module, atom) for atom, _ in atoms(holder.test)):
                self.open(holder)
                return
        self._opened.add(holder)
        atom = next(each for each, _ in atoms(holder.test) if any(side.within(CUDA) for side in outcomes(module, each)))
        if any(use.call in self._opened for use in self._probes_behind(atom)):
            if not outcomes(module, atom).if_true.within(CUDA):
                raise NoFixError(f"`{self.rewrite.code(atom)}` also guards code that only CUDA can run")
            still_cuda = self.rewrite.written("torch.cuda.is_available()", atom)
            self.rewrite.transform(atom, lambda text: layout.fitted(module, atom, f"{text} and {still_cuda}", "and"))

    def _port(self, region: list[cst.CSTNode], proves_machine: bool) -> None:
        module, rewrite = self._module, self.rewrite
        for site in sites_in(module, region):
            if self._has_own_guard(site, region):
                continue
            is_inside = any(module.tree.contains(root, site.node) for root in region)
            if site.tie in PORTABLE:
                use = api_use(module, site.node)
                if use and use.name == "device_count" and use.call:
                    self.widen_probe(use)
                else:
                    rewrite_site(rewrite, site, proves_machine and is_inside)
            else:
                self._keep_on_cuda(site)
        if not all(_is_housekeeping(module, root) for root in region):
            rewrite.unsafe()

    def _has_own_guard(self, site: Site, region: list[cst.CSTNode]) -> bool:
        """Whether a further test, which stays as it is, keeps a site on CUDA."""
        module = self._module
        for child, parent in module.tree.lineage(site.node):
            if any(child is root for root in region):
                break
            if isinstance(parent, cst.If | cst.IfExp) and child is not parent.test and parent not in self._opened:
                if cuda_side(module, parent) is (child is parent.body):
                    return True
        return False

    def _keep_on_cuda(self, site: Site) -> None:
        """A statement that gives nothing to the code after it can have a guard of its own."""
        module = self._module
        line = module.tree.statement(site.node)
        is_standalone = type(line) is cst.SimpleStatementLine and all(type(each) is cst.Expr for each in line.body)
        if not is_standalone or site.tie is Tie.KERNEL or moves_data(module, [line]):
            raise NoFixError(f"`{module.tree.code(site.node).partition('(')[0]}` behind the same test is for CUDA only")
        if self._is_new(line):
            self.rewrite.guard(line, self.rewrite.written("torch.cuda.is_available()", line))


def _operand_of(node: cst.CSTNode) -> cst.BaseExpression | None:
    if type(node) is cst.UnaryOperation:
        return node.expression
    if type(node) is cst.Comparison:
        return node.left
    return argument(node, 0) if type(node) is cst.Call and last_name(node) == "bool" else None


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
