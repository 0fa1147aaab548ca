"""Let a module load without a package: a stand-in takes its place, and raises ImportError when it is used.

Kernels keep their place and indentation, so the diff is a few lines however many there are.
"""

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.finding import Fix
from accel_lint.python.model import Binding, Exposure, ImportStatement, Model
from accel_lint.python.syntax.nodes import is_constant, last_name
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite
from .stand_ins import StandIn, reads_of


@codemod("unguarded-triton-import", "unguarded-vendor-import")
def guard_import(hazard: Hazard, model: Model) -> Fix:
    exposure: Exposure = hazard.detail
    return guard_package(model, exposure.package)


def guard_package(model: Model, package: str) -> Fix:
    """The fix that lets a module load without `package`. It has no edits if nothing in it needs the package at load."""
    rewrite = Rewrite(model)
    statements = [each for each in model.imports_of_package(package) if not model.function_of(each)]
    if importer := model.relying_on_failure(package):
        name = globs.relative(importer, model.project.root)
        raise NoFixError(f"{name} imports this module in a `try`, and may count on the import to fail")
    if package != "triton":
        rewrite.unsafe()
    if eager := [each for each in statements if model.runs_on_load(each)]:
        stand_in = _wrap_imports(rewrite, package, eager)
    else:
        stand_in = _complete_guard(rewrite, package, statements)
    fix = rewrite.finish(f"Let the module load without `{package}`")
    return stand_in.added_to(fix) if stand_in else fix


def _bound(model: Model, statements: list[ImportStatement]) -> list[Binding]:
    if any(isinstance(statement.names, cst.ImportStar) for statement in statements):
        raise NoFixError("it cannot be told which names a `*` import binds")
    names = (name for each in statements for name in model.tree.descendants(each, cst.Name))
    found = (model.binding_at(name) for name in names if model.is_variable(name))
    return list(filter(None, found))


def _wrap_imports(rewrite: Rewrite, package: str, statements: list[ImportStatement]) -> StandIn | None:
    model, tree = rewrite.model, rewrite.model.tree
    lines = [layout.own_line(model, each) for each in statements]
    if any(tree.parent(line) is not tree.root for line in lines):
        raise NoFixError("the import stands in a block")
    if any(set(model.packages_of(each)) != {package} for each in statements):
        raise NoFixError("the import shares its statement with another package")
    first, last = (tree.index_of(tree.root, line) for line in (lines[0], lines[-1]))
    between = tree.statement_spans(tree.root)[first:last]
    if not all(model.outline.masked.startswith(("import ", "from "), span.start) for span in between):
        raise NoFixError("other code runs between this package's imports")
    bindings, unit = _bound(model, statements), layout.indent_unit(model)
    is_exported = any(model.is_taken_from(last_name(each.target)) for each in bindings)
    stand_in = StandIn(model, package, bindings) if is_exported or reads_of(model, bindings) else None
    handler = stand_in.gap + layout.indented(stand_in.with_assignments(), unit) if stand_in else f"{unit}pass"
    spans = [layout.whole_lines(model, line) for line in lines]
    imports = "\n".join(model.source.text[start:end] for start, end in spans)
    before, after = _blank_lines_around(model, lines)
    rewrite.edit(*spans[0], f"{before}try:\n{layout.indented(imports, unit)}\nexcept ImportError:\n{handler}{after}")
    for start, end in spans[1:]:
        rewrite.edit(start - 1, end, "")
    return stand_in


def _blank_lines_around(model: Model, lines: list[cst.SimpleStatementLine]) -> tuple[str, str]:
    """What it takes to set off the `try` that stands where the first of `lines` did."""
    text, tree = model.source.text, model.tree
    start, end = layout.whole_lines(model, lines[0])
    above = text[model.source.line_at(start - 1).start : start] if start else ""
    moved = list(map(tree.span, lines))
    following = next((span for span in tree.statement_spans(tree.root) if span.start > end and span not in moved), None)
    is_tight_below = following is not None and "\n\n" not in text[end : following.start]
    return "\n" * (bool(above.strip()) and "#" not in above), "\n" * is_tight_below


def _complete_guard(rewrite: Rewrite, package: str, statements: list[ImportStatement]) -> StandIn | None:
    """The import is in a `try`, but kernels are defined whether or not it succeeded."""
    model, tree = rewrite.model, rewrite.model.tree
    bindings = _bound(model, statements)
    exposed = [read for read in reads_of(model, bindings) if _is_exposed(model, read, package)]
    if not exposed:
        return None
    attempt, handler = _only_handler(model, statements)
    stand_in = StandIn(model, package, bindings)
    rebound = (each for one in bindings for each in model.visible(last_name(one.target), attempt))
    nulled = next((last_name(each.target) for each in rebound if is_constant(each.value, "None")), None)
    indent = model.outline.indent_at(tree.statement_spans(handler)[0].start)
    end = layout.whole_lines(model, handler).end
    rewrite.edit(end, end, "\n\n" + layout.indented(stand_in.code if nulled else stand_in.with_assignments(), indent))
    # Where the name is None there are tests for that, so the kernels are guarded instead.
    for kernel in dict.fromkeys(map(tree.statement, exposed)) if nulled else ():
        if type(kernel) is not cst.FunctionDef or tree.parent(kernel) is not tree.root:
            raise NoFixError("more than kernels needs the package as the module loads")
        rewrite.guard(kernel, f"{nulled} is not None", otherwise=f"{kernel.name.value} = {stand_in.instance}")
    return stand_in


def _is_exposed(model: Model, read: cst.Name, package: str) -> bool:
    if not model.is_evaluated_on_load(read) or package in model.reach(read).known:
        return False
    return model.tree.enclosing(read, cst.Decorator, cst.Annotation, cst.Attribute) is not None


def _only_handler(model: Model, statements: list[ImportStatement]) -> tuple[cst.Try, cst.IndentedBlock]:
    attempt = model.tree.enclosing(statements[0], cst.Try)
    if attempt and len(attempt.handlers) == 1 and all(model.tree.contains(attempt, each) for each in statements):
        if type(block := attempt.handlers[0].body) is cst.IndentedBlock:
            return attempt, block
    raise NoFixError("the import's guard is not a plain `try` and `except`")
