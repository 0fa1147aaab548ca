"""Who else can see a module's names: whether it is a script, a test or a library, and who imports from it."""

import os
import re
from functools import partial

import libcst as cst

from accel_lint.core.lexing import PYTHON_DEFINITION_STARTS
from accel_lint.project import graph
from accel_lint.project.packages import is_in_package, is_installed, is_test_path, stem_of
from accel_lint.project.view import Project
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import called, dotted, last_name, small_statements, string

DEVICE_MODULE_FILE, DEVICE_MODULE_MARK = "accel.py", "accel-lint adds the functions"
_QUIET_CALLS = re.compile(r"warnings\.|logg\w+\.|sys\.path|__all__|[\w.]*register")
_MAY_WORK = re.compile(r"^[ \t]*(?:(?:for|while|with)\b|[\w.]+\s*\()", re.MULTILINE)

_TEST = re.compile(r"\bdef\s+test")


@memoized(False)
def is_script(module: Module) -> bool:
    """Whether the file is there to be run: it tests `__name__`, or is in no package and does work as it loads."""
    if module.source.is_notebook or os.path.basename(module.source.path) in ("__main__.py", "setup.py"):
        return True
    tests = module.tree.nodes_near(module.offsets_of("__main__"), (cst.Comparison,))
    if any(map(partial(is_main_test, module), tests)):
        return True
    return not module.is_in_package and _works_as_it_loads(module) and not _is_imported_through_folder(module)


def may_be_run(module: Module) -> bool:
    """As `is_script`, or a file in an application's package that does work as it loads, and that nothing imports."""
    if is_script(module):
        return True
    is_apart = not is_installed(module.project) and os.path.basename(module.source.path) != "__init__.py"
    return is_apart and _works_as_it_loads(module) and not has_importers(module)


def _is_imported_through_folder(module: Module) -> bool:
    """As `utils.tools`. Its folder is then a package, though it has no `__init__.py`."""
    dotted_end = ".".join(stem_of(module.source.path).split(os.sep)[-2:])
    return any(dotted_end in each.path for _, each in graph.importers(module.project, module.source.path))


def _works_as_it_loads(module: Module) -> bool:
    tree, masked = module.tree, module.outline.masked
    return any(
        _does_work(module, tree.statement_at(tree.root, index))
        for index, span in enumerate(tree.statement_spans(tree.root))
        if not masked.startswith(PYTHON_DEFINITION_STARTS, span.start) and _MAY_WORK.search(masked, *span)
    )


def is_main_test(module: Module, test: cst.CSTNode) -> bool:
    parts = module.tree.descendants(test, cst.Name, cst.SimpleString)
    return {"__name__", "__main__"} <= {string(each) or last_name(each) for each in parts}


def _does_work(module: Module, statement: cst.CSTNode) -> bool:
    """Whether a top-level statement is more than a definition, an import, an assignment or a choice among such."""
    inner = list(small_statements(statement))
    if isinstance(statement, cst.If | cst.Try):
        inner = module.tree.descendants(statement, cst.Expr, cst.For, cst.While, cst.With)
        if module.tree.descendants(statement, cst.FunctionDef, cst.Import, cst.ImportFrom):
            return False
    names = (dotted(call.func) for call in map(called, inner) if call)
    is_block = any(isinstance(each, cst.For | cst.While | cst.With) for each in inner)
    return is_block or any(name and not _QUIET_CALLS.match(name) for name in names)


@memoized(False)
def has_tests(module: Module) -> bool:
    """Whether pytest or unittest would collect anything from the file."""
    is_collected = is_test_path(module.project, module.source.path) or module.import_offsets(["pytest", "unittest"])
    return bool(is_collected and _TEST.search(module.outline.masked))


def is_device_module(module: Module) -> bool:
    """The one that fixes write. Its forms for old torch are beyond following."""
    return DEVICE_MODULE_MARK in module.source.text


def has_importers(module: Module) -> bool:
    return any(graph.importers(module.project, module.source.path, with_tests=True))


def is_exported(module: Module, word: str) -> bool:
    """Whether code outside the project may use a global name: a package's public names are its interface."""
    return module.is_in_package and not word.startswith("_")


def is_taken_from(module: Module, word: str) -> bool:
    """Whether another file of the project may use, or patch, a global name of this one."""
    project, path = module.project, module.source.path
    if next(graph.users(project, path, word, with_tests=True), None):
        return True
    others = graph.indexes_with(project, word, os.path.basename(stem_of(path)), "patch")
    return any({word, os.path.basename(stem_of(path))} <= set(index.patched) for _, index in others)


def is_named_by_importers(module: Module, word: str) -> bool:
    return is_exported(module, word) or is_taken_from(module, word)


def is_of_library(project: Project, path: str) -> bool:
    return is_in_package(project, path) and is_installed(project)


def files_of_program(module: Module) -> list[str]:
    """An application's files that are loaded together with this one. A library's may be used in any combination."""
    project, own = module.project, module.source.path
    if is_of_library(project, own):
        return []
    starts = {own, *(path for path, _ in graph.importers(project, own))}
    loaded = {path for start in starts for path in graph.loaded_with(project, start).files}
    return sorted(path for path in loaded - {own} if not is_of_library(project, path))


def modules_of_program(module: Module) -> list[Module]:
    """This one, and those of `files_of_program`."""
    return [module, *filter(None, map(module.open, files_of_program(module)))]
