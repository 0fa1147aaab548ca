"""Which reader takes which file. Ask through `project.memo`."""

import os
import re

from accel_lint.project.manifests import generated, pip, setuptools, toml
from accel_lint.project.manifests.declaration import Declaration, Need
from accel_lint.project.view import Project


def in_manifest(project: Project, path: str) -> list[Declaration]:
    """What a file declares, and the files that it includes."""
    source, name = project.source(path), os.path.basename(path)
    if source is None:
        return []
    if name in ("pyproject.toml", "Pipfile", "pixi.toml"):
        return list(toml.in_file(project, source))
    if name in ("setup.py", "setup.cfg"):
        return list((setuptools.in_script if name == "setup.py" else setuptools.in_cfg)(project, source))
    if name in ("PKG-INFO", "METADATA"):
        return list(generated.in_metadata(source))
    if re.search(r"\.lock$|^pylock\.|conda-lock\.", name):
        return list(generated.in_lock(source))
    if not name.endswith((".yml", ".yaml")):
        return list(pip.in_file(project, *os.path.split(path), Need.ALWAYS))
    if "dependencies" not in source.text:
        return []
    from accel_lint.project.manifests import conda  # `yaml` is slow to import

    return list(conda.in_file(project, source))


def in_code(project: Project, path: str) -> list[Declaration]:
    """What a script or a notebook installs for itself."""
    source = project.source(path)
    if source is None or source.kind != "python":
        return []
    return list((pip.in_notebook if source.is_notebook else toml.in_script)(project, source))
