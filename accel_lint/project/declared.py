"""What a project declares: the dependencies of every installation, and the oldest torch that a file must run on."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from accel_lint.core.targets import Release
from accel_lint.facts.torch_releases import (
    BRING_TORCH,
    FAMILY,
    GENERIC_TORCH,
    holds_torch,
    last_torch_beside,
    newest_torch_for,
)
from accel_lint.project.index import index_of
from accel_lint.project.manifest_names import is_guide, is_manifest, is_manual
from accel_lint.project.manifests import recipes
from accel_lint.project.manifests.declaration import Declaration, Need
from accel_lint.project.manifests.reading import in_code, in_manifest
from accel_lint.project.manifests.recipes import Recipe
from accel_lint.project.manifests.versions import ceiling, floor
from accel_lint.project.packages import module_name, top_package
from accel_lint.project.view import Project

_PACKAGING_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "PKG-INFO", "METADATA")
_REQUIREMENTS_FILES = ("requirements.txt", "requirements/requirements.txt", "requirements/common.txt")
_RECIPE_ENDINGS = ("README.md", "INSTALL.md", "Dockerfile", "cog.yaml")
_SCOPE_ENDINGS = (".txt", ".yml", ".yaml", *_PACKAGING_FILES)


class Declared(NamedTuple):
    release: Release
    path: str
    """The absolute path of the file that says so."""


class Scope(NamedTuple):
    """What one folder, script or notebook says."""

    declarations: list[Declaration]
    """Of torch, and of the packages that are released with it."""
    oldest: Declared | None
    has_floor: bool
    """Otherwise `oldest` is only the newest that fits."""


def required_everywhere(project: Project) -> frozenset[str]:
    """The canonical names of what the packaging files require with no marker, or else the usual requirements files."""
    usual = [os.path.normpath(os.path.join(project.root, name)) for name in _REQUIREMENTS_FILES]
    for paths in (_packaging_files(project), usual):
        if found := [each for path in paths for each in project.memo(in_manifest, path) if each.need < Need.OPTIONAL]:
            return frozenset(each.name for each in found if each.need is Need.ALWAYS)
    return frozenset()


def is_only_an_extra(project: Project, name: str) -> bool:
    declared = (each for path in _packaging_files(project) for each in project.memo(in_manifest, path))
    return {each.need for each in declared if each.name == name} == {Need.OPTIONAL}


def _packaging_files(project: Project) -> list[str]:
    return [path for path in project.manifests(project.root) if os.path.basename(path) in _PACKAGING_FILES]


def declared_torch_of(project: Project, path: str) -> Declared | None:
    """The oldest torch that the declarations which govern the file at `path` allow.

    Without one, it is what a recipe installs, or what the project's folders that import the file declare.
    """
    declared = _oldest_declared(project, path)
    held = held_to(project, path)
    if declared and _has_floor(project, path):
        held = [each for each in held if _is_of_part(each, declared)]
    return min(filter(None, (declared, *(Declared(each.torch, each.path) for each in held))), default=None)


def is_only_advised(project: Project, path: str) -> bool:
    """Whether the file's oldest torch comes from a guide or a comment, and so from nothing that is installed."""
    declared = project.memo(declared_torch_of, path)
    if declared is None or is_guide(declared.path):
        return declared is not None
    return not _oldest_declared(project, path) and recipes.left_to_user(project, declared.path) is not None


def _is_of_part(recipe: Recipe, declared: Declared) -> bool:
    """Whether a guide further down installs an old torch for a program of its own."""
    folder = os.path.dirname(recipe.path)
    is_below = folder.startswith(os.path.dirname(declared.path) + os.sep) and not is_manual(folder)
    return is_below and is_guide(recipe.path) and recipe.furthest < GENERIC_TORCH


def held_to(project: Project, path: str) -> list[Recipe]:
    """The environments that the file has to run in, and that no edit of its own declarations would change."""
    found = _recipes_above(project, path)
    if declared := _oldest_declared(project, path):
        # A guide to less than is declared is out of date.
        least = declared.release if _has_floor(project, path) else (0, 0)
        return [each for each in found if each.torch >= least or not is_guide(each.path) or _is_of_part(each, declared)]
    found += (each for folder in _folders_above(project, path) for each in project.memo(_left_to_user_in, folder))
    name = module_name(top_package(project, path) or path)
    importers = project.memo(_of_importers, name) if project.memo(_has_scopes) else []
    return [each._replace(furthest=each.torch) for each in found] + [
        Recipe(each.path, each.release, each.release) for each in importers
    ]


def _has_floor(project: Project, path: str) -> bool:
    return any(scope.has_floor for scope in governing(project, path))


def _oldest_declared(project: Project, path: str) -> Declared | None:
    return min((scope.oldest for scope in governing(project, path) if scope.oldest), default=None)


def _has_scopes(project: Project) -> bool:
    paths = (path for path in project.files(*_SCOPE_ENDINGS) if is_manifest(os.path.basename(path)))
    if any(project.memo(_folder_scope, folder).oldest for folder in {*map(os.path.dirname, paths)}):
        return True
    below = {*map(os.path.dirname, project.files(*_RECIPE_ENDINGS))} - {project.root}
    return any(project.memo(_recipes_in, folder) for folder in below)


def _of_importers(project: Project, name: str) -> list[Declared]:
    """For a module that nothing governs, and that programs with declarations of their own share."""
    found, names = set[Declared](), [name]
    for each in names:  # which grows meanwhile
        for path in project.files_with(each, "import"):
            if any(one.path.partition(".")[0] == each for one in index_of(project, path).imports):
                own = [scope.oldest for scope in governing(project, path) if scope.oldest]
                own = own or [Declared(one.torch, one.path) for one in _recipes_above(project, path)]
                found.update(own)
                names += {module_name(top_package(project, path) or path)}.difference(names) if not own else ()
    return sorted(found)


def _recipes_above(project: Project, path: str) -> list[Recipe]:
    return [each for folder in _folders_above(project, path) for each in project.memo(_recipes_in, folder)]


def _recipes_in(project: Project, folder: str) -> list[Recipe]:
    return [found for path in project.recipes(folder) if (found := recipes.read(project, path))]


def _left_to_user_in(project: Project, folder: str) -> list[Recipe]:
    return [found for path in project.manifests(folder) if (found := recipes.left_to_user(project, path))]


def last_torch_run(project: Project, path: str) -> Release:
    """As `newest_torch_of`, and no newer than the newest of its environments can get."""
    limits = [each.newest or ceiling("") for scope in governing(project, path) for each in scope.declarations]
    held = [] if _oldest_declared(project, path) else [each.torch for each in held_to(project, path)]
    return min([newest_torch_of(project, path), *(max(each) for each in (limits, held) if each)])


def newest_torch_of(project: Project, path: str) -> Release:
    """What gets installed: the newest torch that the declarations allow, or one far in the future."""
    found = [each for scope in governing(project, path) for each in scope.declarations if each.name == "torch"]
    always = [ceiling(each.versions) for each in found if each.need is Need.ALWAYS]
    # A pin for one platform or in an extra does not hold the others back.
    return min(always) if always else max((ceiling(each.versions) for each in found), default=ceiling(""))


def newest_of(project: Project, path: str, package: str) -> Release:
    """What gets installed of another package, by the manifests and install commands above a file."""
    folders = list(_folders_above(project, path))
    found = [each for at in folders for name in project.manifests(at) for each in project.memo(in_manifest, name)]
    found += (each for at in folders for name in project.recipes(at) for each in project.memo(recipes.installed, name))
    pins = (ceiling(each.versions) for each in found if each.name == package and each.versions)
    return max(pins, default=ceiling(""))


def governing(project: Project, path: str) -> Iterator[Scope]:
    """From the file outwards, up to the first scope that gives a version."""
    yield (scope := _scope([in_code(project, path)]))
    if scope.oldest:
        return
    is_known = False
    for folder in _folders_above(project, path):
        yield (scope := project.memo(_folder_scope, folder))
        is_known = is_known or bool(scope.oldest)
        # A package is imported from above, so it must run on what is declared there too.
        if is_known and not project.is_file(os.path.join(folder, "__init__.py")):
            return


def _folders_above(project: Project, path: str) -> Iterator[str]:
    while path not in (project.memo(Project.top), os.path.dirname(path)):
        yield (path := os.path.dirname(path))


def _folder_scope(project: Project, folder: str) -> Scope:
    return _scope([project.memo(in_manifest, path) for path in project.manifests(folder)])


def _scope(manifests: list[list[Declaration]]) -> Scope:
    family = [_family_in(manifest) for manifest in manifests]
    every = [each for manifest in family for each in manifest]
    written = [bound for manifest in family for bound in _floors([each for each in manifest if not each.is_generated])]
    # Generated files follow the others, and may be out of date.
    floors = written or [bound for manifest in family for bound in _floors(manifest)]
    # With no lower bound, the newest release that fits is what gets installed.
    ceilings = [
        Declared(release, each.path)
        for each in every
        if (not floor(each.versions) if each.name == "torch" else not floors)
        and (release := newest_torch_for(each.name, ceiling(each.versions)))
    ]
    ceilings += (Declared(each.newest, each.path) for each in every if each.newest and not floors)
    # Of files that agree, the one with the plainest name is the main one.
    oldest = min(floors + ceilings, key=lambda each: (each.release, len(each.path)), default=None)
    return Scope(every, oldest, bool(floors))


def _family_in(manifest: list[Declaration]) -> list[Declaration]:
    """Each with the last torch that the file's other requirements go with."""
    always = (each for each in manifest if not each.is_generated and each.need < Need.OPTIONAL)
    required = [(each, ceiling(each.versions)) for each in always]
    pinned = [(each, newest) for each, newest in required if newest < ceiling("")]
    limits = [last_torch_beside(each.name, newest) for each, newest in required]
    if any(holds_torch(each.name, each.versions, newest) for each, newest in pinned):
        limits += (newest for each, newest in pinned if each.name == "torch")
    last = min(filter(None, limits), default=None)
    family = [each for each in manifest if each.name in FAMILY]
    bringing = [each for each, newest in required if each.name in BRING_TORCH and last_torch_beside(each.name, newest)]
    implied = [each._replace(name="torch", versions="", start=None) for each in bringing[:1]]
    return [each.up_to(last) for each in family or implied]


def _floors(manifest: list[Declaration]) -> list[Declared]:
    bounds = [(each, release) for each in manifest if each.name == "torch" and (release := floor(each.versions))]
    # An extra is installed on top of what is always required, so it cannot allow anything older.
    always = [(each, release) for each, release in bounds if each.need is Need.ALWAYS]
    return [Declared(release, each.path) for each, release in always or bounds]
