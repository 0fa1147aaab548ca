"""Room to recurse through long chains, such as `a or b or ...` with hundreds of operands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_FRAMES = 12_000  # well within a main thread's stack, also on Python 3.10


@contextmanager
def room_to_recurse() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
