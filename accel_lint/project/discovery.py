"""Find the files to check."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from accel_lint.core.errors import AccelLintError
from accel_lint.core.kinds import data_kind, kind_of, script_kind
from accel_lint.project.config import Configuration
from accel_lint.project.ignores import Ignores

CACHE_FOLDER = ".accel_lint_cache"
_NEVER_ENTERED = frozenset(
    {CACHE_FOLDER, "__pycache__", "__pypackages__", "node_modules", "site-packages"}
    | {".direnv", ".eggs", ".git", ".hg", ".ipynb_checkpoints", ".nox", ".pixi", ".svn", ".tox", ".venv"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
_PROJECT_MARKS = frozenset({".git", "pyproject.toml", "setup.py", "requirements.txt"})
_BUILT_COPY = re.compile(r"lib|(?:lib|bdist|temp)\.\w+-.*")  # what setuptools leaves in `build/`
_LARGEST_CONFIG = 256 * 1024
MOST_FILES_BESIDE_CONFIG = 1000
_MAY_NAME_CUDA = (b"cuda", b"accelerator", b"nccl", b"flash_attention", b"flash-attn")
_OWN_BASELINE = re.compile(rb'\s*\{\s*"accel-lint-baseline"')  # it quotes findings, and configures nothing


def walk(top: str, wanted: Callable[[str, bool], bool] = lambda path, is_folder: True) -> Iterator[str]:
    """The files under `top` that git does not ignore. Links to folders are not followed, so loops cannot arise.

    A folder that cannot be listed is yielded itself, so that reading it reports why.
    """
    pending = [(top, Ignores.under(top))]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            yield folder
            continue
        if not _ENVIRONMENT_MARKS.isdisjoint(entries):
            if folder != top and _PROJECT_MARKS.isdisjoint(entries):  # after `python -m venv .` a folder is both
                continue
        if os.path.basename(folder) == "build" and folder != top and "__init__.py" not in entries:
            entries = {name: entry for name, entry in entries.items() if not _BUILT_COPY.fullmatch(name)}
        if ".git" in entries and folder != top:
            ignores = Ignores.under(folder)
        if ".gitignore" in entries:
            ignores = ignores.with_file_in(folder)
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False):
                if name not in _NEVER_ENTERED and not ignores.cover(entry.path, True) and wanted(entry.path, True):
                    pending.append((entry.path, ignores))
            elif not ignores.cover(entry.path, False) and wanted(entry.path, False):
                yield entry.path


def has_rules(path: str) -> bool:
    if kind_of(path):
        return True
    if "." in os.path.basename(path) or not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return script_kind(file.read(128)) is not None
    return False


def is_bulk_data(path: str) -> bool:
    """Whether a file is too large to be configuration. It is not opened."""
    with suppress(OSError):
        return os.path.getsize(path) > _LARGEST_CONFIG
    return False


def _count_entries(folder: str) -> int:
    return len(os.listdir(folder))


def may_be_config(path: str, count_entries: Callable[[str], int] = _count_entries) -> bool:
    """Most JSON is data, in large files or in crowded folders, and is neither opened nor counted."""
    with suppress(OSError):
        if not data_kind(path) or count_entries(os.path.dirname(path)) > MOST_FILES_BESIDE_CONFIG:
            return False
        if os.path.isfile(path) and not is_bulk_data(path):
            with open(path, "rb") as file:
                data = file.read().replace(b"\0", b"")  # which UTF-16 has between the letters
            return any(word in data for word in _MAY_NAME_CUDA) and not _OWN_BASELINE.match(data)
    return False


def discover(paths: Iterable[str], configuration: Configuration) -> list[str]:
    """The absolute paths of the files to check, sorted. A file that links lead to is listed once."""
    count_entries = cache(_count_entries)

    def wanted(path: str, is_folder: bool) -> bool:
        is_checked = is_folder or has_rules(path) or may_be_config(path, count_entries)
        return is_checked and not configuration.excludes(path, is_folder)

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
