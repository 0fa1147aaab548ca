"""What builds one environment for a project: Dockerfiles, Cog's settings, install scripts, CI jobs and guides."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from accel_lint.core.source import Source
from accel_lint.core.targets import DEFAULT_TORCH, Release, release, release_text
from accel_lint.facts.torch_releases import (
    LAST_ON_INDEX,
    TIED_TO_OLD_TORCH,
    last_torch_beside,
    newest_torch_for,
    newest_torch_on,
    torch_in_nvidia_image,
)
from accel_lint.project.manifest_names import is_guide
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text, whole, with_toolkit
from accel_lint.project.manifests.versions import ceiling
from accel_lint.project.view import Project

_MAY_LIMIT = re.compile(rf"torch|python *[=<:]|{'|'.join(TIED_TO_OLD_TORCH)}", re.IGNORECASE)
_HIDDEN = r"<!--(?:(?!<!--)[\s\S])*?-->"
_COMMENT = re.compile(rf"(?<!\S)#.*|{_HIDDEN}")
_COMMENTED_OUT = re.compile(r"(?m)^[ \t]*#[ \t#-]*(?:py)?torch[ \t]*[=~>]?=[ \t]*(\d+\.\d+)")
_CREATE = re.compile(r"\b(?:conda|(?:micro)?mamba) +create\b((?:\\\n|[^\n#])*)")
_INDEX = re.compile(r"\s(?:-i|--index-url)[\s=]+\S*/whl/(\w+)")
_LINK_OR_HIDDEN = re.compile(rf"\]\([^()\s]*\)|\(\[[^][]*\]\([^()\s]*\)\)|{_HIDDEN}")
_MENTION = re.compile(
    r"(?<![\w-])(?:py)?torch(?:[ \t`*:|=>(,]|\b(?:version|install|tested|on|with)\b){0,12}v?([012]\.\d\d?)(?!\d)",
    re.IGNORECASE,
)
_IMAGE = re.compile(
    r"""(?<![\w/.-])(?:docker\.io/)?pytorch/pytorch:(?P<release>\d+\.\d+)
      | \bFROM\ +(?:--\S+\ +)?(?:[\w.]+/library/)?python:(?P<python>3\.\d+)
      | \bnvidia/pytorch:(?P<year>\d\d)\.(?P<month>\d\d)""",
    re.VERBOSE,
)
_PYTHON_PIN = re.compile(r"(?<![\w-])python ?==? ?(3\.\d+)", re.IGNORECASE)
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
    commands = _installs_in(code)
    found = _installed_by(project, source, code, commands)
    # An older Python beside the newest is for some other tool.
    pythons = [ceiling(each.versions) for each in found if each.name == "python" and each.versions]
    on_python = (newest_torch_on(max(pythons)) if pythons else None) or DEFAULT_TORCH
    pinning = (each for each in found if each.name in TIED_TO_OLD_TORCH)
    limits = [on_python, *filter(None, (last_torch_beside(each.name, ceiling(each.versions)) for each in pinning))]
    for each in (each for each in with_toolkit(found) if each.name == "torch"):
        limits += filter(None, (newest_torch_for("torch", ceiling(each.versions)), each.newest))
    indexes = (each for command in commands if "torch" in command[1] for each in _INDEX.findall(command[1]))
    limits += filter(None, [max((LAST_ON_INDEX.get(each, DEFAULT_TORCH) for each in indexes), default=None)])
    installs_project = any(_OWN_DECLARATIONS.search(command[1]) for command in commands)
    furthest = on_python if installs_project else min(limits)
    torch = min([*limits, *(_in_prose(source) if is_guide(path) else ())])
    return Recipe(path, torch, furthest) if torch < DEFAULT_TORCH else None


def installed(project: Project, path: str) -> list[Declaration]:
    if (source := project.source(path)) is None:
        return []
    code = _commands_in(source)
    return _installed_by(project, source, code, _installs_in(code))


def _installed_by(project: Project, source: Source, code: Text, commands: list[re.Match[str]]) -> list[Declaration]:
    named = (each for command in commands for each in pip.in_command(project, code, command))
    asked = _PYTHON_PIN.findall(code.value) if is_guide(source.path) else ()
    pythons = (Declaration("python", f"=={each}", source.path, None, Need.MARKED) for each in asked)
    own = (each for each in named if each.path == source.path)
    return [*_in_images(code), *_for_cog(project, source), *pythons, *own]


def _installs_in(code: Text) -> list[re.Match[str]]:
    return [*pip.INSTALL.finditer(code.value), *_CREATE.finditer(code.value)]


def left_to_user(project: Project, path: str) -> Recipe | None:
    """For a list of requirements whose torch is commented out, since each user needs another build of it."""
    source = project.source(path)
    found = _COMMENTED_OUT.search(source.text) if source else None
    torch = newest_torch_for("torch", release(found[1])) if found else None
    return Recipe(path, torch, torch) if torch else None


def _in_prose(source: Source) -> Iterator[Release]:
    """As in "tested with PyTorch 1.8". Only where nothing is declared does that hold a port back."""
    for found in _MENTION.finditer(_LINK_OR_HIDDEN.sub("", source.text)):
        if (named := release(found[1])) == newest_torch_for("torch", named):
            yield named


def _commands_in(source: Source) -> Text:
    """As long as the text. In a guide a command also ends with its code span."""
    text = _COMMENT.sub(lambda comment: " " * len(comment[0]), source.text)
    return whole(source)._replace(value=text.replace("`", "\n") if is_guide(source.path) else text)


def _in_images(code: Text) -> Iterator[Declaration]:
    for image in _IMAGE.finditer(code.value):
        inside = torch_in_nvidia_image(int(image["year"]), int(image["month"])) if image["year"] else None
        if version := release_text(inside) if inside else image["release"]:
            yield Declaration("torch", f"=={version}", code.source.path, None, Need.MARKED)
        elif image["python"]:
            yield Declaration("python", f"=={image['python']}", code.source.path, None, Need.MARKED)


def _for_cog(project: Project, source: Source) -> Iterator[Declaration]:
    if "python_packages" in source.text:
        from accel_lint.project.manifests import conda  # `yaml` is slow to import

        yield from conda.listed_at(project, source, "build", "python_packages")
