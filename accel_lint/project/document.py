"""What the engine needs from a parsed file of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from accel_lint.core.finding import Edit, Span
from accel_lint.core.source import Source
from accel_lint.project.view import Project

if TYPE_CHECKING:
    from accel_lint.core.rule import Rule


class Document(ABC):
    """Rules get one of its subclasses beside each node. Making one is cheap: parsing waits until it is needed."""

    def __init__(self, source: Source, project: Project) -> None:
        self.source = source
        self.project = project
        self.settings = project.settings
        self.suppressed: Sequence[Span] = ()
        """The statements in which a comment hides a finding. A fix for another finding must leave them alone."""

    @abstractmethod
    def validate(self) -> None:
        """Raise `UnreadableError` if the file is not well formed."""

    def expect(self, rules: Iterable["Rule"]) -> None:  # noqa: B027
        """Told which rules will run, before the first does."""

    @abstractmethod
    def nodes_for(self, rule: "Rule") -> Iterable[Any]:
        """The nodes of the types that `rule` registered for. Those far from its triggers may be left out."""

    @abstractmethod
    def span(self, node: Any) -> Span: ...

    @abstractmethod
    def comments(self) -> Iterable[Span]:
        """Every comment, with its `#` or `//`."""

    def statement_at(self, offset: int) -> Span:
        """The lines on which a comment suppresses a finding at `offset`."""
        return self.source.line_at(offset)

    def close(self) -> None:  # noqa: B027
        """Let go of what was parsed, so that it is freed at once and not by the garbage collector."""

    def cleanup(self, released: Iterable[str]) -> list[Edit]:
        """Edits that drop the imports of `released` names which have no use left."""
        return []


class PlainText(Document):
    """A file that has no rules, which a fix may still edit."""

    def validate(self) -> None:
        """Any text will do."""

    def nodes_for(self, rule: "Rule") -> Iterable[Any]:
        return ()

    def span(self, node: Span) -> Span:
        return node

    def comments(self) -> Iterable[Span]:
        return ()
