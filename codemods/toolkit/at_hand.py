"""The device that is already at hand where a tensor is placed: `x.device`, `self.device` or a parameter."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import libcst as cst

from accel_lint.python.model import Model, Place
from accel_lint.python.syntax.nodes import (
    SEQUENCES,
    argument,
    dotted,
    elements,
    is_constant,
    last_name,
    parameters,
    positional,
    receiver,
)

from .device_variables import keeps_its_value

# Methods whose result is on the same device, and has dimensions if the tensor had.
_KEEP_DEVICE = {
    *("abs", "bfloat16", "bool", "clamp", "clone", "contiguous", "detach", "double", "exp", "expand", "expand_as"),
    *("fill_", "flatten", "float", "half", "int", "log", "long", "normal_", "permute", "pow", "repeat", "reshape"),
    *("sigmoid", "softmax", "sqrt", "t", "transpose", "tril", "triu", "uniform_", "unsqueeze", "view", "view_as"),
    "zero_",
}
# Operations that fail unless their tensors are on one device.
_JOIN = {
    *("add", "addmm", "baddbmm", "bmm", "cat", "concat", "conv1d", "conv2d", "conv3d", "cross_entropy"),
    *("binary_cross_entropy", "binary_cross_entropy_with_logits", "div", "einsum", "embedding", "eq", "gather"),
    *("grid_sample", "index_select", "l1_loss", "linear", "masked_fill", "masked_select", "matmul", "maximum"),
    *("minimum", "mm", "mse_loss", "mul", "nll_loss", "scaled_dot_product_attention", "scatter", "scatter_add"),
    *("stack", "sub", "where"),
}
_ONLY_OF_TENSORS = frozenset({"device", "dim", "contiguous", "permute", "unsqueeze", "view", "float", "numel"})
_MAY_MOVE = ("DataParallel", "DistributedDataParallel", "Identity", "Sequential", "CTCLoss")
_WRAPPERS = ("Variable", "Parameter")
_RUN_WITHOUT_INIT = ("__new__", "__setstate__", "__init_subclass__")
_MOST_CALLS = 30


class AtHand(NamedTuple):
    code: str
    is_certain: bool
    """Whether on NVIDIA it is the very device that the code had."""


def device_at_hand(model: Model, at: cst.CSTNode) -> AtHand | None:
    """`at` is a `.cuda()` call, or a device that torch takes at once."""
    placed, function = _tensor_placed(model, at), model.function_of(at)
    if placed is None or type(function) is not cst.FunctionDef:
        return None
    named = [*_named_devices(model, function, at)]
    certain = (code for code, value in named if model.accelerator_forms(value))
    if code := next(certain, None) or _of_partner(model, placed, at):
        return AtHand(code, True)
    meant = (code for code, value in named if _is_where_work_is_done(model, code, value, placed))
    return next((AtHand(code, False) for code in chain(devices_tested(model, placed), meant)), None)


def _of_partner(model: Model, placed: cst.Call, at: cst.CSTNode) -> str | None:
    """In `x, y = x.cuda(), y.cuda()` both need one, or the line would spell the device in two ways."""

    def found(move: cst.Call, where: cst.CSTNode) -> str | None:
        return next(filter(None, (_device_of(model, each, where) for each in _partners(model, move))), None)

    element = model.tree.parent(placed)
    beside = elements(model.tree.parent(element)) if type(element) is cst.Element else []
    twins = (each for each in beside if type(each) is cst.Call and last_name(each) == "cuda" and each is not at)
    return found(placed, at) if all(found(each, each) for each in twins) else None


def devices_tested(model: Model, placed: cst.CSTNode) -> Iterator[str]:
    """As in `if x.is_cuda: mask = mask.cuda()`, which is there to bring `mask` to `x`."""
    for holder, truth in model.tests_around(placed):
        test = holder.test
        if truth and type(test) is cst.Attribute and test.attr.value == "is_cuda" and (tensor := dotted(test.value)):
            rebound = (each for each in model.visible(tensor.partition(".")[0], placed))
            if model.is_device_check(test) and not any(model.tree.contains(holder, each.target) for each in rebound):
                yield from [] if model.lacks_device(test.value) else [f"{tensor}.device"]


def _tensor_placed(model: Model, at: cst.CSTNode) -> cst.Call | None:
    if type(at) is cst.Call and last_name(at) == "cuda":
        return at
    passed = model.passed_to(at)
    if passed and isinstance(at, cst.BaseExpression) and model.place_of(at) is Place.TENSOR:
        return passed[0]
    use = model.api_use(at) if isinstance(at, cst.BaseExpression) else None
    return model.call_of(at) if use and use.entry.role == "tensor-type" else None


def _named_devices(model: Model, function: cst.FunctionDef, at: cst.CSTNode) -> Iterator[tuple[str, cst.CSTNode]]:
    """`device` and `self.device`, each with what gives it its value, where that has happened by `at`."""
    found = model.visible("device", at)
    if len(found) == 1 and type(found[0].node) is cst.Param:
        yield "device", found[0].node
    elif len(found) == 1 and type(found[0].node) is cst.ImportAlias and model.runs_on_load(found[0].node):
        yield from (("device", each) for each in model.reads(cst.ensure_type(found[0].target, cst.Name))[:1])
    elif len(found) == 1 and (value := found[0].value) and _has_run(model, found[0].target, at):
        yield from [("device", value)] * keeps_its_value(model, found[0])
    holder = model.scope_of(function)
    if type(holder) is not cst.ClassDef or [each.name.value for each in parameters(function)[:1]] != ["self"]:
        return
    members = model.class_members(holder, "device")
    if len(members) == 1 and members[0].module is model and (value := members[0].binding.value):
        setter = model.function_of(value)
        if type(setter) is cst.FunctionDef and setter.name.value == "__init__":
            if _is_set_in_time(model, setter, members[0].binding.target, at):
                yield from [] if model.is_set_by_subclass(holder, "device") else [("self.device", value)]


def _has_run(model: Model, target: cst.BaseExpression, at: cst.CSTNode) -> bool:
    binding = model.binding_at(target)
    return binding is not None and model.span(binding.node).end <= model.span(at).start and model.is_set_at(binding, at)


def _is_set_in_time(model: Model, setter: cst.FunctionDef, target: cst.BaseExpression, at: cst.CSTNode) -> bool:
    if model.function_of(at) is setter:
        return _has_run(model, target, at)
    method = cst.ensure_type(model.function_of(at), cst.FunctionDef)
    if method.name.value in _RUN_WITHOUT_INIT or model.tree.parent(model.tree.statement(target)) is not setter.body:
        return False
    earlier = [each for each in model.tree.descendants(setter.body, cst.Call) if model.span(each) < model.span(target)]
    if any(dotted(receiver(each)) == "self" for each in earlier):
        return False
    return "__init__" not in map(last_name, earlier) or not _may_be_run_by_base(model, method)


def _may_be_run_by_base(model: Model, method: cst.FunctionDef) -> bool:
    """While the object is made: as torch's layers call `reset_parameters`, or a base of the project's its hooks."""
    holder = cst.ensure_type(model.scope_of(method), cst.ClassDef)
    pending = [method.name.value]
    for name in pending:  # which grows meanwhile
        for other, kind in ((model, holder), *model.ancestors(holder)):
            calls = (each for each in other.attributes_named(name, kind) if dotted(each.value) == "self")
            callers = {each.name.value for call in calls if (each := other.tree.enclosing(call, cst.FunctionDef))}
            if "__init__" in callers and kind is not holder:
                return True
            pending += callers.difference(pending, ["__init__"])
    return "reset_parameters" in pending


def _is_where_work_is_done(model: Model, code: str, value: cst.CSTNode, placed: cst.Call) -> bool:
    """A device that the caller chooses, and that this code sends other tensors to, but not this one."""
    given = model.sources(value) if isinstance(value, cst.BaseExpression) else (value,)
    given = tuple(
        each.args[0].value if type(each) is cst.Call and model.callee(each) == "torch.device" and each.args else each
        for each in given
    )
    chosen = [
        source for each in given for source in (model.sources(each) if isinstance(each, cst.BaseExpression) else [each])
    ]
    if not all(type(each) is cst.Param and _defaults_to_accelerator(model, each) for each in chosen):
        return False
    scope = model.function_of(placed) if code == "device" else model.tree.enclosing(placed, cst.ClassDef)
    reads = model.tree.descendants(scope or placed, cst.Name, cst.Attribute)
    uses = [each for each in reads if dotted(each) == code and not model.binding_at(each)]
    calls = [passed[0] for each in uses if model.place_of(each) is Place.TENSOR and (passed := model.passed_to(each))]
    if any(isinstance(model.tree.parent(each), cst.Comparison | cst.Attribute) for each in uses):
        return False
    # As `w = w.cuda()` for the work, and then `w.to(device)` to put it back.
    is_sent_back = any(
        receiver(each)
        and model.function_of(each) is model.function_of(placed)
        and model.span(each).end > model.span(placed).end
        for each in calls
    )
    return not is_sent_back and (bool(calls) or not uses)


def _defaults_to_accelerator(model: Model, parameter: cst.Param) -> bool:
    here = ((model, each) for each in (parameter.default, *model.arguments_for(parameter)) if each)
    elsewhere = filter(None, islice(model.steps_back(parameter), _MOST_CALLS))
    return not any(
        is_constant(each, "None") or ((found := other.literal_in(each)) and found.kind == "cpu")
        for other, each in chain(here, elsewhere)
    )


def is_computed_with_others(model: Model, placed: cst.Call) -> bool:
    return any(_partners(model, placed))


def _partners(model: Model, placed: cst.Call) -> Iterator[cst.BaseExpression]:
    """What the tensor is certain to be computed with."""
    conditions = {*model.tests_around(placed)}, {*model.exits_before(placed)}
    pending: list[cst.BaseExpression] = [placed]
    for value in pending:  # which grows meanwhile
        for use in model.forward(value, None, False).uses:
            if model.function_of(use) is not model.function_of(placed) or model.is_handled(use):
                continue
            if {*model.tests_around(use)} <= conditions[0] and {*model.exits_before(use)} <= conditions[1]:
                result, operands = _operation_on(model, use)
                yield from (each for each in operands if each is not use)
                pending += [result] if result and result not in pending else []


def _operation_on(model: Model, use: cst.BaseExpression) -> tuple[cst.BaseExpression | None, list[cst.BaseExpression]]:
    """The result that is on the same device, and the operands that have to be."""
    parent = model.tree.parent(use)
    if type(parent) is cst.BinaryOperation:
        return parent, [parent.left, parent.right]
    if type(parent) is cst.AugAssign:
        return None, [parent.target, parent.value]
    if type(parent) is cst.UnaryOperation or (type(parent) is cst.Subscript and parent.value is use):
        return parent, []
    whole = model.tree.parent(parent) if type(parent) is cst.Element else use
    passed = model.passed_to(whole) if whole else None
    call = passed[0] if passed else model.call_of(parent) if type(parent) is cst.Attribute else None
    if call is None:
        return None, []
    operands = _joined(model, call)
    is_kept = last_name(call) in (_WRAPPERS if passed else _KEEP_DEVICE)
    return call if is_kept or use in operands else None, operands if use in operands else []


def _joined(model: Model, call: cst.Call) -> list[cst.BaseExpression]:
    of_torch = model.callee(call).startswith("torch.")
    holder = [] if of_torch or _is_layer(model, call) else [receiver(call)]
    if not _is_layer(model, call) and (last_name(call).removesuffix("_") not in _JOIN or holder == [None]):
        return []
    given = [each.value for each in positional(call)]
    return [
        *filter(None, holder),
        *(one for each in given for one in (elements(each) if isinstance(each, SEQUENCES) else [each])),
    ]


def _is_layer(model: Model, call: cst.Call) -> bool:
    """Whether what is called is one of torch's own layers, which move nothing."""
    made = model.sources(call.func) if type(call.func) is cst.Attribute and dotted(call.func.value) == "self" else ()
    return bool(made) and all(
        type(each) is cst.Call and model.callee(each).startswith("torch.nn.") and last_name(each) not in _MAY_MOVE
        for each in made
    )


def _device_of(model: Model, tensor: cst.BaseExpression, at: cst.CSTNode, is_tensor: bool = False) -> str | None:
    """How to say at `at` where a tensor is."""
    if model.tree.contains(tensor, at):
        return None
    if type(tensor) is cst.Name:
        found = model.reaching(tensor)
        is_there = bool(found) and all(model.span(each.node).end <= model.span(at).start for each in found)
        if is_there and model.function_of(found[0].target) and any(model.is_set_at(each, at) for each in found):
            if is_tensor or _is_tensor(model, tensor):
                return f"{tensor.value}.device"
        value = found[0].value if len(found) == 1 else None
        return _device_of(model, value, at) if value and not model.tree.contains(value, tensor) else None
    if type(tensor) is cst.BinaryOperation:
        return _device_of(model, tensor.left, at) or _device_of(model, tensor.right, at)
    if type(tensor) is cst.Attribute and dotted(tensor.value) == "self":
        made, function = model.sources(tensor), model.function_of(at)
        is_parameter = all(type(each) is cst.Call and model.callee(each) == "torch.nn.Parameter" for each in made)
        is_later = type(function) is cst.FunctionDef and function.name.value == "forward"
        return f"{dotted(tensor)}.device" if is_parameter and is_later else None
    if type(tensor) is not cst.Call:
        return None
    holder, given = receiver(tensor), argument(tensor, 0 if last_name(tensor) == "to" else None, "device")
    if given:
        function = cst.ensure_type(model.function_of(at), cst.FunctionDef)
        is_named = dotted(given) in dict(_named_devices(model, function, at))
        return dotted(given) if is_named and not model.may_be_none(given) else None
    if _is_layer(model, tensor) and tensor.args:
        return _device_of(model, tensor.args[0].value, at, is_tensor=False)
    is_method = holder is not None and not model.callee(tensor).startswith("torch.")
    return _device_of(model, holder, at) if holder and is_method and last_name(tensor) in _KEEP_DEVICE else None


def _is_tensor(model: Model, name: cst.Name) -> bool:
    """With dimensions. A number, or a tensor without any, can be computed with from the CPU."""
    bindings = model.reaching(name)
    for binding in bindings:
        if type(parameter := binding.node) is cst.Param:
            if parameter.annotation:
                return last_name(parameter.annotation.annotation).endswith("Tensor")
            function = model.scope_of(parameter.name)
            if type(function) is cst.FunctionDef and function.name.value == "forward":
                if parameters(function)[1:2] == [parameter]:
                    return True
    reads = (read for each in bindings if type(each.target) is cst.Name for read in model.reads(each.target))
    members = (each for each in map(model.tree.parent, reads) if type(each) is cst.Attribute)
    return any(
        each.attr.value in ("shape", *_ONLY_OF_TENSORS) or (each.attr.value == "size" and model.call_of(each))
        for each in members
    )


def type_at_hand(model: Model, at: cst.CSTNode) -> str | None:
    """The device type that a test around `at` has just found to be "cuda"."""
    for holder, truth in model.tests_around(at):
        test = holder.test
        if not truth or not model.is_device_check(test):
            continue
        checked = model.compared_with_cuda(test)
        if type(test) is cst.Attribute and dotted(test.value):
            checked, code = test.value, f"{dotted(test.value)}.device.type"
        elif type(test) is cst.Comparison and type(test.comparisons[0].operator) is cst.Equal:
            code = (dotted(checked) or "") if last_name(checked) == "type" else ""
        else:
            continue
        word = code.partition(".")[0]
        if code and not any(model.tree.contains(holder, each.target) for each in model.visible(word, at)):
            return code
    return None
