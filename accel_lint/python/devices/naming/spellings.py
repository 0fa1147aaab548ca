"""A device's name as text: what is made of it and still tells the type."""

from itertools import islice

import libcst as cst

from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, integer, last_name, receiver, string

_DEEPEST = 3  # from `device` up to `device.split(":")[0]`


def device_spelt(text: cst.CSTNode | None) -> cst.BaseExpression | None:
    """The `device` of `str(device)`, `f"{device}"`, `device.lower()`, `device.split(":")[0]` and the like."""
    if type(text) is cst.Call:
        if last_name(text) == "getattr":
            return argument(text, 0) if string(argument(text, 1)) == "type" else None
        is_tidied = last_name(text) in ("lower", "strip") and not text.args
        return receiver(text) if is_tidied else argument(text, 0) if last_name(text) == "str" else None
    if type(text) is cst.FormattedString and len(text.parts) == 1:
        return text.parts[0].expression if type(text.parts[0]) is cst.FormattedStringExpression else None
    if (
        type(text) is cst.Subscript
        and type(call := text.value) is cst.Call
        and type(at := text.slice[0].slice) is cst.Index
    ):
        is_split = last_name(call) in ("split", "partition") and string(argument(call, 0)) == ":"
        return receiver(call) if is_split and integer(at.value) == 0 else None
    return None


def spelling_of(module: Module, device: cst.BaseExpression) -> cst.BaseExpression | None:
    """The inverse of `device_spelt`."""
    around = (each for _, each in islice(module.tree.lineage(device), _DEEPEST) if isinstance(each, cst.BaseExpression))
    return next((each for each in around if device_spelt(each) is device), None)
