"""Whether anything in the project selects a Triton kernel on an AMD GPU."""

from collections.abc import Hashable

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CUDA
from accel_lint.project import graph
from accel_lint.project.packages import is_top_package
from accel_lint.python.builds.rocm_reach import NVIDIA_WORDS, ROCM_WORDS, rocm_gets_to, speaks_of
from accel_lint.python.guards.branches import exits_before, tests_around
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.guards.context import reach_in_file
from accel_lint.python.guards.loading import import_statement
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import calls, flow
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant

_OF_NVIDIA = NVIDIA_WORDS | {"ampere", "hopper", "blackwell"}


def is_selected_on_rocm(module: Module, node: cst.CSTNode) -> bool:
    """False if every way to it leads through a test that speaks of NVIDIA, or through a registry of backends."""
    if not rocm_gets_to(module, node):
        return False
    seen, pending = set[Hashable](), [(module, node)]
    while pending:
        other, use = pending.pop()
        if not _is_open_to_rocm(other, use) or not _is_loaded(other):
            continue
        if (definition := _definition_run_for(other, use)) is None:
            return True
        if (site := calls.site_of(other, definition)) not in seen and not _is_registered(other, definition):
            seen.add(site)
            uses = [each for each in calls.uses(other, definition) if reach_in_file(*each[:2]).machines & CUDA]
            if not uses or _is_interface(other, definition):
                return True
            pending += ((each.module, each.node) for each in uses if _is_imported_on_rocm(each))
    return False


def _is_imported_on_rocm(use: calls.Use) -> bool:
    return not use.imports or any(_is_open_to_rocm(use.module, each) for each in use.imports)


def _definition_run_for(module: Module, node: cst.CSTNode) -> calls.Callee | None:
    """The outermost, so a method stands for its class. An autotuner's choices matter only when its kernel runs."""
    around = [each for _, each in module.tree.lineage(node) if isinstance(each, calls.Callee)]
    return around[-1] if around else None


def _is_registered(module: Module, definition: calls.Callee) -> bool:
    """As one backend among others, between which the registry chooses by tests that cannot be followed."""
    for decorator in definition.decorators:
        names = flow.public_names(module, decorator)
        if says("registry", *names) and says("registered-backend", *names):
            return not speaks_of(module, decorator, ROCM_WORDS | {"triton"})
    return False


def _is_interface(module: Module, definition: calls.Callee) -> bool:
    """What the top-level package hands out is called by its users, whatever the project's own callers test."""
    users = graph.users(module.project, module.source.path, definition.name.value)
    return any(
        is_top_package(module.project, each.path) and any(alias.is_certain for alias in each.aliases) for each in users
    )


def _is_open_to_rocm(module: Module, use: cst.CSTNode) -> bool:
    """Not behind a test that holds only on NVIDIA, nor in an entry such as `{"hopper": fast}`."""
    entry = module.tree.enclosing(use, cst.DictElement)
    if "rocm" not in local_reach(module, use).machines or (entry and speaks_of(module, entry.key, _OF_NVIDIA)):
        return False
    tests = [(holder.test, truth) for holder, truth in tests_around(module, use)]
    tests += ((each.test, False) for each in exits_before(module, use))
    return not any(_rules_out_rocm(module, *each) for each in tests)


def _rules_out_rocm(module: Module, test: cst.BaseExpression, truth: bool) -> bool:
    """By what a test speaks of, where its definition cannot be followed."""
    match test:
        case cst.UnaryOperation(operator=cst.Not()):
            return _rules_out_rocm(module, test.expression, not truth)
        case cst.BooleanOperation():
            sides = [_rules_out_rocm(module, each, truth) for each in (test.left, test.right)]
            return any(sides) if (type(test.operator) is cst.And) == truth else all(sides)
        case cst.Comparison(comparisons=[cst.ComparisonTarget(operator, other)]):
            truth ^= isinstance(operator, cst.NotEqual | cst.NotIn | cst.IsNot) != is_constant(other, "None")
    is_of_rocm = speaks_of(module, test, ROCM_WORDS)
    return not is_of_rocm and speaks_of(module, test, _OF_NVIDIA) if truth else is_of_rocm


@memoized(False)
def _is_loaded(module: Module) -> bool:
    """False for a module that needs one of NVIDIA's packages, or that is imported only for NVIDIA."""
    packages = vendor_packages(module.settings)
    needed = (each.path.partition(".")[0] for each in module.index.imports if each.is_certain)
    if any("rocm" not in packages[each] for each in needed if each in packages):
        return False
    is_imported = False
    for path, found in graph.importers(module.project, module.source.path):
        located, is_imported = import_statement(module.open(path), found), True
        if located is None or _is_open_to_rocm(*located):
            return True
    return not is_imported
