"""Which code in a short `try` is there to find out whether CUDA works, and which decides where data lives."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.devices import ladders
from accel_lint.python.devices.gating.on_cpu import names_cpu
from accel_lint.python.devices.naming.literals import is_cuda_move
from accel_lint.python.devices.naming.positions import Place, place_of
from accel_lint.python.devices.sites import Tie, is_nccl, is_placing, sites_in
from accel_lint.python.guards.branches import exit_of, following, handler_for, is_probing
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.logic import through_logic
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import called, is_constant, last_name, moved_by, receiver, shape, small_statements

_NEVER_FAIL = ("is_available", "is_built", "device", "hasattr", "str", "int", "format")
_NOT_BUILT = frozenset({"AssertionError"})
"""What a move raises in a build without CUDA. A handler for running out of memory does not catch it."""


def is_only_tried(module: Module, node: cst.CSTNode) -> bool:
    """A pick that falls back on the CPU never fails, and so the `try` around it excuses nothing."""
    if not is_probing(module, node):
        return False
    if isinstance(node, ladders.Branching):
        return "cpu" not in ladders.kinds_picked(ladders.picks(module, node))
    attempt = module.tree.enclosing(node, cst.Try)
    if attempt and module.settings.port and _gets_past_handlers(module, node, attempt):
        return False
    if attempt and module.settings.port and isinstance(node, cst.BaseExpression) and is_nccl(module, node):
        instead = (each for handler in attempt.handlers for each in module.tree.descendants(handler, cst.Call))
        return "init_process_group" in map(last_name, instead)  # or else each rank goes on alone
    if attempt and isinstance(node, cst.BaseString):
        return _may_fail_without_cuda(module, attempt.body)
    return not (attempt and module.settings.port and last_name(node) == "cuda" and _moves_if_it_can(module, attempt))


def _gets_past_handlers(module: Module, node: cst.CSTNode, attempt: cst.Try) -> bool:
    """Whether a move whose result is wanted fails in a way that the `try` does not catch."""
    is_device = isinstance(node, cst.BaseString) and place_of(module, node) is Place.TENSOR
    move = module.tree.enclosing(node, cst.Call) if is_device else node
    if type(move) is not cst.Call or not (is_device or is_cuda_move(module, move)):
        return False
    following_it, found = flow.step(module, move)
    is_wanted = bool(following_it) or any(type(module.tree.parent(each)) is not cst.Expr for each in found.uses)
    values = module.tree.descendants(attempt, cst.Assign, cst.Return)
    if any(is_constant(each.value, "True", "False") for each in values):  # type: ignore[attr-defined]
        return False  # it answers whether CUDA works
    return is_wanted and not handler_for(module, node, _NOT_BUILT) and not picks_device_by_trying(module, attempt)


def _may_fail_without_cuda(module: Module, block: cst.BaseSuite) -> bool:
    """Not if it only asks what is there and names a device. That fails later, outside the `try`."""
    acts = module.tree.descendants(block, cst.Call, cst.Import, cst.ImportFrom, cst.Assert, cst.Raise)
    return not all(
        type(each) is cst.Call and (last_name(each) in _NEVER_FAIL or says("remark", last_name(each))) for each in acts
    )


def picks_device_by_trying(module: Module, attempt: cst.Try) -> bool:
    """Whether a `try` puts data on CUDA, and how that goes decides if the program stays on the CPU."""
    sites = sites_in(module, [attempt.body])
    if not any(is_placing(module, each) and is_probing(module, each.node) for each in sites):
        return False
    if any(each.tie is Tie.KERNEL for each in sites) or _moves_if_it_can(module, attempt):
        return False
    instead = [*attempt.handlers, *(following(module, attempt) if exit_of(module, attempt.body) == "returns" else ())]
    if names_cpu(module, instead) or _returns_unmoved(module, attempt):
        return True
    answers = (each for each in module.tree.descendants(attempt, cst.Name) if is_constant(each, "True"))
    flows = (found for each in answers for found in destinations(module, each, through_logic))
    tests = ((other, other.tree.parent(use)) for other, found in flows for use in found.uses)
    return any(isinstance(each, ladders.Branching) and _decides_place(other, each) for other, each in tests)


def _returns_unmoved(module: Module, attempt: cst.Try) -> bool:
    """As `return x.cuda()`, and `return x` if that fails."""
    tried, instead = (
        [each.value for root in roots for each in module.tree.descendants(root, cst.Return) if each.value]
        for roots in ([attempt.body], attempt.handlers)
    )
    return any(shape(one) == shape(other) for one in map(moved_by, tried) if one for other in instead)


def _decides_place(module: Module, holder: ladders.Branching) -> bool:
    return names_cpu(module, [holder]) or any(is_placing(module, each) for each in sites_in(module, [holder.body]))


def _moves_if_it_can(module: Module, attempt: cst.Try) -> bool:
    """As `try: net.cuda()` with `except: pass`. Nothing learns how it went, and a port moves the other data."""
    tried = (small for each in module.tree.body(attempt.body) for small in small_statements(each))
    instead = (
        small for one in attempt.handlers for each in module.tree.body(one.body) for small in small_statements(each)
    )
    is_unnoticed = all(type(each) is cst.Pass or says("remark", last_name(called(each))) for each in instead)
    return not attempt.orelse and is_unnoticed and all(_is_move_in_place(module, each) for each in tried)


def _is_move_in_place(module: Module, statement: cst.CSTNode) -> bool:
    move = statement.value if isinstance(statement, cst.Expr | cst.Assign) else None
    moved = receiver(move) if type(move) is cst.Call and is_cuda_move(module, move) else None
    targets = statement.targets if type(statement) is cst.Assign else ()
    return isinstance(moved, cst.Name | cst.Attribute) and all(shape(each.target) == shape(moved) for each in targets)
