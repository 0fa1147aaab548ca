"""Which parser reads each kind of file."""

from importlib import import_module

from accel_lint.core.kinds import data_kind, kind_of, script_kind
from accel_lint.core.source import Source
from accel_lint.project.document import Document
from accel_lint.project.view import Project

# Named, not imported, so that a run loads only the parsers that it needs, and a cached run none.
_DOCUMENTS = {
    "python": "accel_lint.python.model:Model",
    "native": "accel_lint.native.document:NativeDocument",
    "shell": "accel_lint.scripts.shell:ShellDocument",
    "yaml": "accel_lint.scripts.workflow:YamlDocument",
    "requirements": "accel_lint.scripts.dependencies:RequirementsFile",
    "pyproject": "accel_lint.scripts.dependencies:PyProject",
    "setup-cfg": "accel_lint.scripts.dependencies:SetupCfg",
    "toml": "accel_lint.scripts.structured:DataFile",
    "json": "accel_lint.scripts.structured:DataFile",
    "ini": "accel_lint.scripts.structured:DataFile",
    "text": "accel_lint.project.document:PlainText",
}


def open_source(path: str, data: bytes) -> Source:
    if path.endswith(".ipynb"):
        from accel_lint.notebook.source import Notebook

        return Notebook(path, data)
    return Source(path, data, kind_of(path) or data_kind(path) or script_kind(data) or "text")


def open_document(source: Source, project: Project) -> Document:
    module, _, name = _DOCUMENTS[source.kind].partition(":")
    document: Document = getattr(import_module(module), name)(source, project)
    return document
