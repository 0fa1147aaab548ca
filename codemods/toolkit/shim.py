"""Where the shim goes, and how a file imports it."""

import os
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from accel_lint.core import globs
from accel_lint.project.packages import is_installed, packages_above, search_folders, top_package
from accel_lint.python.model import Model
from accel_lint.rule import NoFixError

from .import_names import has_two_names, imported_folders, is_run_from_within, own_namespace

FILENAME = "accel.py"
_TWO_WAYS = "this file can be loaded with its package or without, and no one import of the shim suits both"


class Shim(NamedTuple):
    path: str
    statement: str
    """The import that binds it as `accel`."""
    existing: str | None


@cache
def template() -> str:
    return (files(__package__) / "data" / "shim.py.txt").read_text(encoding="utf-8")


def shim_for(model: Model) -> Shim:
    project, own = model.project, model.source.path
    if model.settings.shim_path:
        path = os.path.normpath(os.path.join(model.settings.folder, model.settings.shim_path))
    else:
        path = os.path.join(default_folder(model), FILENAME)
    if path == own:
        raise NoFixError("this file stands where the shim goes; set `shim-path`")
    source = project.source(path)
    if source is None and (os.path.lexists(path) or os.path.isdir(path.removesuffix(".py"))):
        raise NoFixError(f"{globs.relative(path, project.root)} is taken; set `shim-path`")
    return Shim(path, import_of(model, path), source.text if source else None)


def default_folder(model: Model) -> str:
    """The file's top-level package, or else the folder that its imports start from."""
    project, namespace = model.project, own_namespace(model)
    if namespace and is_installed(project) and not has_two_names(model):
        return namespace
    if packages := packages_above(project, model.source.path):
        return packages[-1]
    # A folder can be imported without an `__init__.py`, and is then not on the path itself.
    return os.path.dirname(namespace or model.source.path)


def import_of(model: Model, path: str) -> str:
    project, own, folder = model.project, model.source.path, os.path.dirname(path)
    name = os.path.splitext(os.path.basename(path))[0]
    imported = name if name == "accel" else f"{name} as accel"
    top, namespace = top_package(project, path), own_namespace(model)
    is_inside = bool(top) and own.startswith(top + os.sep)
    named = next((each for each in imported_folders(model) if path.startswith(each + os.sep)), None)
    if is_inside and prefers_relative_imports(model, os.path.basename(named or top)):
        return f"from {relative_name(model, folder)} import {imported}"
    if not named and has_two_names(model) and (model.is_script() or not is_inside):
        raise NoFixError(_TWO_WAYS)
    if is_inside and not named and not namespace and folder == top and is_run_from_within(model, top):
        return f"import {imported}"
    if not named and namespace and path.startswith(namespace + os.sep):
        if is_inside:  # whichever of its names the package is loaded by
            return f"from {relative_name(model, folder)} import {imported}"
        named = namespace
    if not named and not top:
        if folder not in search_folders(project, os.path.dirname(own)):
            raise NoFixError(f"{globs.relative(path, project.root)} cannot be imported from here")
        return f"import {imported}"
    parts = globs.relative(folder, os.path.dirname(named or top)).split("/")
    is_unnamed = not named and not re.search(rf"^(?:from|import) {parts[0]}\b", model.outline.masked, re.M)
    if is_inside and is_unnamed and model.is_script():
        raise NoFixError(_TWO_WAYS)
    if all(map(str.isidentifier, parts)):
        return f"from {'.'.join(parts)} import {imported}"
    if not is_inside:
        raise NoFixError(f"{globs.relative(path, project.root)} cannot be imported from here")
    return f"from {relative_name(model, folder)} import {imported}"


def prefers_relative_imports(model: Model, package: str) -> bool:
    """A file that names its package anywhere keeps relative imports for its near neighbours."""
    paths = [each.path for each in model.index.imports]
    is_named = any(each.partition(".")[0] == package for each in paths)
    return any(each.startswith("." * (1 + is_named)) for each in paths)


def relative_name(model: Model, folder: str) -> str:
    steps = globs.relative(folder, os.path.dirname(model.source.path)).split("/")
    return "." * (1 + steps.count("..")) + ".".join(step for step in steps if step.strip("."))


def is_shim(text: str) -> bool:
    return "accel-lint" in text or "def accelerator_type(" in text


def check_members(shim: Shim, members: set[str], root: str) -> None:
    """A file that is already there is the user's. It is used if it has what the fix calls, and never changed."""
    if shim.existing is None:
        return
    for member in sorted(members):
        if not is_shim(shim.existing) or not re.search(rf"^def {member}\(", shim.existing, re.M):
            problem = f"{globs.relative(shim.path, root)} exists and is not a shim with `{member}`"
            raise NoFixError(f"{problem}; it is never overwritten, so set `shim-path`")
