"""What a walk leaves out because git ignores it."""

import os
import subprocess
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from accel_lint.core import globs

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# core.fsmonitor names a program to run, and the repository may be a stranger's.
_LIST_IGNORED = "git -c core.fsmonitor= ls-files -z --others --ignored --exclude-standard --directory"
# A hook is given these for the top of its own repository, and they would mislead git anywhere else.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Ignores(NamedTuple):
    listed: frozenset[str] | None
    """The paths that git named. None where it has no say: in an unpacked archive, or in a container without it."""
    patterns: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()
    """There, each `.gitignore` that applies, with its folder."""

    @classmethod
    def under(cls, top: str) -> "Ignores":
        """Naming an ignored folder asks for it, so then only the ignore files within it count."""
        above = _folders_above(top)
        if above is None:
            return cls(None)
        names = _ask_git(top)
        if names is not None and names != ["./"]:
            return cls(frozenset(os.path.normpath(os.path.join(top, name)) for name in names))
        inherited = cls(None)
        for folder in above if names is None else ():
            inherited = inherited.with_file_in(folder)
        return cls(None) if inherited.cover(top, True) else inherited

    def with_file_in(self, folder: str) -> "Ignores":
        if self.listed is not None:
            return self
        try:
            with open(os.path.join(folder, ".gitignore"), encoding="utf-8-sig", errors="surrogateescape") as file:
                lines = file.read().splitlines()
        except OSError:
            return self
        from pathspec import GitIgnoreSpec

        spec = GitIgnoreSpec([])
        for line in lines:
            with suppress(ValueError):  # git passes over a malformed pattern too
                spec += GitIgnoreSpec.from_lines([line])
        return Ignores(None, (*self.patterns, (folder, spec)))

    def cover(self, path: str, is_folder: bool) -> bool:
        if self.listed is not None:
            return path in self.listed
        for folder, spec in reversed(self.patterns):
            verdict = spec.check_file(globs.relative(path, folder) + "/" * is_folder).include
            if verdict is not None:
                return verdict
        return False


def _folders_above(folder: str) -> list[str] | None:
    """From the top of its repository down to its parent. None outside a repository."""
    above: list[str] = []
    while not os.path.exists(os.path.join(folder, ".git")):
        if os.path.dirname(folder) == folder:
            return None
        folder = os.path.dirname(folder)
        above.insert(0, folder)
    return above


def _ask_git(folder: str) -> list[str] | None:
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        done = subprocess.run(
            _LIST_IGNORED.split(),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).split("\0")[:-1]
