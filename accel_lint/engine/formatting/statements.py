"""Take from a formatter's output only the statements that a fix touched."""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from accel_lint.core.finding import Edit

_LAYOUT = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)


class _Statement(NamedTuple):
    """A logical line: a simple statement, or the header of a block."""

    start: int
    end: int
    """Rows from 0; the end is exclusive."""
    words: tuple[str, ...]
    """Its indentation and names, which formatting keeps."""


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()


def _statements(text: str) -> Iterator[_Statement]:
    tokens: list[tokenize.TokenInfo] = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NEWLINE and tokens:
            row, column = tokens[0].start
            names = (each.string for each in tokens if each.type == tokenize.NAME)
            yield _Statement(row - 1, token.start[0], (tokens[0].line[:column], *names))
            tokens = []
        elif token.type not in _LAYOUT:
            tokens.append(token)


def _meaning(text: str) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.dump(ast.parse(text))


def line_edits(old: str, new: str) -> list[Edit]:
    before, after = _lines(old), _lines(new)
    steps = SequenceMatcher(None, before, after).get_opcodes()
    return [
        Edit(sum(map(len, before[:start])), sum(map(len, before[:end])), "".join(after[first:last]))
        for step, start, end, first, last in steps
        if step != "equal"
    ]


def touched_only(before: str, formatted_before: str, fixed: str, formatted: str) -> str:
    """`fixed`, with the layout that `formatted` gives its changed statements.

    A statement stays as it is if the formatter objects to a line of it that the fix did not write.
    """
    lines, wanted = _lines(fixed), _lines(formatted)
    blocks = SequenceMatcher(None, _lines(before), lines, autojunk=False).get_matching_blocks()
    untouched = {row for block in blocks for row in range(block.b, block.b + block.size)}
    objected_to = set(_lines(before)) - set(_lines(formatted_before))
    try:
        ours, theirs = list(_statements(fixed)), list(_statements(formatted))
        pairs = SequenceMatcher(None, [each.words for each in ours], [each.words for each in theirs], autojunk=False)
        for block in reversed(pairs.get_matching_blocks()):
            for index in reversed(range(block.size)):
                old, new = ours[block.a + index], theirs[block.b + index]
                kept = [lines[row] for row in range(old.start, old.end) if row in untouched]
                if len(kept) < old.end - old.start and objected_to.isdisjoint(kept):
                    lines[old.start : old.end] = wanted[new.start : new.end]
        result = "".join(lines)
        return result if _meaning(result) == _meaning(fixed) else fixed
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return fixed  # a notebook's magics, or syntax newer than the running Python
