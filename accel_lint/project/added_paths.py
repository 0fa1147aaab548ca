"""The folders that a file adds to `sys.path`."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from accel_lint.project.index import dotted_name, parse
from accel_lint.project.view import Project

_MAY_ADD = re.compile(rb"sys[\s\\]*\.[\s\\]*path\b")
_ADDERS = ("sys.path.append", "sys.path.insert", "sys.path.extend")
_REMOVERS = ("sys.path.pop", "sys.path.remove")
KEEPERS = ("str", "abspath", "realpath", "normpath", "expanduser", "fspath", "resolve", "absolute", "as_posix")
JOINERS = ("join", "joinpath", "Path", "PurePath")
"""With `KEEPERS`, which give a path as they got it."""
_CONSTANTS = {"pardir": "..", "curdir": ".", "sep": "/", "getcwd": ".", "cwd": "."}
_MOST_SPELLINGS, _MOST_STEPS = 32, 30


class Addition(NamedTuple):
    row: int
    """The last one of its top-level statement."""
    folders: tuple[str, ...]
    """Those in the project that it may mean. Where the program is started is not known."""
    is_certain: bool
    """Whether it adds just these, whenever the file is loaded and from wherever."""


def additions(project: Project, path: str) -> list[Addition]:
    """Ask through `project.memo`."""
    source = project.source(path)
    if source is None or not _MAY_ADD.search(source.text.encode(errors="replace")):
        return []
    tree = parse(source.text)
    return list(_Reader(tree, path).additions(tree, project.root))


def added_in(project: Project, folder: str) -> list[str]:
    """By the files that stand directly in a folder, such as a script or the `_init_paths.py` beside it."""
    near = (each for each in project.files_with("sys", "path", below=folder) if os.path.dirname(each) == folder)
    found = (each for path in near for each in project.memo(additions, path))
    return list(dict.fromkeys(added for each in found for added in each.folders))


def adding(project: Project, added: str) -> list[str]:
    """The folders whose files add this one."""
    folders = sorted({*map(os.path.dirname, project.files_with("sys", "path"))} - {added})
    return [each for each in folders if added in project.memo(added_in, each)]


class _Reader:
    def __init__(self, tree: ast.Module, path: str) -> None:
        self._path = path
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        self._is_in_doubt = False
        self._adders = set(_ADDERS)
        """With the file's own functions that add their argument."""
        for node in ast.walk(tree):
            if type(node) is ast.Assign:
                for target in node.targets:
                    self._values[dotted_name(target)].append(node.value)
            elif type(node) is ast.For:
                self._values[dotted_name(node.target)].append(node.iter)
            elif type(node) is ast.FunctionDef and len(node.args.args) == 1:
                if node.args.args[0].arg in (dotted_name(each) for each in self._given(node)):
                    self._adders.add(node.name)

    def additions(self, tree: ast.Module, root: str) -> Iterator[Addition]:
        # What a file takes off the path again was there for the imports between.
        removals = (each for each in ast.walk(tree) if type(each) is ast.Call and dotted_name(each.func) in _REMOVERS)
        last_removal = max((each.lineno for each in removals), default=0)
        for statement in tree.body:
            for value in self._given(statement):
                self._is_in_doubt = False
                spelt = self._spellings(value, _MOST_STEPS)
                starts = os.path.dirname(self._path), root
                meant = dict.fromkeys(os.path.normpath(os.path.join(at, each)) for each in spelt for at in starts)
                inside = tuple(each for each in meant if f"{each}{os.sep}".startswith(os.path.join(root, "")))
                is_certain = len(spelt) == 1 and os.path.isabs(spelt[0]) and _always_adds(statement)
                is_certain = is_certain and not self._is_in_doubt and statement.lineno > last_removal
                yield Addition(statement.end_lineno or 0, inside, is_certain)

    def _given(self, statement: ast.stmt) -> Iterator[ast.expr]:
        for node in ast.walk(statement):
            if type(node) is ast.Call and node.args and dotted_name(node.func) in self._adders:
                yield node.args[-1]
            elif isinstance(node, ast.Assign | ast.AugAssign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if dotted_name(target.value if type(target) is ast.Subscript else target) == "sys.path":
                    yield from (each for each in ast.walk(node.value) if type(each) is ast.List)

    def _spellings(self, node: ast.expr, steps: int) -> list[str]:
        """Empty for what cannot be worked out."""
        return list(islice(dict.fromkeys(self._spelt(node, steps - 1)), _MOST_SPELLINGS)) if steps else []

    def _spelt(self, node: ast.expr, steps: int) -> Iterator[str]:
        def joined(parts: list[ast.expr], as_path: bool) -> Iterator[str]:
            choices = islice(product(*(self._spellings(each, steps) for each in parts)), _MOST_SPELLINGS)
            return (os.path.join("", *each) if as_path else "".join(each) for each in choices)

        def above(inner: ast.expr, levels: int = 1) -> Iterator[str]:
            return (os.path.join(each, *[".."] * levels) for each in self._spellings(inner, steps))

        match node:
            case ast.Constant(str(text)) if "\0" not in text:
                yield text
            case ast.Name("__file__"):
                yield self._path
            case ast.Name(name):
                # Taken out meanwhile, as `root = dirname(root)` would lead back to itself.
                values = self._values.pop(name, [])
                found = [each for value in values[:_MOST_SPELLINGS] for each in self._spellings(value, steps)]
                self._values[name] = values
                self._is_in_doubt |= len(values) != 1
                yield from found
            case ast.List(items) | ast.Tuple(items):
                yield from (each for item in items for each in self._spellings(item, steps))
            case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
                yield from joined([left, right], type(operator) is ast.Div)
            case ast.JoinedStr(parts):
                yield from joined([each.value if type(each) is ast.FormattedValue else each for each in parts], False)
            case ast.Attribute(inner, "parent") | ast.Call(ast.Attribute(_, "dirname") | ast.Name("dirname"), [inner]):
                yield from above(inner)
            case ast.Subscript(ast.Call(ast.Attribute(_, "split"), [inner]), ast.Constant(0)):
                yield from above(inner)
            case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(level))) if level < _MOST_STEPS:
                yield from above(inner, level + 1)
            case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name), []) if name in _CONSTANTS:
                yield _CONSTANTS[name]
            case ast.Call(ast.Attribute(inner, name), given) if name == "joinpath" or (name in KEEPERS and not given):
                yield from joined([inner, *given], True)
            case ast.Call(ast.Attribute(_, name) | ast.Name(name), given) if name in (*JOINERS, *KEEPERS):
                yield from joined(given, True)


def _always_adds(statement: ast.stmt) -> bool:
    """Also under `if folder not in sys.path:`."""
    match statement:
        case ast.If(ast.Compare(_, [ast.NotIn()], [holder]), [ast.Expr()], []):
            return dotted_name(holder) == "sys.path"
    return isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign)
