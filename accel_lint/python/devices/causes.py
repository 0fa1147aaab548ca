"""What a reported place stems from: the span of another place, or a key that the places of one cause share."""

from collections.abc import Callable, Hashable, Iterator

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.facts.machines import CUDA
from accel_lint.python.devices import ladders
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.device_checks import compared_with_cuda
from accel_lint.python.devices.implicit_devices import implicit_device
from accel_lint.python.devices.literals import literal_in, through_torch_device
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.guards.conditions import condition
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module


def of_tie(module: Module, node: cst.BaseExpression) -> Iterator[Hashable]:
    """For a device string, a `.cuda()` or a function of CUDA's."""
    yield module.statement_at(module.span(node).start), "statement"
    yield from _tests_before(module, node)
    use, call = api_use(module, node), flow.call_of(module, node)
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
        if first := ladders.chain_around(module, literal.node):
            head = ladders.reported_at(module, first)
            yield from [module.span(head), module.span(head.test)] * ladders.is_part_of_chain(module, literal.node)
        yield from [module.span(literal.node)] * (literal.kind == "cuda")
    yield module.statement_at(module.span(check).start), "statement"
    if tested:
        yield _function_span(module, check), *map(module.span, flow.sources(module, tested))


def once_for_function(topic: str) -> Callable[[Module, cst.CSTNode], Iterator[Hashable]]:
    """For what one decision at the top of a function settles."""
    return lambda module, node: iter([(_function_span(module, node), topic)])


def _function_span(module: Module, node: cst.CSTNode) -> Span | None:
    function = scopes.function_of(module, node)
    return module.span(function) if function else None


def _unwrapped(module: Module, value: cst.CSTNode) -> tuple[cst.CSTNode, ...]:
    """What `torch.device(...)` is made from."""
    is_device = type(value) is cst.Call and value.args and through_torch_device(module, value.args[0].value) is value
    return flow.sources(module, value.args[0].value) if type(value) is cst.Call and is_device else (value,)


def _tests_before(module: Module, node: cst.CSTNode) -> Iterator[Hashable]:
    """All that other accelerators miss behind one test. A port reports the test apart, as the gate to open."""
    for holder, truth in () if module.settings.port else tests_around(module, node):
        if condition(module, holder.test).when(truth).within(CUDA):
            yield module.span(holder.test)
