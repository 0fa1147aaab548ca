"""The other files of a project, read on demand. Every look is recorded, so the cache knows what a result rests on."""

import os
import re
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Set
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from accel_lint.core.errors import UnreadableError
from accel_lint.core.source import Source
from accel_lint.project.discovery import walk
from accel_lint.project.files import Files
from accel_lint.project.manifest_names import is_manifest, is_recipe, manifests_in
from accel_lint.project.roots import top_of
from accel_lint.project.search import Search
from accel_lint.project.settings import Settings

T = TypeVar("T")
MANIFESTS = "\0"  # among the endings that were listed, this and a folder stand for its manifests
EVERYTHING = "\1"  # and this for all that any file's result rests on
_NO_PATH_HAS = "\0"  # but one that is made of a program's strings may
_RESULTS_KEPT, _PROBES_KEPT = 20_000, 50_000
_MOST_INPUTS = 2000  # nearly any change touches one of so many, and listing them for each file is quadratic


class Inputs(NamedTuple):
    """What a result rests on besides the settings. There is one for every file of a run, so it is kept small."""

    read: tuple[str, ...] = ()
    """Files whose content, or absence, mattered."""
    probed: tuple[str, ...] = ()
    """Files of which only the existence mattered."""
    searched: tuple[str, ...] = ()
    """Text looked for in the project's Python files. The files that had it, and mattered, are in `read`."""
    listed: tuple[str, ...] = ()
    """Endings of file names that were listed."""

    def may_have_read(self, paths: Set[str]) -> bool:
        return bool(paths) and (EVERYTHING in self.listed or not paths.isdisjoint(self.read))

    def interned(self) -> "Inputs":
        """With its strings shared, which a copy from another process has lost."""
        return Inputs(*(tuple(map(sys.intern, part)) for part in self))


_READ, _PROBED, _SEARCHED, _LISTED = range(4)
_Look = tuple[int, str]
_ALL = _LISTED, EVERYTHING


class _Log:
    """Every look of a process. Results that rest on everything fall together, so one of them lists each look."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self.unlisted: list[_Look] = []

    def add(self, look: _Look) -> None:
        if (key := hash(look)) not in self._seen:
            self._seen.add(key)
            self.unlisted.append(look)


class ProjectStore:
    """What one process keeps about one project."""

    def __init__(self, root: str, workspace: Files, records_inputs: bool = True, is_busy: bool = False) -> None:
        """`is_busy` tells that a good part of the project will be checked."""
        self.root = root
        self.is_busy = is_busy
        self.records_inputs = records_inputs
        self.workspace = workspace
        self.results: OrderedDict[Hashable, tuple[Any, Project]] = OrderedDict()
        self.surveys: OrderedDict[Hashable, tuple[Any, Project]] = OrderedDict()
        """What is about the whole project. It is little, and too costly to be pushed out by the rest."""
        self.parsed: OrderedDict[Hashable, tuple[Any, Project]] = OrderedDict()
        """Documents refer to each other's nodes, so they are dropped all together, and only between two files."""
        self.logs: dict[str, _Log] = defaultdict(_Log)
        """By settings."""
        self.exists: dict[str, bool] = {}
        self.files_known = 0
        self.bytes_kept = 0

    def close_documents(self) -> None:
        for document, _ in self.parsed.values():
            if hasattr(document, "close"):
                document.close()
        self.parsed.clear()
        self.bytes_kept = 0

    def close(self) -> None:
        """Break the cycles with its views."""
        self.close_documents()
        vars(self).clear()

    @cached_property
    def files(self) -> list[str]:
        added = (path for path in self.workspace.overlay if path.startswith(os.path.join(self.root, "")))
        removed = {path for path, data in self.workspace.overlay.items() if data is None}
        found = sorted({*walk(self.root), *added} - removed)
        self.files_known = len(found)
        return found

    @cached_property
    def search(self) -> Search:
        return Search([path for path in self.files if path.endswith(".py")], self.workspace, self.is_busy)

    @cached_property
    def unsaved_manifests(self) -> list[str]:
        return [path for path in self.workspace.overlay if is_manifest(os.path.basename(path))]

    def manifests(self, listed: str) -> list[str]:
        folder = listed.removeprefix(MANIFESTS)
        unsaved = (path for path in self.unsaved_manifests if os.path.dirname(path) == folder)
        return sorted({*manifests_in(folder), *unsaved})


class Project:
    """One reader's view of a project. All paths are absolute."""

    __slots__ = ("_inputs", "_log", "_store", "_used", "root", "settings")

    def __init__(self, store: ProjectStore, settings: Settings, log: _Log | None = None) -> None:
        self._store = store
        self._log = log or store.logs[settings.fingerprint]
        self.root = store.root
        self.settings = settings
        self._inputs: set[_Look] = set()
        self._used: set[Project] = set()

    def _note(self, kind: int, *names: str) -> None:
        for name in names if self._store.records_inputs else ():
            self._inputs.add(look := (kind, name))
            self._log.add(look)

    def in_port(self) -> "Project":
        """The view that a port has. What is seen through it counts for this one."""
        self._used.add(view := Project(self._store, replace(self.settings, port=True), self._log))
        return view

    def source(self, path: str) -> Source | None:
        """None if the file is missing or unreadable."""
        if _NO_PATH_HAS in path:
            return None
        self._note(_READ, path)
        try:
            return self._store.workspace.source(path)
        except UnreadableError:
            return None

    def source_to_keep(self, path: str, copies: int) -> Source | None:
        """For a `bulky` result that takes as much memory as so many copies of the text."""
        source = self.source(path)
        self._store.bytes_kept += copies * len(source.text) if source else 0
        return source

    def is_file(self, path: str) -> bool:
        if _NO_PATH_HAS in path:
            return False
        self._note(_PROBED, path)
        if path not in self._store.exists:
            if len(self._store.exists) > _PROBES_KEPT:
                self._store.exists.clear()
            self._store.exists[path] = self._store.workspace.is_file(path)
        return self._store.exists[path]

    def files(self, *endings: str) -> list[str]:
        """The project's files whose path has one of the endings, sorted. This walks the project, once."""
        self._note(_LISTED, *endings)
        key = ("files", endings)
        if key not in self._store.results:
            self._store.results[key] = [path for path in self._store.files if path.endswith(endings)], self
        found: list[str] = self._store.results[key][0]
        return found

    def manifests(self, folder: str) -> list[str]:
        """The files that may list the dependencies of the code in `folder`, which may be above the root."""
        self._note(_LISTED, MANIFESTS + folder)
        return [path for path in self._store.manifests(folder) if not is_recipe(folder, path)]

    def recipes(self, folder: str) -> list[str]:
        """The files that may build an environment for the code in `folder`."""
        self._note(_LISTED, MANIFESTS + folder)
        return [path for path in self._store.manifests(folder) if is_recipe(folder, path)]

    def top(self) -> str:
        """The highest folder whose manifests count. Ask through `memo`."""
        return top_of(self.root, self.settings.folder)

    def files_with(self, *words: str, below: str = "") -> list[str]:
        """At least the Python files with all these words. The list proves nothing: read those that are to matter."""
        self._note(_SEARCHED, *words)
        return self._store.search.having(*words, below=below)

    def files_containing(self, text: str) -> list[str]:
        """As `files_with`, for any text. This reads them all, so keep to a few fixed texts."""
        self._note(_SEARCHED, text)
        return self._store.search.containing(text)

    def lacks(self, path: str, text: str) -> bool:
        """Spares a large run the search of a file for some fixed text. False if that is not known."""
        return self._store.is_busy and self._store.search.lacks(path, text)

    def has_match(self, path: str, pattern: re.Pattern[bytes]) -> bool:
        """Narrows what `files_with` gave."""
        return self._store.search.matches(path, pattern)

    def memo(self, compute: Callable[..., T], *arguments: Hashable, bulky: bool = False) -> T:
        """`compute(project, *arguments)`, once for all files, as far as memory allows. Documents are `bulky`."""
        key = (compute, self.settings.fingerprint, arguments)
        store = self._store
        is_survey = not arguments or (len(arguments) == 1 and isinstance(arguments[0], type))
        kept = store.parsed if bulky else store.surveys if is_survey else store.results
        result: T
        if entry := kept.get(key):
            kept.move_to_end(key)
            result, view = entry
        else:
            view = Project(store, self.settings, self._log)
            kept[key] = (result := compute(view, *arguments)), view
            if len(view._inputs) + len(view._used) > _MOST_INPUTS:
                view._inputs, view._used = {_ALL}, set()
            if len(kept) > _RESULTS_KEPT and not bulky:
                kept.popitem(last=False)
        if store.records_inputs:
            self._used.add(view)
        return result

    def inputs(self, own_path: str, is_kept: bool = True) -> Inputs:
        """Everything seen through this view, and through the shared results that it used."""
        total, seen, pending = {(_READ, own_path)}, {self}, [self]
        while pending and len(total) <= _MOST_INPUTS and _ALL not in total:
            view = pending.pop()
            total |= view._inputs
            pending += view._used - seen
            seen |= view._used
        if len(total) > _MOST_INPUTS or _ALL in total:
            total = {(_READ, own_path), _ALL, *self._log.unlisted}
            if is_kept:
                self._log.unlisted.clear()
        return _sorted_out(total)


def _sorted_out(looks: Iterable[_Look]) -> Inputs:
    parts: list[list[str]] = [[] for _ in Inputs._fields]
    for kind, name in looks:
        parts[kind].append(name)
    return Inputs(*map(tuple, parts))
