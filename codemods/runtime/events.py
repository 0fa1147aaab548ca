"""The arguments of an event, of which only `enable_timing` is on every backend."""

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.syntax.nodes import is_constant, last_name
from accel_lint.rule import NoFixError

from ..toolkit.rewrite import Rewrite

_PARAMETERS = ("enable_timing", "blocking", "interprocess", "external")


def rewrite_event_arguments(rewrite: Rewrite, call: cst.Call) -> None:
    """Name them, and leave out the defaults that some backend would not take."""
    model, lacks = rewrite.model, table("generic_calls")["event-lacks"]
    if len(call.args) > len(_PARAMETERS):
        raise NoFixError("it has more arguments than an event takes")
    kept = []
    for position, given in zip(_PARAMETERS, call.args, strict=False):
        name = last_name(given.keyword) or position
        if name != "enable_timing" and is_constant(given.value, "False"):
            continue
        if lacking := [each for each in model.settings.target if name in lacks.get(each, ())]:
            raise NoFixError(f"`torch.{lacking[0]}.Event` has no `{name}`")
        kept.append((name, given))
    if len(kept) < len(call.args):
        start, end = model.span(call.args[0]).start, model.tree.span(call.args[-1].value, with_parentheses=True).end
        arguments = ", ".join(f"{name}={rewrite.code(given.value)}" for name, given in kept)
        rewrite.edit(start, end if kept else model.span(call).end - 1, arguments)
        return
    for name, given in kept:
        if not given.keyword:
            rewrite.edit(model.span(given).start, model.span(given).start, f"{name}=")
