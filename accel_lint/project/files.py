"""What a project is read from."""

from typing import Protocol

from accel_lint.core.source import Source


class Files(Protocol):
    """The disk, under changes that are not written yet."""

    overlay: dict[str, bytes | None]

    def read_or_none(self, path: str) -> bytes | None: ...

    def source(self, path: str) -> Source: ...

    def is_file(self, path: str) -> bool: ...
