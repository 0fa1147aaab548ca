"""Make names available to new code: reuse an import, add one, or add a small function. No user's name is captured."""

import ast
import os
import re
import sys
from functools import cache
from importlib.resources import files
from itertools import count
from typing import Any, NamedTuple

import libcst as cst
import tomli

from accel_lint.core.finding import Edit
from accel_lint.core.lexing import PYTHON_DEFINITION_STARTS
from accel_lint.core.targets import Release, release
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import locate
from accel_lint.python.semantic.names import imported_name
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import NoFixError

from .layout import in_file_style

_IMPORT = re.compile(r"(?:from (\S+) )?import (\S+)(?: as (\w+))?")
_MAY_NEED_FUNCTION = re.compile(r"cuda|nccl|device|\.to\(|accelerator|RANK|[xnh]pu\b|mps\b", re.I)
# The order of insertions at one place. Imports take one rank for each of isort's groups.
_NAME_RANK, _IMPORT_RANK, _GAP_RANK, _FUNCTION_RANK, _SPACING_RANK = 1, 2, 5, 6, 7


class Name(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()
    """What has to be added to the file if `text` is used."""
    since: Release | None = None


@cache
def functions() -> dict[str, Any]:
    return tomli.loads((files(__package__) / "data" / "functions.toml").read_text(encoding="utf-8"))


def bound_by(statement: str) -> str:
    match = _IMPORT.fullmatch(statement)
    assert match, statement
    return match[3] or match[2].partition(".")[0]


def _is_taken(module: Module, word: str) -> bool:
    """Whether a new global of this name could clash with, or be hidden by, one of the file's own."""
    return any(scopes.is_variable(module, name) for name in module.tree.names(word, module.tree.root))


def unused_name(module: Module, wanted: str) -> str:
    candidates = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
    return next(each for each in candidates if not _is_taken(module, each))


def _is_usable(module: Module, binding: scopes.Binding, at: cst.CSTNode) -> bool:
    """Whether an import has run by the time `at` does."""
    condition = module.tree.enclosing(binding.node, cst.If)
    if condition and not module.tree.contains(condition, at):
        # As under `if is_torch_available():`. A statement that uses the name already needs the import.
        statement = module.tree.statement(at)
        names = module.tree.descendants(statement, cst.Name) if type(statement) is cst.SimpleStatementLine else []
        return any(each.value == last_name(binding.target) and scopes.is_variable(module, each) for each in names)
    runs_later = scopes.function_of(module, at) is not scopes.function_of(module, binding.node)
    return runs_later or module.tree.span(binding.node) < module.tree.span(at)


def visible_alias(module: Module, qualified: str, at: cst.CSTNode) -> str | None:
    """A name that means `qualified` at `at`."""
    last = qualified.rpartition(".")[2]
    for word in dict.fromkeys([last, *re.findall(rf"{last} as (\w+)", module.outline.masked)]):
        found = scopes.visible(module, word, at)
        aliases = [each for each in found if type(each.node) is cst.ImportAlias]
        is_only_imported = all(each in aliases or module.tree.code(each.value or each.node) == "None" for each in found)
        if aliases and is_only_imported and any(_is_usable(module, each, at) for each in aliases):
            if all(_is_same(imported_name(module, each.node), qualified) for each in aliases):  # type: ignore[arg-type]
                return word
    return None


def _is_same(imported: str, wanted: str) -> bool:
    is_relative = imported.startswith(".") or wanted.startswith(".")
    return imported == wanted or (is_relative and wanted.lstrip(".").endswith(imported.lstrip(".")))


def imported(module: Module, statement: str, at: cst.CSTNode) -> Name:
    """The name under which what `statement` imports can be used at `at`."""
    match = _IMPORT.fullmatch(statement)
    assert match, statement
    path = f"{match[1]}{'' if match[1].endswith('.') else '.'}{match[2]}" if match[1] else match[2]
    qualified = match[2] if match[2] == "get_accelerator" else path if match[1] or match[3] else bound_by(statement)
    if word := visible_alias(module, qualified, at):
        return Name(word)
    if qualified == "torch" and _torch_is_optional(module):
        raise NoFixError("this file imports torch only where it needs it, and not here")
    word = bound_by(statement)
    if _is_taken(module, word):
        word = unused_name(module, f"_{word}")
        statement = f"{statement.partition(' as ')[0]} as {word}"
    return Name(word, _import_edits(module, statement))


def would_be_circular(module: Module, statement: str, at: cst.CSTNode) -> bool:
    """Whether a new import would lead to this very file, to the package that it is in, or to one that imports it."""
    located = locate(module.project, module.source.path, statement.split()[1])
    if not located or not imported(module, statement, at).edits:
        return False
    path, own = located[0], module.source.path
    if path == own or (os.path.basename(path) == "__init__.py" and own.startswith(os.path.dirname(path) + os.sep)):
        return True
    source = module.project.source(path)
    names = re.findall(r"^(?:from|import) ([\w.]+)", source.text if source else "", re.M)
    return any((found := locate(module.project, path, name)) and found[0] == own for name in names)


@memoized()
def _top_imports(module: Module) -> list[tuple[int, int, str]]:
    """The start, end and text of the imports that stand before the file's first definition or device code."""
    masked, found = module.outline.masked, []
    for start, end in module.tree.statement_spans(module.tree.root):
        code = masked[start:end]
        if code.startswith(("import ", "from ")) and ";" not in code:
            found.append((start, end, code))
        elif code.startswith(PYTHON_DEFINITION_STARTS) or _may_need_function(module, start, end):
            break
    return found


def _may_need_function(module: Module, start: int, end: int) -> bool:
    code = module.outline.masked[start:end]
    is_docstring = not code.strip("$ rRuU")
    if is_docstring or re.match(r"os\.environ|__all__|if (?:\w+\.)?TYPE_CHECKING:", code):
        return False
    return bool(_MAY_NEED_FUNCTION.search(module.source.text, start, end))


def _torch_is_optional(module: Module) -> bool:
    imports_torch = re.compile(r"(?:import|from) torch\b")
    is_at_top = re.search(rf"^{imports_torch.pattern}", module.outline.masked, re.M)
    return not is_at_top and bool(imports_torch.search(module.outline.masked))


def _import_edits(module: Module, statement: str) -> tuple[Edit, ...]:
    imports, source = _top_imports(module), module.source
    if edit := _extension_of_import(module, statement):
        return (edit,)
    package = _package_of(statement)
    group = _group_of(module, package)
    same = [each for each in imports if package and _package_of(each[2]) == package]
    if package == "torch" and same:
        start = source.line_at(same[0][0]).start
        return (Edit(start, start, statement + "\n", shared_rank=_IMPORT_RANK),)
    if anchors := same or [each for each in imports if _group_of(module, _package_of(each[2])) <= group]:
        end = source.line_at(anchors[-1][1]).end
        starts_group = _group_of(module, _package_of(anchors[-1][2])) < group
        return (Edit(end, end, "\n" * (1 + starts_group) + statement, shared_rank=_IMPORT_RANK + group),)
    return tuple(_before_first_code(module, statement, _IMPORT_RANK + group))


def _package_of(statement: str) -> str:
    return statement.split()[1].partition(".")[0].rstrip(",")


def _group_of(module: Module, package: str) -> int:
    """As isort orders them: the standard library, other packages, the project's own."""
    if package in sys.stdlib_module_names:
        return 0
    is_own = not package or package == "accel" or locate(module.project, module.source.path, package)
    return 2 if is_own else 1


def _extension_of_import(module: Module, statement: str) -> Edit | None:
    """Add the name to a one-line `from` import of the same module, in order."""
    prefix, _, name = statement.partition(" import ")
    for start, end, code in _top_imports(module) if name else ():
        if code.startswith(f"{prefix} import ") and not set(code) & set("(*\n") and len(code) + len(name) < 86:
            names = list(re.finditer(r"\w[^,]*", code[len(prefix) + len(" import ") :]))
            later = next((each for each in names if each[0] > name and not each[0].isupper()), None)
            at = start + len(prefix) + len(" import ") + later.start() if later else end
            return Edit(at, at, f"{name}, " if later else f", {name}", shared_rank=_NAME_RANK)
    return None


def _before_first_code(module: Module, code: str, rank: int) -> list[Edit]:
    spans = module.tree.statement_spans(module.tree.root)
    first = next(span for span in spans if module.outline.masked[span.start : span.end].strip("$ rRuU"))
    start = module.source.line_at(first.start).start
    lines = module.source.text[:start].split("\n")[:-1]
    # A comment directly above a statement belongs to it, unless it heads the file.
    attached = next((number for number, line in enumerate(reversed(lines)) if not line.startswith("#")), 0)
    start -= sum(len(line) + 1 for line in lines[len(lines) - attached :])
    is_function = rank == _FUNCTION_RANK
    edits = [Edit(start, start, code + "\n\n" + "\n" * is_function, shared_rank=rank)]
    if not is_function and module.outline.masked.startswith(PYTHON_DEFINITION_STARTS, first.start):
        edits.append(Edit(start, start, "\n", shared_rank=_GAP_RANK))
    return edits


@memoized()
def _function_place(module: Module) -> int | None:
    """The end of the line after which functions go: before the first definition, or after the imports if need be."""
    masked, previous = module.outline.masked, None
    imports = _top_imports(module)
    for start, end in module.tree.statement_spans(module.tree.root):
        if masked.startswith(PYTHON_DEFINITION_STARTS, start):
            return previous if imports else None
        code = masked[start:end]
        is_import = code.startswith(("import ", "from ")) and ";" not in code
        if not is_import and _may_need_function(module, start, end):
            break
        previous = module.source.line_at(end).end
    return module.source.line_at(imports[-1][1]).end if imports else None


def _is_defined(module: Module, word: str, template: str) -> bool:
    """Whether an earlier fix has added this function, however it has been formatted since."""
    found = scopes.bindings_in(module, module.tree.root, word)
    if len(found) != 1 or type(found[0].node) is not cst.FunctionDef:
        return False
    try:
        ours, theirs = (ast.parse(code).body[0] for code in (template, module.tree.code(found[0].node)))
    except SyntaxError:
        return False
    assert isinstance(ours, ast.FunctionDef) and isinstance(theirs, ast.FunctionDef)
    work = [ast.unparse(each) for each in theirs.body if not isinstance(each, ast.Import)][1:]
    return [re.sub(r"\w*torch\b|\bth\b", "torch", each) for each in work] == list(map(ast.unparse, ours.body[1:]))


def has_function(module: Module, name: str) -> bool:
    return module.mentions(name) and _is_defined(module, name, functions()[name]["code"])


def function(module: Module, name: str, at: cst.CSTNode) -> Name:
    """The name of one of data/functions.toml in this file."""
    found = _function(module, name)
    definitions = scopes.visible(module, found.text, at)
    if not definitions:
        return found
    is_early = not scopes.function_of(module, at) and module.tree.span(at) < module.tree.span(definitions[0].node)
    if is_early or scopes.owner(module, scopes.scope_of(module, at), found.text) is not module.tree.root:
        raise NoFixError(f"`{found.text}` is not defined yet here, or is hidden")
    return found


@memoized()
def _function(module: Module, name: str) -> Name:
    code, since = functions()[name]["code"].strip(), release(functions()[name]["since"])
    for word in (name, f"{name}_2"):
        if module.mentions(word) and _is_defined(module, word, code):
            return Name(word, (), since)
    word, place = unused_name(module, name), _function_place(module)
    code = code.replace(name, word, 1)
    torch = _torch_for_function(module, place)
    if torch is None:
        head, docstring, body = code.split("\n", 2)
        code = "\n".join([head.replace(" -> torch.device", ""), docstring, "    import torch", "", body])
    else:
        code = re.sub(r"(?<!Return )\btorch\.(?!xpu)", f"{torch.text}.", code)
    code = in_file_style(module, code)
    if place is None:
        edits = _before_first_code(module, code, _FUNCTION_RANK)
    else:
        following = module.source.text[place:]
        missing = 3 - (len(following) - len(following.lstrip("\n"))) if following.strip() else 0
        edits = [Edit(place, place, f"\n\n\n{code}", shared_rank=_FUNCTION_RANK)]
        edits += [Edit(place, place, "\n" * missing, shared_rank=_SPACING_RANK)] if missing > 0 else []
    return Name(word, (*(torch.edits if torch else ()), *edits), since)


def _torch_for_function(module: Module, place: int | None) -> Name | None:
    """How a new function reaches torch; None if it has to import it itself."""
    for start, _, code in _top_imports(module):
        if match := re.match(r"import (?:[\w.]+, *)*torch(?: as (\w+)|(?![\w.])|\.[\w.]+(?![\w.]| as))", code):
            word = match[1] or "torch"
            found = scopes.bindings_in(module, module.tree.root, word)
            if place is not None and start < place and all(type(each.node) is cst.ImportAlias for each in found):
                return Name(word)
    if _torch_is_optional(module) or scopes.bindings_in(module, module.tree.root, "torch"):
        return None
    return Name("torch", _import_edits(module, "import torch"))
