"""Code that raises or is skipped unless `torch.cuda.is_available()`: is it written for CUDA, or only kept to it?"""

import libcst as cst

from accel_lint.facts.conventions import is_device_name, words
from accel_lint.python.devices import ladders
from accel_lint.python.devices.naming.literals import device_literal, literal_in
from accel_lint.python.devices.naming.positions import place_of
from accel_lint.python.devices.sites import Tie, is_only_a_label, sites_in
from accel_lint.python.guards import marks
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.guards.context import declared_for, reach_in_file, scope_for
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.exposure import has_tests, is_script
from accel_lint.python.semantic.names import CUDA_WORD
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS


def has_use_for_demand(module: Module, node: cst.CSTNode) -> bool:
    here, scope = reach_in_file(module, node), scope_for(module, node)
    if not here.known.isdisjoint(vendor_packages(module.settings)):
        return True
    if not here.is_demanded:  # a caller makes the demand
        return not _is_plain_script(module) or _is_written_for_cuda(module, module.tree.root)
    while scope is not module.tree.root:  # up to the outermost function, class or file that makes it
        outer = scopes.scope_of(module, scope)
        around = marks.of_definition(module, outer) & declared_for(module, outer) & local_reach(module, scope)
        if isinstance(scope, calls.Callee) and not around.is_demanded:
            break
        scope = outer
    return _is_written_for_cuda(module, scope)


@memoized(True)
def _is_written_for_cuda(module: Module, scope: cst.CSTNode) -> bool:
    """A test or a library that goes on to name CUDA as its device means it. A script does that anyway."""
    if _is_plain_script(module):
        return any(site.tie in (Tie.CUDA_ONLY, Tie.KERNEL) for site in sites_in(module, [scope]))
    if (type(scope) is cst.FunctionDef and "cuda" in words(scope.name.value)) or _spells_cuda(module, scope):
        return True
    if any(site.tie not in (Tie.API, Tie.LITERAL) and not is_only_a_label(site) for site in sites_in(module, [scope])):
        return True
    return any(_is_cuda_from_outside(module, each.value) for each in module.tree.descendants(scope, cst.Arg))


def _spells_cuda(module: Module, scope: cst.CSTNode) -> bool:
    """Other than to compare a device with it, or to fall back on the CPU without it."""
    strings = (each for kind in STRINGS for each in module.select(kind, CUDA_WORD, scope=scope))
    return any(
        literal.kind == "cuda"
        and not isinstance(module.tree.parent(literal.whole), cst.Comparison | cst.ComparisonTarget)
        and not ladders.is_part_of_chain(module, literal.node)
        for literal in filter(None, (device_literal(module, each) for each in strings))
    )


def _is_cuda_from_outside(module: Module, value: cst.BaseExpression) -> bool:
    """As a global `DEVICE = "cuda"`, or a `self.device` from `setUp`."""
    if not isinstance(value, cst.Name | cst.Attribute) or not (
        place_of(module, value) or is_device_name(flow.public_name(module, value))
    ):
        return False
    literals = (literal_in(*each) for each in origins(module, value, through_parameters=False))
    return {each.kind for each in literals if each} == {"cuda"}


def _is_plain_script(module: Module) -> bool:
    return not module.is_in_package and not has_tests(module) and is_script(module)
