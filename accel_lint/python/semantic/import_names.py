"""The names by which a project imports its own folders. One without an `__init__.py` can be a package too."""

import os
import re
import sys
from collections.abc import Iterator
from itertools import chain

import libcst as cst

from accel_lint.core import globs
from accel_lint.project import graph
from accel_lint.project.added_paths import additions
from accel_lint.project.index import Import, index_of
from accel_lint.project.launches import is_run_as_module, may_be_run_as_file
from accel_lint.project.packages import (
    files_directly_in,
    has_packaging,
    is_installed,
    is_package,
    locate,
    packages_above,
    source_folders,
    stem_of,
    top_package,
)
from accel_lint.project.setup_script import own_names
from accel_lint.project.view import Project
from accel_lint.python.semantic.definitions import definitions
from accel_lint.python.semantic.exposure import has_importers, is_script, may_be_run
from accel_lint.python.semantic.flow import sources
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, argument, last_name, string, string_start

_IMPORTERS = ("import_module", "__import__")


def _longer_names(project: Project, stem: str) -> Iterator[tuple[str, str]]:
    """Each folder above a module or package, with the dotted name that starts with that folder."""
    folder = os.path.dirname(stem)
    while folder.startswith(project.root + os.sep) and os.path.basename(folder).isidentifier():
        yield folder, globs.relative(stem, os.path.dirname(folder)).replace("/", ".")
        folder = os.path.dirname(folder)


def namespace_above(project: Project, stem: str) -> str | None:
    """The folder with whose name the project imports a module or top package, if not with its own."""
    names = reversed([*_longer_names(project, stem)])  # the longest is the least likely to mean something else
    return next((folder for folder, name in names if graph.is_imported(project, name)), None)


def is_imported_relatively(project: Project, top: str) -> bool:
    """Whether a file beside a package imports it relatively. Its name then starts further up."""
    name = os.path.basename(top)
    beside = files_directly_in(project, os.path.dirname(top), name)
    return any(each.path.split(".")[:2] == ["", name] for path in beside for each in index_of(project, path).imports)


def is_loaded_from_above(project: Project) -> bool:
    """As a checkout that imports its own files by the name of its folder. That folder need not be on the path."""
    name, top = os.path.basename(project.root), os.path.join(project.root, "__init__.py")
    if not name.isidentifier() or project.is_file(top) or has_packaging(project, project.root):
        return False
    imports = ((path, each.path) for path, index in graph.indexes_with(project, name) for each in index.imports)
    own = ((path, each) for path, each in imports if each.startswith(f"{name}.") and not locate(project, path, each))
    return any(locate(project, top, each.removeprefix(name)) for _, each in own)


@memoized(False)
def is_for_another_package(module: Module) -> bool:
    """Whether a file is copied before use: into a checkpoint, or a library that has its relative imports."""
    assignments = module.select(cst.Assign, "_auto_class") if module.mentions("_auto_class") else ()
    if any(last_name(each.targets[0].target) == "_auto_class" and string(each.value) for each in assignments):
        return True  # transformers saves it with the model
    if _is_pickled_as_source(module):
        return True
    certain = (each.path for each in module.index.imports if not each.is_deferred and not each.is_tried)
    relative = {each.rpartition(".")[0]: each for each in certain if each[0] == "." and "." in each.lstrip(".")}
    # An extension or a file of versions is there only once the package is built.
    written = (each for source, each in relative.items() if not source.rpartition(".")[2].startswith("_"))
    found = [locate(module.project, module.source.path, each) for each in written]
    return 2 * sum(not each or len(each[1]) > 1 for each in found) > len(found)


def _is_pickled_as_source(module: Module) -> bool:
    """As by StyleGAN's `persistent_class`: a class has a decorator whose file reads sources and defines pickling."""
    if not (keepers := module.project.files_with("getsource", "__reduce__")):
        return False
    decorators = (each.decorator for found in module.select(cst.ClassDef, r"class\s") for each in found.decorators)
    homes = (each.module for decorator in decorators for each in definitions(module, decorator))
    keeping = (each for each in homes if each.source.path in keepers and each.tree.names("__reduce__", each.tree.root))
    calls = ((home, each) for home in keeping for each in home.select(cst.Call, "getsource"))
    return any(callee(*each) == "inspect.getsource" for each in calls)


@memoized([])
def imported_folders(module: Module) -> list[str]:
    """The project's packages that a file imports as it loads. Before a later import it may yet extend the path.

    A script that imports even torch late finds those in its own folder whenever it asks.
    """
    found, beside = set[str](), os.path.dirname(module.source.path) + os.sep
    of_torch = [each.is_deferred for each in module.index.imports if each.path.partition(".")[0] == "torch"]
    is_late = bool(of_torch) and all(of_torch) and not module.is_in_package and is_script(module)
    for each in module.index.imports:
        is_wanted = each.path[0] != "." and (is_late or not each.is_deferred) and not each.is_tried
        located = locate(module.project, module.source.path, each.path) if is_wanted else None
        if located and len(located[1]) > 1 and not located[1][0].startswith("_"):
            continue  # the folder lacks that module, so this is another package of its name
        if located and (not each.is_deferred or located[0].startswith(beside)):
            depth = each.path.count(".") - len(located[1])
            if depth or located[0].endswith("__init__.py"):
                found.add(os.path.normpath(os.path.join(stem_of(located[0]), *[".."] * depth)))
    return sorted(found)


@memoized()
def own_namespace(module: Module) -> str | None:
    """The folder without an `__init__.py` that the file's own dotted name may start with."""
    project, own = module.project, module.source.path
    stem = top_package(project, own) or stem_of(own)
    names = list(_longer_names(project, stem))
    if named := next((folder for folder, _ in names if folder in imported_folders(module)), None):
        return named
    if stem in imported_folders(module):
        return None
    if not top_package(project, own) and (launched := launched_through(module)):
        return launched
    if (found := namespace_above(project, stem)) or top_package(project, own) or is_script(module):
        return found
    packages = [(folder, name.rpartition(".")[0]) for folder, name in reversed(names)]
    if not is_installed(project) and not has_importers(module) and _imports_sibling_by_bare_name(module):
        return next((folder for folder, name in packages if _is_in_computed_name(module, name)), None)
    # A module that nothing imports goes by the name of those beside it.
    beside = (each for each, name in packages if graph.is_imported(project, name) or _is_in_computed_name(module, name))
    above = (folder for folder, _ in reversed(names) if not has_importers(module) and _is_imported_as(project, folder))
    tops = (folder for folder, _ in names if os.path.dirname(folder) in source_folders(project))
    shipped = (each for each in tops if os.path.basename(each).lower() in project.memo(own_names))
    return next(chain(beside, above, shipped), None)


@memoized()
def launched_through(module: Module) -> str | None:
    """The folder with whose name the project's own commands run a script, by `python -m`."""
    project, names = module.project, [*_longer_names(module.project, stem_of(module.source.path))]
    if not names or not may_be_run(module):
        return None
    return next((folder for folder, name in reversed(names) if is_run_as_module(project, name)), None)


def _imports_sibling_by_bare_name(module: Module) -> bool:
    """Which works only with its own folder on the path, unless a package has the same name."""
    project, own = module.project, module.source.path
    names = {each.path.partition(".")[0] for each in module.index.imports} - {"", *sys.stdlib_module_names}
    beside = {os.path.join(os.path.dirname(own), f"{each}.py") for each in names} - {own}
    return any(map(project.is_file, sorted(beside)))


def _is_imported_as(project: Project, folder: str) -> bool:
    """Whether one of the modules directly in a folder is imported through that folder's name."""
    name = os.path.basename(folder)
    paths = (each for each in files_directly_in(project, folder, "import") if graph.is_imported(project, name))
    return any(each.path.startswith(f"{name}.") for path in paths for _, each in graph.importers(project, path))


def _is_in_computed_name(module: Module, package: str) -> bool:
    """As in `import_module("models." + name)`."""
    project = module.project
    paths = sorted({path for word in _IMPORTERS for path in project.files_with(word, *package.split("."))})
    for other in filter(None, map(module.open, paths)):
        given = (
            argument(each, 0, "name") for each in other.select(cst.Call, *_IMPORTERS) if last_name(each) in _IMPORTERS
        )
        names = (source for each in given if each for source in sources(other, each))
        starts = (text for each in names for text in other.tree.in_order(other.tree.descendants(each, *STRINGS))[:1])
        if any((string_start(each) or "").startswith(f"{package}.") for each in starts):
            return True
    return False


@memoized(False)
def has_two_names(module: Module) -> bool:
    """Whether a file is loaded both through a folder's name and without it, and may then not find that folder."""
    project, own = module.project, module.source.path
    if own_namespace(module) in (None, *imported_folders(module)):
        return False
    if is_script(module) and (not launched_through(module) or may_be_run_as_file(project, own)):
        return True
    if launched_through(module) and _imports_sibling_by_bare_name(module):
        return True
    starts = {each.path.partition(".")[0] for _, each in graph.importers(project, own, with_tests=True)}
    if starts - {"", os.path.basename(own_namespace(module) or "")}:
        return True
    if top := top_package(project, own):
        return graph.is_imported(project, os.path.basename(top))
    name, imports = os.path.basename(stem_of(own)), list[Import]()
    for path in () if name in sys.stdlib_module_names else project.files_with("sys", "path", name):
        if not locate(project, path, name) and project.memo(additions, path):
            imports += index_of(project, path).imports
    return any(each.path.partition(".")[0] == name for each in imports)


def is_run_from_within(module: Module, top: str) -> bool:
    """Whether a folder has an `__init__.py`, and yet is on the path: its modules are imported without its name."""
    project, own = module.project, module.source.path
    if top != project.root and graph.is_imported(project, os.path.basename(top)):  # a checkout may have any name
        return False
    foreign = {"", *sys.stdlib_module_names}
    names = (each.path for each in module.index.imports if each.path.partition(".")[0] not in foreign)
    start = os.path.join(top, "__init__.py")
    inside = (locate(project, start, f".{each}") for each in names)
    return any(each and each[0] not in (own, start) for each in inside) or graph.is_imported(
        project, globs.relative(stem_of(own), top).replace("/", ".")
    )


@memoized()
def program_within_package(module: Module) -> str | None:
    """A folder in a package whose files import one another by their bare names, as a copied program's do."""
    project, own = module.project, module.source.path
    top, folder = top_package(project, own), os.path.dirname(own)
    while top and folder != top:
        if not is_package(project, folder):
            name = globs.relative(stem_of(own), folder).partition("/")[0]
            beside = files_directly_in(project, folder, name)
            if any(name in _bare_imports(project, each, folder) for each in beside if each != own):
                return folder
            if _bare_imports(project, own, folder) - {os.path.basename(stem_of(own))}:
                return folder
        elif _is_imported_from_here(module, folder, top):
            return folder
        folder = os.path.dirname(folder)
    return None


def _is_imported_from_here(module: Module, folder: str, top: str) -> bool:
    """Whether the file's subpackage of `folder` is imported by its bare name, and the file needs no longer one."""
    project, own = module.project, module.source.path
    name, *inner = globs.relative(own, folder).split("/")
    paths = [each.path for each in module.index.imports]
    if not inner or any(each.startswith(("." * (len(inner) + 1), f"{os.path.basename(top)}.")) for each in paths):
        return False
    return project.memo(_has_bare_importer, folder, name)


def _has_bare_importer(project: Project, folder: str, name: str) -> bool:
    """A namesake from outside, as `torch` in `backends/torch/`, is also asked for modules that the folder lacks."""
    written = re.compile(rb"(?:from|import|,)[\s\\]*%b\b" % re.escape(name.encode()))
    start = os.path.join(folder, "__init__.py")
    paths = (each for each in project.files_with(name, below=folder) if project.has_match(each, written))
    named = (
        each.path for path in paths for each in index_of(project, path).imports if each.path.startswith(f"{name}.")
    )
    found = [locate(project, start, f".{each}") for each in named]
    return bool(found) and all(each and len(each[1]) < 2 for each in found) and name not in sys.stdlib_module_names


def _bare_imports(project: Project, path: str, folder: str) -> set[str]:
    """The modules and packages of `folder` whose names start one of a file's absolute imports."""
    start = os.path.join(folder, "__init__.py")
    absolute = (each.path for each in index_of(project, path).imports if each.path[0] != ".")
    return {each.partition(".")[0] for each in absolute if locate(project, start, f".{each}")} - sys.stdlib_module_names


def package_in(module: Module, program: str) -> list[str]:
    """The file's outermost package below that folder, if any. Relative imports within it hold under every name."""
    packages = packages_above(module.project, module.source.path)
    return [each for each in packages if each.startswith(program + os.sep)][-1:]
