"""Packages and modules: which file a dotted name leads to."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from accel_lint.core import globs
from accel_lint.project.added_paths import added_in
from accel_lint.project.index import index_of
from accel_lint.project.launches import python_path
from accel_lint.project.view import Project

_PACKAGING = ("setup.py", "setup.cfg", "pyproject.toml", "PKG-INFO")
_SOURCE_FOLDERS = ("", "src", "python", "lib")
_TEST_PATH = re.compile(r"(?:^|/)(?:tests?|testing|benchmarks?|examples?)/|(?:^|/)(?:test_|bench|conftest)|_test\.py$")
_folder_of = lru_cache(maxsize=1 << 13)(os.path.dirname)


def _module_file(project: Project, stem: str) -> str | None:
    return next(filter(project.is_file, (os.path.join(stem, "__init__.py"), f"{stem}.py")), None)


def is_package(project: Project, folder: str) -> bool:
    return project.is_file(os.path.join(folder, "__init__.py"))


def files_directly_in(project: Project, folder: str, word: str) -> Iterator[str]:
    """Those that have `word`."""
    return (each for each in project.files_with(word, below=folder) if os.path.dirname(each) == folder)


def packages_above(project: Project, path: str) -> tuple[str, ...]:
    """The folders with an `__init__.py` that hold `path`, innermost first."""
    return project.memo(_packages_from, _folder_of(path))


def _packages_from(project: Project, folder: str) -> tuple[str, ...]:
    if not folder.startswith(project.root):
        return ()
    own = (folder,) if is_package(project, folder) else ()
    return own + (packages_above(project, folder) if _folder_of(folder) != folder else ())


def top_package(project: Project, path: str) -> str:
    """The outermost of `packages_above`; empty if there is none."""
    return (packages_above(project, path) or ("",))[-1]


def is_rival(project: Project, own: str, other: str) -> bool:
    """Whether two files are in different packages of one name, which are never loaded together."""
    if not (top := own and top_package(project, own)) or other.startswith(top + os.sep):
        return False
    name = os.sep + os.path.basename(top)
    return name + os.sep in other and top_package(project, other).endswith(name)


def is_in_package(project: Project, path: str) -> bool:
    return bool(top_package(project, path))


def has_packaging(project: Project, folder: str) -> bool:
    return any(project.is_file(os.path.join(folder, name)) for name in _PACKAGING)


def is_installed(project: Project) -> bool:
    """Whether the project is packaged for others to import."""
    return has_packaging(project, project.root) or bool(project.files(os.path.join(".dist-info", "METADATA")))


def search_folders(project: Project, folder: str) -> list[str]:
    """Where absolute imports start from, for the files of `folder`."""
    above = [folder]
    while above[-1].startswith(os.path.join(project.root, "")) and os.path.dirname(above[-1]) != above[-1]:
        above.append(os.path.dirname(above[-1]))
    # A script or test imports from its own folder, and a package from the folder that holds it.
    plain = [each for each in above if not is_package(project, each)]
    packages = [each for each in above if each not in plain and each != project.root]
    own = [each for each in plain if not any(each.startswith(package + os.sep) for package in packages)]
    added = () if packages else project.memo(added_in, folder)
    exported = [each for each in exported_folders(project) if not _has_namesakes(project, folder, each)]
    return list(dict.fromkeys([*own, project.root, *exported, *source_folders(project), *added]))


def _has_namesakes(project: Project, folder: str, other: str) -> bool:
    """As two copies of a program do, each of which imports its own."""
    if folder == other:
        return False
    names = {os.path.basename(each) for each in project.files(".py") if _folder_of(each) == folder} - {"__init__.py"}
    return any(project.is_file(os.path.join(other, each)) for each in sorted(names))


def exported_folders(project: Project) -> list[str]:
    """The packages of an application whose own folders are on `PYTHONPATH`, so that their modules go by bare names."""
    return [] if is_installed(project) else [each for each in project.memo(python_path) if is_package(project, each)]


def source_folders(project: Project) -> list[str]:
    """Where absolute imports may start from for any file."""
    return [os.path.join(project.root, name) if name else project.root for name in _SOURCE_FOLDERS]


def _locate(project: Project, folder: str, name: str) -> tuple[str, tuple[str, ...]] | None:
    dots = len(name) - len(name.lstrip("."))
    parts = [part for part in name.split(".") if part]
    starts = [os.path.normpath(os.path.join(folder, *[".."] * (dots - 1)))] if dots else None
    for start in starts or project.memo(search_folders, folder):
        for length in range(len(parts), -1 if dots else 0, -1):
            if path := _module_file(project, os.path.join(start, *parts[:length])):
                return path, tuple(parts[length:])
    return None


def starts_of(project: Project, importer: str, name: str) -> list[str]:
    """Each folder from which an absolute import leads to one of the project's files, the likeliest first."""
    if name[0] == "." or not locate(project, importer, name):
        return []
    folders = project.memo(search_folders, _folder_of(importer))
    found = ((each, project.memo(_locate, each, f".{name}")) for each in folders)
    return [each for each, located in found if located and len(located[1]) <= name.count(".")]


def likeliest_starts(project: Project, path: str) -> set[str]:
    """The folders that a file's absolute imports of the project's own start from."""
    return {start for each in index_of(project, path).imports for start in starts_of(project, path, each.path)[:1]}


def locate(project: Project, importer: str, name: str) -> tuple[str, tuple[str, ...]] | None:
    """The project's file that a dotted name leads into, and the parts of the name that are left."""
    if name.partition(".")[0] in ("torch", "os", "sys", "typing"):
        return None
    return project.memo(_locate, _folder_of(importer), name)


def is_top_package(project: Project, path: str) -> bool:
    return os.path.basename(path) == "__init__.py" and len(packages_above(project, path)) == 1


def is_test_path(project: Project, path: str) -> bool:
    """Tests, examples and benchmarks use a library where it works, so they tell nothing about its other users."""
    return _is_test_path(path, project.root)


@lru_cache(maxsize=1 << 14)
def _is_test_path(path: str, root: str) -> bool:
    return bool(_TEST_PATH.search(globs.relative(path, root)))


@lru_cache(maxsize=4096)
def stem_of(path: str) -> str:
    """A module's path without `.py`, or a package's folder."""
    return os.path.dirname(path) if os.path.basename(path) == "__init__.py" else os.path.splitext(path)[0]


@lru_cache(maxsize=4096)
def module_name(path: str) -> str:
    """The last part of a module's or package's dotted name."""
    return os.path.basename(stem_of(path))


def rest_after(project: Project, importer: str, dotted: str, path: str) -> list[str] | None:
    """What is left of a dotted name in `importer` once it has led to the module at `path`; None if it does not."""
    if dotted[:1] != "." and module_name(path) not in dotted:
        return None
    parts, dots = dotted.lstrip(".").split("."), len(dotted) - len(dotted.lstrip("."))
    stem, folder = stem_of(path), _folder_of(importer)
    for start in [os.path.normpath(folder + "/.." * (dots - 1))] if dots else project.memo(search_folders, folder):
        below = stem[len(start) :].split(os.sep)[1:]
        if (stem + os.sep).startswith(start + os.sep) and (below or dots) and parts[: len(below)] == below:
            return parts[len(below) :]
    return None
