"""Tests that keep data on the CPU in a project whose other data fixes have let onto any accelerator.

They were right while the device was CUDA or the CPU. A port has them among its gates from the start.
"""

import os

import libcst as cst

from accel_lint.facts.conventions import words
from accel_lint.project.view import Project
from accel_lint.python.devices import ladders
from accel_lint.python.devices.device_checks import is_device_check
from accel_lint.python.devices.gating.gates import gate_at, is_reported_otherwise
from accel_lint.python.devices.gating.on_cpu import names_cpu
from accel_lint.python.devices.gating.selection import Code, telling_atoms, with_branches
from accel_lint.python.devices.naming.positions import Place, place_of
from accel_lint.python.devices.sites import Site, Tie, sites_in
from accel_lint.python.devices.verdict import broken_on, hazard_targets
from accel_lint.python.guards.branches import region_of
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.exposure import DEVICE_MODULE_FILE, has_tests, is_device_module
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import atoms, is_constant, string

_PROBE = "torch.cuda.is_available()"


def offsets_left_behind(module: Module) -> list[int]:
    if not _is_partly_moved(module):
        return []
    probes = (each for each in module.select(cst.Call, "is_available") if qualified(module, each) == _PROBE)
    asked = (module.span(use).start for each in probes for use in flow.forward(module, each).uses)
    return [*asked, *module.offsets_of("(?i:cuda)")]


def kept_on_cpu(module: Module, holder: ladders.Branching) -> frozenset[str]:
    """The targets whose data a test leaves behind, if no other finding says so."""
    tests = [each for each, _ in atoms(holder.test)] if _is_partly_moved(module) else []
    if not any(_is_plain(module, each) for each in tests) or not _is_about_place(module, holder):
        return frozenset()
    # One that also asks for a library or a tensor's device picks a way to do the work, and not a place for the data.
    if not all(_is_plain(module, each) for each, _ in telling_atoms(module, holder.test)):
        return frozenset()
    gate = gate_at(module, holder)
    if (
        not gate
        or gate.refuses
        or gate.obstacle
        or with_branches(module, holder)
        or _only_replaces_none(module, holder)
    ):
        return frozenset()
    is_reported = any(hazard_targets(module, each.node) for each in _moves_in(module, gate.region))
    is_reported = is_reported or is_reported_otherwise(module, holder)
    return frozenset() if is_reported else broken_on(module, holder) & gate.keeps_out


def _only_replaces_none(module: Module, holder: ladders.Branching) -> bool:
    """As `if not available: device = "cpu"`, where CUDA keeps a None for `map_location` that would fail elsewhere."""
    targets = (each.target for each in module.tree.descendants(holder.body, cst.AssignTarget))
    for target in (each for each in targets if type(each) is cst.Name):
        for read in scopes.reads(module, target):
            given = (each.node for each in scopes.reaching(module, read))
            if any(type(each) is cst.Param and is_constant(each.default, "None") for each in given):
                uses = ((other, use) for other, found in destinations(module, read) for use in found.uses)
                if any(place_of(*each) is Place.LOAD for each in uses):
                    return True
    return False


def _is_about_place(module: Module, holder: ladders.Branching) -> bool:
    """A switch comes to mean any accelerator, so it keeps others out only of a move that names CUDA."""
    code = [*region_of(module, holder, True), *region_of(module, holder, False)]
    if _moves_in(module, code):
        return True
    if "gpu" in (string(each) for root in code for each in module.tree.descendants(root, cst.SimpleString)):
        return False  # a library's name for its accelerator, which a wider test would not make any other's
    given = (each.value for root in code for each in module.tree.descendants(root, cst.Arg))
    is_placing = any(place_of(module, each) in (Place.TENSOR, Place.LOAD) for each in given) or names_cpu(module, code)
    return is_placing and any(_is_probe(module, each) for each, _ in atoms(holder.test))


def _moves_in(module: Module, code: Code) -> list[Site]:
    own = (each for each in sites_in(module, code) if any(module.tree.contains(root, each.node) for root in code))
    return [each for each in own if each.tie is Tie.MOVE or place_of(module, each.node) is Place.TENSOR]


def _is_probe(module: Module, test: cst.BaseExpression) -> bool:
    return all(qualified(module, each) == _PROBE for each in flow.sources(module, test))


def _is_plain(module: Module, test: cst.BaseExpression) -> bool:
    """The probe, or a switch such as `use_cuda`, also where that is compared with one of its settings."""
    if _is_probe(module, test):
        return True
    flag = test.left if type(test) is cst.Comparison else test
    if not isinstance(flag, cst.Name | cst.Attribute) or is_device_check(module, test):
        return False
    return any(words(each)[-1:] == ("cuda",) for each in flow.public_names(module, flag))


def _is_partly_moved(module: Module) -> bool:
    if module.settings.port or not module.mentions("cuda"):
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
