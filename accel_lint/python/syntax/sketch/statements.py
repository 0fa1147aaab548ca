"""The statements of a sketch, and the way in."""

import ast
import re
import symtable
import warnings
from typing import Any

import libcst as cst

from accel_lint.core.errors import UnreadableError
from accel_lint.core.lexing import PYTHON_DEFINITION
from accel_lint.python.syntax.layout import Slot
from accel_lint.python.syntax.parsing import is_too_deep
from accel_lint.python.syntax.sketch.canvas import SPAN_BASE, Canvas, Node, TooRareError, put
from accel_lint.python.syntax.sketch.expressions import (
    AUGMENTED,
    Drawers,
    argument,
    expression,
    holder,
    parameters,
    with_elements,
    with_fields,
)

_MASKED_STRING = re.compile(r"\$\$+")
_SURELY_SHALLOW = 5000
_FROM = re.compile(r"from[ .]*")

warnings.filterwarnings("ignore", module=re.escape(__package__ or ""))  # Python's own, as of `1if x else 2`


def sketch(slot: Slot, parent: cst.CSTNode) -> tuple[cst.CSTNode, Canvas] | None:
    """None if the statement is broken, or has a form that is left to LibCST."""
    outline = slot.body.outline
    code, shifts, is_wrapped = slot.excerpt(outline.masked)
    if "$" in code:
        code = _MASKED_STRING.sub(_blank_string, code).replace("$", '"')
    if is_too_deep(code):
        return None
    try:
        if len(code) > _SURELY_SHALLOW:
            symtable.symtable(code, __name__, "exec")  # it refuses a chain on which `ast` or LibCST would overflow
        if ";" in code or not code.isascii():
            return None
        (source,) = compile(code, __name__, "exec", ast.PyCF_ONLY_AST, True).body  # type: ignore[attr-defined]
        canvas = Canvas(outline, code.split("\n"), shifts)
        return _statement(canvas, source.body[0] if is_wrapped else source, parent), canvas
    except (TooRareError, SyntaxError, ValueError):
        return None
    except (RecursionError, MemoryError):
        raise UnreadableError("the code is nested too deeply for Python's parser", slot.span.start) from None


def _blank_string(masked: re.Match[str]) -> str:
    return f'"{" " * (len(masked[0]) - 2)}"'


def _statement(canvas: Canvas, source: ast.stmt, parent: Node) -> Node:
    if draw := _COMPOUND.get(type(source)):
        return draw(canvas, source, parent)
    node = canvas.placed(cst.SimpleStatementLine, parent, source)
    put(node, "body", (_SMALL[type(source)](canvas, source, node),))
    return node


def _suite(canvas: Canvas, sources: list[ast.stmt], parent: Node) -> Node:
    first = sources[0]
    start = canvas.start(first)
    if not canvas.lines[first.lineno - 1][: first.col_offset].isspace():
        node = canvas.placed(cst.SimpleStatementSuite, parent, first)
        put(node, "body", (_SMALL[type(first)](canvas, first, node),))
        return node
    node = canvas.unplaced(cst.IndentedBlock, parent)
    if not getattr(first, "decorator_list", None):
        canvas.spans[node] = start * SPAN_BASE + canvas.end(sources[-1])
    put(node, "body", tuple([_statement(canvas, each, node) for each in sources]))
    return node


def _clause(canvas: Canvas, kind: type, sources: list[ast.stmt], parent: Node) -> Node:
    if not sources:
        return None
    node = canvas.unplaced(kind, parent)
    put(node, "body", _suite(canvas, sources, node))
    return node


def _if(canvas: Canvas, source: ast.If, parent: Node) -> Node:
    node, rest = canvas.placed(cst.If, parent, source), source.orelse
    put(node, "test", expression(canvas, source.test, node))
    put(node, "body", _suite(canvas, source.body, node))
    if rest and type(rest[0]) is ast.If and canvas.masked.startswith("elif", canvas.start(rest[0])):
        put(node, "orelse", _if(canvas, rest[0], node))
    else:
        put(node, "orelse", _clause(canvas, cst.Else, rest, node))
    return node


_FOR, _WHILE = with_fields(cst.For, target="target", iter="iter"), with_fields(cst.While, test="test")


def _loop(canvas: Canvas, source: ast.For | ast.While, parent: Node) -> Node:
    node = (_WHILE if type(source) is ast.While else _FOR)(canvas, source, parent)
    put(node, "body", _suite(canvas, source.body, node))
    put(node, "orelse", _clause(canvas, cst.Else, source.orelse, node))
    return node


def _with(canvas: Canvas, source: ast.With, parent: Node) -> Node:
    node, items = canvas.placed(cst.With, parent, source), []
    for each in source.items:
        items.append(item := holder(canvas, cst.WithItem, "item", each.context_expr, node))
        put(item, "asname", holder(canvas, cst.AsName, "name", each.optional_vars, item))
    put(node, "items", tuple(items))
    put(node, "body", _suite(canvas, source.body, node))
    return node


def _try(canvas: Canvas, source: ast.Try, parent: Node) -> Node:
    node = canvas.placed(cst.Try, parent, source)
    put(node, "body", _suite(canvas, source.body, node))
    put(node, "handlers", tuple([_handler(canvas, each, node) for each in source.handlers]))
    put(node, "orelse", _clause(canvas, cst.Else, source.orelse, node))
    put(node, "finalbody", _clause(canvas, cst.Finally, source.finalbody, node))
    return node


def _handler(canvas: Canvas, source: ast.ExceptHandler, parent: Node) -> Node:
    node, named = canvas.placed(cst.ExceptHandler, parent, source), None
    put(node, "type", expression(canvas, source.type, node))
    if source.name:
        put(named := canvas.unplaced(cst.AsName, node), "name", canvas.unplaced_word(source.name, named))
    put(node, "name", named)
    put(node, "body", _suite(canvas, source.body, node))
    return node


def _definition(canvas: Canvas, source: ast.FunctionDef | ast.ClassDef, parent: Node) -> Node:
    header = PYTHON_DEFINITION.match(canvas.masked, canvas.start(source))
    if not header or getattr(source, "type_params", None):
        raise TooRareError
    kind = cst.ClassDef if type(source) is ast.ClassDef else cst.FunctionDef
    node = canvas.unplaced(kind, parent) if source.decorator_list else canvas.placed(kind, parent, source)
    decorators = [holder(canvas, cst.Decorator, "decorator", each, node) for each in source.decorator_list]
    put(node, "decorators", tuple(decorators))
    put(node, "name", canvas.word(source.name, node, header.start(1)))
    put(node, "type_parameters", None)
    if isinstance(source, ast.ClassDef):
        if any(type(each) is ast.Starred for each in source.bases) or not all(each.arg for each in source.keywords):
            raise TooRareError
        put(node, "bases", tuple([argument(canvas, each, node) for each in source.bases]))
        put(node, "keywords", tuple([argument(canvas, each, node) for each in source.keywords]))
    else:
        put(node, "params", parameters(canvas, source.args, node))
        put(node, "returns", holder(canvas, cst.Annotation, "annotation", source.returns, node))
    put(node, "body", _suite(canvas, source.body, node))
    return node


def _assign(canvas: Canvas, source: ast.Assign, parent: Node) -> Node:
    node = canvas.placed(cst.Assign, parent, source)
    put(node, "targets", tuple([holder(canvas, cst.AssignTarget, "target", each, node) for each in source.targets]))
    put(node, "value", expression(canvas, source.value, node))
    return node


_ANNOTATED = with_fields(cst.AnnAssign, target="target", value="value")
_AUGMENTED = with_fields(cst.AugAssign, target="target", value="value")
_RAISE = with_fields(cst.Raise, exc="exc")


def _annotated(canvas: Canvas, source: ast.AnnAssign, parent: Node) -> Node:
    if canvas.is_bracketed(source):
        raise TooRareError  # LibCST refuses it, and a file must give the same result however it is parsed
    node = _ANNOTATED(canvas, source, parent)
    put(node, "annotation", holder(canvas, cst.Annotation, "annotation", source.annotation, node))
    return node


def _augmented(canvas: Canvas, source: ast.AugAssign, parent: Node) -> Node:
    node = _AUGMENTED(canvas, source, parent)
    put(node, "operator", canvas.unplaced(AUGMENTED[type(source.op)], node))
    return node


def _raise(canvas: Canvas, source: ast.Raise, parent: Node) -> Node:
    node = _RAISE(canvas, source, parent)
    put(node, "cause", holder(canvas, cst.From, "item", source.cause, node))
    return node


def _delete(canvas: Canvas, source: ast.Delete, parent: Node) -> Node:
    node = canvas.placed(cst.Del, parent, source)
    if len(source.targets) > 1 or canvas.masked[canvas.end(source) - 1] == ",":
        put(node, "target", with_elements(canvas, canvas.unplaced(cst.Tuple, node), source.targets))
    else:
        put(node, "target", expression(canvas, source.targets[0], node))
    return node


def _declaration(canvas: Canvas, source: ast.Global | ast.Nonlocal, parent: Node) -> Node:
    node = canvas.placed(cst.Global if type(source) is ast.Global else cst.Nonlocal, parent, source)
    put(node, "names", items := tuple([canvas.unplaced(cst.NameItem, node) for _ in source.names]))
    for item, name in zip(items, source.names, strict=True):
        put(item, "name", canvas.unplaced_word(name, item))
    return node


def _dotted(canvas: Canvas, path: str, start: int, parent: Node) -> Node:
    before, _, last = path.rpartition(".")
    if not before:
        return canvas.word(path, parent, start)
    if not canvas.masked.startswith(path, start):
        raise TooRareError
    node = canvas.between(cst.Attribute, parent, start, start + len(path))
    put(node, "value", _dotted(canvas, before, start, node))
    put(node, "attr", canvas.word(last, node, start + len(before) + 1))
    return node


def _alias(canvas: Canvas, source: ast.alias, parent: Node) -> Node:
    node, named = canvas.unplaced(cst.ImportAlias, parent), None
    put(node, "name", _dotted(canvas, source.name, canvas.start(source), node))
    if source.asname:
        named = canvas.unplaced(cst.AsName, node)
        put(named, "name", canvas.word(source.asname, named, canvas.end(source) - len(source.asname)))
    put(node, "asname", named)
    return node


def _import(canvas: Canvas, source: ast.Import | ast.ImportFrom, parent: Node) -> Node:
    node = canvas.placed(cst.Import if type(source) is ast.Import else cst.ImportFrom, parent, source)
    if type(source) is ast.ImportFrom:
        keyword: Any = _FROM.match(canvas.masked, canvas.start(source))
        put(node, "relative", tuple([canvas.unplaced(cst.Dot, node) for _ in range(source.level)]))
        put(node, "module", source.module and _dotted(canvas, source.module, keyword.end(), node))
    if source.names[0].name == "*":
        put(node, "names", canvas.unplaced(cst.ImportStar, node))
    else:
        put(node, "names", tuple([_alias(canvas, each, node) for each in source.names]))
    return node


_COMPOUND = Drawers(
    {
        ast.AsyncFor: _loop,
        ast.AsyncFunctionDef: _definition,
        ast.AsyncWith: _with,
        ast.ClassDef: _definition,
        ast.For: _loop,
        ast.FunctionDef: _definition,
        ast.If: _if,
        ast.Try: _try,
        ast.While: _loop,
        ast.With: _with,
    }
)
_SMALL = Drawers(
    {
        ast.AnnAssign: _annotated,
        ast.Assert: with_fields(cst.Assert, test="test", msg="msg"),
        ast.Assign: _assign,
        ast.AugAssign: _augmented,
        ast.Break: with_fields(cst.Break),
        ast.Continue: with_fields(cst.Continue),
        ast.Delete: _delete,
        ast.Expr: with_fields(cst.Expr, value="value"),
        ast.Global: _declaration,
        ast.Import: _import,
        ast.ImportFrom: _import,
        ast.Nonlocal: _declaration,
        ast.Pass: with_fields(cst.Pass),
        ast.Raise: _raise,
        ast.Return: with_fields(cst.Return, value="value"),
    }
)
