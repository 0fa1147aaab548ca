"""Code that an application never runs. A library's users may run all of it."""

import libcst as cst

from accel_lint.python.guards.branches import exits_before, tests_around
from accel_lint.python.semantic import calls, scopes
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.usage.mentioned import application_of, is_exposed, is_named, is_unused, uses_of
from accel_lint.python.usage.options import outcome_of

_DEEPEST = 3


def is_never_run(module: Module, node: cst.CSTNode) -> bool:
    """The first question reads the whole project, so ask only about what would be a finding."""
    if not module.project.memo(application_of):
        return False
    return is_unused(module, node) or _is_turned_off(module, node, _DEEPEST)


def _is_turned_off(module: Module, node: cst.CSTNode, depth: int) -> bool:
    """By an option that no call sets, here or on every way to the function."""
    if any(outcome_of(module, holder.test) is (not truth) for holder, truth in tests_around(module, node)):
        return True
    if any(outcome_of(module, each.test) for each in exits_before(module, node)):
        return True
    around = [parent for _, parent in module.tree.lineage(node) if isinstance(parent, calls.Callee)]
    is_deferred = depth > 0 and scopes.function_of(module, node) is not None
    return is_deferred and any(_is_only_used_when_off(module, each, depth - 1) for each in around[-2:])


@memoized(False)
def _is_only_used_when_off(module: Module, definition: calls.Callee, depth: int) -> bool:
    if is_exposed(module, definition) or is_named(module, definition.name.value):
        return False
    uses = (each for each in uses_of(module, definition) if not _is_within(module, definition, each))
    verdicts = (_is_turned_off(each.module, each.node, depth) for each in uses)
    return next(verdicts, False) and all(verdicts)


def _is_within(module: Module, definition: calls.Callee, use: calls.Use) -> bool:
    return use.module is module and module.tree.contains(definition, use.node)
