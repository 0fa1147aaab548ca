"""Say which torch the fixes were chosen for, and where that version comes from."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from accel_lint.core.finding import Finding
from accel_lint.core.targets import DEFAULT_TORCH, Release, release_text
from accel_lint.engine.checker import Checker
from accel_lint.engine.workspace import Workspace
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import printable
from accel_lint.project.config import Configuration

_FILES_NAMED = 3


def torch_taken(
    report: Report, applied: Sequence[Finding], before: Workspace, configuration: Configuration
) -> Iterator[str]:
    """For the files in which a fix was made or held back. `before` has them as they were, since a port raises torch."""
    paths = {each.path for each in applied} | {each.path for each in report.findings if each.needs_torch}
    if not paths:
        return
    from accel_lint.project.declared import declared_torch_of  # `packaging` is slow to import
    from accel_lint.project.raising import tightest_limit

    sources: dict[Release, set[str]] = defaultdict(set)
    checker, is_assumed, held = Checker(before), False, dict[Release, str]()
    for path in sorted(paths):
        settings = configuration.for_folder(os.path.dirname(path))
        if settings.min_torch:
            sources[settings.min_torch].add("min-torch")
        elif declared := declared_torch_of(project := checker.project_of(path, settings), path):
            sources[declared.release].add(report.shown(declared.path))
            limit = tightest_limit(project, path) if settings.port else None
            if limit and limit.path not in report.raised and max(declared.release, limit.release) < GENERIC_TORCH:
                held.setdefault(declared.release, report.shown(limit.path))
        else:
            is_assumed = True
    for release, names in sorted(sources.items()):
        more = f" and {len(names) - _FILES_NAMED} more" * (len(names) > _FILES_NAMED)
        named = ", ".join(sorted(names)[:_FILES_NAMED]) + more
        yield printable(f"Took torch {release_text(release)} as the oldest, from {named}.")
        if release in held:
            cause = printable(f"What {held[release]} installs keeps that from being raised")
            yield f"{cause}, so the fixes keep to it. Other backends need a newer torch."
    if is_assumed:
        where = " for the other files" * bool(sources)
        yield f"Took torch {release_text(DEFAULT_TORCH)} as the oldest{where}: none is declared. See --min-torch."
