"""Lint and fix from Python. Keyword arguments are settings, with `_` for `-`: `min_torch="2.9"`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from accel_lint.config import Configuration
from accel_lint.discovery import discover
from accel_lint.errors import AccelLintError
from accel_lint.finding import Finding
from accel_lint.fixing import fix, only_in_own_file
from accel_lint.runner import Results, Runner, errors_of, findings_of
from accel_lint.workspace import Workspace

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class FixedSource:
    source: str
    applied: list[Finding]
    remaining: list[Finding]


def _runner(settings: Mapping[str, Any]) -> Runner:
    overrides = {key.replace("_", "-"): value for key, value in settings.items()}
    config, isolated = overrides.pop("config", None), overrides.pop("isolated", False)
    configuration = Configuration(overrides, config and os.fspath(config), isolated)
    return Runner(configuration, jobs=overrides.get("jobs", 1))


def _checked(results: Results, errors: Iterable[str] = ()) -> list[Finding]:
    if failures := [*errors, *errors_of(results)]:
        raise AccelLintError("\n".join(failures))
    return findings_of(results)


def _discover(paths: StrPath | Iterable[StrPath], runner: Runner) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return discover([os.fspath(path) for path in listed], runner.configuration)


def lint_source(source: str, filename: StrPath = "example.py", **settings: Any) -> list[Finding]:
    """The findings in `source`, taken as the content of `filename`, which decides its kind and its project."""
    path = os.path.abspath(filename)
    return _checked(_runner(settings).check([path], Workspace({path: source.encode()})))


def fix_source(
    source: str, filename: StrPath = "example.py", *, unsafe_fixes: bool = False, **settings: Any
) -> FixedSource:
    """Fix `source` without touching the disk."""
    path = os.path.abspath(filename)
    fixed = fix(_runner(settings), [path], Workspace({path: source.encode()}), unsafe_fixes, only_in_own_file)
    return FixedSource(fixed.workspace.read(path).decode(), fixed.applied, _checked(fixed.results, fixed.errors))


def lint_paths(paths: StrPath | Iterable[StrPath], **settings: Any) -> list[Finding]:
    """The findings in files and folders."""
    runner = _runner(settings)
    return _checked(runner.check(_discover(paths, runner), Workspace()))


def fix_paths(paths: StrPath | Iterable[StrPath], *, unsafe_fixes: bool = False, **settings: Any) -> list[Finding]:
    """Fix files and folders in place, and return the findings that are left."""
    runner = _runner(settings)
    fixed = fix(runner, _discover(paths, runner), Workspace(), unsafe_fixes)
    fixed.write()
    return _checked(fixed.results, fixed.errors)
