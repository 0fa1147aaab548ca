"""Sources that a package compiles as it runs, and whether the Python code that does so ever runs on ROCm."""

import os
import re
from collections.abc import Iterator

from accel_lint.project.view import Project


def _loaders(project: Project, path: str) -> Iterator[tuple[str, int]]:
    """Each Python file that names the source, and where."""
    for text, paths in project.dotted_strings_with(re.split(r"\W", os.path.basename(path))[0]):
        written = text.decode()
        if path.endswith(os.sep + os.path.normpath(written)):
            quoted = re.compile(f"[\"']{re.escape(written)}")
            for source in filter(None, map(project.source, paths)):
                yield from ((source.path, match.end() - 1) for match in quoted.finditer(source.text))


def is_only_loaded_off_rocm(project: Project, path: str) -> bool:
    import libcst as cst  # a project with no Python never needs it

    from accel_lint.python.guards import reach
    from accel_lint.python.syntax.module import open_module

    loaders = list(_loaders(project, path))
    for loader, offset in loaders:
        module = open_module(project, loader)
        # A build script may list the source again by a glob.
        if not module or not module.is_in_package:
            return False
        names = module.tree.nodes_at([offset], (cst.SimpleString,))
        if not names or not all(reach.is_kept_from_rocm(module, each) for each in names):
            return False
    return bool(loaders)
