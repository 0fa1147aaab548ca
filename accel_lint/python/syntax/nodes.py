"""Read the plain facts of a single node."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import libcst as cst

from accel_lint.python.syntax.walk import edges

STRINGS = (cst.SimpleString, cst.FormattedString)
SEQUENCES = (cst.List, cst.Tuple, cst.Set)
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)


def dotted(node: cst.CSTNode | None) -> str | None:
    """`a.b.c` as it is written; None for any other expression."""
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute and (base := dotted(node.value)):
        return f"{base}.{node.attr.value}"
    return None


def last_name(node: cst.CSTNode | None) -> str:
    """The `c` of `c`, `a.b.c` or `a().c(...)`; empty for other expressions."""
    if type(node) is cst.Call:
        node = node.func
    if type(node) is cst.Attribute:
        return node.attr.value
    return node.value if type(node) is cst.Name else ""


def root_name(node: cst.CSTNode) -> cst.Name | None:
    """The `a` of `a.b().c[0]`."""
    while isinstance(node, cst.Attribute | cst.Call | cst.Subscript):
        node = node.func if isinstance(node, cst.Call) else node.value
    return node if isinstance(node, cst.Name) else None


def receiver(call: cst.Call) -> cst.BaseExpression | None:
    return call.func.value if type(call.func) is cst.Attribute else None


def moved_by(node: cst.CSTNode) -> cst.BaseExpression | None:
    """The `x` of `x.cuda()` or `x.to(...)`."""
    return receiver(node) if type(node) is cst.Call and last_name(node) in ("cuda", "to") else None


def string(node: cst.CSTNode | None) -> str | None:
    """The text of a plain string literal as it is written. Triple-quoted strings are prose, and give None."""
    if type(node) is cst.SimpleString and len(node.quote) == 1 and "b" not in node.prefix:
        return node.raw_value
    return None


def string_start(node: cst.CSTNode | None) -> str | None:
    """As `string`, but also the text with which an f-string begins."""
    if type(node) is cst.FormattedString:
        return node.parts[0].value if node.parts and type(node.parts[0]) is cst.FormattedStringText else ""
    return string(node)


def integer(node: cst.CSTNode | None) -> int | None:
    return int(node.value, 0) if type(node) is cst.Integer else None


def is_constant(node: cst.CSTNode | None, *names: str) -> bool:
    return type(node) is cst.Name and node.value in (names or ("True", "False", "None"))


def is_not(node: cst.CSTNode | None) -> bool:
    return type(node) is cst.UnaryOperation and type(node.operator) is cst.Not


def elements(node: cst.CSTNode | None) -> list[cst.BaseExpression]:
    """The items of a list, tuple or set literal."""
    return [element.value for element in node.elements] if isinstance(node, SEQUENCES) else []


def operands(node: cst.BaseExpression, operator: type[cst.BaseBooleanOp] = cst.And) -> list[cst.BaseExpression]:
    """`[a, b, c]` for `a and b and c`."""
    if type(node) is cst.BooleanOperation and type(node.operator) is operator:
        return operands(node.left, operator) + operands(node.right, operator)
    return [node]


def atoms(node: cst.BaseExpression, negated: bool = False) -> Iterator[tuple[cst.BaseExpression, bool]]:
    """The tests that `and`, `or`, `not`, `all` and `any` combine, and whether each stands negated."""
    if type(node) is cst.BooleanOperation:
        yield from atoms(node.left, negated)
        yield from atoms(node.right, negated)
    elif type(node) is cst.UnaryOperation and is_not(node):
        yield from atoms(node.expression, not negated)
    elif type(node) is cst.Call and isinstance(items := argument(node, 0), cst.ListComp | cst.GeneratorExp):
        yield from atoms(items.elt, negated) if dotted(node.func) in ("all", "any") else [(node, negated)]
    else:
        yield node, negated


def positional(call: cst.Call) -> list[cst.Arg]:
    return [each for each in call.args if each.keyword is None and not each.star]


def keyword(call: cst.Call, *names: str) -> cst.Arg | None:
    return next((each for each in call.args if each.keyword and each.keyword.value in names), None)


def argument(call: cst.Call, position: int | None, *names: str) -> cst.BaseExpression | None:
    """The value passed at `position` or under one of `names`."""
    if named := keyword(call, *names):
        return named.value
    given = positional(call)
    return given[position].value if position is not None and position < len(given) else None


def has_stars(call: cst.Call) -> bool:
    return any(each.star for each in call.args)


def small_statements(statement: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The parts of a line; a compound statement stands for itself."""
    return statement.body if isinstance(statement, cst.SimpleStatementLine | cst.SimpleStatementSuite) else [statement]


def called(statement: cst.CSTNode) -> cst.Call | None:
    """The call that a small statement consists of."""
    return statement.value if type(statement) is cst.Expr and type(statement.value) is cst.Call else None


def parameters(function: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    return [*function.params.posonly_params, *function.params.params, *function.params.kwonly_params]


def as_conditional(node: cst.CSTNode) -> cst.IfExp | None:
    """`test and "a" or b` is `"a" if test else b`. The tree holds the second form, so that only one has to be known."""
    if type(node) is not cst.BooleanOperation or type(node.operator) is not cst.Or:
        return None
    first = node.left
    if type(first) is not cst.BooleanOperation or type(first.operator) is not cst.And:
        return None
    is_true = string_start(first.right) or (
        type(first.right) is cst.Call and dotted(first.right.func) == "torch.device"
    )
    return cst.IfExp(first.left, first.right, node.right, lpar=node.lpar, rpar=node.rpar) if is_true else None


def text_of(node: cst.CSTNode) -> str:
    """A name, or a string's text whatever its quotes."""
    return (
        node.raw_value
        if type(node) is cst.SimpleString
        else node.value
        if isinstance(node, cst.Name | cst.FormattedStringText)
        else ""
    )


def shape(node: cst.CSTNode, instead: Mapping[Any, cst.CSTNode] = {}) -> object:
    """Equal for code that differs only in layout and quotes, once the nodes in `instead` are exchanged."""
    if node in instead:
        return shape(instead[node], instead)
    inner = (
        node.body if isinstance(node, cst.IndentedBlock) else [child for parent, child in edges(node) if parent is node]
    )
    own = node.value if isinstance(node, cst.Integer | cst.Float) else text_of(node)
    return type(node), own, tuple(shape(each, instead) for each in inner)
