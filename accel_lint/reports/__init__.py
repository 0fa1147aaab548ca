"""Turn findings into text. Each format is a module with `render(report) -> str`."""

import os
from dataclasses import dataclass, field
from importlib import import_module

from accel_lint import globs
from accel_lint.errors import UnreadableError
from accel_lint.finding import Finding
from accel_lint.source import Source
from accel_lint.workspace import Workspace


@dataclass
class Report:
    findings: list[Finding]
    workspace: Workspace
    """The files as the findings saw them."""
    unsafe_fixes: bool = False
    colour: bool = False
    _cwd: str = field(default_factory=os.getcwd)
    _latest: Source | None = None

    def shown(self, path: str) -> str:
        """Relative to the working directory, if it is inside."""
        return globs.relative(path, self._cwd) if path.startswith(os.path.join(self._cwd, "")) else path

    def source(self, path: str) -> Source | None:
        """None for an unreadable file. Findings come sorted by path, so only the latest is kept."""
        if self._latest is None or self._latest.path != path:
            try:
                self._latest = self.workspace.source(path)
            except UnreadableError:
                return None
        return self._latest

    def is_fixable(self, finding: Finding) -> bool:
        return finding.fix is not None and (finding.fix.safe or self.unsafe_fixes)


def render(output_format: str, report: Report) -> str:
    text: str = import_module(f"{__name__}.{output_format}").render(report)
    return text
