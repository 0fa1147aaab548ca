"""Run git on a repository."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from accel_lint.core import globs
from accel_lint.core.errors import AccelLintError


class GitError(AccelLintError):
    """git ran, and refused."""


class Repository:
    def __init__(self, inside: str, needed_by: str) -> None:
        """The repository that holds the file or folder `inside`."""
        self.top = os.path.abspath(inside)
        while not os.path.isdir(self.top):
            self.top = os.path.dirname(self.top)
        self._environment: Mapping[str, str] = {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
        try:
            self.top = os.path.realpath(self.text("rev-parse", "--show-toplevel"))
        except FileNotFoundError:
            raise AccelLintError(f"{needed_by} needs git, which is not on the PATH") from None
        except GitError as error:
            raise AccelLintError(f"{needed_by} needs a git repository at {self.top}\n{error}") from None

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        environment = {**os.environ, **self._environment}
        done = subprocess.run(["git", *arguments], cwd=self.top, env=environment, input=stdin, capture_output=True)
        if done.returncode:
            raise GitError(f"git {arguments[0]}: {os.fsdecode(done.stderr).strip()}")
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

    def text_or_none(self, *arguments: str) -> str | None:
        try:
            return self.text(*arguments)
        except GitError:
            return None

    def fields(self, command: str, *arguments: str) -> list[str]:
        return os.fsdecode(self.run(command, "-z", *arguments)).split("\0")[:-1]

    def commit(self, revision: str) -> str | None:
        return self.text_or_none("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def untracked(self) -> list[str]:
        return self.fields("ls-files", "--others", "--exclude-standard")

    def holds(self, path: str) -> bool:
        return os.path.realpath(path).startswith(os.path.join(self.top, ""))

    def name_of(self, path: str) -> str:
        """What git calls the file that `path` leads to."""
        name = globs.relative(os.path.realpath(path), self.top)
        if name.startswith("../") and not os.path.islink(path):
            raise AccelLintError(f"{path} is outside the git repository at {self.top}")
        return name

    @contextmanager
    def scratch_index(self) -> Iterator[str]:
        """Commands in this block use an index of their own, at the path that it gives."""
        usual = self._environment
        with TemporaryDirectory() as folder:
            self._environment = {**usual, "GIT_INDEX_FILE": os.path.join(folder, "index")}
            try:
                yield self._environment["GIT_INDEX_FILE"]
            finally:
                self._environment = usual
