"""What a port has to write in a file that is long, or impossible, without the device module."""

import libcst as cst

from accel_lint.project.view import Project
from accel_lint.python.model import ApiUse, Model, Place, Tie
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name

from . import late_calls


def wraps_in_data_parallel(model: Model) -> bool:
    return any(last_name(each) == "DataParallel" for each in model.select(cst.Call, "DataParallel"))


def is_only_data_parallel(project: Project) -> bool:
    """Whether the project uses several devices through `DataParallel`, and never through several processes."""

    def is_called(*names: str) -> bool:
        models = Model.surveyed(project, sorted({path for name in names for path in project.files_with(name)}))
        return any(last_name(call) in names for each in models for call in each.select(cst.Call, *names))

    return is_called("DataParallel", "data_parallel") and not is_called("init_process_group")


@memoized(0)
def mapped_loads(model: Model) -> int:
    loads = filter(model.is_unmapped_load, model.select(cst.Call, r"load\b"))
    return sum(not model.may_load_on_cpu(each) for each in loads)


def spells_device(model: Model) -> bool:
    sites = model.sites_in([model.tree.root])
    return any(each.tie in (Tie.MOVE, Tie.LITERAL, Tie.BACKEND) and model.broken_on(each.node) for each in sites)


def has_mixed_precision(model: Model) -> bool:
    nodes = [each.node for each in model.sites_in([model.tree.root])]
    uses = filter(None, map(model.api_use, nodes))
    return any(use.name.startswith("amp.") for use in uses) or Place.AMP in map(model.place_of, nodes)


@memoized(False)
def cannot_do_without(model: Model) -> bool:
    if wraps_in_data_parallel(model) or mapped_loads(model):
        return True
    if late_calls.late_scalers(model) and has_mixed_precision(model):
        return True
    uses = filter(None, (model.api_use(each.node) for each in model.sites_in([model.tree.root])))
    return any(_has_no_plain_form(model, use) and model.broken_on(use.node) for use in uses)


def _has_no_plain_form(model: Model, use: ApiUse) -> bool:
    return use.name == "is_bf16_supported" or bool(use.entry.allocator and late_calls.is_late(model, use))
