"""Code that an application never runs. A library's users may run all of it."""

import os
import re
from collections import Counter
from collections.abc import Iterator

import libcst as cst

from accel_lint.project import graph
from accel_lint.project.discovery import MOST_FILES_BESIDE_CONFIG, is_bulk_data
from accel_lint.project.index import Import, index_of
from accel_lint.project.packages import is_installed, is_test_path, locate, stem_of
from accel_lint.project.view import Project
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.exposure import is_script
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, is_not, last_name

_NAMING_CODE = (".yaml", ".yml", ".json", ".toml", ".gin", ".sh", ".md", ".rst", ".ipynb")
_OWN_NAMES = r"\b(?:globals|locals|vars|eval|Fire)(?<!\.eval)\s*\(|sys\.modules"


def is_never_run(module: Module, node: cst.CSTNode) -> bool:
    if is_installed(module.project) or is_test_path(module.project, module.source.path):
        return False
    if any(_values_of(module, holder.test) == {not truth} for holder, truth in tests_around(module, node)):
        return True
    return _is_in_unused(module, node)


def _is_in_unused(module: Module, node: cst.CSTNode) -> bool:
    """A class's body runs with its module, but a function's only if it, or the class that it is in, is used."""
    around = [parent for _, parent in module.tree.lineage(node) if isinstance(parent, calls.Callee)]
    return scopes.function_of(module, node) is not None and bool(around) and _is_unused(module, around[-1])


@memoized(True)
def _is_unused(module: Module, definition: calls.Callee) -> bool:
    # A base class may register its subclasses, and a network may come out of a pickle.
    if any(last_name(each.value) != "object" for each in getattr(definition, "bases", ())):
        return False
    word, path = definition.name.value, module.source.path
    if not _imports_of(module) or word.endswith("__") or not _is_closed(module, definition):
        return False
    if any(each != path for each in module.project.files_with(word) if _has_word(module.project, each, word)):
        return False
    return all(_is_in_unused(module, each) for each in scopes.reads(module, definition.name))


def _is_closed(module: Module, definition: calls.Callee) -> bool:
    """Whether it can be got at only by its name, in the code of a project that has a program to run."""
    project, word = module.project, definition.name.value
    if definition.decorators or scopes.scope_of(module, definition) is not module.tree.root:
        return False
    if not project.memo(_is_application, type(module)) or _is_looked_into(module):
        return False
    quoted = re.compile(rb"""["'][\w.:]*\b%b["']""" % word.encode())
    if any(project.has_match(each, quoted) for each in project.files_with(word)):
        return False
    return word not in project.memo(_words_outside_code)


def _has_word(project: Project, path: str, word: str) -> bool:
    return project.has_match(path, re.compile(rb"\b%b\b" % word.encode()))


def _is_application(project: Project, kind: type[Module]) -> bool:
    if project.is_file(os.path.join(project.root, "hubconf.py")):
        return False
    modules = (kind.consulted(project, each) for each in project.files(".py") if os.path.dirname(each) == project.root)
    return any(each and is_script(each) for each in modules)


def _words_outside_code(project: Project) -> frozenset[str]:
    """A configuration may name what to run, and a manual what to call."""
    files = project.files(*_NAMING_CODE)
    folders = Counter(map(os.path.dirname, files))
    paths = (each for each in files if folders[os.path.dirname(each)] <= MOST_FILES_BESIDE_CONFIG)
    sources = filter(None, (project.source(each) for each in paths if not is_bulk_data(each)))
    return frozenset(word for each in sources for word in re.findall(r"[A-Za-z_]\w*", each.text))


@memoized([])
def _imports_of(module: Module) -> list[tuple[str, Import, list[str]]]:
    """Each with what it takes. One that leads nowhere goes by its name, as an application may add to `sys.path`."""
    project, path = module.project, module.source.path
    name, found = os.path.basename(stem_of(path)), []
    for importer in project.files_with(name):
        for each in index_of(project, importer).imports:
            if name in (parts := each.path.split(".")) and (locate(project, importer, each.path) or [path])[0] == path:
                found.append((importer, each, parts[len(parts) - parts[::-1].index(name) :]))
    return found


@memoized(True)
def _is_looked_into(module: Module) -> bool:
    """Whether a module's names may be looked up by a string that is made at run time."""
    project, path = module.project, module.source.path
    if path.endswith("__init__.py") or re.search(_OWN_NAMES, module.outline.masked):
        return True
    if graph.is_named_in_string(project, path):
        return True
    for importer, found, rest in _imports_of(module):
        other = module.open(importer)
        if rest == ["*"] or not other:
            return True
        for name in () if rest else other.tree.names(found.bound, other.tree.root):
            parent = other.tree.parent(name)
            is_member = type(parent) is cst.Attribute and parent.attr.value != "__dict__"
            if scopes.is_read(other, name) and (not is_member or found.path.startswith(f"{found.bound}.")):
                return True
    return False


@memoized(frozenset())
def _values_of(module: Module, test: cst.BaseExpression) -> frozenset[bool | None]:
    """What an option is in the project's calls. None is unknown, as is a variable, which is there to be changed."""
    if type(test) is cst.UnaryOperation and is_not(test):
        return frozenset(each if each is None else not each for each in _values_of(module, test.expression))
    bound = [each.node for each in scopes.reaching(module, test)] if type(test) is cst.Name else []
    if len(bound) != 1 or type(bound[0]) is not cst.Param or not _has_all_calls_in_sight(module, bound[0]):
        return frozenset([None])
    return frozenset(value for each in calls.arguments(module, bound[0]) for value in _values_given(each))


def _values_given(given: calls.Use | None) -> Iterator[bool | None]:
    if given is None:
        yield None
    elif is_constant(given.node):
        yield is_constant(given.node, "True")
    else:
        yield from _values_of(given.module, given.node)


def _has_all_calls_in_sight(module: Module, parameter: cst.Param) -> bool:
    function = scopes.scope_of(module, parameter.name)
    if type(function) is not cst.FunctionDef or function.decorators:
        return False
    named = scopes.scope_of(module, function) if function.name.value == "__init__" else function
    if not isinstance(named, calls.Callee) or not _is_closed(module, named):
        return False
    # The call graph leaves out what a definition does with itself, as `cls(...)` does.
    inside = (each for each in flow.references(module, named) if module.tree.contains(named, each))
    is_recursive = any(flow.call_of(module, each) for each in inside)
    return not is_recursive and not module.offsets_in(named, r"\bcls\s*\(", "__class__", r"\btype\s*\(")
