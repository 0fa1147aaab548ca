"""Evaluate the expression of an `#if` to a number, or to None where the build decides."""

import operator
import re
from collections.abc import Callable
from functools import cache
from typing import Protocol

from accel_lint.native import facts, gaps


class Macros(Protocol):
    def is_defined(self, name: str) -> bool | None: ...

    def value(self, name: str) -> int | None: ...


Expression = Callable[[Macros], int | None]

_TOKEN = re.compile(r"__has_include\s*\(\s*<[^>]*>\s*\)|\w[\w']*|&&|\|\||[=!<>]=|<<|>>|\S")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|\d{1,20})[uUlL]*")
_SPELLINGS = {"and": "&&", "or": "||", "not": "!", "true": "1", "false": "0"}
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_BINARY: dict[str, Callable[[int, int], int | None]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "<<": lambda left, right: left << right if 0 <= right < 64 else None,
    ">>": lambda left, right: left >> right if 0 <= right < 64 else None,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: left // right if right else None,
    "%": lambda left, right: left % right if right else None,
}
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": lambda n: -n - 1,
}


def integer(literal: str) -> int | None:
    match = _INTEGER.fullmatch(literal.replace("'", ""))
    if not match:
        return None
    digits = match[1]
    if re.fullmatch("0[0-7]+", digits):
        return int(digits, 8)
    return int(digits, 10 if digits.isdigit() else 0)


def _constant(value: int | None) -> Expression:
    return lambda macros: value


def _binary(symbol: str, left: Expression, right: Expression) -> Expression:
    def evaluate(macros: Macros) -> int | None:
        first, second = left(macros), right(macros)
        if symbol == "&&" and 0 in (first, second):
            return 0
        if symbol == "||" and (first or second):
            return 1
        if first is None or second is None:
            return None
        return _BINARY[symbol](first, second) if symbol in _BINARY else int(symbol == "&&")

    return evaluate


class _Parser:
    def __init__(self, text: str) -> None:
        self.pending = [_SPELLINGS.get(token, token) for token in reversed(_TOKEN.findall(text))]

    def _accept(self, token: str) -> bool:
        return self.pending[-1:] == [token] and bool(self.pending.pop())

    def expression(self, above: int = 0) -> Expression:
        left = self._operand()
        while self.pending and _PRECEDENCE.get(self.pending[-1], 0) > above:
            symbol = self.pending.pop()
            left = _binary(symbol, left, self.expression(_PRECEDENCE[symbol]))
        return left

    def _operand(self) -> Expression:
        token = self.pending.pop()
        if token in _UNARY:
            operand = self._operand()
            return lambda macros: None if (value := operand(macros)) is None else _UNARY[token](value)
        if token == "(":
            inner = self.expression()
            self._accept(")")
            return inner
        if token == "defined":
            bracketed, name = self._accept("("), self.pending.pop()
            if bracketed:
                self._accept(")")
            return lambda macros: macros.is_defined(name)
        if token.startswith("__has_include") and "<" in token:
            header = token[token.index("<") + 1 : token.index(">")]
            return _constant(0 if gaps.lacks_header(header) or facts.library_of(header) else None)
        if not token.isidentifier():
            return _constant(integer(token))
        if not self._accept("("):
            return lambda macros: macros.value(token)
        depth = 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.pending.pop(), 0)
        return _constant(None)


@cache
def parsed(text: str) -> Expression:
    """What cannot be parsed is unknown."""
    parser = _Parser(text)
    try:
        expression = parser.expression()
    except IndexError:
        return _constant(None)
    return _constant(None) if parser.pending else expression
