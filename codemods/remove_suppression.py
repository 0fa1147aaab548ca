"""Take unused names out of a suppression comment."""

import re

from accel_lint.core.finding import Edit, Fix
from accel_lint.engine.registry import registry
from accel_lint.project.document import Document
from accel_lint.rule import Hazard, codemod


@codemod("unused-suppression")
def remove_suppression(hazard: Hazard, document: Document) -> Fix:
    directive, unused = hazard.detail
    text, (start, end), comment = document.source.text, directive.span, directive.comment
    # Removing a misspelt name loses what its author meant to say.
    safe = bool(unused) and all(name in registry().by_name for name in unused)
    if kept := [name for name in directive.names if name not in unused]:
        names_start = text.index("[", start) + 1
        return Fix("Remove the unused names", (Edit(names_start, end - 1, ", ".join(kept)),), safe)
    rest = text[end : comment.end]
    if other := re.search(r"(?<!\S)(?:#(?!\d)|//)", rest):  # another tool's directive follows
        return Fix("Remove the suppression", (Edit(start, end + other.start(), ""),), safe)
    line = document.source.line_at(start)
    before, end = text[line.start : start], comment.end
    if not before.strip() and end == line.end:
        start, end = line.start, min(end + 1, len(text))
    elif before.strip():
        start = line.start + len(before.rstrip())
    return Fix("Remove the suppression", (Edit(start, end, ""),), safe)
