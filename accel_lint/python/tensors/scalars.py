"""Tensors that are seen to have no dimensions, as a loss has none since torch 0.4."""

import re
from itertools import islice

import libcst as cst

from accel_lint.python.semantic import flow
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import has_stars, keyword, last_name, moved_by, positional, receiver

_LOSS_CLASS = re.compile(r"torch\.nn\.(?!Adaptive)\w+Loss")
_LOSS_FUNCTION = re.compile(r"torch\.nn\.functional\.(?:\w+_loss|\w*cross_entropy\w*|kl_div)")
_MOST_ORIGINS = 8


@memoized(False)
def is_scalar(module: Module, value: cst.BaseExpression) -> bool:
    made = flow.sources(module, value)
    return bool(made) and all(_makes_scalar(module, each) for each in made)


def _makes_scalar(module: Module, node: cst.CSTNode) -> bool:
    if type(node) is cst.BinaryOperation:
        tensors = [each for each in (node.left, node.right) if not isinstance(each, cst.BaseNumber)]
        return bool(tensors) and all(is_scalar(module, each) for each in tensors)
    if type(node) is not cst.Call:
        return False
    name = callee(module, node)
    if last_name(node) in ("sum", "mean") and receiver(node):
        return len(node.args) == (name in ("torch.sum", "torch.mean"))
    return _reduces(node, 2) if _LOSS_FUNCTION.fullmatch(name) else _holds_loss(module, node.func)


@memoized(False)
def _holds_loss(module: Module, value: cst.BaseExpression) -> bool:
    found = [*islice(origins(module, value), _MOST_ORIGINS + 1)]
    return 0 < len(found) <= _MOST_ORIGINS and all(_is_reducing_loss(*each) for each in found)


def _is_reducing_loss(module: Module, made: cst.CSTNode) -> bool:
    if moved := moved_by(made):
        return _holds_loss(module, moved)
    return type(made) is cst.Call and bool(_LOSS_CLASS.fullmatch(callee(module, made))) and _reduces(made, 1)


def _reduces(call: cst.Call, most_positional: int) -> bool:
    return not (len(positional(call)) > most_positional or has_stars(call) or keyword(call, "reduce", "reduction"))
