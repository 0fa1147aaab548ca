"""The other files of a project, read on demand. Every look is recorded, so the cache knows what a result rests on."""

import os
import sys
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from accel_lint.core.errors import UnreadableError
from accel_lint.core.source import Source
from accel_lint.core.targets import DEFAULT_TORCH, Release
from accel_lint.project.discovery import walk
from accel_lint.project.files import Files
from accel_lint.project.search import Mention, WordIndex
from accel_lint.project.settings import Settings

T = TypeVar("T")
_BULKY_RESULTS_KEPT, _SMALL_RESULTS_KEPT = 120, 10_000


class Looks(NamedTuple):
    """What a result rests on besides the settings. There is one for every file of a run, so it is kept small."""

    read: tuple[str, ...] = ()
    """Files whose content, or absence, mattered."""
    probed: tuple[str, ...] = ()
    """Files of which only the existence mattered."""
    searched: tuple[str, ...] = ()
    """Text looked for in the project's Python files. The files that had it, and mattered, are in `read`."""
    listed: tuple[str, ...] = ()
    """Endings of file names that were listed."""

    def interned(self) -> "Looks":
        """With its strings shared, which a copy from another process has lost."""
        return Looks(*(tuple(map(sys.intern, part)) for part in self))


_READ, _PROBED, _SEARCHED, _LISTED = range(4)


class ProjectStore:
    """What one process keeps about one project."""

    def __init__(self, root: str, workspace: Files) -> None:
        self.root = root
        self.workspace = workspace
        self.results: OrderedDict[Hashable, tuple[Any, Project]] = OrderedDict()
        self.parsed: OrderedDict[Hashable, tuple[Any, Project]] = OrderedDict()
        self.exists: dict[str, bool] = {}

    @cached_property
    def files(self) -> list[str]:
        added = (path for path in self.workspace.overlay if path.startswith(os.path.join(self.root, "")))
        removed = {path for path, data in self.workspace.overlay.items() if data is None}
        return sorted({*walk(self.root), *added} - removed)

    @cached_property
    def words(self) -> WordIndex:
        return WordIndex([path for path in self.files if path.endswith(".py")], self.workspace)


class Project:
    """One reader's view of a project. All paths are absolute."""

    __slots__ = ("_looks", "_store", "_used", "root", "settings")

    def __init__(self, store: ProjectStore, settings: Settings) -> None:
        self._store = store
        self.root = store.root
        self.settings = settings
        self._looks: set[tuple[int, str]] = set()
        self._used: set[Project] = set()

    def source(self, path: str) -> Source | None:
        """None if the file is missing or unreadable."""
        self._looks.add((_READ, path))
        try:
            return self._store.workspace.source(path)
        except UnreadableError:
            return None

    def is_file(self, path: str) -> bool:
        self._looks.add((_PROBED, path))
        if path not in self._store.exists:
            self._store.exists[path] = self._store.workspace.is_file(path)
        return self._store.exists[path]

    def files(self, *endings: str) -> list[str]:
        """The project's files whose path has one of the endings, sorted. This walks the project, once."""
        self._looks.update((_LISTED, each) for each in endings)
        key = ("files", endings)
        if key not in self._store.results:
            self._store.results[key] = [path for path in self._store.files if path.endswith(endings)], self
        found: list[str] = self._store.results[key][0]
        return found

    def python_files_with(self, text: str) -> list[str]:
        """The Python files that contain `text`. This reads them all, so keep to a few fixed texts."""
        self._looks.add((_SEARCHED, text))
        self._looks.update((_READ, each) for each in self._store.words.containing(text))
        return self._store.words.containing(text)

    def imports_with(self, word: str) -> list[Mention]:
        """The import statements that have `word` in them. Read the files of those that turn out to matter."""
        self._looks.add((_SEARCHED, word))
        return self._store.words.imports(word)

    def dotted_strings_with(self, word: str) -> list[Mention]:
        """As `imports_with`, for strings such as "package.word" and "folder/word.cu"."""
        self._looks.add((_SEARCHED, word))
        return self._store.words.dotted_strings(word)

    def memo(self, compute: Callable[..., T], *arguments: Hashable, bulky: bool = False) -> T:
        """`compute(project, *arguments)`, once for all files. Only the latest are kept, fewer if `bulky`."""
        key = (compute, self.settings.fingerprint, arguments)
        kept = self._store.parsed if bulky else self._store.results
        if key not in kept:
            view = Project(self._store, self.settings)
            kept[key] = compute(view, *arguments), view
        result: T
        result, view = kept[key]
        kept.move_to_end(key)
        if len(kept) > (_BULKY_RESULTS_KEPT if bulky else _SMALL_RESULTS_KEPT):
            kept.popitem(last=False)
        self._used.add(view)
        return result

    def looks(self, own_path: str) -> Looks:
        """Everything seen through this view, and through the shared results that it used."""
        total, seen, pending = {(_READ, own_path)}, {self}, [self]
        while pending:
            view = pending.pop()
            total |= view._looks
            pending += view._used - seen
            seen |= view._used
        return Looks(*(tuple(name for kind, name in total if kind == part) for part in range(len(Looks._fields))))

    @property
    def min_torch(self) -> Release:
        return self.settings.min_torch or self.declared_torch or DEFAULT_TORCH

    @property
    def declared_torch(self) -> Release | None:
        from accel_lint.project.declared import lowest_torch

        return self.memo(lowest_torch)
