"""On ROCm, do what the handler of a failed Triton import does."""

import textwrap

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import small_statements
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite


@codemod("triton-import-on-rocm")
def skip_triton_on_rocm(hazard: Hazard, model: Model) -> Fix:
    attempt: cst.Try = hazard.detail
    rewrite, tree = Rewrite(model), model.tree
    handled = [small for line in tree.body(attempt.handlers[0].body) for small in small_statements(line)]
    if attempt.finalbody:
        raise NoFixError("the `try` does more than probe for Triton")
    if any("triton" not in tree.code(each) for each in tree.descendants(attempt.body, cst.Import, cst.ImportFrom)):
        raise NoFixError("the `try` imports other packages too")
    assignments = [tree.code(each) for each in handled if isinstance(each, cst.Assign | cst.AnnAssign)]
    if attempt.handlers[0].name and any(
        tree.code(attempt.handlers[0].name.name) in each.split() for each in assignments
    ):
        raise NoFixError("the handler keeps the error")
    indent = model.outline.indent_at(tree.span(attempt).start) + layout.indent_unit(model)
    rewrite.unsafe()
    condition = rewrite.written("torch.version.hip is None", attempt)
    rewrite.guard(attempt, condition, otherwise=textwrap.indent("\n".join(assignments), indent).lstrip())
    return rewrite.finish("Skip the import on ROCm")
