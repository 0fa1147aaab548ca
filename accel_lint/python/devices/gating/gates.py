"""The tests that a port has to open: those that refuse a target, or make it go without what it needs.

A test that only keeps NVIDIA's own tuning, profiling or kernels to NVIDIA is no gate, and stays as it is.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import EVERY_TARGET
from accel_lint.facts.machines import ACCELERATORS, CPU, CUDA, MACHINES
from accel_lint.project.packages import is_test_path
from accel_lint.python.devices import ladders
from accel_lint.python.devices.checkers import Region, behind_checker, behind_predicate, decorator_around
from accel_lint.python.devices.device_checks import is_device_check, needless_check
from accel_lint.python.devices.gating.failing_branches import (
    denies_half_precision,
    scatters_data,
    takes_for_host,
    withholds_result,
)
from accel_lint.python.devices.gating.missed_work import goes_without, misses_wrapper
from accel_lint.python.devices.gating.obstacles import obstacle_in
from accel_lint.python.devices.gating.on_cpu import names_cpu
from accel_lint.python.devices.gating.plain_branches import other_ways_in, plain_side
from accel_lint.python.devices.gating.selection import Code, other_branch, selection, telling_atoms, with_branches
from accel_lint.python.devices.sites import PORTABLE, is_nccl, is_placing, sites_in
from accel_lint.python.guards import marks
from accel_lint.python.guards.backend_scope import of_definition
from accel_lint.python.guards.branches import (
    IMPORT_ERRORS,
    Holder,
    chain_of,
    exit_of,
    handler_for,
    neighbour,
    region_of,
    tests_around,
)
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.reachability import UNKNOWN, Fate, Reach, Turn
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import definitions, functions
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.exposure import has_tests, modules_of_program
from accel_lint.python.semantic.patches import mocks_cuda
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, last_name, small_statements


class Gate(NamedTuple):
    holder: cst.CSTNode
    """The `if`, conditional expression, `while`, `assert` or skip mark."""
    test: cst.BaseExpression
    truth: bool
    """How the test comes out for those who are let in."""
    keeps_out: frozenset[str]
    refuses: bool
    region: Code
    obstacle: str | None = None
    """What behind it only CUDA can run."""


def _refuses(module: Module, holder: Holder, truth: bool) -> bool:
    if type(holder) is not cst.If:
        return type(holder) is cst.Assert and truth
    links = [*chain_of(holder)]
    last = links[-1].orelse
    other = holder.body if not truth else last.body if type(last) is cst.Else else None
    if other is None and all(exit_of(module, each.body) == "returns" for each in links):
        after = neighbour(module, module.tree.statement(holder), 1)  # an `else` that is not spelt out
        raised = [each for each in (small_statements(after) if after else ()) if type(each) is cst.Raise]
        return bool(raised) and not _is_way_to_fallback(module, raised[0])
    if other is None or exit_of(module, other) != "refuses":
        return False
    # `raise ImportError` within a `try` only leads to the fallback.
    raised = module.tree.descendants(other, cst.Raise)
    return not raised or not all(_is_way_to_fallback(module, each) for each in raised)


def _is_way_to_fallback(module: Module, statement: cst.Raise) -> bool:
    return last_name(statement.exc) in IMPORT_ERRORS and handler_for(module, statement, IMPORT_ERRORS) is not None


def _lets_all_in(module: Module, holder: Holder, truth: bool) -> bool:
    """Nobody fails `device.type == "cuda" and not torch.cuda.is_available()` who did not ask for CUDA."""
    return not condition(module, holder.test).when(not truth).machines


def refusal_at(module: Module, holder: Holder) -> Gate | None:
    """A test that stops the machines which fail it, whatever is behind it."""
    truth = next((each for each in (True, False) if _refuses(module, holder, each)), None)
    if truth is None or _lets_all_in(module, holder, truth):
        return None
    if not (keeps_out := selection(module, holder.test, truth) - with_branches(module, holder)):
        return None
    return Gate(holder, holder.test, truth, keeps_out, True, [])


@memoized()
def gate_at(module: Module, holder: cst.CSTNode) -> Gate | None:
    return _gate_by_need(module, holder) or gate_by_agreement(module, holder)


@memoized()
def gate_by_agreement(module: Module, holder: cst.CSTNode) -> Gate | None:
    """A plain branch for CUDA. A program's are opened all or none, as any two of them may count on each other."""
    if not isinstance(holder, ladders.Branching) or (truth := plain_side(module, holder)) is None:
        return None
    if _gate_by_need(module, holder) or _lets_all_in(module, holder, truth):
        return None
    if not all(_gate_by_need(other, each) for other in modules_of_program(module) for each in other_ways_in(other)):
        return None
    keeps_out = selection(module, holder.test, truth) - CPU
    return Gate(holder, holder.test, truth, keeps_out, False, region_of(module, holder, truth))


@memoized()
def _gate_by_need(module: Module, holder: cst.CSTNode) -> Gate | None:
    if type(holder) is cst.Call:
        return _mark_gate(module, holder)
    if not isinstance(holder, Holder):
        return None
    if gate := refusal_at(module, holder):
        region = region_of(module, holder, gate.truth)
        is_mark = _skips(module, holder) and decorator_around(module, holder) is not None
        if is_mark and not is_test_path(module.project, module.source.path):
            return None  # the tests that it is put on are not followed from here
        obstacle = _asked_of_nvidia(module, holder.test) or obstacle_in(module, region)
        obstacle = obstacle or _first_obstacle(behind_checker(module, holder)) or _package_demanded(module, gate)
        # A test of what only CUDA has is rightly skipped.
        return None if obstacle and (is_mark or has_tests(module)) else gate._replace(region=region, obstacle=obstacle)
    for truth in () if isinstance(holder, cst.Assert) else (True, False):
        assert not isinstance(holder, cst.Assert)
        keeps_out = selection(module, holder.test, truth)
        if _lets_all_in(module, holder, truth):
            continue
        if "other" in keeps_out and keeps_out.isdisjoint(CUDA) and not _asked_of_nvidia(module, holder.test, True):
            region, other = region_of(module, holder, truth), other_branch(module, holder, truth)
            is_scattered = scatters_data(module, region) and not scatters_data(module, other)
            stops_rest = (denies_half_precision, withholds_result, takes_for_host)
            if is_scattered or any(each(module, holder, other) for each in stops_rest):
                keeps_out -= with_branches(module, holder) | CPU
                obstacle = "`scatter`" if is_scattered else obstacle_in(module, region)
                return Gate(holder, holder.test, truth, keeps_out, False, region, obstacle)
            if goes_without(module, holder, region, other) and not _is_open_to_all(module, holder.test, region + other):
                obstacle = obstacle_in(module, region) or obstacle_beyond(module, holder, truth)
                is_fast_path = obstacle and not _leaves_rest_on_cpu(module, holder, region, other)
                is_fast_path = is_fast_path and not misses_wrapper(module, holder, region, other)
                keeps_out -= with_branches(module, holder) | _served_like_cpu(module, holder.test)
                return None if is_fast_path else Gate(holder, holder.test, truth, keeps_out, False, region, obstacle)
    return None


def _is_open_to_all(module: Module, test: cst.BaseExpression, code: Code) -> bool:
    """Whether only the name of an option speaks of CUDA, and nothing behind it does. Anyone can turn that on."""
    sides = {atom: condition(module, atom).if_true for atom, _ in telling_atoms(module, test)}
    narrow = [atom for atom, side in sides.items() if "other" not in side.machines]
    if not narrow or any(sides[each].is_probed for each in narrow) or sites_in(module, code):
        return False
    given = [(other, value) for each in narrow for other, value in origins(module, each)]
    is_given = all(
        isinstance(each, cst.Param | cst.Subscript) or is_constant(each, "True", "False") for _, each in given
    )
    around = ((other, holder.test) for other, each in given for holder, _ in tests_around(other, each))
    return is_given and all(condition(*each) == UNKNOWN for each in around)


def _leaves_rest_on_cpu(module: Module, holder: Holder, region: Code, other: Code) -> bool:
    if other:
        return names_cpu(module, other) and any(side.is_probed for side in condition(module, holder.test))
    return any(is_placing(module, each) for each in sites_in(module, region))


def _served_like_cpu(module: Module, test: cst.BaseExpression) -> frozenset[str]:
    """To a test of a group's backend MPS is the CPU, as both have gloo."""
    named = module.tree.descendants(test, cst.SimpleString, cst.Attribute)
    return CPU | {"mps"} if any(is_nccl(module, each) for each in named) else CPU


def is_reported_otherwise(module: Module, holder: cst.CSTNode) -> bool:
    """Whether a gate is a pick of a device, a ladder or a needless check, which the hook reports too."""
    if isinstance(holder, cst.If | cst.Assert) and needless_check(module, holder):
        return True
    first = ladders.first_of_chain(module, holder) if isinstance(holder, ladders.Branching) else None
    return first is not None and (ladders.is_cuda_or_cpu(module, first) or ladders.is_device_ladder(module, first))


def _asked_of_nvidia(module: Module, test: cst.BaseExpression, has_fallback: bool = False) -> str | None:
    """A query within a test that only CUDA answers, as of the compute capability.

    A port can ask any accelerator about bfloat16. One that has no such query says no, and so needs a fallback.
    """
    answered = ("is_bf16_supported",) if has_fallback and module.settings.port else ()
    found = (site.node for site in sites_in(module, [test]) if site.tie not in PORTABLE)
    return next((f"`{name}` in this test" for name in map(last_name, found) if name not in answered), None)


def _package_demanded(module: Module, gate: Gate) -> str | None:
    """A vendor's package that those who pass must have, wherever it is used. Triton has other backends."""
    known = condition(module, gate.test).when(gate.truth).known
    needed = (name for name, machines in vendor_packages(module.settings).items() if name in known and machines <= CUDA)
    return next((f"`{name}`" for name in needed if name != "triton"), None)


def _skips(module: Module, holder: Holder) -> bool:
    return any(last_name(each).lower() in ("skip", "skiptest") for each in module.tree.descendants(holder, cst.Call))


def _first_obstacle(regions: Iterable[Region]) -> str | None:
    return next(filter(None, (obstacle_in(*each) for each in regions)), None)


def obstacle_beyond(module: Module, holder: Holder, truth: bool) -> str | None:
    """What only CUDA can run in the code that asks the function with this test."""
    return _first_obstacle(behind_predicate(module, holder, truth))


def _mark_gate(module: Module, mark: cst.Call) -> Gate | None:
    """A `skipif` or `skipUnless`, if every test that it is put on is portable."""
    name, test = last_name(mark).lower().replace("_", ""), argument(mark, 0, "condition")
    if name not in ("skipif", "skipunless") or test is None:
        return None
    truth = name == "skipunless"
    keeps_out = selection(module, test, truth)
    is_for_cuda = "other" in keeps_out and keeps_out.isdisjoint(CUDA) and not _asked_of_nvidia(module, test)
    marked = list(_marked_by(module, mark)) if is_for_cuda else []
    if not marked or not all(is_portable_test(*each) for each in marked):
        return None
    return Gate(mark, test, truth, keeps_out, True, [each for other, each in marked if other is module])


def _marked_by(module: Module, mark: cst.BaseExpression) -> Iterator[tuple[Module, cst.CSTNode]]:
    parent = module.tree.parent(mark)
    start = module.tree.parent(parent) if type(parent) is cst.Element else mark
    for other, found in destinations(module, start) if isinstance(start, cst.BaseExpression) else ():
        yield from ((other, scopes.scope_of(other, each)) for each in found.holders if last_name(each) == "pytestmark")
        for use in found.uses:
            decorator = other.tree.enclosing(use, cst.Decorator)
            yield other, (decorator and other.tree.parent(decorator)) or scopes.scope_of(other, use)


@memoized(False)
def is_portable_test(module: Module, test: cst.CSTNode) -> bool:
    """Of a test function, class or module. A wrapper that applies a mark to whatever it is given is none."""
    is_test = not isinstance(test, cst.FunctionDef) or test.name.value.startswith("test")
    if not is_test or not has_tests(module) or obstacle_in(module, [test]):
        return False
    return not isinstance(test, cst.FunctionDef) or not (mocks_cuda(module, test) or _expects_cuda(module, test))


def _expects_cuda(module: Module, test: cst.FunctionDef) -> bool:
    """Whether a test that is named for CUDA checks for it. No rule looks there, so no fix would follow."""
    if not of_definition(module, test).within(CUDA):
        return False
    return any(
        is_device_check(module, each) for each in module.tree.descendants(test.body, cst.Comparison, cst.Attribute)
    )


def named_mark_keeps_out(module: Module, decorator: cst.Decorator) -> frozenset[str]:
    """Whom a mark such as `@requires_cuda` keeps from a portable test, where its definition is no gate."""
    mark = decorator.decorator
    passed = marks.of_mark(module, mark).machines
    if passed != CUDA or last_name(mark).lower().startswith("skip"):
        return frozenset()
    made = (value for other, value in _mark_values(module, mark) if gate_at(other, value))
    test = module.tree.parent(decorator)
    return MACHINES - passed if test and not any(made) and is_portable_test(module, test) else frozenset()


def _mark_values(module: Module, mark: cst.BaseExpression) -> Iterator[tuple[Module, cst.CSTNode]]:
    yield from ((other, value) for other, (_, _, value) in definitions(module, mark) if value)


def waiting_at(module: Module, reached: Reach) -> frozenset[str]:
    """The targets that nothing but gates keeps from a piece of code."""
    if "nvidia" not in reached.machines:
        return frozenset()
    waiting, kept_out = frozenset[str](), reached.machines
    for turn in sorted(reached.turns, key=lambda each: (each.path, each.test)):
        if EVERY_TARGET & turn.machines - kept_out and (let_in := _let_in_by(module, turn)) is not None:
            waiting, kept_out = waiting | turn.machines, kept_out | turn.machines - let_in
    return (EVERY_TARGET if module.settings.asks_for_cpu else EVERY_TARGET & ACCELERATORS) & waiting - kept_out


def _let_in_by(module: Module, turn: Turn) -> frozenset[str] | None:
    """Whom a port lets past a test. None if the test only repeats what an earlier one has settled."""
    other = module.open(turn.path)
    near: list[cst.CSTNode] = (
        other.tree.nodes_near([turn.test.start], (cst.If, cst.IfExp, cst.While, cst.Assert, cst.Call, cst.Decorator))
        if other
        else []
    )
    for node in near if other else ():
        assert other is not None
        test = node.test if isinstance(node, Holder) else node.decorator if type(node) is cst.Decorator else node
        if other.span(test) == turn.test:
            if gate := gate_at(other, node):
                return gate.keeps_out
            if isinstance(node, Holder) and not any(telling_atoms(other, node.test)):
                return None
            if type(node) is cst.Decorator and (marked := other.tree.parent(node)) and is_portable_test(other, marked):
                return turn.machines
            if type(node) is cst.Call and functions(other, node) and turn.fate is Fate.REFUSED and not has_tests(other):
                return turn.machines  # as `require_cuda()`, which has the gate
    return frozenset()
