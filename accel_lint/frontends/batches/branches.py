"""Make commits and branches from HEAD without touching the work tree, the index or the current branch."""

import os
import shlex
from collections.abc import Iterable, Mapping

from accel_lint.core.errors import AccelLintError
from accel_lint.engine.fixing import Fixed
from accel_lint.engine.git import Repository
from accel_lint.project.discovery import has_rules, walk

_PLAIN, _EXECUTABLE = "100644", "100755"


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
        self._tracked: dict[str, tuple[str, str]] = {}
        for entry in repository.fields("ls-tree", "-r", head):
            details, _, name = entry.partition("\t")
            mode, _, blob = details.split()
            if mode in (_PLAIN, _EXECUTABLE):
                self._tracked[name] = mode, blob

    def _refuse_uncommitted_work(self) -> None:
        dirty = [entry[3:] for entry in self._git.fields("status", "--porcelain", "--no-renames", "-uno")]
        # An untracked report does no harm, but fixes could come to rely on untracked code that the branches lack.
        if untracked := set(self._git.untracked()):
            dirty += sorted(untracked.intersection(map(self._git.name_of, filter(has_rules, walk(self._git.top)))))
        if dirty:
            raise AccelLintError(f"--batch-by needs a clean work tree; commit or stash {_some(dirty)}")

    def is_tracked(self, path: str) -> bool:
        return self._git.name_of(path) in self._tracked

    def refuse_existing(self, branches: Iterable[str]) -> None:
        existing = self._git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n")
        wanted = [f"{branch}/" for branch in branches]
        if clashes := [
            old for old in existing if any(f"{old}/".startswith(n) or n.startswith(f"{old}/") for n in wanted)
        ]:
            raise AccelLintError(
                f"no branch was made, because {_some(clashes)} already exist{'s' * (len(clashes) == 1)}; "
                f"to start again: {shlex.join(['git', 'branch', '-D', *clashes])}"
            )

    def _blob(self, data: bytes, *options: str) -> str:
        return self._git.text("hash-object", "--stdin", *options, stdin=data)

    def _entry(self, fixed: Fixed, path: str, data: bytes | None) -> str:
        name, old_path = self._git.name_of(path), fixed.renamed_from.get(path, path)
        if data is None:
            return f"0 {'0' * len(self._head)}\t{name}"
        mode, conversion = _PLAIN, f"--path={name}"
        if (original := fixed.originals[old_path]) is not None:
            mode, committed = self._tracked.get(self._git.name_of(old_path), (mode, ""))
            # Line ends are converted only if git converted them on checkout.
            if self._blob(original, "--no-filters") == committed:
                conversion = "--no-filters"
            elif self._blob(original, conversion) != committed:
                raise AccelLintError(f"--batch-by needs a clean work tree, and {name} differs from HEAD")
        return f"{mode} {self._blob(data, '-w', conversion)}\t{name}"

    def commit(self, fixed: Fixed, message: str) -> str:
        entries = "".join(self._entry(fixed, path, data) + "\0" for path, data in fixed.changes().items())
        with self._git.scratch_index():
            self._git.run("read-tree", self._head)
            self._git.run("update-index", "-z", "--index-info", stdin=os.fsencode(entries))
            tree = self._git.text("write-tree")
        return self._git.text("commit-tree", tree, "-p", self._head, stdin=message.encode())

    def create(self, commits: Mapping[str, str]) -> None:
        """One transaction: every branch is made, or none."""
        requests = "".join(f"create refs/heads/{branch} {commit}\n" for branch, commit in commits.items())
        self._git.run("update-ref", "-m", "accel-lint --batch-by", "--stdin", stdin=os.fsencode(requests))

    def commands_to_publish(self, branches: Iterable[str]) -> list[str]:
        current = self._git.text("branch", "--show-current")
        keys = (f"branch.{current}.pushRemote", "remote.pushDefault")
        remotes = self._git.text("remote").split()
        chosen = next(filter(None, (self._git.text_or_none("config", key) for key in keys)), None)
        remote = chosen or (remotes[0] if len(remotes) == 1 else "origin")
        base = ["--base", current] if current else []
        return [
            f"{shlex.join(['git', 'push', '-u', remote, branch])} && "
            + shlex.join(["gh", "pr", "create", "--fill", *base, "--head", branch])
            for branch in branches
        ]
