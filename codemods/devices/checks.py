"""How a single probe of the machine or check of a device is respelt to let other accelerators in."""

from collections.abc import Collection, Iterator

import libcst as cst

from accel_lint.facts.machines import CUDA
from accel_lint.python.model import Model, Tie
from accel_lint.python.syntax.nodes import STRINGS, is_not, last_name, shape, string
from accel_lint.rule import NoFixError

from ..runtime.runtime_calls import kinds_without_runtime
from ..toolkit import layout
from ..toolkit.rewrite import Rewrite
from . import pairs
from .origins import is_cuda_or_cpu_string, is_default_or_gloo, is_probe, runs_through_a_list_with_cuda
from .regions import check_rest_of_test, kinds_not_recording


def _is_joined_with_probe(model: Model, check: cst.BaseExpression) -> bool:
    """As in `wanted == "cuda" and torch.cuda.is_available()`, where the probe leaves out what has to be."""
    both = model.tree.parent(check)
    if type(both) is not cst.BooleanOperation or type(both.operator) is not cst.And:
        return False
    return is_probe(model, both.left) or is_probe(model, both.right)


def _aliases_for_cuda(model: Model, value: cst.BaseExpression) -> Iterator[cst.CSTNode]:
    """The "cuda" of `if name == "gpu": name = "cuda"`, which would pass a respelt check by."""
    for source in (each for each in model.sources(value) if string(each) == "cuda"):
        tests = [each.test for each, _ in model.tests_around(source)]
        if tests and type(tests[0]) is cst.Comparison and shape(tests[0].left) == shape(value):
            yield source


def kinds_served_later(model: Model, check: cst.BaseExpression, gone: Collection[cst.CSTNode] = ()) -> list[str]:
    """A check that let all accelerators in would take these from their own branches."""
    holder = model.tree.enclosing(check, cst.If, cst.IfExp)
    if not isinstance(holder, cst.If | cst.IfExp) or not model.tree.contains(holder.test, check):
        return []
    return sorted({kind for kind, head in model.later_branches(holder) if head not in gone})


class Checks:
    def __init__(self, rewrite: Rewrite, own_branches: Collection[str]) -> None:
        """`own_branches` are device types that are treated separately, and that every widened test leaves out."""
        self.rewrite = rewrite
        self._model = rewrite.model
        self._own_branches = own_branches
        self.left_out: dict[cst.CSTNode, tuple[str, ...]] = {}
        """For single tests, the device types that would fail behind them."""
        self.removed: set[cst.CSTNode] = set()
        """The heads of the arms that this fix deletes."""

    def leave_out(self, flag: cst.BaseExpression, kinds: tuple[str, ...]) -> None:
        code = f"{self.rewrite.spell('device-type', flag)} not in {self._listed(('cpu', *kinds), flag)}"
        self.rewrite.transform(flag, lambda text: layout.fitted(self._model, flag, f"{text} and {code}", "and"))

    def _kept_from(self, test: cst.BaseExpression) -> tuple[str, ...]:
        """The accelerators that a test has to leave out. The caller sees to that."""
        return (*self._own_branches, *self.left_out.pop(test, ()))

    def widen_probe(self, probe: cst.BaseExpression) -> None:
        rewrite = self.rewrite
        pairs.check_non_blocking(self._model, probe, through_variables=False)
        check_rest_of_test(self._model, probe)
        if kept := self._kept_from(probe):
            spell = rewrite.spell if rewrite.falls_back_on_cpu else rewrite.spell_with_torch
            kind = spell("device-type", probe)
            if kept != ("mps",) or "current_accelerator" not in kind:
                self._test_type(probe, kind, ("cpu", *kept))
                return
            code = rewrite.written("torch.accelerator.is_available() and not torch.backends.mps.is_available()", probe)
            rewrite.replace(probe, layout.fitted(self._model, probe, code, "and"))
            return
        code = rewrite.spell("available", probe)
        rewrite.replace(probe, layout.fitted(self._model, probe, code, "comparison") if " " in code else code)

    def _test_type(self, test: cst.BaseExpression, kind: str, excluded: tuple[str, ...]) -> None:
        """Replace a test, and a `not` before it, by whether the device type `kind` is none of `excluded`."""
        parent = self._model.tree.parent(test)
        target, operator = (parent, "in") if parent and is_not(parent) else (test, "not in")
        code = f"{kind} {operator} {self._listed(excluded, test)}"
        self.rewrite.replace(target, layout.fitted(self._model, target, code, "comparison"))

    def _listed(self, kinds: tuple[str, ...], at: cst.CSTNode) -> str:
        return self.rewrite.written('("' + '", "'.join(kinds) + '")', at)

    def widen_backend_check(self, check: cst.Comparison, nccl: cst.BaseExpression) -> None:
        rewrite, is_equal = self.rewrite, type(check.comparisons[0].operator) is cst.Equal
        if is_default_or_gloo(self._model, check.left):
            test = rewrite.written('!= "gloo"' if is_equal else '== "gloo"', check)
        else:  # the accelerators' backends are listed, as it may be mpi too
            others = rewrite.written('"xccl", "hccl"', check)
            test = f"{'in' if is_equal else 'not in'} ({rewrite.code(nccl)}, {others})"
        rewrite.unsafe()
        rewrite.done.add(nccl)
        rewrite.replace(check, f"{rewrite.code(check.left)} {test}")

    def widen_check(self, check: cst.BaseExpression, is_followed: bool = False) -> bool:
        """True if the widened check proves that the machine has an accelerator."""
        model, rewrite = self._model, self.rewrite
        pairs.check_non_blocking(model, check, through_variables=not is_followed)
        check_rest_of_test(model, check)
        rewrite.unsafe()
        scope = model.function_of(check) or model.tree.statement(check)
        calls_runtime = any(site.tie is Tie.API for site in model.sites_in([scope]))
        idle = kinds_without_runtime(model) if calls_runtime else ("cpu", "meta")
        value = model.compared_with_cuda(check)
        is_of_type = type(check) is cst.Attribute or (type(check) is cst.Comparison and last_name(value) == "type")
        lacking = kinds_not_recording(model, check)
        excluded = tuple(dict.fromkeys((*idle, *lacking, *self._kept_from(check)))) if is_of_type else ()
        if value and runs_through_a_list_with_cuda(model, value):
            raise NoFixError(f"`{rewrite.code(value)}` comes from a list of devices, which would still name CUDA")
        if type(check) is cst.Attribute:
            if model.lacks_device(check.value):
                raise NoFixError(f"`{rewrite.code(check.value)}` is no tensor, and has no `device`")
            self._test_type(check, f"{rewrite.code(check.value)}.device.type", excluded)
            return True
        if type(check) is cst.Comparison and value and last_name(value) == "type":
            operator = "not in" if isinstance(check.comparisons[0].operator, cst.Equal | cst.In) else "in"
            rewrite.replace(check, f"{rewrite.code(value)} {operator} {self._listed(excluded, check)}")
            return True
        # A test that refuses is there for values other than those that are seen.
        holder = model.tree.enclosing(check, cst.If)
        is_validation = holder and model.tree.contains(holder.test, check) and model.exit_of(holder.body) == "refuses"
        if value and not self._own_branches and not is_validation and is_cuda_or_cpu_string(model, value):
            negated = type(check) is cst.Comparison and isinstance(
                check.comparisons[0].operator, cst.NotEqual | cst.NotIn
            )
            code = f"{rewrite.code(value)} {'==' if negated else '!='} " + rewrite.written('"cpu"', check)
            rewrite.done.update(model.tree.descendants(check, *STRINGS))
            rewrite.replace(check, layout.fitted(model, check, code, "comparison"))
            return False
        # A string may carry an index, so it has to be compared as exactly as before.
        strings = model.tree.descendants(check, cst.SimpleString, cst.FormattedString)
        literal = next(each for each in strings if model.device_literal(each))
        suffix, kind = rewrite.code(literal).replace("cuda", "", 1), _type_to_compare(rewrite, check, value)
        rewrite.done.add(literal)
        if suffix in ("''", '""') and type(check) is cst.Comparison and _sends_the_rest_to_cpu(model, check):
            operator = "in" if type(check.comparisons[0].operator) is cst.Equal else "not in"
            rewrite.replace(check, f"{rewrite.code(check.left)} {operator} ({rewrite.code(literal)}, {kind})")
        else:
            rewrite.replace(literal, kind if suffix in ("''", '""') else f"{kind} + {suffix}")
        for alias in _aliases_for_cuda(model, value) if value else ():
            if alias not in rewrite.done:
                rewrite.done.add(alias)
                rewrite.replace(alias, _type_to_compare(rewrite, alias, value))
        if self._own_branches and model.condition(check).if_true.within(CUDA):
            if not _is_joined_with_probe(model, check):
                self.leave_out(check, tuple(self._own_branches))
        return False


def _sends_the_rest_to_cpu(model: Model, check: cst.Comparison) -> bool:
    """Whether a user or a caller picks the device by "cuda". To go on saying that must not give the CPU."""
    holder, target = model.tree.parent(check), check.comparisons[0]
    if not isinstance(holder, cst.If | cst.IfExp) or holder.test is not check or string(target.comparator) != "cuda":
        return False
    if not isinstance(target.operator, cst.Equal | cst.NotEqual):
        return False
    behind = model.sites_in(model.region_of(holder, type(target.operator) is cst.Equal))
    if not model.is_cuda_or_cpu(model.first_of_chain(holder)) and not any(map(model.is_placing, behind)):
        return False
    return any(type(each) is cst.Param or last_name(each) == "add_argument" for _, each in model.origins(check.left))


def _type_to_compare(rewrite: Rewrite, at: cst.CSTNode, value: cst.BaseExpression | None) -> str:
    """A layer's device type is "cpu" with no accelerator, and a value that falls back on that would then pass."""
    is_of_layer = rewrite.api != "shim" and rewrite.has("amp-type") and rewrite.falls_back_on_cpu
    if is_of_layer and value and any(string(each) == "cpu" for _, each in rewrite.model.origins(value)):
        return rewrite.spell_with_torch("amp-type", at)
    return rewrite.spell_built_type(at)
