"""Changes as a patch that `git apply` takes."""

import difflib
import io
import os
import re
from collections.abc import Callable, Iterator

from accel_lint.engine.fixing import Fixed


def _quoted(name: str) -> str:
    """As git writes a name that has a quote, a backslash or a control character."""
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda special: f"\\{ord(special[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _file_diff(old_name: str | None, new_name: str, before: bytes, after: bytes) -> Iterator[bytes]:
    old = b"/dev/null" if old_name is None else os.fsencode(_quoted(f"a/{old_name}"))
    new = os.fsencode(_quoted(f"b/{new_name}"))
    lines = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, *lines, old, new):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def patch(fixed: Fixed, shown: Callable[[str], str]) -> bytes:
    lines: list[bytes] = []
    for path, after in fixed.changes().items():
        if after is None:
            continue  # a file goes only by being renamed, which is shown under its new name
        old_path = fixed.renamed_from.get(path, path)
        old, new, before = shown(old_path), shown(path), fixed.originals[old_path]
        lines.append(os.fsencode(f"diff --git {_quoted(f'a/{old}')} {_quoted(f'b/{new}')}\n"))
        if old != new:
            lines.append(os.fsencode(f"rename from {_quoted(old)}\nrename to {_quoted(new)}\n"))
        elif before is None:
            lines.append(b"new file mode 100644\n")
        lines += _file_diff(None if before is None else old, new, before or b"", after)
    return b"".join(lines)
