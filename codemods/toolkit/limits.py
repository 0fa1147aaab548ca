"""What facts/generic_calls.toml means for a fix: where a generic call exists, and yet does not do what CUDA's did."""

from typing import cast

import libcst as cst

from accel_lint.core.targets import Release, release
from accel_lint.facts.tables import table
from accel_lint.project.view import Project
from accel_lint.python.model import Model, built_in, call_spelling
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name, string

from .device_functions import MODULE
from .device_module import has_module_in_reach
from .late_calls import late_scalers
from .module_text import plain_torch

_ASKS_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"
_WORKER_METHODS = ("__getitem__", "__getitems__", "__iter__")
_WORKER_OPTIONS = ("collate_fn", "worker_init_fn")


def floors(model: Model, template: str) -> list[Release]:
    """The releases that a template needs in this project, beyond those that brought its names."""
    facts, found = table("generic_calls"), list[str]()
    if "accelerator.device_count" in template:
        found.append(facts["before-fork"]["device_count"])
    if "accelerator.is_available" in template and model.project.memo(_asks_nvml):
        found.append(facts["before-fork"]["is_available"])
    if "_accelerator_type" in template:
        found += late_scalers(model)
    return [*map(release, found)]


def hides_mps_from_autocast(model: Model) -> bool:
    since = release(table("generic_calls")["grad-scaler"]["mps"])
    return "mps" in model.settings.target and plain_torch(model) < since


def with_module(model: Model, template: str) -> str:
    """The device module asks torch for its release, and so serves where plain torch would need a later one."""
    if "_accelerator_type" in template and late_scalers(model) and has_module_in_reach(model):
        return template.replace("_accelerator_type", f"{MODULE}.accelerator_type")
    return template


def module_spelling(model: Model, name: str) -> str | None:
    """How the device module spells a `torch.cuda` function. Before torch 2.7 it is the whole API, or is not wanted."""
    spelling = call_spelling(built_in("shim"), name)
    is_usable = model.usable_torch >= (2, 7) and has_module_in_reach(model)
    return spelling.replace("accel.", f"{MODULE}.") if spelling and is_usable else None


def _asks_nvml(project: Project) -> bool:
    models = Model.surveyed(project, project.files_with(_ASKS_NVML))
    texts = (each for model in models for each in model.select(cst.SimpleString, _ASKS_NVML))
    return _ASKS_NVML in map(string, texts)


def runs_in_worker(model: Model, node: cst.CSTNode) -> bool:
    """Whether a data loader may run `node` in a forked process, where only the vendor's module knows to do nothing."""
    function = model.tree.enclosing(node, cst.FunctionDef)
    return function is not None and _is_for_workers(model, function)


@memoized(False)
def _is_for_workers(model: Model, function: cst.FunctionDef) -> bool:
    holder = model.scope_of(function)
    if type(holder) is cst.ClassDef and function.name.value in _WORKER_METHODS:
        return _is_data_set(model, holder)
    for reference in model.references(function):
        passed = model.passed_to(reference)
        if (passed and last_name(passed[1].keyword) in _WORKER_OPTIONS) or runs_in_worker(model, reference):
            return True
    return False


@memoized(False)
def _is_data_set(model: Model, definition: cst.ClassDef) -> bool:
    """A loader takes anything with a length and items, whatever it derives from."""
    if model.class_members(definition, "__getitem__"):
        return True
    bases = [each.value.value if type(each.value) is cst.Subscript else each.value for each in definition.bases]
    return any(
        (model.qualified_name(base) or "").startswith("torch.utils.data.")
        or any(_is_data_set(cast(Model, module), parent) for module, parent in model.classes(base))
        for base in bases
    )
