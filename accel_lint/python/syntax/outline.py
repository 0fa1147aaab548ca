"""Find statements, comments and words in Python text without parsing it, so that LibCST gets only what matters."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, chain, compress

from accel_lint.core.finding import Span

_TRIPLE = r'"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'
_SINGLE = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_STRING = f"{_TRIPLE}|{_SINGLE}"
_NOT_CODE = re.compile(r"#[^\n]*|\\\n|" + _STRING + "|" + _STRING.replace('"', "'"), re.DOTALL)
_CONTINUES = re.compile(r"(?:else|elif|except|finally)\b")
_CODE = re.compile(r"\S")
_BRACKET = re.compile(r"[][(){}]")
_ROUND = bytes.maketrans(b"[{]}", b"(())")
_NO_BRACKETS = bytes(set(range(256)).difference(b"()[]{}\n"))
_MIXED_INDENT = re.compile(r"\n(?:\t+ | +\t)")


@cache
def _line_start(indent: str) -> re.Pattern[str]:
    return re.compile(f"\n{indent}(?=\\S)")


def _is_word_character(character: str) -> bool:
    return character.isalnum() or character == "_"


def _brackets_in(code: str) -> bytes:
    """Its line ends, and its brackets as round ones."""
    return code.encode("ascii", "ignore").translate(_ROUND, _NO_BRACKETS)


class Outline:
    """`masked` is as long as the text. Comments and plain triple-quoted strings are spaces in it, other strings `$`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._has_nested_quotes = False
        self._line_ends: dict[int, int] = {}
        self.masked = _NOT_CODE.sub(self._mask, text)

    def _mask(self, match: re.Match[str]) -> str:
        found = match[0]
        if found[0] in "#\\":
            return " " * len(found)
        start = match.start()
        prefix = self.text[max(start - 2, 0) : start].lower()
        if prefix.endswith(("f", "t", "fr", "tr")):
            self._has_nested_quotes |= found.count("{") != found.count("}")
        elif len(found) >= 6 and found[0] == found[1]:
            return f"${' ' * (len(found) - 2)}$"
        return "$" * len(found)

    @cached_property
    def is_regular(self) -> bool:
        """False for the rare text whose statements cannot be told apart by indentation and brackets alone."""
        masked = self.masked
        if self._has_nested_quotes or '"' in masked or "'" in masked or "\f" in masked:
            return False
        if "\t" in masked and (_MIXED_INDENT.search(masked) or "\n " in re.sub(r" +\n", "\n", masked)):
            return False
        return self._depth_change(0, len(masked)) == 0 and not re.search(r"\n[ \t]*\\\n", self.text)

    def _depth_change(self, start: int, end: int) -> int:
        brackets = _brackets_in(self.masked[start:end])
        return brackets.count(b"(") - brackets.count(b")")

    def deepest_nesting(self) -> int:
        return max(accumulate(1 if each in "([{" else -1 for each in _BRACKET.findall(self.masked)), default=0)

    def statements(self, start: int, end: int, split_clauses: bool = False) -> list[Span]:
        """The statements of the block that fills a range, each from its first character to its last."""
        first = _CODE.search(self.masked, start, end)
        if not first:
            return []
        starts, latest = [first.start()], first.start()
        checked, depth = latest, 0
        for match in _line_start(self.indent_at(latest)).finditer(self.masked, latest, end):
            at = match.end()
            depth += self._depth_change(checked, at)
            checked = at
            if depth == 0:
                if self.masked[latest] != "@" and (split_clauses or not _CONTINUES.match(self.masked, at)):
                    starts.append(at)
                latest = at
        ends = [*starts[1:], end]
        return [Span(at, at + len(self.masked[at:to].rstrip())) for at, to in zip(starts, ends, strict=True)]

    def indent_at(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def logical_line_end(self, start: int) -> int:
        if start not in self._line_ends:
            self._line_ends[start] = self._find_line_end(start)
        return self._line_ends[start]

    def _find_line_end(self, start: int) -> int:
        depth = 0
        while (end := self.masked.find("\n", start)) >= 0:
            depth += self._depth_change(start, end)
            if depth <= 0:
                return end
            start = end + 1
        return len(self.masked)

    def comments(self) -> Iterator[Span]:
        return (Span(*match.span()) for match in _NOT_CODE.finditer(self.text) if match[0][0] == "#")

    def is_live(self, offset: int) -> bool:
        """Whether a character is code or in an ordinary string, and so not in a comment or docstring."""
        return self.masked[offset] != " "

    def follows(self, endings: str | tuple[str, ...], offset: int) -> bool:
        """Whether the code before an offset ends so, whatever space and comments lie between."""
        while offset and self.masked[offset - 1].isspace():
            offset -= 1
        return self.masked.endswith(endings, 0, offset)

    def find_word(self, word: str, start: int, end: int) -> int:
        """The next live occurrence of a whole word, or -1."""
        text = self.text
        while word and (start := text.find(word, start, end)) >= 0:
            after = start + len(word)
            inside_a_word = _is_word_character(text[start - 1 : start]) or _is_word_character(text[after : after + 1])
            if not inside_a_word and self.is_live(start):
                return start
            start = after
        return -1

    def word_offsets(self, word: str, start: int = 0, end: int | None = None) -> Iterator[int]:
        while (start := self.find_word(word, start, len(self.text) if end is None else end)) >= 0:
            yield start
            start += len(word)

    def live_matches(self, pattern: re.Pattern[str], span: Span | None = None) -> Iterator[re.Match[str]]:
        matches = pattern.finditer(self.text, *span) if span else pattern.finditer(self.text)
        return (match for match in matches if self.is_live(match.start()))

    def logical_line_start(self, offset: int) -> int:
        """The first character of the statement, or of the clause's header, that an offset is in."""
        start = self._line_starts[bisect_right(self._line_starts, offset) - 1]
        return first.start() if (first := _CODE.search(self.masked, start, offset + 1)) else start

    @cached_property
    def _line_starts(self) -> Sequence[int]:
        lines = _brackets_in(self.masked).split(b"\n")
        changes = {line: line.count(b"(") - line.count(b")") for line in set(lines)}
        are_closed = map((0).__ge__, accumulate(map(changes.__getitem__, lines)))
        ends = accumulate(map((1).__add__, map(len, self.masked.split("\n"))))
        return array("I", chain([0], compress(ends, are_closed)))

    def block_end(self, header: int) -> int:
        """At least as far as the block goes whose header starts at an offset."""
        ending = re.compile(rf"\n[ \t]{{0,{len(self.indent_at(header))}}}(?:def|class|async)\b").search(
            self.masked, header
        )
        return ending.start() if ending else len(self.masked)

    def is_in_brackets(self, offset: int) -> bool:
        return self._depth_change(self.logical_line_start(offset), offset) > 0
