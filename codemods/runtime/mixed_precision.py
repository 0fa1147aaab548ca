"""Rewrite `torch.cuda.amp` to `torch.amp`, whose positional arguments are others, and give it a device type."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.core.targets import release
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import ApiUse, ImplicitDevice, Model
from accel_lint.python.syntax.nodes import argument, has_stars, is_constant, positional, string
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite
from .class_tests import respell_tests, tests_for_class

_POSITIONAL = {
    "amp.autocast": ("enabled", "dtype", "cache_enabled"),
    "amp.GradScaler": ("init_scale", "growth_factor", "backoff_factor", "growth_interval", "enabled"),
}
_IN_SHIM = {"amp.autocast": "accel.autocast", "amp.GradScaler": "accel.grad_scaler"}
_HAS_AMP = (1, 6)
_AUTOCAST_QUERIES = ("torch.is_autocast_enabled", "torch.get_autocast_dtype", "torch.get_autocast_gpu_dtype")


def rewrite_amp(rewrite: Rewrite, use: ApiUse) -> None:
    model, call = rewrite.model, use.call
    if use.node in rewrite.done:
        return
    rewrite.done.add(use.node)
    # Other accelerators start to follow it, and an autocast that is off turns off the one around it.
    if use.name != "amp.GradScaler" or call is None or not _is_off(use.name, call):
        rewrite.unsafe()
    checks = tests_for_class(model, use.name) if use.name in _POSITIONAL else []
    if use.name in _IN_SHIM and rewrite.api == "shim" and _HAS_AMP <= model.usable_torch < release(use.entry.since):
        if checks:
            raise NoFixError("the project tests for CUDA's class, and this torch has no common one to test for")
        if call is None and _calls_of_alias(model, use) is None:
            raise NoFixError("it is passed on, and the portable form is only a function")
        rewrite.replace(use.node, rewrite.written(_IN_SHIM[use.name], use.node))
        return
    rewrite.needs(use.entry.since)
    respell_tests(rewrite, checks, use.entry.portable)
    kind = _device_type(rewrite, use.node)
    name = rewrite.written(use.entry.portable, use.node)
    if call is None and use.name in _POSITIONAL and model.settings.port:
        _rewrite_alias(rewrite, use, f"{name}, {kind}")
        return
    if call is None:
        if use.name in _POSITIONAL or type(model.tree.parent(use.node)) is not cst.Decorator:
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
        start = model.tree.span(given).start
        rewrite.edit(start, start, f"{parameter}=")
    dtype, asked = "", argument(call, 1, "dtype")
    if type(asked) is cst.Call and model.callee(asked) == "torch.get_autocast_gpu_dtype":
        rewrite.needs("2.4")
        rewrite.replace(asked, f"{rewrite.written('torch.get_autocast_dtype', asked)}({kind})")
    if use.name == "amp.autocast" and not _is_off(use.name, call) and not argument(call, 1, "dtype"):
        unpacked = [each.value for each in call.args if each.star]
        if not all(model.always_has_entry(each, "dtype") for each in unpacked):
            raise NoFixError("it cannot be seen whether a dtype is given")
        # The generic default depends on the device.
        dtype = "" if unpacked else f"dtype={rewrite.written('torch.float16', call)}"
    _add_arguments(rewrite, call, first=kind, last=dtype)


def _is_off(name: str, call: cst.Call) -> bool:
    return is_constant(argument(call, _POSITIONAL[name].index("enabled"), "enabled"), "False")


def _calls_of_alias(model: Model, use: ApiUse) -> list[cst.Call] | None:
    """None unless it is kept in a variable, and only ever called."""
    flows = list(model.destinations(use.node))
    calls = [other.call_of(each) for other, found in flows for each in found.uses]
    return [*filter(None, calls)] if flows[0][1].holders and all(calls) else None


def _rewrite_alias(rewrite: Rewrite, use: ApiUse, function_and_type: str) -> None:
    """As `autocast = torch.cuda.amp.autocast`, which must be called with keywords only."""
    calls = _calls_of_alias(rewrite.model, use)
    if calls is None or not all(each.keyword for call in calls for each in call.args):
        raise NoFixError("it is passed on, and the portable form takes other arguments")
    dtype = f", dtype={rewrite.written('torch.float16', use.node)}" * (use.name == "amp.autocast")
    rewrite.replace(
        use.node, f"{rewrite.imported('from functools import partial', use.node)}({function_and_type}{dtype})"
    )


@codemod("implicit-cuda-device")
def implicit_cuda_device(hazard: Hazard, model: Model) -> Fix:
    found: ImplicitDevice = hazard.detail
    if found.position:
        raise NoFixError("the type has to be that of the devices that the caller means")
    if found.may_be_another:
        raise NoFixError("the name may also be CUDA's own class, which takes no device type")
    rewrite = Rewrite(model)
    rewrite.unsafe()  # mixed precision starts to count on other accelerators
    if found.name == "torch.is_autocast_enabled":
        _rewrite_autocast_queries(rewrite)
    else:
        if found.name.endswith("._get_autocast_kwargs"):
            rewrite.needs("2.1")  # which gave it an argument
        _add_arguments(rewrite, found.call, first=_device_type(rewrite, found.call))
    return rewrite.finish("Pass the accelerator's type")


def _rewrite_autocast_queries(rewrite: Rewrite) -> None:
    """All of a file's at once: whether autocast is on, and in which dtype, must be asked of the same device."""
    model = rewrite.model
    rewrite.needs("2.4")  # which brought `get_autocast_dtype`, and the argument of `is_autocast_enabled`
    for call in model.tree.in_order(model.tree.nodes_near(model.offsets_of("_autocast_"), (cst.Call,))):
        name, given = model.callee(call), argument(call, 0, "device_type")
        if name not in _AUTOCAST_QUERIES or model.tree.enclosing(call, cst.ExceptHandler):
            continue
        if has_stars(call) or not model.broken_on(call) or (given and string(given) != "cuda"):
            continue
        if name == "torch.is_autocast_enabled" and _leads_to_refusal(model, call):
            raise NoFixError("the code behind the test raises for other accelerators")
        if name == "torch.get_autocast_gpu_dtype":
            rewrite.replace(call.func, rewrite.written("torch.get_autocast_dtype", call))
        if given:
            rewrite.replace(given, _device_type(rewrite, call))
        else:
            _add_arguments(rewrite, call, first=_device_type(rewrite, call))


def _leads_to_refusal(model: Model, question: cst.Call) -> bool:
    holder = model.tree.enclosing(question, cst.If)
    is_test = holder is not None and model.tree.contains(holder.test, question)
    raised = model.tree.descendants(holder, cst.Raise) if holder and is_test else []
    around = ((inner.test, truth) for each in raised for inner, truth in model.tests_around(each))
    passed_by = (model.condition(test).when(not truth) for test, truth in around if model.is_device_check(test))
    return any(each.within(CUDA) for each in passed_by)


def _device_type(rewrite: Rewrite, at: cst.CSTNode) -> str:
    """A layer's device type may be "cpu", where `torch.amp` would start to work, so only the shim's will do."""
    return (rewrite.spell if rewrite.api == "shim" else rewrite.spell_with_torch)("amp-type", at)


def _add_arguments(rewrite: Rewrite, call: cst.Call, first: str = "", last: str = "") -> None:
    tree = rewrite.model.tree
    if not call.args:
        end = tree.span(call).end - 1
        rewrite.edit(end, end, ", ".join(filter(None, [first, last])))
        return
    start, end = tree.span(call.args[0]).start, tree.span(call.args[-1].value, with_parentheses=True).end
    is_spread = "\n" in rewrite.model.source.text[tree.span(call.func).end : start]
    gap = f",\n{rewrite.model.outline.indent_at(start)}" if is_spread else ", "
    if first:
        rewrite.edit(start, start, first + gap)
    if last:
        rewrite.edit(end, end, gap + last)
