"""Which files have rules, and which parser reads each kind."""

import os
import re
from importlib import import_module
from typing import TYPE_CHECKING

from accel_lint.source import Source

if TYPE_CHECKING:
    from accel_lint.document import Document
    from accel_lint.project import Project

_BY_SUFFIX = {
    ".ipynb": "python",
    ".py": "python",
    **dict.fromkeys((".c", ".cc", ".cpp", ".cxx", ".cu", ".hip"), "native"),
    **dict.fromkeys((".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl"), "native"),
    **dict.fromkeys((".bash", ".sbatch", ".sh", ".slurm"), "shell"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
}
# Tried first, against the file's folder and name: "requirements/dev.txt".
_BY_NAME: dict[str, re.Pattern[str]] = {
    "requirements": re.compile(r"requirements(?:[^/]*|/[^/]+)\.(?:txt|in)$", re.IGNORECASE),
    "pyproject": re.compile(r"/pyproject\.toml$"),
    "setup-cfg": re.compile(r"/setup\.cfg$"),
    "shell": re.compile(r"[/.](?:Dockerfile|Containerfile)(?:[._-](?!md$)[^/]*)?$"),
}
_BY_INTERPRETER = {
    "python": re.compile(rb"#!.*\bpython"),
    "shell": re.compile(rb"#!.*\b(?:ba|da|k|z)?sh\b"),
}
# Named, not imported, so that a run loads only the parsers that it needs, and a cached run none.
_DOCUMENTS = {
    "python": "accel_lint.python.module:Module",
    "native": "accel_lint.native.document:NativeDocument",
    "shell": "accel_lint.projectfiles.shell:ShellDocument",
    "yaml": "accel_lint.projectfiles.workflow:YamlDocument",
    "requirements": "accel_lint.projectfiles.dependencies:RequirementsFile",
    "pyproject": "accel_lint.projectfiles.dependencies:PyProject",
    "setup-cfg": "accel_lint.projectfiles.dependencies:SetupCfg",
    "text": "accel_lint.document:PlainText",
}


def kind_of(path: str) -> str | None:
    """The kind of a file, told by its name."""
    folder, name = os.path.split(path)
    if name.endswith(".py"):
        return "python"
    tail = f"{os.path.basename(folder)}/{name}"
    for kind, pattern in _BY_NAME.items():
        if pattern.search(tail):
            return kind
    return _BY_SUFFIX.get(os.path.splitext(name)[1])


def script_kind(data: bytes) -> str | None:
    """The kind of a file with no telling name, by its `#!` line."""
    return next((kind for kind, pattern in _BY_INTERPRETER.items() if pattern.match(data)), None)


def open_source(path: str, data: bytes) -> Source:
    if path.endswith(".ipynb"):
        from accel_lint.notebook.source import Notebook

        return Notebook(path, data)
    return Source(path, data, kind_of(path) or script_kind(data) or "text")


def open_document(source: Source, project: "Project") -> "Document":
    module, _, name = _DOCUMENTS[source.kind].partition(":")
    document: Document = getattr(import_module(module), name)(source, project)
    return document
