"""Edit one value in a packaging file, and leave the rest of its text as it is."""

import re

from accel_lint.core.finding import Edit, Fix
from accel_lint.project.document import Document
from accel_lint.rule import Hazard, NoFixError, codemod


@codemod("cuda-torch-source")
def mark_source(hazard: Hazard, document: Document) -> Fix:
    if not hazard.detail.takes_marker:
        raise NoFixError("where macOS is to get torch from is a decision")
    text, (start, end) = document.source.text, hazard.detail.span
    line = document.source.line_at(start)
    before, marker = text[line.start : start], "marker = \"sys_platform != 'darwin'\""
    if not re.search(r"""index\s*=\s*["']$""", before):
        raise NoFixError("the entry is written in an unusual way")
    if "{" in before:
        edit = Edit(end + 1, end + 1, f", {marker}")
    else:
        edit = Edit(line.end, line.end, f"\n{before.rpartition('index')[0]}{marker}")
    return Fix("Leave macOS to the default index", (edit,), safe=False)
