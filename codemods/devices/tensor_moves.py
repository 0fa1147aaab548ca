"""Rewrite `.cuda()`."""

import libcst as cst

from accel_lint.facts.conventions import says, words
from accel_lint.python.model import Model, Place
from accel_lint.python.syntax.nodes import (
    argument,
    dotted,
    has_stars,
    is_constant,
    keyword,
    last_name,
    moved_by,
    parameters,
    positional,
    receiver,
)
from accel_lint.rule import NoFixError

from ..toolkit import copies, layout
from ..toolkit.at_hand import type_at_hand
from ..toolkit.device_expression import device_argument, device_object, is_device_of_tensor
from ..toolkit.device_literals import is_given_no_index, rewrite_literal
from ..toolkit.own_movers import check_own_methods, is_used_as_network
from ..toolkit.rewrite import Rewrite
from .typed_constructors import type_name

_EXACT_FACTORIES = tuple(f"torch.{name}" for name in ("zeros", "ones", "empty", "full", "eye", "tensor"))


def _is_storage(model: Model, moved: cst.BaseExpression) -> bool:
    function, values = model.function_of(moved), [moved]
    for value in values:  # which grows meanwhile
        earlier = (moved_by(each) or each for each in model.sources(value))
        values += (each for each in earlier if isinstance(each, cst.BaseExpression) and each not in values)
    is_named = any("storage" in model.public_name(each).lower() for each in values)
    return is_named or (type(function) is cst.Lambda and model.place_of(function) is Place.LOAD)


def _mapping_that_only_moves(model: Model, move: cst.Call) -> cst.Lambda | None:
    """`lambda storage, _: storage.cuda(n)`. A device does the same, and MPS has no `to` for storages."""
    mapping, given = model.tree.parent(move), argument(move, 0, "device")
    if type(mapping) is not cst.Lambda or model.place_of(mapping) is not Place.LOAD or len(move.args) > bool(given):
        return None
    names = [each.name.value for each in parameters(mapping)]
    said = {each.value for each in model.tree.descendants(given, cst.Name)} if given else set()
    is_plain = names[:1] == [dotted(receiver(move))] and said.isdisjoint(names)
    return mapping if is_plain and (given is None or _is_index(model, given)) else None


def _is_index(model: Model, given: cst.BaseExpression) -> bool:
    """It may be None too, which means the current device before and after."""
    if is_given_no_index(model, given):
        return False
    if model.is_integer(given) or says("index", model.public_name(given)) or _tensor_indexed(model, given):
        return True
    if model.is_ordered(given):
        return True
    listed = model.public_name(given.value) if type(given) is cst.Subscript else ""
    if "gpu" in words(listed) and says("index", listed.removesuffix("s")):  # a list of `device_ids` may hold devices
        return True
    declared = model.declarations(given.attr.value) if type(given) is cst.Attribute else ()
    return any(last_name(argument(call, None, "type")) == "int" for _, call in declared)


def _tensor_indexed(model: Model, given: cst.BaseExpression) -> str | None:
    """The `x` of `x.device.index`."""
    is_index = type(given) is cst.Attribute and given.attr.value == "index"
    device = given.value if type(given) is cst.Attribute and is_index else None
    return dotted(device.value) if type(device) is cst.Attribute and is_device_of_tensor(model, device) else None


def _may_be_made_in_place(model: Model, made: cst.Call) -> bool:
    """As `torch.zeros(n)`. Random numbers would differ, and so would whether the result is a leaf."""
    if model.callee(made) not in _EXACT_FACTORIES or made.lpar or not made.args or has_stars(made):
        return False
    is_plain = all(last_name(each.keyword) in ("", "dtype", "size", "fill_value") for each in made.args)
    is_bare_generator = type(made.args[0].value) is cst.GeneratorExp
    return is_plain and not is_bare_generator and not model.tree.enclosing(made, cst.FormattedString)


def _is_cast_to_cudas_type(model: Model, move: cst.Call) -> bool:
    """As `x.cuda().type(torch.cuda.FloatTensor)`, where the cast is a move too, and the first may be of float64."""
    member = model.tree.parent(move)
    cast = model.call_of(member) if type(member) is cst.Attribute and member.attr.value == "type" else None
    if not cast or len(cast.args) != 1 or move.lpar or "\n" in model.tree.code(move):
        return False
    if not model.settings.port or model.tree.enclosing(move, cst.FormattedString):
        return False
    return type_name(model, cast.args[0].value).startswith("torch.cuda.")


def rewrite_move(rewrite: Rewrite, call: cst.Call) -> None:
    model, moved = rewrite.model, receiver(call)
    assert moved is not None and type(call.func) is cst.Attribute
    if call in rewrite.done:
        return
    rewrite.done.add(call)
    if has_stars(call):
        raise NoFixError("its arguments cannot be seen")
    if model.is_called_on_class(call):
        raise NoFixError("it is called on the class, with the object as an argument")
    if model.is_handled(call) or model.handler_for(call, frozenset({"AttributeError"})):
        rewrite.unsafe()
    if mapping := _mapping_that_only_moves(model, call):
        given = argument(call, 0, "device")
        rewrite.replace(mapping, device_object(rewrite, mapping, rewrite.code(given) if given else None))
        return
    check_own_methods(rewrite, moved)
    if not call.args and _is_cast_to_cudas_type(model, call):
        rewrite.unsafe()  # `.type` leaves a tensor that is on another GPU there
        rewrite.edit(model.tree.span(moved, with_parentheses=True).end, model.span(call).end, "")
        return
    if not call.args and type(moved) is cst.Call and _may_be_made_in_place(model, moved):
        device = layout.bare(device_argument(rewrite, call))
        last = model.tree.span(moved.args[-1].value, with_parentheses=True).end
        first = model.tree.span(moved.args[0]).start
        is_spread = "\n" in model.source.text[model.tree.span(moved.func).end : first]
        gap = f"\n{model.outline.indent_at(first)}" if is_spread else " "
        rewrite.edit(last, last, f",{gap}device={device}")
        rewrite.edit(model.tree.span(moved).end, model.tree.span(call).end, "")
        return
    rewrite.replace(call.func.attr, "to")
    given, is_storage = argument(call, 0, "device"), _is_storage(model, moved)
    if is_storage:
        rewrite.needs("2.4")  # which gave storages a `to`
    copies.finish_move(rewrite, call, given is None or _is_index(model, given) or bool(model.literal_in(given)))
    for name, extra in zip(("non_blocking", "memory_format"), positional(call)[1:], strict=False):
        rewrite.transform(extra.value, lambda text, name=name: f"{name}={text}")  # type: ignore[misc]
    prefix = "device=" if is_storage and not keyword(call, "device") else ""  # a storage takes it by name only
    if given is None:
        device = device_object(rewrite, call) if is_storage else layout.bare(device_argument(rewrite, call))
        at = model.tree.span(call.args[0]).start if call.args else model.tree.span(call).end - 1
        if model.tree.enclosing(call, cst.FormattedString):
            rewrite.transform(
                call, lambda text: f"{text[:-1]}{', ' * bool(call.args)}{'device=' * bool(call.args)}{device})"
            )
        else:
            rewrite.edit(at, at, f"{prefix}{device}{', ' * bool(call.args)}")
    elif is_storage:
        if not _is_index(model, given):
            raise NoFixError("a storage needs a `torch.device`, and this argument may be one already")
        rewrite.replace(given, prefix + device_object(rewrite, call, rewrite.code(given)))
    else:
        _rewrite_destination(rewrite, given)
    if not is_storage:
        _narrow_on_the_way(rewrite, call, moved)


def _narrow_on_the_way(rewrite: Rewrite, move: cst.Call, moved: cst.BaseExpression) -> None:
    """`x.cuda().float()` often stands where `x` is float64, which MPS takes only if the move itself converts it."""
    model = rewrite.model
    member = model.tree.parent(move)
    cast = model.call_of(member) if type(member) is cst.Attribute and member.attr.value == "float" else None
    if not model.settings.port or "mps" not in model.settings.target or not cast or cast.args or move.lpar:
        return
    start, end = model.span(move).end, model.span(cast).end
    is_in_line = "\n" not in model.source.text[model.span(move.func).end : end]
    if not is_in_line or model.tree.enclosing(move, cst.FormattedString):
        return
    if any(model.files_defining("float")) or is_used_as_network(model, moved, cast):
        return  # that class's `to` may take no dtype, and a network's casts complex weights too
    # Bytes are moved first on purpose, as they are a quarter of the size.
    numbers: list[cst.Integer | cst.Float] = model.tree.descendants(model.tree.statement(move), cst.Integer, cst.Float)
    if all(each.evaluated_value not in (127.5, 255) for each in numbers) and model.may_be_double(moved):
        last = model.tree.span(move.args[-1].value, with_parentheses=True).end if move.args else start - 1
        rewrite.edit(last, end, f", dtype={rewrite.written('torch.float32', move)})")


def _rewrite_destination(rewrite: Rewrite, given: cst.BaseExpression) -> None:
    model, code = rewrite.model, rewrite.code(given)
    if is_constant(given, "None") or model.qualified_name(given) == "torch.cuda.current_device()":
        rewrite.replace(given, device_argument(rewrite, given))
    elif type(given) is cst.Call and last_name(given) == "get_device" and (tensor := receiver(given)):
        rewrite.replace(given, f"{rewrite.code(tensor)}.device")
    elif (indexed := _tensor_indexed(model, given)) and type_at_hand(model, given) == f"{indexed}.device.type":
        rewrite.replace(given, f"{indexed}.device")
    elif _is_index(model, given):
        before, _, after = rewrite.spell("device-at", given, "\0").partition("\0")
        rewrite.transform(given, lambda text: before + text + after)
    elif literal := model.literal_in(given):
        rewrite_literal(rewrite, literal)
    elif model.may_be_none(given) and not model.is_tested_for_none(given):
        if model.tree.descendants(given, cst.Call, cst.IfExp, cst.NamedExpr, cst.Await):
            raise NoFixError("the argument may be None, which `.to()` does not take to mean the current device")
        rewrite.replace(given, f"{rewrite.spell('device', given)} if {code} is None else {code}")
