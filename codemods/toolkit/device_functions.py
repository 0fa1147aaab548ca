"""How a port spells the functions of data/functions.toml, none of which it pastes into a file.

A script gets a variable near its top, and other files the project's device module. Where neither will do, the
expression is written out.
"""

import re

import libcst as cst

from accel_lint.core.finding import Edit
from accel_lint.core.lexing import PYTHON_DEFINITION_STARTS
from accel_lint.facts.machines import ACCELERATORS
from accel_lint.project.view import Project
from accel_lint.python.model import Model, Place
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name

from . import device_module, importer, layout
from .device_variables import needs_fresh_driver, variable_in_scope

VARIABLES = {
    "_the_device": 'torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")',
    "_the_type": '(torch.accelerator.current_accelerator() or torch.device("cuda")).type',
}
_NAMES = {"_the_device": ("device", "DEVICE", "DEFAULT_DEVICE"), "_the_type": ("accelerator_type", "ACCELERATOR_TYPE")}
_WRITTEN_OUT = {
    "_default_device()": "_the_device",
    "_accelerator_type()": "_the_type",
    "_device_module()": "torch.get_device_module(_the_type)",
    "_current_device()": "torch.device(_the_device.type, torch.accelerator.current_device_index())",
    "_seed_all_devices": "torch.get_device_module(_the_type).manual_seed_all",
}
_AT_INDEX = re.compile(r"_device_at\((.*)\)")
_VARIABLE_RANK, _GAP_RANK = 5, 8


def without_pasting(model: Model, template: str, at: cst.CSTNode) -> str:
    """The template with no function left in it, unless that is to come from the project's module."""
    is_self_contained = model.is_script() and (_may_probe_early(model) or not device_module.module_for(model))
    if not is_self_contained and device_module.module_for(model):
        return template
    if match := _AT_INDEX.fullmatch(template):
        template = _at_index(model, match[1], at)
    for function, code in _WRITTEN_OUT.items():
        template = (
            template.replace(function, code)
            if code.count("seed") == 0 or not device_module.module_for(model)
            else template
        )
    for word, value in VARIABLES.items():
        if word in template and not _has_variable(model, word, at):
            is_bare = word == "_the_type" or (template == word and _stands_alone(model, at))
            template = template.replace(word, value if is_bare else f"({value})")
    return template


def _stands_alone(model: Model, at: cst.CSTNode) -> bool:
    whole = model.through_torch_device(at) or at if isinstance(at, cst.BaseExpression) else at
    return not layout.fitted(model, whole, "")


def _at_index(model: Model, index: str, at: cst.CSTNode) -> str:
    """`torch.load` does not take "cpu:0", so a device that is kept gets an index only on an accelerator."""
    passed = model.passed_to(at)
    is_taken = isinstance(at, cst.BaseExpression) and model.place_of(at) in (Place.TENSOR, Place.SELECTOR)
    if is_taken or (passed and last_name(passed[0]) == "cuda"):
        return f"torch.device(_the_device.type, {index})"
    if model.reach(at).within(ACCELERATORS) and not isinstance(at, cst.If | cst.IfExp):
        return f"torch.device({index})"
    code = f'torch.device({index}) if torch.accelerator.is_available() else torch.device("cpu")'
    return code if _stands_alone(model, at) or type(at) is cst.If else f"({code})"


def _may_probe_early(model: Model) -> bool:
    return not model.is_in_package or model.is_script() if not model.project.memo(_needs_fresh_driver) else False


def _needs_fresh_driver(project: Project) -> bool:
    """Whether any file forks, or chooses the visible devices, which it may do after a script's top has run."""
    texts = ("_VISIBLE_DEVICES", "multiprocessing", "fork")
    paths = sorted({path for text in texts for path in project.files_containing(text)})
    return any(map(needs_fresh_driver, filter(None, (Model.consulted(project, path) for path in paths))))


def _has_variable(model: Model, word: str, at: cst.CSTNode) -> bool:
    """Whether there is one, or may be. An assignment of nothing else reads better written out."""
    if _existing(model, word, at):
        return True
    whole = model.through_torch_device(at) or at if isinstance(at, cst.BaseExpression) else at
    is_value = type(whole) is not cst.Call or last_name(whole) == "device"
    if is_value and (type(at) is cst.If or isinstance(model.tree.parent(whole), cst.Assign | cst.AnnAssign)):
        return False
    place = _place(model)
    is_in_time = place is not None and place < model.span(at).start and _torch_at(model, place) is not None
    return is_in_time and (word == "_the_type" or _may_probe_early(model))


def _existing(model: Model, word: str, at: cst.CSTNode) -> str | None:
    if word == "_the_device":
        return variable_in_scope(model, at, as_object=True)
    for name in _NAMES[word]:
        found = model.visible(name, at)
        if len(found) == 1 and found[0].value and "current_accelerator" in model.public_names(found[0].value):
            return (
                name
                if model.scope_of(found[0].target) is model.tree.root and "cuda" in model.public_names(found[0].value)
                else None
            )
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
