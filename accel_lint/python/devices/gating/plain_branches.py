"""Branches for CUDA that are seen to hold nothing of CUDA's.

They are a program's way with data that is off the host, which its other tests count on. An accelerator that gets the
program's data and not these branches takes a mix of both ways, which nobody has run.
"""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CUDA, MACHINES
from accel_lint.python.devices.device_checks import is_device_check
from accel_lint.python.devices.gating.obstacles import obstacle_in
from accel_lint.python.devices.gating.plain_code import is_plain, stays_plain
from accel_lint.python.devices.gating.selection import Code, other_branch, selection, with_branches
from accel_lint.python.devices.ladders import Branching
from accel_lint.python.guards.branches import region_of
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.exposure import has_tests, is_of_library
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    atoms,
    called,
    last_name,
    small_statements,
)

_PROBES = ("torch.cuda.is_available()", "torch.cuda.device_count()")


def _cudas_side(module: Module, holder: Branching) -> bool | None:
    """Of a test with one way for CUDA and one for all the rest."""
    sides = (each for each in (True, False) if selection(module, holder.test, each) == MACHINES - CUDA)
    return None if with_branches(module, holder) else next(sides, None)


@memoized()
def plain_side(module: Module, holder: Branching) -> bool | None:
    """How a test comes out for CUDA, if that leads to such a branch.

    Only in an application. A library's users may have data on several devices, and a way for each.
    """
    if is_of_library(module.project, module.source.path) or has_tests(module):
        return None
    if not all(_asks_outright(module, holder)):
        return None  # CUDA may go the other way too, so that way serves data on any device
    truth = _cudas_side(module, holder)
    region = [] if truth is None else region_of(module, holder, truth)
    if not _has_effect(module, holder, region) or not is_plain(module, region):
        return None
    steps = (each for root in region for each in module.tree.descendants(root, cst.Assign, cst.AugAssign, cst.Return))
    values = [*(getattr(each, "value", None) for each in steps), *region]
    data = _variables_in(module, [holder.test, *other_branch(module, holder, bool(truth))])
    made = (each for each in values if isinstance(each, cst.BaseExpression))
    return truth if all(_is_data(module, each, data) or stays_plain(module, each) for each in made) else None


def _variables_in(module: Module, code: Code) -> set[str]:
    names = (each for root in code for each in module.tree.descendants(root, cst.Name))
    return {each.value for each in names if scopes.is_read(module, each) and scopes.is_variable(module, each)}


def _is_data(module: Module, value: cst.BaseExpression, data: set[str]) -> bool:
    """What torch makes, or what the test or the other branch works on too. Anything else may be a setting."""
    is_of_torch = (qualified(module, value) or "").startswith("torch.")
    return is_of_torch or not (data - {"self"}).isdisjoint(_variables_in(module, [value]))


@memoized(())
def other_ways_in(module: Module) -> list[Branching]:
    """The tests whose branch for CUDA is not seen to be plain, and yet is not CUDA's own code."""
    near: list[Branching] = module.tree.nodes_near(module.offsets_of("cuda"), (cst.If, cst.IfExp))
    asking = (each for each in module.tree.in_order(near) if any(_asks_outright(module, each)))
    sides = ((each, _cudas_side(module, each)) for each in asking if plain_side(module, each) is None)
    regions = ((each, region_of(module, each, truth)) for each, truth in sides if truth is not None)
    return [each for each, code in regions if _has_effect(module, each, code) and not obstacle_in(module, code)]


def _asks_outright(module: Module, holder: Branching) -> list[bool]:
    """For each part of a test. Not by a flag, which has other readers and is widened with them."""
    parts = ((atom, atom.left if type(atom) is cst.Comparison else atom) for atom, _ in atoms(holder.test))
    return [qualified(module, asked) in _PROBES or is_device_check(module, atom) for atom, asked in parts]


def _has_effect(module: Module, holder: Branching, region: Code) -> bool:
    """Whether the rest of the program can tell that it ran. It cannot of a remark, a seed or torch's switches."""
    if type(holder) is cst.IfExp:
        return not all(map(_is_remark, small_statements(module.tree.statement(holder))))
    kinds = cst.SimpleStatementLine, cst.SimpleStatementSuite
    lines = (each for root in region for each in module.tree.descendants(root, *kinds))
    steps = (step for each in lines for step in small_statements(each))
    return not all(_is_remark(each) or _is_told_to_torch(module, each) for each in steps)


def _is_remark(step: cst.CSTNode) -> bool:
    """Not one that fills in a template, which another test may have made."""
    call = called(step)
    if call is None or not says("remark", last_name(call)):
        return False
    return all(last_name(each.value) != "format" for each in call.args)


def _is_told_to_torch(module: Module, line: cst.CSTNode) -> bool:
    told = line.targets[0].target if type(line) is cst.Assign else called(line)
    return told is not None and (qualified(module, told) or "").startswith("torch.")
