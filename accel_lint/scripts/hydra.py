"""The files that Hydra composes when the command line overrides nothing."""

import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from accel_lint.project.view import Project
from accel_lint.scripts.structured import Scalar, data_of, tables

_PACKAGE = re.compile(r"(?:[ \t]*(?:#.*)?\n)*?[ \t]*#[ \t]*@package[ \t]+(\S+)")
Package = tuple[str, ...]


class Part(NamedTuple):
    path: str
    package: Package
    """The keys under which the file's content is merged."""


def composed(project: Project, folder: str, name: str) -> list[Part]:
    """In the order of merging, so that the last to set a key wins."""
    overrides: dict[str, Any] = {}
    list(_parts(project, folder, name, (), False, overrides, ()))  # an override stands after what it overrides
    return list(_parts(project, folder, name, (), False, overrides, ()))


def _parts(
    project: Project,
    folder: str,
    name: str,
    package: Package,
    is_placed: bool,
    overrides: dict[str, Any],
    above: tuple[str, ...],
) -> Iterator[Part]:
    stem = os.path.normpath(os.path.join(folder, name))
    path = next((each for each in (f"{stem}.yaml", stem, f"{stem}.yml") if project.is_file(each)), None)
    if path is None or path in above or (source := project.source(path)) is None:
        return
    group = posixpath.dirname(name)
    if not is_placed and (header := _PACKAGE.match(source.text)):
        package = _package(header[1], (), group)
    listed = data_of(project, path).get("defaults")
    entries = list(_entries(listed if isinstance(listed, list) else []))
    for key, choice in entries if ("_self_", None) in entries else [*entries, ("_self_", None)]:
        if key == "_self_":
            yield Part(path, package)
            continue
        *keywords, target = key.split() or [""]
        target, _, place = target.partition("@")
        full = posixpath.normpath(posixpath.join("/", group, target)).lstrip("/")
        if "override" in keywords:
            overrides[f"{full}@{place}"] = choice
            continue
        own_group = posixpath.dirname(target) if choice is None else target
        inner = _package(place, package, full) if place else (*package, *filter(None, own_group.split("/")))
        chosen = overrides.get(f"{full}@{place}", choice) or []
        for each in [full] if choice is None else [f"{full}/{option}" for option in chosen]:
            yield from _parts(project, folder, each, inner, bool(place), overrides, (*above, path))


def _entries(listed: list[Any]) -> Iterator[tuple[str, list[str] | None]]:
    """A config's name with None, or a group with its options."""
    for entry in listed:
        yield from [(entry.value, None)] if isinstance(entry, Scalar) else []
        for key, value in (pair for table in tables(entry) for pair in table.items()):
            options = value if isinstance(value, list) else [value]
            yield key, [each.value for each in options if isinstance(each, Scalar)]


def _package(written: str, parent: Package, group: str) -> Package:
    parts = written.replace("_group_", group.replace("/", ".")).split(".")
    own = tuple(each for each in parts if each not in ("_global_", "_here_", ""))
    return own if "_global_" in parts or "_group_" in written else (*parent, *own)
