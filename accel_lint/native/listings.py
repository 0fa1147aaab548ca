"""Where build files name a source, by its path or by a glob."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from accel_lint.core.finding import Span
from accel_lint.core.source import Source
from accel_lint.native import build, cmake
from accel_lint.native.file import GPU_SOURCES, HOST_SOURCES
from accel_lint.project.index import parse_whole
from accel_lint.project.view import Project

_PACKAGING_FILES = (f"{os.sep}MANIFEST.in", f"{os.sep}pyproject.toml", f"{os.sep}setup.cfg")
_GLOB = re.compile(r"[\w./*${}-]*\*[\w./*${}\[\]-]*")
_BUILDS_EXTENSION = re.compile(r"Extension\b|OpBuilder\b|cpp_extension|package_data|\bload_jit\b")
_BUILDS_ON_HOST = re.compile(r"Extension\(|OpBuilder\b")
_BUILDS_FOR_GPU = re.compile(r"CUDAExtension|CUDAOpBuilder|cpp_extension\.load\b|(?<![\w.])load\(|\bnvcc\b")
# A glob, a template, or a bare suffix that is added to names or tested for.
_COMPUTED_NAME = re.compile(r"(?:\S*[*{%]\S*?)?\.[\w*\[\]]+")
_HOST_BUILDERS = ("CppExtension", "Extension", "Pybind11Extension")


@dataclass
class Listing:
    """What one build file says."""

    source: Source
    mentions: list[Span] = field(default_factory=list)
    """Each place where the source's file name stands."""
    globs: list[str] = field(default_factory=list)
    """With `*` for whatever is computed."""
    problem: str | None = None
    """Why the file would not build the source under a `.cu` name, if it is this source that it lists."""


def _mentions(text: str, name: str, start: int = 0, end: int | None = None) -> list[Span]:
    pattern = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)")
    return [Span(*match.span()) for match in pattern.finditer(text, start, len(text) if end is None else end)]


def _rendered(node: ast.AST, values: dict[str, list[ast.expr]], depth: int = 0) -> str:
    """A path expression as a pattern."""
    parts: list[ast.expr] = []
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.Name) and len(values.get(node.id, ())) == 1 and depth < 8:
        return _rendered(values[node.id][0], values, depth + 1)
    if isinstance(node, ast.JoinedStr):
        return "".join(_rendered(each, values, depth) for each in node.values)
    if isinstance(node, ast.FormattedValue):
        return _rendered(node.value, values, depth)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _rendered(node.left, values, depth) + _rendered(node.right, values, depth)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        parts = [node.left, node.right]
    elif isinstance(node, ast.Call):
        function = ast.unparse(node.func)
        if function.rpartition(".")[2] in ("join", "Path", "str") or function == "glob.glob":
            parts = node.args
        elif isinstance(node.func, ast.Attribute) and node.func.attr in ("glob", "rglob"):
            parts = [node.func.value, *[ast.Constant("**")] * (node.func.attr == "rglob"), *node.args]
    return "/".join(_rendered(each, values, depth) for each in parts) or "*"


def _python_listing(source: Source, name: str) -> Listing:
    listing = Listing(source)
    if (tree := parse_whole(source.text)) is None:
        return Listing(source, _mentions(source.text, name), ["*.*"], "cannot be parsed")
    nodes = list(ast.walk(tree))
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    values: dict[str, list[ast.expr]] = {}
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            values.setdefault(node.targets[0].id, []).append(node.value)
    code = build.without_comments(source)
    for node in nodes:
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str) or isinstance(parents[node], ast.Expr):
            continue
        path: ast.AST = node
        while _rendered(parents[path], values).endswith(node.value) and node.value not in ("", "*"):
            path = parents[path]
        if _mentions(node.value, name):
            start, end = source.offset(node.lineno), source.offset((node.end_lineno or node.lineno) + 1)
            listing.mentions += _mentions(code, name, start, end)
            while not isinstance(path, ast.stmt):
                path = parents[path]
                if isinstance(path, ast.Call) and ast.unparse(path.func).rpartition(".")[2] in _HOST_BUILDERS:
                    listing.problem = "builds it in an extension that has no GPU compiler"
        elif _COMPUTED_NAME.fullmatch(node.value):
            pattern = re.sub(r"^(\*+/|\.\.?/)+", "", re.sub(r"\{\w*\}|%s", "*", _rendered(path, values)))
            listing.globs.append("*" * pattern.startswith(".") + pattern)
    listing.mentions = sorted(set(listing.mentions))
    if _BUILDS_ON_HOST.search(code) and not _BUILDS_FOR_GPU.search(code):
        listing.problem = "builds it in an extension that has no GPU compiler"
    return listing


def _manifest_globs(code: str) -> Iterator[str]:
    for line in code.split("\n"):
        command, *words = line.split() or [""]
        if command == "recursive-include" and words:
            yield from (f"{words[0].rstrip('/')}/**/{pattern}" for pattern in words[1:])
        elif command in ("include", "global-include"):
            yield from (word for word in words if "*" in word)
        elif command == "graft":
            yield from (f"{word.rstrip('/')}/*" for word in words)


def manifest_patterns(manifest: Source) -> list[str]:
    """The names and globs that a MANIFEST.in ships."""
    code = build.without_comments(manifest)
    lists = re.findall(r"(?m)^[ \t]*(?:global-)?include[ \t](.*)", code)
    return [*_manifest_globs(code), *(word.removeprefix("./") for each in lists for word in each.split())]


def _text_listing(source: Source, name: str) -> Listing:
    code = build.without_comments(source)
    listing = Listing(source, _mentions(code, name))
    if source.path.endswith("MANIFEST.in"):
        listing.globs = list(_manifest_globs(code))
    elif source.path.endswith(build.CMAKE_FILES):
        script = cmake.Script(source.text)
        computed = [
            each for command in script.commands for each in command.arguments if re.search(r"\*|\}\.\w+$", each)
        ]
        listing.globs = list(script.patterns(computed))
    elif source.path.endswith(_PACKAGING_FILES):
        listing.globs = [each for each in _GLOB.findall(code) if each.endswith(HOST_SOURCES + GPU_SOURCES)]
    else:
        listing.globs = [
            each for each in _GLOB.findall(code) if each.endswith(HOST_SOURCES) and not source.path.endswith(".sh")
        ]
        listing.globs += [name] if _mentions(code, os.path.splitext(name)[0] + ".o") else []
        listing.problem = "has its own commands for it"
    return listing


def listings(project: Project, name: str) -> Iterator[Listing]:
    """Of every file that may take part in building or shipping a source called `name`."""
    texts = os.path.splitext(name)[1], "Extension("
    for path in sorted({path for text in texts for path in project.files_containing(text)}):
        source = project.source(path)
        if source and (name in source.text or _BUILDS_EXTENSION.search(source.text)):
            yield _python_listing(source, name)
    for source in build.sources(project, *build.CMAKE_FILES, *build.OTHER_BUILD_FILES, *_PACKAGING_FILES):
        yield _text_listing(source, name)


def meant_by(project: Project, source: Source, mention: Span) -> list[str]:
    """The files that a mention can mean, going by the folders written before the name."""
    written = re.search(r"[\w./\\-]*\Z", source.text[max(mention.start - 300, 0) : mention.start])
    folders = re.sub(r"^(\.*/)+", "", re.sub(r"\\+", "/", written[0])) if written else ""
    tail = os.path.normpath(folders + source.text[mention.start : mention.end])
    found = [path for path in project.files(*HOST_SOURCES) if path.endswith(os.sep + tail)]
    base = os.path.dirname(source.path)
    while len(found) > 1 and len(base) >= len(project.root):
        if os.path.join(base, tail) in found:
            return [os.path.join(base, tail)]
        base = os.path.dirname(base) if base != project.root else ""
    return found
