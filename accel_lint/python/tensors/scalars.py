"""Tensors that are seen to have no dimensions, as a loss has none since torch 0.4."""

import re
from itertools import islice

import libcst as cst

from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.rebinding import is_set_by_subclass
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import has_stars, keyword, last_name, moved_by, positional, receiver
from accel_lint.python.tensors.inference import tensor_of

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
        return len(node.args) == (name in ("torch.sum", "torch.mean")) and _is_of_torch(module, node)
    return _reduces(node, 2) if _LOSS_FUNCTION.fullmatch(name) else _holds_loss(module, node.func)


def _is_of_torch(module: Module, result: cst.Call) -> bool:
    members = map(module.tree.parent, flow.forward(module, result).uses)
    return "backward" in map(last_name, members) or tensor_of(module, result).library == "torch"


@memoized(False)
def _holds_loss(module: Module, value: cst.BaseExpression) -> bool:
    holder = scopes.class_of_self(module, value.value) if type(value) is cst.Attribute else None
    is_changed = scopes.assigned_attributes(module, "reduction", module.tree.root)
    if is_changed or (holder and is_set_by_subclass(module, holder, last_name(value))):
        return False
    found = [*islice(origins(module, value), _MOST_ORIGINS + 1)]
    return 0 < len(found) <= _MOST_ORIGINS and all(_is_reducing_loss(*each) for each in found)


def _is_reducing_loss(module: Module, made: cst.CSTNode) -> bool:
    if moved := moved_by(made):
        return _holds_loss(module, moved)
    return type(made) is cst.Call and bool(_LOSS_CLASS.fullmatch(callee(module, made))) and _reduces(made, 1)


def _reduces(call: cst.Call, most_positional: int) -> bool:
    return not (len(positional(call)) > most_positional or has_stars(call) or keyword(call, "reduce", "reduction"))
