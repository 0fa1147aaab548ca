"""Tests for CUDA that decide what kind of thing is made, and those that decide how it is read. They have to agree."""

from collections.abc import Callable, Iterable, Iterator

import libcst as cst

from accel_lint.project.packages import is_test_path
from accel_lint.python.model import Holder, Model
from accel_lint.python.syntax.nodes import integer, is_constant, last_name, shape, string

from .origins import cuda_side

_PREFIX = "module."
_Finder = Callable[[Model, cst.CSTNode], list[cst.BaseExpression]]


def _wrappers(model: Model, code: cst.CSTNode) -> list[cst.BaseExpression]:
    calls = model.select(cst.Call, "DataParallel", scope=code)
    return [each for each in calls if model.callee(each).endswith("DataParallel")]


def _unwrappings(model: Model, code: cst.CSTNode) -> list[cst.BaseExpression]:
    """A wrapper's `.module`, and the prefix that it gives to a checkpoint's keys."""
    members = (each for each in model.select(cst.Attribute, r"module\b", scope=code) if last_name(each) == "module")
    keys = (each for each in model.select(cst.SimpleString, r"module\.", scope=code) if string(each) == _PREFIX)
    cuts = filter(_cuts_off_prefix, model.select(cst.Subscript, rf"{len(_PREFIX)}[\s)]*:", scope=code))
    return [*(each for each in members if last_name(each.value) != "self"), *keys, *cuts]


def _cuts_off_prefix(part: cst.Subscript) -> bool:
    cut = part.slice[0].slice
    return len(part.slice) == 1 and type(cut) is cst.Slice and integer(cut.lower) == len(_PREFIX) and not cut.upper


def _events(model: Model, code: cst.CSTNode) -> list[cst.BaseExpression]:
    calls = model.select(cst.Call, "Event", scope=code)
    return [each for each in calls if last_name(each) == "Event" and model.callee(each).startswith("torch.")]


def _times_read(model: Model, code: cst.CSTNode) -> list[cst.BaseExpression]:
    return [each for each in model.select(cst.Call, "elapsed_time", scope=code) if last_name(each) == "elapsed_time"]


def _decides(model: Model, holder: Holder, find: _Finder) -> bool:
    one, other = (any(find(model, each) for each in model.region_of(holder, truth)) for truth in (True, False))
    return one != other


def _refuses(model: Model, holder: Holder) -> bool:
    branches = (holder.body, getattr(holder.orelse, "body", None)) if type(holder) is cst.If else ()
    return any(each and model.exit_of(each) == "refuses" for each in branches)


def _tests_deciding(model: Model, find: _Finder) -> Iterator[Holder]:
    for node in find(model, model.tree.root):
        near = (*(each for each, _ in model.tests_around(node)), *model.exits_before(node))
        tests = (each for each in near if cuda_side(model, each) is not None and not _refuses(model, each))
        yield from (each for each in tests if _decides(model, each, find) and not _asks_what_was_made(each))


def _asks_what_was_made(holder: Holder) -> bool:
    """As `timer is None`, which follows by itself."""
    test = holder.test
    return type(test) is cst.Comparison and is_constant(test.comparisons[0].comparator, "None")


def _files_beside(model: Model, word: str) -> Iterable[Model]:
    project, own = model.project, model.source.path
    paths = [each for each in project.files_with(word) if each != own and not is_test_path(project, each)]
    if Model.is_of_library(project, own):
        paths = [each for each in paths if Model.is_of_library(project, each)]
    else:
        paths = sorted({*paths} & {*model.files_of_program()})
    return (model, *filter(None, map(model.open, paths)))


def _has_fallback(model: Model, holder: Holder) -> bool:
    return bool(model.region_of(holder, not cuda_side(model, holder)))


def _only_borrows(model: Model, holder: Holder) -> bool:
    """CUDA's own work on the inner model, which the rest go without whether or not theirs is wrapped."""
    behind = model.region_of(holder, bool(cuda_side(model, holder)))
    return not _has_fallback(model, holder) and bool(model.obstacle_in(behind))


def _same_tests(model: Model, holder: Holder) -> Iterator[Holder]:
    """Of `x.is_cuda`, in the same function. Once one moves data to `x`, the rest need what CUDA got for that."""
    function = model.function_of(holder)
    if last_name(holder.test) != "is_cuda" or function is None or not model.moves_or_places([holder]):
        return
    tests: list[Holder] = [*model.select(cst.If, "is_cuda", scope=function)]
    tests += model.select(cst.IfExp, "is_cuda", scope=function)
    for each in tests:
        if each is not holder and shape(each.test) == shape(holder.test):
            gate = model.gate_at(each)
            yield from [each] if gate and not gate.refuses and not gate.obstacle else []


def tests_that_agree(model: Model, holder: Holder) -> Iterator[tuple[Model, Holder]]:
    """The others that say, as this one does, where a tensor is, whether a model is wrapped, or what a time is."""
    yield from ((model, each) for each in _same_tests(model, holder))
    if _decides(model, holder, _wrappers):
        for other in _files_beside(model, "cuda"):
            readers = _tests_deciding(other, _unwrappings)
            yield from ((other, each) for each in readers if not _only_borrows(other, each))
    elif _decides(model, holder, _unwrappings):
        for other in _files_beside(model, "DataParallel"):
            yield from ((other, each) for each in _tests_deciding(other, _wrappers))
    for one, other_half in ((_events, _times_read), (_times_read, _events)):
        if _has_fallback(model, holder) and _decides(model, holder, one) and not _decides(model, holder, other_half):
            yield from ((model, each) for each in _tests_deciding(model, other_half) if _has_fallback(model, each))
