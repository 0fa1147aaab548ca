"""Who imports a module, and whether it is loaded before anything could check for a package."""

import os
import re
from collections import deque
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from accel_lint.core import globs
from accel_lint.project.view import Project
from accel_lint.python.guards import guards
from accel_lint.python.guards.backend_scope import machines_of_path
from accel_lint.python.guards.proof import MACHINES
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import packages_above, search_folders
from accel_lint.python.semantic.names import join

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
_IMPORT = re.compile(r"(?:from[ \t]+(\.*[\w.]*)[ \t]+)?import\b[ \t(]*(.*)", re.DOTALL)
_TEST_PATH = re.compile(r"(?:^|/)(?:tests?|testing|benchmarks?|examples?)/|(?:^|/)(?:test_|bench|conftest)|_test\.py$")
_LEAVES_EARLY = re.compile(r"\n[ \t]*(?:raise|assert|pytest\.|sys\.exit|\w+ = pytest\.)")


class Import(NamedTuple):
    importer: str
    line: str
    """The first line of the statement."""
    names: tuple[str, ...]


def _stem(path: str) -> str:
    return os.path.dirname(path) if os.path.basename(path) == "__init__.py" else os.path.splitext(path)[0]


def _leads_to(project: Project, dotted: str, stem: str, importers: list[str]) -> list[str]:
    """The importers in which a dotted name loads the module or package at `stem`."""
    parts, dots = dotted.lstrip(".").split("."), len(dotted) - len(dotted.lstrip("."))
    tails = (os.path.join("", *parts[: index + 1]) for index, part in enumerate(parts) if stem.endswith(part))
    starts = {stem[: -len(tail) - 1] for tail in tails if stem.endswith(os.sep + tail)}
    if not starts:
        return []
    # The packages around an importer are loaded before it is.
    folders = ((path, os.path.dirname(path)) for path in importers if not path.startswith(stem + os.sep))
    if dots:
        return [path for path, folder in folders if os.path.normpath(folder + "/.." * (dots - 1)) in starts]
    return [path for path, folder in folders if not starts.isdisjoint(project.memo(search_folders, folder))]


@lru_cache(maxsize=50_000)
def _parsed(text: bytes) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """An import's first line, the names that it lists, and their whole dotted paths."""
    statement = text.decode("utf-8-sig", "replace")
    match = _IMPORT.search(re.sub(r"#.*|\\", "", statement))
    names = tuple(each.split()[0] for each in match[2].partition(";")[0].split(",") if each.strip()) if match else ()
    package = match and match[1]
    return statement.splitlines()[0], names, tuple(join(package, name) if package else name for name in names)


def _find_imports(project: Project, path: str) -> list[Import]:
    stem, found = _stem(path), list[Import]()
    word, above = os.path.basename(stem), os.path.basename(os.path.dirname(stem))
    # Words such as `utils` are in thousands of imports. Most of them have the wrong package before the word.
    needle, package = word.encode(), above.encode()
    for text, importers in project.imports_with(word):
        before = text[: text.find(needle)]
        if package in text or not (before.endswith(b".") and before[-2:-1].isalnum()) or text.count(needle) > 1:
            line, names, paths = _parsed(text)
            loading = {each for name in paths if word in name for each in _leads_to(project, name, stem, importers)}
            found += (Import(importer, line, names) for importer in sorted(loading - {path}))
    return found


def _imports_of(project: Project, path: str) -> list[Import]:
    return project.memo(_find_imports, path)


def is_taken_from(module: "Module", word: str) -> bool:
    """Whether a module that imports this one has `word` in it, and so may use that global name."""
    for each in _imports_of(module.project, module.source.path):
        source = module.project.source(each.importer)
        is_whole = each.names == ("*",) or os.path.basename(_stem(module.source.path)) in ".".join(each.names).split(
            "."
        )
        if word in each.names or (
            is_whole and source and re.search(rf"{'' if '*' in each.names else '[.]'}\b{word}\b", source.text)
        ):
            return True
    return False


def files_using(module: "Module", name: str) -> list[str]:
    """The files, tests aside, that import a global name from any module, or that import this module and mention it."""
    project, path = module.project, module.source.path
    found = {each for text, paths in project.imports_with(name) if name in _parsed(text)[1] for each in paths}
    stem = os.path.basename(_stem(path))
    for each in _imports_of(project, path):
        if each.names == ("*",) or stem in ".".join(each.names).split("."):
            found.update([each.importer] if name in project.memo(_text_of, each.importer, bulky=True) else [])
    return sorted(each for each in found - {path} if _is_test(project, path) or not _is_test(project, each))


def runs_on_load(module: "Module", node: cst.CSTNode) -> bool:
    """Whether a statement runs whenever its module loads, with nothing to catch a failed import."""
    if scopes.function_of(module, node) or module.tree.enclosing(node, cst.If, cst.Match):
        return False
    return not guards.handler_for(module, node, IMPORT_ERRORS)


def _text_of(project: Project, path: str) -> str:
    source = project.source(path)
    return "\n" + (source.text if source else "")


def _places(text: str, line: str) -> Iterator[int]:
    """The offsets of the line ends after which `line` stands."""
    at = -1
    while (at := text.find(f"\n{line}", at + 1)) >= 0:
        following = text[at + len(line) + 1 : at + len(line) + 2]
        if not (following.isalnum() or following in ("_", ".")):
            yield at


def _headers_above(text: str, at: int, line: str) -> Iterator[str]:
    """The lines that open the blocks around a line, innermost first, judged by indentation."""
    depth = len(line) - len(line.lstrip())
    while depth and (header := _last_line_indented_less(depth).match(text, 0, at)):
        at, depth = header.start(1) - 1, len(header[1])
        yield text[header.end(1) : text.find("\n", header.end(1))]


@cache
def _last_line_indented_less(depth: int) -> re.Pattern[str]:
    return re.compile(rf"(?s:.*)\n([ \t]{{0,{depth - 1}}})[^\s#)]")


def _is_eager(project: Project, found: Import, package: str) -> bool | None:
    """Whether an import runs as its module loads. None if it is no import, but an example in a docstring."""
    text = project.memo(_text_of, found.importer, bulky=True)
    verdict = None
    for at in _places(text, found.line):
        if text.count('"""', 0, at) % 2:
            continue
        if not found.line[0].isspace() and ":" not in found.line.partition("import")[0]:
            is_eager = not _LEAVES_EARLY.search(text, 0, at) or _runs_unchecked(project, found, at, package)
        else:
            outermost = (
                next(_headers_above(text, at, " " + found.line.lstrip()), "") if found.line[0].isspace() else found.line
            )
            is_eager = outermost.startswith(("try", "with", "except")) and _runs_unchecked(project, found, at, package)
        if is_eager:
            return True
        verdict = False
    return verdict


def _runs_unchecked(project: Project, found: Import, line_start: int, package: str) -> bool:
    from accel_lint.python.syntax.module import open_module  # which is built on this analysis

    importer = open_module(project, found.importer)
    offset = line_start + found.line.index("import")
    for statement in importer.tree.nodes_at([offset], (cst.Import, cst.ImportFrom)) if importer else ():
        assert importer
        proof = guards.lexical_proof(importer, statement)
        is_imported_above = re.search(rf"^(?:import|from) {package}\b", importer.outline.masked[:offset], re.MULTILINE)
        is_checked = proof.machines != MACHINES or (package in proof.present and not is_imported_above)
        return runs_on_load(importer, statement) and not is_checked
    return False


def _is_named_in_string(project: Project, path: str) -> bool:
    """As for `importlib.import_module("package.kernels")`, or a registry of modules that are loaded on demand."""
    stem = _stem(path)
    for text, paths in project.dotted_strings_with(os.path.basename(stem)):
        dotted = text.decode().partition(":")[0]
        spellings = () if dotted.endswith(".py") else (dotted, f".{dotted}")  # the second is relative to the registry
        naming = (each for spelling in spellings for each in _leads_to(project, spelling, stem, paths))
        if any(each != path and not _is_test(project, each) and project.source(each) for each in naming):
            return True
    return False


def _is_test(project: Project, path: str) -> bool:
    return bool(_TEST_PATH.search(globs.relative(path, project.root)))


def _eager_importers(project: Project, path: str, package: str) -> tuple[list[str], bool]:
    """The modules that load `path` as they load, and whether any module imports it in another way."""
    verdicts = [
        (found.importer, _is_eager(project, found, package))
        for found in _imports_of(project, path)
        # Tests import a library's modules where these can load, so they tell nothing about its users.
        if _is_test(project, path) or not _is_test(project, found.importer)
    ]
    eager = sorted({importer for importer, verdict in verdicts if verdict})
    return eager, any(verdict is False for _, verdict in verdicts) or (not eager and _is_named_in_string(project, path))


def is_top_package(project: Project, path: str) -> bool:
    return os.path.basename(path) == "__init__.py" and len(packages_above(project, path)) == 1


def load_chain(module: "Module", package: str) -> list[str] | None:
    """A shortest chain of unconditional imports to `module`, from a top-level package or a module that nothing imports.

    None if the project imports the module only lazily or under a guard.
    """
    project, start = module.project, module.source.path
    chains, pending, unreached = {start: [start]}, deque([start]), True
    while pending:
        path = pending.popleft()
        if is_top_package(project, path) or (path == start and module.is_script and not module.is_in_package):
            return chains[path]
        if machines_of_path(project, path):
            unreached = False
            continue
        eager, otherwise = project.memo(_eager_importers, path, package)
        if not eager and not otherwise:
            return chains[path]
        unreached = unreached and not otherwise
        for importer in eager:
            if importer not in chains:
                chains[importer] = [importer, *chains[path]]
                pending.append(importer)
    return [start] if unreached else None  # modules that import only each other are entry points too


def _loading(module: "Module", package: str) -> Iterator[str]:
    """The module's path, and then those of the modules that load it as they load, nearest first."""
    seen, pending = {module.source.path}, deque([module.source.path])
    while pending:
        yield (path := pending.popleft())
        pending += (each for each in module.project.memo(_eager_importers, path, package)[0] if each not in seen)
        seen.update(pending)


def is_loaded_with_package(module: "Module") -> bool:
    """Whether importing the project's top-level package runs this module."""
    return any(is_top_package(module.project, path) for path in _loading(module, "triton"))


def _is_attempted(project: Project, found: Import) -> bool:
    """Whether an import stands in a `try`."""
    if not found.line[0].isspace():
        return found.line.startswith("try")
    text = project.memo(_text_of, found.importer, bulky=True)
    for at in _places(text, found.line):
        headers = takewhile(
            lambda code: not code.startswith(("def ", "async def ")), _headers_above(text, at, found.line)
        )
        if any(code.startswith("try") or "suppress(" in code for code in headers):
            return True
    return False


def _attempting_importer(project: Project, path: str) -> str | None:
    imports = (each for each in _imports_of(project, path) if not _is_test(project, each.importer))
    return next((each.importer for each in imports if _is_attempted(project, each)), None)


def relying_on_failure(module: "Module", package: str) -> str | None:
    """A module that imports this one, perhaps through others, in a `try`, and so may count on the import to fail."""
    return next(
        filter(None, (module.project.memo(_attempting_importer, path) for path in _loading(module, package))), None
    )
