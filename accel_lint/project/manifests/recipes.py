"""What builds one environment for a project: Dockerfiles, Cog's settings, install scripts, CI jobs and guides."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from accel_lint.core.source import Source
from accel_lint.core.targets import DEFAULT_TORCH, Release, release_text
from accel_lint.facts.torch_releases import (
    LAST_WITH_CUDATOOLKIT,
    newest_torch_for,
    newest_torch_on,
    torch_in_nvidia_image,
)
from accel_lint.project.manifest_names import is_guide
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text, whole
from accel_lint.project.manifests.versions import ceiling
from accel_lint.project.view import Project

_MAY_LIMIT = re.compile(r"torch|python *[=<]")
_COMMENT = re.compile(r"(?<!\S)#.*|<!--(?:(?!<!--)[\s\S])*?-->")
_CREATE = re.compile(r"\b(?:conda|(?:micro)?mamba) +create\b((?:\\\n|[^\n#])*)")
_IMAGE = re.compile(
    r"""(?<![\w/.-])(?:docker\.io/)?pytorch/pytorch:(?P<release>\d+\.\d+)
      | \bnvidia/pytorch:(?P<year>\d\d)\.(?P<month>\d\d)""",
    re.VERBOSE,
)
_OWN_DECLARATIONS = re.compile(r"""\s(?:-r|--requirement|--file|-e|--editable)\b|\s["']?\./?(?![\w./])""")


class Recipe(NamedTuple):
    path: str
    torch: Release
    """What it installs."""
    furthest: Release
    """What it would install if the project's own declarations asked for more."""


def read(project: Project, path: str) -> Recipe | None:
    """None if it takes the newest torch. It is never edited: a newer one needs another image, index or Python too."""
    source = project.source(path)
    if source is None or not _MAY_LIMIT.search(source.text):
        return None
    code = _commands_in(source)
    commands = [*pip.INSTALL.finditer(code.value), *_CREATE.finditer(code.value)]
    found = [*_in_images(code), *_for_cog(project, source)]
    found += (each for command in commands for each in pip.in_command(project, code, command) if each.path == path)
    # An older Python beside the newest is for some other tool.
    pythons = [ceiling(each.versions) for each in found if each.name == "python" and each.versions]
    on_python = (newest_torch_on(max(pythons)) if pythons else None) or DEFAULT_TORCH
    has_toolkit = any(each.name == "cudatoolkit" for each in found)
    limits = [on_python]
    for each in (each for each in found if each.name == "torch"):
        on_channel = LAST_WITH_CUDATOOLKIT if each.newest and has_toolkit and not each.versions else each.newest
        limits += filter(None, (newest_torch_for("torch", ceiling(each.versions)), on_channel))
    installs_project = any(_OWN_DECLARATIONS.search(command[1]) for command in commands)
    torch = min(limits)
    return Recipe(path, torch, on_python if installs_project else torch) if torch < DEFAULT_TORCH else None


def _commands_in(source: Source) -> Text:
    """As long as the text. In a guide a command also ends with its code span."""
    text = _COMMENT.sub(lambda comment: " " * len(comment[0]), source.text)
    return whole(source)._replace(value=text.replace("`", "\n") if is_guide(source.path) else text)


def _in_images(code: Text) -> Iterator[Declaration]:
    for image in _IMAGE.finditer(code.value):
        inside = torch_in_nvidia_image(int(image["year"]), int(image["month"])) if image["year"] else None
        if version := release_text(inside) if inside else image["release"]:
            yield Declaration("torch", f"=={version}", code.source.path, None, Need.MARKED)


def _for_cog(project: Project, source: Source) -> Iterator[Declaration]:
    if "python_packages" in source.text:
        from accel_lint.project.manifests import conda  # `yaml` is slow to import

        yield from conda.listed_at(project, source, "build", "python_packages")
