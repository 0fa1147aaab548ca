"""The dependencies that a project declares for every installation."""

import configparser
import os
import re
from collections.abc import Iterator
from contextlib import suppress

import tomli
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from accel_lint.core.targets import Release
from accel_lint.project.setup_script import setup_script_at
from accel_lint.project.view import Project

_REQUIREMENTS_FILES = ("requirements.txt", "requirements/requirements.txt", "requirements/common.txt")


def _text(project: Project, name: str) -> str:
    source = project.source(os.path.normpath(os.path.join(project.root, name)))
    return source.text if source else ""


def _from_requirements_file(project: Project, name: str, seen: tuple[str, ...] = ()) -> Iterator[str]:
    for line in _text(project, name).replace("\\\n", " ").splitlines():
        line = re.split(r"(?:^|\s)#|\s--hash", line)[0].strip()
        if included := re.match(r"(?:-r|--requirement)[\s=]*(\S+)", line):
            path = os.path.normpath(os.path.join(os.path.dirname(name), included[1]))
            if path not in seen:
                yield from _from_requirements_file(project, path, (*seen, name))
        else:
            yield line


def _from_pyproject(project: Project) -> Iterator[str]:
    with suppress(tomli.TOMLDecodeError, AttributeError, TypeError):
        document = tomli.loads(_text(project, "pyproject.toml"))
        yield from map(str, document.get("project", {}).get("dependencies", ()))
        tools = document.get("tool", {})
        files = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", ())
        for name in [files] if isinstance(files, str) else files:
            yield from _from_requirements_file(project, name)
        for name, wanted in tools.get("poetry", {}).get("dependencies", {}).items():
            if isinstance(wanted, dict) and wanted.keys().isdisjoint({"optional", "markers", "platform"}):
                wanted = wanted.get("version", "*")
            if isinstance(wanted, str):
                yield name + ("" if wanted == "*" else re.sub(r"^(\^|~(?!=)|(?=\d))", ">=", wanted))


def _from_setup_cfg(project: Project) -> Iterator[str]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
    with suppress(configparser.Error):
        parser.read_string(_text(project, "setup.cfg"))
        yield from parser.get("options", "install_requires").splitlines()


def _from_setup_py(project: Project) -> Iterator[str]:
    for item in project.memo(setup_script_at, os.path.join(project.root, "setup.py")).requirements:
        lines = _from_requirements_file(project, item.text) if item.text.endswith(".txt") else [item.text]
        # Which marker would say the same cannot be told, only that there would be one.
        yield from (line if item.is_certain or ";" in line else f'{line} ; os_name != ""' for line in lines)


def _from_built_metadata(project: Project) -> Iterator[str]:
    """An unpacked wheel or sdist has its requirements in metadata."""
    names = [f"{name}/METADATA" for name in project.metadata_folders()]
    # Several of them make an environment, not a project.
    for name in ["PKG-INFO", *(names if len(names) == 1 else [])]:
        yield from re.findall(r"^Requires-Dist: (.*)", _text(project, name).partition("\n\n")[0], re.MULTILINE)


def requirements(project: Project) -> list[Requirement]:
    """From the packaging files, or failing those from the usual requirements files. Extras are left out."""
    readers = (_from_pyproject, _from_setup_cfg, _from_setup_py, _from_built_metadata)
    lines = [line for reader in readers for line in reader(project)]
    found = []
    for line in lines or (line for name in _REQUIREMENTS_FILES for line in _from_requirements_file(project, name)):
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            if "extra" not in str(requirement.marker):
                found.append(requirement)
    return found


def required_everywhere(project: Project) -> frozenset[str]:
    """The canonical names of the distributions that are required with no marker."""
    return frozenset(canonicalize_name(each.name) for each in project.memo(requirements) if each.marker is None)


def lowest_torch(project: Project) -> Release | None:
    bounds = []
    for requirement in project.memo(requirements):
        for clause in requirement.specifier if canonicalize_name(requirement.name) == "torch" else ():
            if clause.operator in (">=", ">", "==", "~=", "==="):
                with suppress(InvalidVersion):
                    version = Version(clause.version.removesuffix(".*"))
                    bounds.append((version.major, version.minor))
    return min(bounds, default=None)
