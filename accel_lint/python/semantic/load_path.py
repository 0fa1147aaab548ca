"""Which of an application's folders are on `sys.path` when a file is loaded, however it comes to be loaded."""

import os
import sys
from collections.abc import Iterator

from accel_lint.project import graph
from accel_lint.project.added_paths import added_in, adding, additions
from accel_lint.project.index import index_of
from accel_lint.project.packages import (
    files_directly_in,
    is_installed,
    likeliest_starts,
    locate,
    source_folders,
    starts_of,
    top_package,
)
from accel_lint.project.view import Project
from accel_lint.python.semantic.exposure import has_importers, is_of_library, may_be_run
from accel_lint.python.semantic.import_names import launched_through, own_namespace
from accel_lint.python.syntax.module import Module

Folders = frozenset[str]


def on_path(module: Module, row: int) -> Folders:
    """The folders that are certainly there once the file has run up to a row. None are known for a library's file."""
    project, own = module.project, module.source.path
    if _is_installed(project, own):
        return Folders()
    shown, folder = _shown(project, own, row), os.path.dirname(own)
    if folder in shown and not has_importers(module) and own_namespace(module) and not _is_added(project, folder):
        shown -= {folder}  # it is loaded by a computed name, so what it seems to import from there is a namesake
    return project.memo(_on_entry, type(module), own) | shown


def on_path_when_imported(module: Module) -> Folders:
    """As the file starts to load, leaving aside that it may be run."""
    project, kind = module.project, type(module)
    ways = project.memo(_ways_in, kind, module.source.path)
    found = [project.memo(_on_entry, kind, importer) | shown for importer, shown in ways if importer]
    return Folders.intersection(*found) if found else Folders()


def last_path_change(module: Module, row: int) -> int:
    """The last row up to this one that adds to the path, also by an import; 0 if there is none."""
    changes = _changes(module.project, module.source.path)
    return max((at for at, _ in changes if at <= row), default=0)


def _is_installed(project: Project, path: str) -> bool:
    return is_of_library(project, path) and not is_put_on_path(project, os.path.dirname(top_package(project, path)))


def is_put_on_path(project: Project, folder: str) -> bool:
    """A `setup.py` may be there for an extension alone, while scripts put the packages on the path."""
    return folder not in source_folders(project) and bool(project.memo(adding, folder))


def _changes(project: Project, path: str) -> Iterator[tuple[int, Folders]]:
    """By the file itself or by a module that it imports, each with its row and with what it certainly adds."""
    for each in project.memo(additions, path):
        yield each.row, Folders(each.folders if each.is_certain else ())
    for imported in index_of(project, path).imports if not _is_installed(project, path) else ():
        located = None if imported.is_deferred else locate(project, path, imported.path)
        if located and (found := project.memo(additions, located[0])):
            yield imported.row, Folders(folder for each in found if each.is_certain for folder in each.folders)


def _shown(project: Project, path: str, row: int) -> Folders:
    return Folders(folder for at, folder in project.memo(_evidence, path) if at <= row)


def _evidence(project: Project, path: str) -> list[tuple[int, str]]:
    """An import that does not fail shows where it starts from."""
    found = [(row, folder) for row, folders in _changes(project, path) for folder in folders]
    for each in index_of(project, path).imports:
        if not each.is_deferred and not each.is_tried and (start := _start(project, path, each.path)):
            is_namesake = start == os.path.dirname(path) and _is_only_entered_from_above(project, path)
            found += [] if is_namesake else [(each.row, start)]
    return found


def _is_only_entered_from_above(project: Project, path: str) -> bool:
    """Then `import datasets` means the installed package, and not the `datasets.py` beside the file."""
    folder, importers = os.path.dirname(path), graph.importers(project, path, with_tests=True)
    is_through_folder = any(os.path.basename(folder) in each.path.split(".")[:-1] for _, each in importers)
    return is_through_folder and not _is_added(project, folder)


def _is_added(project: Project, folder: str) -> bool:
    return folder in project.memo(added_in, folder) or bool(project.memo(adding, folder))


def _start(project: Project, path: str, dotted: str) -> str | None:
    first = dotted.partition(".")[0]
    starts = starts_of(project, path, dotted) if first and first not in sys.stdlib_module_names else []
    # What is installed is found without its folder.
    is_packaged = is_installed(project) and not set(starts).isdisjoint(source_folders(project))
    return starts[0] if len(starts) == 1 and not is_packaged else None


def _on_entry(project: Project, kind: type[Module], path: str) -> Folders:
    """What every chain of imports that leads to the file has shown. A cycle adds no chain."""
    ways, pending = dict[str, list[tuple[str | None, Folders]]](), [path]
    while pending:
        if (current := pending.pop()) not in ways:
            ways[current] = project.memo(_ways_in, kind, current)
            pending += (importer for importer, _ in ways[current] if importer)
    everything = Folders(folder for found in ways.values() for _, shown in found for folder in shown)
    known: dict[str | None, Folders] = {None: Folders(), **dict.fromkeys(ways, everything)}
    while changed := {
        each: common
        for each, found in ways.items()
        if (common := Folders.intersection(*(known[importer] | shown for importer, shown in found))) != known[each]
    }:
        known.update(changed.items())
    return known[path]


def _ways_in(project: Project, kind: type[Module], path: str) -> list[tuple[str | None, Folders]]:
    """Each importer, or None for a start of the program, with the folders that are on the path by then."""
    if _is_installed(project, path):
        return [(None, Folders())]
    ways = list[tuple[str | None, Folders]]()
    for importer, each in graph.importers(project, path, with_tests=True):
        if each.path[0] == "." and project.memo(_is_left_over, kind, importer):
            continue
        start = _start(project, importer, each.path)
        ways.append((importer, _shown(project, importer, each.row) | Folders(filter(None, [start]))))
    module = kind.consulted(project, path)
    if module and may_be_run(module):
        has_own_folder = _is_run_as_file(project, path) and not launched_through(module)
        ways.append((None, Folders([os.path.dirname(path)] if has_own_folder else [])))
    return ways or [(None, Folders())]


def _is_left_over(project: Project, kind: type[Module], path: str) -> bool:
    """If such a module of a package is loaded at all, it is under the name that the package has elsewhere."""
    if path == os.path.join(project.root, "__init__.py"):
        return False  # a host loads the checkout as a package, as ComfyUI does its nodes
    module = kind.consulted(project, path)
    return module is not None and not has_importers(module) and not may_be_run(module)


def _is_run_as_file(project: Project, path: str) -> bool:
    """A script that needs a folder which nothing puts on the path may be run with `-m`, without its own."""
    folder, imports = os.path.dirname(path), index_of(project, path).imports
    needed = likeliest_starts(project, path)
    return not any(each.path[0] == "." for each in imports) and needed <= {folder, *project.memo(added_in, folder)}


def shares_path(project: Project, folder: str) -> bool:
    """Whether a program may have this folder on its path beside another of the project's."""
    return project.memo(_shares_path, folder)


def _shares_path(project: Project, folder: str) -> bool:
    below = folder + os.sep
    notebooks = (each for each in project.files(".ipynb") if each.startswith(below))
    for path in (*project.files_with("import", below=folder), *notebooks):
        starts = likeliest_starts(project, path)
        apart = [each for each in starts if not (is_installed(project) and each in source_folders(project))]
        adds = path.endswith(".py") and project.memo(additions, path)  # a notebook adds the clone that it has made
        if adds or any(not f"{each}{os.sep}".startswith(below) for each in apart):
            return True
    for path in files_directly_in(project, folder, "__main__"):  # a fix may have it add its importers' folder
        if any(not importer.startswith(below) for importer, _ in graph.importers(project, path, with_tests=True)):
            return True
    return bool(project.memo(adding, folder))


def linked_folder(module: Module) -> str | None:
    """The innermost folder around the file that a link stands for elsewhere. What is above it is then out of reach."""
    project, folder = module.project, os.path.dirname(module.source.path)
    while folder.startswith(project.root + os.sep) and not _is_installed(project, module.source.path):
        links = project.files(os.sep + os.path.basename(folder))
        if any(os.path.realpath(each) == os.path.realpath(folder) for each in links):
            return folder
        folder = os.path.dirname(folder)
    return None
