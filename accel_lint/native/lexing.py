"""Reduce C++ text to its tokens without moving any, so that searches and offsets hold for the file itself.

This is no parser on purpose: CUDA sources are built from macros that no grammar follows, and a compiler's first
phases, which this mirrors, accept any text.
"""

import re
from collections.abc import Iterator

from accel_lint.core.finding import Span

_OPAQUE = re.compile(
    r"""//[^\n\\]*(?:\\\n?[^\n\\]*)*
      | /\*.*?(?:\*/|\Z)
      | "(?<=R")(?P<delimiter>[^\s()\\"]{0,16})\(.*?\)(?P=delimiter)"
      | "[^"\n\\]*(?:\\.[^"\n\\]*)*"
      | '(?<![0-9a-fA-F]')(?:[^'\n\\]|\\.\w*)'
      | \\[ \t]*\n""",
    re.VERBOSE | re.DOTALL,
)
_BRACKET_OR_COMMA = re.compile(r"[()\[\]{},]")
_BRACE = re.compile(r"[{}]")
_ANGLE = re.compile(r"\s*<(?![<=])")
_IN_ANGLES = re.compile(r"[<>(),;{}]")
_AFTER_PARAMETERS = re.compile(r"\)(?:\s|const\b|noexcept\b|override\b)*(?:->[^;{}()]*)?\Z")


def _blank(match: re.Match[str]) -> str:
    found = match[0]
    return f'"{" " * (len(found) - 2)}"' if found[0] == '"' else " " * len(found)


def tokens_only(text: str) -> str:
    """`text` with spaces for comments, line continuations and what is between quotes. A directive becomes one line."""
    return _OPAQUE.sub(_blank, text)


def comments(text: str) -> Iterator[Span]:
    return (Span(*match.span()) for match in _OPAQUE.finditer(text) if match[0][0] == "/")


def blanked(code: str, spans: list[Span]) -> str:
    """`code` with spaces for the spans, which are in order."""
    pieces: list[str] = []
    done = 0
    for start, end in spans:
        if end > done:
            start = max(start, done)
            pieces += code[done:start], " " * (end - start)
            done = end
    return "".join([*pieces, code[done:]])


def stripped(code: str, start: int, end: int) -> Span:
    piece = code[start:end]
    start += len(piece) - len(piece.lstrip())
    return Span(start, start + len(piece.strip()))


def bracketed(code: str, opening: int) -> tuple[list[Span], int]:
    """The comma-separated parts in the bracket at `opening`, and the offset after it. Empty if it never closes."""
    parts, depth, start = [], 0, opening + 1
    for match in _BRACKET_OR_COMMA.finditer(code, opening):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if depth == 0 or (depth == 1 and match[0] == ","):
            parts.append(stripped(code, start, match.start()))
            start = match.end()
        if depth == 0:
            return parts, start
    return [], opening + 1


def function_bodies(code: str) -> list[Span]:
    bodies, depth, start = [], 0, 0
    for brace in _BRACE.finditer(code):
        at = brace.start()
        if depth:
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                bodies.append(Span(start, at + 1))
        elif brace[0] == "{" and _AFTER_PARAMETERS.search(code, max(at - 200, 0), at):
            depth, start = 1, at
    return bodies


def is_member(code: str, name: Span) -> bool:
    return code[max(name.start - 20, 0) : name.start].rstrip().endswith((".", "->", "::"))


def template_arguments(code: str, end: int) -> tuple[list[Span], int]:
    """The arguments in angle brackets after the name that ends at `end`, and the offset after them."""
    opening = _ANGLE.match(code, end)
    if not opening:
        return [], end
    parts, depth, start = [], 1, opening.end()
    for match in _IN_ANGLES.finditer(code, start):
        if match[0] in ";{}":
            break
        depth += (match[0] in "<(") - (match[0] in ">)")
        if depth == 0 or (depth == 1 and match[0] == ","):
            parts.append(stripped(code, start, match.start()))
            start = match.end()
        if depth == 0:
            return parts, start
    return [], end


def occurrences(code: str, word: str) -> Iterator[Span]:
    """Where `word` stands as a whole identifier."""
    at = code.find(word)
    while at >= 0:
        end = at + len(word)
        if not _continues_word(code[at - 1 : at]) and not _continues_word(code[end : end + 1]):
            yield Span(at, end)
        at = code.find(word, end)


def _continues_word(character: str) -> bool:
    return character == "_" or character.isalnum()
