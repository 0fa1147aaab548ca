"""Rewrite `.cuda()`."""

import re

import libcst as cst

from accel_lint.python.devices import indexes
from accel_lint.python.devices.literals import literal_in
from accel_lint.python.devices.positions import Place, place_of
from accel_lint.python.devices.sites import tests_around
from accel_lint.python.guards import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    has_stars,
    is_constant,
    keyword,
    last_name,
    operands,
    positional,
    receiver,
)
from accel_lint.rule import NoFixError

from ..toolkit.device_expression import device_argument, device_object, is_device_of_tensor
from ..toolkit.device_literals import rewrite_literal
from ..toolkit.rewrite import Rewrite

_TENSOR_METHODS = {"float", "half", "long", "int", "bool", "bfloat16", "double", "cpu", "pin_memory", "detach", "clone"}
_TENSOR_METHODS |= {"contiguous", "view", "reshape", "squeeze", "unsqueeze", "transpose", "permute", "flatten", "t"}
_INDEX_NAME = re.compile(r"(?:rank|_idx|_index|_id)$", re.I)


def _is_torch_object(module: Module, node: cst.CSTNode, depth: int = 0) -> bool:
    if depth > 3:
        return False
    if type(node) is cst.Param:
        passed = flow.arguments_for(module, node)
        is_annotated = node.annotation is not None and "Tensor" in module.tree.code(node.annotation)
        return is_annotated or (bool(passed) and all(_is_torch_object(module, each, depth + 1) for each in passed))
    if (qualified(module, node) or "").startswith("torch.") or type(node) is cst.BinaryOperation:
        return True
    if type(node) is cst.Call:
        return last_name(node) in _TENSOR_METHODS
    if last_name(node) in ("weight", "bias", "data", "grad"):
        return True
    sources = flow.sources(module, node) if isinstance(node, cst.BaseExpression) else ()
    earlier = [each for each in sources if each is not node]
    return bool(earlier) and all(_is_torch_object(module, each, depth + 1) for each in earlier)


def _check_own_methods(rewrite: Rewrite, moved: cst.BaseExpression) -> None:
    """`.to()` never calls a class's own `cuda()`."""
    module = rewrite.module
    if _is_torch_object(module, moved):
        return
    for source in filter(None, map(module.project.source, module.project.python_files_with("def cuda("))):
        if "def to(" not in source.text:
            raise NoFixError("the project has a `cuda` method of its own, and this may be a call of it")
        rewrite.unsafe()


def _is_storage(module: Module, moved: cst.BaseExpression) -> bool:
    function = scopes.function_of(module, moved)
    return "storage" in last_name(moved).lower() or (
        type(function) is cst.Lambda and place_of(module, function) is Place.LOAD
    )


def _is_never_none(module: Module, given: cst.BaseExpression) -> bool:
    tested = f"{module.tree.code(given)} is not None"
    for holder, truth in tests_around(module, given):
        if truth and tested in map(module.tree.code, operands(holder.test)):
            return True
    return all(literal_in(module, each) or is_device_of_tensor(each) for each in flow.sources(module, given))


def _is_index(module: Module, given: cst.BaseExpression) -> bool:
    """It may be None too, which means the current device before and after."""
    if indexes.is_integer(module, given) or _INDEX_NAME.search(last_name(given)):
        return True
    option = re.escape(last_name(given)).replace("_", "[-_]")
    declared = re.search(rf"""add_argument\([^)]*["']--{option}["'][^)]*type=int\b""", module.source.text)
    return type(given) is cst.Attribute and declared is not None


def rewrite_move(rewrite: Rewrite, call: cst.Call) -> None:
    module, moved = rewrite.module, receiver(call)
    assert moved is not None and type(call.func) is cst.Attribute
    if call in rewrite.done:
        return
    rewrite.done.add(call)
    if has_stars(call):
        raise NoFixError("its arguments cannot be seen")
    _check_own_methods(rewrite, moved)
    if reach.is_handled(module, call):
        rewrite.unsafe()
    rewrite.replace(call.func.attr, "to")
    given, is_storage = argument(call, 0, "device"), _is_storage(module, moved)
    for name, extra in zip(("non_blocking", "memory_format"), positional(call)[1:], strict=False):
        rewrite.transform(extra.value, lambda text, name=name: f"{name}={text}")  # type: ignore[misc]
    prefix = "device=" if is_storage and not keyword(call, "device") else ""  # a storage takes it by name only
    if given is None:
        device = device_object(rewrite, call) if is_storage else device_argument(rewrite, call)
        at = module.tree.span(call.args[0]).start if call.args else module.tree.span(call).end - 1
        if module.tree.enclosing(call, cst.FormattedString):
            rewrite.transform(
                call, lambda text: f"{text[:-1]}{', ' * bool(call.args)}{'device=' * bool(call.args)}{device})"
            )
        else:
            rewrite.edit(at, at, f"{prefix}{device}{', ' * bool(call.args)}")
    elif is_storage:
        if not _is_index(module, given):
            raise NoFixError("a storage needs a `torch.device`, and this argument may be one already")
        rewrite.replace(given, prefix + device_object(rewrite, call, rewrite.code(given)))
    else:
        _rewrite_destination(rewrite, given)


def _rewrite_destination(rewrite: Rewrite, given: cst.BaseExpression) -> None:
    module, code = rewrite.module, rewrite.code(given)
    if is_constant(given, "None") or qualified(module, given) == "torch.cuda.current_device()":
        rewrite.replace(given, device_argument(rewrite, given))
    elif type(given) is cst.Call and last_name(given) == "get_device" and (tensor := receiver(given)):
        rewrite.replace(given, f"{rewrite.code(tensor)}.device")
    elif _is_index(module, given):
        before, _, after = rewrite.spell("device-at", given, "\0").partition("\0")
        rewrite.transform(given, lambda text: before + text + after)
    elif literal := literal_in(module, given):
        rewrite_literal(rewrite, literal)
    elif not _is_never_none(module, given):
        if module.tree.descendants(given, cst.Call, cst.IfExp, cst.NamedExpr, cst.Await):
            raise NoFixError("the argument may be None, which `.to()` does not take to mean the current device")
        rewrite.replace(given, f"{rewrite.spell('device', given)} if {code} is None else {code}")
