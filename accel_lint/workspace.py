"""The files as a run sees them: the disk, under changes that are not written yet."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from accel_lint.errors import AccelLintError, UnreadableError
from accel_lint.kinds import open_source
from accel_lint.source import Source, size_limit


def read_disk(path: str) -> bytes:
    """At most one byte more than the size limit, so that a huge file is refused quickly."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            raise UnreadableError("this is not a regular file")
        with open(path, "rb") as file:
            return file.read(min(status.st_size, size_limit(path) + 1))
    except OSError as error:
        raise UnreadableError(f"cannot read the file: {error.strerror}") from None


class Workspace:
    def __init__(self, overlay: Mapping[str, bytes | None] | None = None) -> None:
        self.overlay: dict[str, bytes | None] = dict(overlay or {})
        """Content that stands in for the disk's, by absolute path; None for a removed file."""

    def read(self, path: str) -> bytes:
        if path not in self.overlay:
            return read_disk(path)
        data = self.overlay[path]
        if data is None:
            raise UnreadableError("the file was removed")
        return data

    def read_or_none(self, path: str) -> bytes | None:
        try:
            return self.read(path)
        except UnreadableError:
            return None

    def source(self, path: str) -> Source:
        return open_source(path, self.read(path))

    def is_file(self, path: str) -> bool:
        return self.overlay[path] is not None if path in self.overlay else os.path.isfile(path)


@contextmanager
def _staged(path: str, data: bytes, like: str) -> Iterator[str]:
    """A finished copy beside `path`, with the mode and owner of `like`. It is removed unless it was moved."""
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name[:100]}.{os.getpid()}.tmp")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(temporary, "wb") as file:
            file.write(data)
        if os.path.exists(like):
            owner = os.stat(like)
            with suppress(OSError, AttributeError):
                os.chown(temporary, owner.st_uid, owner.st_gid)
            shutil.copymode(like, temporary)
        yield temporary
    finally:
        with suppress(OSError):
            os.unlink(temporary)


def write_together(contents: Mapping[str, bytes | None], renamed_from: Mapping[str, str] | None = None) -> None:
    """Replace or remove files. Every new content is on disk before the first file changes."""
    with ExitStack() as stack:
        moves = []
        try:
            for path, data in contents.items():
                if data is not None:
                    real = os.path.realpath(path)
                    if os.path.exists(real) and not os.access(real, os.W_OK):
                        raise PermissionError(0, "Permission denied")
                    like = (renamed_from or {}).get(path, real)
                    moves.append((stack.enter_context(_staged(real, data, like)), real))
            for temporary, path in moves:
                os.replace(temporary, path)
            for path, data in contents.items():
                if data is None:
                    os.unlink(path)
        except OSError as error:
            raise AccelLintError(f"cannot write {path}: {error.strerror}") from None
