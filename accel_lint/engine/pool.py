"""Check files in worker processes. Unlike the standard pools, this one can tell which file killed a worker."""

import gc
import multiprocessing
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from accel_lint.engine.checker import Checker, FileResult, Task

_CHUNK = 8


def _serve(tasks: Sequence[Task], checker: Checker, connection: Connection, parent_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    parent_end.close()  # or this worker would outlive a parent that is killed
    gc.freeze()
    gc.disable()  # the checker collects
    with suppress(EOFError, ConnectionError):
        while True:
            for index in connection.recv():
                connection.send(checker.check(*tasks[index]))


class _Worker:
    def __init__(self, tasks: Sequence[Task], checker: Checker) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        arguments = (tasks, checker, theirs, self.connection)
        self.process = multiprocessing.Process(target=_serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        self.assigned: deque[int] = deque()

    def top_up(self, waiting: deque[int], from_end: bool) -> None:
        if waiting and len(self.assigned) <= 1:
            chunk = [
                (waiting.pop if from_end else waiting.popleft)() for _ in range(min(_CHUNK, 1 + len(waiting) // _CHUNK))
            ]
            self.assigned += chunk
            with suppress(ConnectionError):  # a death shows when its answer is read
                self.connection.send(chunk)

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def check_in_pool(tasks: Sequence[Task], checker: Checker, jobs: int) -> Iterator[tuple[str, FileResult]]:
    waiting = deque(range(len(tasks)))
    workers: list[_Worker] = []
    try:
        while waiting or any(worker.assigned for worker in workers):
            while waiting and len(workers) < jobs:
                workers.append(_Worker(tasks, checker))
            # Files that lie together consult the same modules, so workers start from opposite ends.
            for index, worker in enumerate(workers):
                worker.top_up(waiting, from_end=index % 2 == 1)
            ready = wait([worker.connection for worker in workers if worker.assigned])
            for worker in [worker for worker in workers if worker.connection in ready]:
                path = tasks[worker.assigned.popleft()][0]
                try:
                    result: FileResult = worker.connection.recv()
                    result.inputs = result.inputs.interned()
                    yield path, result
                except (EOFError, ConnectionError):
                    worker.process.join(1)
                    worker.stop()
                    workers.remove(worker)
                    waiting.extendleft(worker.assigned)
                    yield path, FileResult(error=f"a worker died (status {worker.process.exitcode}) on {path}")
    finally:
        for worker in workers:
            worker.stop()
