"""Where the project's one small device module stands, and how a file imports it."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.lexing import join
from accel_lint.core.targets import Release
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.project.added_paths import added_in
from accel_lint.project.packages import (
    files_directly_in,
    is_installed,
    is_test_path,
    locate,
    packages_above,
    source_folders,
    top_package,
)
from accel_lint.project.view import Project
from accel_lint.python.model import DEVICE_MODULE_FILE, DEVICE_MODULE_MARK, Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.rule import NoFixError

from . import importer, shim
from .device_variables import needs_fresh_driver
from .importable import importable_folders, is_used_beside, may_add_to_path, runs_apart
from .module_needs import cannot_do_without, has_mixed_precision, mapped_loads, spells_device, wraps_in_data_parallel
from .module_text import plain_torch

_TIED = ("cuda", "nccl", "DataParallel")


class DeviceModule(NamedTuple):
    path: str
    statement: str
    """The import that binds it as `accel`."""
    start: str | None = None
    """The folder that the file has to add to the path first."""

    @property
    def name(self) -> str:
        """What the file calls it in an import."""
        words = self.statement.split()
        return join(words[1], words[3]) if words[0] == "from" else words[1]


@memoized()
def module_for(model: Model) -> DeviceModule | None:
    """None if the project's module stands where this file cannot import it."""
    # The module imports torch, which this file may be taking care not to.
    return None if importer.torch_is_optional(model) else _usual(model)


@memoized()
def _usual(model: Model) -> DeviceModule | None:
    if model.settings.is_one_file:
        return None
    if found := _first_usable(model, _imported_already(model)):
        return found
    path = home_of(model.project)
    if path is None:
        return _nearest(model)
    folder = os.path.dirname(path)
    is_in_reach = model.settings.shim_path or folder in importable_folders(model) or is_used_beside(model, folder)
    found = _first_usable(model, [path] if is_in_reach else [])
    nearest = None if found or not model.settings.port else _nearest(model)
    is_wanted = nearest and model.project.memo(_earns_its_place, nearest.path)
    return (_home_as_beside(model) or nearest) if is_wanted else found


def _home_as_beside(model: Model) -> DeviceModule | None:
    """Where another file of the folder adds that of the main module to the path, this one may do so too."""
    project, folder, home = model.project, os.path.dirname(model.source.path), home_of(model.project) or ""
    start = os.path.dirname(home)
    if not may_add_to_path(model) or not folder.startswith(start + os.sep) or top_package(project, home):
        return None
    is_usual = start in project.memo(added_in, folder) and not is_ours(project, plain_module_in(project, folder))
    return DeviceModule(home, shim.statement_for("", home), start) if is_usual and is_usable(model, home) else None


def _imported_already(model: Model) -> list[str]:
    """A file keeps to one module."""
    aliases = (each.node for each in model.bindings_in(model.tree.root, "accel") if type(each.node) is cst.ImportAlias)
    # A package's folder may be on the path too.
    names = (name for each in map(model.imported_name, aliases) for name in (each, f".{each}"))
    found = (locate(model.project, model.source.path, name) for name in names)
    return [each[0] for each in found if each and not each[1] and is_ours(model.project, each[0])]


def _earns_its_place(project: Project, path: str) -> bool:
    """For a program in a folder apart: it has a module or will need one, or several of its own would use one."""
    folder = os.path.dirname(path)

    def beside(word: str) -> Iterable[Model]:
        paths = files_directly_in(project, folder, word)
        return filter(None, (Model.consulted(project, each) for each in paths))

    tied, wrapping = beside("cuda"), beside("DataParallel")
    return (
        project.is_file(path)
        or any(map(wraps_in_data_parallel, wrapping))
        or sum(map(mapped_loads, beside("load"))) > 1
        or any(mapped_loads(each) and has_more_use_for_module(each) for each in beside("load"))
        or sum(each.has_importers() or bool(needs_fresh_driver(each)) for each in tied) > 1
        or (not is_installed(project) and _is_for_program_apart(project, folder))
    )


def has_more_use_for_module(model: Model) -> bool:
    """Than a load, which alone does not earn a folder a device module of its own."""
    return has_mixed_precision(model) or spells_device(model)


def _is_for_program_apart(project: Project, folder: str) -> bool:
    home, served = home_of(project) or "", project.memo(_by_files_served)
    return served.get(folder, 0) > 1 and os.path.commonpath([folder, home]) not in (folder, os.path.dirname(home))


def oldest_torch_served(project: Project, path: str) -> Release | None:
    """An application's programs may each have a torch of their own, and share the module."""
    models = () if is_installed(project) else Model.surveyed(project, _tied(project))
    older = (each for each in models if plain_torch(each) < GENERIC_TORCH and not each.settings.is_one_file)
    found = ((each, module_in_reach(each)) for each in older)
    return min((plain_torch(each) for each, module in found if module and module.path == path), default=None)


def is_in_library(model: Model) -> bool:
    """Whether the module is part of an installed package. It is then the layer of that package's scripts too."""
    module = module_for(model)
    return bool(module and packages_above(model.project, module.path)) and is_installed(model.project)


def has_module_in_reach(model: Model) -> bool:
    return not importer.torch_is_optional(model) and bool(module_for(model) or _nearest(model))


@memoized(False)
def is_imported_anyway(model: Model) -> bool:
    """Whether a port has this file import the module. Once an application has one, it is its own device layer."""
    project, module = model.project, module_for(model) if model.settings.port else None
    if module is None:
        return False
    if cannot_do_without(model) or (model.bindings_in(model.tree.root, "accel") and is_ours(project, module.path)):
        return True
    return not is_installed(project) and module.path == home_of(project) and project.memo(_is_shared, module.path)


def _is_shared(project: Project, path: str) -> bool:
    """Whether the module is there or will be, or several scripts would each define more than their `device`."""
    if project.is_file(path):
        return True
    scripts = 0
    for model in Model.surveyed(project, sorted({*_tied(project), *project.files_with("torch", "load")})):
        if (module := module_for(model)) and module.path == path:
            scripts += has_mixed_precision(model)
            if scripts > 1 or cannot_do_without(model) or (model.has_importers() and spells_device(model)):
                return True
    return False


def module_in_reach(model: Model) -> DeviceModule | None:
    """For code that cannot be written out. A package apart from the main one then gets a module of its own."""
    return _usual(model) or _home_as_beside(model) or _nearest(model)


def _nearest(model: Model) -> DeviceModule | None:
    folders = [] if model.settings.is_one_file or model.settings.shim_path else importable_folders(model)
    if folders[1:] and not is_installed(model.project):
        order = [*model.project.memo(_by_files_served)]
        folders = sorted(folders, key=lambda each: order.index(each) if each in order else len(order))
    paths = sorted((_module_in(model, each) for each in folders), key=model.project.is_file, reverse=True)
    return _first_usable(model, (each for each in paths if _is_free(model.project, each)))


def _module_in(model: Model, folder: str) -> str:
    path = os.path.join(folder, DEVICE_MODULE_FILE)
    found = _first_usable(model, [path])
    return plain_module_in(model.project, folder) if found and found.statement == "import accel" else path


def plain_module_in(project: Project, folder: str) -> str:
    """For a folder on the path. Of two modules of one name there, the first would hide the other."""
    path = os.path.join(folder, DEVICE_MODULE_FILE)
    home = home_of(project)
    is_always_on_path = home and is_installed(project) and os.path.dirname(home) in source_folders(project)[1:]
    if is_ours(project, path) or path == home or not (is_always_on_path or Model.shares_path(project, folder)):
        return path
    prefix = "main" if folder == project.root else re.sub(r"\W+", "_", _shortest_name(project, folder))
    return os.path.join(folder, f"{prefix.lstrip('0123456789_').lower() or 'local'}_{DEVICE_MODULE_FILE}")


def _shortest_name(project: Project, folder: str) -> str:
    """As much of the end of its path as tells it from the project's other folders."""
    others = {os.path.dirname(each).lower() for each in project.files(".py", ".ipynb")} - {folder.lower()}
    parts = globs.relative(folder, project.root).split("/")
    endings = (os.sep.join(parts[-count:]) for count in range(1, len(parts)))
    own = (each for each in endings if not any(other.endswith(os.sep + each.lower()) for other in others))
    return next(own, "/".join(parts))


def is_usable(model: Model, path: str) -> bool:
    return _is_allowed(model, path) and _is_free(model.project, path)


def _is_allowed(model: Model, path: str) -> bool:
    return path != model.source.path and not model.settings.matches(model.settings.exclude, path)


def _first_usable(model: Model, paths: Iterable[str]) -> DeviceModule | None:
    for path in () if runs_apart(model) else paths:
        try:
            if _is_allowed(model, path):
                return DeviceModule(path, shim.import_of(model, path))
        except NoFixError:
            continue
    return None


def is_ours(project: Project, path: str) -> bool:
    source = project.source(path)
    return source is not None and (DEVICE_MODULE_MARK in source.text or shim.is_shim(source.text))


def _is_free(project: Project, path: str) -> bool:
    return is_ours(project, path) or not (project.is_file(path) or os.path.isdir(path.removesuffix(".py")))


def home_of(project: Project) -> str | None:
    """Where the project's main module stands, or will."""
    return project.memo(_home)


def _home(project: Project) -> str | None:
    settings = project.settings
    if settings.shim_path:
        path = os.path.normpath(os.path.join(settings.folder, settings.shim_path))
    elif ours := [path for path in project.files(os.sep + DEVICE_MODULE_FILE) if is_ours(project, path)]:
        order = [_main_package(project), *project.memo(_by_files_served)] if ours[1:] else []
        return next((each for folder in order for each in ours if os.path.dirname(each) == folder), ours[0])
    else:
        folder = _main_package(project) or next(iter(project.memo(_by_files_served)), None)
        path = os.path.join(folder, DEVICE_MODULE_FILE) if folder else ""
    return path if path and _is_free(project, path) else None


def _tied(project: Project) -> list[str]:
    return sorted({path for word in _TIED for path in project.files_with(word)})


def _main_package(project: Project) -> str | None:
    """In a library the paths alone tell, so that a hook need not read the rest of it."""
    tops = Counter(top_package(project, each) for each in _tied(project) if not is_test_path(project, each))
    best = max(filter(None, tops), key=tops.__getitem__, default=None)
    if best and (Model.namespace_above(project, best) or Model.is_put_on_path(project, os.path.dirname(best))):
        return None
    if best is None or len(tops) == 1:
        return best
    is_the_only_one = tops.keys() == {best, ""}
    return best if (is_the_only_one or 2 * tops[best] > tops.total()) and is_installed(project) else None


def _needs_module(model: Model) -> bool:
    """Other scripts can keep the device in a variable."""
    return not model.is_script() or bool(needs_fresh_driver(model))


def _by_files_served(project: Project) -> dict[str, int]:
    """The folders that could hold the module, the best first, each with how many files need one and could import it."""
    modules, files, tied = Counter[str](), Counter[str](), _tied(project)
    for model in Model.surveyed(project, tied):
        files.update(folders := importable_folders(model))
        modules.update(folders if _needs_module(model) else ())
    # A package that has nothing to do with devices is no place for it, although all may import that.
    apart = {folder for folder in files if not any(each.startswith(folder + os.sep) for each in tied)}
    ranked = sorted(files, key=lambda each: (-modules[each], -files[each], each in apart, -len(each), each))
    return {folder: modules[folder] for folder in ranked}
