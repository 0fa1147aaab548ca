"""Containers that are given an AMD GPU, and whether they can name it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from accel_lint.core.finding import Span
from accel_lint.project.view import Project

GPU_DEVICE = "/dev/kfd"
GIVES_GPU = re.compile(r"""(?:--device|--volume|(?<![\w-])-v)(?:[=\s"',]|\\\n)+/dev/kfd\b""")
BRINGS_IDS = re.compile(r"/opt/amdgpu(?:/share(?:/libdrm)?)?/?(?![\w/.-])|amdgpu\.ids")
_INSTALLS_IDS = re.compile(r"amdgpu\.ids|libdrm-amdgpu-(?:common|amdgpu1|dev)|amdgpu-install\s|COPY\s.*/opt/amdgpu")
_DOCKERFILE = re.compile(r"(?i)(?:docker|container)file[^/\\]*$")
_RUNS_CONTAINER = re.compile(r"(?i)\b(?:docker|podman|nerdctl)\w*\W.*?\b(?:run|create)\s", re.DOTALL)
_ASSIGNED = re.compile(r"(?<![\w-])(\w+)\+?=")
_EXPANDED = re.compile(r"\$\{*\s*(?:env\.)?(\w+)")
_COMMENT_LINE = re.compile(r"^\s*#.*", re.MULTILINE)


@dataclass
class Command:
    span: Span
    words: list[str]


@dataclass(frozen=True)
class Container:
    """A command, option list or service that passes `/dev/kfd` on."""

    span: Span
    mounts_ids: bool


def _is_message(command: Command) -> bool:
    return command.words[0] in ("echo", "printf") and not any("GITHUB_" in word for word in command.words)


def in_commands(commands: Sequence[Command], elsewhere: str = "") -> Iterator[Container]:
    """`elsewhere` is the rest of the file, where variables may be set too."""
    texts = [(command, " ".join(command.words)) for command in commands if not _is_message(command)]
    mounting = [text for _, text in texts if BRINGS_IDS.search(text)]
    variables = {name for text in mounting for name in _ASSIGNED.findall(text)}
    assigned = {name for _, text in texts for name in _ASSIGNED.findall(text)}
    for _ in range(3):  # option lists are built from one another
        holders = (text for _, text in texts if not variables.isdisjoint(_EXPANDED.findall(text)))
        variables |= {name for text in holders for name in _ASSIGNED.findall(text)[:1]}
    for command, text in texts:
        if not GIVES_GPU.search(text):
            continue
        expanded = set(_EXPANDED.findall(text))
        if _RUNS_CONTAINER.search(text) and not _ASSIGNED.match(text):
            from_outside = bool(expanded - assigned and BRINGS_IDS.search(elsewhere))
            mounts = text in mounting or from_outside or not variables.isdisjoint(expanded)
        else:
            # Options that are collected for later go to a command that may add the mount.
            mounts = bool(mounting or BRINGS_IDS.search(elsewhere))
        yield Container(Span(command.span.start, command.span.start + len(command.words[0])), mounts)


def image_has_ids(project: Project) -> bool:
    """Whether one of the project's Dockerfiles installs `amdgpu.ids`, itself or through a script that it runs."""
    for path in project.files(""):
        if _DOCKERFILE.search(path) and (source := project.source(path)):
            text = _COMMENT_LINE.sub("", source.text)
            names = {os.sep + name for name in re.findall(r"[\w.-]+\.sh\b", text)}
            scripts = (project.source(each) for each in project.files(".sh") if each.endswith(tuple(names)))
            texts = [text, *(_COMMENT_LINE.sub("", script.text) for script in scripts if script)]
            if any(map(_INSTALLS_IDS.search, texts)):
                return True
    return False
