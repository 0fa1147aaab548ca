"""An import sorter looks on disk for the project's own modules, where one that a fix makes is not yet."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from accel_lint.engine.formatting.programs import Programs, ToolError
from accel_lint.engine.formatting.tools import Tool


def _source_roots(tool: Tool, path: str, programs: Programs) -> list[str]:
    """As the tool itself has worked them out from its settings."""
    asking = ["check", "--show-settings"] if tool.program == "ruff" else ["--show-config"]
    shown = programs.run(tool, path, b"", (*asking, *tool.options, path)).decode(errors="replace")
    if tool.program == "ruff":
        listed = re.search(r"^linter\.src = \[(.*?)\]$", shown, re.MULTILINE | re.DOTALL)
        return re.findall(r'"(.*)",', listed[1] if listed else "")
    try:
        return list(map(str, json.loads(shown)["src_paths"]))
    except (ValueError, LookupError, TypeError):
        raise ToolError("did not show its settings") from None


def knowing(tool: Tool, path: str, unwritten: Sequence[str], programs: Programs, scratch: str) -> Tool:
    """The sorter for the file at `path`, with a further source root in `scratch` that has empty stand-ins."""
    if not unwritten or not os.path.isfile(path):
        return tool
    roots = _source_roots(tool, path, programs)
    real_roots = set(map(os.path.realpath, roots))
    names = [os.path.basename(each) for each in unwritten if os.path.realpath(os.path.dirname(each)) in real_roots]
    if not names:
        return tool
    roots.append(mkdtemp(dir=scratch))
    for name in names:
        Path(roots[-1], name).touch()
    if tool.program == "ruff":
        return replace(tool, options=(*tool.options, f"--config=src={json.dumps(roots, ensure_ascii=False)}"))
    return replace(tool, options=(*tool.options, *(f"--src={root}" for root in roots)))
