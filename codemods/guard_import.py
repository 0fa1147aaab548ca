"""Let a module load without a package: a stand-in takes its place, and raises ImportError when it is used.

Kernels keep their place and indentation, so the diff is a few lines however many there are.
"""

import libcst as cst

from accel_lint import globs
from accel_lint.finding import Fix, Span
from accel_lint.python import flow, importers, reach, scopes
from accel_lint.python.module import Module
from accel_lint.python.names import imported_name, qualified
from accel_lint.python.syntax import is_constant, last_name, words
from accel_lint.python.vendor_imports import (
    Exposure,
    ImportStatement,
    imports_of_package,
    is_evaluated_on_load,
    packages_of,
)
from accel_lint.rule import Hazard, NoFixError, codemod

from . import layout
from .rewrite import Rewrite

_DECLARATIONS = ("jit", "autotune", "heuristics", "Config", "constexpr")
_STAND_IN = '''class {name}:
    """Lets this module load without {title}. Using it raises ImportError."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return {attribute}

    def __call__(self, *args, **kwargs):
        raise ImportError("This code needs {title}, which is not installed")

    __getitem__ = __call__
'''
_DECLARE = """
    def _declare(self, *args, **kwargs):
        return self if args and callable(args[0]) else self._declare
"""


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
    names = (
        name
        for each in statements
        for name in module.tree.descendants(each, cst.Name)
        if scopes.is_variable(module, name)
    )
    return [binding for name in names if (binding := scopes.binding_at(module, name))]


def _reads(module: Module, bindings: list[scopes.Binding]) -> list[cst.Name]:
    return [read for each in bindings if type(each.target) is cst.Name for read in scopes.reads(module, each.target)]


def _stand_in(
    rewrite: Rewrite, package: str, bindings: list[scopes.Binding], for_names: dict[str, str] | None = None
) -> str:
    """The class, and the assignments that bind it."""
    module = rewrite.module
    name = "_Missing" + "".join(map(str.title, words(package)))
    if next(module.outline.word_offsets(name), None) is not None:
        raise NoFixError(f"the name `{name}` is taken")
    declares = [_declaration(module, read) for read in _reads(module, bindings) if _may_run_on_load(module, read)]
    used = ", ".join(f'"{each}"' for each in _DECLARATIONS if each in declares)
    attribute = f"self._declare if name in ({used}{',' * (',' not in used)}) else self" if used else "self"
    code = _STAND_IN.format(name=name, title="Triton" if package == "triton" else package, attribute=attribute)
    values: dict[str, list[str]] = {}
    for binding in bindings:
        member = imported_name(module, binding.node).rpartition(".")[2] if type(binding.node) is cst.ImportAlias else ""
        value = f"{name}().{member}" if member in declares else f"{name}()"
        if last_name(binding.target) not in values.setdefault(value, []):
            values[value].append(last_name(binding.target))
    lines = [f"{' = '.join(targets)} = {value}" for value, targets in values.items()] if for_names is None else []
    return layout.in_file_style(module, "\n".join([code + _DECLARE * bool(used), *lines]).strip())


def _may_run_on_load(module: Module, node: cst.CSTNode, depth: int = 0) -> bool:
    """A script's own work is not part of loading it."""
    if is_evaluated_on_load(module, node):
        return not module.is_script or not module.tree.enclosing(node, cst.If)
    function = scopes.function_of(module, node)
    if type(function) is not cst.FunctionDef or depth > 4:
        return False
    calls = flow.references(module, function)
    return any(
        _may_run_on_load(module, each, depth + 1)
        and (flow.call_of(module, each) or type(module.tree.parent(each)) is cst.Decorator)
        and (
            not module.is_script
            or scopes.function_of(module, each)
            or (module.tree.enclosing(each, cst.Decorator, cst.Assign) and "onfig" in function.name.value)
            or module.tree.enclosing(each, cst.Decorator)
        )
        for each in calls
    )


def _declaration(module: Module, read: cst.Name) -> str | None:
    """The name of the declaration that a use at load makes, if any. Refuses a use that a stand-in cannot bear."""
    node: cst.BaseExpression = read
    while type(parent := module.tree.parent(node)) is cst.Attribute:
        node = parent
    member = (qualified(module, node) or "").rpartition(".")[2]
    call = flow.call_of(module, node)
    decorator = module.tree.parent(call or node)
    refusal = NoFixError(f"`{module.tree.code(node)}` is needed as the module loads")
    if (call or type(decorator) is cst.Decorator) and (
        member not in _DECLARATIONS or "triton" not in (qualified(module, node) or "")
    ):
        raise refusal
    if type(decorator) is cst.Decorator and type(kernel := module.tree.parent(decorator)) is cst.FunctionDef:
        if not all((qualified(module, each.decorator) or "").startswith("triton") for each in kernel.decorators):
            raise refusal
        uses = [use for each in scopes.reads(module, kernel.name) for use in flow.forward(module, each).uses]
    else:
        uses = flow.forward(module, call or node).uses
    if member.startswith("__") or not all(
        _only_holds(module, use) for use in uses if is_evaluated_on_load(module, use)
    ):
        raise refusal
    return member if call or type(decorator) is cst.Decorator else None


def _only_holds(module: Module, use: cst.BaseExpression) -> bool:
    """Whether a value is just stored or declared, so that any object will do."""
    parent, passed = module.tree.parent(use), flow.passed_to(module, use)
    if passed:
        return (qualified(module, passed[0].func) or "").startswith("triton") or last_name(passed[0]) in (
            "append",
            "dict",
            "partial",
        )
    if type(parent) is cst.Subscript and parent.value is use:
        return module.is_script  # a launch
    return isinstance(
        parent, cst.Annotation | cst.Element | cst.DictElement | cst.ListComp | cst.Index | cst.Decorator | cst.Lambda
    ) or (type(parent) is cst.Call and (qualified(module, use) or "").startswith("triton"))


def _wrap_imports(rewrite: Rewrite, package: str, statements: list[ImportStatement]) -> None:
    module, tree = rewrite.module, rewrite.module.tree
    lines = [layout.own_line(module, each) for each in statements]
    if any(tree.parent(line) is not tree.root for line in lines) or any(
        set(packages_of(module, each)) != {package} for each in statements
    ):
        raise NoFixError("the import stands in a block, or shares its statement with another package")
    between = tree.statement_spans(tree.root)[tree.index_of(tree.root, lines[0]) : tree.index_of(tree.root, lines[-1])]
    if not all(module.outline.masked.startswith(("import ", "from "), span.start) for span in between):
        raise NoFixError("other code runs between this package's imports")
    bindings, unit = _bound(module, statements), layout.indent_unit(module)
    imports = "\n".join(module.source.text[slice(*layout.whole_lines(module, line))] for line in lines)
    is_used = _reads(module, bindings) or any(
        importers.is_taken_from(module, last_name(each.target)) for each in bindings
    )
    handler = "\n" + layout.indented(_stand_in(rewrite, package, bindings), unit) if is_used else f"{unit}pass"
    code = f"try:\n{layout.indented(imports, unit)}\nexcept ImportError:\n{handler}"
    first = layout.whole_lines(module, lines[0])
    following = tree.statement_spans(tree.root)[tree.index_of(tree.root, lines[0]) + 1 :]
    rest = [span for span in following if span not in map(tree.span, lines)]
    is_tight = rest and "\n\n" not in module.source.text[first.end : rest[0].start]
    gap = "\n" * bool(
        first.start
        and not module.source.text[: first.start].endswith("\n\n")
        and "#" not in module.source.text[module.source.line_at(first.start - 1).start : first.start]
    )
    rewrite.change(first, lambda _: gap + code + "\n" * bool(is_tight))
    for line in lines[1:]:
        start, end = layout.whole_lines(module, line)
        rewrite.edit(start - 1, end, "")


def _complete_guard(rewrite: Rewrite, package: str, statements: list[ImportStatement]) -> None:
    """The import is in a `try`, but kernels are defined whether or not it succeeded."""
    module, tree = rewrite.module, rewrite.module.tree
    bindings = _bound(module, statements)
    exposed = [
        read
        for read in _reads(module, bindings)
        if is_evaluated_on_load(module, read) and package not in reach.proof_at(module, read).present
    ]
    exposed = [read for read in exposed if tree.enclosing(read, cst.Decorator, cst.Annotation, cst.Attribute)]
    attempt = tree.enclosing(statements[0], cst.Try)
    if not exposed:
        return
    if (
        attempt is None
        or len(attempt.handlers) != 1
        or type(attempt.handlers[0].body) is not cst.IndentedBlock
        or not all(tree.contains(attempt, each) for each in statements)
    ):
        raise NoFixError("the import's guard is not a plain `try` and `except`")
    handler = attempt.handlers[0].body
    indent = module.outline.indent_at(tree.statement_spans(handler)[0].start)
    end = layout.whole_lines(module, handler).end
    nulled = [
        last_name(each.target)
        for one in bindings
        for each in scopes.visible(module, last_name(one.target), attempt)
        if is_constant(each.value, "None")
    ]
    code = _stand_in(rewrite, package, bindings, {} if nulled else None)
    rewrite.change(Span(end, end), lambda _: "\n\n" + layout.indented(code, indent))
    # Where the name is None there are tests for that, so the kernels are guarded instead.
    for kernel in dict.fromkeys(map(tree.statement, exposed)) if nulled else ():
        if type(kernel) is not cst.FunctionDef or tree.parent(kernel) is not tree.root:
            raise NoFixError("more than kernels needs the package as the module loads")
        stand_in = code.split()[1].rstrip(":")
        rewrite.guard(kernel, f"{nulled[0]} is not None", otherwise=f"{kernel.name.value} = {stand_in}()")
