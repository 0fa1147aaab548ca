"""`--changed-since`: the lines that differ from the merge base with a revision."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import groupby

from accel_lint.core.errors import AccelLintError, UnreadableError
from accel_lint.core.finding import Finding
from accel_lint.engine.documents import open_source
from accel_lint.engine.git import Repository
from accel_lint.engine.workspace import Workspace


def _merge_base(repository: Repository, revision: str) -> str:
    commit = repository.commit(revision)
    base = commit and repository.text_or_none("merge-base", commit, "HEAD")
    if base:
        return base
    problem = f"{revision!r} and HEAD have no commit in common" if commit else f"git knows no commit {revision!r}"
    if repository.text("rev-parse", "--is-shallow-repository") == "true":
        problem += "; this clone is shallow, so fetch its history (`fetch-depth: 0` in GitHub Actions)"
    raise AccelLintError(f"--changed-since: {problem}")


def _changes(repository: Repository, base: str, untracked: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """The name of each changed file, with its name in `base`."""
    index = os.path.join(repository.top, repository.text("rev-parse", "--git-path", "index"))
    with repository.scratch_index() as scratch:
        with suppress(FileNotFoundError):
            shutil.copy2(index, scratch)
        # git sees a file that was moved without `git mv` as renamed only once an index knows of it.
        if names := os.fsencode("\0".join(untracked)):
            repository.run("add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=names)
        options = ("--name-status", "--find-renames", "-l0", "--ignore-submodules", "--diff-filter=d")
        fields = iter(repository.fields("diff", *options, base, "--"))
    for status, name in zip(fields, fields, strict=True):
        yield (next(fields), name) if status[0] == "R" else (name, None if status == "A" else name)


def _rows_not_in(old: str, new: str) -> set[int]:
    """The rows of `new`, counted from 0, that `old` lacks. Empty lines only slow the comparison, and never count."""
    before = [line for line in old.split("\n") if line]
    rows = [(row, line) for row, line in enumerate(new.split("\n")) if line]
    while before and rows and before[-1] == rows[-1][1]:
        del before[-1], rows[-1]
    same = next((n for n, (one, (_, other)) in enumerate(zip(before, rows, strict=False)) if one != other), None)
    same = min(len(before), len(rows)) if same is None else same
    before, rows = before[same:], rows[same:]
    steps = SequenceMatcher(None, before, [line for _, line in rows], autojunk=False).get_opcodes()
    return {row for step, _, _, start, end in steps if step != "equal" for row, _ in rows[start:end]}


class ChangedLines:
    def __init__(self, revision: str, inside: str, files: Sequence[str], workspace: Workspace) -> None:
        self._repository = repository = Repository(inside, "--changed-since")
        self._base = _merge_base(repository, revision)
        names = {path: repository.name_of(path) for path in files}
        changes = dict(_changes(repository, self._base, set(repository.untracked()).intersection(names.values())))
        for name in (names[path] for path in workspace.overlay if path in names):
            changes.setdefault(name, name if repository.fields("ls-tree", self._base, "--", name) else None)
        self._old_names = {path: changes[name] for path, name in names.items() if name in changes}
        self._old_texts: dict[str, str] = {}
        self.files = list(self._old_names)
        """Those of the given files that differ."""

    def _old_text(self, path: str) -> str:
        if path not in self._old_texts:
            self._old_texts[path] = ""
            if name := self._old_names.get(path):
                with suppress(UnreadableError):
                    data = self._repository.run("cat-file", "blob", f"{self._base}:{name}")
                    self._old_texts[path] = open_source(path, data).written
        return self._old_texts[path]

    def touched(self, findings: Iterable[Finding], workspace: Workspace) -> Iterator[Finding]:
        for path, in_file in groupby(findings, lambda finding: finding.path):
            try:
                text = workspace.source(path).written
            except UnreadableError:
                yield from in_file
                continue
            rows = _rows_not_in(self._old_text(path), text)
            for finding in in_file:
                start, end = finding.span
                first = text.count("\n", 0, start)
                covered = range(first, first + text.count("\n", start, max(start, end - 1)) + 1)
                # A change anywhere can be what made a file unreadable.
                if finding.code == "ACC001" or not rows.isdisjoint(covered):
                    yield finding
