"""Who imports a module, and whether it is loaded before anything could check for a package."""

import os
from collections import deque
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import MACHINES
from accel_lint.project import graph
from accel_lint.project.index import Import, index_of
from accel_lint.project.packages import is_test_path, is_top_package, module_name, packages_above
from accel_lint.project.view import Project
from accel_lint.python.guards.backend_scope import machines_of_path
from accel_lint.python.guards.branches import IMPORT_ERRORS, handler_for, runs_on_load
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.guards.context import is_kept_from_rocm
from accel_lint.python.semantic.exposure import is_script
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, string


def import_statement(module: Module | None, found: Import) -> tuple[Module, cst.CSTNode] | None:
    if module:
        line = module.source.line_at(module.source.offset(found.row, 1))
        near: list[cst.CSTNode] = module.tree.nodes_near([line.end - 1], (cst.Import, cst.ImportFrom))
        return next(((module, each) for each in near if line.start <= module.span(each).start < line.end), None)
    return None


def _is_eager(project: Project, kind: type[Module], importer: str, found: Import, package: str) -> bool:
    """Whether an import runs as its module loads, with no check before it."""
    if (
        found.is_deferred
        or found.is_certain
        or not (located := import_statement(kind.consulted(project, importer), found))
    ):
        return found.is_certain
    reached, imports = local_reach(*located), index_of(project, importer).imports
    is_needed_anyway = any(
        each.path.partition(".")[0] == package and not (each.is_deferred or each.is_tried) for each in imports
    )
    return (
        runs_on_load(*located) and reached.machines == MACHINES and (is_needed_anyway or package not in reached.known)
    )


def _importers(project: Project, path: str) -> list[tuple[str, Import]]:
    return [*graph.importers(project, path)]


def _eager_importers(project: Project, kind: type[Module], path: str, package: str) -> tuple[list[str], bool]:
    """The modules that load `path` as they load, and whether any module imports it in another way."""
    found = [
        (importer, _is_eager(project, kind, importer, each, package))
        for importer, each in project.memo(_importers, path)
    ]
    eager = sorted({importer for importer, is_eager in found if is_eager})
    return eager, not all(is_eager for _, is_eager in found) or (not eager and graph.is_named_in_string(project, path))


def load_chain(module: Module, package: str) -> list[str] | None:
    """A shortest chain of unconditional imports to `module`, from a top-level package or a module that nothing imports.

    None if the project imports the module only lazily or under a guard.
    """
    project, start = module.project, module.source.path
    chains, pending, unreached = {start: [start]}, deque([start]), True
    while pending:
        path = pending.popleft()
        if is_top_package(project, path) or (path == start and is_script(module) and not module.is_in_package):
            return chains[path]
        if machines_of_path(project, path):
            unreached = False
            continue
        eager, otherwise = project.memo(_eager_importers, type(module), path, package)
        if not eager and not otherwise:
            return chains[path]
        unreached = unreached and not otherwise
        for importer in eager:
            if importer not in chains:
                chains[importer] = [importer, *chains[path]]
                pending.append(importer)
    return [start] if unreached else None  # modules that import only each other are entry points too


def _loading(module: Module, package: str) -> Iterator[str]:
    """The module's path, and then those of the modules that load it as they load, nearest first."""
    seen, pending = {module.source.path}, deque([module.source.path])
    while pending:
        yield (path := pending.popleft())
        pending += (
            each for each in module.project.memo(_eager_importers, type(module), path, package)[0] if each not in seen
        )
        seen.update(pending)


def is_loaded_with_package(module: Module) -> bool:
    """Whether importing the project's top-level package runs this module."""
    return any(is_top_package(module.project, path) for path in _loading(module, "triton"))


def is_imported_only_off_rocm(module: Module) -> bool:
    """Whether each import of a module, or of a subpackage that it is in, is kept from AMD GPUs."""
    project, own = module.project, module.source.path
    for path in (own, *(os.path.join(each, "__init__.py") for each in packages_above(project, own)[:-1])):
        found = project.memo(_importers, path)
        imports = (import_statement(module.open(importer), each) for importer, each in found)
        if found and all(each and is_kept_from_rocm(*each) for each in imports):
            return not graph.is_named_in_string(project, path)
    return False


def _attempting_importer(project: Project, path: str) -> str | None:
    tried = (importer for importer, each in project.memo(_importers, path) if _is_attempt(each))
    return next((each for each in tried if not is_test_path(project, each)), None)


def _is_attempt(imported: Import) -> bool:
    """Not the stand-in that a fix imports in a handler."""
    return imported.is_tried and not imported.path.endswith("accel.MissingPackage")


def _names_tried(project: Project, kind: type[Module]) -> dict[str, str]:
    """The strings of the files that import a computed name in a `try`, each with such a file."""
    found = {}
    paths = (each for each in project.files_with("import_module", "except") if not is_test_path(project, each))
    for other in kind.surveyed(project, paths):
        imports = (each for each in other.select(cst.Call, "import_module") if last_name(each) == "import_module")
        if any(not string(argument(each, 0)) and handler_for(other, each, IMPORT_ERRORS) for each in imports):
            texts = (string(each) or "" for each in other.tree.descendants(other.tree.root, cst.SimpleString))
            found.update(dict.fromkeys((each.rpartition(".")[2] for each in texts), other.source.path))
    return found


def relying_on_failure(module: Module, package: str) -> str | None:
    """A module that imports this one, perhaps through others, in a `try`, and so may count on the import to fail."""
    project = module.project
    tried = project.memo(_names_tried, type(module))
    for path in _loading(module, package):
        by_name = None if is_top_package(project, path) else tried.get(module_name(path))
        if importer := project.memo(_attempting_importer, path) or by_name:
            return importer
    return None
