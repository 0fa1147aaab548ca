"""Path patterns in settings, which are written as in `.gitignore`."""

import os
from functools import cache
from typing import TYPE_CHECKING

from accel_lint.core.errors import AccelLintError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@cache
def compile_patterns(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines("/" + each[2:] if each.startswith("./") else each for each in patterns)
    except ValueError as error:
        raise AccelLintError(f"bad path pattern: {error}") from None


def relative(path: str, folder: str) -> str:
    """`path` as seen from `folder`, with forward slashes."""
    inside = path.startswith(folder) and path[len(folder) : len(folder) + 1] == os.sep
    return (path[len(folder) + 1 :] if inside else os.path.relpath(path, folder)).replace(os.sep, "/")


def matches(patterns: tuple[str, ...], path: str, folder: str, is_folder: bool = False) -> bool:
    """Whether `path` matches patterns that are relative to `folder`."""
    return bool(patterns) and compile_patterns(patterns).match_file(relative(path, folder) + "/" * is_folder)
