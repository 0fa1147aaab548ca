from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.conventions import machines_named_in
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name, string
from accel_lint.rule import Example, Hazard, rule

_OF_CUDA = "CUDA out of memory"


@rule(
    "ACC306",
    "cuda-error-text",
    nodes=[cst.SimpleString],
    triggers=[_OF_CUDA],
    targets=NOT_CUDA - {"cpu"},
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            def should_retry(error):
                return "CUDA out of memory" in str(error)
            """,
            """
            def should_retry(error):
                return "out of memory" in str(error)
            """,
        )
    ],
)
def cuda_error_text(node: cst.SimpleString, model: Model) -> Iterator[Hazard]:
    """An out-of-memory error that is recognised by CUDA's wording.

    Other accelerators put their own name in the message, so the retry or the smaller batch never comes. A backend
    that the same function looks for too is left out, and so are all if it looks for the plain words or catches
    `OutOfMemoryError`. A message that is only raised or shown is not reported.
    """
    if not (string(node) or "").startswith(_OF_CUDA) or not _is_looked_for(model, node):
        return
    said = model.public_names(model.function_of(node) or model.tree.statement(node))
    prefixes = [each.lower().partition("out of memory")[0] for each in said if "out of memory" in each.lower()]
    if all(map(str.strip, prefixes)) and "OutOfMemoryError" not in said:
        targets = model.broken_on(node) - machines_named_in(*prefixes) - {"cpu"}
        yield Hazard(node, 'Other accelerators word this error with their own name; look for "out of memory"', targets)


def _through_loop(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: a list stands for its items, and a loop's variable for the list."""
    parent = model.tree.parent(node)
    if type(parent) is cst.Element and isinstance(whole := model.tree.parent(parent), cst.BaseExpression):
        return whole
    if isinstance(parent, cst.For | cst.CompFor) and parent.iter is node and type(parent.target) is cst.Name:
        return next(iter(model.reads(parent.target)), None)
    return None


def _is_looked_for(model: Model, text: cst.SimpleString) -> bool:
    for use in model.forward(text, _through_loop).uses:
        parent, passed = model.tree.parent(use), model.passed_to(use)
        if type(parent) is cst.Comparison and isinstance(parent.comparisons[0].operator, cst.In | cst.NotIn):
            return True
        if passed and last_name(passed[0]) in ("startswith", "find", "search", "match"):
            return True
    return False
