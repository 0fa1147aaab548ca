"""Find statements, comments and words in Python text without parsing it, so that LibCST gets only what matters."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate, pairwise

from accel_lint.core.finding import Span

_TRIPLE = r'"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'
_SINGLE = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_STRING = f"{_TRIPLE}|{_SINGLE}"
_NOT_CODE = re.compile(r"(#[^\n]*|\\\n|" + _STRING + "|" + _STRING.replace('"', "'") + ")", re.DOTALL)
_CONTINUES = r"(?:else|elif|except|finally)\b"
_CODE = re.compile(r"\S")
_BRACKET = re.compile(r"[][(){}]")
_ROUND = bytes.maketrans(b"[{]}", b"(())")
_NO_BRACKETS = bytes(set(range(256)).difference(b"()[]{}\n"))
_MIXED_INDENT = re.compile(r"\n(?:\t+ | +\t)")
_FUNCTION = re.compile(r"([ \t]*)(?:async +)?def ")
_LONE_CONTINUATION = re.compile(r"\n[ \t]*\\\n")
_new = tuple.__new__  # a third of the time of a call to `Span`


@cache
def _line_start(indent: str, with_clauses: bool) -> re.Pattern[str]:
    return re.compile(f"\n{indent}(?=\\S)" + ("" if with_clauses else f"(?!{_CONTINUES})"))


@cache
def _line_within(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n[ \t]{{0,{indent}}}\S")


def _joined_in_brackets(code: str) -> str | None:
    """With a space for each line end within brackets; None if those do not add up. All loops here run in C."""
    brackets = code.encode("ascii", "ignore").translate(_ROUND, _NO_BRACKETS).split(b"\n")
    changes = {line: line.count(b"(") - line.count(b")") for line in set(brackets)}
    depths = [*accumulate(map(changes.__getitem__, brackets))]
    if depths.pop():
        return None
    parts = [""] * (2 * len(depths) + 1)
    parts[::2] = code.split("\n")
    parts[1::2] = map({depth: " " if depth > 0 else "\n" for depth in set(depths)}.__getitem__, depths)
    return "".join(parts)


class Outline:
    """`masked` is as long as the text. Comments and plain triple-quoted strings are spaces in it, other strings `$`.

    Its lines are Python's logical lines: a line end within brackets, or after a backslash, is a space too.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._has_nested_quotes = False
        self._latest_line = Span(0, -1)
        parts = _NOT_CODE.split(text)
        parts[1::2] = [
            " " * len(found)
            if found[0] in "#\\"
            else "$" * len(found)
            if found[0] != found[1] and "{" not in found
            else self._mask_string(before, found)
            for before, found in zip(parts[::2], parts[1::2], strict=False)
        ]
        code = "".join(parts)
        joined = _joined_in_brackets(code)
        self._is_balanced = joined is not None
        self.masked = joined or code

    def _mask_string(self, before: str, found: str) -> str:
        if before[-2:].lower().endswith(("f", "t", "fr", "tr")):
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
        return self._is_balanced and not ("\\" in self.text and _LONE_CONTINUATION.search(self.text))

    def deepest_nesting(self) -> int:
        return max(accumulate(1 if each in "([{" else -1 for each in _BRACKET.findall(self.masked)), default=0)

    def statements(self, start: int, end: int, split_clauses: bool = False) -> list[Span]:
        """The statements of the block that fills a range, each from its first character to its last."""
        first = _CODE.search(self.masked, start, end)
        if not first:
            return []
        masked, lines = self.masked, _line_start(self.indent_at(first.start()), split_clauses)
        starts = [first.start(), *map(re.Match.end, lines.finditer(masked, first.start(), end))]
        if masked.find("@", start, end) >= 0:
            starts[1:] = [at for earlier, at in pairwise(starts) if masked[earlier] != "@"]
        return [_new(Span, (at, at + len(masked[at:to].rstrip()))) for at, to in pairwise([*starts, end])]

    def indent_at(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def logical_line(self, offset: int) -> Span:
        """Without its line end. The latest is kept, as a huge one is asked about once for each word in it."""
        if not self._latest_line[0] <= offset <= self._latest_line[1]:
            end = self.masked.find("\n", offset)
            start = self.masked.rfind("\n", 0, offset) + 1
            self._latest_line = _new(Span, (start, len(self.masked) if end < 0 else end))
        return self._latest_line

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

    def word_offsets(self, word: str, start: int = 0, end: int | None = None) -> Iterator[int]:
        """The live occurrences of a whole word."""
        text, masked = self.text, self.masked
        while word and (at := text.find(word, start, end)) >= 0:
            start = at + len(word)
            before, after = text[at - 1 : at], text[start : start + 1]
            if masked[at] != " " and not (after == "_" or before == "_" or after.isalnum() or before.isalnum()):
                yield at

    def offsets_after(self, sign: str, word: str, start: int = 0, end: int | None = None) -> Iterator[int]:
        """Those of `word_offsets` that follow a sign, if one is given, or may do so in a formatted string."""
        found = self.word_offsets(word, start, end)
        return (at for at in found if self.masked[at] == "$" or self.follows(sign, at)) if sign else found

    def live_matches(self, pattern: re.Pattern[str], span: Span | None = None) -> Iterator[re.Match[str]]:
        matches = pattern.finditer(self.text, *span) if span else pattern.finditer(self.text)
        return (match for match in matches if self.is_live(match.start()))

    def logical_line_start(self, offset: int) -> int:
        """The first character of the statement, or of the clause's header, that an offset is in."""
        start = self.logical_line(offset).start
        return first.start() if (first := _CODE.search(self.masked, start, offset + 1)) else start

    def block_end(self, header: int) -> int:
        """At least as far as the block goes whose header starts at an offset."""
        ending = re.compile(rf"\n[ \t]{{0,{len(self.indent_at(header))}}}(?:def|class|async)\b").search(
            self.masked, header
        )
        return ending.start() if ending else len(self.masked)

    def outside_functions(self, pattern: re.Pattern[str]) -> Iterator[int]:
        """At least the matches in code that are in no function's body."""
        masked, at = self.masked, 0
        while match := pattern.search(masked, at):
            at = match.end()
            header = self.logical_line(max(masked.rfind("def ", 0, at), 0))
            function = _FUNCTION.match(masked, header.start) if self.is_regular and header.end < at else None
            if function:
                after = _line_within(len(function[1])).search(masked, header.end)
                if (end := after.start() if after else len(masked)) >= at:
                    at = end
                    continue
            yield match.start()

    def is_in_brackets(self, offset: int) -> bool:
        head = self.masked[self.logical_line(offset).start : offset]
        return sum(map(head.count, "([{")) > sum(map(head.count, ")]}"))
