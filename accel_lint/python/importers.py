"""Who imports a module, and whether it is loaded before anything could check for a package."""

import os
import re
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from accel_lint import globs
from accel_lint.project import Project
from accel_lint.python import guards, scopes
from accel_lint.python.backend_scope import machines_of_path
from accel_lint.python.definitions import locate, packages_above
from accel_lint.python.memo import memoized
from accel_lint.python.names import join
from accel_lint.python.proof import MACHINES

if TYPE_CHECKING:
    from accel_lint.python.module import Module

IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
_IMPORT = re.compile(r"(?:from[ \t]+(\.*[\w.]*)[ \t]+)?import\b[ \t]*(\([^)]*|[^\n;]*)")
_TEST_PATH = re.compile(r"(?:^|/)(?:tests?|testing|benchmarks?|examples?)/|(?:^|/)(?:test_|bench|conftest)|_test\.py$")
_LEAVES_EARLY = re.compile(r"\n[ \t]*(?:raise|assert|pytest\.|sys\.exit|\w+ = pytest\.)")


class Import(NamedTuple):
    importer: str
    offset: int
    names: tuple[str, ...]
    """What it takes from the module."""


def _loaded_by(module: "Module", name: str) -> Iterator[str]:
    """The project's files that importing a dotted name runs: the module, and the packages above it."""
    located = locate(module.project, module.source.path, name)
    path = located[0] if located else None
    while path:
        yield path
        folder = os.path.dirname(os.path.dirname(path) if path.endswith("__init__.py") else path)
        path = os.path.join(folder, "__init__.py")
        # The importer's own packages are loaded already.
        if module.source.path.startswith(folder + os.sep) or not module.project.is_file(path):
            return


@memoized()
def _statements(module: "Module") -> list[tuple[int, str | None, list[str]]]:
    """The offset, `from` part and names of each import. Read from the text: a project has too many to parse."""
    masked, found = module.outline.masked, []
    for offset in module.outline.word_offsets("import"):
        start = max(masked.rfind(mark, masked.rfind("\n", 0, offset) + 1, offset) for mark in ":;")
        start = max(start, masked.rfind("\n", 0, offset)) + 1
        if masked[offset] == "i" and (match := _IMPORT.search(masked, start)):
            names = [each.split()[0] for each in match[2].lstrip("(").split(",") if each.strip()]
            found.append((match.start(), match[1], names))
    return found


def _imports_in(importer: "Module", path: str, word: str) -> Iterator[Import]:
    for offset, package, names in _statements(importer):
        for name in names:
            dotted = name if package is None else join(package, name)
            if word in dotted.split(".") and path in _loaded_by(importer, dotted):
                yield Import(importer.source.path, offset, (name,))


def _word_for(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == "__init__.py" else os.path.splitext(name)[0]


def imports_of(module: "Module") -> Iterator[Import]:
    """The project's imports of a module."""
    path = module.source.path
    candidates = (each for each in module.project.python_files_importing(_word_for(path)) if each != path)
    for importer in filter(None, map(module.open, candidates)):
        yield from _imports_in(importer, path, _word_for(path))


def runs_on_load(module: "Module", node: cst.CSTNode) -> bool:
    """Whether a statement runs whenever its module loads, with nothing to catch a failed import."""
    if scopes.function_of(module, node) or module.tree.enclosing(node, cst.If, cst.Match):
        return False
    return not guards.handler_for(module, node, IMPORT_ERRORS)


def _is_eager(importer: "Module", offset: int, package: str) -> bool:
    masked = importer.outline.masked
    if masked[offset - 1 : offset] in ("\n", "") and not _LEAVES_EARLY.search(masked, 0, offset):
        return True
    if masked[offset - 1 : offset] == " " and importer.tree.is_in_definition(offset):
        return False
    for statement in importer.tree.nodes_at([offset], (cst.Import, cst.ImportFrom)):
        proof = guards.lexical_proof(importer, statement)
        is_checked = proof.machines != MACHINES or (
            package in proof.present and not _imports_above(importer, offset, package)
        )
        return runs_on_load(importer, statement) and not is_checked
    return False


def _imports_above(importer: "Module", offset: int, package: str) -> bool:
    return bool(re.search(rf"^(?:import|from) {package}\b", importer.outline.masked[:offset], re.MULTILINE))


def _is_named_in_string(importer: "Module", path: str) -> bool:
    """As for `importlib.import_module("package.kernels")` or a registry of lazily loaded modules."""
    pattern = re.compile(rf"""["']([\w.]*\.{re.escape(_word_for(path))})(?:[.:]\w+)?["']""")
    return any(path in _loaded_by(importer, match[1]) for match in importer.outline.live_matches(pattern))


def _is_test(project: Project, path: str) -> bool:
    return bool(_TEST_PATH.search(globs.relative(path, project.root)))


def _eager_importers(project: Project, path: str, package: str) -> tuple[list[str], bool]:
    """The modules that load `path` as they load, and whether any module imports it in another way."""
    from accel_lint.python.module import open_module  # which is built on this analysis

    eager, otherwise = [], False
    for candidate in project.python_files_importing(_word_for(path)):
        # Tests import a library's modules where these can load, so they tell nothing about its users.
        if candidate == path or (_is_test(project, candidate) and not _is_test(project, path)):
            continue
        if importer := open_module(project, candidate):
            found = list(_imports_in(importer, path, _word_for(path)))
            if any(_is_eager(importer, each.offset, package) for each in found):
                eager.append(candidate)
            else:
                otherwise = otherwise or bool(found) or _is_named_in_string(importer, path)
    return eager, otherwise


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


def is_loaded_with_package(module: "Module") -> bool:
    """Whether importing the project's top-level package runs this module."""
    project, seen, pending = module.project, {module.source.path}, [module.source.path]
    while pending:
        if is_top_package(project, path := pending.pop()):
            return True
        pending += (importer for importer in project.memo(_eager_importers, path, "triton")[0] if importer not in seen)
        seen.update(pending)
    return False
