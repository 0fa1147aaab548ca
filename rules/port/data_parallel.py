from collections.abc import Iterator
from typing import cast

import libcst as cst

from accel_lint.facts.machines import CPU
from accel_lint.project.view import Project
from accel_lint.python.model import ANY_ACCELERATOR, PROBE, Model
from accel_lint.python.syntax.nodes import argument, is_constant, keyword, last_name, string
from accel_lint.rule import Example, Hazard, rule

_COLLECTIVES = ("all_reduce", "all_gather", "all_gather_into_tensor", "fully_shard")
_WRAPPERS = (".DistributedDataParallel", ".FullyShardedDataParallel")
_CANNOT_SCATTER = frozenset({"xpu", "npu", "hpu"})
_SCATTERING = (".data_parallel", ".scatter", ".scatter_kwargs", ".replicate", ".Scatter.apply")


@rule(
    "ACC704",
    "data-parallel",
    nodes=[cst.Call],
    triggers=["DataParallel", r"data_parallel\b", r"nn\.parallel", "convert_sync_batchnorm", "init_process_group"],
    extra_triggers=lambda model: _subclass_mentions(model),
    targets=_CANNOT_SCATTER | CPU | {"mps"},
    unless=lambda model: not (model.settings.port or model.settings.asks_for_cpu) or model.is_backend_file(),
    examples=[
        Example(
            """
            import torch
            from torch.nn.parallel import DistributedDataParallel as DDP

            def wrap(model, rank):
                return DDP(model, device_ids=[rank])
            """,
            """
            import torch
            from torch.nn.parallel import DistributedDataParallel as DDP

            def wrap(model, rank):
                return DDP(model, device_ids=[rank] if torch.accelerator.is_available() else None)
            """,
            fixed=True,
            beside={"pyproject.toml": '[tool.accel-lint]\ntarget = ["cpu"]'},
        )
    ],
)
def data_parallel(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """`DataParallel` and its kin, which scatter only on CUDA, or `DistributedDataParallel` with indexes on the CPU.

    On the CPU that wrapper also refuses a model that was converted to `SyncBatchNorm`. All three are reported in a
    port, and the last two also where `--target` singles out the CPU, as is a process group's `device_id`.

    MPS has no collectives. Outside tests, a port reports a `DistributedDataParallel` that no branch leads around, or
    else the first such collective in a file that always starts a group. `FullyShardedDataParallel` refuses the CPU too.

    The fix keeps `DataParallel` as it is on CUDA. Elsewhere the wrapper stays, with its `.module` and its checkpoint
    keys, and uses one device.
    """
    name = model.callee(call)
    if name.startswith("torch.nn.") and name.endswith(".DataParallel") and model.settings.port:
        if not _is_switched_off(model, call) and not _has_other_branch(model, call):
            message = "`DataParallel` scatters only between CUDA devices; use one device, or `DistributedDataParallel`"
            yield Hazard(call.func, message, model.broken_on(call) & _CANNOT_SCATTER, call)
    elif model.settings.port and _makes_subclass(model, call):
        message = "This is a `DataParallel`, which scatters only between CUDA devices; use one device elsewhere"
        yield Hazard(call.func, message, model.broken_on(call) & _CANNOT_SCATTER, call)
    elif name.startswith("torch.nn.") and name.endswith(_SCATTERING) and model.settings.port:
        message = f"`{model.tree.code(call.func)}` scatters only between CUDA devices; call the module itself elsewhere"
        yield Hazard(call.func, message, model.broken_on(call), call)
    elif name.startswith("torch.nn.") and name.endswith(".DistributedDataParallel"):
        is_cpu_meant = model.settings.port or model.settings.asks_for_cpu
        if is_cpu_meant and type(indexes := argument(call, 1, "device_ids")) is cst.List and indexes.elements:
            message = "`device_ids` raises for a module on the CPU; pass None there"
            yield Hazard(indexes, message, model.broken_on(call) & CPU, call)
        if model.settings.port and not _is_one_of_two_ways(model, call) and not model.has_tests():
            message = "MPS has no collectives, which `DistributedDataParallel` needs; leave the model unwrapped there"
            yield Hazard(call.func, message, model.broken_on(call) & {"mps"})
    elif name.startswith("torch.") and name.endswith(".FullyShardedDataParallel"):
        if model.settings.port and not _has_way_round(model, call) and not model.has_tests():
            message = f"`{model.tree.code(call.func)}` needs an accelerator with collectives; do without it elsewhere"
            yield Hazard(call.func, message, model.broken_on(call) & (CPU | {"mps"}))
    elif name == "torch.distributed.init_process_group":
        yield from _in_group(model, call)
    elif name.startswith("torch.nn.") and name.endswith(".convert_sync_batchnorm"):
        message = "`DistributedDataParallel` refuses `SyncBatchNorm` on the CPU; convert only on an accelerator"
        yield Hazard(call.func, message, model.broken_on(call) & CPU, call)


def _in_group(model: Model, start: cst.Call) -> Iterator[Hazard]:
    device = argument(start, None, "device_id")
    if device and not is_constant(device, "None") and type(device) is not cst.IfExp:
        message = "`device_id` raises for the CPU; pass None there"
        yield Hazard(device, message, model.broken_on(start) & CPU, start)
    if not model.settings.port or _has_way_round(model, start) or model.has_tests():
        return
    calls = model.select(cst.Call, *_COLLECTIVES, "DataParallel", "FSDP", "DDP")
    names = {each: model.callee(each) for each in calls if not _has_way_round(model, each)}
    if any(name.endswith(_WRAPPERS) for name in names.values()):
        return  # which is reported
    for call, name in names.items():
        if name.startswith("torch.distributed.") and name.endswith(_COLLECTIVES) and not _is_for_host(model, call):
            message = f"MPS has no collectives, which `{model.tree.code(call.func)}` needs; do without it there"
            yield Hazard(call.func, message, model.broken_on(call) & {"mps"})
            return


def _has_way_round(model: Model, call: cst.Call) -> bool:
    function = model.function_of(call)
    earlier = model.select(cst.Return, "return", scope=function) if function else ()
    return _is_one_of_two_ways(model, call) or any(model.span(each).end <= model.span(call).start for each in earlier)


def _is_one_of_two_ways(model: Model, call: cst.Call) -> bool:
    """A test leads round nothing if its other branch refuses, or if it only asks whether there is an accelerator."""
    for holder, truth in model.tests_around(call):
        is_probe = model.condition(holder.test).when(truth) in (PROBE.if_true, ANY_ACCELERATOR.if_true)
        other = (holder.orelse if truth else holder.body) if type(holder) is cst.If else None
        if not is_probe and not (other and _refuses(model, other)) and not (truth and _is_stuck_on(model, holder.test)):
            return True
    return False


def _is_stuck_on(model: Model, test: cst.BaseExpression) -> bool:
    """As an option with `action="store_true"` and `default=True`."""
    declared = [each for _, each in model.declarations(test.attr.value)] if type(test) is cst.Attribute else []
    forms = {(string(argument(each, None, "action")), last_name(argument(each, None, "default"))) for each in declared}
    return forms == {("store_true", "True")}


def _refuses(model: Model, branch: cst.CSTNode) -> bool:
    if type(branch) is cst.If:
        return all(each is not None and _refuses(model, each) for each in (branch.body, branch.orelse))
    return model.exit_of(branch.body if type(branch) is cst.Else else branch) == "refuses"


def _is_for_host(model: Model, collective: cst.Call) -> bool:
    return any(model.tensor_of(each.value).is_on_host for each in collective.args)


def _subclass_mentions(model: Model) -> Iterator[int]:
    for name in model.project.memo(_subclass_names) if model.settings.port else ():
        yield from model.offsets_of(rf"{name}\b")


def _subclass_names(project: Project) -> frozenset[str]:
    models = Model.surveyed(project, project.files_with("DataParallel", "class"))
    found = ((model, each) for model in models for each in model.select(cst.ClassDef, "DataParallel"))
    return frozenset(each.name.value for model, each in found if _is_subclass(model, each))


def _is_subclass(model: Model, definition: cst.ClassDef) -> bool:
    names = (Model.qualified_name(model, each.value) or "" for each in definition.bases)
    return any(each.startswith("torch.nn.") and each.endswith(".DataParallel") for each in names)


def _makes_subclass(model: Model, call: cst.Call) -> bool:
    name = model.callee(call)
    if own := model.classes(call.func):
        return any(_is_subclass(cast(Model, other), each) for other, each in own)
    is_of_library = name.startswith(("torch_geometric.", "mmcv.")) and name.endswith("DataParallel")
    # One whose source is elsewhere is known by its name, and by taking several devices.
    indexes, word = keyword(call, "device_ids"), name.rpartition(".")[2]
    is_named = (
        "." in name
        and not name.startswith("torch_xla.")
        and "DataParallel" in word
        and "Distributed" not in word
        and "Sharded" not in word
    )
    return is_of_library or (is_named and indexes is not None and not model.functions_run_by(call))


def _is_switched_off(model: Model, call: cst.Call) -> bool:
    """As by `wrapper.device_ids = []`."""
    members = map(model.tree.parent, model.forward(call).uses)
    return any(
        type(each) is cst.Attribute and last_name(each) == "device_ids" and model.binding_at(each) for each in members
    )


def _has_other_branch(model: Model, call: cst.Call) -> bool:
    """Whether it stands behind a test, in a function that otherwise makes a wrapper for one device."""
    function = model.function_of(call) if any(model.tests_around(call)) else None
    wrappers = model.select(cst.Call, "DataParallel", scope=function) if function else ()
    return any(last_name(each) == "DataParallel" and _is_switched_off(model, each) for each in wrappers)
