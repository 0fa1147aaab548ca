"""Which files may list the dependencies of the code in a folder, or install them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

# "requirements" is often misspelt.
_NAMED = r"""[^/]*(?:requ[ier]{2,4}n?me?nts?|constraints|(?<![a-z])(?:reqs|deps)|dependencies)[^/]*\.(?:txt|in|pip|lock)
  | [^/]*(?:(?<![a-z])env|conda|requirements|dependencies)[^/]*\.ya?ml"""
_LISTS = r"requirements?(?:\.d)?|reqs|constraints"
_ENVIRONMENTS = r"\.?conda|envs?|environments?|deps|dependencies|docker|install"
_MANIFEST = re.compile(
    rf"""pyproject\.toml | setup\.(?:py|cfg) | Pipfile | pixi\.toml | PKG-INFO
      | (?:uv|poetry|pdm|pixi|Pipfile)\.lock | pylock\.(?:[^/]+\.)?toml
      | (?:(?:{_ENVIRONMENTS})/)?(?:{_NAMED})
      | (?:{_LISTS})/.*\.(?:txt|in|pip|ya?ml)""",
    re.VERBOSE | re.IGNORECASE,
)
_GUIDE = re.compile(r"(?:README|(?:docs?/)?INSTALL(?:ATION)?)\.(?:md|rst|txt)", re.IGNORECASE)
_RECIPE = re.compile(
    rf"""{_GUIDE.pattern}
      | (?:.*[/.])?(?:Dockerfile|Containerfile)(?:[._-](?!md$)[^/]*)? | (?:.*/)?[^/]*(?:install|setup|env)[^/]*\.sh
      | cog\.ya?ml | \.gitlab-ci\.yml | \.github/(?:workflows|actions/[^/]+)/[^/]+\.ya?ml""",
    re.VERBOSE | re.IGNORECASE,
)
_RECIPE_FOLDERS = r"docs?|scripts|\.devcontainer|docker/[^/]+|\.github(?:/workflows|/actions(?:/[^/]+)?)?"
_ENTERED = re.compile(rf"(?:{_LISTS})(?:/[^/]+)?|{_ENVIRONMENTS}|{_RECIPE_FOLDERS}", re.IGNORECASE)
# At the top of a project, an environment is often named after the project or a CUDA release.
_AT_TOP = re.compile(rf"(?:(?:{_ENVIRONMENTS}|scripts)/)?[^./][^/]*\.ya?ml")
_TOP_MARKS = frozenset({".git", "pyproject.toml", "setup.py"})


def _names(folder: str, below: str = "") -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(os.path.join(folder, below)):
            yield below + name
            yield from _names(folder, f"{below}{name}/") if _ENTERED.fullmatch(below + name) else ()


def manifests_in(folder: str) -> list[str]:
    """Their absolute paths, sorted, also if git ignores them."""
    names = list(_names(folder))
    is_top = not _TOP_MARKS.isdisjoint(names)
    kinds = (_MANIFEST, _RECIPE, _AT_TOP) if is_top else (_MANIFEST, _RECIPE)
    found = [name for name in names if any(kind.fullmatch(name) for kind in kinds)]
    built = [f"{name}/METADATA" for name in names if name.endswith(".dist-info")]
    # Several of them make an environment, not an unpacked wheel.
    return sorted(os.path.join(folder, *name.split("/")) for name in found + built * (len(built) == 1))


def is_manifest(name: str) -> bool:
    return bool(_MANIFEST.fullmatch(name))


def is_recipe(folder: str, path: str) -> bool:
    """Whether one of the folder's manifests builds an environment, and so is no statement of what the code needs."""
    return bool(_RECIPE.fullmatch(os.path.relpath(path, folder).replace(os.sep, "/")))


def is_guide(path: str) -> bool:
    """Whether a recipe is text for people, with commands in it."""
    return bool(_GUIDE.fullmatch(os.path.basename(path)))


def is_manual(folder: str) -> bool:
    """Whether the guides in a folder are those of the one above it."""
    return bool(_ENTERED.fullmatch(os.path.basename(folder)))
