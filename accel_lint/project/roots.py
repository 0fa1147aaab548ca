"""Where a file's project begins."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise, takewhile
from pathlib import Path

_ROOT_MARKS = ("pyproject.toml", "setup.py", ".git")
_RELEASE_MARKS = ("accel-lint.toml", "setup.cfg", "PKG-INFO", "*.dist-info", "LICENSE*")
_REQUIREMENTS = ("requirements*.txt", "environment.y*ml")
_WEAK_MARKS = ("[Rr][Ee][Aa][Dd][Mm][Ee]*", ".gitignore", *_REQUIREMENTS)
_BUILD_MARKS = ("CMakeLists.txt", "Makefile", "Dockerfile", "accel-lint.toml")
_FOLDERS_AT_ROOT = ("csrc", "ci", ".ci", ".github", "docker", "cfg", "cfgs", "conf", "config", "configs")
_LEVELS_OF_BUILD_TREE = _LEVELS_OF_RELEASE = 4
_MODULES_SAMPLED = 100
_IMPORTED = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)


def _is_below_home(folder: str) -> bool:
    """Stray files lie in the folders that everyone uses, and mark nothing there."""
    return folder not in (os.path.dirname(folder), os.path.expanduser("~"), "/tmp")


def _upwards_from(start: str) -> list[str]:
    return [start, *map(str, Path(start).parents)][:_LEVELS_OF_RELEASE]


def _build_root(start: str) -> str:
    """The root of a native, CI or configuration file that no Python project holds: the top of the tree above it."""
    root = folder = start
    for _ in range(_LEVELS_OF_BUILD_TREE):
        folder, name = os.path.split(folder)
        if not _is_below_home(folder):
            break
        if name in _FOLDERS_AT_ROOT or any(os.path.isfile(os.path.join(folder, mark)) for mark in _BUILD_MARKS):
            root = folder
    return root


def _imported_by(paths: Iterable[str]) -> set[str]:
    imported: set[str] = set()
    for path in islice(filter(os.path.isfile, paths), _MODULES_SAMPLED):
        with suppress(OSError):
            imported.update(each.decode() for each in _IMPORTED.findall(Path(path).read_bytes()))
    return imported


def _scripts_in(folder: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), "*.py")))


def _holds_program(above: str, inner: str, start: str) -> bool:
    """Whether a folder's own files import the one within it, or are imported from the folder where a search began."""
    scripts = _scripts_in(above)
    if os.path.basename(inner) in _imported_by(scripts):
        return True
    own = _scripts_in(start) if scripts and inner == start else []
    wanted = _imported_by(own) - {Path(each).stem for each in own} - sys.stdlib_module_names
    offered = wanted.intersection(Path(each).stem for each in scripts)
    return any(not os.path.isdir(os.path.join(start, each)) for each in offered)


def _is_imported_by_name(package: str) -> bool:
    """Whether a folder's modules import it from above, and none of its packages as if the folder were the root."""
    imported = _imported_by(_modules_in(package))
    inner = (each for each in imported if os.path.isfile(os.path.join(package, each, "__init__.py")))
    return os.path.basename(package) in imported and not any(inner)


def _modules_in(package: str) -> Iterator[str]:
    for folder, inner, names in os.walk(package):
        inner[:] = sorted(each for each in inner if os.path.isfile(os.path.join(folder, each, "__init__.py")))
        yield from (os.path.join(folder, each) for each in sorted(names) if each.endswith(".py") and each != "setup.py")


def top_of(root: str, settings_folder: str) -> str:
    """The repository that holds a project; without one, the folder of the settings if that is above it."""
    top = folder = root
    while not os.path.exists(os.path.join(folder, ".git")):
        folder = os.path.dirname(folder)
        if not _is_below_home(folder):
            return top
        top = folder if folder == settings_folder else top
    return folder


class Roots:
    """Tells the project root of a file."""

    def __init__(self) -> None:
        self._above: dict[str, tuple[str | None, str | None]] = {}
        self._marked: dict[tuple[str, tuple[str, ...]], str | None] = {}
        self._programs: dict[str, str] = {}

    def of(self, path: str) -> str:
        folder = os.path.dirname(path)
        marked, top_package = self._search(folder)
        start = os.path.dirname(top_package) if top_package else folder
        marked = marked or self._marked_above(start, _RELEASE_MARKS)
        marked = marked or self._working_folder_above(folder)
        if not marked and not top_package and not path.endswith((".py", ".ipynb")):
            return _build_root(folder)
        return marked or self._program_above(self._marked_above(start, _REQUIREMENTS) or start)

    def _working_folder_above(self, folder: str) -> str | None:
        return self._working if self._working and (folder + os.sep).startswith(self._working + os.sep) else None

    @cached_property
    def _working(self) -> str | None:
        """A README may stand anywhere, so it marks a top only where the command is run."""
        here = os.getcwd() if any(map(glob.glob, _WEAK_MARKS)) else None
        return here if here and _is_below_home(here) and not _is_imported_by_name(here) else None

    def _program_above(self, start: str) -> str:
        """With nothing to mark the top, a folder belongs with those above it as far as imports tie them together."""
        if start not in self._programs:
            steps = pairwise(_upwards_from(start))
            near = ((inner, above) for inner, above in steps if _is_below_home(above))
            tied = next((above for inner, above in near if _holds_program(above, inner, start)), None)
            self._programs[start] = self._program_above(tied) if tied else start
        return self._programs[start]

    def _marked_above(self, start: str, marks: tuple[str, ...]) -> str | None:
        """The top of an unpacked archive or wheel, which has no repository."""
        if (start, marks) not in self._marked:
            folders = takewhile(_is_below_home, _upwards_from(start))
            found = (each for each in folders for mark in marks if glob.glob(mark, root_dir=each))
            self._marked[start, marks] = next(found, None)
        return self._marked[start, marks]

    def _search(self, folder: str) -> tuple[str | None, str | None]:
        if folder not in self._above:
            parent = os.path.dirname(folder)
            marked, top_package = self._search(parent) if parent != folder else (None, None)
            is_package = os.path.isfile(os.path.join(folder, "__init__.py"))
            marks = [mark for mark in _ROOT_MARKS if os.path.exists(os.path.join(folder, mark))]
            # Inside a package, setup.py is a module like any other. A root may have an `__init__.py` too.
            is_stray = marks == ["setup.py"] and is_package and (top_package or _is_imported_by_name(folder))
            if marks and not is_stray:
                marked, top_package = folder, None
            elif is_package and not top_package:
                top_package = folder
            self._above[folder] = marked, top_package
        return self._above[folder]
