from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import CPU
from accel_lint.facts.tables import table
from accel_lint.python.model import Model, accelerators_with, entry_for
from accel_lint.python.syntax.nodes import argument, is_constant, last_name, receiver, string
from accel_lint.rule import Example, Hazard, rule

_CASTS_ONLY_DOWN = frozenset({"xpu", "hpu", "mps"})  # torch/amp/autocast_mode.py; a plugin has a list of its own

_PICKS_EXECUTOR = "_jit_set_profiling_executor"
_UNKNOWN_TO_OLD_FUSER = frozenset({"npu", "hpu", "mps"})  # torch/csrc/jit/passes/graph_fuser.cpp
_CANNOT_CAPTURE = frozenset({"mps", "cpu"})  # torch/optim/optimizer.py


@rule(
    "ACC705",
    "missing-on-backend",
    nodes=[cst.Attribute, cst.Arg, cst.Subscript],
    triggers=[r"module\s*\(", "autocast", "capturable", _PICKS_EXECUTOR, r"scale[\"']"],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    port="only",
    examples=[
        Example(
            "import torch\n\nstart = torch.get_device_module().Event(enable_timing=True)",
            "import time\n\nstart = time.perf_counter()",
        )
    ],
)
def missing_on_backend(node: cst.Attribute | cst.Arg | cst.Subscript, model: Model) -> Iterator[Hazard]:
    """A member of `torch.get_device_module()` that a target's module does not have.

    The portable spelling is not yet a portable program: MPS has no streams before torch 2.15, and the CPU's events
    cannot time anything. Autocast to float32 is reported too: torch turns it off, with a warning, on all but CUDA.
    So is an optimizer with `capturable=True`, whose step fails on MPS and the CPU, and TorchScript's old
    executor, whose fuser raises for a device that it does not know. A fix keeps that to CUDA.

    A `GradScaler` is off with no accelerator, and its state is then empty. The fix reads its `"scale"` as 1 there.
    """
    if isinstance(node, cst.Subscript):
        if _reads_scale(model, node):
            message = 'A `GradScaler` is off here, and its state has no "scale"; use `.get("scale", 1.0)`'
            yield Hazard(node, message, model.broken_on(node) & CPU, node)
        return
    if isinstance(node, cst.Arg):
        if _makes_capturable(model, node):
            message = "A capturable optimizer fails at its first step here; ask for that only where graphs are captured"
            yield Hazard(node.value, message, model.broken_on(node) & _CANNOT_CAPTURE)
        return
    if call := _picks_old_executor(model, node):
        message = "With TorchScript's old executor, scripted code raises on this device; choose it only for CUDA"
        yield Hazard(node.attr, message, model.broken_on(node) & _UNKNOWN_TO_OLD_FUSER, call)
    if _casts_to_float32(model, node):
        message = "Only CUDA can autocast to float32; turn autocast off, and cast the inputs with `.float()`"
        yield Hazard(node.attr, message, model.broken_on(node) & _CASTS_ONLY_DOWN)
    name = model.generic_member(node)
    if not name or not (entry := entry_for(name)).on or not _is_of_the_machine(model, node.value):
        return
    call = model.call_of(node)
    lacking = NOT_CUDA - accelerators_with(name, model.min_torch) - {"cpu"}
    has_cuda_fallback = "accel." in (model.qualified_name(node) or "") or bool(
        type(node.value) is cst.Call and node.value.args
    )
    is_on_cpu = (
        not entry.raises
        if has_cuda_fallback
        else name in table("generic_calls")["cpu"]["members"] and not (name == "Event" and call and call.args)
    )
    passed = model.passed_to(call) if call else None
    is_on_cpu = is_on_cpu and not (passed and last_name(passed[0]) == "record_stream")  # which refuses the CPU's stream
    if targets := model.broken_on(node) & (lacking | (set() if is_on_cpu else {"cpu"})):
        yield Hazard(node.attr, f"Not every backend's module has this `{name}`; give the rest another way", targets)


def _reads_scale(model: Model, entry: cst.Subscript) -> bool:
    index, state = entry.slice[0].slice, entry.value
    if type(index) is not cst.Index or string(index.value) != "scale" or not _is_read(model, entry):
        return False
    if any({"scale", "is_enabled"} & {*model.public_names(each.test)} for each, _ in model.tests_around(entry)):
        return False
    return any(type(each) is cst.Call and _is_state_of_scaler(model, each) for each in model.sources(state))


def _is_read(model: Model, entry: cst.Subscript) -> bool:
    is_stored = isinstance(model.tree.parent(entry), cst.AssignTarget | cst.Del | cst.AugAssign)
    return not is_stored and not model.handler_for(entry, frozenset({"KeyError"}))


def _is_state_of_scaler(model: Model, call: cst.Call, is_inner: bool = False) -> bool:
    """Also through a wrapper's own `state_dict`."""
    holder = receiver(call)
    if holder is None or last_name(call) != "state_dict":
        return False
    made = (other.callee(each) for other, each in model.origins(holder) if type(each) is cst.Call)
    if any(each.endswith((".GradScaler", ".grad_scaler")) for each in made):
        return True
    for other, kind in () if is_inner else model.instance_of(holder):
        methods = (
            each for each in other.tree.body(kind.body) if last_name(getattr(each, "name", None)) == "state_dict"
        )
        results = (
            each.value for method in methods if type(method) is cst.FunctionDef for each in other.returns(method)
        )
        if any(type(each) is cst.Call and _is_state_of_scaler(other, each, True) for each in results):
            return True
    return False


def _picks_old_executor(model: Model, node: cst.Attribute) -> cst.Call | None:
    call = model.call_of(node) if node.attr.value == _PICKS_EXECUTOR else None
    is_old = call and model.callee(call).startswith("torch.") and is_constant(argument(call, 0), "False")
    return call if is_old else None


def _makes_capturable(model: Model, given: cst.Arg) -> bool:
    passed = model.passed_to(given.value) if last_name(given.keyword) == "capturable" else None
    is_optimizer = passed is not None and model.callee(passed[0]).startswith("torch.optim.")
    return is_optimizer and all(is_constant(each, "True") for each in model.sources(given.value))


def _casts_to_float32(model: Model, node: cst.Attribute) -> bool:
    call = model.call_of(node)
    if not call or model.callee(call) not in ("torch.autocast", "torch.amp.autocast"):
        return False
    dtype, is_off = argument(call, 1, "dtype"), is_constant(argument(call, 2, "enabled"), "False")
    given = model.origins(dtype) if dtype else ()
    names = {other.qualified_name(each) for other, each in given if type(each) is not cst.Param}
    is_float32 = bool(names) and names <= {"torch.float32", "torch.float"}
    return is_float32 and not is_off and not model.literal_in(argument(call, 0, "device_type"))


def _is_of_the_machine(model: Model, holder: cst.BaseExpression) -> bool:
    """And not of some device, whose type the code around may well have tested."""
    if type(holder) is not cst.Call:
        return False
    said = (name for each in holder.args for source in model.sources(each.value) for name in model.public_names(source))
    return not holder.args or "current_accelerator" in said
