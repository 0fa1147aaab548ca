"""Split shell text into simple commands. It expands nothing, and accepts anything."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from accel_lint.core.finding import Span
from accel_lint.core.rule import Rule
from accel_lint.core.source import Source
from accel_lint.project.document import Document
from accel_lint.scripts.containers import GPU_DEVICE, Command, Container, in_commands

_TOKEN = re.compile(
    r"""(?P<space>[ \t]+|\\\n)
      | (?P<comment>\#[^\n]*)
      | (?P<heredoc><<-?[ \t]*["'\\]?(?P<marker>[A-Za-z_]\w*)["']?)
      | (?P<array>\w+\+?=\()
      | (?P<end>[\n;|()`]|&(?!>))
      | (?P<word>(?:\$\{\{.*?\}\}|\$\{[^}\n]*\}|"(?:[^"\\]|\\.)*"|'[^']*'|\\[^\n]|[<>]&|<<<|[^\s;&|()`\\])+|.)""",
    re.VERBOSE | re.DOTALL,
)


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    comments: list[Span] = field(default_factory=list)

    def read(self, text: str, start: int, end: int) -> None:
        """Add what `text` holds between two offsets."""
        current: Command | None = None
        in_array, heredoc = False, None
        while start < end and (token := _TOKEN.match(text, start, end)):
            start, kind = token.end(), token.lastgroup
            if kind == "comment":
                self.comments.append(Span(*token.span()))
            elif kind == "heredoc":
                heredoc = token["marker"], current
            elif kind == "end" and in_array:
                in_array = token[0] != ")"
            elif kind == "end":
                current = None
                if heredoc and token[0] == "\n":
                    start, heredoc = self._read_heredoc(text, start, end, *heredoc), None
            elif kind != "space":
                in_array = in_array or kind == "array"
                if current is None:
                    current = Command(Span(*token.span()), [])
                    self.commands.append(current)
                current.words.append(token[0])
                current.span = Span(current.span.start, token.end())

    def _read_heredoc(self, text: str, start: int, end: int, marker: str, reader: Command | None) -> int:
        """Text that is only printed is no code. Returns the offset after the closing marker."""
        closing = re.compile(rf"^[ \t]*{marker}[ \t]*$", re.MULTILINE).search(text, start, end)
        if not closing:
            return start
        if not reader or reader.words != ["cat"]:
            self.read(text, start, closing.start())
        return closing.end()

    def lines_at(self, source: Source, offset: int) -> Span:
        """The line that holds `offset`, and the others of a command that is continued over it."""
        line = source.line_at(offset)
        for command in self.commands:
            if command.span.start <= line.end and line.start <= command.span.end:
                return Span(source.line_at(command.span.start).start, source.line_at(command.span.end).end)
        return line


class ShellDocument(Document):
    """A shell script or a Dockerfile."""

    @cached_property
    def _script(self) -> Script:
        script = Script()
        script.read(self.source.text, 0, len(self.source.text))
        return script

    def validate(self) -> None:
        """A shell finds its errors as it runs."""

    def nodes_for(self, rule: Rule) -> Iterable[Container]:
        if Container not in rule.nodes or GPU_DEVICE not in self.source.text:
            return ()
        return in_commands(self._script.commands)

    def span(self, node: Container) -> Span:
        return node.span

    def comments(self) -> Iterable[Span]:
        return self._script.comments

    def statement_at(self, offset: int) -> Span:
        return self._script.lines_at(self.source, offset)
