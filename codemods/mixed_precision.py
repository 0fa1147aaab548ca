"""Rewrite `torch.cuda.amp` to `torch.amp`, whose positional arguments are others."""

import libcst as cst

from accel_lint.python.cuda_api import ApiUse
from accel_lint.python.syntax import argument, has_stars, is_constant, positional
from accel_lint.rule import NoFixError

from .rewrite import Rewrite

_POSITIONAL = {
    "amp.autocast": ("enabled", "dtype", "cache_enabled"),
    "amp.GradScaler": ("init_scale", "growth_factor", "backoff_factor", "growth_interval", "enabled"),
}


def rewrite_amp(rewrite: Rewrite, use: ApiUse) -> None:
    module, call = rewrite.module, use.call
    if use.node in rewrite.done:
        return
    rewrite.done.add(use.node)
    rewrite.needs(use.entry.since)
    # A layer's device type may be "cpu", where `torch.amp` would start to work, so only the shim's will do.
    spell = rewrite.spell if rewrite.api == "shim" else rewrite.spell_with_torch
    kind = spell("amp-type", use.node)
    name = rewrite.written(use.entry.portable, use.node)
    if call is None:
        if use.name in _POSITIONAL or type(module.tree.parent(use.node)) is not cst.Decorator:
            raise NoFixError("it is passed on, and the portable form takes other arguments")
        rewrite.replace(use.node, f"{name}(device_type={kind})")
        return
    if any(each.star == "*" for each in call.args):
        raise NoFixError("the portable form takes other arguments, and these cannot be seen")
    rewrite.replace(use.node, name)
    if use.name not in _POSITIONAL:
        _add_arguments(rewrite, call, last=f"device_type={kind}")
        return
    for parameter, given in zip(_POSITIONAL[use.name], positional(call), strict=False):
        start = module.tree.span(given).start
        rewrite.edit(start, start, f"{parameter}=")
    is_off = is_constant(argument(call, _POSITIONAL[use.name].index("enabled"), "enabled"), "False")
    if not is_off:
        rewrite.unsafe()  # mixed precision starts to apply on other accelerators
    dtype = ""
    if use.name == "amp.autocast" and not is_off and not argument(call, 1, "dtype"):
        if has_stars(call):
            raise NoFixError("it cannot be seen whether a dtype is given")
        dtype = f"dtype={rewrite.written('torch.float16', call)}"  # the generic default depends on the device
    _add_arguments(rewrite, call, first=kind, last=dtype)


def _add_arguments(rewrite: Rewrite, call: cst.Call, first: str = "", last: str = "") -> None:
    tree = rewrite.module.tree
    if not call.args:
        end = tree.span(call).end - 1
        rewrite.edit(end, end, ", ".join(filter(None, [first, last])))
        return
    start, end = tree.span(call.args[0]).start, tree.span(call.args[-1].value, with_parentheses=True).end
    is_spread = "\n" in rewrite.module.source.text[tree.span(call.func).end : start]
    gap = f",\n{rewrite.module.outline.indent_at(start)}" if is_spread else ", "
    if first:
        rewrite.edit(start, start, first + gap)
    if last:
        rewrite.edit(end, end, gap + last)
