"""Which device API a file's messages recommend and its fixes write."""

from accel_lint.facts.tables import table
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.project.config import read_layer
from accel_lint.project.settings import Layer
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module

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
    if any(module.outline.masked[at] != "$" for at in module.outline.word_offsets("get_accelerator")):
        return "deepspeed"
    return "shim" if module.usable_torch < GENERIC_TORCH and not settings.is_one_file else "torch"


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
