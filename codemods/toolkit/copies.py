"""Let a copy to the device go on in the background everywhere but on MPS, which may read its source too late."""

from collections.abc import Iterable

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument, dotted, is_constant, last_name

from .at_hand import device_at_hand
from .device_variables import variable_in_scope
from .rewrite import Rewrite

_HAS_MPS = "torch.backends.mps.is_available()"
_HAS_MPS_SINCE = (1, 12)


def finish_move(rewrite: Rewrite, move: cst.Call, is_spelt: bool) -> None:
    """For a line that a fix sends to MPS. It changes anyway, so it waits unless its source is seen to be kept."""
    if "mps" in rewrite.model.settings.target and rewrite.model.may_lose_source(move):
        wait_on_mps(rewrite, move, is_spelt)


def follow_device(rewrite: Rewrite, uses: Iterable[tuple[Model, cst.BaseExpression]]) -> None:
    """Other lines that the device gets to change only if their source is seen to be freed. A port asks ACC805."""
    if rewrite.model.settings.port or "mps" not in rewrite.model.settings.target:
        return
    for model, use in uses:
        if (passed := model.passed_to(use)) and model.loses_source(passed[0]) and "mps" in _reached(model, use):
            part = rewrite.of(model)
            wait_on_mps(part, part.model.same_as(model, passed[0]))


def _reached(model: Model, use: cst.BaseExpression) -> frozenset[str]:
    return model.local_reach(use).machines - model.machines_seen_to(use)


def wait_on_mps(rewrite: Rewrite, move: cst.Call, is_spelt: bool = False) -> None:
    """`is_spelt` if this fix writes the move's device."""
    flag = rewrite.model.background_flag(move)
    if flag is None or flag in rewrite.done:
        return
    rewrite.done.add(flag)
    kind = _device_type(rewrite, move, is_spelt)
    if rewrite.model.usable_torch < _HAS_MPS_SINCE:
        kind = kind or rewrite.spell("device-type", move)
    elif kind is None or len(kind) > len(_HAS_MPS):
        kind = None
        rewrite.needs(_HAS_MPS_SINCE)
    test = kind + rewrite.written(' != "mps"', move) if kind else f"not {rewrite.written(_HAS_MPS, move)}"
    form = "{1}" if is_constant(flag, "True") else "{} and {}" if dotted(flag) else "({}) and {}"
    rewrite.transform(flag, lambda text: form.format(text, test))


def _device_type(rewrite: Rewrite, move: cst.Call, is_spelt: bool) -> str | None:
    """That of the move's own device, where it can be told."""
    model, device = rewrite.model, argument(move, 0, "device")
    if device is None:
        if variable := variable_in_scope(model, move):
            return f"{variable}.type" if variable == variable_in_scope(model, move, as_object=True) else None
        return None if device_at_hand(model, move) else rewrite.spell("device-type", move)
    if is_spelt:  # the project's own function may not know MPS
        has_own = rewrite.own_function("string", move) or rewrite.own_function("object", move)
        return None if has_own or variable_in_scope(model, move) else rewrite.spell("device-type", move)
    origins = list(model.origins(device, False)) if dotted(device) else []
    return f"{rewrite.code(device)}.type" if origins and all(_is_device_object(*each) for each in origins) else None


def _is_device_object(model: Model, origin: cst.CSTNode) -> bool:
    """And not a string or an index, which have no `type`."""
    if type(origin) is cst.Param:
        named = origin.annotation and model.qualified_name(origin.annotation.annotation)
        return named == "torch.device" and origin.default is None
    if type(origin) is cst.Attribute:
        # A parameter that is only asked for its device may as well hold options.
        is_said = all(type(each) is not cst.Param or each.annotation for each in model.sources(origin.value))
        return last_name(origin) == "device" and is_said and model.tensor_of(origin.value).library == "torch"
    return type(origin) is cst.Call and model.callee(origin) == "torch.device"
