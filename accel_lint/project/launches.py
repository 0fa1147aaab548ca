"""How the project's manuals and shell scripts start its programs."""

import os
import re

from accel_lint.project.view import Project

_FILES = (".sh", ".bash", ".slurm", ".sbatch", ".md", ".rst", "Makefile")
_AS_MODULE = re.compile(r"\s(?:-m|--module)[\s\\]+(\w+(?:\.\w+)+)")
_AS_FILE = re.compile(r"\b(?:python[\d.]*|torchrun|deepspeed|launch)\b(?:\\\n|[^\n`])*?(\w+\.py)\b")


def _launches(project: Project) -> tuple[frozenset[str], frozenset[str]]:
    texts = [source.text for source in map(project.source, project.files(*_FILES)) if source]
    modules, files = (
        frozenset(name for text in texts for name in each.findall(text)) for each in (_AS_MODULE, _AS_FILE)
    )
    return modules, files


def is_run_as_module(project: Project, dotted: str) -> bool:
    """As by `python -m`, which does not put the file's own folder on the path."""
    return dotted in project.memo(_launches)[0]


def may_be_run_as_file(project: Project, path: str) -> bool:
    """Whether a command names a file that is called so, in whichever folder."""
    return os.path.basename(path) in project.memo(_launches)[1]
