"""Set the variable for the CPU fallback before anything imports torch."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite


@codemod("fallback-set-too-late")
def fallback_first(hazard: Hazard, model: Model) -> Fix:
    setter: cst.CSTNode = hazard.detail
    line = layout.line_of(model, (model.tree.parent(setter) or setter) if type(setter) is cst.Call else setter)
    loading = model.imports_of_torch()
    if line is None or model.tree.parent(line) is not model.tree.root or model.source.is_notebook:
        raise NoFixError("it does not stand by itself at the top level of a module")
    first = model.tree.nodes_at([model.source.offset(loading[0].row, 1)], (cst.SimpleStatementLine,)) if loading else []
    if not first or model.tree.parent(first[0]) is not model.tree.root or model.is_imported_after_torch():
        raise NoFixError("it belongs at the top of the program that imports torch first")
    place = layout.whole_lines(model, first[0]).start
    if place > model.span(line).start:
        raise NoFixError("it belongs at the top of the program that imports torch first")
    variables = {each for each in model.tree.descendants(line, cst.Name) if model.is_variable(each)}
    bindings = [each for name in variables for each in model.reaching(name)]
    if len(variables) != 1 or not all(type(each.node) is cst.ImportAlias for each in bindings):
        raise NoFixError("its value is worked out later")
    if not all(model.span(each.node).start < place for each in bindings):
        raise NoFixError("`os` is imported after torch")
    rewrite, text = Rewrite(model), model.source.text
    start, end = layout.whole_lines(model, line)
    start = _with_comments_above(text, start)
    place = _with_comments_above(text, place) if text[: _with_comments_above(text, place)].strip() else place
    rewrite.edit(place, place, "\n" * (not text[:place].endswith("\n\n")) + f"{text[start:end]}\n\n")
    stands_apart = text[:start].endswith("\n\n") and text[end + 1 : end + 2] in ("\n", "")
    rewrite.edit(start - stands_apart, min(end + 1, len(text)), "")
    return rewrite.finish("Set it before torch is imported")


def _with_comments_above(text: str, start: int) -> int:
    while start and text.startswith("#", above := text.rfind("\n", 0, start - 1) + 1):
        start = above
    return start
