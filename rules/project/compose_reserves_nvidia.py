import os
import re
from collections.abc import Iterator

from accel_lint.core import globs
from accel_lint.core.targets import EVERY_TARGET
from accel_lint.facts.conventions import backend_words, words
from accel_lint.project.document import Document
from accel_lint.project.view import Project
from accel_lint.rule import Example, Hazard, rule
from accel_lint.scripts.structured import Setting, at, data_of, settings_of, text_at

# Those that `docker compose` reads with no `-f`.
_DEFAULT_FILE = re.compile(r"(?:docker-)?compose(?:\.override)?\.ya?ml")
_RESERVATION = ("deploy", "resources", "reservations", "devices")


@rule(
    "ACC842",
    "compose-reserves-nvidia",
    kinds=["yaml"],
    nodes=[Setting],
    triggers=["nvidia", "gpu"],
    unless=lambda document: "services" not in document.source.text,
    port="only",
    causes=lambda document, node: ["nvidia"],
    examples=[
        Example(
            "services:\n  app:\n    build: .\n    runtime: nvidia",
            "services:\n  app:\n    build: .",
            filename="compose.yaml",
        )
    ],
)
def compose_reserves_nvidia(setting: Setting, document: Document) -> Iterator[Hazard]:
    """A service in the default compose file that does not start without an NVIDIA GPU.

    That is a reserved device, `runtime: nvidia`, `gpus` or a `/dev/nvidia*` device, also through `include` or
    `extends`. A service with a profile is not reported, nor a file in a folder that is named for CUDA, nor a target
    that has a service or compose file of its own.
    """
    project, path = document.project, document.source.path
    services = at(data_of(project, path), "services")
    if setting.keys[0] != "services" or not _needs_nvidia(setting):
        return
    if not isinstance(services, dict) or not _is_started(project, path, setting.keys[1]):
        return
    folder = os.path.dirname(path)
    own_names = words(globs.relative(folder, project.root)) if folder != project.root else ()
    if {"cuda", "nvidia", "gpu"}.isdisjoint(own_names):
        beside = (each for each in project.files(".yaml", ".yml") if os.path.dirname(each) == folder)
        names = [*services, *(name for name in map(os.path.basename, beside) if "compose" in name)]
        served = {each for name in names for machines in backend_words(name, True).values() for each in machines}
        served |= {"cpu", "mps"} if any("cpu" in words(name) for name in names) else set()
        message = (
            "This service does not start without an NVIDIA GPU; move the request to a file such as compose.nvidia.yaml"
        )
        yield Hazard(setting.span, message, EVERY_TARGET - served)


def _is_started(project: Project, path: str, service: str) -> bool:
    """Whether a plain `docker compose up` starts a service, or one that extends it."""
    has_profile = at(data_of(project, path), "services", service, "profiles")
    if _DEFAULT_FILE.fullmatch(os.path.basename(path)):
        return not has_profile
    for default in (each for each in project.files(".yaml", ".yml") if _DEFAULT_FILE.fullmatch(os.path.basename(each))):
        for setting in settings_of(project, default):
            if os.path.normpath(os.path.join(os.path.dirname(default), setting.value)) != path or has_profile:
                continue
            is_extended = setting.keys[2:] == ("extends", "file") and text_at(setting.table, "service") == service
            if setting.keys[0] == "include" or (is_extended and _is_started(project, default, setting.keys[1])):
                return True
    return False


def _needs_nvidia(setting: Setting) -> bool:
    keys, value = setting.keys[2:], setting.value
    if keys in (("runtime",), (*_RESERVATION, "driver"), ("gpus", "driver")):
        return value == "nvidia"
    if keys in (("devices",), (*_RESERVATION, "device_ids")):
        return value.startswith(("/dev/nvidia", "nvidia.com/"))
    if keys == (*_RESERVATION, "capabilities"):
        return value == "gpu" and not text_at(setting.table, "driver")
    return keys == ("gpus",) and value == "all"
