"""What the files beside the code say: whether others install the project, and what they may ask it to run."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from accel_lint.facts.tables import table
from accel_lint.project.discovery import MOST_FILES_BESIDE_CONFIG, is_bulk_data
from accel_lint.project.packages import source_folders
from accel_lint.project.view import Project
from accel_lint.python.usage.parts import NAME_OR_PATH
from accel_lint.scripts.structured import at, data_of

_CODE_IN_MANUAL = re.compile(
    r"```.*?```|~~~.*?~~~|`[^`\n]+`|\]\([^)\n]+\)|^(?: {3}|\t)[^\n]+", re.DOTALL | re.MULTILINE
)
_INSTALLS = re.compile(r"\b(?:pip3?|conda|uv|poetry) +(?:install|add) ([^\n`#&;]+)")
_DECLARED_NAME = re.compile(r"""\bname\s*=\s*["']?([\w.-]+)""")
_MANUAL_BUILDERS = (
    *(f"{folder}/conf.py" for folder in ("doc", "docs", "doc/source", "docs/source", "docs/en")),
    *(f"{name}.{ending}" for name in ("mkdocs", ".readthedocs") for ending in ("yml", "yaml")),
)


def _texts(project: Project, kind: str) -> Iterator[str]:
    files = project.files(*table("usage")[kind])
    folders = Counter(map(os.path.dirname, files))
    paths = (each for each in files if folders[os.path.dirname(each)] <= MOST_FILES_BESIDE_CONFIG)
    return (source.text for each in paths if not is_bulk_data(each) and (source := project.source(each)))


def names_in_configuration(project: Project) -> frozenset[str]:
    """The names and paths in configuration files and shell scripts."""
    return frozenset(name for text in _texts(project, "configuration") for name in NAME_OR_PATH.findall(text))


def names_in_manuals(project: Project) -> frozenset[str]:
    """Those in code and links. Prose uses `loss` and `train` without meaning a function."""
    code = (each for text in _texts(project, "manuals") for each in _CODE_IN_MANUAL.findall(text))
    return frozenset(name for each in code for name in NAME_OR_PATH.findall(each))


def is_packaged(project: Project) -> bool:
    """A `pyproject.toml` may hold nothing but the settings of tools."""
    path = os.path.join(project.root, "pyproject.toml")
    data = data_of(project, path) if project.is_file(path) else {}
    is_declared = any(at(data, *keys) is not None for keys in (["project"], ["build-system"], ["tool", "poetry"]))
    return is_declared or project.is_file(os.path.join(project.root, "setup.py"))


def is_published(project: Project) -> bool:
    """Whether it is a release, or is packaged and shows that it is meant for others to import."""
    if project.is_file(os.path.join(project.root, "PKG-INFO")) or project.files(os.path.join(".dist-info", "METADATA")):
        return True
    if not is_packaged(project):
        return False
    folder = os.path.join(project.root, ".github", "workflows")
    workflows = (each for each in project.files(".yml", ".yaml") if os.path.dirname(each) == folder)
    is_uploaded = any(
        re.search("(?i)pypi|twine", source.text) for source in filter(None, map(project.source, workflows))
    )
    if is_uploaded or any(project.is_file(os.path.join(project.root, *each.split("/"))) for each in _MANUAL_BUILDERS):
        return True
    installed = (each for text in _texts(project, "manuals") for each in _INSTALLS.findall(text))
    words = {_plain(word) for each in installed for word in re.findall(r"[\w-]+", each)}
    return not words.isdisjoint(map(_plain, _own_names(project)))


def _own_names(project: Project) -> Iterator[str]:
    packages = {os.path.dirname(each) for each in project.files(os.sep + "__init__.py")}
    yield from (os.path.basename(each) for each in packages if os.path.dirname(each) in source_folders(project))
    for name in ("pyproject.toml", "setup.py", "setup.cfg"):
        if source := project.source(os.path.join(project.root, name)):
            yield from _DECLARED_NAME.findall(source.text)[:1]


def _plain(name: str) -> str:
    return re.sub(r"[-_.]", "", name).lower()
