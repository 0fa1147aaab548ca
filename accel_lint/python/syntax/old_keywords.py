"""Python does not say why code from before 3.7 has stopped parsing: `async` and `await` were names."""

import re

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Edit, Fix
from accel_lint.core.source import Source
from accel_lint.project.index import parse_whole
from accel_lint.python.syntax.outline import Outline

_KEYWORD_AS_NAME = re.compile(r"\b(?:async|await)(?=\s*[=,.:)])|(?<=\.)(?:async|await)\b")
_ARGUMENT_OF_MOVE = re.compile(r"\.\s*(?:cuda|to|type|copy_)\s*\((?:(?:[^()\n]|\([^()\n]*\))*,)?\s*(async)\s*=")


def refusal(source: Source, outline: Outline, message: str, offset: int) -> UnreadableError:
    """For a syntax error with Python's own message."""
    if not (keyword := _KEYWORD_AS_NAME.search(outline.masked, *source.line_at(offset))):
        return UnreadableError(f"syntax error: {message}", offset)
    is_argument = keyword[0] == "async" and outline.follows(("(", ","), keyword.start())
    remedy = "torch's argument is now `non_blocking`" if is_argument else "rename it"
    cause = f"syntax error: `{keyword[0]}` is a keyword since Python 3.7; {remedy}"
    return UnreadableError(cause, offset, _renaming(outline) if is_argument else None)


def _renaming(outline: Outline) -> Fix | None:
    """Only if the file then parses. It is unsafe, as torch 0.3 knows no other name."""
    edits = [Edit(*each.span(1), "non_blocking") for each in _ARGUMENT_OF_MOVE.finditer(outline.masked)]
    text = outline.text
    for start, end, content, *_ in reversed(edits):
        text = text[:start] + content + text[end:]
    return Fix("Pass `non_blocking`", tuple(edits), safe=False) if edits and parse_whole(text) else None
