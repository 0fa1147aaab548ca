"""Where the shim goes, and how a file imports it."""

import ast
import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from accel_lint.core import globs
from accel_lint.core.targets import Release
from accel_lint.project.added_paths import added_in, additions
from accel_lint.project.packages import (
    exported_folders,
    is_installed,
    locate,
    packages_above,
    search_folders,
    starts_of,
    top_package,
)
from accel_lint.python.model import DEVICE_MODULE_FILE, Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.rule import NoFixError

from . import importer

FUTURE = "from __future__ import annotations"
_WITHOUT_PYTHON_36 = (1, 11)
_TWO_WAYS = "this file can be loaded with its package or without, and no one import of the shim suits both"


class Shim(NamedTuple):
    path: str
    statement: str
    """The import that binds it as `accel`."""
    existing: str | None


@cache
def template(torch: Release = _WITHOUT_PYTHON_36) -> str:
    """The shim, for every Python that this torch runs on."""
    text = (files(__package__) / "data" / "shim.py.txt").read_text(encoding="utf-8")
    return text if torch >= _WITHOUT_PYTHON_36 else _for_python_36(text)


def _for_python_36(text: str) -> str:
    """It lacks postponed annotations and `nullcontext`, for which an empty `suppress` serves."""
    lines = text.replace(f"{FUTURE}\n\n", "").replace("nullcontext", "suppress").split("\n")
    nodes = ast.walk(ast.parse("\n".join(lines)))
    annotations = (getattr(each, "annotation", None) or getattr(each, "returns", None) for each in nodes)
    newer = [each for each in annotations if isinstance(each, ast.BinOp | ast.Subscript)]
    for each in sorted(newer, key=lambda each: -each.col_offset):
        line, start, end = lines[each.lineno - 1], each.col_offset, each.end_col_offset
        lines[each.lineno - 1] = f'{line[:start]}"{line[start:end]}"{line[end:]}'
    return "\n".join(lines)


def shim_for(model: Model) -> Shim:
    project, own = model.project, model.source.path
    if model.settings.shim_path:
        path = os.path.normpath(os.path.join(model.settings.folder, model.settings.shim_path))
    else:
        path = os.path.join(default_folder(model), DEVICE_MODULE_FILE)
    if path == own:
        raise NoFixError("this file stands where the shim goes; set `shim-path`")
    source = project.source(path)
    if source is None and (os.path.lexists(path) or os.path.isdir(path.removesuffix(".py"))):
        raise NoFixError(f"{globs.relative(path, project.root)} is taken; set `shim-path`")
    return Shim(path, import_of(model, path), source.text if source else None)


@memoized(frozenset[str]())
def on_path(model: Model) -> frozenset[str]:
    """Where a new import would stand."""
    return model.on_path(importer.last_row_of_imports(model))


@memoized([])
def exported_starts(model: Model) -> list[str]:
    """The packages whose modules the file imports by their bare names, which only `PYTHONPATH` makes possible."""
    project, own = model.project, model.source.path
    if not (exported := exported_folders(project)) or project.memo(additions, own) or _tries_both_names(model):
        return []
    bare = (each.path for each in model.index.imports if each.path.partition(".")[0] not in sys.stdlib_module_names)
    return sorted({start for each in bare for start in starts_of(project, own, each)[:1]}.intersection(exported))


def _tries_both_names(model: Model) -> bool:
    """As by `from .ops import f`, and in its handler `from ops import f`. A library is imported by its own name."""
    paths = {each.path for each in model.index.imports}
    tried = (each.path[1:] for each in model.index.imports if each.is_tried and each.path[0] == ".")
    return any(each in paths and each[0] != "." for each in tried) and not is_installed(model.project)


def default_folder(model: Model) -> str:
    """The file's top-level package, or else the folder that its imports start from."""
    project, namespace = model.project, model.own_namespace()
    if namespace and is_installed(project) and not model.has_two_names():
        return namespace
    if packages := packages_above(project, model.source.path):
        return packages[-1]
    # A folder can be imported without an `__init__.py`, and is then not on the path itself.
    return os.path.dirname(namespace or model.source.path)


def import_of(model: Model, path: str) -> str:
    package = _package_name(model, path)
    if package is None:
        raise NoFixError(f"{globs.relative(path, model.project.root)} cannot be imported from here")
    return statement_for(package, path)


def statement_for(package: str, path: str) -> str:
    name = os.path.splitext(os.path.basename(path))[0]
    imported = name if name == "accel" else f"{name} as accel"
    return f"from {package} import {imported}" if package else f"import {imported}"


def _package_name(model: Model, path: str) -> str | None:
    """What the file calls the folder of `path`, in every way that it is loaded. Empty for a folder on the path."""
    own, folder, top = model.source.path, os.path.dirname(path), top_package(model.project, path)
    if folder in exported_starts(model) or (folder in on_path(model) and top in ("", model.project.root)):
        return ""
    if exported_starts(model) or _tries_both_names(model):
        raise NoFixError(_TWO_WAYS)
    relative, is_inside = relative_name(model, folder), bool(top) and own.startswith(top + os.sep)
    named, namespace = _holding(path, model.imported_folders()), _holding(path, [model.own_namespace()])
    outermost = named or namespace or top
    if program := model.program_folder():
        if folder == program and not model.is_imported_through(program):
            return ""
        if folder == program or not _is_shown_on_path(model, path, program):
            raise NoFixError(_TWO_WAYS)
    if not named and (program := model.program_within_package()):
        if model.is_script() or not _holding(path, model.package_in(program)):
            raise NoFixError(_TWO_WAYS)
        return relative
    if is_inside and _may_be_named_from_below(model, folder):
        raise NoFixError(_TWO_WAYS)
    if (is_inside or namespace) and prefers_relative_imports(model, os.path.basename(outermost)):
        return relative
    if not named:
        if model.has_two_names() and (model.is_script() or not is_inside):
            raise NoFixError(_TWO_WAYS)
        if is_inside and namespace:
            return relative
        if is_inside and folder == top and model.is_run_from_within(top):
            if model.is_imported(os.path.basename(top)):
                raise NoFixError(_TWO_WAYS)
            return ""
        if is_inside and model.is_script():
            raise NoFixError(_TWO_WAYS)
        # The folder of a checkout may have any name, and its package another.
        is_nameless = top == model.project.root and not model.is_imported(os.path.basename(top))
        if is_inside and (is_nameless or model.project.memo(Model.is_imported_relatively, top)):
            return relative
    if not outermost:
        return "" if folder in search_folders(model.project, os.path.dirname(own)) else None
    parts = globs.relative(folder, os.path.dirname(outermost)).split("/")
    if (found := locate(model.project, own, parts[0])) and found[0].startswith(os.path.join(outermost, parts[0], "")):
        return None  # the name means a package further in, as below a stray `__init__.py` at the top
    return ".".join(parts) if all(map(str.isidentifier, parts)) else relative if is_inside else None


def _may_be_named_from_below(model: Model, folder: str) -> bool:
    """Whether the file's dotted name may start below a folder, so that dots would lead past its top."""
    project = model.project
    crossed = (each for each in packages_above(project, model.source.path) if each.startswith(folder + os.sep))
    inner, is_below, _ = globs.relative(model.source.path, folder).partition("/")
    if is_below and folder == project.root and model.is_imported(inner):
        return True
    for above, name in map(os.path.split, crossed):
        is_on_path = above in project.memo(added_in, above) or Model.is_put_on_path(project, above)
        if is_on_path and model.is_imported(name):
            return True
    return False


def _is_shown_on_path(model: Model, path: str, program: str) -> bool:
    """Whether the file imports another package from where `path` is, or from beside it."""
    others = [each for each in model.imported_folders() if each != program]
    return bool(_holding(path, others)) or os.path.dirname(path) in map(os.path.dirname, others)


def _holding(path: str, folders: Iterable[str | None]) -> str | None:
    return next((each for each in folders if each and path.startswith(each + os.sep)), None)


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
