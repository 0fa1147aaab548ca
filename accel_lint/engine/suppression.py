"""Comments that hide findings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from accel_lint.core.finding import Span
from accel_lint.core.rule import Rule
from accel_lint.project.document import Document

_OWN = re.compile(
    r"(?:#|//|/\*|(?<!\S);)\s*accel-lint:\s*ignore(?P<file>-file)?(?![\w-])(?:\s*\[(?P<names>[^\]\n]*)\])?"
)
_NOQA = re.compile(r"(?:#|//)\s*(?i:noqa):\s*((?:[A-Z]+\d+[,\s]*)+)")
_DEEPSPEED = re.compile(r"#\s*ignore-cuda\b")
_OF_NOQA = frozenset({"noqa:", "NOQA:", "NoQA:"})
_SIGNS = ("accel-lint:", "ignore-cuda", *_OF_NOQA)


@dataclass
class Directive:
    span: Span
    comment: Span
    names: tuple[str, ...] | None
    """None hides every rule."""
    is_own: bool = False
    """Whether it is an `accel-lint:` comment. Only those are reported when unused."""
    used: set[str] = field(default_factory=set)


class Suppressions:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.directives: list[Directive] = []
        self._whole_file: list[Directive] = []
        self._by_statement: dict[int, list[Directive]] = {}
        text = document.source.text
        signs = {each for each in _SIGNS if not document.project.lacks(document.source.path, each) and each in text}
        if signs - _OF_NOQA or (signs and _NOQA.search(text)):
            comments = list(document.comments())
            ends = dict(comments)
            for comment in comments:
                for directive, is_file_wide in _directives(text, comment):
                    self.directives.append(directive)
                    if is_file_wide:
                        self._whole_file.append(directive)
                    else:
                        statement = document.statement_at(self._code_for(directive, ends))
                        self._by_statement.setdefault(statement.start, []).append(directive)

    def _code_for(self, directive: Directive, comment_ends: dict[int, int]) -> int:
        """An offset in the code that a comment is about: its own line, or the next if it stands alone."""
        source, (start, end) = self._document.source, directive.comment
        # A notebook's magic is a comment to Python, but not as it is written.
        up_to_sign = source.written[source.line_at(start).start : start + 1].strip()
        if not directive.is_own or up_to_sign not in ("#", "/", ";"):
            return start
        while True:
            while source.text[end : end + 1].isspace():
                end += 1
            if end not in comment_ends or source.written[end] != source.text[end]:
                return end
            end = comment_ends[end]

    def ignores(self, rule: Rule) -> bool:
        """Whether a comment hides a rule in the whole file."""
        return any({rule.code, rule.name}.intersection(each.names or ()) for each in self._whole_file)

    def hides(self, rule: Rule, span: Span) -> bool:
        if not self.directives:
            return False
        hidden = False
        for directive in self._whole_file + self._by_statement.get(self._document.statement_at(span.start).start, []):
            named = {rule.code, rule.name}.intersection(directive.names or ())
            directive.used |= named
            hidden = hidden or bool(named) or directive.names is None
        return hidden


def _directives(text: str, comment: Span) -> Iterator[tuple[Directive, bool]]:
    for match in _OWN.finditer(text, *comment):
        names = tuple((match["names"] or "").replace(",", " ").split())
        yield Directive(Span(*match.span()), comment, names, is_own=True), bool(match["file"])
    if noqa := _NOQA.search(text, *comment):
        yield Directive(Span(*noqa.span()), comment, tuple(noqa[1].replace(",", " ").split())), False
    if deepspeed := _DEEPSPEED.search(text, *comment):
        yield Directive(Span(*deepspeed.span()), comment, None), False
