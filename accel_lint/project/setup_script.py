"""The one reader of `setup.py`. It follows the arguments of `setup()` back to the strings that they are built from."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.core.source import Source
from accel_lint.project.index import dotted_name, parse
from accel_lint.project.view import Project

_ADDS = ("append", "extend", "insert", "update")
_BRANCHES = (ast.If, ast.IfExp, ast.ExceptHandler, ast.Match)
_BOUND = re.compile(r"[\w.-]+(?:\[.*\])?[ (]*[<>=!~](?!.*\d [A-Za-z])")
_PROJECT_NAME = re.compile(
    r"""^\[(?:project|metadata|tool\.poetry)\]\n(?:(?!\[).*\n)*?name\s*=\s*["']?([\w.-]+)""", re.M
)
_OPEN_BOUND = re.compile(r"([\w.-]+ *[<>=~]+) *(?:\{\w*\}|%s)?(?:,.*)?")


class Item(NamedTuple):
    text: str
    span: Span
    """Of the literal, with its quotes."""
    is_certain: bool
    """Whether it gets there on every machine."""
    is_listed: bool = False
    """Whether it is an element of a list, and never used as a key."""


class SetupScript(NamedTuple):
    name: str
    requirements: list[Item]
    """Requirements, and the names of files of them."""
    extras: list[Item]
    """The same for extras, builds and tests."""
    bounds: list[Item]
    """Every string that reads as a name with a version, wherever it goes."""
    strings: list[str]
    """Every string but the docstrings."""
    cuda_extensions: list[str]
    installed_alone: list[str]
    """The paths of its `scripts`, and the names of its `py_modules`."""


def setup_script_at(project: Project, path: str) -> SetupScript:
    """Ask through `project.memo`. All is empty if there is no such file."""
    return _Reader(project.source(path) or Source(path, b"", "python")).script()


def own_names(project: Project) -> list[str]:
    """What its packaging files call the project, spelt as an import would."""
    files = (project.source(os.path.join(project.root, name)) for name in ("pyproject.toml", "setup.cfg"))
    names = [match[1] for each in files if each and (match := _PROJECT_NAME.search(each.text))]
    names.append(project.memo(setup_script_at, os.path.join(project.root, "setup.py")).name)
    return [re.sub(r"[-.]", "_", each.lower()) for each in names if each]


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._nodes = list(ast.walk(parse(source.text)))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        self._values: dict[str, list[ast.AST]] = defaultdict(list)
        """What each variable is given or extended by, and what each function does."""
        self._taken_out: set[object] = set()
        for node in self._nodes:
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.FunctionDef):
            self._values[node.name] += (
                each.value for each in ast.walk(node) if type(each) is ast.Return and each.value
            )
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self._values[_variable(target)].append(node.value)
        elif isinstance(node, ast.For | ast.comprehension):
            self._values[_variable(node.target)].append(node.iter)
        elif isinstance(node, ast.withitem) and node.optional_vars:
            self._values[_variable(node.optional_vars)].append(node.context_expr)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            self._values[_variable(node.func.value)] += node.args if node.func.attr in _ADDS else ()
            self._taken_out.update(_constants(node.args) if node.func.attr == "remove" else ())
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.NotIn | ast.NotEq):
            self._taken_out.update(_constants([node.left, *node.comparators]))

    def script(self) -> SetupScript:
        calls = [node for node in self._nodes if type(node) is ast.Call and dotted_name(node.func).endswith("setup")]
        names = self._items(each.value for call in calls for each in call.keywords if each.arg == "name")
        code = [node for node in self._nodes if type(self._parents.get(node)) is not ast.Expr]
        strings = [each for each in _constants(code) if isinstance(each, str)]
        required, extras = self._given("install_requires"), self._given("extras_require", "setup_requires")
        bounds = list(self._bounds(code if calls else []))
        built = [node for node in self._nodes if type(node) is ast.Call and self._may_build_for_cuda(node.func)]
        extensions = (each for call in built for each in call.args[:1] or (one.value for one in call.keywords[:1]))
        return SetupScript(
            names[0].text if names else "",
            self._items(required),
            self._items(extras),
            bounds,
            strings,
            [each.text for each in self._items(extensions)],
            [each.text for each in self._items(self._given("scripts", "py_modules"))],
        )

    def _may_build_for_cuda(self, maker: ast.expr) -> bool:
        """Also after `extension = CUDAExtension`."""
        named = (maker, *(self._values.get(maker.id, ()) if type(maker) is ast.Name else ()))
        choices = (one for each in named for one in ((each.body, each.orelse) if type(each) is ast.IfExp else [each]))
        return any("CUDAExt" in dotted_name(each) for each in choices)

    def _given(self, *keys: str) -> Iterator[ast.AST]:
        """As a keyword, or in a dictionary of them."""
        for node in self._nodes:
            if isinstance(node, ast.keyword) and node.arg in keys:
                yield node.value
            elif isinstance(node, ast.Dict):
                pairs = zip(node.keys, node.values, strict=True)
                yield from (value for name, value in pairs if type(name) is ast.Constant and name.value in keys)
            elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Subscript):
                yield from (node.value for key in _constants([target.slice]) if key in keys)

    def _bounds(self, nodes: list[ast.AST]) -> Iterator[Item]:
        for node in nodes:
            if type(node) is not ast.Constant or type(node.value) is not str:
                continue
            if start := _OPEN_BOUND.fullmatch(node.value):  # the version is formatted into it
                parent = self._parents[node]
                parts = self._items([self._parents[parent] if type(parent) is ast.Attribute else parent])
                yield from (each._replace(text=start[1] + each.text) for each in parts if each.text[:1].isdigit())
            elif _BOUND.match(node.value):
                yield Item(node.value, self._span(node), False)

    def _is_listed(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        is_added = isinstance(parent, ast.Call) and dotted_name(parent.func).endswith(".append")
        return (is_added or isinstance(parent, ast.List | ast.Tuple | ast.Set)) and node not in self._keys

    @cached_property
    def _keys(self) -> dict[ast.AST, bool]:
        return self._reached(node.slice for node in self._nodes if isinstance(node, ast.Subscript))

    def _reached(self, starts: Iterable[ast.AST]) -> dict[ast.AST, bool]:
        """The nodes that `starts` are built from, and whether that is so on every machine."""
        certain: dict[ast.AST, bool] = {}
        pending = [(start, True) for start in starts]
        while pending:
            node, is_certain = pending.pop()
            is_certain = is_certain and self._always_runs(node)
            if node not in certain or is_certain > certain[node]:
                certain[node] = is_certain
                pending += ((each, is_certain) for each in self._parts(node))
        return certain

    def _items(self, starts: Iterable[ast.AST]) -> list[Item]:
        return [
            Item(node.value, self._span(node), is_certain and node.value not in self._taken_out, self._is_listed(node))
            for node, is_certain in self._reached(starts).items()
            if type(node) is ast.Constant and type(node.value) is str
        ]

    def _parts(self, node: ast.AST) -> Iterable[ast.AST]:
        if isinstance(node, ast.Name):
            return self._values.get(node.id, ())
        if isinstance(node, ast.Subscript):
            return [node.slice]  # deps["torch"] picks one entry of a table of all dependencies
        return () if isinstance(node, ast.Compare) else ast.iter_child_nodes(node)

    def _always_runs(self, node: ast.AST) -> bool:
        while parent := self._parents.get(node):
            is_main = isinstance(parent, ast.If) and "__main__" in _constants(ast.walk(parent.test))
            if isinstance(parent, _BRANCHES) and not is_main:
                return False
            block = parent.body if isinstance(parent, ast.FunctionDef) else []
            earlier = block[: block.index(node)] if isinstance(node, ast.stmt) and node in block else []
            if any(type(each) is ast.If and type(each.body[-1]) is ast.Return for each in earlier):
                return False
            node = parent
        return True

    def _span(self, node: ast.expr) -> Span:
        def offset(row: int, column: int) -> int:
            start, end = self._source.line_at(self._source.offset(row))
            return start + len(self._source.text[start:end].encode()[:column].decode())  # `ast` counts bytes

        return Span(offset(node.lineno, node.col_offset), offset(node.end_lineno or 0, node.end_col_offset or 0))


def _variable(target: ast.AST) -> str:
    return _variable(target.value) if isinstance(target, ast.Subscript) else dotted_name(target)


def _constants(nodes: Iterable[ast.AST | None]) -> list[object]:
    return [node.value for node in nodes if isinstance(node, ast.Constant)]
