"""Whom a test lets in, and where the rest go."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import CUDA, MACHINES
from accel_lint.python.devices import ladders
from accel_lint.python.guards.branches import (
    Holder,
    exit_of,
    following,
)
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.reachability import PROBE
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import atoms

Code = list[cst.CSTNode]


def selection(module: Module, test: cst.BaseExpression, truth: bool) -> frozenset[str]:
    """The machines that a test keeps from an outcome that NVIDIA may have, also if only when some option is set."""
    passed = condition(module, test).when(truth).machines
    telling = [*telling_atoms(module, test)]
    if passed == MACHINES or not telling:
        sides = (condition(module, atom).when(truth != negated).machines for atom, negated in telling)
        passed = frozenset().union(*(each for each in sides if each != MACHINES))
    return MACHINES - passed if "nvidia" in passed else frozenset()


def telling_atoms(module: Module, test: cst.BaseExpression) -> Iterator[tuple[cst.BaseExpression, bool]]:
    """Not a value that is made behind a gate: that implies CUDA whether it is true or false, and keeps nobody out."""
    for atom, negated in atoms(test):
        if_true, if_false = condition(module, atom)
        if if_true.machines != if_false.machines:
            yield atom, negated


def other_branch(module: Module, holder: cst.If | cst.IfExp | cst.While, truth: bool) -> Code:
    other = holder.orelse if truth else holder.body
    if other is None and type(holder) is cst.If and exit_of(module, holder.body):
        return list(following(module, holder))
    return [other] if other else []


def with_branches(module: Module, holder: Holder) -> frozenset[str]:
    """The accelerators that another arm of the chain is there for."""
    arms = (
        ladders.arms_of(module, ladders.first_of_chain(module, holder)) if isinstance(holder, ladders.Branching) else []
    )
    found = (arm.machines for arm in arms if arm.head is not holder and arm.machines.isdisjoint(CUDA))
    return frozenset().union(*found) - {"other"}


def calls_in(module: Module, code: Code) -> Iterator[cst.Call]:
    return (call for root in code for call in module.tree.descendants(root, cst.Call))


def only_probes(module: Module, holder: Holder) -> bool:
    return condition(module, holder.test) in (PROBE, ~PROBE)
