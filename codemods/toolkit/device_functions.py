"""How the placeholders in a template, such as `_default_device()`, are spelt. No function is pasted into a file.

A script gets a variable near its top, and other files the project's device module. Where neither will do, the
expression is written out.
"""

import re

import libcst as cst

from accel_lint.core.finding import Edit
from accel_lint.core.lexing import PYTHON_DEFINITION_STARTS
from accel_lint.facts.machines import ACCELERATORS
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.project.packages import is_installed
from accel_lint.python.model import PORTABLE, Model, Place, Tie
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name

from . import device_module, importer, layout
from .device_variables import needs_fresh_driver, variable_in_scope

MODULE = "_the_module"
VARIABLES = {
    "_the_device": 'torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")',
    "_the_type": '(torch.accelerator.current_accelerator() or torch.device("cuda")).type',
}
_NAMES = {"_the_device": ("device", "DEVICE", "DEFAULT_DEVICE"), "_the_type": ("accelerator_type", "ACCELERATOR_TYPE")}
_IN_MODULE = {
    "_default_device": "device",
    "_device_at": "device",
    "_current_device": "current_device",
    "_accelerator_type": "accelerator_type",
    "_device_module": "module",
    "_seed_all_devices": "manual_seed_all",
    "_is_bf16_supported": "is_bf16_supported",
    "_pinned": "pinned",
    "_tensor_type": "tensor_type",
    "_data_parallel": "data_parallel",
    "_data_parallel_count": "data_parallel_count",
    "_load_locations": "load_locations",
    "_load_objects": "load",
    "_make_default": "make_default",
}
_PLACEHOLDER = re.compile(rf"\b(?:{'|'.join(_IN_MODULE)})\b")
_WRITTEN_OUT = {
    "_default_device()": "_the_device",
    "_accelerator_type()": "_the_type",
    "_device_module()": "torch.get_device_module(_the_type)",
}
_AT_INDEX = re.compile(r"_device_at\((.*)\)")
_VARIABLE_RANK, _GAP_RANK = 5, 8


def expanded(model: Model, template: str, at: cst.CSTNode) -> str:
    """The template with `MODULE` and the `VARIABLES` in place of its placeholders."""
    if _PLACEHOLDER.search(template) and does_without_module(model, at):
        template = _written_out(model, template, at)
    return _PLACEHOLDER.sub(lambda word: f"{MODULE}.{_IN_MODULE[word[0]]}", template)


def does_without_module(model: Model, at: cst.CSTNode) -> bool:
    if model.usable_torch < GENERIC_TORCH and model.settings.api != "torch":
        return model.settings.is_one_file
    if device_module.is_imported_anyway(model) and not model.is_in_own_layer(at):
        return False
    if device_module.is_in_library(model) and not model.is_in_own_layer(at):
        return False
    is_the_source = model.is_in_own_layer(at) or _is_global_pick(model, at)
    return is_the_source or _may_probe_early(model) or not device_module.module_for(model)


def _is_global_pick(model: Model, at: cst.CSTNode) -> bool:
    """A `device = ...` at the top of a plain module is to its importers what the device module would be."""
    is_pick = isinstance(at, cst.If | cst.IfExp) and model.scope_of(at) is model.tree.root
    return is_pick and not model.is_in_package


def _written_out(model: Model, template: str, at: cst.CSTNode) -> str:
    if match := _AT_INDEX.fullmatch(template):
        template = _at_index(model, match[1], at)
    elif template == "_current_device()":
        template = _at_index(model, "torch.accelerator.current_device_index()", at, is_index_safe=False)
    elif template == "_seed_all_devices" and "mps" not in model.settings.target:
        template = "_device_module().manual_seed_all"
    if "_device_module(" in template and _is_all_behind_probes(model):
        template = re.sub(r"\b_device_module\(", "torch.get_device_module(", template)  # there is an accelerator
    for placeholder, code in _WRITTEN_OUT.items():
        template = re.sub(rf"\b{re.escape(placeholder)}", code, template)
    if "get_device_module(_the_type)" in template and not _has_variable(model, "_the_type", at, template):
        template = template.replace("module(_the_type)", 'module(torch.accelerator.current_accelerator() or "cuda")')
    for word, value in VARIABLES.items():
        if word in template and not _has_variable(model, word, at, template):
            is_argument = f"({word})" in template
            is_bare = word == "_the_type" or is_argument or (template == word and _stands_alone(model, at))
            template = template.replace(word, value if is_bare else f"({value})")
    return template


def _is_whole(model: Model, template: str, word: str, at: cst.CSTNode) -> bool:
    """The device's type counts if the file asks for nothing else: a variable would then only be renamed."""
    if template != f"{word}.type":
        return template == word
    statement = model.tree.statement(at)
    others = (each for each in model.sites_in([model.tree.root]) if not model.tree.contains(statement, each.node))
    return all(each.tie not in PORTABLE or last_name(each.node).startswith("manual_seed") for each in others)


@memoized(False)
def _is_all_behind_probes(model: Model) -> bool:
    """Whether a port finds each of the file's CUDA calls behind a test that will ask for any accelerator."""
    if not model.settings.port or model.settings.asks_for_cpu:
        return False
    calls = [each.node for each in model.sites_in([model.tree.root]) if each.tie is Tie.API]
    return bool(calls) and all(model.reach_in_file(each).is_probed for each in calls)


def _stands_alone(model: Model, at: cst.CSTNode) -> bool:
    whole = model.through_torch_device(at) or at if isinstance(at, cst.BaseExpression) else at
    return type(at) is cst.If or not layout.fitted(model, whole, "")


def _at_index(model: Model, index: str, at: cst.CSTNode, is_index_safe: bool = True) -> str:
    """`torch.load` does not take "cpu:0", so a device that is kept gets an index only on an accelerator."""
    passed = model.passed_to(at)
    whole = model.through_torch_device(at) or at if isinstance(at, cst.BaseExpression) else None
    is_taken = whole is not None and model.place_of(whole) in (Place.TENSOR, Place.SELECTOR)
    is_guarded = model.reach(at).within(ACCELERATORS) and not isinstance(at, cst.If | cst.IfExp)
    if is_guarded or (is_index_safe and (is_taken or (passed and last_name(passed[0]) == "cuda"))):
        return f"torch.device(_the_device.type, {index})"
    is_source = model.is_in_own_layer(at) or _is_global_pick(model, at)
    if not is_source and not _is_assigned(model, at) and device_module.module_for(model):
        return f"_device_at({index})" if is_index_safe else "_current_device()"
    code = f'torch.device({index}) if torch.accelerator.is_available() else torch.device("cpu")'
    return code if _stands_alone(model, at) else f"({code})"


@memoized(False)
def _may_probe_early(model: Model) -> bool:
    """Whether the file is only ever run, and nothing in the program forks or chooses the visible devices."""
    if not (model.is_script() or _moves_data_on_load(model)) or model.has_importers():
        return False
    if model.is_in_package and (is_installed(model.project) or device_module.module_for(model)):
        return False
    loaded = (model.open(path) for path in (model.source.path, *sorted(model.loaded_with(model.source.path).files)))
    return not any(map(needs_fresh_driver, filter(None, loaded)))


def _moves_data_on_load(model: Model) -> bool:
    sites = () if model.is_in_package else model.sites_in([model.tree.root])
    placing = (each for each in sites if each.tie is Tie.MOVE or _is_for_tensor(model, each.node))
    return any(model.function_of(each.node) is None for each in placing)


def _is_for_tensor(model: Model, node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BaseExpression) and model.place_of(node) is Place.TENSOR


def _is_assigned(model: Model, at: cst.CSTNode) -> bool:
    whole = model.through_torch_device(at) or at if isinstance(at, cst.BaseExpression) else at
    is_value = type(whole) is not cst.Call or last_name(whole) == "device"
    return is_value and (type(at) is cst.If or isinstance(model.tree.parent(whole), cst.Assign | cst.AnnAssign))


def _has_variable(model: Model, word: str, at: cst.CSTNode, template: str) -> bool:
    """Whether there is one, or may be. An assignment of nothing else reads better written out."""
    if _existing(model, word, at):
        return True
    if _is_assigned(model, at) and _is_whole(model, template, word, at):
        return False
    place = _place(model)
    is_in_time = place is not None and place < model.span(at).start and _torch_at(model, place) is not None
    return is_in_time and (_may_probe_early(model) or (word == "_the_type" and model.is_script()))


def _existing(model: Model, word: str, at: cst.CSTNode) -> str | None:
    if word == "_the_device":
        return variable_in_scope(model, at, as_object=True)
    for name in _NAMES[word]:
        found = model.visible(name, at)
        if len(found) == 1 and found[0].value and model.scope_of(found[0].target) is model.tree.root:
            if {"current_accelerator", "cuda", "type"} <= {*model.public_names(found[0].value)}:
                return name
    return None


def variable(model: Model, word: str, at: cst.CSTNode) -> importer.Name:
    if name := _existing(model, word, at):
        return importer.Name(name)
    place = _place(model)
    torch = None if place is None else _torch_at(model, place)
    assert place is not None and torch is not None
    free = (each for each in _NAMES[word] if importer.unused_name(model, each) == each)
    name = next(free, None) or importer.unused_name(model, _NAMES[word][-1])
    value = layout.in_file_style(model, VARIABLES[word].replace("torch.", f"{torch.text}."))
    edits = [
        Edit(place, place, "\n", shared_rank=_VARIABLE_RANK),
        Edit(place, place, f"\n{name} = {value}", shared_rank=_VARIABLE_RANK + 1 + list(VARIABLES).index(word)),
    ]
    if not model.source.text.startswith("\n\n", place):
        edits.append(Edit(place, place, "\n", shared_rank=_GAP_RANK))
    return importer.Name(name, (*torch.edits, *edits), (2, 7))


@memoized()
def _place(model: Model) -> int | None:
    """The end of the last import before the file's first definition."""
    masked, place = model.outline.masked, None
    for start, end in model.tree.statement_spans(model.tree.root):
        if masked.startswith(PYTHON_DEFINITION_STARTS, start):
            break
        is_block_of_imports = masked.startswith("try", start) and re.match(
            r"try:\s+(?:import|from)\b", masked[start:end]
        )
        if masked.startswith(("import ", "from "), start) or is_block_of_imports:
            place = model.source.line_at(end).end
    return place


def _torch_at(model: Model, place: int) -> importer.Name | None:
    """Also where it is imported in a `try` that gives up without it."""
    for each in model.bindings_in(model.tree.root, "torch")[:1]:
        attempt = model.tree.enclosing(each.node, cst.Try)
        if attempt and model.span(attempt).end <= place and model.runs_on_load(each.node):
            return importer.Name("torch")
    return importer.torch_at(model, place)
