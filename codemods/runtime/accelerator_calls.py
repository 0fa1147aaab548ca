"""Repair code that was moved to `torch.accelerator` by renaming alone."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import AcceleratorUse, ApiUse, Model, entry_for
from accel_lint.python.syntax.nodes import argument, is_constant, keyword
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit import layout
from ..toolkit.rewrite import Rewrite
from .call_guards import guard_call
from .mixed_precision import rewrite_amp
from .runtime_calls import rewrite_call

_TESTS = (cst.BooleanOperation, cst.IfExp, cst.Comparison)


@codemod("missing-accelerator-api")
def real_name(hazard: Hazard, model: Model) -> Fix:
    use: AcceleratorUse | None = hazard.detail
    if use is None:
        raise NoFixError("whether to raise the project's lower bound is a decision for its maintainers")
    rewrite, name = Rewrite(model), use.name.removeprefix("random.")
    named = use.call and keyword(use.call, "device", "device_index")
    if use.since and named:
        rewrite.edit(model.tree.span(named).start, model.tree.span(named.value, with_parentheses=True).start, "")
    elif use.since:
        raise NoFixError("the generic function means something else than its CUDA namesake")
    elif entry_for(name).role == "amp":
        rewrite_amp(rewrite, ApiUse(use.node, "cuda", name, use.call))
    else:
        rewrite_call(rewrite, ApiUse(use.node, "cuda", name, use.call))
    return rewrite.finish("Use the real name and signature")


@codemod("accelerator-call-on-cpu")
def guard_for_cpu(hazard: Hazard, model: Model) -> Fix:
    use: AcceleratorUse | None = hazard.detail
    if use is None:
        raise NoFixError("asking for a device here could come before a fork, or before the visible devices are chosen")
    rewrite, call = Rewrite(model), use.call
    assert call is not None
    if use.name == "device_count":
        if model.forward(call).holders:
            raise NoFixError("the count has other uses, for which 0 may be right")
        rewrite.transform(call, lambda text: f"max({text}, 1)")
        return rewrite.finish("Count the CPU as one device")
    if use.name != "current_accelerator":
        idle = entry_for(use.name).idle or ("0" if use.name.startswith("current_device") else "")
        if not idle and type(model.tree.parent(call)) is not cst.Expr and use.on_cpu == "raises":
            raise NoFixError("the CPU has nothing to give in its place")
        if any(model.index_uses(call)):
            raise NoFixError("the index is used as a device, and 0 in its place would not name the CPU")
        guard_call(rewrite, call, idle or "None")
        return rewrite.finish("Guard the call")
    checked = f"{rewrite.code(call.func)}(check_available=True)"
    rewrite.needs("2.7")
    if any(isinstance(model.tree.parent(each), _TESTS) for each in model.forward(call).uses):
        rewrite.replace(call, checked)
        return rewrite.finish("Pass `check_available=True`")
    if not is_constant(argument(call, 0, "check_available"), "True"):
        rewrite.unsafe()  # a CUDA build with no GPU said "cuda"
    cpu = rewrite.written('torch.device("cpu")', call)
    rewrite.replace(call, layout.fitted(model, call, f"{checked} or {cpu}"))
    return rewrite.finish("Fall back on the CPU")
