"""Which device API a file's messages recommend and its fixes write."""

import os
from typing import Literal

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.project.config import read_layer
from accel_lint.project.settings import Layer
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import definitions
from accel_lint.python.semantic.names import imported_path, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name

_GETTER = "get_accelerator"
_HOME_OF_GETTER = os.path.join("accelerator", "real_accelerator.py")
_built_in: dict[str, Layer] = {}


def built_in(name: str) -> Layer:
    if name not in _built_in:
        _built_in[name] = read_layer(table("apis")[name])
    return _built_in[name]


@memoized()
def api_name(module: Module) -> str:
    """A table with `paths` holds there, unless another is asked for by name. The longest pattern wins."""
    settings, path = module.settings, module.source.path
    matching = [
        (len(pattern), name)
        for name, layer in settings.apis.items()
        if settings.matches(layer.paths, path)
        for pattern in layer.paths
        if settings.matches((pattern,), path)
    ]
    asked = settings.apis.get(settings.api)
    if matching and (settings.api == "auto" or asked):
        return max(matching)[1]
    if settings.api != "auto" and not (asked and asked.paths):
        return settings.api
    if whose_accelerator(module) == "deepspeed":
        return "deepspeed"
    return "shim" if module.usable_torch < GENERIC_TORCH and not settings.is_one_file else "torch"


@memoized()
def whose_accelerator(module: Module) -> Literal["deepspeed", "another"] | None:
    """Whose the file's `get_accelerator` is, if it has one. Other projects have a function of that name too."""
    offsets = [at for at in module.outline.word_offsets(_GETTER) if module.outline.masked[at] != "$"]
    near: list[cst.Name | cst.Attribute] = module.tree.nodes_near(offsets, (cst.Name, cst.Attribute))
    named = [each for each in near if last_name(each) == _GETTER]
    mentions = [each for each in named if isinstance(each, cst.Attribute) or scopes.is_variable(module, each)]
    if not mentions:
        return None
    return "deepspeed" if all(_is_deepspeeds(module, each) for each in mentions) else "another"


def _is_deepspeeds(module: Module, mention: cst.Name | cst.Attribute) -> bool:
    """One whose origin is out of sight, as behind a star or a relative import, is taken to be."""
    if found := definitions(module, mention):
        return all(_comes_from_deepspeed(other, each.node) for other, each in found)
    return isinstance(mention, cst.Name) or (qualified(module, mention.value) or "").partition(".")[0] == "deepspeed"


def _comes_from_deepspeed(module: Module, binder: cst.CSTNode) -> bool:
    if type(binder) is cst.ImportAlias:
        return imported_path(module, binder).partition(".")[0] in ("deepspeed", "accelerator", "")
    return module.source.path.endswith(_HOME_OF_GETTER)


def layer_of(module: Module) -> Layer:
    name = api_name(module)
    return module.settings.apis.get(name) or built_in(name)


def call_spelling(layer: Layer, name: str) -> str | None:
    """How a layer spells a `torch.cuda` function, if it has it."""
    forwards = "module" in layer.spellings and table("cuda_api").get(name, {}).get("on")
    return layer.calls.get(name) or (f"{layer.spellings['module']}.{name}" if forwards else None)


def recommended(module: Module, operation: str, default: str, is_call: bool = False) -> str:
    """For a message: the file's own spelling of a key such as "device", or of a `torch.cuda` function."""
    if api_name(module) in ("torch", "shim") and module.settings.api != "shim":
        return default
    layer = layer_of(module)
    spellings = {"device": layer.spellings.get("device-type"), **layer.spellings}
    spelling = call_spelling(layer, operation) if is_call else spellings.get(operation)
    return f"`{spelling}`" if spelling else default
