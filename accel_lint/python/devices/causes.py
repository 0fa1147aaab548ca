"""What a reported place stems from: the span of another place, or a key that the places of one cause share."""

from collections.abc import Callable, Hashable, Iterator

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CUDA, MACHINES
from accel_lint.python.devices import ladders
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.device_checks import compared_with_cuda
from accel_lint.python.devices.effects import does_nothing_elsewhere
from accel_lint.python.devices.implicit_devices import implicit_device
from accel_lint.python.devices.naming.literals import literal_in, through_torch_device
from accel_lint.python.devices.verdict import is_only_probed
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.guards.reachability import Fate
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import shape


def of_tie(module: Module, node: cst.BaseExpression) -> Iterator[Hashable]:
    """For a device string, a `.cuda()` or a function of CUDA's."""
    yield module.statement_at(module.span(node).start), "statement"
    yield from _tests_before(module, node)
    use, call = api_use(module, node), flow.call_of(module, node)
    if not module.settings.port and (does_nothing_elsewhere(module, node) or (use and is_only_probed(module, node))):
        yield from _picks_before(module, node)  # until that changes, it has nothing to act on
    if use and says("stream", use.name):  # they are handed to one another, and so change together
        yield _class_or_function_span(module, node), "streams"
    implicit = implicit_device(module, call) if call else None
    if name := use.name.partition(".")[0] if use else implicit and implicit.name:
        yield _function_span(module, node), name


def of_check(module: Module, check: cst.BaseExpression) -> Iterator[Hashable]:
    """A test of a device that this file chose can come out no other way until that choice changes."""
    tested = compared_with_cuda(module, check)
    while type(tested) is cst.Attribute and tested.attr.value == "type":
        tested = tested.value
    values = [value for each in (flow.sources(module, tested) if tested else ()) for value in _unwrapped(module, each)]
    literals = [literal_in(module, value) for value in values]
    for literal in filter(None, literals) if all(literals) else ():
        if (first := ladders.chain_around(module, literal.node)) and ladders.is_part_of_chain(module, literal.node):
            yield from _spans_of_chain(module, first)
        yield from [module.span(literal.node)] * (literal.kind == "cuda")
    yield module.statement_at(module.span(check).start), "statement"
    if tested:
        yield _function_span(module, check), *map(module.span, flow.sources(module, tested))


def of_index(module: Module, source: cst.CSTNode) -> Iterator[Span]:
    """Where an index comes from, and the choice between it and the CPU."""
    yield module.span(source)
    first = ladders.chain_around(module, source) if isinstance(source, cst.BaseExpression) else None
    if first and ladders.may_pick_cpu(module, first) and ladders.is_cuda_or_cpu(module, first):
        yield from _spans_of_chain(module, first)


def of_ladder(module: Module, test: cst.CSTNode) -> Iterator[Hashable]:
    """Ladders that ask the same question all go once the class or function holds its device's module."""
    yield _class_or_function_span(module, test), shape(test)


def once_for_function(topic: str) -> Callable[[Module, cst.CSTNode], Iterator[Hashable]]:
    """For what one decision at the top of a function settles."""
    return lambda module, node: iter([(_function_span(module, node), topic)])


def _function_span(module: Module, node: cst.CSTNode) -> Span | None:
    """Of the outermost function around a node: its closures are part of it."""
    around = [parent for _, parent in module.tree.lineage(node) if isinstance(parent, cst.FunctionDef | cst.Lambda)]
    return module.span(around[-1]) if around else None


def _class_or_function_span(module: Module, node: cst.CSTNode) -> Span | None:
    holder = module.tree.enclosing(node, cst.ClassDef)
    return module.span(holder) if holder else _function_span(module, node)


def _unwrapped(module: Module, value: cst.CSTNode) -> tuple[cst.CSTNode, ...]:
    """What `torch.device(...)` is made from."""
    is_device = type(value) is cst.Call and value.args and through_torch_device(module, value.args[0].value) is value
    return flow.sources(module, value.args[0].value) if type(value) is cst.Call and is_device else (value,)


def _tests_before(module: Module, node: cst.CSTNode) -> Iterator[Span]:
    """All that other accelerators miss behind one test, or in one loop over CUDA's devices."""
    if module.settings.port:  # which reports the test apart, as the gate to open
        return
    passed = flow.passed_to(module, flow.call_of(module, node) or node)
    if passed and callee(module, passed[0]) == "range":
        yield module.span(passed[0])
    turns = (each for each in local_reach(module, node).turns if each.fate is not Fate.REFUSED)
    yield from sorted(
        each.test for each in turns if each.path == module.source.path and each.machines >= MACHINES - CUDA
    )


def _picks_before(module: Module, node: cst.CSTNode) -> Iterator[Span]:
    function = scopes.function_of(module, node)
    heads: list[ladders.Branching] = [
        *module.select(cst.IfExp, ladders.CPU_STRING, scope=function),
        *module.select(cst.If, ladders.CPU_STRING, scope=function),
    ]
    for head in sorted(heads, key=module.span):
        is_earlier = scopes.function_of(module, head) is function and module.span(head) < module.span(node)
        if is_earlier and ladders.may_pick_cpu(module, head):
            yield from _spans_of_chain(module, ladders.first_of_chain(module, head))


def _spans_of_chain(module: Module, first: ladders.Branching) -> tuple[Span, Span]:
    head = ladders.reported_at(module, first)
    return module.span(head), module.span(head.test)
