"""Check many files, from the cache, in this process or in a pool."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from accel_lint.core.finding import Finding
from accel_lint.engine.checker import Checker, FileResult
from accel_lint.engine.registry import registry
from accel_lint.engine.workspace import Workspace
from accel_lint.project.config import Configuration

if TYPE_CHECKING:
    from accel_lint.engine.cache import Cache

Results = dict[str, FileResult]
Progress = Callable[[Iterator[tuple[str, FileResult]], int], Iterable[tuple[str, FileResult]]]
_FILES_WORTH_A_WORKER, _FILES_WORTH_A_TABLE = 12, 500


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Runner:
    configuration: Configuration
    jobs: int = 1
    cache: "Cache | None" = None
    progress: Progress = lambda results, total: results

    def check(self, paths: Sequence[str], workspace: Workspace, with_inputs: bool = False) -> Results:
        tasks = [(path, self.configuration.for_folder(os.path.dirname(path))) for path in paths]
        cache = None if workspace.overlay else self.cache  # it describes the disk
        results = cache.load(tasks) if cache else {}
        tasks = [task for task in tasks if task[0] not in results]
        if not tasks:
            return results
        for task in {settings.fingerprint: (settings, path) for path, settings in tasks}.values():
            registry().selected(*task)  # a bad selector stops the run here, once
        jobs = min(self.jobs, len(tasks) // _FILES_WORTH_A_WORKER)
        checker = Checker(workspace, with_inputs or cache is not None, len(tasks) >= _FILES_WORTH_A_TABLE)
        if jobs > 1:
            from accel_lint.engine.pool import check_in_pool

            checked = check_in_pool(tasks, checker, jobs)
        else:
            checked = ((path, checker.check(path, settings)) for path, settings in tasks)
        with closing(checker):
            results.update(self.progress(checked, len(tasks)))
        if cache:
            cache.store(tasks, results)
        return results


def findings_of(results: Results) -> list[Finding]:
    return [finding for path in sorted(results) for finding in results[path].findings]


def errors_of(results: Results) -> list[str]:
    return [error for path in sorted(results) if (error := results[path].error)]
