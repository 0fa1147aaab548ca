"""Check files in worker processes. Unlike the standard pools, this one can tell which file killed a worker."""

import gc
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from accel_lint.engine.checker import Checker, FileResult, Task

T = TypeVar("T")
_CHUNK = 8
_MOST_PARTS = 4  # joining more tables costs what it saves


def _start(work: Callable[[Connection], None], connection: Connection, parent_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    parent_end.close()  # or this worker would outlive a parent that is killed
    gc.freeze()
    gc.disable()  # the checker collects
    with suppress(EOFError, ConnectionError):
        work(connection)


class _Process:
    def __init__(self, work: Callable[[Connection], None]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=_start, args=(work, theirs, self.connection), daemon=True)
        self.process.start()
        theirs.close()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def _answer(compute: Callable[[], object], connection: Connection) -> None:
    connection.send(compute())


def share_out(parts: list[Callable[[], T]]) -> list[T]:
    """This process takes the first part, and that of any other which dies."""
    with ExitStack() as stack:
        others = [stack.enter_context(closing(_Process(partial(_answer, each)))) for each in parts[1:]]
        results = [parts[0]()]
        for other, part in zip(others, parts[1:], strict=True):
            try:
                results.append(other.connection.recv())
            except (EOFError, OSError):
                results.append(part())
        return results


def _serve(tasks: Sequence[Task], checker: Checker, connection: Connection) -> None:
    while True:
        connection.send([checker.check(*tasks[index]) for index in connection.recv()])


class _Worker(_Process):
    def __init__(self, tasks: Sequence[Task], checker: Checker) -> None:
        super().__init__(partial(_serve, tasks, checker))
        self.assigned: deque[list[int]] = deque()

    def top_up(self, waiting: deque[int], suspects: list[int], from_end: bool) -> None:
        """It has a chunk in hand and one to come. A suspect goes alone, so that a second death can be blamed."""
        while (waiting or suspects) and len(self.assigned) < 2:
            take, size = waiting.pop if from_end else waiting.popleft, min(_CHUNK, 1 + len(waiting) // _CHUNK)
            self.assigned.append([suspects.pop()] if suspects else [take() for _ in range(size)])
            with suppress(ConnectionError):  # a death shows when its answer is read
                self.connection.send(self.assigned[-1])


def check_in_pool(tasks: Sequence[Task], checker: Checker, jobs: int) -> Iterator[tuple[str, FileResult]]:
    if search := checker.search_to_share(tasks):
        search.list_words(min(jobs, _MOST_PARTS), share_out)
    waiting = deque(range(len(tasks)))
    suspects: list[int] = []
    workers: list[_Worker] = []
    try:
        while waiting or suspects or any(worker.assigned for worker in workers):
            while (waiting or suspects) and len(workers) < jobs:
                workers.append(_Worker(tasks, checker))
            # Files that lie together consult the same modules, so workers start from opposite ends.
            for index, worker in enumerate(workers):
                worker.top_up(waiting, suspects, from_end=index % 2 == 1)
            ready = wait([worker.connection for worker in workers if worker.assigned])
            for worker in [worker for worker in workers if worker.connection in ready]:
                chunk = worker.assigned.popleft()
                try:
                    results: list[FileResult] = worker.connection.recv()
                except (EOFError, OSError):
                    worker.process.join(1)
                    worker.close()
                    workers.remove(worker)
                    waiting.extendleft(index for later in worker.assigned for index in later)
                    if len(chunk) > 1:
                        suspects += chunk
                        continue
                    error = f"a worker died (status {worker.process.exitcode}) on {tasks[chunk[0]][0]}"
                    results = [FileResult(error=error)]
                for index, result in zip(chunk, results, strict=True):
                    result.inputs = result.inputs.interned()
                    yield tasks[index][0], result
    finally:
        for worker in workers:
            worker.close()
