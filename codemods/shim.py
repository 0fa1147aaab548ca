"""Where the shim goes, and how a file imports it."""

import os
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from accel_lint import globs
from accel_lint.python.definitions import packages_above, search_folders
from accel_lint.python.module import Module
from accel_lint.rule import NoFixError

_FILENAME = "accel.py"


class Shim(NamedTuple):
    path: str
    statement: str
    """The import that binds it as `accel`."""
    existing: str | None


@cache
def template() -> str:
    return (files(__package__) / "data" / "shim.py.txt").read_text(encoding="utf-8")


def shim_for(module: Module) -> Shim:
    """By default it goes into the file's top-level package, or else beside the file."""
    project, own = module.project, module.source.path
    if module.settings.shim_path:
        path = os.path.normpath(os.path.join(module.settings.folder, module.settings.shim_path))
    else:
        path = os.path.join((packages_above(project, own) or [os.path.dirname(own)])[-1], _FILENAME)
    if path == own:
        raise NoFixError("this file stands where the shim goes; set `shim-path`")
    source = project.source(path)
    if source is None and (os.path.lexists(path) or os.path.isdir(path.removesuffix(".py"))):
        raise NoFixError(f"{globs.relative(path, project.root)} is taken; set `shim-path`")
    return Shim(path, _import_of(module, path), source.text if source else None)


def _import_of(module: Module, path: str) -> str:
    project, name = module.project, os.path.splitext(os.path.basename(path))[0]
    alias = "" if name == "accel" else " as accel"
    if packages := packages_above(project, path):
        parts = globs.relative(os.path.dirname(path), os.path.dirname(packages[-1])).split("/")
        is_inside = module.source.path.startswith(packages[-1] + os.sep)
        if is_inside and (not all(map(str.isidentifier, parts)) or re.search(r"^from \.", module.outline.masked, re.M)):
            steps = globs.relative(os.path.dirname(path), os.path.dirname(module.source.path)).split("/")
            return (
                f"from {'.' * (1 + steps.count('..'))}{'.'.join(s for s in steps if s.strip('.'))} import {name}{alias}"
            )
        is_run_beside = os.path.dirname(path) == os.path.dirname(module.source.path) and module.is_script
        if not is_run_beside or re.search(rf"^(?:from|import) {parts[0]}\b", module.outline.masked, re.M):
            return f"from {'.'.join(parts)} import {name}{alias}"
        raise NoFixError("a script inside a package can be run in two ways, and no one import of the shim suits both")
    if os.path.dirname(path) in search_folders(project, os.path.dirname(module.source.path)):
        return f"import {name}{alias}"
    raise NoFixError(f"{globs.relative(path, project.root)} cannot be imported from here")


def check_members(shim: Shim, members: set[str], root: str) -> None:
    """A file that is already there is the user's. It is used if it has what the fix calls, and never changed."""
    for member in sorted(members) if shim.existing is not None else ():
        is_ours = "accel-lint" in (shim.existing or "") or "def accelerator_type(" in (shim.existing or "")
        if not is_ours or not re.search(rf"^def {member}\(", shim.existing or "", re.M):
            name = globs.relative(shim.path, root)
            raise NoFixError(
                f"{name} exists and is not a shim with `{member}`; it is never overwritten, so set `shim-path`"
            )
