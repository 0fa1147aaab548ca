"""Whether a project is an application, and the ways into it."""

import os
from collections.abc import Iterator
from functools import lru_cache

from accel_lint.core import globs
from accel_lint.project.packages import is_test_path, top_package
from accel_lint.project.view import Project
from accel_lint.python.usage import surroundings
from accel_lint.python.usage.liveness import Access, Liveness
from accel_lint.python.usage.parts import File, parts_of

_MOST_FILES = 1500  # all are parsed, and a larger project is seldom one application
_LEAST_USED = 0.25  # a package of which its programs use less is there for others
_NO_PROGRAMS = ("setup.py", "conf.py", "noxfile.py", "versioneer.py")
_parts_of = lru_cache(maxsize=_MOST_FILES)(parts_of)  # a fix checks again, with most files unchanged


def survey(project: Project) -> Liveness | None:
    """None for a library, whose users may run all of it."""
    paths = project.files(".py", ".ipynb")
    if len(paths) > _MOST_FILES or surroundings.is_published(project):
        return None
    files = {path: _parts_of(source.text) for path in paths if (source := project.source(path))}
    is_packaged, liveness = surroundings.is_packaged(project), Liveness(project.root, files)
    imported = {other for path, file in files.items() for other in _imports(liveness, path, file)}
    programs = [path for path, file in files.items() if _is_program(path, file, path in imported)]
    named = surroundings.names_in_configuration(project) | surroundings.names_in_manuals(project)
    own = (each for each in programs if _is_what_it_is_for(project, each, files[each], named))
    if not any(True for each in own for _ in _imports(liveness, each, files[each])):
        return None
    for path in programs:
        liveness.load(path)
    for path, file in files.items():
        if _is_interface(project, path, path in imported or path in programs, is_packaged) or not file.is_readable:
            liveness.open(path, Access.BY_USERS)
        elif is_test_path(project, path):
            liveness.open(path)
    if os.path.join(project.root, "hubconf.py") in files:
        liveness.open_all_classes()
    liveness.name(named)
    liveness.settle()
    parts = [each for file in files.values() for each in file.parts]
    if is_packaged and len(liveness.live.intersection(parts)) < _LEAST_USED * len(parts):
        return None
    _open_folders_not_entered(project, liveness)
    return liveness


def _imports(liveness: Liveness, path: str, file: File) -> Iterator[str]:
    names = (name for each in file.bound.values() for name in each)
    found = (other for name in {*names, *file.top.imports} for other, _ in liveness.modules.on_way_to(path, name))
    return (other for other in found if other != path)


def _is_program(path: str, file: File, is_imported: bool) -> bool:
    """Or a configuration in Python, or a server whose own `app` registers its functions."""
    if file.has_main_test or path.endswith((".ipynb", "__main__.py")):
        return True
    if is_imported or path.endswith("__init__.py"):
        return False
    makers = (name.partition(".") for part in file.parts for name in part.decorators)
    is_server = any(dot and word not in file.bound for word, dot, _ in makers)
    return file.does_work or is_server or not file.definitions


def _is_what_it_is_for(project: Project, path: str, file: File, named: frozenset[str]) -> bool:
    """Unlike a library's tests, examples and build scripts, and a module that tries itself out."""
    if is_test_path(project, path) or os.path.basename(path) in _NO_PROGRAMS or not path.endswith(".py"):
        return False
    is_inside = top_package(project, path) not in ("", project.root)
    if not is_inside and (file.has_main_test or (file.does_work and os.path.dirname(path) == project.root)):
        return True
    relative = globs.relative(path, project.root)
    spellings = (relative, os.path.basename(path), relative.removesuffix(".py").replace("/", "."))
    return (file.has_main_test or file.does_work) and not named.isdisjoint(spellings)


def _is_interface(project: Project, path: str, is_used: bool, is_packaged: bool) -> bool:
    """What a package exports, and a file in the top folder that is there for a host or a user to import."""
    if os.path.dirname(path) == project.root:
        return not is_used or os.path.basename(path) in ("__init__.py", "hubconf.py")
    return is_packaged and os.path.basename(path) == "__init__.py"


def _open_folders_not_entered(project: Project, liveness: Liveness) -> None:
    """A folder at the top that no program uses at all is a library of its own."""
    tops = {path: os.path.relpath(path, project.root).partition(os.sep)[0] for path in liveness.files}
    entered = {tops[path] for path, file in liveness.files.items() if file.top in liveness.live}
    for path in (each for each, top in tops.items() if top not in entered):
        liveness.open(path, Access.BY_USERS)
    liveness.settle()
