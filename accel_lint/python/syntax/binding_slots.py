"""Which statements of a scope may bind a name. A look at the text, which may say yes wrongly but never no."""

import re

from accel_lint.python.syntax.layout import Body, Slot
from accel_lint.python.syntax.outline import Outline

_BINDS_OTHERWISE = re.compile(r"\b(?:import|def|class|for|as|case|del)\b|[;:]")
_DECLARES = re.compile(r"\b(?:import|def|class)\b")
_CALL = re.compile(r"\w\(")
_IS_ASSIGNED = re.compile(r"[\s\w,.()[\]*]*?:?=(?!=)")
_LONGEST_LOOK_BACK = 2000  # for each word of a huge statement it would take quadratic time


def slots_that_may_bind(body: Body, word: str) -> list[Slot]:
    outline, owner, (definitions, rest) = body.outline, body.owner, body.parts
    slots = dict.fromkeys(map(body.slot, definitions.get(word, ())))
    if owner and outline.masked.find(word, owner.span.start, body.span.start) >= 0:
        slots[owner] = None
    for at, end in rest:
        while (at := outline.find_word(word, at, end)) >= 0:
            slot = body.slot_at(at)
            while not slot.name and (inner := slot.body_at(at)):
                slot = inner.slot_at(at)
            if slot.name == word if slot.name else slot not in slots and _may_bind(outline, slot.span.start, at, word):
                slots[slot] = None
            at = max(slot.span.end, at + 1) if slot.name else at + len(word)
    return [*slots]


def _may_bind(outline: Outline, statement: int, start: int, word: str) -> bool:
    masked, end = outline.masked, start + len(word)
    if start - statement > _LONGEST_LOOK_BACK:
        return True
    if masked[start] == "$":
        return ":=" in outline.text[end : end + 4]
    if masked[start - 1 : start] == "." or masked[end : end + 1] in (".", "(", "["):
        return bool(_DECLARES.search(masked, statement, start))
    head = masked[statement:start]
    if _BINDS_OTHERWISE.search(head) or ("=" not in head and not _CALL.search(head)):
        return True
    return bool(_IS_ASSIGNED.match(masked, end)) and (
        ":=" in masked[end : end + 4] or head.count("(") == head.count(")") or not _CALL.search(head)
    )
