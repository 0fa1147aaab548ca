"""How a file gets at a device module that its plain imports do not reach, for code that cannot be written out."""

import os

import libcst as cst

from accel_lint.core import globs
from accel_lint.project.packages import top_package
from accel_lint.python.model import DEVICE_MODULE_FILE, Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.rule import NoFixError

from . import device_module, importer, shim
from .device_module import DeviceModule
from .importable import may_add_to_path


def imported_module(model: Model, at: cst.CSTNode) -> tuple[str, importer.Name]:
    """The module's path, and its name at `at`."""
    module = device_module.module_in_reach(model) or _through_path(model) or _by_relative_import(model)
    if module is None:
        raise NoFixError(importer.OUT_OF_REACH)
    if module.start:
        return module.path, importer.behind_path(model, module.statement, module.start, at)
    place = importer.beside_torch if importer.torch_is_optional(model) else importer.imported
    return module.path, place(model, module.statement, at)


@memoized()
def _through_path(model: Model) -> DeviceModule | None:
    """For an application's module that is also run, and then lacks the folder that its dotted name starts from."""
    project, own = model.project, model.source.path
    if not model.is_script() or not may_add_to_path(model):
        return None
    starts = model.on_path_when_imported() if model.has_importers() else [os.path.dirname(top_package(project, own))]
    inside = (each for each in starts if f"{each}{os.sep}".startswith(os.path.join(project.root, "")))
    above = [each for each in inside if os.path.dirname(own).startswith(each + os.sep)]
    if not above:
        return None
    start, home = max(above), device_module.home_of(project)
    package = home and (top_package(project, home) or os.path.dirname(home))
    if home and package and start == os.path.dirname(package) and _may_import(model, package):
        path = home
    else:
        path = device_module.plain_module_in(project, start)
    statement = shim.statement_for(".".join(globs.relative(path, start).split("/")[:-1]), path)
    return DeviceModule(path, statement, start) if device_module.is_usable(model, path) else None


def _may_import(model: Model, package: str) -> bool:
    """Whether a folder's name means it when this file is run, and importing it needs nothing that the file did not."""
    name, start = os.path.basename(package), os.path.join(package, "__init__.py")
    is_own = model.source.path.startswith(package + os.sep) or package in model.imported_folders()
    if not is_own and model.top_level_imports(start):
        return False
    namesake = os.path.join(os.path.dirname(model.source.path), name)
    is_hidden = namesake != package and any(map(model.project.is_file, [f"{namesake}.py", f"{namesake}/__init__.py"]))
    return model.is_imported(name) and not is_hidden


@memoized()
def _by_relative_import(model: Model) -> DeviceModule | None:
    """A module whose own relative imports work has a package, whatever that is called."""
    project, own = model.project, model.source.path
    certain = (each.path for each in model.index.imports if not each.is_deferred and not each.is_tried)
    is_allowed = model.settings.port and not model.settings.is_one_file and not model.settings.shim_path
    if not is_allowed or not any(each.startswith(".") for each in certain) or model.is_for_another_package():
        return None
    folder, home = os.path.dirname(own), device_module.home_of(project)
    is_below = home and home.startswith(folder + os.sep)
    path = home if home and is_below else os.path.join(folder, DEVICE_MODULE_FILE)
    package = shim.relative_name(model, os.path.dirname(path))
    is_named = all(each.isidentifier() for each in package.split(".") if each)
    is_usable = is_named and device_module.is_usable(model, path)
    return DeviceModule(path, shim.statement_for(package, path)) if is_usable else None
