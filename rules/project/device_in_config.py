import os
import re
from collections.abc import Iterator

from accel_lint.core import globs
from accel_lint.core.errors import UnreadableError
from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.conventions import is_device_name, machines_named_in, says, words
from accel_lint.project.document import Document
from accel_lint.python.model import Model, uses_lightning
from accel_lint.rule import Example, Hazard, rule
from accel_lint.scripts.structured import Malformed, Setting, at, data_of, settings_of

# The value itself, or the default of `${oc.env:DEVICE,cuda}` or `${DEVICE:-cuda}`.
_VALUE = re.compile(r"""(?:\$\{[^{}]*(?:,|:-)\s*["']?)?(\w+)(:[^"']+?)?["']?\}?""")
_BUILT_ON_TORCH = ("torch", "transformers", "lightning", "pytorch_lightning")


@rule(
    "ACC840",
    "device-in-config",
    kinds=["yaml", "toml", "json", "ini"],
    nodes=[Setting, Malformed],
    triggers=[r"cuda(?<![\w/.]cuda)(?![\w/.-])", r"accelerator\W+gpu\b", r"flash[_-]att", r"nccl\b"],
    targets=NOT_CUDA,
    causes=lambda document, span: [document.source.text[span.start : span.end].partition(":")[0]],
    examples=[
        Example(
            "device: cuda:0",
            "device: null  # the current accelerator",
            filename="config.yaml",
            beside={"train.py": 'import torch, yaml\n\ndevice = yaml.safe_load(open("config.yaml"))["device"]\n'},
        )
    ],
)
def device_in_config(setting: Setting | Malformed, document: Document) -> Iterator[Hazard]:
    """`device: cuda` in a configuration file that a program loads by default.

    So are `accelerator: gpu` for Lightning, `backend: nccl` and `attn_implementation: flash_attention_2`. A file counts
    if the code or an option's default names it, if Hydra composes it, or if such a file includes it, and no later file
    overrides the setting. A port also reports the files that a program may be given, unless the default or one beside
    them does without CUDA. A setting that the code is seen never to take from what it parses is left out.

    The unsafe fix writes `accelerator: auto`. A device has no fix, as the program must learn to choose one.
    """
    project, path = document.project, document.source.path
    if isinstance(setting, Malformed):
        if Model.default_loads(project, path):
            language = document.source.kind.upper()
            raise UnreadableError(f"the file is not valid {language}: {setting.problem}", setting.span.start)
        return
    if not (tie := _tie(setting, document)) or any(map(_names_hardware, setting.keys[:-1])):
        return
    if not any(Model.project_imports(project, each) for each in _BUILT_ON_TORCH):
        return
    (message, targets), key = tie, "device_map" if "device_map" in setting.keys else setting.keys[-1]
    is_named = project.files_with(key) or project.files_with(key.lower())  # `configparser` ignores case
    if key.isidentifier() and not is_named and "_target_" not in setting.table and key != "accelerator":
        return
    if loads := Model.default_loads(project, path, setting.keys):
        targets &= frozenset().union(*(each.targets for each in loads))
    elif not document.settings.port or Model.default_loads(project, path) or not _is_only_choice(setting, document):
        return
    if not Model.is_setting_unread(project, path, setting):
        yield Hazard(setting.span, message, targets, setting)


def _tie(setting: Setting, document: Document) -> tuple[str, frozenset[str]] | None:
    match, key = _VALUE.fullmatch(setting.value), setting.keys[-1]
    name = match[1] if match else ""
    if key == "accelerator" and name in ("gpu", "cuda") and document.project.memo(uses_lightning):
        message = f"Lightning refuses to start with `{name}` where there is no such device; use `auto`"
        return message, NOT_CUDA - ({"mps"} if name == "gpu" else set())
    names_device = is_device_name(key.removesuffix("s")) or key.lower() in ("gpu", "gpus")
    names_device = names_device or "device_map" in setting.keys
    if name == "cuda" and (names_device or Model.is_read_as_device(document.project, key)):
        return (
            "This setting is a device on NVIDIA and AMD GPUs only; have the program choose one as it starts",
            NOT_CUDA,
        )
    if name == "nccl" and says("collective-backend", key):
        return "NCCL needs an NVIDIA or AMD GPU; have the program take the default backend of its device", NOT_CUDA
    if says("flash-attention", name, setting.value) and says("attention-option", key):
        return "This asks for FlashAttention whether or not it can run; default to `sdpa`", frozenset({"mps", "cpu"})
    return None


def _names_hardware(name: str) -> bool:
    return "nvidia" in machines_named_in(name) or words(name) == ("gpu",)


def _is_only_choice(setting: Setting, document: Document) -> bool:
    project, path = document.project, document.source.path
    stem, suffix = os.path.splitext(globs.relative(path, project.root))
    if any(map(_names_hardware, stem.split("/"))) or not Model.may_be_given(project, path):
        return False
    defaults = (each for other in Model.defaults_near(project, path) for each in settings_of(project, other))
    same = [bool(_tie(each, document)) for each in defaults if each.keys[-1] == setting.keys[-1]]
    if same and not any(same):
        return False
    beside = (each for each in project.files(suffix) if os.path.dirname(each) == os.path.dirname(path))
    values = (getattr(at(data_of(project, each), *setting.keys), "value", None) for each in beside)
    return not any(each and not _tie(setting._replace(value=each), document) for each in values)
