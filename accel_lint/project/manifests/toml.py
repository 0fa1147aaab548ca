"""`pyproject.toml`, `Pipfile`, `pixi.toml` and the metadata of a script (PEP 723)."""

import os
import re
from collections.abc import Iterator
from typing import Any

from accel_lint.core.located import located_toml
from accel_lint.core.source import Source
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text, distribution, pin_in, requirement, whole
from accel_lint.project.view import Project

_PIXI = r"(feature/[^/]+/)?(package/)?(target/[^/]+/)?((pypi|host|run|build)-)?dependencies"
_HATCH = "tool/hatch/metadata/hooks/requirements_txt"
# For each file, the keys that hold a list of requirements, a table of versions by name, or the names of files.
_PLACES = {
    "pyproject.toml": [
        ("list", Need.ALWAYS, "project/dependencies|tool/flit/metadata/requires"),
        ("list", Need.OPTIONAL, "(project/optional-dependencies|dependency-groups)/[^/]+|build-system/requires"),
        ("list", Need.OPTIONAL, "tool/(pdm/dev-dependencies|flit/metadata/requires-extra)/[^/]+"),
        ("list", Need.OPTIONAL, r"tool/(uv|rye|hatch/envs/[^/]+)/(\w+-)?dependencies"),
        ("table", Need.ALWAYS, "tool/poetry/dependencies"),
        ("table", Need.OPTIONAL, f"tool/poetry/(dev-|group/[^/]+/)dependencies|tool/pixi/{_PIXI}"),
        ("sources", Need.OPTIONAL, "tool/uv/sources"),
        ("files", Need.ALWAYS, f"tool/setuptools/dynamic/dependencies/file|{_HATCH}/(files|filename)"),
        ("files", Need.OPTIONAL, "tool/setuptools/dynamic/optional-dependencies/[^/]+/file"),
        ("files", Need.OPTIONAL, f"{_HATCH}/optional-dependencies/[^/]+"),
    ],
    "Pipfile": [("table", Need.MARKED, "(?!(requires|scripts|pipenv|source)$)[^/]+")],
    "pixi.toml": [("table", Need.MARKED, _PIXI)],
    "script": [("list", Need.ALWAYS, "dependencies")],
}
_SCRIPT_BLOCK = re.compile(r"^# /// script[ \t]*\n((?:#.*\n)+?)# ///[ \t]*$", re.MULTILINE)


def _load(text: Text) -> dict[str, Any]:
    """With a `Text` for each string."""
    try:
        return dict(located_toml(text.value, lambda value, span: Text(value, text.source, text.start + span.start)))
    except (ValueError, RecursionError):
        return {}


def _entries(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield above + key, value
        yield from _entries(value, f"{above}{key}/") if isinstance(value, dict) else ()


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _channels(value: Any) -> list[str]:
    named = (each.get("channel") if isinstance(each, dict) else each for each in _each(value))
    return [each.value for each in named if isinstance(each, Text)]


def _in_table(table: dict[str, Any], path: str, need: Need) -> Iterator[Declaration]:
    for name, value in table.items():
        for each in _each(value):
            keys = each if isinstance(each, dict) else {"version": each}
            is_marked = isinstance(value, list) or not keys.keys().isdisjoint({"markers", "platform"})
            own = max(need, Need.OPTIONAL if keys.get("optional") else Need.MARKED if is_marked else Need.ALWAYS)
            if isinstance(version := keys.get("version"), Text):
                start, channel = version.offset(0, len(version.value)), "".join(_channels(keys.get("channel")))
                yield Declaration(distribution(name), version.value, path, start, own, channel=channel)
            else:
                address = " ".join(text.value for text in keys.values() if isinstance(text, Text))
                yield Declaration(distribution(name), pin_in(address), path, None, own)


def _declarations(project: Project, text: Text, kind: str) -> Iterator[Declaration]:
    path, entries = text.source.path, list(_entries(_load(text)))
    channels = [each for key, value in entries if key.endswith("/channels") for each in _channels(value)]
    for key, value in entries:
        for form, need in (place[:2] for place in _PLACES[kind] if re.fullmatch(place[2], key)):
            strings = [each for each in _each(value) if isinstance(each, Text)]
            if form == "list":
                yield from (found for each in strings for found in requirement(each, need))
            elif form == "files":
                for each in strings:
                    yield from pip.in_file(project, os.path.dirname(path), each.value, need)
            elif isinstance(value, dict):
                is_conda = "pixi" in kind + key and "pypi-" not in key
                declared = (each for each in _in_table(value, path, need) if form == "table" or each.versions)
                yield from (each.from_channels(channels if is_conda else ()) for each in declared)


def in_file(project: Project, source: Source) -> Iterator[Declaration]:
    return _declarations(project, whole(source), os.path.basename(source.path))


def in_script(project: Project, source: Source) -> Iterator[Declaration]:
    if "# /// script" in source.text and (block := _SCRIPT_BLOCK.search(source.text)):
        yield from _declarations(project, Text(re.sub(r"(?m)^#", " ", block[1]), source, block.start(1)), "script")
