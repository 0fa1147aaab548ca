"""Let a module load without a package: a stand-in takes its place, and raises ImportError when it is used.

Kernels keep their place and indentation, so the diff is a few lines however many there are.
"""

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.finding import Fix
from accel_lint.python.devices import importers
from accel_lint.python.devices.vendor_imports import (
    Exposure,
    ImportStatement,
    imports_of_package,
    is_evaluated_on_load,
    packages_of,
)
from accel_lint.python.guards import reach
from accel_lint.python.semantic import scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, last_name
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite
from . import stand_ins


@codemod("unguarded-triton-import", "unguarded-vendor-import")
def guard_import(hazard: Hazard, module: Module) -> Fix:
    exposure: Exposure = hazard.detail
    return guard_package(module, exposure.package)


def guard_package(module: Module, package: str) -> Fix:
    """The fix that lets `module` load without `package`. It has no edits if nothing in it needs the package at load."""
    rewrite = Rewrite(module)
    statements = [each for each in imports_of_package(module, package) if not scopes.function_of(module, each)]
    if importer := importers.relying_on_failure(module, package):
        name = globs.relative(importer, module.project.root)
        raise NoFixError(f"{name} imports this module in a `try`, and may count on the import to fail")
    if package != "triton":
        rewrite.unsafe()
    if eager := [each for each in statements if importers.runs_on_load(module, each)]:
        _wrap_imports(rewrite, package, eager)
    elif statements:
        _complete_guard(rewrite, package, statements)
    return rewrite.finish(f"Let the module load without `{package}`")


def _bound(module: Module, statements: list[ImportStatement]) -> list[scopes.Binding]:
    if any(isinstance(statement.names, cst.ImportStar) for statement in statements):
        raise NoFixError("it cannot be told which names a `*` import binds")
    names = (name for each in statements for name in module.tree.descendants(each, cst.Name))
    found = (scopes.binding_at(module, name) for name in names if scopes.is_variable(module, name))
    return list(filter(None, found))


def _wrap_imports(rewrite: Rewrite, package: str, statements: list[ImportStatement]) -> None:
    module, tree = rewrite.module, rewrite.module.tree
    lines = [layout.own_line(module, each) for each in statements]
    if any(tree.parent(line) is not tree.root for line in lines):
        raise NoFixError("the import stands in a block")
    if any(set(packages_of(module, each)) != {package} for each in statements):
        raise NoFixError("the import shares its statement with another package")
    first, last = (tree.index_of(tree.root, line) for line in (lines[0], lines[-1]))
    between = tree.statement_spans(tree.root)[first:last]
    if not all(module.outline.masked.startswith(("import ", "from "), span.start) for span in between):
        raise NoFixError("other code runs between this package's imports")
    bindings, unit = _bound(module, statements), layout.indent_unit(module)
    is_exported = any(importers.is_taken_from(module, last_name(each.target)) for each in bindings)
    if is_exported or stand_ins.reads_of(module, bindings):
        handler = "\n" + layout.indented(stand_ins.StandIn(module, package, bindings).with_assignments(), unit)
    else:
        handler = f"{unit}pass"
    spans = [layout.whole_lines(module, line) for line in lines]
    imports = "\n".join(module.source.text[start:end] for start, end in spans)
    before, after = _blank_lines_around(module, lines)
    rewrite.edit(*spans[0], f"{before}try:\n{layout.indented(imports, unit)}\nexcept ImportError:\n{handler}{after}")
    for start, end in spans[1:]:
        rewrite.edit(start - 1, end, "")


def _blank_lines_around(module: Module, lines: list[cst.SimpleStatementLine]) -> tuple[str, str]:
    """What it takes to set off the `try` that stands where the first of `lines` did."""
    text, tree = module.source.text, module.tree
    start, end = layout.whole_lines(module, lines[0])
    above = text[module.source.line_at(start - 1).start : start] if start else ""
    moved = list(map(tree.span, lines))
    following = next((span for span in tree.statement_spans(tree.root) if span.start > end and span not in moved), None)
    is_tight_below = following is not None and "\n\n" not in text[end : following.start]
    return "\n" * (bool(above.strip()) and "#" not in above), "\n" * is_tight_below


def _complete_guard(rewrite: Rewrite, package: str, statements: list[ImportStatement]) -> None:
    """The import is in a `try`, but kernels are defined whether or not it succeeded."""
    module, tree = rewrite.module, rewrite.module.tree
    bindings = _bound(module, statements)
    exposed = [read for read in stand_ins.reads_of(module, bindings) if _is_exposed(module, read, package)]
    if not exposed:
        return
    attempt, handler = _only_handler(module, statements)
    stand_in = stand_ins.StandIn(module, package, bindings)
    rebound = (each for one in bindings for each in scopes.visible(module, last_name(one.target), attempt))
    nulled = next((last_name(each.target) for each in rebound if is_constant(each.value, "None")), None)
    indent = module.outline.indent_at(tree.statement_spans(handler)[0].start)
    end = layout.whole_lines(module, handler).end
    rewrite.edit(end, end, "\n\n" + layout.indented(stand_in.code if nulled else stand_in.with_assignments(), indent))
    if not nulled:
        return
    # Where the name is None there are tests for that, so the kernels are guarded instead.
    for kernel in dict.fromkeys(map(tree.statement, exposed)):
        if type(kernel) is not cst.FunctionDef or tree.parent(kernel) is not tree.root:
            raise NoFixError("more than kernels needs the package as the module loads")
        rewrite.guard(kernel, f"{nulled} is not None", otherwise=f"{kernel.name.value} = {stand_in.name}()")


def _is_exposed(module: Module, read: cst.Name, package: str) -> bool:
    if not is_evaluated_on_load(module, read) or package in reach.proof_at(module, read).present:
        return False
    return module.tree.enclosing(read, cst.Decorator, cst.Annotation, cst.Attribute) is not None


def _only_handler(module: Module, statements: list[ImportStatement]) -> tuple[cst.Try, cst.IndentedBlock]:
    attempt = module.tree.enclosing(statements[0], cst.Try)
    if attempt and len(attempt.handlers) == 1 and all(module.tree.contains(attempt, each) for each in statements):
        if type(block := attempt.handlers[0].body) is cst.IndentedBlock:
            return attempt, block
    raise NoFixError("the import's guard is not a plain `try` and `except`")
