"""Replace an integer that is used as a device: at its source if every use is as a device, else at the use."""

import libcst as cst

from accel_lint.facts.conventions import is_device_name
from accel_lint.python.model import ACCELERATOR, Model, Place
from accel_lint.python.syntax.nodes import last_name, receiver
from accel_lint.rule import NoFixError

from ..toolkit.defaults import replace_lazily
from ..toolkit.device_expression import device_argument, device_object
from ..toolkit.rewrite import Rewrite


def rewrite_index(rewrite: Rewrite, use: cst.BaseExpression, origin: cst.BaseExpression) -> None:
    model = rewrite.model
    if type(origin) is cst.Call and _has_device_form(model, origin) and _is_only_a_device(model, origin):
        for each in model.device_uses(origin):
            _check_receiver(rewrite, each)
        replace_source(rewrite, origin)
    elif remainder := _remainder_kept_as_device(rewrite, use):
        rewrite.replace(remainder, rewrite.spell("device-at", remainder, rewrite.code(remainder)))
    elif use is origin and (found := model.forward(origin)).holders and found.uses != model.device_uses(origin):
        raise NoFixError("the index has other uses, which may need it to be a number")
    else:
        _check_receiver(rewrite, use)
        _replace_use(rewrite, use, origin)
    if model.is_handled(use):
        rewrite.unsafe()


def _remainder_kept_as_device(rewrite: Rewrite, use: cst.BaseExpression) -> cst.BinaryOperation | None:
    """The value of a function's `device = rank % count`, if a device serves wherever that is read."""
    model = rewrite.model
    bindings = model.visible(use.value, use) if type(use) is cst.Name and model.is_local(use) else []
    match bindings:
        case [(cst.Name() as name, cst.Assign(targets=[_]), cst.BinaryOperation(operator=cst.Modulo()) as value)]:
            reads = model.reads(name)
        case _:
            return None
    if rewrite.api == "deepspeed" or not is_device_name(name.value) or not model.is_integer(use):
        return None
    if not all(_takes_device(model, each) for each in reads):
        return None
    for each in reads:
        _check_receiver(rewrite, each)
    return value


def _takes_device(model: Model, read: cst.BaseExpression) -> bool:
    item = model.tree.parent(read)
    listed = model.tree.parent(item) if type(item) is cst.Element else None
    passed = model.passed_to(listed if type(listed) is cst.List else read)
    if not passed or last_name(passed[0]) == "cuda":  # whose own fix counts on a number
        return False
    word = last_name(passed[1].keyword)
    if listed or word == "output_device":
        return word in ("device_ids", "output_device") and model.callee(passed[0]).endswith(".DistributedDataParallel")
    is_own = word == "device" and any(model.received(read))
    return is_own or model.place_of(read) is Place.TENSOR or last_name(passed[0]) in ("set_device", "set_device_index")


def _has_device_form(model: Model, origin: cst.Call) -> bool:
    return (
        model.index_origin(origin) == "`get_device()`"
        or _is_of_deepspeed(model, origin)
        or _is_of_default_module(model, origin)
    )


def _is_of_deepspeed(model: Model, origin: cst.BaseExpression) -> bool:
    is_asked = type(origin) is cst.Call and model.callee(origin) == f"{ACCELERATOR}.current_device"
    return is_asked and model.whose_accelerator() == "deepspeed"


def _is_of_default_module(model: Model, origin: cst.Call) -> bool:
    """Not of a module that was chosen by an argument, which may be the CPU's on a machine with a GPU."""
    holder, function = receiver(origin), model.callee(origin)
    if function.endswith("accel.current_index"):
        return True
    if not function.startswith("torch.") or ".current_device" not in function:
        return False
    return "()" not in function or (type(holder) is cst.Call and not holder.args)


def _is_only_a_device(model: Model, origin: cst.Call) -> bool:
    found = model.forward(origin)
    if found.uses != model.device_uses(origin):
        return False
    if any("int" in _annotation(model, model.tree.parent(holder)) for holder in found.holders):
        return False
    return not found.escapes or all(_is_a_device_elsewhere(model, holder) for holder in found.holders)


def _annotation(model: Model, node: cst.CSTNode | None) -> str:
    annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    return model.tree.code(annotation) if annotation else ""


def _is_a_device_elsewhere(model: Model, holder: cst.BaseExpression) -> bool:
    """Whether code in other files that reads a holder can be trusted not to count with it."""
    name = last_name(holder)
    if type(holder) is cst.Attribute:
        own_reads = model.attributes_named(name, model.tree.root)
        if not all(model.class_of(each.value) or is_device_name(name) for each in own_reads):
            return False
        return is_device_name(name) or not model.is_used_elsewhere(name)
    assert type(holder) is cst.Name
    is_local = model.function_of(holder) is not None
    return is_local or (model.scope_of(holder) is model.tree.root and not model.is_named_by_importers(name))


def replace_source(rewrite: Rewrite, origin: cst.Call) -> None:
    model = rewrite.model
    rewrite.done.add(origin.func)
    wrapper = model.through_torch_device(origin) if model.place_of(origin) is Place.DEVICE else None
    if last_name(origin) == "get_device" and (tensor := receiver(origin)):
        rewrite.replace(wrapper or origin, f"{rewrite.code(tensor)}.device")
    elif _is_of_deepspeed(model, origin) and type(origin.func) is cst.Attribute:
        rewrite.replace(origin.func.attr, "current_device_name")
    elif model.place_of(origin) is Place.TENSOR and rewrite.api != "deepspeed":
        rewrite.replace(origin, device_argument(rewrite, origin))  # no index means the current one
    elif wrapper and rewrite.gives_device_objects("current-device"):
        rewrite.replace(wrapper, rewrite.spell("current-device", origin))
    else:
        rewrite.replace(origin, rewrite.spell("current-device", origin))


def _replace_use(rewrite: Rewrite, use: cst.BaseExpression, origin: cst.BaseExpression) -> None:
    model = rewrite.model
    if not model.is_integer(use):
        raise NoFixError("the value is not always an integer here, and is needed as one elsewhere")
    made = model.origins(use, through_parameters=False)
    if any(
        type(call) is cst.Call and last_name(call) == "current_device" and not _has_device_form(other, call)
        for other, call in made
    ):
        raise NoFixError("the index is of a device module that may not be the accelerator's")
    if _is_of_deepspeed(model, origin):
        _replace_deepspeed_use(rewrite, use, origin)
    elif model.place_of(use) is Place.DEVICE and (wrapper := model.through_torch_device(use)):
        rewrite.replace(wrapper, device_object(rewrite, use, rewrite.code(use)))
    elif not replace_lazily(rewrite, use, lambda at: rewrite.spell("device-at", at, rewrite.code(use))):
        rewrite.replace(use, rewrite.spell("device-at", use, rewrite.code(use)))


def _replace_deepspeed_use(rewrite: Rewrite, use: cst.BaseExpression, origin: cst.BaseExpression) -> None:
    accelerator = rewrite.imported("from deepspeed.accelerator import get_accelerator", use) + "()"
    if _is_still_current(rewrite.model, use, origin):
        rewrite.replace(use, f"{accelerator}.current_device_name()")
        return
    if "mps" in rewrite.model.settings.target:
        rewrite.unsafe()  # its MPS accelerator gives a device, not an index
    rewrite.replace(use, f"{accelerator}.device_name({rewrite.code(use)})")


def _is_still_current(model: Model, use: cst.BaseExpression, origin: cst.BaseExpression) -> bool:
    function = model.function_of(use)
    if function is None or model.sources(use) != (origin,):
        return False
    return model.tree.contains(function, origin) and not any(
        "set_device" in each for each in model.public_names(function)
    )


def _check_receiver(rewrite: Rewrite, use: cst.BaseExpression) -> None:
    """A function of the project that is given `device=index` must not need it to be a number."""
    model, passed = rewrite.model, rewrite.model.passed_to(use)
    if not passed or model.place_of(use) not in (Place.ARGUMENT, None):
        return
    rewrite.unsafe()
    for owner, read in model.received(use):
        is_number = any("int" in _annotation(owner, each) for each in owner.sources(read))
        uses = (each for each in owner.forward(read).uses if not _is_identity_test(owner, each))
        if is_number or not all(map(owner.place_of, uses)):
            raise NoFixError(f"`{last_name(passed[0])}` may need this argument to be a number")


def _is_identity_test(model: Model, use: cst.BaseExpression) -> bool:
    test = model.tree.parent(use)
    return type(test) is cst.Comparison and isinstance(test.comparisons[0].operator, cst.Is | cst.IsNot)
