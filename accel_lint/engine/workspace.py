"""The files as a run sees them: the disk, under changes that are not written yet."""

import os
import shutil
import signal
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from accel_lint.core.errors import AccelLintError, UnreadableError
from accel_lint.core.source import Source, size_limit
from accel_lint.engine.documents import open_source


def read_disk(path: str) -> bytes:
    """At most one byte more than the size limit, so that a huge file is refused quickly."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
            raise UnreadableError("this is not a regular file")
        with open(path, "rb", buffering=0) as file:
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
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(4).hex()}.tmp")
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


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # signals go to the main thread
        return
    received: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM)
    usual = [signal.signal(number, lambda number, frame: received.append(number)) for number in signals]
    try:
        yield
    finally:
        for number, handler in zip(signals, usual, strict=True):
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def write_together(contents: Mapping[str, bytes | None], renamed_from: Mapping[str, str] | None = None) -> None:
    """Replace or remove files, all or none. Every new content is on disk before the first file changes."""
    with _interrupts_deferred(), ExitStack() as stack:
        steps: list[tuple[str, str | None, str | None]] = []
        done = 0
        try:
            for path, data in contents.items():
                real = path if data is None else os.path.realpath(path)
                exists = os.path.exists(real)
                if exists and not os.access(real, os.W_OK):
                    raise PermissionError(0, "Permission denied")
                like = (renamed_from or {}).get(path, real)
                new = None if data is None else stack.enter_context(_staged(real, data, like))
                needs_undo = exists and len(contents) > 1
                old = stack.enter_context(_staged(real, Path(real).read_bytes(), real)) if needs_undo else None
                steps.append((real, new, old))
            for path, new, _ in steps:
                _put(path, new)
                done += 1
        except OSError as error:
            for changed, _, old in steps[:done]:
                _put(changed, old)
            raise AccelLintError(f"cannot write {path}: {error.strerror}") from None


def _put(path: str, staged: str | None) -> None:
    if staged is None:
        os.unlink(path)
    else:
        os.replace(staged, path)
