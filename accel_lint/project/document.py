"""What the engine needs from a parsed file of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Edit, Span
from accel_lint.core.rule import Rule
from accel_lint.core.source import Source
from accel_lint.core.targets import DEFAULT_TORCH, Release
from accel_lint.project.view import Project


class SharingError(Exception):
    """What a document took from other readers of its file may hide an error, so it has to be read on its own."""


class Document(ABC):
    """Rules get one of its subclasses beside each node. Making one is cheap: parsing waits until it is needed."""

    def __init__(self, source: Source, project: Project) -> None:
        self.source = source
        self.project = project
        self.settings = project.settings
        self.memo: dict[Hashable, Any] = {}
        """What the analysis has worked out about the file."""
        self.suppressed: Sequence[Span] = ()
        """The statements in which a comment hides a finding. A fix for another finding must leave them alone."""

    @abstractmethod
    def validate(self) -> None:
        """Raise `UnreadableError` if the file is not well formed."""

    @property
    def seems_valid(self) -> bool:
        """Whether the rules may run first, and the slow `validate` only if they have something to report."""
        return False

    @abstractmethod
    def nodes_for(self, rule: Rule) -> Iterable[Any]:
        """The nodes of the types that `rule` registered for. Those far from its triggers may be left out."""

    @abstractmethod
    def span(self, node: Any) -> Span: ...

    @abstractmethod
    def comments(self) -> Iterable[Span]:
        """Every comment, with its `#` or `//`."""

    def statement_at(self, offset: int) -> Span:
        """The lines on which a comment suppresses a finding at `offset`."""
        return self.source.line_at(offset)

    def readable_part(self) -> "tuple[Document, list[UnreadableError]] | None":
        """For a valid file that the parser gave up on: what it can read, and an error for each part left out."""
        return None

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Meanwhile it may share its parse with those who consult the file. Then it is closed."""
        yield
        self.close()

    def close(self) -> None:
        """Let go of what was worked out, so that it is freed at once and not by the garbage collector."""
        self.memo.clear()

    def has_dead_end(self) -> bool:
        """Whether there is deliberate code that a target has no way round, and that this run does not report."""
        return False

    def cleanup(self, released: Iterable[str]) -> list[Edit]:
        """Edits that drop the imports of `released` names which have no use left."""
        return []

    @property
    def declared_torch(self) -> Release | None:
        """The oldest torch that the settings or the declarations that govern the file allow, if either says."""
        from accel_lint.project.declared import declared_torch_of  # `packaging` is slow to import

        if self.settings.min_torch:
            return self.settings.min_torch
        declared = self.project.memo(declared_torch_of, self.source.path)
        return declared.release if declared else None

    @property
    def is_torch_from_guide(self) -> bool:
        """Then code that needs a newer one shows only that the guide is out of date."""
        from accel_lint.project.declared import is_only_advised  # `packaging` is slow to import

        return not self.settings.min_torch and self.project.memo(is_only_advised, self.source.path)

    @property
    def min_torch(self) -> Release:
        return self.declared_torch or DEFAULT_TORCH

    @property
    def usable_torch(self) -> Release:
        """The newest torch that a fix may need. A port raises what the project declares, as far as that can go."""
        if not self.settings.port or self.settings.min_torch:
            return self.min_torch
        from accel_lint.project.raising import furthest_torch  # `packaging` is slow to import

        furthest = self.project.memo(furthest_torch, self.source.path)
        return max(self.min_torch, furthest) if furthest else self.min_torch


class PlainText(Document):
    """A file that has no rules, which a fix may still edit."""

    def validate(self) -> None:
        """Any text will do."""

    def nodes_for(self, rule: Rule) -> Iterable[Any]:
        return ()

    def span(self, node: Span) -> Span:
        return node

    def comments(self) -> Iterable[Span]:
        return ()
