"""Turn findings into text. Each format is a module with `render(report) -> str`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from accel_lint.core import globs
from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Finding, Position
from accel_lint.core.source import Source
from accel_lint.core.targets import Release
from accel_lint.engine.causes import merged
from accel_lint.engine.only import Only
from accel_lint.engine.runner import Runner
from accel_lint.engine.workspace import Workspace


def _within(path: str, folder: str) -> str | None:
    return globs.relative(path, folder) if path.startswith(os.path.join(folder, "")) else None


def name_in(folder: str, path: str) -> str:
    """With links resolved: git and CI services know a file by its own name only."""
    return _within(os.path.realpath(path), os.path.realpath(folder)) or _within(path, folder) or path


def _top(folder: str) -> str | None:
    if os.path.exists(os.path.join(folder, ".git")):
        return folder
    return None if os.path.dirname(folder) == folder else _top(os.path.dirname(folder))


class Run(NamedTuple):
    """What a run was asked, for a report that tells what was left out and how to fix a part of the rest."""

    runner: Runner
    paths: Sequence[str]
    """As the user wrote them; none for standard input."""
    files: Sequence[str]
    options: Mapping[str, Any]
    """The command line's, by their names."""
    only: Only


@dataclass
class Report:
    findings: list[Finding]
    """Given one for each place, it keeps one for each cause."""
    workspace: Workspace
    """The files as the findings saw them."""
    unsafe_fixes: bool = False
    colour: bool = False
    first_path: str = "."
    """What the user named first. It tells which repository the report is about."""
    files_checked: int = 0
    targets: frozenset[str] = frozenset()
    known: int = 0
    """How many findings a baseline hid."""
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What a format has to say about its own output."""
    is_port: bool = False
    is_narrowed: bool = False
    """Whether rules or lines were left out."""
    raised: Mapping[str, Release] = field(default_factory=dict)
    """Where a port has raised the declared torch, and to what."""
    stuck: list[str] = field(default_factory=list)
    """Where it could not."""
    dead_ends: list[str] = field(default_factory=list)
    """The files with deliberate code that stops a target: any for the hook, and the CPU for a port."""
    run: Run | None = None
    _cwd: str = field(default_factory=os.getcwd)
    _latest: Source | None = None

    def __post_init__(self) -> None:
        self.findings = merged(self.findings)

    def shown(self, path: str) -> str:
        """Relative to the working directory, if it is inside."""
        return _within(path, self._cwd) or path

    @cached_property
    def repository(self) -> str:
        """The top of the working directory's repository, unless the checked files are elsewhere."""
        first = os.path.abspath(self.first_path)
        here, there = _top(self._cwd), first if os.path.isdir(first) else os.path.dirname(first)
        if here and _within(os.path.join(there, ""), here) is not None:
            return here
        return _top(there) or (there if _within(there, self._cwd) is None else self._cwd)

    def in_repository(self, path: str) -> str:
        """CI services want paths from the top of the repository, wherever the command ran."""
        return name_in(self.repository, path)

    def patch_folder(self, paths: Sequence[str]) -> str:
        """Where the names in a patch start. git takes them from the top of the repository, wherever it runs."""
        here = _top(self._cwd) or self._cwd
        if all(_within(os.path.realpath(path), here) for path in paths):
            return here
        folder = os.path.commonpath([os.path.dirname(os.path.realpath(path)) for path in paths])
        return _top(folder) or folder

    def range_in_file(self, finding: Finding) -> tuple[Position, Position]:
        if finding.location.cell and (source := self.source(finding.path)):
            return source.position_in_file(finding.span.start), source.position_in_file(finding.span.end)
        return finding.location, finding.end_location

    def source(self, path: str) -> Source | None:
        """None for an unreadable file. Findings come sorted by path, so only the latest is kept."""
        if self._latest is None or self._latest.path != path:
            try:
                self._latest = self.workspace.source(path)
            except UnreadableError:
                return None
        return self._latest

    def is_fixable(self, finding: Finding) -> bool:
        return any(each.fix and (each.fix.safe or self.unsafe_fixes or self.is_port) for each in finding.places)


def render(output_format: str, report: Report) -> str:
    text: str = import_module(f"{__name__}.{output_format}").render(report)
    return text
