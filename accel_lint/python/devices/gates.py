"""The tests that a port has to open: those that refuse a target, or make it go without what it needs.

A test that only keeps NVIDIA's own tuning, profiling or kernels to NVIDIA is no gate, and stays as it is.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import EVERY_TARGET
from accel_lint.facts.conventions import backend_words, says
from accel_lint.facts.machines import ACCELERATORS, CPU, CUDA, MACHINES, device_types
from accel_lint.project.packages import is_test_path
from accel_lint.python.devices import ladders
from accel_lint.python.devices.checkers import Region, behind_checker, behind_predicate, decorator_around
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.device_checks import needless_check
from accel_lint.python.devices.kernels import is_extension
from accel_lint.python.devices.literals import device_literal
from accel_lint.python.devices.obstacles import obstacle_in
from accel_lint.python.devices.positions import Place, place_of
from accel_lint.python.devices.sites import PORTABLE, Tie, is_done_for_others, is_placing, is_seeded_anyway, sites_in
from accel_lint.python.guards import marks
from accel_lint.python.guards.branches import (
    IMPORT_ERRORS,
    Holder,
    chain_of,
    exit_of,
    following,
    handler_for,
    neighbour,
    region_of,
)
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.reachability import PROBE, Condition, Fate, Reach, Turn, on
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import definitions, functions
from accel_lint.python.semantic.exposure import has_tests
from accel_lint.python.semantic.names import callee, imported_path, qualified
from accel_lint.python.semantic.values import destinations
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, atoms, dotted, is_constant, last_name, small_statements, string

_HALF = ("half", "bfloat16", "float16")
_GENERIC_RUNTIME = ("torch.accelerator.", "torch.get_device_module()", "torch.amp.", "torch.autocast")
_BUFFERS = ("torch.empty", "torch.zeros")
_DEVICE_WORDS = frozenset({"gpu", "nvidia", "nccl", "rocm", "hip", *device_types()})
_PUTS_DATA = (Place.TENSOR, Place.DEVICE, Place.LOAD)
_Code = list[cst.CSTNode]


class Gate(NamedTuple):
    holder: cst.CSTNode
    """The `if`, conditional expression, `while`, `assert` or skip mark."""
    test: cst.BaseExpression
    truth: bool
    """How the test comes out for those who are let in."""
    keeps_out: frozenset[str]
    refuses: bool
    region: _Code
    obstacle: str | None = None
    """What behind it only CUDA can run."""


def _selection(module: Module, test: cst.BaseExpression, truth: bool) -> frozenset[str]:
    """The machines that a test keeps from an outcome that NVIDIA may have, also if only when some option is set."""
    passed = condition(module, test).when(truth).machines
    telling = [*_telling_atoms(module, test)]
    if passed == MACHINES or not telling:
        sides = (condition(module, atom).when(truth != negated).machines for atom, negated in telling)
        passed = frozenset().union(*(each for each in sides if each != MACHINES))
    return MACHINES - passed if "nvidia" in passed else frozenset()


def _telling_atoms(module: Module, test: cst.BaseExpression) -> Iterator[tuple[cst.BaseExpression, bool]]:
    """Not a value that is made behind a gate: that implies CUDA whether it is true or false, and keeps nobody out."""
    for atom, negated in atoms(test):
        if_true, if_false = condition(module, atom)
        if if_true.machines != if_false.machines:
            yield atom, negated


def _other_branch(module: Module, holder: cst.If | cst.IfExp | cst.While, truth: bool) -> _Code:
    other = holder.orelse if truth else holder.body
    if other is None and type(holder) is cst.If and exit_of(module, holder.body):
        return list(following(module, holder))
    return [other] if other else []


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


def refusal_at(module: Module, holder: Holder) -> Gate | None:
    """A test that stops the machines which fail it, whatever is behind it."""
    truth = next((each for each in (True, False) if _refuses(module, holder, each)), None)
    # Nobody fails `device.type == "cuda" and not torch.cuda.is_available()` who did not ask for CUDA.
    if truth is None or not condition(module, holder.test).when(not truth).machines:
        return None
    if not (keeps_out := _selection(module, holder.test, truth) - _with_branches(module, holder)):
        return None
    return Gate(holder, holder.test, truth, keeps_out, True, [])


def _with_branches(module: Module, holder: Holder) -> frozenset[str]:
    """The accelerators that another arm of the chain is there for."""
    arms = (
        ladders.arms_of(module, ladders.first_of_chain(module, holder)) if isinstance(holder, ladders.Branching) else []
    )
    found = (arm.machines for arm in arms if arm.head is not holder and arm.machines.isdisjoint(CUDA))
    return frozenset().union(*found) - {"other"}


@memoized()
def gate_at(module: Module, holder: cst.CSTNode) -> Gate | None:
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
        obstacle = obstacle or _first_obstacle(behind_checker(module, holder))
        # A test of what only CUDA has is rightly skipped.
        return None if obstacle and (is_mark or has_tests(module)) else gate._replace(region=region, obstacle=obstacle)
    for truth in () if isinstance(holder, cst.Assert) else (True, False):
        assert not isinstance(holder, cst.Assert)
        keeps_out = _selection(module, holder.test, truth)
        if not condition(module, holder.test).when(not truth).machines:
            continue  # the way out for one who asks for CUDA and has none
        if "other" in keeps_out and keeps_out.isdisjoint(CUDA) and not _asked_of_nvidia(module, holder.test):
            region, other = region_of(module, holder, truth), _other_branch(module, holder, truth)
            if _denies_half_precision(module, holder, other):
                keeps_out -= _with_branches(module, holder) | CPU
                return Gate(holder, holder.test, truth, keeps_out, False, region, obstacle_in(module, region))
            if _goes_without(module, holder, region, other):
                obstacle = obstacle_in(module, region) or obstacle_beyond(module, holder, truth)
                is_fast_path = obstacle and (
                    other or not any(is_placing(module, each) for each in sites_in(module, region))
                )
                keeps_out -= _with_branches(module, holder) | CPU
                return None if is_fast_path else Gate(holder, holder.test, truth, keeps_out, False, region, obstacle)
    return None


def is_reported_otherwise(module: Module, holder: cst.CSTNode) -> bool:
    """Whether a gate is a pick of a device, a ladder or a needless check, which the hook reports too."""
    if isinstance(holder, cst.If | cst.Assert) and needless_check(module, holder):
        return True
    first = ladders.first_of_chain(module, holder) if isinstance(holder, ladders.Branching) else None
    return first is not None and (ladders.is_cuda_or_cpu(module, first) or ladders.is_device_ladder(module, first))


def _asked_of_nvidia(module: Module, test: cst.BaseExpression) -> str | None:
    """A query within a test that only CUDA answers, as of the compute capability."""
    found = (site.node for site in sites_in(module, [test]) if site.tie not in PORTABLE)
    return next((f"`{last_name(each)}` in this test" for each in found), None)


def _skips(module: Module, holder: Holder) -> bool:
    return any(last_name(each).lower() in ("skip", "skiptest") for each in module.tree.descendants(holder, cst.Call))


def _first_obstacle(regions: Iterable[Region]) -> str | None:
    return next(filter(None, (obstacle_in(*each) for each in regions)), None)


def obstacle_beyond(module: Module, holder: Holder, truth: bool) -> str | None:
    """What only CUDA can run in the code that asks the function with this test."""
    return _first_obstacle(behind_predicate(module, holder, truth))


def _denies_half_precision(module: Module, holder: Holder, other: _Code) -> bool:
    """As `supports_bfloat16()`, where it tells all who are not CUDA that they do not."""
    function = scopes.function_of(module, holder)
    if type(function) is not cst.FunctionDef or not says("half-precision", function.name.value):
        return False
    answers = [each.value for root in other for each in module.tree.descendants(root, cst.Return)]
    return bool(answers) and all(is_constant(each, "False") for each in answers)


def _goes_without(module: Module, holder: Holder, region: _Code, other: _Code) -> bool:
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
    if _is_beside_switch(module, holder.test):
        return True
    if _uses_any_device(module, other) or _loads_as_saved(module, region):
        return False
    sites = sites_in(module, region)
    if any(is_placing(module, site) for site in sites) or names_cpu(module, other):
        return True
    # Where CUDA too may go without, and nothing is done instead, a buffer is a kernel's that the rest never call.
    is_extra = not any(_calls(module, other)) and len([*atoms(holder.test)]) > len(
        [*_telling_atoms(module, holder.test)]
    )
    if not _asks_for_feature(module, holder.test) and _uses_any_device(module, region, with_buffers=not is_extra):
        return True
    if _named(module, region, "cpu", *_HALF) - _named(module, other, "cpu", *_HALF) or _sets_options(
        module, region + other
    ):
        return True
    uses = [use for site in sites if (use := api_use(module, site.node)) and site.tie is Tie.API]
    missed = (use for use in uses if not is_done_for_others(module, holder, use.name))
    roles = {use.entry.role for use in missed if not is_seeded_anyway(module, use)}
    if all(site.tie in PORTABLE for site in sites) and "query" in roles:
        return True
    has_own_way = any(not says("remark", last_name(call)) for call in _calls(module, other))
    return "amp" in roles or ("work" in roles and not has_own_way)


def _loads_as_saved(module: Module, region: _Code) -> bool:
    """A `map_location` of None suits CUDA alone, which saved the file. Others do well to load it on the CPU."""
    nones = (each for root in region for each in module.tree.descendants(root, cst.Name) if is_constant(each, "None"))
    return any(place_of(module, use) is Place.LOAD for each in nones for use in flow.forward(module, each).uses)


def _is_dispatch(module: Module, holder: ladders.Branching, rest: _Code) -> bool:
    """A test of a backend's name, with arms for others and one for the rest, or one that only respells that name."""
    sides = [side for atom, _ in atoms(holder.test) for side in condition(module, atom)]
    if any(side.is_probed for side in sides) or not any(side.is_named for side in sides):
        return False
    if _with_branches(module, holder) and rest and not names_cpu(module, rest):
        return True
    assigned = {dotted(each.target) for each in module.tree.descendants(holder.body, cst.AssignTarget)}
    return type(holder.test) is cst.Comparison and assigned == {dotted(holder.test.left)} and not holder.orelse


def _is_beside_switch(module: Module, test: cst.BaseExpression) -> bool:
    """As `torch.cuda.is_available() and not args.cuda`: the switch now stands for any accelerator."""
    sides = [condition(module, atom) for atom, negated in atoms(test) if negated]
    is_probed = any(condition(module, atom) == PROBE for atom, _ in atoms(test))
    return is_probed and Condition(on(ACCELERATORS)) in sides


def _for_the_rest(module: Module, other: _Code) -> _Code:
    """Without the arms that are for one vendor."""
    head = other[0] if other else None
    if isinstance(head, ladders.Branching) and "other" not in condition(module, head.test).if_true.machines:
        return _for_the_rest(module, _other_branch(module, head, True))
    return other


def _calls(module: Module, code: _Code) -> Iterator[cst.Call]:
    return (call for root in code for call in module.tree.descendants(root, cst.Call))


def _asks_for_feature(module: Module, test: cst.BaseExpression) -> bool:
    """As for a stream, a CUDA graph or one of NVIDIA's libraries, and not for a device."""
    sides = ((atom, condition(module, atom).when(not negated)) for atom, negated in _telling_atoms(module, test))
    said = [flow.public_names(module, atom) for atom, side in sides if not side.is_probed]
    features = (word for names in said for name in names for word in backend_words(name))
    return any(says("stream", *names[-1:]) for names in said) or any(word not in _DEVICE_WORDS for word in features)


def _uses_any_device(module: Module, code: _Code, with_buffers: bool = True) -> bool:
    """Whether code puts data on a device that it does not spell out, or calls the generic runtime."""
    for call in (each for each in _calls(module, code) if not _feeds_cuda_alone(module, each)):
        is_idle = last_name(call) == "is_available" or is_constant(argument(call, None, "enabled"), "False")
        if callee(module, call).startswith(_GENERIC_RUNTIME) and not is_idle:
            return True
        given = (each.value for each in call.args if place_of(module, each.value) in _PUTS_DATA)
        spelt = (module.tree.descendants(each, cst.SimpleString, cst.FormattedString) for each in given)
        is_passed_over = not with_buffers and callee(module, call).startswith(_BUFFERS)
        if any(not strings for strings in spelt) and not _is_cast(module, call) and not is_passed_over:
            return True
    return False


def _feeds_cuda_alone(module: Module, call: cst.Call) -> bool:
    """As the index in `torch.cuda.get_device_name(index)`: it is of no use to others, however it is spelt."""
    holders = (parent for _, parent in module.tree.lineage(call) if type(parent) is cst.Call)
    return any((use := api_use(module, each.func)) and use.entry.role == "cuda-only" for each in (call, *holders))


def _is_cast(module: Module, call: cst.Call) -> bool:
    return (
        last_name(call) == "to" and len(call.args) == 1 and says("dtype", flow.public_name(module, call.args[0].value))
    )


def names_cpu(module: Module, code: _Code) -> bool:
    strings = (each for root in code for each in module.tree.descendants(root, cst.SimpleString))
    literals = filter(None, (device_literal(module, each) for each in strings))
    tests = (cst.Comparison, cst.ComparisonTarget, cst.Element)
    return any(each.kind == "cpu" and not isinstance(module.tree.parent(each.node), tests) for each in literals)


def _named(module: Module, code: _Code, *names: str) -> set[str]:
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


def _sets_options(module: Module, code: _Code) -> bool:
    """As `args.cuda = False`, or `{"pin_memory": True}`."""
    found = [each for root in code for each in module.tree.descendants(root, cst.AssignTarget, cst.DictElement)]
    targets = [each.target for each in found if type(each) is cst.AssignTarget and not _tells_of_loading(module, each)]
    settings = (each for each in targets if not (qualified(module, each) or "").startswith("torch."))
    names = [last_name(each) for each in settings if not scopes.is_local(module, each)]
    names += (string(each.key) or "" for each in found if type(each) is cst.DictElement)
    return says("device-option", *(name for name in names if not says("product-name", name))) or any(
        _is_switch(module, each) for each in targets
    )


def _tells_of_loading(module: Module, target: cst.AssignTarget) -> bool:
    """As `has_cuda_op = True` in a `try` that imports or builds CUDA's own code, or in its handler."""
    for attempt in (parent for _, parent in module.tree.lineage(target) if type(parent) is cst.Try):
        names = (imported_path(module, each) for each in module.tree.descendants(attempt.body, cst.ImportAlias))
        if any(
            is_extension(module, each) or each.partition(".")[0] in vendor_packages(module.settings) for each in names
        ):
            return True
        if any(site.tie is Tie.KERNEL for site in sites_in(module, [attempt.body])):
            return True
    return False


def _is_switch(module: Module, target: cst.BaseExpression) -> bool:
    """A local variable whose tests decide on moves, whatever it is called."""
    reads = scopes.reads(module, target) if type(target) is cst.Name and scopes.is_local(module, target) else []
    tests = (holder for read in reads if isinstance(holder := module.tree.parent(read), cst.If | cst.IfExp))
    return any(is_placing(module, site) for each in tests for site in sites_in(module, [each.body]))


def _mark_gate(module: Module, mark: cst.Call) -> Gate | None:
    """A `skipif` or `skipUnless`, if every test that it is put on is portable."""
    name, test = last_name(mark).lower().replace("_", ""), argument(mark, 0, "condition")
    if name not in ("skipif", "skipunless") or test is None:
        return None
    truth = name == "skipunless"
    keeps_out = _selection(module, test, truth)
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
    return is_test and has_tests(module) and not obstacle_in(module, [test])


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
            if isinstance(node, Holder) and not any(_telling_atoms(other, node.test)):
                return None
            if type(node) is cst.Decorator and (marked := other.tree.parent(node)) and is_portable_test(other, marked):
                return turn.machines
            if type(node) is cst.Call and functions(other, node) and turn.fate is Fate.REFUSED and not has_tests(other):
                return turn.machines  # as `require_cuda()`, which has the gate
    return frozenset()
