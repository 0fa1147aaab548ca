"""Make names available to new code: reuse an import, or add one. No user's name is captured."""

import os
import re
import sys
from itertools import chain, count, takewhile
from typing import NamedTuple

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.finding import Edit
from accel_lint.core.lexing import PYTHON_DEFINITION_STARTS
from accel_lint.core.targets import Release
from accel_lint.project.packages import locate
from accel_lint.python.model import IMPORT_ERRORS, Binding, Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import STRINGS, last_name
from accel_lint.rule import NoFixError

from . import layout

_IMPORT = re.compile(r"(?:from (\S+) )?import (\S+)(?: as (\w+))?")
_IMPORT_OF_TORCH = re.compile(r"import +(?:[^,]+, *)*torch(?: +as +(\w+)|(?![\w.])|\.[\w.]+(?![\w.]| +as))")
_IMPORTED_NAME = re.compile(r"\w+(?:\s+as\s+\w+)?")
OUT_OF_REACH = "it needs a function in the project's device module, which this file cannot import"
_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)
_USUAL_WIDTH = 88
_OWN = 2  # the last of the groups of imports
# The order of insertions at one place. Imports take one rank for each of isort's groups.
_NAME_RANK, _IMPORT_RANK, _GAP_RANK = 1, 2, 5


class Name(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()
    """What has to be added to the file if `text` is used."""
    since: Release | None = None


def bound_by(statement: str) -> str:
    match = _IMPORT.fullmatch(statement)
    assert match, statement
    return match[3] or match[2].partition(".")[0]


@memoized(False)
def _is_taken(model: Model, word: str) -> bool:
    """Whether a new global of this name could clash with, or be hidden by, one of the file's own."""
    return any(model.is_variable(name) for name in model.tree.names(word, model.tree.root))


def _is_used_unbound(model: Model, word: str) -> bool:
    """Then it comes from a star import."""
    names = model.tree.names(word, model.tree.root)
    return _is_taken(model, word) and not any(model.visible(word, name) for name in names)


def unused_name(model: Model, wanted: str) -> str:
    candidates = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
    return next(each for each in candidates if not _is_taken(model, each))


def _is_usable(model: Model, binding: Binding, at: cst.CSTNode) -> bool:
    """Whether an import has run by the time `at` does."""
    condition = model.tree.enclosing(binding.node, cst.If)
    if condition and not model.tree.contains(condition, at):
        # As under `if is_torch_available():`. A statement that uses the name already needs the import.
        statement = model.tree.statement(at)
        names = model.tree.descendants(statement, cst.Name) if type(statement) is cst.SimpleStatementLine else []
        return any(each.value == last_name(binding.target) and model.is_variable(each) for each in names)
    runs_later = model.function_of(at) is not model.function_of(binding.node)
    return runs_later or model.tree.span(binding.node) < model.tree.span(at)


def visible_alias(model: Model, qualified: str, at: cst.CSTNode) -> str | None:
    """A name that means `qualified` at `at`."""
    for word in _possible_aliases(model, qualified.rpartition(".")[2]):
        found = model.visible(word, at)
        aliases = [each for each in found if type(each.node) is cst.ImportAlias]
        is_only_imported = all(each in aliases or model.tree.code(each.value or each.node) == "None" for each in found)
        if aliases and is_only_imported and any(_is_usable(model, each, at) for each in aliases):
            if all(_is_same(model, model.imported_name(each.node), qualified) for each in aliases):  # type: ignore[arg-type]
                return word
    return None


@memoized(())
def _possible_aliases(model: Model, word: str) -> list[str]:
    return [*dict.fromkeys([word, *re.findall(rf"{word}[\s\\]+as[\s\\]+(\w+)", model.outline.masked)])]


def _is_same(model: Model, imported: str, wanted: str) -> bool:
    if imported == wanted or not (imported.startswith(".") or wanted.startswith(".")):
        return imported == wanted
    one, other = (locate(model.project, model.source.path, each) for each in (imported, wanted))
    return one is not None and one == other


def imported(model: Model, statement: str, at: cst.CSTNode) -> Name:
    """The name under which what `statement` imports can be used at `at`."""
    match = _IMPORT.fullmatch(statement)
    assert match, statement
    path = f"{match[1]}{'' if match[1].endswith('.') else '.'}{match[2]}" if match[1] else match[2]
    is_from_anywhere = match[2] == "get_accelerator" and model.whose_accelerator() != "another"
    qualified = match[2] if is_from_anywhere else path if match[1] or match[3] else bound_by(statement)
    if _runs_before_torch(model, at) and _group_of(model, _package_of(statement)) > 0:
        raise NoFixError("it runs while the file sets the environment, and has not imported torch yet")
    if word := visible_alias(model, qualified, at):
        if all(_may_have_failed(model, each, at) for each in model.visible(word, at)):
            raise NoFixError(f"it stands where the import of `{word}` may have failed")
        return Name(word)
    if qualified == "torch" and torch_is_optional(model):
        raise NoFixError("this file imports torch only where it needs it, and not here")
    word = bound_by(statement)
    if _is_taken(model, word) and not (word == "torch" and _is_used_unbound(model, word)):
        word = unused_name(model, f"_{word}")
        statement = f"{statement.partition(' as ')[0]} as {word}"
    edits = import_edits(model, statement)
    if at is not model.tree.root and not model.function_of(at) and edits[0].start > model.span(at).start:
        raise NoFixError("it stands ahead of the file's imports, and would need a new one")
    return Name(word, edits)


def _may_have_failed(model: Model, binding: Binding, at: cst.CSTNode) -> bool:
    """Whether `at` is in a handler of the `try` that imports a name."""
    attempt = model.handler_for(binding.node, IMPORT_ERRORS)
    return any(model.tree.contains(each, at) for each in getattr(attempt, "handlers", ()))


def beside_torch(model: Model, statement: str, at: cst.CSTNode) -> Name:
    """As `imported`, for what loads torch, in a file that imports that only within functions or branches."""
    word, found = bound_by(statement), model.visible("torch", at)
    if model.visible(word, at) and not (known := imported(model, statement, at)).edits:
        return known
    line = model.tree.statement(found[0].node) if len(found) == 1 and _is_usable(model, found[0], at) else None
    is_always_run = line and model.is_set_at(found[0], at)
    if not line or not is_always_run or model.visible(word, at) or _is_used_unbound(model, word):
        raise NoFixError(OUT_OF_REACH)
    start, end = model.span(line)
    end = model.source.line_at(end).end
    return Name(word, (Edit(end, end, f"\n{model.outline.indent_at(start)}{statement}", shared_rank=_IMPORT_RANK),))


def behind_path(model: Model, statement: str, folder: str, at: cst.CSTNode) -> Name:
    """As `imported`, for a module that is found once `folder` is on the path. At its end, it hides nothing."""
    imports, word = _top_imports(model), bound_by(statement)
    if not imports or _is_taken(model, word):
        raise NoFixError(OUT_OF_REACH)
    end = model.source.line_at(imports[-1][1]).end
    os_name, sys_name = (imported(model, f"import {each}", at) for each in ("os", "sys"))
    if any(model.span(each.node).start > end for name in (os_name, sys_name) for each in model.visible(name.text, at)):
        raise NoFixError(OUT_OF_REACH)
    steps = globs.relative(folder, os.path.dirname(model.source.path))
    path = layout.in_file_style(model, f'{os_name.text}.path.join({os_name.text}.path.dirname(__file__), "{steps}")')
    lines = f"\n\n{sys_name.text}.path.append({path})\n{statement}"
    added = (*os_name.edits, *sys_name.edits)
    if len(added) == 2 and added[0].start == added[1].start:  # each alone would open a group of its own
        both = added[0].content.replace(added[0].content.strip(), "\n".join(each.content.strip() for each in added))
        added = (added[0]._replace(content=both),)
    return Name(word, (*added, Edit(end, end, lines, shared_rank=_IMPORT_RANK + _OWN)))


def would_be_circular(model: Model, statement: str, at: cst.CSTNode) -> bool:
    """Whether a new import would lead to this very file, to the package that it is in, or to one that imports it."""
    located = locate(model.project, model.source.path, statement.split()[1])
    if not located or not imported(model, statement, at).edits:
        return False
    path, own = located[0], model.source.path
    if path == own or (os.path.basename(path) == "__init__.py" and own.startswith(os.path.dirname(path) + os.sep)):
        return True
    names = model.top_level_imports(path)
    return any((found := locate(model.project, path, name)) and found[0] == own for name in names)


@memoized()
def _top_imports(model: Model) -> list[tuple[int, int, str]]:
    """The start, end and text of the imports that stand before the file's first definition or device code."""
    masked, found = model.outline.masked, []
    root = model.tree.root
    for index, (start, end) in enumerate(model.tree.statement_spans(root)):
        code = masked[start:end]
        if code.startswith(("import ", "from ")) and ";" not in code:
            found.append((start, end, code))
        elif code.startswith(PYTHON_DEFINITION_STARTS) or _may_use_device(model, model.tree.statement_at(root, index)):
            break
    return found


def _may_use_device(model: Model, statement: cst.CSTNode) -> bool:
    """Whether a fix may change it, and so need the new import ahead of it."""
    if type(statement) is cst.If and last_name(statement.test) == "TYPE_CHECKING":
        return False
    nodes: list[cst.BaseExpression] = model.tree.descendants(statement, cst.Call, cst.Attribute, *STRINGS)
    changes = model.changes_in(statement)
    for node in nodes:
        name = (model.qualified_name(node) or "").split(".")
        is_work = type(node) is cst.Call and name != ["torch", "distributed", "is_available()"]
        if not {"torch", "accel"}.isdisjoint(name) and (is_work or model.api_use(node)):
            return True
        is_tie = model.device_literal(node) or model.is_nccl(node) or model.is_device_check(node)
        if type(node) is cst.Call:
            is_tie = is_tie or model.is_cuda_move(node) or any(model.place_of(each.value) for each in node.args)
        if is_tie and not any(model.tree.contains(each, node) for each in changes):
            return True
    return False


def _after_environment(model: Model, imports: list[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    """Those that follow what the file sets before it loads torch, such as `OMP_NUM_THREADS`. A new one may load it.

    A module of the project that is imported ahead of torch, out of the usual order, may be there to set such things.
    """
    tree, starts = model.tree, {start for start, _, _ in imports}
    own = {start for start, _, code in imports if _group_of(model, _package_of(code)) == _OWN}
    setting = (end for start, end, code in reversed(imports) if start in own and _sets_environment(model, code))
    loaded = next(chain((start for start, _, code in imports if _package_of(code) == "torch"), setting), 0)
    ahead = takewhile(lambda span: span.start < loaded, tree.statement_spans(tree.root))
    for index, span in reversed([*enumerate(ahead)]):
        if span.start in own if span.start in starts else model.runs_change(tree.statement_at(tree.root, index)):
            return [each for each in imports if each[0] > span.start]
    return imports


def _sets_environment(model: Model, statement: str) -> bool:
    """Whether the module that it imports from does, as it loads."""
    located = locate(model.project, model.source.path, statement.split()[1].rstrip(","))
    other = model.open(located[0]) if located else None
    if other is None:
        return False
    near: list[cst.CSTNode] = other.tree.nodes_near(other.offsets_of("environ"), (cst.Assign, cst.Call))
    return any(other.changes_environment(each) and not other.function_of(each) for each in near)


@memoized()
def _late_import_of_torch(model: Model) -> int | None:
    """Its end, if it follows code that uses a device, and the environment is changed before it."""
    tree, imports = model.tree, _top_imports(model)
    lines = (tree.statement(each) for each in model.imports_of_package("torch"))
    first = min((model.span(each) for each in lines if tree.parent(each) is tree.root), default=None)
    if first is None or (imports and first.start <= imports[-1][0]):
        return None
    ahead = takewhile(lambda each: each[1].start < first.start, enumerate(tree.statement_spans(tree.root)))
    statements = (tree.statement_at(tree.root, index) for index, _ in ahead)
    is_changed = any(model.runs_change(each) for each in statements if not isinstance(each, _DEFINITIONS))
    return model.source.line_at(first.end).end if is_changed else None


def _runs_before_torch(model: Model, at: cst.CSTNode) -> bool:
    """Whether `at` is in a function that the file calls ahead of a late import of torch."""
    function = model.function_of(at)
    if function is None or not (late := _late_import_of_torch(model)):
        return False
    ahead = takewhile(lambda each: model.span(each).end < late, model.tree.body(model.tree.root))
    run = (found for each in ahead if not isinstance(each, _DEFINITIONS) for found in model.code_run_by(each))
    is_early = any(other is model and model.tree.contains(code, at) for other, code in run)
    return is_early and all(model.function_of(each.node) is None for each in model.visible("torch", at))


def last_row_of_imports(model: Model) -> int:
    return max((model.source.row_in_text(end) for _, end, _ in _top_imports(model)), default=0)


def _last_path_change(model: Model) -> int | None:
    """The end of the statement behind which a new import of the project's own has to stand."""
    if not (row := model.last_path_change(last_row_of_imports(model))):
        return None
    ends = (end for _, end in model.tree.statement_spans(model.tree.root))
    return model.source.line_at(next(end for end in ends if model.source.row_in_text(end) >= row)).end


@memoized(False)
def torch_is_optional(model: Model) -> bool:
    lines = [model.tree.statement(each) for each in model.imports_of_package("torch")]
    return all(model.tree.parent(each) is not model.tree.root for each in lines) if lines else model.puts_off_torch()


def import_edits(model: Model, statement: str) -> tuple[Edit, ...]:
    imports, source = _top_imports(model), model.source
    package = _package_of(statement)
    group = _OWN if statement.endswith(" import accel") else _group_of(model, package)
    if group and (late := _late_import_of_torch(model)):
        return (Edit(late, late, f"\n{statement}", shared_rank=_IMPORT_RANK + group),)
    every, imports = imports, _after_environment(model, imports) if group else imports
    may_be_early = every != imports and _loads_torch_anyway(model, statement)
    if edit := _extension_of_import(model, statement, every if may_be_early else imports):
        return (edit,)
    if group == _OWN and (changed := _last_path_change(model)):
        imports = [each for each in imports if each[0] > changed]
        if not imports:
            return (Edit(changed, changed, f"\n{statement}", shared_rank=_IMPORT_RANK + group),)
    same = [each for each in imports if package and _package_of(each[2]) == package]
    if package == "torch" and same:
        start = source.line_at(same[0][0]).start
        return (Edit(start, start, statement + "\n", shared_rank=_IMPORT_RANK),)
    peers = same or [each for each in imports if _group_of(model, _package_of(each[2])) == group]
    if later := next((each for each in peers if _order(each[2]) > _order(statement)), None):
        start = _above_comments(model, source.line_at(later[0]).start)
        return (Edit(start, start, statement + "\n", shared_rank=_IMPORT_RANK + group),)
    earlier = [each for each in every if each not in imports or _group_of(model, _package_of(each[2])) < group]
    if anchors := peers or earlier:
        end = source.line_at(anchors[-1][1]).end
        return (Edit(end, end, "\n" * (1 if peers else 2) + statement, shared_rank=_IMPORT_RANK + group),)
    return tuple(_before_first_code(model, statement, _IMPORT_RANK + group))


def _loads_torch_anyway(model: Model, statement: str) -> bool:
    """Whether the module that a name is imported from does, so that one more name loads nothing sooner."""
    located = locate(model.project, model.source.path, statement.split()[1])
    return located is not None and "torch" in model.loaded_with(located[0], model.source.path).packages


def _order(statement: str) -> tuple[bool, bool, int, str, str]:
    """As isort has it within a group: plain imports first, and relative ones last, the farthest first."""
    module = statement.split()[1].rstrip(",")
    dots = len(module) - len(module.lstrip("."))
    return statement.startswith("from"), bool(dots), -dots, module.lower(), statement.partition(" import ")[2].lower()


def _package_of(statement: str) -> str:
    return statement.split()[1].partition(".")[0].rstrip(",")


def _group_of(model: Model, package: str) -> int:
    """As isort orders them: `__future__`, the standard library, other packages, the project's own."""
    if package in sys.stdlib_module_names:
        return -1 if package == "__future__" else 0
    is_own = not package or package.rpartition("_")[2] == "accel" or locate(model.project, model.source.path, package)
    return _OWN if is_own else 1


def _extension_of_import(model: Model, statement: str, imports: list[tuple[int, int, str]]) -> Edit | None:
    """Add the name to a `from` import of the same module, in isort's order: constants, classes, then the rest."""
    prefix, _, name = statement.partition(" import ")
    for start, end, code in imports if name else ():
        if not code.startswith(f"{prefix} import ") or "*" in code or "\\" in model.source.text[start:end]:
            continue
        names = list(_IMPORTED_NAME.finditer(model.outline.masked, start + len(f"{prefix} import "), end))
        if all(len(each[0].split()) > 1 for each in names):
            continue  # isort keeps renaming imports apart
        later = next((each for each in names if _name_order(each[0]) > _name_order(name)), None)
        beside = later or names[-1]
        line, indent = model.source.line_at(beside.start()), model.outline.indent_at(beside.start())
        if model.outline.masked[line.start : line.end].strip() == f"{beside[0]},":  # one name to a line
            at = _above_indented_comments(model, line.start) if later else line.end + 1
            return Edit(at, at, f"{indent}{name},\n", shared_rank=_NAME_RANK)
        if line.end - line.start + len(f", {name}") <= _longest_line(model):
            at = beside.start() if later else beside.end()
            return Edit(at, at, f"{name}, " if later else f", {name}", shared_rank=_NAME_RANK)
    return None


def _name_order(name: str) -> tuple[int, str]:
    word = name.split()[0]
    return 0 if word.isupper() and len(word) > 1 else 1 if word[0].isupper() else 2, word.lower()


@memoized(_USUAL_WIDTH)
def _longest_line(model: Model) -> int:
    """How wide an import may get: as wide as the file has shown that its code may be."""
    wide = re.finditer(rf"(?m)^.{{{_USUAL_WIDTH},}}", model.source.text)
    lines = (model.outline.masked[each.start() : each.end()] for each in wide)
    return max([_USUAL_WIDTH, *(len(line.rstrip()) for line in lines if "$" not in line)])


def _above_indented_comments(model: Model, start: int) -> int:
    while (above := model.source.line_at(start - 1)) and model.source.text[above.start : start].lstrip()[:1] == "#":
        start = above.start
    return start


def _above_comments(model: Model, start: int) -> int:
    """A comment directly above a statement belongs to it, unless it heads the file."""
    lines = model.source.text[:start].split("\n")[:-1]
    if all(line.startswith("#") or not line.strip() for line in lines):
        return start
    attached = next(number for number, line in enumerate(reversed(lines)) if not line.startswith("#"))
    return start - sum(len(line) + 1 for line in lines[len(lines) - attached :])


def _before_first_code(model: Model, code: str, rank: int) -> list[Edit]:
    spans = model.tree.statement_spans(model.tree.root)
    first = next(span for span in spans if model.outline.masked[span.start : span.end].strip("$ rRuU"))
    start = _above_comments(model, model.source.line_at(first.start).start)
    edits = [Edit(start, start, code + "\n\n", shared_rank=rank)]
    if model.outline.masked.startswith(PYTHON_DEFINITION_STARTS, first.start):
        edits.append(Edit(start, start, "\n", shared_rank=_GAP_RANK))
    return edits


def torch_at(model: Model, place: int | None) -> Name | None:
    """How new code at the top level reaches torch; None if it cannot."""
    for start, _, code in _top_imports(model):
        if match := _IMPORT_OF_TORCH.match(code):
            word = match[1] or "torch"
            found = model.bindings_in(model.tree.root, word)
            if place is not None and start < place and all(type(each.node) is cst.ImportAlias for each in found):
                return Name(word)
    if torch_is_optional(model) or model.bindings_in(model.tree.root, "torch"):
        return None
    return Name("torch", import_edits(model, "import torch"))
