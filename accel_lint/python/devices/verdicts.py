"""On which targets a portable piece of CUDA code is a hazard, which several rules decide in the same way."""

from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices import ladders
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.sites import Tie, tests_around, ties_beside
from accel_lint.python.guards import reach
from accel_lint.python.guards.proof import CUDA

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

MISSED_BY = NOT_CUDA - {"cpu"}
_NEEDS_CUDA = frozenset({Tie.CUDA_ONLY, Tie.KERNEL})


def hazard_targets(module: "Module", node: cst.CSTNode, serves: frozenset[Tie] = _NEEDS_CUDA) -> frozenset[str]:
    """The targets that fail at `node`, or that silently miss it behind a bare availability test.

    Behind such a test it is deliberate if it stands beside the ties in `serves`, or if other backends have a branch.
    For a runtime call that branch has to make the same call, which `reach.is_done_for_others` tells.
    """
    targets = reach.broken_on(module, node)
    is_call = isinstance(node, cst.BaseExpression) and api_use(module, node) is not None
    if not targets and reach.is_only_probed(module, node) and (is_call or not _others_have_a_branch(module, node)):
        targets = frozenset() if serves and serves & ties_beside(module, node) else MISSED_BY
    return (
        frozenset()
        if targets and isinstance(node, cst.BaseExpression) and ladders.is_part_of_chain(module, node)
        else targets
    )


def _others_have_a_branch(module: "Module", node: cst.CSTNode) -> bool:
    chains = (ladders.first_of_chain(module, holder) for holder, _ in tests_around(module, node))
    arms = (arm for first in chains for arm in ladders.arms_of(module, first))
    return any(arm.machines and arm.machines.isdisjoint(CUDA | {"cpu"}) for arm in arms)


def consequence(module: "Module", node: cst.CSTNode, failure: str) -> str:
    if not reach.is_only_probed(module, node):
        return failure
    if reach.proof_at(module, node).demanded:
        return "stands behind a demand for CUDA that nothing here needs, and that turns other accelerators away"
    return "is skipped on other accelerators"
