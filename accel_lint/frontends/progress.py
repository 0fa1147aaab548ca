"""A progress bar on a terminal, once a run has lasted long enough to need one."""

import time
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")
_QUIET_SECONDS = 0.7


def with_bar(items: Iterator[T], total: int) -> Iterator[T]:
    deadline, done = time.monotonic() + _QUIET_SECONDS, 0
    for item in items:
        yield item
        done += 1
        if time.monotonic() > deadline:
            break
    if done == total:
        yield from items  # lets the pool shut down
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # No refresh thread: a worker may be forked while the bar is up.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("Checking", total=total, completed=done)
        for item in items:
            bar.advance(task)
            if time.monotonic() > deadline:
                bar.refresh()
                deadline = time.monotonic() + 0.1
            yield item
