"""What identifies a finding when lines move and code is reformatted: the words of its statement.

Statements are found with regular expressions, so that a cached run needs no parser.
"""

import hashlib
import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Finding, Span
from accel_lint.core.lexing import C_COMMENT_OR_STRING, PYTHON_COMMENT_OR_STRING, PYTHON_DEFINITION
from accel_lint.core.source import Source
from accel_lint.engine.workspace import Workspace

# Formatters change quotes, brackets, commas, string prefixes and the zeros around numbers, so none of those count.
_WORD = re.compile(r"""(?!(?<!["'\w])[bfru]{1,2}["']|(?<=[^\W\d])\w)[^\W\d]\w*|[1-9]\d*""", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[{]|[)\]}]")
_COMPOUND = re.compile(r"\s*(?:async|class|def|elif|else|except|finally|for|if|try|while|with)\b")
_C_BOUNDARY = re.compile(r"[;{}]|^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
_WORDS_AROUND = 20


def words(statement: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(statement.lower()))


@dataclass(frozen=True)
class Identity:
    code: str
    statement: str
    """On one line and without comments. Of a long statement, only the part around the finding."""
    scope: str = ""
    """The enclosing function or class."""
    shared: bool = False
    """Whether the statement has other findings, whose repair will change it."""

    @cached_property
    def key(self) -> tuple[str, tuple[str, ...]]:
        return self.code, words(self.statement)


class _Statements:
    """The statements of a Python or C++ file."""

    def __init__(self, text: str, is_python: bool) -> None:
        self._text, self._is_python = text, is_python
        self._pattern = re.compile(PYTHON_COMMENT_OR_STRING if is_python else C_COMMENT_OR_STRING)
        self._code = self._pattern.sub(lambda token: ('"', " ")[token[0][0] in "#/"] * len(token[0]), text)
        self._starts = [0, *(self._logical_lines() if is_python else self._c_boundaries()), len(text) + 1]

    def _logical_lines(self) -> Iterator[int]:
        """Brackets are counted over the whole line, so this is one step a line."""
        end = depth = 0
        for line in self._code.translate(str.maketrans("[{]}", "(())")).split("\n"):
            end += len(line) + 1
            depth = max(0, depth + line.count("(") - line.count(")"))
            if depth == 0 and not line.endswith("\\"):
                yield end

    def _c_boundaries(self) -> Iterator[int]:
        for boundary in _C_BOUNDARY.finditer(self._code):
            yield from boundary.span() if "#" in boundary[0] else [boundary.end()]

    def is_in_comment(self, offset: int) -> bool:
        return self._code[offset : offset + 1] == " " and not self._text[offset].isspace()

    def around(self, offset: int) -> Span:
        index = bisect_right(self._starts, offset)
        start, end = self._starts[index - 1], self._starts[index]
        if self._is_python:
            # Formatters give `a; b` and `if a: b` a line each.
            opens_block = bool(_COMPOUND.match(self._code, start, end))
            for mark in re.compile(r";|:(?!=)").finditer(self._code, start, end):
                before = _BRACKETS.findall(self._code, start, mark.start()) if opens_block or mark[0] == ";" else ["("]
                if sum(1 if bracket in "([{" else -1 for bracket in before) == 0:
                    if offset < mark.end():
                        return Span(start, mark.end())
                    start, opens_block = mark.end(), False
        return Span(start, end)

    def without_comments(self, span: Span) -> str:
        text = self._text[span.start : span.end]
        return self._pattern.sub(lambda token: " " * len(token[0]) if token[0][0] in "#/" else token[0], text)

    def scope(self, offset: int) -> str:
        names: list[str] = []
        indent = len(self._text)
        for index in reversed(range(bisect_right(self._starts, offset) if self._is_python else 0)):
            line = self._code[self._starts[index] : self._starts[index + 1]]
            if (code := line.lstrip()) and len(line) - len(code) < indent:
                indent = len(line) - len(code)
                if definition := PYTHON_DEFINITION.match(code):
                    names.insert(0, definition[1])
                if indent == 0:
                    break
        return ".".join(names)


def _near(statement: str, offset: int) -> str:
    """An edit at the far end of a long table or call should not make its findings new."""
    found = list(_WORD.finditer(statement))
    if len(found) > 2 * _WORDS_AROUND:
        middle = sum(word.end() <= offset for word in found)
        kept = found[max(0, middle - _WORDS_AROUND // 2) : middle + _WORDS_AROUND // 2]
        statement = statement[kept[0].start() : kept[-1].end()]
    return " ".join(statement.replace("\\\n", " ").split())


def _in_file(source: Source, findings: list[Finding]) -> Iterator[Identity]:
    text = source.text
    statements = _Statements(text, source.kind == "python") if source.kind in ("python", "native") else None
    spans = [
        statements.around(each.span.start) if statements and not statements.is_in_comment(each.span.start) else None
        for each in findings
    ]
    counts = Counter(spans)
    for finding, span in zip(findings, spans, strict=True):
        start, end = finding.span
        if finding.code == "ACC001":
            yield Identity(finding.code, "")
        elif statements and span:
            statement = _near(statements.without_comments(span), start - span.start)
            yield Identity(finding.code, statement, statements.scope(start), counts[span] > 1)
        else:
            yield Identity(finding.code, _near(text[start:end], 0))


class WrittenStatements:
    """Tells whether a file still has the statement of an identity."""

    def __init__(self, workspace: Workspace, path: str) -> None:
        try:
            source = workspace.source(path)
        except UnreadableError:
            texts = []
        else:
            code = _Statements(source.text, source.kind == "python").without_comments(Span(0, len(source.text)))
            texts = [source.written, code]
        self._texts = [f" {' '.join(words(text))} " for text in texts]

    def __contains__(self, identity: Identity) -> bool:
        return any(f" {' '.join(words(identity.statement))} " in text for text in self._texts)


def identities(findings: Iterable[Finding], workspace: Workspace) -> Iterator[Identity]:
    """One for each of `findings`, which are sorted by file."""
    for path, group in groupby(findings, lambda finding: finding.path):
        in_file = list(group)
        try:
            source = workspace.source(path)
        except UnreadableError:
            yield from (Identity(finding.code, "") for finding in in_file)
        else:
            yield from _in_file(source, in_file)


def fingerprints(findings: list[Finding], workspace: Workspace, name_of: Callable[[str], str]) -> Iterator[str]:
    """A stable hash for each finding, for services that track them. Repeats are told apart by their order."""
    seen: Counter[object] = Counter()
    for finding, identity in zip(findings, identities(findings, workspace), strict=True):
        key = name_of(finding.path), identity.scope, *identity.key
        seen[key] += 1
        yield hashlib.sha256(json.dumps([*key, seen[key]]).encode()).hexdigest()[:32]
