"""Rewrite `torch.cuda.FloatTensor` and its kin, also where a variable holds either it or the CPU's type."""

import re

import libcst as cst

from accel_lint.python.devices import indexes
from accel_lint.python.devices.cuda_api import entry_for
from accel_lint.python.guards import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name, receiver, string, words
from accel_lint.rule import NoFixError

from ..toolkit import importer
from ..toolkit.device_expression import device_argument
from ..toolkit.rewrite import Rewrite

_MODULE_NAME = re.compile(r"model|net$|module|criterion|loss_f", re.I)
_PASSED_ON = "the type itself is passed on, and there is no such type for other devices"


def _type_name(module: Module, node: cst.CSTNode) -> str:
    return string(node) or qualified(module, node) or ""


def rewrite_tensor_type(rewrite: Rewrite, node: cst.BaseExpression) -> None:
    module = rewrite.module
    if node in rewrite.done:
        return
    rewrite.done.add(node)
    name, found = _type_name(module, node).rpartition(".")[2], flow.forward(module, node)
    if reach.is_handled(module, node):
        rewrite.unsafe()
    if found.holders:
        _rewrite_variables(rewrite, found, name)
    elif found.uses == [node]:
        _rewrite_use(rewrite, node, name, device_argument(rewrite, node))
    else:  # as in `x.type(torch.cuda.FloatTensor if cuda else torch.FloatTensor)`
        _rewrite_choices(rewrite, found.uses, name)
        for use in found.uses:
            _rewrite_use(rewrite, use, name, device=None)


def _rewrite_variables(rewrite: Rewrite, found: flow.Flow, name: str) -> None:
    """Each variable comes to hold the device, under a name that says so, and its uses state the dtype."""
    module = rewrite.module
    bindings = [each for holder in found.holders for each in scopes.visible(module, last_name(holder), holder)]
    targets = [*found.holders, *(each.target for each in bindings)]
    if found.escapes or not all(_is_plain_variable(module, each) for each in targets):
        raise NoFixError(_PASSED_ON)
    devices = {each.target: _device_variable(module, last_name(each.target)) for each in bindings}
    reads = {read: devices[each] for each in devices if type(each) is cst.Name for read in scopes.reads(module, each)}
    values = dict.fromkeys(each.value for each in bindings if each.value)
    _rewrite_choices(rewrite, [value for value in values if value not in reads], name)
    for target, device in devices.items():
        rewrite.replace(target, device)
    for read, device in reads.items():
        if read in values:
            rewrite.replace(read, device)
        else:
            _rewrite_use(rewrite, read, name, device)


def _is_plain_variable(module: Module, target: cst.BaseExpression) -> bool:
    is_assigned = type(target) is cst.Name and type(module.tree.parent(target)) is cst.AssignTarget
    return is_assigned and type(scopes.scope_of(module, target)) is not cst.ClassDef


def _device_variable(module: Module, variable: str) -> str:
    is_only_one = variable == "dtype" and not re.search(r"(?<![\w.])[Tt]ensor *=", module.outline.masked)
    return importer.unused_name(module, "_".join(["tensor"] if is_only_one else words(variable)) + "_device")


def _rewrite_choices(rewrite: Rewrite, values: list[cst.BaseExpression], name: str) -> None:
    """Put its device in the place of each type."""
    module = rewrite.module
    rewrite.unsafe()
    for value in values:
        if type(value) is cst.IfExp:
            _rewrite_choices(rewrite, [value.body, value.orelse], name)
        elif _type_name(module, value) == f"torch.cuda.{name}":
            rewrite.done.add(value)
            rewrite.replace(value, rewrite.spell("device", value))
        elif _type_name(module, value) in (f"torch.{name}", "torch.Tensor" if name == "FloatTensor" else None):
            rewrite.replace(value, rewrite.written('"cpu"', value))
        else:
            raise NoFixError(_PASSED_ON)


def _rewrite_use(rewrite: Rewrite, use: cst.BaseExpression, name: str, device: str | None) -> None:
    """`device` is None where the text of `use` has become the device."""
    module = rewrite.module
    call, passed = flow.call_of(module, use), flow.passed_to(module, use)
    dtype = rewrite.written(f"torch.{entry_for(name).dtype}", use)
    if passed and last_name(passed[0]) == "type" and type(passed[0].func) is cst.Attribute:
        _check_cast(*passed)
        rewrite.unsafe()  # `.type` leaves a tensor that is on another GPU there
        rewrite.replace(passed[0].func.attr, "to")
        rewrite.release(use)
        rewrite.transform(use, lambda text: f"{device or text}, {dtype}")
    elif passed and device and callee(module, passed[0]) == "torch.set_default_tensor_type":
        _rewrite_default_type(rewrite, passed[0], name)
        rewrite.replace(use, device)
    elif call and device and not any(each.keyword or each.star == "**" for each in call.args):
        _rewrite_constructor(rewrite, call, f"dtype={dtype}, device={device}")
    else:
        raise NoFixError(_PASSED_ON)


def _check_cast(call: cst.Call, given: cst.Arg) -> None:
    if _MODULE_NAME.search(last_name(receiver(call))):
        raise NoFixError("`Module.type` casts integer buffers too, and `.to` does not")
    if given.keyword or len(call.args) > 1:
        raise NoFixError("`.to` takes other arguments than `.type`")


def _rewrite_default_type(rewrite: Rewrite, call: cst.Call, name: str) -> None:
    module, project = rewrite.module, rewrite.module.project
    if name != "FloatTensor" or call.args[0].keyword:
        raise NoFixError("it sets the default dtype as well as the device")
    if "torch.Tensor(" in module.outline.masked or project.python_files_with("torch.Tensor("):
        raise NoFixError("the project calls `torch.Tensor()`, which does not follow `torch.set_default_device`")
    elsewhere = set(project.python_files_with("set_default_tensor_type")) - {module.source.path}
    if elsewhere or len(re.findall(r"set_default_(?:tensor_type|dtype)\(", module.outline.masked)) > 1:
        raise NoFixError("the default type is set in another place too, which would no longer undo this")
    rewrite.unsafe()
    rewrite.replace(call.func, rewrite.written("torch.set_default_device", call))


def _rewrite_constructor(rewrite: Rewrite, call: cst.Call, options: str) -> None:
    constructor = _constructor(rewrite.module, call) if call.args else "empty"
    if constructor is None:  # `new` tells a size from data as the typed constructors do
        rewrite.replace(call.func, f"{rewrite.written('torch.empty', call)}(0, {options}).new")
        return
    rewrite.replace(call.func, rewrite.written(f"torch.{constructor}", call))
    if call.args:
        rewrite.transform(call.args[-1].value, lambda text: f"{text}, {options}")
    else:
        rewrite.transform(call, lambda text: f"{text[:-1]}0, {options})")


def _constructor(module: Module, call: cst.Call) -> str | None:
    """None if the argument may be either a size or data."""
    if len(call.args) != 1 or call.args[0].star:
        return "empty"
    kinds = {_constructor_for(module, source) for source in flow.sources(module, call.args[0].value)}
    return kinds.pop() if len(kinds) == 1 else None


def _constructor_for(module: Module, node: cst.CSTNode) -> str | None:
    if isinstance(node, cst.List | cst.Tuple | cst.ListComp):
        return "tensor"
    if type(node) is cst.BinaryOperation and cst.List in (type(node.left), type(node.right)):
        return "tensor"
    if last_name(node.value if type(node) is cst.Subscript else node) in ("size", "shape", "numel", "Size"):
        return "empty"
    if type(node) is cst.Call and (callee(module, node).startswith("numpy.") or last_name(node) in ("list", "tolist")):
        return "tensor" if last_name(node) not in ("prod", "sum", "max", "min", "randint") else None
    return "empty" if isinstance(node, cst.BaseExpression) and indexes.is_integer(module, node) else None
