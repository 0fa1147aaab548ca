"""Tests that keep data on the CPU in a project whose other data fixes have let onto any accelerator.

They were right while the device was CUDA or the CPU. A port has them among its gates from the start.
"""

import os

import libcst as cst

from accel_lint.project.view import Project
from accel_lint.python.devices import ladders
from accel_lint.python.devices.device_checks import is_device_check
from accel_lint.python.devices.gate_search import GATE_TRIGGERS, flags_of_gates
from accel_lint.python.devices.gates import gate_at, is_reported_otherwise
from accel_lint.python.devices.naming.positions import Place, place_of
from accel_lint.python.devices.on_cpu import names_cpu
from accel_lint.python.devices.selection import Code, other_branch, with_branches
from accel_lint.python.devices.sites import is_placing, sites_in
from accel_lint.python.devices.verdict import broken_on, hazard_targets
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.reachability import PROBE
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.exposure import DEVICE_MODULE_FILE, has_tests, is_device_module
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import atoms


def offsets_left_behind(module: Module) -> list[int]:
    is_asked = _is_partly_moved(module)
    return module.offsets_of_fixed(GATE_TRIGGERS) + flags_of_gates(module) if is_asked else []


def kept_on_cpu(module: Module, holder: ladders.Branching) -> frozenset[str]:
    """The targets whose data a test leaves behind, if no other finding says so."""
    gate = gate_at(module, holder) if _is_partly_moved(module) else None
    if not gate or gate.refuses or gate.obstacle or is_reported_otherwise(module, holder):
        return frozenset()
    if with_branches(module, holder):
        return frozenset()  # its authors have other accelerators in mind already
    placing = [each for each in sites_in(module, gate.region) if is_placing(module, each)]
    if any(hazard_targets(module, each.node) for each in placing):
        return frozenset()
    # A switch such as `use_cuda` comes to mean any accelerator, so only a site or the machine keeps others out.
    rest = other_branch(module, holder, gate.truth)
    is_about_place = _places_by_argument(module, gate.region) or names_cpu(module, rest)
    is_kept = placing or (is_about_place and any(_asks_for_cuda(module, each) for each, _ in atoms(gate.test)))
    return broken_on(module, holder) & gate.keeps_out if is_kept else frozenset()


def _asks_for_cuda(module: Module, test: cst.BaseExpression) -> bool:
    return condition(module, test) in (PROBE, ~PROBE) or is_device_check(module, test)


def _places_by_argument(module: Module, region: Code) -> bool:
    given = (each.value for root in region for each in module.tree.descendants(root, cst.Arg))
    return any(place_of(module, each) in (Place.TENSOR, Place.LOAD) for each in given)


def _is_partly_moved(module: Module) -> bool:
    if module.settings.port:
        return False
    is_served = module.project.memo(_has_device_above, type(module), os.path.dirname(module.source.path))
    return is_served and not has_tests(module) and not is_device_module(module)


def _has_device_above(project: Project, kind: type[Module], folder: str) -> bool:
    """Whether a folder or one above it has the device module, and fixes have asked that for the device."""
    path, above = os.path.join(folder, DEVICE_MODULE_FILE), os.path.dirname(folder)
    found = kind.consulted(project, path)
    if found and is_device_module(found) and scopes.bindings_in(found, found.tree.root, "device"):
        return True
    return folder not in (project.root, above) and project.memo(_has_device_above, kind, above)
