"""Make commits and branches without touching the work tree, the index or the current branch."""

import os
import shlex
from collections.abc import Container, Iterable, Mapping

from accel_lint.core.errors import AccelLintError
from accel_lint.engine.fixing import Fixed
from accel_lint.engine.git import Repository
from accel_lint.frontends.batches.plan import BRANCH_PREFIX
from accel_lint.project.discovery import has_rules, walk

_PLAIN, _EXECUTABLE = "100644", "100755"
_REASON = "accel-lint --batch-by"
_Files = dict[str, tuple[str, str]]
"""The mode and blob of each file in a commit, by name."""


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


class Branches:
    def __init__(self, repository: Repository) -> None:
        self._git = repository
        head = repository.commit("HEAD")
        if head is None:
            raise AccelLintError("--batch-by starts its branches from HEAD, and this repository has no commit yet")
        self._head = head
        self._refuse_uncommitted_work()
        self._tracked = self._files_in(head)
        self._tips = self._branches()

    def _files_in(self, commit: str) -> _Files:
        files = {}
        for entry in self._git.fields("ls-tree", "-r", commit):
            details, _, name = entry.partition("\t")
            mode, _, blob = details.split()
            if mode in (_PLAIN, _EXECUTABLE):
                files[name] = mode, blob
        return files

    def _refuse_uncommitted_work(self) -> None:
        dirty = [entry[3:] for entry in self._git.fields("status", "--porcelain", "--no-renames", "-uno")]
        # An untracked report does no harm, but fixes could come to rely on untracked code that the branches lack.
        if untracked := set(self._git.untracked()):
            dirty += sorted(untracked.intersection(map(self._git.name_of, filter(has_rules, walk(self._git.top)))))
        if dirty:
            raise AccelLintError(f"--batch-by needs a clean work tree; commit or stash {_some(dirty)}")

    def is_tracked(self, path: str) -> bool:
        return self._git.name_of(path) in self._tracked

    def committer(self) -> str:
        """Name and address, as `git commit --signoff` takes them."""
        return self._git.text("var", "GIT_COMMITTER_IDENT").rsplit(" ", 2)[0]

    def _branches(self, *options: str, field: str = "objectname") -> dict[str, str]:
        listed = self._git.text("for-each-ref", f"--format=%(refname:lstrip=2) %({field})", *options, "refs/heads")
        return {name: value for name, _, value in (line.partition(" ") for line in listed.split("\n") if line)}

    def _is_as_made(self, branch: str) -> bool:
        return self._git.text("log", "--walk-reflogs", "-1", "--format=%gs", f"refs/heads/{branch}", "--") == _REASON

    def earlier_ones(self, wanted: Container[str]) -> str:
        unmerged = self._branches(f"--no-merged={self._head}")
        return _some([name for name in unmerged if name.startswith(BRANCH_PREFIX) and name not in wanted])

    def refuse_existing(self, branches: Iterable[str]) -> None:
        """A branch may be made again if no work is lost by that: it is merged, or nobody has changed it."""
        wanted, merged = set(branches), self._branches(f"--merged={self._head}")
        checked_out_at = self._branches(field="worktreepath")

        def is_in_the_way(old: str) -> bool:
            if old in wanted:
                return bool(checked_out_at[old]) or not (old in merged or self._is_as_made(old))
            return any(old.startswith(f"{new}/") or new.startswith(f"{old}/") for new in wanted)

        if clashes := list(filter(is_in_the_way, self._tips)):
            raise AccelLintError(
                f"no branch was made, because {_some(clashes)} already exist{'s' * (len(clashes) == 1)}, checked out "
                f"or with someone's own work; to start again: {shlex.join(['git', 'branch', '-D', *clashes])}"
            )

    def _blob(self, data: bytes, *options: str) -> str:
        return self._git.text("hash-object", "--stdin", *options, stdin=data)

    def _entry(self, fixed: Fixed, path: str, data: bytes | None, files: _Files) -> str:
        name, old_path = self._git.name_of(path), fixed.renamed_from.get(path, path)
        if data is None:
            return f"0 {'0' * len(self._head)}\t{name}"
        mode, conversion = _PLAIN, f"--path={name}"
        if (original := fixed.originals[old_path]) is not None:
            mode, committed = files.get(self._git.name_of(old_path), (mode, ""))
            # Line ends are converted only if git converted them on checkout.
            if self._blob(original, "--no-filters") == committed:
                conversion = "--no-filters"
            elif self._blob(original, conversion) != committed:
                raise AccelLintError(f"--batch-by needs a clean work tree, and {name} differs from HEAD")
        return f"{mode} {self._blob(data, '-w', conversion)}\t{name}"

    def commit(self, branch: str, fixed: Fixed, message: str, parent: str | None) -> str:
        """On top of `parent`, or of HEAD. If `branch` has just that commit already, it stays."""
        files, parent = (self._files_in(parent), parent) if parent else (self._tracked, self._head)
        entries = "".join(self._entry(fixed, path, data, files) + "\0" for path, data in fixed.changes().items())
        with self._git.scratch_index():
            self._git.run("read-tree", parent)
            self._git.run("update-index", "-z", "--index-info", stdin=os.fsencode(entries))
            tree = self._git.text("write-tree")
        if tip := self._tips.get(branch):
            header, _, body = self._git.run("cat-file", "commit", tip).partition(b"\n\n")
            if header.startswith(f"tree {tree}\nparent {parent}\nauthor ".encode()) and body == message.encode():
                return tip
        return self._git.text("commit-tree", tree, "-p", parent, stdin=message.encode())

    def create(self, commits: Mapping[str, str]) -> None:
        """One transaction: every branch is made, or none."""
        absent = "0" * len(self._head)
        requests = "".join(
            f"update refs/heads/{branch} {commit} {self._tips.get(branch, absent)}\n"
            for branch, commit in commits.items()
        )
        self._git.run("update-ref", "--create-reflog", "-m", _REASON, "--stdin", stdin=os.fsencode(requests))

    def commands_to_publish(self, bases: Mapping[str, str | None], commits: Mapping[str, str]) -> list[str]:
        """`bases` has each branch, and the one that it is on top of."""
        current = self._git.text("branch", "--show-current")
        keys = (f"branch.{current}.pushRemote", "remote.pushDefault")
        remotes = self._git.text("remote").split()
        chosen = next(filter(None, (self._git.text_or_none("config", key) for key in keys)), None)
        remote = chosen or (remotes[0] if len(remotes) == 1 else "origin")
        commands = []
        for branch, after in bases.items():
            force = ["--force-with-lease"] * (self._tips.get(branch, commits[branch]) != commits[branch])
            base = ["--base", after or current] * bool(after or current)
            push, create = ["git", "push", "-u", *force, remote], ["gh", "pr", "create", "--fill", *base, "--head"]
            commands.append(f"{shlex.join([*push, branch])} && {shlex.join([*create, branch])}")
        return commands
