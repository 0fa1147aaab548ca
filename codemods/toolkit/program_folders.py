"""Packages that are also the folder of a program, which then loads their modules without the package's name."""

import os
import sys

from accel_lint.core import globs
from accel_lint.project.index import index_of
from accel_lint.project.packages import files_directly_in, is_installed, locate, stem_of, top_package
from accel_lint.project.view import Project
from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized


@memoized()
def program_folder(model: Model) -> str | None:
    """The file's top package, if a script there loads the file with that folder on the path."""
    project, own = model.project, model.source.path
    top = top_package(project, own)
    scripts = project.memo(_scripts_run_in, top) if top else ()
    if not scripts or _needs_package(project, own, top):
        return None
    return top if own in scripts or model.is_imported(_first_name(model, top)) else None


def is_imported_through(model: Model, top: str) -> bool:
    """Whether the file may be loaded under the package's name as well."""
    name = os.path.basename(top)
    through = f"{name}.{_first_name(model, top)}" if _is_hidden(model.project, top) else name
    return is_installed(model.project) or model.is_imported(through)


def _first_name(model: Model, top: str) -> str:
    return globs.relative(stem_of(model.source.path), top).partition("/")[0]


def _scripts_run_in(project: Project, top: str) -> tuple[str, ...]:
    paths = (each for each in files_directly_in(project, top, "__main__") if _imports_by_bare_name(project, each, top))
    models = (Model.consulted(project, each) for each in paths if not _needs_package(project, each, top))
    return tuple(each.source.path for each in models if each and each.is_script())


def _imports_by_bare_name(project: Project, path: str, top: str) -> bool:
    names = {each.path.partition(".")[0] for each in index_of(project, path).imports}
    foreign = {os.path.basename(stem_of(path)), *sys.stdlib_module_names}
    return "" not in names and any(_is_in(project, top, each) for each in names - foreign)


def _is_in(project: Project, top: str, name: str) -> bool:
    stem = os.path.join(top, name)
    return project.is_file(f"{stem}.py") or os.path.isdir(stem)


def _is_hidden(project: Project, top: str) -> bool:
    """To a script in `kit/`, the name `kit` means `kit/kit.py`."""
    return _is_in(project, top, os.path.basename(top))


def _needs_package(project: Project, path: str, top: str) -> bool:
    """Whether one of a file's imports works only where the package's name means the package."""
    name, start = os.path.basename(top), os.path.join(top, "__init__.py")
    named = [each.path for each in index_of(project, path).imports if each.path.partition(".")[0] == name]
    if not _is_hidden(project, top):
        return bool(named)
    return any(
        (found := locate(project, start, each.removeprefix(name))) and found[0] != start
        for each in named
        if each != name
    )
