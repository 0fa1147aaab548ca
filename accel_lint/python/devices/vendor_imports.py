"""Imports of vendor packages that can fail as their module loads, and load-time uses of guarded ones."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.core import globs
from accel_lint.project.packages import locate
from accel_lint.project.view import Project
from accel_lint.python.devices.verdict import decide
from accel_lint.python.guards.branches import handler_for, runs_on_load
from accel_lint.python.guards.context import reach
from accel_lint.python.guards.loading import load_chain
from accel_lint.python.guards.vendors import distributions, vendor_packages
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import definitions
from accel_lint.python.semantic.names import imported_module, imported_path, qualified
from accel_lint.python.semantic.scopes import is_annotation
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import dotted, is_constant

ImportStatement = cst.Import | cst.ImportFrom


class Exposure(NamedTuple):
    node: cst.CSTNode
    package: str
    targets: frozenset[str]
    chain: str
    """How the module comes to be loaded, as words to add to a message."""


def packages_of(module: Module, statement: ImportStatement) -> list[str]:
    if type(statement) is cst.ImportFrom:
        return [imported_module(statement).partition(".")[0]]
    assert not isinstance(statement.names, cst.ImportStar)
    return [imported_path(module, alias).partition(".")[0] for alias in statement.names]


@memoized()
def imports_of_package(module: Module, package: str) -> list[ImportStatement]:
    found: list[ImportStatement] = module.tree.nodes_near(
        module.import_offsets([package]), (cst.Import, cst.ImportFrom)
    )
    return module.tree.in_order(statement for statement in found if package in packages_of(module, statement))


def is_required(project: Project, package: str) -> bool:
    from accel_lint.project.declared import required_everywhere  # `packaging` is slow to import

    return not project.memo(required_everywhere).isdisjoint(distributions(package))


def _exposure(module: Module, node: cst.CSTNode, package: str, if_optional: bool) -> Exposure | None:
    """`if_optional` asks what would hold if the project did not require the package."""
    reached = reach(module, node)
    if package in reached.known or reached.is_named or reached.is_demanded:
        return None
    targets = decide(reached, vendor_packages(module.settings)[package], module.settings.port).fails_on
    is_own = locate(module.project, module.source.path, package) is not None and not _is_namesake(module, package)
    if not targets or is_own or (not if_optional and is_required(module.project, package)):
        return None
    if (chain := load_chain(module, package)) is None:
        return None
    names = [globs.relative(path, module.project.root) for path in chain]
    return Exposure(node, package, targets, f" (loaded by {' -> '.join(names)})" if len(chain) > 1 else "")


def _is_namesake(module: Module, package: str) -> bool:
    """`triton.py` that says `import triton` means the real one."""
    located = locate(module.project, module.source.path, package)
    return located is not None and located[0] == module.source.path


def unguarded_import(
    module: Module, statement: ImportStatement, package: str, if_optional: bool = False
) -> Exposure | None:
    """Only a module's first such import counts: the others are never reached where it fails."""
    eager = (each for each in imports_of_package(module, package) if runs_on_load(module, each))
    return _exposure(module, statement, package, if_optional) if next(eager, None) is statement else None


def is_evaluated_on_load(module: Module, node: cst.CSTNode) -> bool:
    if scopes.function_of(module, node):
        return False
    return not (is_annotation(module, node) and any(map(_postpones, imports_of_package(module, "__future__"))))


def _has_stand_in(module: Module, name: cst.Name) -> bool:
    """As where the `except` branch binds a placeholder with do-nothing decorators."""
    found = definitions(module, name)
    return any(type(node) is not cst.ImportAlias and not is_constant(value, "None") for _, (_, node, value) in found)


@memoized()
def reads_outside_kernels(module: Module, target: cst.Name) -> list[cst.Name]:
    """As `scopes.reads`, without those in Triton kernels: Python never runs them, and they are most of such a file."""
    kernels = module.tree.decorated_bodies("triton.jit")
    mentions = module.outline.word_offsets(target.value)
    offsets = [at for at in mentions if not any(start <= at < end for start, end in kernels)]
    names = (name for name in module.tree.nodes_near(offsets, (cst.Name,)) if name.value == target.value)
    reads = (name for name in names if scopes.is_read(module, name) and not _is_in_kernel(module, name))
    return module.tree.in_order(
        name for name in reads if any(each.target is target for each in scopes.reaching(module, name))
    )


def _is_in_kernel(module: Module, node: cst.CSTNode) -> bool:
    decorators = getattr(scopes.function_of(module, node), "decorators", ())
    return any((qualified(module, each.decorator) or "").startswith("triton.jit") for each in decorators)


def load_time_uses(module: Module, statement: ImportStatement, package: str) -> Iterator[cst.Name]:
    """The uses of what an import binds that run as the module loads, and that nothing guards."""
    for alias in () if isinstance(statement.names, cst.ImportStar) else statement.names:
        for target in module.tree.descendants(alias, cst.Name):
            if scopes.is_variable(module, target) and scopes.binding_at(module, target):
                for read in reads_outside_kernels(module, target):
                    if is_evaluated_on_load(module, read) and not _has_stand_in(module, read):
                        yield read


def first_unguarded_use(
    module: Module, statement: ImportStatement, package: str, if_optional: bool = False
) -> Exposure | None:
    """The first use at load of a package whose import is guarded. It is told for the module's first import only."""
    statements = [each for each in imports_of_package(module, package) if not scopes.function_of(module, each)]
    if statements[:1] != [statement] or any(runs_on_load(module, each) for each in statements):
        return None
    uses = sorted((use for each in statements for use in load_time_uses(module, each, package)), key=module.tree.span)
    for use in uses:
        is_tested = type(module.tree.parent(use)) is not cst.Attribute and not module.tree.enclosing(
            use, cst.Decorator, cst.Call, cst.Annotation
        )
        if (
            not is_tested
            and runs_on_load(module, use)
            and not handler_for(module, use, frozenset({"NameError", "AttributeError"}))
        ):
            if found := _exposure(module, use, package, if_optional):
                return found
    return None


def _postpones(statement: ImportStatement) -> bool:
    return not isinstance(statement.names, cst.ImportStar) and any(
        dotted(each.name) == "annotations" for each in statement.names
    )
