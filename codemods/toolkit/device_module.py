"""The one small module that a port gives a project, with only the functions that its fixes use."""

import os
import re
from collections import Counter
from typing import NamedTuple

from accel_lint.core.finding import Edit, Fix
from accel_lint.core.targets import release
from accel_lint.project.packages import locate, packages_above
from accel_lint.project.view import Project
from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.rule import NoFixError

from . import importer, shim

_MARK = "`accel-lint --port` adds"
_HEAD = f'''"""The device that this project runs on. Importing this touches no device.

{_MARK} the functions that it needs here, and changes nothing else.
"""

import torch
'''
_PACKAGING = ("setup.py", "setup.cfg", "pyproject.toml")


class DeviceModule(NamedTuple):
    path: str
    statement: str
    """The import that binds it as `accel`."""


def name_of(function: str) -> str:
    name: str = importer.functions()[function]["name"]
    return name


@memoized()
def module_for(model: Model) -> DeviceModule | None:
    """None if the project's module stands where this file cannot import it."""
    path = None if model.settings.is_one_file else model.project.memo(_home)
    is_chosen = bool(model.settings.shim_path)
    if path is None or path == model.source.path or not (is_chosen or os.path.dirname(path) in _importable(model)):
        return None
    try:
        return DeviceModule(path, shim.import_of(model, path))
    except NoFixError:
        return None


def _importable(model: Model) -> list[str]:
    """The folders from which a file can certainly import a new module."""
    project, own = model.project, model.source.path
    if packages := packages_above(project, own):
        top = packages[-1]
        if not model.is_imported(os.path.basename(top)):
            return [top] * any(each.path.startswith(".") for each in model.index.imports)
        is_installed = any(project.is_file(os.path.join(project.root, name)) for name in _PACKAGING)
        return [top] if is_installed or top == project.root else [top, os.path.dirname(top)]
    located = (locate(project, own, each.path.partition(".")[0]) for each in model.index.imports if each.path[0] != ".")
    tops = {os.path.dirname(each[0]) for each in located if each and os.path.basename(each[0]) == "__init__.py"}
    is_relative = any(each.path.startswith(".") for each in model.index.imports)
    folder = shim.default_folder(model)
    return [*[folder] * (not is_relative or folder != os.path.dirname(own)), *sorted(tops)]


def _home(project: Project) -> str | None:
    """Where it is, or else where it serves the most modules. Scripts can do without."""
    settings = project.settings
    if settings.shim_path:
        paths = [os.path.normpath(os.path.join(settings.folder, settings.shim_path))]
    else:
        paths = project.files(os.sep + shim.FILENAME)
    if ours := [path for path in paths if (source := project.source(path)) and _MARK in source.text]:
        return ours[0]
    if not settings.shim_path:
        modules, files = Counter[str](), Counter[str]()
        tied = {path for word in ("cuda", "nccl", "DataParallel") for path in project.files_with(word)}
        for model in filter(None, (Model.consulted(project, path) for path in sorted(tied))):
            files.update(folders := _importable(model))
            modules.update(() if model.is_script() else folders)
        best = sorted(files, key=lambda folder: (-modules[folder], -files[folder], -len(folder), folder))
        paths = [os.path.join(folder, shim.FILENAME) for folder in best[:1]]
    return next((each for each in paths if not project.is_file(each) and not os.path.isdir(each[: -len(".py")])), None)


def _shared_code(function: str) -> str:
    code: str = importer.functions()[function]["code"].strip()
    return re.sub(r"\b_\w+(?=\()", lambda word: name_of(word[0]) if word[0] in importer.functions() else word[0], code)


def with_functions(model: Model, fix: Fix, functions: set[str]) -> Fix:
    """The fix, and with it what the module lacks of these functions and of those that they call."""
    table, path = importer.functions(), model.project.memo(_home)
    assert path is not None
    called = {other for each in functions for other in table if re.search(rf"\b{other}\(", table[each]["code"])}
    needed = [each for each in table if each in called]
    fix = fix._replace(torch=max(*(release(table[each]["since"]) for each in needed), fix.torch or (0, 0)))
    if (module := model.open(path)) is None:
        return fix._replace(creates=((path, _HEAD + "".join(f"\n\n{_shared_code(each)}\n" for each in needed)),))
    end = len(module.source.text.rstrip("\n"))
    missing = (each for each in needed if not module.bindings_in(module.tree.root, name_of(each)))
    added = (Edit(end, end, f"\n\n\n{_shared_code(each)}", path, 1 + list(table).index(each)) for each in missing)
    return fix._replace(edits=(*fix.edits, *added))
