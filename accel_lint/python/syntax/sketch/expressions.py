"""The expressions of a sketch. Each function takes the canvas, a node of `ast`, and the parent of the node to make."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from accel_lint.core.lexing import PYTHON_COMMENT_OR_STRING
from accel_lint.python.syntax.sketch.canvas import SPAN_BASE, Canvas, Node, TooRareError, put

_STRING_OR_COMMENT = re.compile(rf"(?P<prefix>[a-zA-Z]*)(?P<quoted>{PYTHON_COMMENT_OR_STRING})")
_TEXT_OR_FIELD = re.compile(
    r"(?P<text>(?:[^{}]|\{\{|\}\})+)|\{\s*(?P<code>[^{}!:='\"\\#\n]+)(?:!(?P<conversion>\w))?(?::(?P<spec>[^{}]*))?\}|."
)
_CLOSES = re.compile(r"\s*\)")
_NUMBERS: dict[type, type] = {int: cst.Integer, float: cst.Float, complex: cst.Imaginary}
_OPERATORS: dict[type, type] = {
    ast.Add: cst.Add, ast.Sub: cst.Subtract, ast.Mult: cst.Multiply, ast.Div: cst.Divide, ast.Mod: cst.Modulo,
    ast.FloorDiv: cst.FloorDivide, ast.Pow: cst.Power, ast.MatMult: cst.MatrixMultiply, ast.LShift: cst.LeftShift,
    ast.RShift: cst.RightShift, ast.BitOr: cst.BitOr, ast.BitAnd: cst.BitAnd, ast.BitXor: cst.BitXor,
    ast.And: cst.And, ast.Or: cst.Or, ast.Not: cst.Not, ast.USub: cst.Minus, ast.UAdd: cst.Plus,
    ast.Invert: cst.BitInvert, ast.Eq: cst.Equal, ast.NotEq: cst.NotEqual, ast.Lt: cst.LessThan,
    ast.LtE: cst.LessThanEqual, ast.Gt: cst.GreaterThan, ast.GtE: cst.GreaterThanEqual, ast.Is: cst.Is,
    ast.IsNot: cst.IsNot, ast.In: cst.In, ast.NotIn: cst.NotIn,
}  # fmt: skip
AUGMENTED: dict[type, type] = {
    source: kind for source, plain in _OPERATORS.items() if (kind := getattr(cst, f"{plain.__name__}Assign", None))
}
Draw = Callable[[Canvas, Any, Node], Node]


class Drawers(dict[type, Draw]):
    def __missing__(self, kind: type) -> Draw:
        raise TooRareError


def expression(canvas: Canvas, source: ast.expr | None, parent: Node) -> Node:
    return source and _DRAW[type(source)](canvas, source, parent)


def with_fields(kind: type, **fields: str) -> Draw:
    """For a node whose fields are all expressions: their names in LibCST, and in `ast`."""
    pairs = tuple(fields.items())

    def draw(canvas: Canvas, source: Any, parent: Node) -> Node:
        node = canvas.placed(kind, parent, source)
        for name, theirs in pairs:
            child = getattr(source, theirs)
            put(node, name, child and _DRAW[type(child)](canvas, child, node))
        return node

    return draw


def holder(canvas: Canvas, kind: type, field: str, source: ast.expr | None, parent: Node) -> Node:
    """A node that `ast` does not have, around one expression."""
    if source is None:
        return None
    node = canvas.unplaced(kind, parent)
    put(node, field, _DRAW[type(source)](canvas, source, node))
    return node


def _name(canvas: Canvas, source: ast.Name, parent: Node) -> Node:
    return canvas.word(source.id, parent, canvas.rows[source.lineno] + source.col_offset)


def _attribute(canvas: Canvas, source: ast.Attribute, parent: Node) -> Node:
    node = canvas.placed(cst.Attribute, parent, source)
    put(node, "value", _DRAW[type(source.value)](canvas, source.value, node))
    put(node, "attr", canvas.word(source.attr, node, canvas.end(source) - len(source.attr)))
    return node


def argument(canvas: Canvas, source: ast.expr | ast.keyword, parent: Node) -> Node:
    node, keyword, star = canvas.unplaced(cst.Arg, parent), None, ""
    if isinstance(source, ast.keyword):
        keyword, star = (canvas.word(source.arg, node, canvas.start(source)), "") if source.arg else (None, "**")
        source = source.value
    elif type(source) is ast.Starred:
        source, star = source.value, "*"
    put(node, "keyword", keyword)
    put(node, "star", star)
    put(node, "value", _DRAW[type(source)](canvas, source, node))
    return node


def _call(canvas: Canvas, source: ast.Call, parent: Node) -> Node:
    node = canvas.placed(cst.Call, parent, source)
    put(node, "func", _DRAW[type(source.func)](canvas, source.func, node))
    given: Sequence[ast.expr | ast.keyword] = source.args
    if source.keywords:
        given = [*given, *source.keywords]
        if source.args and type(source.args[-1]) is ast.Starred:
            given.sort(key=canvas.start)
    put(node, "args", tuple([argument(canvas, each, node) for each in given]) if given else ())
    return node


def _constant(canvas: Canvas, source: ast.Constant, parent: Node) -> Node:
    value, start = source.value, canvas.start(source)
    if value is None or type(value) is bool:
        return canvas.word(str(value), parent, start)
    if value is ...:
        return canvas.placed(cst.Ellipsis, parent, source)
    if type(value) not in _NUMBERS:
        return _strings(canvas, source, parent)
    node = canvas.between(_NUMBERS[type(value)], parent, start, end := canvas.end(source))
    put(node, "value", canvas.text[start:end])
    return node


def _strings(canvas: Canvas, source: ast.expr, parent: Node) -> Node:
    """`ast` was given blank strings, so that it has nothing to decode and its columns count characters."""
    found = _STRING_OR_COMMENT.finditer(canvas.text, canvas.start(source), canvas.end(source))
    return _joined(canvas, [each for each in found if each["quoted"][0] != "#"], parent)


def _joined(canvas: Canvas, strings: list[re.Match[str]], parent: Node) -> Node:
    if not strings:
        raise TooRareError
    first, *rest = strings
    if rest:
        node = canvas.between(cst.ConcatenatedString, parent, first.start(), rest[-1].end())
        put(node, "left", _joined(canvas, [first], node))
        put(node, "right", _joined(canvas, rest, node))
    elif "f" in first["prefix"].lower():
        node = _formatted(canvas, first, parent)
    else:
        put(node := canvas.between(cst.SimpleString, parent, *first.span()), "value", first[0])
    return node


def _formatted(canvas: Canvas, string: re.Match[str], parent: Node) -> Node:
    node, quoted = canvas.between(cst.FormattedString, parent, *string.span()), string["quoted"]
    if "\\N" in quoted or "\\{" in quoted:
        raise TooRareError
    quote = quoted[:3] if len(quoted) >= 6 and quoted[0] == quoted[1] else quoted[0]
    parts = _TEXT_OR_FIELD.finditer(canvas.text, string.start("quoted") + len(quote), string.end() - len(quote))
    put(node, "start", string["prefix"] + quote)
    put(node, "end", quote)
    put(node, "parts", tuple([_formatted_part(canvas, each, node) for each in parts]))
    return node


def _text(canvas: Canvas, text: str, parent: Node) -> Node:
    put(node := canvas.unplaced(cst.FormattedStringText, parent), "value", text)
    return node


def _formatted_part(canvas: Canvas, part: re.Match[str], parent: Node) -> Node:
    text, code, conversion, spec = part.groups()
    if text:
        return _text(canvas, text, parent)
    if not code or not code.isascii():
        raise TooRareError
    node = canvas.between(cst.FormattedStringExpression, parent, *part.span())
    outside = canvas.rows, canvas.masked
    canvas.rows, canvas.masked = [0, part.start("code")], canvas.text
    put(node, "expression", expression(canvas, ast.parse(code, __name__, "eval").body, node))
    canvas.rows, canvas.masked = outside
    put(node, "conversion", conversion)
    put(node, "format_spec", None if spec is None else (_text(canvas, spec, node),) if spec else ())
    return node


def _operator(canvas: Canvas, source: ast.AST, parent: Node) -> Node:
    node = canvas.unplaced(_OPERATORS[type(source)], parent)
    if type(source) is ast.NotEq:
        put(node, "value", "!=")
    return node


def _operation(kind: type, **fields: str) -> Draw:
    operands = with_fields(kind, **fields)

    def draw(canvas: Canvas, source: ast.BinOp | ast.UnaryOp, parent: Node) -> Node:
        node = operands(canvas, source, parent)
        put(node, "operator", _operator(canvas, source.op, node))
        return node

    return draw


def _chain(canvas: Canvas, source: ast.BoolOp, parent: Node) -> Node:
    """LibCST nests `a and b and c` to the left."""
    links = [canvas.placed(cst.BooleanOperation, parent, source)]
    for last in reversed(source.values[1:-1]):
        links.append(link := canvas.unplaced(cst.BooleanOperation, links[-1]))
        if not _CLOSES.match(canvas.masked, end := canvas.end(last)):
            canvas.spans[link] = canvas.start(source) * SPAN_BASE + end
    left = expression(canvas, source.values[0], links[-1])
    for node, right in zip(reversed(links), source.values[1:], strict=True):
        put(node, "left", left)
        put(node, "operator", _operator(canvas, source.op, node))
        put(node, "right", expression(canvas, right, node))
        left = node
    return left


def _comparison(canvas: Canvas, source: ast.Compare, parent: Node) -> Node:
    node, targets = canvas.placed(cst.Comparison, parent, source), []
    put(node, "left", expression(canvas, source.left, node))
    for operator, comparator in zip(source.ops, source.comparators, strict=True):
        targets.append(target := holder(canvas, cst.ComparisonTarget, "comparator", comparator, node))
        put(target, "operator", _operator(canvas, operator, target))
    put(node, "comparisons", tuple(targets))
    return node


def _element(canvas: Canvas, source: ast.expr, parent: Node) -> Node:
    if type(source) is ast.Starred:
        return holder(canvas, cst.StarredElement, "value", source.value, parent)
    return holder(canvas, cst.Element, "value", source, parent)


def with_elements(canvas: Canvas, node: Node, items: list[ast.expr]) -> Node:
    put(node, "elements", tuple([_element(canvas, each, node) for each in items]))
    return node


def _display(kind: type) -> Draw:
    return lambda canvas, source, parent: with_elements(canvas, canvas.placed(kind, parent, source), source.elts)


def _tuple(canvas: Canvas, source: ast.Tuple, parent: Node) -> Node:
    """To `ast` the brackets are a part of a tuple, and to LibCST they are around it."""
    is_plain = not canvas.is_bracketed(source)
    node = canvas.placed(cst.Tuple, parent, source) if is_plain else canvas.unplaced(cst.Tuple, parent)
    return with_elements(canvas, node, source.elts)


def _dict(canvas: Canvas, source: ast.Dict, parent: Node) -> Node:
    node, items = canvas.placed(cst.Dict, parent, source), []
    for key, value in zip(source.keys, source.values, strict=True):
        items.append(item := canvas.unplaced(cst.DictElement if key else cst.StarredDictElement, node))
        if key:
            put(item, "key", expression(canvas, key, item))
        put(item, "value", expression(canvas, value, item))
    put(node, "elements", tuple(items))
    return node


def _subscript(canvas: Canvas, source: ast.Subscript, parent: Node) -> Node:
    node, index = canvas.placed(cst.Subscript, parent, source), source.slice
    put(node, "value", expression(canvas, source.value, node))
    if type(index) is ast.Tuple and canvas.is_bracketed(index):
        raise TooRareError
    indexes = index.elts if type(index) is ast.Tuple else [index]
    put(node, "slice", tuple([_index(canvas, each, node) for each in indexes]))
    return node


def _index(canvas: Canvas, source: ast.expr, parent: Node) -> Node:
    node = canvas.unplaced(cst.SubscriptElement, parent)
    if type(source) is ast.Slice:
        inner = _DRAW[ast.Slice](canvas, source, node)
    else:
        put(inner := holder(canvas, cst.Index, "value", source, node), "star", None)
    put(node, "slice", inner)
    return node


def _comprehension(kind: type, **fields: str) -> Draw:
    head = with_fields(kind, **fields)

    def draw(canvas: Canvas, source: ast.ListComp, parent: Node) -> Node:
        node = outer = head(canvas, source, parent)
        if kind is cst.GeneratorExp:
            del canvas.spans[node]  # as for a tuple
        for each in source.generators:
            clause = holder(canvas, cst.CompFor, "target", each.target, outer)
            put(clause, "iter", expression(canvas, each.iter, clause))
            put(clause, "ifs", tuple([holder(canvas, cst.CompIf, "test", test, clause) for test in each.ifs]))
            put(outer, "for_in" if outer is node else "inner_for_in", clause)
            outer = clause
        put(outer, "inner_for_in", None)
        return node

    return draw


def _parameter(canvas: Canvas, source: ast.arg, default: ast.expr | None, star: str, parent: Node) -> Node:
    node = canvas.unplaced(cst.Param, parent)
    put(node, "name", canvas.word(source.arg, node, canvas.start(source)))
    put(node, "annotation", holder(canvas, cst.Annotation, "annotation", source.annotation, node))
    put(node, "default", default and expression(canvas, default, node))
    put(node, "star", star)
    return node


def parameters(canvas: Canvas, source: ast.arguments, parent: Node) -> Node:
    node, absent = canvas.unplaced(cst.Parameters, parent), cst.MaybeSentinel.DEFAULT
    listed, slash = source.posonlyargs + source.args, len(source.posonlyargs)
    defaults = [None] * (len(listed) - len(source.defaults)) + source.defaults
    plain = tuple([_parameter(canvas, *each, "", node) for each in zip(listed, defaults, strict=True)])
    put(node, "posonly_params", plain[:slash])
    put(node, "posonly_ind", canvas.unplaced(cst.ParamSlash, node) if slash else absent)
    put(node, "params", plain[slash:])
    if source.vararg:
        put(node, "star_arg", _parameter(canvas, source.vararg, None, "*", node))
    else:
        put(node, "star_arg", canvas.unplaced(cst.ParamStar, node) if source.kwonlyargs else absent)
    named = zip(source.kwonlyargs, source.kw_defaults, strict=True)
    put(node, "kwonly_params", tuple([_parameter(canvas, *each, "", node) for each in named]))
    put(node, "star_kwarg", source.kwarg and _parameter(canvas, source.kwarg, None, "**", node))
    return node


def _lambda(canvas: Canvas, source: ast.Lambda, parent: Node) -> Node:
    node = canvas.placed(cst.Lambda, parent, source)
    put(node, "params", parameters(canvas, source.args, node))
    put(node, "body", expression(canvas, source.body, node))
    return node


def _yield_from(canvas: Canvas, source: ast.YieldFrom, parent: Node) -> Node:
    node = canvas.placed(cst.Yield, parent, source)
    put(node, "value", holder(canvas, cst.From, "item", source.value, node))
    return node


_DRAW = Drawers(
    {
        ast.Attribute: _attribute,
        ast.Await: with_fields(cst.Await, expression="value"),
        ast.BinOp: _operation(cst.BinaryOperation, left="left", right="right"),
        ast.BoolOp: _chain,
        ast.Call: _call,
        ast.Compare: _comparison,
        ast.Constant: _constant,
        ast.Dict: _dict,
        ast.DictComp: _comprehension(cst.DictComp, key="key", value="value"),
        ast.GeneratorExp: _comprehension(cst.GeneratorExp, elt="elt"),
        ast.IfExp: with_fields(cst.IfExp, body="body", test="test", orelse="orelse"),
        ast.JoinedStr: _strings,
        ast.Lambda: _lambda,
        ast.List: _display(cst.List),
        ast.ListComp: _comprehension(cst.ListComp, elt="elt"),
        ast.Name: _name,
        ast.NamedExpr: with_fields(cst.NamedExpr, target="target", value="value"),
        ast.Set: _display(cst.Set),
        ast.SetComp: _comprehension(cst.SetComp, elt="elt"),
        ast.Slice: with_fields(cst.Slice, lower="lower", upper="upper", step="step"),
        ast.Subscript: _subscript,
        ast.Tuple: _tuple,
        ast.UnaryOp: _operation(cst.UnaryOperation, expression="operand"),
        ast.Yield: with_fields(cst.Yield, value="value"),
        ast.YieldFrom: _yield_from,
    }
)
