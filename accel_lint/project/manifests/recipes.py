"""Files that build one environment for a project: Dockerfiles, Cog's settings, install scripts and CI jobs."""

import re
from collections.abc import Iterator

from accel_lint.core.source import Source
from accel_lint.core.targets import release_text
from accel_lint.facts.torch_releases import torch_in_nvidia_image
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text, whole
from accel_lint.project.view import Project

_COMMENT = re.compile(r"(?<!\S)#.*")
_IMAGE = re.compile(
    r"""(?<![\w/.-])(?:docker\.io/)?pytorch/pytorch:(?P<release>\d+\.\d+)
      | \bnvidia/pytorch:(?P<year>\d\d)\.(?P<month>\d\d)""",
    re.VERBOSE,
)
_OWN_DECLARATIONS = re.compile(r"""\s(?:-r|--requirement|--file|-e|--editable)\b|\s["']?\./?(?![\w./])""")


def in_file(project: Project, path: str) -> list[Declaration]:
    """None can be edited: a newer torch needs another base image, index or Python too."""
    source = project.source(path)
    if source is None or "torch" not in source.text:
        return []
    code = _without_comments(source)
    found = [*_in_images(code), *_for_cog(project, source)]
    found += (each for command in pip.INSTALL.finditer(code.value) for each in pip.in_command(project, code, command))
    return [each._replace(start=None) for each in found if each.path == path]


def installs_project(project: Project, path: str) -> bool:
    """Whether it installs a list of requirements or a folder, and so gets the torch that those ask for."""
    source = project.source(path)
    commands = pip.INSTALL.finditer(_without_comments(source).value) if source else ()
    return any(_OWN_DECLARATIONS.search(command[1]) for command in commands)


def _without_comments(source: Source) -> Text:
    return whole(source)._replace(value=_COMMENT.sub(lambda comment: " " * len(comment[0]), source.text))


def _in_images(code: Text) -> Iterator[Declaration]:
    for image in _IMAGE.finditer(code.value):
        inside = torch_in_nvidia_image(int(image["year"]), int(image["month"])) if image["year"] else None
        if version := release_text(inside) if inside else image["release"]:
            yield Declaration("torch", f"=={version}", code.source.path, None, Need.MARKED)


def _for_cog(project: Project, source: Source) -> Iterator[Declaration]:
    if "python_packages" in source.text:
        from accel_lint.project.manifests import conda  # `yaml` is slow to import

        yield from conda.listed_at(project, source, "build", "python_packages")
