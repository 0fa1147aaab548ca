"""Which tests replace a name with a mock while they run some code."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from accel_lint.project.packages import is_test_path, stem_of
from accel_lint.project.view import Project
from accel_lint.python.semantic import calls, scopes
from accel_lint.python.semantic.exposure import has_tests
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, dotted, last_name, string

_PATCHERS = ("patch", "object", "setattr")
_MAY_PATCH = (
    r"(?:patch|patch\.object|setattr)\(\s*[^)]*(?:cuda|torch)",
    r"\.cuda\.(?:\w+ *=[^=]|assert_|return_value)",
)
_IN_DOCTEST = re.compile(r"""(?m)^[ \t]*(?:>>>|\.\.\.) .*?\bpatch\(\s*["']([\w.]+)""")
_OF_MOCKS = re.compile(r"assert_\w*call\w*|return_value")
_SET_UP = re.compile(r"set[uU]p")
_MOST_CALLERS = 12
"""Beyond these, any test is taken to get there. That only holds a fix back."""


class _Patch(NamedTuple):
    path: str
    names: frozenset[str] | None
    """What the test mentions. None if the patch is for the tests of other files."""
    is_test: bool = True
    """Other code counts only where it is seen to run something under its patch."""


def patching_test(module: Module, node: cst.CSTNode, name: str) -> str | None:
    """The path of a test that patches the dotted `name`, and may run `node`."""
    stem = os.path.basename(stem_of(module.source.path))
    parts = name.split(".")
    holders = (".".join(parts[:length]) for length in range(1, len(parts)))
    endings = (
        f".{name}",
        f".{stem}.{parts[-1]}",
        *(f".{stem}.{each}" for each in holders),
        ".torch.cuda" * ("cuda." in name) or name,
    )
    by_target = module.project.memo(_patches_by_target, type(module))
    found = [each for target in by_target if target.endswith(endings) for each in by_target[target]]
    function = scopes.function_of(module, node)
    entries = _entries(module, function) if found and type(function) is cst.FunctionDef else frozenset({stem})
    found.sort(key=lambda each: each.path)
    return next((each.path for each in found if _may_run(module.project, each, entries)), None)


@memoized(frozenset())
def names_replaced(module: Module) -> frozenset[str]:
    """The dotted names for which a file puts in something of its own, as a stand-in or in a doctest."""
    return frozenset(target for _, target in _targets(module)).union(_IN_DOCTEST.findall(module.source.text))


def mocks_cuda(module: Module, test: cst.CSTNode) -> bool:
    return any("torch.cuda" in target and module.tree.contains(test, node) for node, target in _targets(module))


def _may_run(project: Project, patch: _Patch, entries: frozenset[str] | None) -> bool:
    if entries is None or patch.names is not None:
        return patch.is_test if entries is None else not entries.isdisjoint(patch.names or ())
    return any(is_test_path(project, path) for word in entries for path in project.files_with(word))


@memoized(None)
def _entries(module: Module, start: cst.FunctionDef) -> frozenset[str] | None:
    """The names of the functions and classes through which a function may be run. None if they are too many."""
    names, pending = set[str](), [(module, start)]
    for other, function in pending:  # which grows meanwhile
        holder = scopes.scope_of(other, function)
        is_implicit = function.name.value == "forward" or function.name.value.startswith("__")
        names.add(holder.name.value if is_implicit and type(holder) is cst.ClassDef else function.name.value)
        for user, node, _ in calls.uses(other, function):
            caller = user.tree.enclosing(node, cst.FunctionDef)
            if caller and (user, caller) not in pending and not is_test_path(user.project, user.source.path):
                pending.append((user, caller))
            if len(pending) > _MOST_CALLERS:
                return None
    return frozenset(names)


def _patches_by_target(project: Project, kind: type[Module]) -> dict[str, list[_Patch]]:
    pattern = re.compile("|".join(_MAY_PATCH).encode())
    naming = project.files_with("cuda") + project.files_with("torch")
    paths = [each for each in naming if is_test_path(project, each)] + project.files_with("unittest")
    modules = kind.surveyed(project, (each for each in sorted(set(paths)) if project.has_match(each, pattern)))
    found: dict[str, list[_Patch]] = {}
    for module in modules:
        is_test = is_test_path(project, module.source.path) or has_tests(module)
        for node, target in _targets(module):
            if is_test:
                found.setdefault(f".{target}", []).append(_Patch(module.source.path, _mentioned(module, node)))
            elif type(item := module.tree.parent(node)) is cst.WithItem and (block := module.tree.parent(item)):
                found.setdefault(f".{target}", []).append(_Patch(module.source.path, _words_in(module, block), False))
    return found


def _targets(module: Module) -> Iterator[tuple[cst.CSTNode, str]]:
    for call in module.select(cst.Call, _MAY_PATCH[0]):
        first = argument(call, 0, "target")
        if first and last_name(call) in _PATCHERS:
            member = string(argument(call, 1, "attribute", "name"))
            yield call, string(first) or f"{qualified(module, first) or dotted(first)}.{member}"
    for node in module.select(cst.Attribute, _MAY_PATCH[1]):
        if last_name(node.value) == "cuda" and _OF_MOCKS.fullmatch(node.attr.value):
            yield node, "torch.Tensor.cuda"
        elif scopes.binding_at(module, node) and (name := qualified(module, node.value)):
            yield node, f"{name}.{node.attr.value}"


def _mentioned(module: Module, patch: cst.CSTNode) -> frozenset[str] | None:
    if os.path.basename(module.source.path) == "conftest.py":
        return None
    test = module.tree.enclosing(patch, cst.FunctionDef)
    is_test = test is not None and test.name.value.startswith("test")
    words = _words_in(module, test if test and is_test else module.tree.root)
    helpers = [each for other in (module, *_conftests(module)) for each in _helpers_in(other)]
    while more := {word for name, body in helpers if name in words or _SET_UP.match(name) for word in body} - words:
        words |= more
    return words


def _conftests(module: Module) -> Iterator[Module]:
    folders = (each for each in Path(module.source.path).parents if each.is_relative_to(module.project.root))
    return filter(None, (module.open(str(each / "conftest.py")) for each in folders))


@memoized([])
def _helpers_in(module: Module) -> list[tuple[str, frozenset[str]]]:
    """A test also runs what its fixtures and helpers mention."""
    functions = module.select(cst.FunctionDef, r"def\s+(?!test)\w")
    return [(each.name.value, _words_in(module, each)) for each in functions if not each.name.value.startswith("test")]


@memoized(frozenset())
def _words_in(module: Module, scope: cst.CSTNode) -> frozenset[str]:
    start, end = module.span(scope)
    return frozenset(map(sys.intern, re.findall(r"\w+", module.outline.masked[start:end])))
