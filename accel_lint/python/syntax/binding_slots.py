"""Which statements of a scope may bind a name. A look at the text, which may say yes wrongly but never no."""

import re

from accel_lint.python.syntax.layout import Body, Slot
from accel_lint.python.syntax.outline import Outline

_DECLARES = re.compile(r"import\b|def\b|class\b|case\b|as\b[][\w \t,.()*]*\Z|for\b(?:(?!\bin\b).)*\Z")
_NAMES = re.compile(r"import|def|class")
_MAY_BE_TARGET = re.compile(r"[ \t)]*(?:(?P<colon>:=?)|[],]|(?:[-+*/%@&|^]+|<<|>>)?=(?!=))")
_ASSIGNS = re.compile(r"=(?!=)(?:(?<![=!<>]=)|(?<=<<=)|(?<=>>=))")
_LONGEST_LINE = 2000  # for each word of a huge statement it would take quadratic time


def slots_that_may_bind(body: Body, word: str) -> list[Slot]:
    outline, owner, (definitions, rest) = body.outline, body.owner, body.parts
    slots = dict.fromkeys(map(body.slot, definitions.get(word, ())))
    if owner and outline.masked.find(word, owner.span.start, body.span.start) >= 0:
        slots[owner] = None
    for span in rest:
        for at in outline.word_offsets(word, *span):
            if _may_bind(outline, at, at + len(word)):
                slot = body.slot_at(at)
                while not slot.name and (inner := slot.body_at(at)):
                    slot = inner.slot_at(at)
                if not slot.name or slot.name == word:
                    slots[slot] = None
    return [*slots]


def _may_bind(outline: Outline, start: int, end: int) -> bool:
    masked = outline.masked
    if masked[start] == "$":
        return outline.text[end : end + 20].lstrip().startswith(":=")
    if masked[start - 1 : start] == ".":
        return False
    line, line_end = outline.logical_line(start)
    if masked.startswith((".", "("), end) and line_end - line <= _LONGEST_LINE:
        return bool(_NAMES.search(masked, line, start))
    if line_end - line > _LONGEST_LINE or _DECLARES.search(masked, line, start):
        return True
    if not (target := _MAY_BE_TARGET.match(masked, end)):
        return False
    if target["colon"]:
        return target["colon"] == ":=" or masked[line:start].rstrip(" \t(")[-1:] in ("", ";", ":")
    signs = (each.start() for each in _ASSIGNS.finditer(masked, end, line_end))
    return any(masked.count("(", line, at) == masked.count(")", line, at) for at in signs)
