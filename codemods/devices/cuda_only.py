"""Let other backends go without a call that only CUDA has."""

import libcst as cst

from accel_lint.python.model import Site
from accel_lint.rule import NoFixError

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite

_WITHOUT_CUDA = {"get_device_name": None, "is_bf16_supported": "False", "memory_summary": '""'}
"""What stands in for a query on other accelerators. None is the device's type."""


def keep_on_cuda(rewrite: Rewrite, site: Site, mps_has_branch: bool = False) -> None:
    """What gives nothing to the code after it can have a guard of its own."""
    model = rewrite.model
    line, still_cuda = model.tree.statement(site.node), rewrite.written("torch.cuda.is_available()", site.node)
    use = model.api_use(site.node)
    name, call = (use.name, use.call) if use else ("", None)

    def give_others(call: cst.Call, otherwise: str) -> None:
        rewrite.transform(call, lambda text: layout.fitted(model, call, f"{text} if {still_cuda} else {otherwise}"))

    if model.is_standalone(site):
        if rewrite.is_new(line):
            rewrite.guard(line, still_cuda)
    elif call and name == "is_bf16_supported" and not call.args and rewrite.can_call_module:
        if rewrite.is_new(site.node):
            rewrite.replace(site.node, rewrite.written("_is_bf16_supported", site.node))
    elif call and name in _WITHOUT_CUDA:
        if rewrite.is_new(call):
            otherwise = _WITHOUT_CUDA[name]
            give_others(call, rewrite.written(otherwise, call) if otherwise else rewrite.spell("device-type", call))
    elif call and model.is_marked_block(site):
        if rewrite.is_new(call):
            give_others(call, f"{rewrite.imported('from contextlib import nullcontext', call)}()")
    elif call and name == "get_device_properties" and model.reads_common_properties(call):
        if "mps" in model.settings.target and not model.settings.port and not mps_has_branch:
            raise NoFixError("`torch.mps` has no `get_device_properties`")
        if rewrite.is_new(call):
            holder = "accel.module()" if rewrite.api == "shim" else "torch.get_device_module()"
            rewrite.replace(site.node, rewrite.written(f"{holder}.{name}", site.node))
    elif call and (test := model.tuning_test(site)):
        is_loose = isinstance(test, cst.BooleanOperation | cst.IfExp | cst.NamedExpr)
        if rewrite.is_new(test):
            rewrite.transform(test, lambda text: f"{still_cuda} and " + (f"({text})" if is_loose else text))
    elif not model.fails_harmlessly(site):
        raise NoFixError(f"`{model.tree.code(site.node).partition('(')[0]}` behind the same test is for CUDA only")
