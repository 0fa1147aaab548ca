"""What one Python file defines, imports, refers to and calls. It is read from `ast`, and kept by content."""

import ast
import hashlib
import re
import warnings
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from accel_lint.core.lexing import join
from accel_lint.project.view import Project

_KEPT = 4000
_MOST_BROKEN_STATEMENTS = 20
_DOTTED_STRING = re.compile(r"[\w/-]*\.[\w.:]+")
_TOP_LEVEL_LINE = re.compile(r"^(?=[A-Za-z_@])(?!(?:else|elif|except|finally)\b)", re.MULTILINE)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NEVER_STOP_A_MODULE = (ast.Import, ast.ImportFrom, ast.ClassDef, *_FUNCTIONS)
_TAKES_CODE = {
    "script": "scripted",
    "compile": "compiled",
    "patch": "patched",
    "object": "patched",
    "setattr": "patched",
}
_EXAMPLE_OR_COMMENT = re.compile(r"\n *(?:>>>|#)[\w .]*\Z")
_DEFINITION = re.compile(r"\n( *)((?:async )?def|class) (\w+)\b.*(?:\n(?:\1[] \t)].*|(?=\n)))*")


class Import(NamedTuple):
    path: str
    """`a.b.c` for `import a.b.c` and for `from a.b import c`. It keeps leading dots, and may end in `*`."""
    bound: str
    row: int
    is_deferred: bool
    """Whether it stands in a function or under a condition."""
    is_tried: bool
    """Whether it stands in a `try` or a `with suppress` of its function or module."""
    is_certain: bool
    """Whether it is at the top level, after nothing that could stop the module."""


class FileIndex(NamedTuple):
    imports: tuple[Import, ...] = ()
    definitions: tuple[str, ...] = ()
    """Functions and classes, methods as `Class.method`."""
    names: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """The attributes that its `add_argument` calls give to the parsed options."""
    calls: tuple[str, ...] = ()
    """The dotted names that are called, as they are written."""
    dotted_strings: tuple[str, ...] = ()
    """Such as "package.module" and "folder/source.cu"."""
    lazy_exports: tuple[tuple[str, str], ...] = ()
    """The names and modules in the tables of a package that has a `__getattr__`."""
    scripted: tuple[str, ...] = ()
    """The last names of what is given to `torch.jit.script`. Likewise for `torch.compile`, and for mocks."""
    compiled: tuple[str, ...] = ()
    patched: tuple[str, ...] = ()


_by_content: OrderedDict[tuple[bytes, str], FileIndex] = OrderedDict()


def index_of(project: Project, path: str, word: str = "import") -> FileIndex:
    """Of at least the statements of a file that have `word`; without one, of its imports. Empty if unreadable."""
    return project.memo(_look_up, path, word)


def _look_up(project: Project, path: str, word: str) -> FileIndex:
    source = project.source(path)
    text = source.text if source else ""
    key = hashlib.sha256(text.encode(errors="surrogatepass")).digest(), word
    if key not in _by_content:
        end = _TOP_LEVEL_LINE.search(text, max(_last(word, text), text.rfind("__getattr__")) + 1)
        wanted = _DEFINITION.sub(partial(_wanted_part, word), text[: end.start() if end else None])
        _by_content[key] = _build(parse_whole(wanted) or parse(text), word != "import")
    _by_content.move_to_end(key)
    if len(_by_content) > _KEPT:
        _by_content.popitem(last=False)
    return _by_content[key]


def _last(word: str, text: str) -> int:
    """As `rfind`, but for the imports in comments and docstrings' examples, which many a function has."""
    at = text.rfind(word)
    while word == "import" and at > 0 and _EXAMPLE_OR_COMMENT.search(text, max(at - 200, 0), at):
        at = text.rfind(word, 0, at)
    return at


def _wanted_part(word: str, definition: re.Match[str]) -> str:
    """A definition up to its last statement that has the word. The rest keep their rows, as empty lines."""
    text, (indent, keyword, name) = definition[0], definition.groups()
    if (last := _last(word, text)) < 0:
        kept, rest = f"\n{indent}{keyword} {name}(): pass", text[1:]
    elif keyword == "class":
        return "\n" + _DEFINITION.sub(partial(_wanted_part, word), text[1:])
    else:
        body = text.find(":\n")
        end = _statement_start(indent).search(text, max(last, body + 2)) if body >= 0 else None
        if not end:
            return text
        kept, rest = f"{text[: end.end()]}pass", text[end.end() :]
    is_cut_in_a_string = rest.count('"""') % 2 or rest.count("'''") % 2
    return text if is_cut_in_a_string else kept + "\n" * rest.count("\n")


@cache
def _statement_start(indent: str) -> re.Pattern[str]:
    return re.compile(rf"\n{indent}    (?=[a-z_])(?!(?:else|elif|except|finally|def|class|async)\b)")


def _parse_or_fail(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def parse_whole(text: str) -> ast.Module | None:
    with suppress(SyntaxError, RecursionError, MemoryError):
        return _parse_or_fail(text)
    return None


def parse(text: str) -> ast.Module:
    """Top-level statements that this Python cannot read are left out, and the rest keep their rows."""
    for _ in range(_MOST_BROKEN_STATEMENTS):
        try:
            return _parse_or_fail(text)
        except SyntaxError as error:
            at = len("\n".join(text.split("\n")[: error.lineno]))
            starts = [0, *(match.start() for match in _TOP_LEVEL_LINE.finditer(text)), len(text)]
            number = min(bisect_right(starts, at), len(starts) - 1)
            start, end = starts[number - 1], starts[number]
            text = text[:start] + "\n" * text.count("\n", start, end) + text[end:]
        except (RecursionError, MemoryError):
            break
    return ast.Module([], [])


def dotted_name(node: ast.AST) -> str:
    """`a.b.c` as it is written, and `.c` if `b` is no name. Empty for other expressions."""
    if type(node) is ast.Attribute:
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if type(node) is ast.Name else ""


def _build(tree: ast.Module, with_expressions: bool) -> FileIndex:
    found = defaultdict[str, list[Any]](list)
    is_certain = True
    for statement in tree.body:
        _declare(statement, found, "", False, False, is_certain)
        is_certain = is_certain and not _may_stop(statement)
    names, attributes, has_lazy_table = found["names"], found["attributes"], "__getattr__" in found["definitions"]
    pending: list[Any] = [*tree.body] if with_expressions or has_lazy_table else []
    # This loop sees every node of a file, so it is written for speed.
    for node in pending:
        kind = type(node)
        if kind is ast.Name:
            names.append(node.id)
        elif kind is ast.Attribute:
            attributes.append(node.attr)
            pending.append(node.value)
        elif kind is ast.Constant:
            if type(node.value) is str and _DOTTED_STRING.fullmatch(node.value):
                found["dotted_strings"].append(node.value)
        elif isinstance(node, ast.AST):
            if type(node) is ast.Call:
                _note_call(node, found)
            elif type(node) is ast.Dict and has_lazy_table:
                pairs = zip(map(_text, node.keys), map(_text, node.values), strict=True)
                found["lazy_exports"] += filter(all, pairs)
            for name in node._fields:
                child = getattr(node, name, None)
                pending += child if type(child) is list else (child,)
    return FileIndex(**{name: tuple(dict.fromkeys(items)) for name, items in found.items()})


def _text(node: ast.AST | None) -> str:
    return node.value if type(node) is ast.Constant and type(node.value) is str else ""


def _may_stop(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr):
        return type(statement.value) is ast.Call and (
            type(statement) is ast.Expr or dotted_name(statement.value.func).endswith("importorskip")
        )
    inner = () if isinstance(statement, _NEVER_STOP_A_MODULE) else ast.walk(statement)
    return any(isinstance(each, ast.Raise | ast.Assert | ast.Expr) for each in inner)


def _declare(
    node: ast.AST, found: dict[str, list[Any]], owner: str, deferred: bool, tried: bool, certain: bool
) -> None:
    """Note the imports and definitions in a statement."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        package = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            path, bound = join(package, alias.name) if package else alias.name, alias.asname or alias.name.split(".")[0]
            found["imports"].append(Import(path, bound, node.lineno, deferred, tried, certain))
        return
    if isinstance(node, (ast.ClassDef, *_FUNCTIONS)):
        found["definitions"].append(owner + node.name)
        owner = f"{owner}{node.name}."
    is_function = isinstance(node, _FUNCTIONS)
    deferred = deferred or is_function or isinstance(node, ast.If | ast.Match)
    tried = not is_function and (tried or isinstance(node, ast.Try) or _suppresses(node))
    for block in ("body", "handlers", "orelse", "finalbody", "cases"):
        for child in getattr(node, block, ()):
            _declare(child, found, owner, deferred, tried, False)


def _note_call(call: ast.Call, found: dict[str, list[Any]]) -> None:
    function = dotted_name(call.func)
    found["calls"].append(function)
    if function.endswith("add_argument"):
        texts = map(_text, [*call.args, *(each.value for each in call.keywords if each.arg == "dest")])
        found["options"] += (text.lstrip("-").replace("-", "_") for text in texts)
    if use := _TAKES_CODE.get(function.rpartition(".")[2]):
        for given in call.args[:2]:
            # `Model(width).eval()` is about `Model`.
            while type(given) is ast.Call:
                is_chained = type(given.func) is ast.Attribute and type(given.func.value) is ast.Call
                given = given.func.value if is_chained else given.func  # type: ignore[attr-defined]
            found[use] += filter(None, (_text(given) or dotted_name(given)).split("."))


def _suppresses(node: ast.AST) -> bool:
    managers = (each.context_expr for each in node.items) if isinstance(node, ast.With) else ()
    return any(type(each) is ast.Call and dotted_name(each.func).endswith("suppress") for each in managers)
