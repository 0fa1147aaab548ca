"""All that one fix changes: its edits, the imports that it leaves unused, new files and the declared torch."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher, unified_diff
from functools import lru_cache
from itertools import accumulate

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Edit, Finding, Fix, Span, in_order
from accel_lint.core.source import Source
from accel_lint.engine.checker import Checker
from accel_lint.engine.documents import open_document, open_source
from accel_lint.engine.plan import EditPlan
from accel_lint.engine.workspace import Workspace
from accel_lint.project.config import Configuration
from accel_lint.project.raising import raise_torch
from accel_lint.project.view import Project

_CONTEXT_LINES, _OPEN_FILES = 2, 256


def around(source: Source, start: int, end: int) -> Span:
    """The whole lines of a span, and a few on either side that are in the same cell."""
    start, end = source.line_at(start).start, source.line_at(end).end
    for _ in range(min(_CONTEXT_LINES, source.position(start).row - 1)):
        start = source.line_at(start - 1).start
    for _ in range(0 if source.is_notebook else _CONTEXT_LINES):
        end = source.line_at(end + 1).end if end + 1 < len(source.text) else end
    return Span(start, end)


def _hunks(source: Source, edits: list[Edit]) -> Iterator[str]:
    """Only the edited lines are compared, as comparing whole files for every finding would be slow."""
    groups: list[tuple[Span, list[Edit]]] = []
    for edit in edits:
        lines = around(source, edit.start, edit.end)
        if groups and lines.start <= groups[-1][0].end + 1:
            groups[-1][1].append(edit)
            groups[-1] = Span(groups[-1][0].start, lines.end), groups[-1][1]
        else:
            groups.append((lines, [edit]))
    for (start, end), group in groups:
        before = after = source.written[start:end]
        for edit in reversed(group):
            after = after[: edit.start - start] + edit.content + after[edit.end - start :]
        row, _, cell = source.position(start)
        changes = list(unified_diff(before.split("\n"), after.split("\n"), n=len(before), lineterm=""))[3:]
        yield "\n".join([f"@{f'cell {cell}, ' if cell else ''}line {row}", *changes])


def _edits_between(before: str, after: str) -> list[Edit]:
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    starts = list(accumulate(map(len, old), initial=0))
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [Edit(starts[a], starts[b], "".join(new[c:d])) for step, a, b, c, d in steps if step != "equal"]


class Diffs:
    """A diff is a list of pieces, which fixes often share. `#` begins a file's heading, and `@` a hunk."""

    def __init__(
        self,
        findings: Iterable[Finding],
        workspace: Workspace,
        configuration: Configuration,
        name: Callable[[str], str],
    ) -> None:
        self._configuration = configuration
        self._name = name
        self._checker = Checker(workspace)
        self._source = lru_cache(_OPEN_FILES)(workspace.source)
        self._made: dict[tuple[str, Fix], list[str]] = {}
        self._orphans: dict[str, str] = {}
        self._together = EditPlan()
        fixes = ((each.path, each.fix) for each in findings if each.fix)
        self._fitting = {(path, fix) for path, fix in fixes if self._together.add(path, fix)}

    def of(self, path: str, fix: Fix) -> list[str]:
        if (path, fix) not in self._made:
            self._made[path, fix] = list(self._pieces(path, fix))
        return self._made[path, fix]

    def _pieces(self, path: str, fix: Fix) -> Iterator[str]:
        by_file: dict[str, list[Edit]] = defaultdict(list)
        for edit in in_order(fix.edits):
            by_file[edit.path or path].append(edit._replace(path=None))
        for file in sorted(by_file, key=lambda file: (file != path, file)):
            try:
                source, edits = self._source(file), by_file[file]
            except UnreadableError:
                continue
            with suppress(UnreadableError, UnicodeError):  # `--fix` reports a fix that would break its file
                if fix.released and ((path, fix) not in self._fitting or self._may_orphan(source, fix)):
                    edits = self._with_cleanup(source, edits, fix)
            yield from (f"#{self._name(file)}", *_hunks(source, edits))
        for file, text in fix.creates:
            yield f"#{self._name(file)} (new file)"
            yield "\n".join(f"+{line}" for line in text.removesuffix("\n").split("\n"))
        yield from (f"#{self._name(old)} is renamed to {self._name(new)}" for old, new in fix.renames)
        for file, edits in self._raised(by_file, fix).items():
            yield from (f"#{self._name(file)}", *_hunks(self._source(file), in_order(list(edits))))

    def _project(self, path: str) -> Project:
        return self._checker.project_of(path, self._configuration.for_folder(os.path.dirname(path)))

    def _cleanup(self, source: Source, edits: list[Edit], released: Iterable[str]) -> tuple[Source, list[Edit]]:
        edited = open_source(source.path, source.edited(edits))
        document = open_document(edited, self._project(source.path))
        document.validate()
        cleanup = in_order(document.cleanup(released))
        document.close()
        return edited, cleanup

    def _may_orphan(self, source: Source, fix: Fix) -> bool:
        """An import that all fixes together leave in use needs no second look, which saves a parse for each fix."""
        path = source.path
        if path not in self._orphans:
            edited, cleanup = self._cleanup(source, self._together.edits[path], self._together.released[path])
            self._orphans[path] = " ".join(edited.text[edit.start : edit.end] for edit in cleanup)
        return any(name in self._orphans[path] for name in fix.released)

    def _with_cleanup(self, source: Source, edits: list[Edit], fix: Fix) -> list[Edit]:
        edited, cleanup = self._cleanup(source, edits, fix.released)
        if not cleanup:
            return edits
        return _edits_between(source.written, open_source(source.path, edited.edited(cleanup)).written)

    def _raised(self, files: Iterable[str], fix: Fix) -> dict[str, list[Edit]]:
        """What a port does to the declarations of torch for this fix."""
        edits: set[Edit] = set()
        for path in files:
            settings = self._configuration.for_folder(os.path.dirname(path))
            if fix.torch and settings.may_raise_torch:
                edits.update(self._project(path).memo(raise_torch, path, fix.torch).edits)
        names = sorted({edit.path for edit in edits if edit.path and not self._configuration.excludes(edit.path)})
        return {name: [edit for edit in edits if edit.path == name] for name in names}
