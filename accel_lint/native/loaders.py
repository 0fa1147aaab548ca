"""Sources that a package compiles as it runs, and whether the Python code that does so ever runs on ROCm."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

from accel_lint.project import Project


class Loader(NamedTuple):
    path: str
    offset: int
    names: str
    """The source's path as it is written there."""


def _loaders(project: Project, suffix: str) -> dict[str, list[Loader]]:
    """By the name of the source."""
    found, named = defaultdict(list), re.compile(rf"""["']([\w./-]+{re.escape(suffix)})["']""")
    for path in sorted({path for quote in "\"'" for path in project.python_files_with(suffix + quote)}):
        source = project.source(path)
        for match in named.finditer(source.text if source else ""):
            found[os.path.basename(match[1])].append(Loader(path, match.start(1), os.path.normpath(match[1])))
    return found


def is_only_loaded_off_rocm(project: Project, path: str) -> bool:
    import libcst as cst  # a project with no Python never needs it

    from accel_lint.python import reach
    from accel_lint.python.module import open_module

    candidates = project.memo(_loaders, os.path.splitext(path)[1]).get(os.path.basename(path), ())
    loaders = [each for each in candidates if path.endswith(os.sep + each.names)]
    for loader in loaders:
        module = open_module(project, loader.path)
        # A build script may list the source again by a glob.
        if not module or not module.is_in_package:
            return False
        names = module.tree.nodes_at([loader.offset], (cst.SimpleString,))
        if not names or not all(reach.is_kept_from_rocm(module, each) for each in names):
            return False
    return bool(loaders)
