"""Read the plain facts of a single node."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import libcst as cst

STRINGS = (cst.SimpleString, cst.FormattedString)
SEQUENCES = (cst.List, cst.Tuple, cst.Set)
COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*")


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


@lru_cache(maxsize=20_000)
def words(name: str) -> tuple[str, ...]:
    """The lower-case parts of a snake_case or CamelCase name."""
    return tuple(word.lower() for word in _WORD.findall(name))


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
    return node.evaluated_value if type(node) is cst.Integer else None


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
    """The tests that `and`, `or` and `not` combine, and whether each stands negated."""
    if type(node) is cst.BooleanOperation:
        yield from atoms(node.left, negated)
        yield from atoms(node.right, negated)
    elif type(node) is cst.UnaryOperation and is_not(node):
        yield from atoms(node.expression, not negated)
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
