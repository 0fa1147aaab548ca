"""A test for CUDA that picks between the project's classes, functions or modules, where only CUDA's moves data."""

import libcst as cst

from accel_lint.python.devices.gating.obstacles import obstacle_in_body
from accel_lint.python.devices.gating.selection import Code
from accel_lint.python.devices.sites import moves_or_places
from accel_lint.python.semantic import calls, scopes
from accel_lint.python.semantic.definitions import Definition, definitions, imported_by
from accel_lint.python.syntax.module import Module


def picks_mover(module: Module, region: Code, other: Code) -> bool:
    """The other one is then written for data on the host. If CUDA's has a kernel, it is a fast path instead."""
    fallbacks = named_in(module, other)
    if not fallbacks or any(moves_or_places(owner, [each.body]) for owner, each in fallbacks):
        return False
    picked = [each for each in named_in(module, region) if each not in fallbacks]
    has_move = any(moves_or_places(owner, [each.body]) for owner, each in picked)
    return has_move and not any(obstacle_in_body(*each) for each in picked)


def named_in(module: Module, code: Code) -> list[tuple[Module, calls.Callee]]:
    """The project's classes and functions that some code mentions or imports."""
    found: list[Definition] = []
    for node in (each for root in code for each in module.tree.descendants(root, cst.Name, cst.ImportAlias)):
        if type(node) is cst.ImportAlias:
            found += imported_by(module, node)
        elif type(node) is cst.Name and scopes.is_read(module, node):
            found += definitions(module, _whole(module, node))
    return [(owner, node) for owner, (_, node, _) in found if isinstance(node, calls.Callee)]


def _whole(module: Module, name: cst.Name) -> cst.BaseExpression:
    """`trainers.Trainer` for `trainers`."""
    parent = module.tree.parent(name)
    return parent if type(parent) is cst.Attribute and definitions(module, parent) else name
