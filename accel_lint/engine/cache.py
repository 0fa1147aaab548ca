"""Results of earlier runs: one JSON file per project and settings, in a folder that git ignores."""

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from time import time_ns
from typing import Any

from accel_lint.core.errors import AccelLintError
from accel_lint.core.finding import Edit, Finding, Fix, Position, Span
from accel_lint.engine.checker import FileResult, Task
from accel_lint.engine.registry import plugins
from accel_lint.engine.workspace import Workspace, write_together
from accel_lint.project.discovery import CACHE_FOLDER
from accel_lint.project.roots import Roots
from accel_lint.project.settings import Settings
from accel_lint.project.view import EVERYTHING, MANIFESTS, Inputs, ProjectStore

_FILES_KEPT = 8
_BYTES_WORTH_A_FILE = 200_000  # to verify and rewrite so much of a cache takes about as long as to check a file
_Entry = tuple[Inputs, list[Any], list[Any], bool]
"""A file's inputs, findings and fixes, and whether it has a dead end."""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _code_files(location: str) -> Iterator[str]:
    if os.path.isfile(location):
        yield location
    for folder, folders, names in os.walk(location):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        yield from (os.path.join(folder, name) for name in sorted(names))


@cache
def _product_fingerprint() -> str:
    """Covers the plugins' code as well as their versions, since local rules are edited in place."""
    parts: list[object] = [sys.version]
    locations = [os.path.dirname(os.path.dirname(__file__))]
    for plugin in plugins():
        parts += plugin.value, plugin.dist and plugin.dist.version
        with suppress(Exception):  # loading the plugin reports what is wrong with it
            if spec := find_spec(plugin.module):
                locations += spec.submodule_search_locations or [str(spec.origin)]
    if libcst := find_spec("libcst"):
        locations.append(str(libcst.origin))
    for path in (path for location in locations for path in _code_files(location)):
        with suppress(OSError):
            status = os.stat(path)
            parts += path, status.st_mtime_ns, status.st_size
    return repr(parts)


def _pack(finding: Finding, fixes: dict[Fix | None, int]) -> list[Any]:
    """Findings that share a fix store it once."""
    head = [finding.code, finding.name, finding.message, finding.span, finding.location, finding.end_location]
    return [
        *head,
        finding.targets,
        fixes.setdefault(finding.fix, len(fixes)),
        finding.no_fix_reason,
        finding.needs_torch,
        finding.cause,
    ]


def _unpack_fix(row: list[Any]) -> Fix:
    message, edits, safe, torch, renames, creates, released, opens_gate = row
    files = (tuple((first, second) for first, second in pairs) for pairs in (renames, creates))
    edits = tuple(Edit(*edit) for edit in edits)
    return Fix(message, edits, safe, torch and tuple(torch), next(files), next(files), tuple(released), opens_gate)


def _unpack(path: str, rows: list[Any], packed_fixes: list[Any]) -> list[Finding]:
    fixes = [row and _unpack_fix(row) for row in packed_fixes]
    return [
        Finding(
            code,
            name,
            text,
            path,
            Span(*span),
            Position(*at),
            Position(*to),
            tuple(on),
            fixes[fix],
            why,
            new and tuple(new),
            cause,
        )
        for code, name, text, span, at, to, on, fix, why, new, cause in rows
    ]


class _CacheFile:
    """The entries of one project under one set of settings.

    They are all true of one recorded state of the files. Opening the file compares that state with the disk, and
    drops the entries that looked at something which has changed.
    """

    def __init__(self, root: str, settings: Settings, wanted: int) -> None:
        """`wanted` is the number of files that the run checks."""
        self._store = ProjectStore(root, Workspace())
        key = _digest(repr((root, settings.fingerprint, _product_fingerprint())).encode(errors="replace"))
        self._path = os.path.join(root, CACHE_FOLDER, f"{key}.json")
        self._opened = time_ns()
        self._digests: dict[str, str | None] = {}
        self._entries: dict[str, _Entry] = {}
        self.is_passed_over = False
        with suppress(OSError, ValueError, TypeError, LookupError, RecursionError), open(self._path, "rb") as file:
            self.is_passed_over = os.fstat(file.fileno()).st_size > wanted * _BYTES_WORTH_A_FILE
            if self.is_passed_over:
                return
            checksum, _, body = file.read().partition(b"\n")
            if checksum.decode() == _digest(body):
                self._entries = self._still_true(json.loads(body))

    def _digest_of(self, path: str) -> str | None:
        if path not in self._digests:
            data = self._store.workspace.read_or_none(path)
            self._digests[path] = None if data is None else _digest(data)
        return self._digests[path]

    @cached_property
    def _python_files(self) -> list[str]:
        return [path for path in self._store.files if path.endswith(".py")]

    def _still_true(self, state: dict[str, Any]) -> dict[str, _Entry]:
        added_or_gone = set(state["files"]).symmetric_difference(self._store.files) if state["files"] else set()
        # A file that git has come to ignore is no longer among the project's, although its content is the same.
        read = added_or_gone | {path for path, digest in state["read"].items() if self._digest_of(path) != digest}
        probed = {path for path, existed in state["probed"].items() if os.path.isfile(path) != existed}
        listed = {end for end in state["listed"] if any(path.endswith(end) for path in added_or_gone)}
        listed.update(each for each, paths in state["manifests"].items() if self._store.manifests(each) != paths)
        searched: set[str] = set()
        for path in self._python_files if state["searched"] else ():
            if path in read or path not in state["read"]:
                data = self._store.workspace.read_or_none(path) or b""
                searched.update([text for text in set(state["searched"]) - searched if text.encode() in data])
        listed.update([EVERYTHING] * bool(read or probed or searched or listed))
        names = state["names"]
        stale = [
            {index for index, name in enumerate(names) if name in part} for part in (read, probed, searched, listed)
        ]
        return {
            path: (Inputs(*(tuple(map(names.__getitem__, part)) for part in parts)), rows, fixes, has_dead_end)
            for path, (parts, rows, fixes, has_dead_end) in state["entries"].items()
            if all(map(set.isdisjoint, stale, parts))
        }

    def get(self, path: str) -> FileResult | None:
        if path not in self._entries:
            return None
        inputs, rows, fixes, has_dead_end = self._entries[path]
        return FileResult(_unpack(path, rows, fixes), inputs, has_dead_end=has_dead_end)

    def put(self, path: str, result: FileResult) -> None:
        fixes: dict[Fix | None, int] = {}
        rows = [_pack(finding, fixes) for finding in result.findings]
        self._entries[path] = result.inputs, rows, list(fixes), result.has_dead_end

    def save(self) -> None:
        every = [inputs for inputs, *_ in self._entries.values()]
        read, probed, searched, listed = (set[str]().union(*parts) for parts in zip(*every, strict=True))
        read.update(self._python_files if searched else ())
        digests = {path: self._digest_of(path) for path in read}
        if any(map(self._changed_during_run, read | probed)):
            return
        numbers: dict[str, int] = defaultdict(lambda: len(numbers))
        entries = {
            path: ([[numbers[name] for name in part] for part in inputs], *rest)
            for path, (inputs, *rest) in self._entries.items()
        }
        state = {
            "read": digests,
            "probed": {path: os.path.isfile(path) for path in probed},
            "searched": sorted(searched),
            "listed": sorted(listed),
            "files": self._store.files if searched or any(not each.startswith(MANIFESTS) for each in listed) else [],
            "manifests": {each: self._store.manifests(each) for each in listed if each.startswith(MANIFESTS)},
            "names": list(numbers),
            "entries": entries,
        }
        body = json.dumps(state, separators=(",", ":")).encode()
        folder = os.path.dirname(self._path)
        with suppress(AccelLintError, OSError):
            write_together(
                {os.path.join(folder, ".gitignore"): b"*\n", self._path: f"{_digest(body)}\n".encode() + body}
            )
            kept = [entry.path for entry in os.scandir(folder) if entry.name.endswith(".json")]
            for old in sorted(kept, key=os.path.getmtime)[:-_FILES_KEPT]:
                os.unlink(old)

    def _changed_during_run(self, path: str) -> bool:
        """If so, there is no telling which content the rules saw."""
        try:
            return self._opened <= os.stat(path).st_ctime_ns <= time_ns()
        except OSError:
            return False


class Cache:
    def __init__(self) -> None:
        self._roots = Roots()
        self._files: dict[tuple[str, str], _CacheFile] = {}

    def _file_for(self, path: str, settings: Settings, wanted: int) -> _CacheFile:
        key = self._roots.of(path), settings.fingerprint
        if key not in self._files:
            self._files[key] = _CacheFile(key[0], settings, wanted)
        return self._files[key]

    def load(self, tasks: Sequence[Task]) -> dict[str, FileResult]:
        found = ((path, self._file_for(path, settings, len(tasks)).get(path)) for path, settings in tasks)
        return {path: result for path, result in found if result}

    def store(self, tasks: Sequence[Task], results: Mapping[str, FileResult]) -> None:
        touched = set()
        for path, settings in tasks:
            file = self._file_for(path, settings, len(tasks))
            if not results[path].error and not file.is_passed_over:
                file.put(path, results[path])
                touched.add(file)
        for file in touched:
            file.save()
