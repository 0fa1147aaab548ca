"""Edits that make a project require a newer torch."""

import os
from typing import NamedTuple

from accel_lint.core.finding import Edit
from accel_lint.core.targets import DEFAULT_TORCH, Release
from accel_lint.facts.torch_releases import GENERIC_TORCH, release_for
from accel_lint.project.declared import Declared, declared_torch_of, governing, held_to
from accel_lint.project.manifests.declaration import Declaration, Need
from accel_lint.project.manifests.versions import ceiling, floor, reaching, with_floor
from accel_lint.project.view import Project


class Raised(NamedTuple):
    edits: list[Edit]
    """In order, each with its absolute `path`."""
    stuck: list[str]
    """The absolute paths of files that allow an older torch, and cannot be edited or given a newer one."""


def furthest_torch(project: Project, path: str) -> Release | None:
    """The newest torch that every environment of the file at `path` can get. None if raising them gains too little."""
    furthest = tightest_limit(project, path).release
    return furthest if furthest >= GENERIC_TORCH else None


def tightest_limit(project: Project, path: str) -> Declared:
    every = (each for scope in governing(project, path) for each in scope.declarations)
    limits = [Declared(each.newest, each.path) for each in every if each.newest]
    limits += (Declared(each.furthest, each.path) for each in held_to(project, path))
    return min(limits, default=Declared(DEFAULT_TORCH, path))


def raise_torch(project: Project, path: str, to: Release) -> Raised:
    """Make every declaration that governs the file at `path` allow nothing older than `to`."""
    declared = declared_torch_of(project, path)
    is_too_old = declared is not None and declared.release < to
    every = [each for scope in governing(project, path) for each in scope.declarations]
    bounded = {(each.name, each.path) for each in every if each.versions}
    # Such a file would no longer install. It stays whole, and is not raised part of the way for a lesser fix.
    out_of_reach = {each.path for each in every if each.newest and each.newest < max(to, GENERIC_TORCH)}
    edits, stuck = set(), {each.path for each in held_to(project, path) if each.torch < to}
    for each in every:
        versions = _raised(each, to)
        # A lock file stays behind when the others have been raised.
        if versions == each.versions or not (is_too_old or (each.is_generated and each.versions)):
            continue
        # An extra that only holds torch back exists for that.
        is_cap = each.need is Need.OPTIONAL and not floor(each.versions) and ceiling(each.versions) < to
        if each.path in out_of_reach or (is_cap and each.name == "torch"):
            stuck.add(each.path)
        elif each.start is not None and each.path.startswith(os.path.join(project.memo(Project.top), "")):
            edits.add(Edit(each.start, each.start + len(each.versions), versions, each.path))
        elif each.versions or (each.name, each.path) not in bounded:
            stuck.add(each.path)
    return Raised(sorted(edits, key=lambda edit: (edit.path, edit.start)), sorted(stuck))


def _raised(declaration: Declaration, to: Release) -> str:
    if declaration.name != "torch":
        return reaching(declaration.versions, release_for(declaration.name, to))
    is_bare_in_shell = declaration.path.endswith(".ipynb") and not declaration.versions  # where `>` would redirect
    return with_floor(declaration.versions, to, "~=" if is_bare_in_shell else ">=")
