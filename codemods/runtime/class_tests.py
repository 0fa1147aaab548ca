"""`isinstance` tests for one of CUDA's classes, which what a portable constructor makes would fail."""

from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from accel_lint.project.search import STAR_IMPORT
from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, elements

from ..toolkit.rewrite import Rewrite


class ClassTest(NamedTuple):
    model: Model
    call: cst.Call
    tested: cst.BaseExpression
    """What names CUDA's class."""


@memoized([])
def tests_for_class(model: Model, name: str) -> list[ClassTest]:
    """The project's tests for a member of `torch.cuda`, but for those that also take its base in `torch`."""
    word, found = name.rpartition(".")[2], []
    project = model.project
    borrowing = project.files_with("isinstance", word, STAR_IMPORT)
    for other in filter(None, map(model.open, sorted({*project.files_with("isinstance", "cuda", word), *borrowing}))):
        for call in other.select(cst.Call, rf"{word}\b"):
            given = argument(call, 1) if other.callee(call) == "isinstance" else None
            tested = {other.qualified_name(each) or "": each for each in elements(given) or filter(None, [given])}
            ours = (each for each in tested if each.startswith("torch.cuda.") and each.endswith(f".{word}"))
            found += [ClassTest(other, call, tested[each]) for each in ours] * (f"torch.{name}" not in tested)
    return found


def tests_reached_by(model: Model, made: cst.Call, name: str) -> list[ClassTest]:
    """Those that a new object is seen to get to. Others may guard CUDA's own code."""
    calls = (passed[0] for use in model.forward(made).uses if (passed := model.passed_to(use)))
    met = [each for each in calls if model.callee(each) == "isinstance"]
    return [each for each in tests_for_class(model, name) if each.call in met] if met else []


def respell_tests(rewrite: Rewrite, tests: Iterable[ClassTest], template: str) -> None:
    for other, _, tested in tests:
        part = rewrite.of(other)
        if (tested := part.model.same_as(other, tested)) not in part.done:
            part.done.add(tested)
            part.replace(tested, part.written(template, tested))
