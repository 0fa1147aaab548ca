"""Rewrite `.cuda()` and the typed tensor constructors."""

import re

import libcst as cst

from accel_lint.python import flow, indexes, reach, scopes
from accel_lint.python.cuda_api import entry_for
from accel_lint.python.devices import literal_in
from accel_lint.python.module import Module
from accel_lint.python.names import callee, qualified
from accel_lint.python.positions import Place, place_of
from accel_lint.python.sites import tests_around
from accel_lint.python.syntax import (
    argument,
    dotted,
    has_stars,
    is_constant,
    keyword,
    last_name,
    positional,
    receiver,
    string,
)
from accel_lint.rule import NoFixError

from .device_expression import device_argument, device_object
from .device_literals import rewrite_literal
from .rewrite import Rewrite

_TENSOR_METHODS = {
    "float",
    "half",
    "long",
    "int",
    "bool",
    "detach",
    "clone",
    "contiguous",
    "view",
    "reshape",
    "unsqueeze",
}
_TENSOR_METHODS |= {"squeeze", "transpose", "permute", "bfloat16", "double", "flatten", "t", "cpu", "pin_memory"}
_INDEX_NAME = re.compile(r"(?:rank|_idx|_index|_id)$", re.I)
_MODULE_NAME = re.compile(r"model|net$|module|criterion|loss_f", re.I)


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
    earlier = (
        [each for each in flow.sources(module, node) if each is not node]
        if isinstance(node, cst.BaseExpression)
        else []
    )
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
    code = module.tree.code(given)
    if any(
        truth and f"{code} is not None" in module.tree.code(each.test) for each, truth in tests_around(module, given)
    ):
        return True
    sources = flow.sources(module, given)
    return all(
        literal_in(module, each)
        or (
            last_name(each) == "device"
            and type(each) is not cst.Name
            and dotted(each) not in ("self.device", "args.device")
        )
        for each in sources
    )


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
        if not indexes.is_integer(module, given):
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
    elif indexes.is_integer(module, given) or _INDEX_NAME.search(last_name(given)):
        before, _, after = rewrite.spell("device-at", given, "\0").partition("\0")
        rewrite.transform(given, lambda text: before + text + after)
    elif literal := literal_in(module, given):
        rewrite_literal(rewrite, literal)
    elif not _is_never_none(module, given):
        if not dotted(given):
            raise NoFixError("the argument may be None, which `.to()` does not take to mean the current device")
        rewrite.replace(given, f"{rewrite.spell('device', given)} if {code} is None else {code}")


def rewrite_tensor_type(rewrite: Rewrite, node: cst.BaseExpression) -> None:
    module = rewrite.module
    if node in rewrite.done:
        return
    rewrite.done.add(node)
    name = (string(node) or qualified(module, node) or "").rpartition(".")[2]
    call, passed = flow.call_of(module, node), flow.passed_to(module, node)
    if reach.is_handled(module, node):
        rewrite.unsafe()
    if passed and last_name(passed[0]) == "type" and (cast := receiver(passed[0])) and len(passed[0].args) == 1:
        if _MODULE_NAME.search(last_name(cast)) or passed[1].keyword:
            raise NoFixError("`Module.type` casts integer buffers too, and `.to` does not")
        assert type(passed[0].func) is cst.Attribute
        rewrite.unsafe()  # `.type` leaves a tensor that is on another GPU there
        rewrite.replace(passed[0].func.attr, "to")
        rewrite.replace(
            node, f"{device_argument(rewrite, node)}, {rewrite.written(f'torch.{entry_for(name).dtype}', node)}"
        )
    elif call and not any(each.keyword or each.star == "**" for each in call.args):
        options = (
            f"dtype={rewrite.written(f'torch.{entry_for(name).dtype}', node)}, device={device_argument(rewrite, node)}"
        )
        rewrite.replace(node, rewrite.written(f"torch.{_constructor(module, call)}", node))
        if call.args:
            rewrite.transform(call.args[-1].value, lambda text: f"{text}, {options}")
        else:
            end = module.tree.span(call).end - 1
            rewrite.edit(end, end, f"0, {options}")
    else:
        raise NoFixError("the type itself is passed on, and there is no such type for other devices")


def _constructor(module: Module, call: cst.Call) -> str:
    if len(call.args) != 1 or call.args[0].star:
        return "empty"
    kinds = {_size_or_data(module, source) for source in flow.sources(module, call.args[0].value)}
    if len(kinds) != 1 or None in kinds:
        raise NoFixError("its argument may be a size or data")
    return str(kinds.pop())


def _size_or_data(module: Module, node: cst.CSTNode) -> str | None:
    if isinstance(node, cst.List | cst.Tuple | cst.ListComp):
        return "tensor"
    if type(node) is cst.BinaryOperation and cst.List in (type(node.left), type(node.right)):
        return "tensor"
    if last_name(node) in ("size", "shape", "numel", "Size") or (
        type(node) is cst.Subscript and last_name(node.value) == "shape"
    ):
        return "empty"
    if type(node) is cst.Call and (callee(module, node).startswith("numpy.") or last_name(node) in ("list", "tolist")):
        return "tensor" if last_name(node) not in ("prod", "sum", "max", "min", "randint") else None
    return "empty" if isinstance(node, cst.BaseExpression) and indexes.is_integer(module, node) else None
