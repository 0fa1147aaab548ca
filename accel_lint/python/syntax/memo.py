"""Remember the analysis' answers for each module, and end definitions that go round in circles."""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from functools import wraps
from itertools import tee
from typing import Any, Concatenate, ParamSpec, TypeVar

from accel_lint.project.document import Document

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=Document)
Question = Callable[Concatenate[M, P], T]
_UNASKED: Any = object()
_NO_CYCLE = 1 << 30
_LARGEST_CYCLE_TO_REDO = 200


class _Pending:
    """The questions being answered now. An answer within a cycle depends on where the cycle was entered, so it is
    kept only until that question is done: otherwise a file's findings could depend on which files came before."""

    def __init__(self) -> None:
        self.depths: dict[Hashable, int] = {}
        self.provisional: dict[tuple[str, Hashable], tuple[Document, Any]] = {}
        self.cycle_depth = _NO_CYCLE
        """The outermost question that a cycle has come back to."""
        self.is_in_cycle = False
        """Whether the innermost question has made use of one that is not settled."""

    def close_cycle(self) -> None:
        # Going round a huge cycle again from each of its members would take quadratic time, so the first answers stand.
        if len(self.provisional) > _LARGEST_CYCLE_TO_REDO:
            for (_, key), (module, result) in self.provisional.items():
                module.memo[key] = result
        self.provisional.clear()
        self.cycle_depth, self.is_in_cycle = _NO_CYCLE, False


_pending = _Pending()


def memoized(on_cycle: Any = None) -> Callable[[Question[M, P, T]], Question[M, P, T]]:
    def decorate(answer: Question[M, P, T]) -> Question[M, P, T]:
        depths = _pending.depths

        @wraps(answer)
        def ask(module: M, /, *arguments: P.args, **keywords: P.kwargs) -> T:
            key = (answer, *arguments, *sorted(keywords.items())) if keywords else (answer, *arguments)
            result: T = module.memo.get(key, _UNASKED)
            if result is not _UNASKED:
                return result
            running, depth = (module.source.path, key), len(depths)
            if _pending.provisional and running in _pending.provisional:
                _pending.is_in_cycle = True
                return _pending.provisional[running][1]  # type: ignore[no-any-return]
            if (earlier := depths.setdefault(running, depth)) != depth:
                _pending.cycle_depth, _pending.is_in_cycle = min(_pending.cycle_depth, earlier), True
                return on_cycle  # type: ignore[no-any-return]
            asker_is_in_cycle, _pending.is_in_cycle = _pending.is_in_cycle, False
            try:
                result = answer(module, *arguments, **keywords)
                if _pending.is_in_cycle:
                    _pending.provisional[running] = module, result
                else:
                    module.memo[key] = result
                return result
            finally:
                depths.popitem()
                if _pending.cycle_depth == depth:
                    _pending.close_cycle()
                if asker_is_in_cycle:
                    _pending.is_in_cycle = True

        return ask

    return decorate


def remembered(answer: Question[M, P, T]) -> Question[M, P, T]:
    """A quicker `memoized` for the commonest questions. Nothing that they ask in turn may go round in a circle."""

    @wraps(answer)
    def ask(module: M, /, *arguments: Any) -> T:
        result: T = module.memo.get(key := (answer, *arguments), _UNASKED)
        if result is _UNASKED:
            result = module.memo[key] = answer(module, *arguments)  # type: ignore[call-arg]
        return result

    return ask  # type: ignore[return-value]


def streamed(answer: Question[M, P, Iterator[T]]) -> Question[M, P, Iterator[T]]:
    """As `remembered`, for answers that come one by one. Each is worked out when the first asker gets to it."""

    def forgotten_on_error(module: M, key: Hashable, answers: Iterator[T]) -> Iterator[T]:
        try:
            yield from answers
        except Exception:
            module.memo.pop(key, None)  # or the next asker would take those so far to be all
            raise

    @wraps(answer)
    def ask(module: M, /, *arguments: P.args, **keywords: P.kwargs) -> Iterator[T]:
        if (key := (answer, *arguments, *keywords.items())) not in module.memo:
            (module.memo[key],) = tee(forgotten_on_error(module, key, answer(module, *arguments, **keywords)), 1)
        return copy(module.memo[key])  # type: ignore[no-any-return]

    return ask
