"""Find the files to check."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from accel_lint.core import globs
from accel_lint.core.errors import AccelLintError
from accel_lint.core.kinds import kind_of, script_kind
from accel_lint.project.config import Configuration

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CACHE_FOLDER = ".accel_lint_cache"
_NEVER_ENTERED = frozenset(
    {CACHE_FOLDER, "__pycache__", "__pypackages__", "node_modules", "site-packages"}
    | {".direnv", ".eggs", ".git", ".hg", ".ipynb_checkpoints", ".nox", ".pixi", ".svn", ".tox", ".venv"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def _ignore_file(folder: str, name: str = ".gitignore") -> Ignores:
    try:
        with open(os.path.join(folder, name), encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = file.read().splitlines()
    except OSError:
        return ()
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec([])
    for line in lines:
        with suppress(ValueError):  # git passes over a malformed pattern too
            spec += GitIgnoreSpec.from_lines([line])
    return ((folder, spec),)


def _inherited_ignores(folder: str) -> Ignores:
    """The ignore files that reach `folder` from above, within its repository."""
    above: list[str] = []
    while not os.path.exists(os.path.join(folder, ".git")):
        if os.path.dirname(folder) == folder:
            return ()
        folder = os.path.dirname(folder)
        above.insert(0, folder)
    return sum(map(_ignore_file, above), _ignore_file(folder, ".git/info/exclude"))


def _is_ignored(path: str, is_folder: bool, ignores: Ignores) -> bool:
    for folder, spec in reversed(ignores):
        verdict = spec.check_file(globs.relative(path, folder) + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def walk(top: str, wanted: Callable[[str, bool], bool] = lambda path, is_folder: True) -> Iterator[str]:
    """The files under `top` that git would not ignore. Links to folders are not followed, so loops cannot arise.

    A folder that cannot be listed is yielded itself, so that reading it reports why.
    """
    inherited = _inherited_ignores(top)
    # Naming an ignored folder asks for it.
    pending = [(top, () if _is_ignored(top, True, inherited) else inherited)]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            yield folder
            continue
        if folder != top and not _ENVIRONMENT_MARKS.isdisjoint(entries):
            continue
        if ".git" in entries and folder != top:
            ignores = _inherited_ignores(folder)
        if ".gitignore" in entries:
            ignores += _ignore_file(folder)
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False):
                if (
                    name not in _NEVER_ENTERED
                    and wanted(entry.path, True)
                    and not _is_ignored(entry.path, True, ignores)
                ):
                    pending.append((entry.path, ignores))
            elif wanted(entry.path, False) and not _is_ignored(entry.path, False, ignores):
                yield entry.path


def has_rules(path: str) -> bool:
    if kind_of(path):
        return True
    if "." in os.path.basename(path) or not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return script_kind(file.read(128)) is not None
    return False


def discover(paths: Iterable[str], configuration: Configuration) -> list[str]:
    """The absolute paths of the files to check, sorted. A file that links lead to is listed once."""

    def wanted(path: str, is_folder: bool) -> bool:
        return (is_folder or has_rules(path)) and not configuration.excludes(path, is_folder)

    found: set[str] = set()
    for given in paths:
        path = os.path.abspath(given)
        if not given or not os.path.lexists(path):
            raise AccelLintError(f"{given}: no such file or directory")
        if os.path.isdir(path):
            found.update(walk(path, wanted))
        elif wanted(path, False):
            found.add(path)
    return _distinct(found)


def _distinct(paths: Iterable[str]) -> list[str]:
    """One name for each file, its own where that was found."""
    real_folder = cache(os.path.realpath)
    names: dict[str, list[tuple[bool, bool, str]]] = defaultdict(list)
    for path in paths:
        folder, name = os.path.split(path)
        is_link = os.path.islink(path)
        real = os.path.realpath(path) if is_link else os.path.join(real_folder(folder), name)
        if not (is_link and os.path.isdir(path)):
            names[real].append((is_link, path != real, path))
    return sorted(min(each)[-1] for each in names.values())
