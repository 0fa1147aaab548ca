"""The counts, memory calls and gradient scalers of plain torch, which serve some targets only from a later release."""

import libcst as cst

from accel_lint.core.targets import TARGETS, release
from accel_lint.facts.tables import table
from accel_lint.project.view import Project
from accel_lint.python.model import ApiUse, Model
from accel_lint.python.syntax.nodes import last_name

from .module_text import plain_torch


def allocator_targets(model: Model) -> list[str]:
    """The accelerators on which a memory call has to work.

    No plain spelling serves both MPS and Gaudi, so one that never has the interface counts if it is singled out.
    """
    chosen, since = model.settings.target, table("generic_calls")["allocator"]
    return [
        each for each in chosen if each not in ("rocm", "cpu") and (chosen != TARGETS or since.get(each) != "never")
    ]


def floors(model: Model, use: ApiUse) -> list[str]:
    """The releases from which a count or a memory call of `torch.accelerator` does on the targets what CUDA's does."""
    facts = table("generic_calls")
    if use.name == "device_count":
        return [facts["before-fork"]["device_count"]]
    late = (facts["allocator"].get(each) for each in allocator_targets(model))
    return [use.entry.since, *filter(None, late)] if use.entry.allocator else []


def is_late(model: Model, use: ApiUse) -> bool:
    return any(each == "never" or release(each) > plain_torch(model) for each in floors(model, use))


def late_scalers(model: Model) -> list[str]:
    """The later releases in which a target gets the `GradScaler` that the project uses.

    Autocast waits with the scaler: float16 without it would lose small gradients, and say nothing.
    """
    since = table("generic_calls")["grad-scaler"]
    late = [
        since[each] for each in model.settings.target if each in since and release(since[each]) > plain_torch(model)
    ]
    is_needed = bool(late) and model.project.memo(_scales_gradients)
    return late if is_needed else []


def _scales_gradients(project: Project) -> bool:
    models = Model.surveyed(project, project.files_with("GradScaler"))
    calls = (each for model in models for each in model.select(cst.Call, "GradScaler"))
    return any(last_name(each).endswith("GradScaler") for each in calls)
