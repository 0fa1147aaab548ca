"""Replace an integer that is used as a device: at its source if every use is as a device, else at the use."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.python.devices import indexes
from accel_lint.python.devices.literals import through_torch_device
from accel_lint.python.devices.positions import Place, is_device_name, place_of
from accel_lint.python.guards import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import class_members, definitions
from accel_lint.python.semantic.names import ACCELERATOR, callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name, receiver
from accel_lint.rule import NoFixError

from ..toolkit.device_expression import device_argument, device_object
from ..toolkit.rewrite import Rewrite


def rewrite_index(rewrite: Rewrite, use: cst.BaseExpression, origin: cst.BaseExpression) -> None:
    module = rewrite.module
    if type(origin) is cst.Call and _has_device_form(module, origin) and _is_only_a_device(module, origin):
        for each in indexes.device_uses(module, origin):
            _check_receiver(rewrite, each)
        replace_source(rewrite, origin)
    else:
        _check_receiver(rewrite, use)
        _replace_use(rewrite, use, origin)
    if reach.is_handled(module, use):
        rewrite.unsafe()


def _has_device_form(module: Module, origin: cst.Call) -> bool:
    return (
        last_name(origin) == "get_device" or _is_of_deepspeed(module, origin) or _is_of_default_module(module, origin)
    )


def _is_of_deepspeed(module: Module, origin: cst.BaseExpression) -> bool:
    return type(origin) is cst.Call and callee(module, origin) == f"{ACCELERATOR}.current_device"


def _is_of_default_module(module: Module, origin: cst.Call) -> bool:
    """Not of a module that was chosen by an argument, which may be the CPU's on a machine with a GPU."""
    holder, function = receiver(origin), callee(module, origin)
    if not function.startswith("torch.") or ".current_device" not in function:
        return False
    return "()" not in function or (type(holder) is cst.Call and not holder.args)


def _is_only_a_device(module: Module, origin: cst.Call) -> bool:
    found = flow.forward(module, origin)
    if found.uses != indexes.device_uses(module, origin):
        return False
    if any("int" in _annotation(module, module.tree.parent(holder)) for holder in found.holders):
        return False
    return not found.escapes or all(_is_a_device_elsewhere(module, holder) for holder in found.holders)


def _annotation(module: Module, node: cst.CSTNode | None) -> str:
    annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    return module.tree.code(annotation) if annotation else ""


def _is_a_device_elsewhere(module: Module, holder: cst.BaseExpression) -> bool:
    """Whether code in other files that reads a holder can be trusted not to count with it."""
    name = last_name(holder)
    if type(holder) is cst.Attribute:
        own_reads = scopes.attributes_named(module, name, module.tree.root)
        if not all(scopes.class_of(module, each.value) or is_device_name(name) for each in own_reads):
            return False
        return is_device_name(name) or module.project.python_files_with(f".{name}") == [module.source.path]
    assert type(holder) is cst.Name
    is_local = scopes.function_of(module, holder) is not None
    return is_local or (scopes.scope_of(module, holder) is module.tree.root and not module.is_named_by_importers(name))


def replace_source(rewrite: Rewrite, origin: cst.Call) -> None:
    module = rewrite.module
    rewrite.done.add(origin.func)
    wrapper = through_torch_device(module, origin) if place_of(module, origin) is Place.DEVICE else None
    if last_name(origin) == "get_device" and (tensor := receiver(origin)):
        rewrite.replace(wrapper or origin, f"{rewrite.code(tensor)}.device")
    elif _is_of_deepspeed(module, origin) and type(origin.func) is cst.Attribute:
        rewrite.replace(origin.func.attr, "current_device_name")
    elif place_of(module, origin) is Place.TENSOR and rewrite.api != "deepspeed":
        rewrite.replace(origin, device_argument(rewrite, origin))  # no index means the current one
    elif wrapper and rewrite.gives_device_objects("current-device"):
        rewrite.replace(wrapper, rewrite.spell("current-device", origin))
    else:
        rewrite.replace(origin, rewrite.spell("current-device", origin))


def _replace_use(rewrite: Rewrite, use: cst.BaseExpression, origin: cst.BaseExpression) -> None:
    module = rewrite.module
    if not indexes.is_integer(module, use):
        raise NoFixError("the value is not always an integer here, and is needed as one elsewhere")
    calls = (each for each in flow.sources(module, use) if type(each) is cst.Call)
    if any(last_name(call) == "current_device" and not _has_device_form(module, call) for call in calls):
        raise NoFixError("the index is of a device module that may not be the accelerator's")
    if _is_of_deepspeed(module, origin):
        _replace_deepspeed_use(rewrite, use, origin)
    elif place_of(module, use) is Place.DEVICE and (wrapper := through_torch_device(module, use)):
        rewrite.replace(wrapper, device_object(rewrite, use, rewrite.code(use)))
    else:
        rewrite.replace(use, rewrite.spell("device-at", use, rewrite.code(use)))


def _replace_deepspeed_use(rewrite: Rewrite, use: cst.BaseExpression, origin: cst.BaseExpression) -> None:
    accelerator = rewrite.imported("from deepspeed.accelerator import get_accelerator", use) + "()"
    if _is_still_current(rewrite.module, use, origin):
        rewrite.replace(use, f"{accelerator}.current_device_name()")
        return
    if "mps" in rewrite.module.settings.target:
        rewrite.unsafe()  # its MPS accelerator gives a device, not an index
    rewrite.replace(use, f"{accelerator}.device_name({rewrite.code(use)})")


def _is_still_current(module: Module, use: cst.BaseExpression, origin: cst.BaseExpression) -> bool:
    function = scopes.function_of(module, use)
    if function is None or flow.sources(module, use) != (origin,):
        return False
    return module.tree.contains(function, origin) and "set_device" not in module.tree.code(function)


def _check_receiver(rewrite: Rewrite, use: cst.BaseExpression) -> None:
    """A function of the project that is given `device=index` must not need it to be a number."""
    module, passed = rewrite.module, flow.passed_to(rewrite.module, use)
    if not passed or place_of(module, use) is not Place.ARGUMENT:
        return
    rewrite.unsafe()
    for owner, function in functions_run_by(module, passed[0]):
        parameter = flow.parameter_for(function, *passed)
        reads = scopes.reads(owner, parameter.name) if parameter else []
        uses = [each for read in reads for each in flow.forward(owner, read).uses]
        if "int" in _annotation(owner, parameter) or not all(place_of(owner, each) for each in uses):
            raise NoFixError(f"`{last_name(passed[0])}` may need its `device` to be a number")


def functions_run_by(module: Module, call: cst.Call) -> Iterator[tuple[Module, cst.FunctionDef]]:
    for found in definitions(module, call.func):
        other, (_, node, _) = found
        run = class_members(other, node, "__init__") if type(node) is cst.ClassDef else [found]
        for owner, (_, function, _) in run:
            if type(function) is cst.FunctionDef:
                yield owner, function
