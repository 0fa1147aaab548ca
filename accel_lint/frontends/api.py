"""Lint and fix from Python. Keyword arguments are settings, with `_` for `-`: `min_torch="2.9"`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from accel_lint.core.errors import AccelLintError
from accel_lint.core.finding import Finding
from accel_lint.core.source import as_bytes, as_text
from accel_lint.engine.fixing import Fixed, fix
from accel_lint.engine.narrowing import Narrowing
from accel_lint.engine.runner import Runner, errors_of, findings_of
from accel_lint.engine.workspace import Workspace
from accel_lint.project.config import Configuration
from accel_lint.project.discovery import discover

StrPath = str | os.PathLike[str]
_COMMAND_ONLY = frozenset({"batch-size", "exit-zero", "fix", "output-file", "output-format", "statistics"})


@dataclass(frozen=True)
class FixedSource:
    source: str
    applied: list[Finding]
    remaining: list[Finding]


class _Run:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        overrides = {key.replace("_", "-"): value for key, value in settings.items() if value is not None}
        config, isolated = overrides.pop("config", None), overrides.pop("isolated", False)
        if pointless := sorted(_COMMAND_ONLY.intersection(overrides)):
            raise AccelLintError(f"{pointless[0]} is a setting of the command, and has no meaning here")
        self._configuration = Configuration(overrides, config and os.fspath(config), isolated)
        self.runner = Runner(self._configuration, jobs=overrides.get("jobs", 1))

    def on_source(self, source: str, filename: StrPath) -> "_Run":
        path, self._configuration.is_one_file = os.path.abspath(filename), True
        self.workspace = Workspace({path: as_bytes(path, source)})
        self.narrowing = Narrowing(self._configuration, [path], [path], self.workspace)
        return self

    def on_paths(self, paths: StrPath | Iterable[StrPath]) -> "_Run":
        named = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        self.workspace = Workspace()
        self.narrowing = Narrowing(self._configuration, named, discover(named, self._configuration), self.workspace)
        return self

    def lint(self) -> list[Finding]:
        return self.left(Fixed(self.workspace, self.runner.check(self.narrowing.files, self.workspace)))

    def left(self, outcome: Fixed) -> list[Finding]:
        if failures := outcome.errors + errors_of(outcome.results):
            raise AccelLintError("\n".join(failures))
        if outcome.warning:
            warnings.warn(outcome.warning, stacklevel=3)
        return self.narrowing.narrow(findings_of(outcome.results), outcome.workspace)


def lint_source(source: str, filename: StrPath = "example.py", **settings: Any) -> list[Finding]:
    """The findings in `source`, taken as the content of `filename`, which decides its kind and its project."""
    return _Run(settings).on_source(source, filename).lint()


def fix_source(
    source: str, filename: StrPath = "example.py", *, unsafe_fixes: bool = False, **settings: Any
) -> FixedSource:
    """Fix `source` without touching the disk."""
    run, path = _Run(settings).on_source(source, filename), os.path.abspath(filename)
    fixed = fix(run.runner, run.narrowing.files, run.workspace, unsafe_fixes, run.narrowing.narrow_to_own_file)
    text = as_text(path, fixed.workspace.read(path)) if fixed.applied else source
    return FixedSource(text, fixed.applied, run.left(fixed))


def lint_paths(paths: StrPath | Iterable[StrPath], **settings: Any) -> list[Finding]:
    """The findings in files and folders."""
    return _Run(settings).on_paths(paths).lint()


def fix_paths(paths: StrPath | Iterable[StrPath], *, unsafe_fixes: bool = False, **settings: Any) -> list[Finding]:
    """Fix files and folders in place, and return the findings that are left."""
    run = _Run(settings).on_paths(paths)
    fixed = fix(run.runner, run.narrowing.files, run.workspace, unsafe_fixes, run.narrowing.narrow)
    fixed.write(run.runner)
    return run.left(fixed)
