"""Rewrite `torch.cuda.FloatTensor` and its kin, also where a variable holds either it or the CPU's type."""

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from accel_lint.facts.conventions import says, words
from accel_lint.python.model import Flow, Model, entry_for
from accel_lint.python.syntax.nodes import dotted, keyword, last_name, receiver, string
from accel_lint.rule import NoFixError

from ..toolkit import importer, layout
from ..toolkit.at_hand import devices_tested
from ..toolkit.device_expression import device_argument
from ..toolkit.rewrite import Rewrite
from .default_type import rewrite_default_type
from .typed_constructors import factory_for, type_name

_PASSED_ON = "the type itself is passed on, and there is no such type for other devices"


def rewrite_tensor_type(rewrite: Rewrite, node: cst.BaseExpression) -> None:
    model = rewrite.model
    if node in rewrite.done:
        return
    rewrite.done.add(node)
    if model.is_home_of_types(node):
        _rewrite_home(rewrite, node)
        return
    name, found = type_name(model, node).rpartition(".")[2], model.forward(node)
    if model.is_handled(node):
        rewrite.unsafe()
    if model.settings.port and found.holders and not _is_only_in_plain_variables(model, found, name):
        _keep_as_constructor(rewrite, node, name)
    elif found.holders:
        _rewrite_variables(rewrite, found, name)
    elif found.uses == [node]:
        _rewrite_use(rewrite, node, name, device_argument(rewrite, node))
    else:  # as in `x.type(torch.cuda.FloatTensor if cuda else torch.FloatTensor)`
        _rewrite_choices(rewrite, found.uses, name)
        for use in found.uses:
            _rewrite_use(rewrite, use, name, device=None)


def _rewrite_home(rewrite: Rewrite, home: cst.BaseExpression) -> None:
    """`tt = torch.cuda if flag else torch` comes to hold the device, and each `tt.FloatTensor` states its dtype."""
    model = rewrite.model
    choice = cst.ensure_type(model.tree.parent(home), cst.IfExp)
    found = model.forward(choice, None, False)
    members = [each for each in map(model.tree.parent, found.uses) if type(each) is cst.Attribute]
    is_for_types = len(members) == len(found.uses) and all(
        entry_for(last_name(each)).role == "tensor-type" for each in members
    )
    if not is_for_types or len(found.holders) != 1 or not _can_be_renamed(model, found.holders[0], found):
        raise NoFixError("the types are taken from a module that is picked at run time")
    holder = found.holders[0]
    device = "self." * (type(holder) is cst.Attribute) + _device_variable(model, last_name(holder))
    rewrite.unsafe()
    rewrite.replace(holder, device)
    rewrite.replace(home, _device_meant(rewrite, home))
    rewrite.replace(choice.orelse if home is choice.body else choice.body, rewrite.written('"cpu"', home))
    for member in members:
        _rewrite_use(rewrite, member, last_name(member), device)


def _can_be_renamed(model: Model, holder: cst.BaseExpression, found: Flow) -> bool:
    """Whether a variable or a member of `self` is set once, and is named nowhere but in `found`."""
    word, root = last_name(holder), model.tree.root
    if type(holder) is not cst.Attribute:
        is_declared = any(type(model.tree.parent(each)) is cst.NameItem for each in model.tree.names(word, root))
        is_alone = len(model.visible(word, holder)) == 1 and not is_declared
        return _is_plain_variable(model, holder) and is_alone and not found.escapes
    is_followed = {*model.attributes_named(word, root)} == {holder, *found.uses}
    is_quoted = word in map(string, model.select(cst.SimpleString, word))  # as in `__slots__`
    is_of_self = all(dotted(each) == f"self.{word}" for each in (holder, *found.uses))
    is_taken = model.is_used_elsewhere(word) or any(model.attribute_uses(_device_variable(model, word)))
    return is_followed and is_of_self and not is_quoted and not is_taken


def _is_only_in_plain_variables(model: Model, found: Flow, name: str) -> bool:
    try:
        _rewrite_variables(Rewrite(model), found, name)
    except NoFixError:
        return False
    return True


def _keep_as_constructor(rewrite: Rewrite, node: cst.BaseExpression, name: str) -> None:
    """A function that is called as the type is. `x.type(T)` becomes `x.to(T())`, which suits either."""
    model = rewrite.model
    flows = list(model.destinations(node))
    casts = {(other.source.path, other.span(use)): (other, use) for other, use in _casts_by_name(model, flows)}
    for other, use in ((other, use) for other, found in flows for use in found.uses):
        passed = other.passed_to(use)
        if passed and last_name(passed[0]) == "type":
            casts[other.source.path, other.span(use)] = other, use
        elif not other.call_of(use) and not (passed and other.functions_run_by(passed[0])):
            raise NoFixError(_PASSED_ON)
    for other, use in casts.values():
        part = rewrite.of(other)
        use = part.model.same_as(other, use)
        passed = part.model.passed_to(use)
        if not passed or type(passed[0].func) is not cst.Attribute or len(passed[0].args) > 1 or passed[1].keyword:
            raise NoFixError("`.to` takes other arguments than `.type`")
        if any(_is_no_type(*each) for each in other.origins(use)):
            raise NoFixError(_PASSED_ON)
        if use not in part.done:
            part.done.add(use)
            part.replace(passed[0].func.attr, "to")
            part.transform(use, lambda text: f"{text}()", with_parentheses=True)
    rewrite.unsafe()
    rewrite.replace(node, _constructor_on_current_device(rewrite, node, f"torch.{entry_for(name).dtype}"))


def _constructor_on_current_device(rewrite: Rewrite, node: cst.BaseExpression, dtype: str) -> str:
    """Not a tensor's bound `new`, which would stay behind when `set_device` or `DataParallel` changes the device."""
    model = rewrite.model
    if rewrite.can_call_module:
        return rewrite.written(f"_tensor_type({dtype})", node)
    empty, device = rewrite.written(f"torch.empty(0, dtype={dtype}", node), rewrite.spell("device", node)
    return layout.fitted(model, node, f"lambda *args: {empty}, device={device}).new(*args)")


def _is_no_type(model: Model, origin: cst.CSTNode) -> bool:
    """A dtype or a type's name, which `.type` takes too."""
    return string(origin) is not None or bool(re.fullmatch(r"torch\.[a-z]\w*", model.qualified_name(origin) or ""))


def _casts_by_name(model: Model, flows: list[tuple[Model, Flow]]) -> Iterator[tuple[Model, cst.BaseExpression]]:
    """An attribute may be read where it cannot be followed, as in a subclass."""
    for word in {last_name(each) for _, found in flows for each in found.holders if type(each) is cst.Attribute}:
        for other in filter(None, map(model.open, model.project.files_with(word))):
            for each in other.attributes_named(word, other.tree.root):
                passed = other.passed_to(each)
                yield from [(other, each)] if passed and last_name(passed[0]) == "type" else []


def _rewrite_variables(rewrite: Rewrite, found: Flow, name: str) -> None:
    """Each variable comes to hold the device, under a name that says so, and its uses state the dtype."""
    model = rewrite.model
    bindings = [each for holder in found.holders for each in model.visible(last_name(holder), holder)]
    targets = [*found.holders, *(each.target for each in bindings)]
    if found.escapes or not all(_is_plain_variable(model, each) for each in targets):
        raise NoFixError(_PASSED_ON)
    devices = {each.target: _device_variable(model, last_name(each.target)) for each in bindings}
    reads = {read: devices[each] for each in devices if type(each) is cst.Name for read in model.reads(each)}
    values = dict.fromkeys(each.value for each in bindings if each.value)
    _rewrite_choices(rewrite, [value for value in values if value not in reads], name)
    for target, device in devices.items():
        rewrite.replace(target, device)
    for read, device in reads.items():
        if read in values:
            rewrite.replace(read, device)
        else:
            _rewrite_use(rewrite, read, name, device)


def _is_plain_variable(model: Model, target: cst.BaseExpression) -> bool:
    is_assigned = type(target) is cst.Name and type(model.tree.parent(target)) is cst.AssignTarget
    return is_assigned and type(model.scope_of(target)) is not cst.ClassDef


def _device_variable(model: Model, variable: str) -> str:
    is_only_one = variable == "dtype" and not re.search(r"(?<![\w.])[Tt]ensor *=", model.outline.masked)
    return importer.unused_name(model, "_".join(["tensor"] if is_only_one else words(variable)) + "_device")


def _rewrite_choices(rewrite: Rewrite, values: list[cst.BaseExpression], name: str) -> None:
    """Put its device in the place of each type."""
    model = rewrite.model
    rewrite.unsafe()
    for value in values:
        if type(value) is cst.IfExp:
            _rewrite_choices(rewrite, [value.body, value.orelse], name)
        elif type_name(model, value) == f"torch.cuda.{name}":
            rewrite.done.add(value)
            rewrite.replace(value, _device_meant(rewrite, value))
        elif type_name(model, value) in (f"torch.{name}", "torch.Tensor" if name == "FloatTensor" else None):
            rewrite.replace(value, rewrite.written('"cpu"', value))
        else:
            raise NoFixError(_PASSED_ON)


def _device_meant(rewrite: Rewrite, choice: cst.BaseExpression) -> str:
    """That of the tensor whose `is_cuda` picks CUDA's type, or else the accelerator."""
    return next(devices_tested(rewrite.model, choice), None) or rewrite.spell("device", choice)


def _rewrite_use(rewrite: Rewrite, use: cst.BaseExpression, name: str, device: str | None) -> None:
    """`device` is None where the text of `use` has become the device."""
    model = rewrite.model
    call, passed = model.call_of(use), model.passed_to(use)
    dtype = rewrite.written(f"torch.{entry_for(name).dtype}", use)
    if passed and last_name(passed[0]) == "type" and type(passed[0].func) is cst.Attribute:
        _check_cast(model, *passed)
        rewrite.unsafe()  # `.type` leaves a tensor that is on another GPU there
        rewrite.replace(passed[0].func.attr, "to")
        rewrite.release(use)
        rewrite.transform(use, lambda text: f"{device or text}, {dtype}")
    elif passed and device and model.callee(passed[0]) == "torch.set_default_tensor_type":
        rewrite_default_type(rewrite, passed[0], device, name)
    elif call and device and not any(each.keyword or each.star == "**" for each in call.args):
        _rewrite_constructor(rewrite, call, call.args, f"dtype={dtype}, device={device}")
    elif call and keyword(call, "device") and model.api_use(use):
        _rewrite_constructor(rewrite, call, call.args[:-1], f"dtype={dtype}, device={_take_device(rewrite, call)}")
    else:
        raise NoFixError(_PASSED_ON)


def _take_device(rewrite: Rewrite, call: cst.Call) -> str:
    """Remove the `device=` of a typed constructor, which takes only one of CUDA's, and spell it for any accelerator."""
    model, given = rewrite.model, call.args[-1].value
    if len(call.args) < 2 or any(each.keyword or each.star == "**" for each in call.args[:-1]) or not dotted(given):
        raise NoFixError("its `device` would have to be rewritten too")
    rewrite.edit(model.tree.span(call.args[-2].value, True).end, model.tree.span(given, True).end, "")
    if model.is_integer(given) or model.is_ordered(given):
        return rewrite.spell("device-at", given, rewrite.code(given))
    if model.may_be_none(given) and not model.is_tested_for_none(given):
        raise NoFixError("its `device` may be None, which a factory takes to mean the CPU")
    if model.is_handled(call):
        raise NoFixError("the handler is there for a device of another type, for which the portable form may not raise")
    return rewrite.code(given)


def _check_cast(model: Model, call: cst.Call, given: cst.Arg) -> None:
    cast = receiver(call) or call
    uses = (use for source in model.sources(cast) if type(source) is cst.Call for use in model.forward(source).uses)
    is_module = says("network", model.public_name(cast)) or model.instance_of(cast) or any(map(model.call_of, uses))
    if (is_module or _is_made_a_layer(model, cast)) and not model.settings.port:
        raise NoFixError("`Module.type` casts integer buffers too, and `.to` does not")
    if given.keyword or len(call.args) > 1:
        raise NoFixError("`.to` takes other arguments than `.type`")


def _is_made_a_layer(model: Model, value: cst.BaseExpression) -> bool:
    """Losses have no buffers of integers."""
    made = (model.callee(each) for each in model.sources(value) if type(each) is cst.Call)
    return any(re.fullmatch(r"torch\.nn\.(?!Parameter)[A-Z]\w*(?<!Loss)", each) for each in made)


def _rewrite_constructor(rewrite: Rewrite, call: cst.Call, given: Sequence[cst.Arg], options: str) -> None:
    constructor = factory_for(rewrite.model, given)
    if constructor is None:  # `new` tells a size from data as the typed constructors do
        rewrite.replace(call.func, f"{rewrite.written('torch.empty', call)}(0, {options}).new")
        return
    rewrite.replace(call.func, rewrite.written(f"torch.{constructor}", call))
    if given:
        rewrite.transform(given[-1].value, lambda text: f"{text}, {options}", with_parentheses=True)
    else:
        rewrite.transform(call, lambda text: f"{text[:-1]}0, {options})")
