"""Sources that a package compiles as it runs, and whether the Python code that does so ever runs on ROCm."""

import os
import re

import libcst as cst

from accel_lint.native.file import HEADERS, native_file
from accel_lint.native.includes import roots_of
from accel_lint.project import graph
from accel_lint.project.document import Document
from accel_lint.project.view import Project
from accel_lint.python.guards.context import is_kept_from_rocm
from accel_lint.python.guards.loading import is_imported_only_off_rocm
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import string


def is_only_loaded_off_rocm(kind: type[Module], document: Document) -> bool:
    """A header goes by the sources that include it too."""
    project, path = document.project, document.source.path
    if project.memo(_is_loaded_on_rocm, kind, path):
        return False
    file = native_file(project, path) if path.endswith(HEADERS) else None
    sources = [each.path for each in roots_of(project, file)] if file else [path]
    return all(project.memo(_is_loaded_on_rocm, kind, each) is False for each in sources)


def _is_loaded_on_rocm(project: Project, kind: type[Module], path: str) -> bool | None:
    """None if no Python code names the file."""
    found = None
    for loader, index in graph.indexes_with(project, os.path.basename(path), beside=path):
        for text in (each for each in index.dotted_strings if path.endswith(os.sep + os.path.normpath(each))):
            module = kind.consulted(project, loader)
            # A build script may list the source again by a glob.
            if not module or not module.is_in_package:
                return True
            naming = [each for each in module.select(cst.SimpleString, re.escape(text)) if string(each) == text]
            is_guarded = all(is_kept_from_rocm(module, each) for each in naming)
            if not naming or not (is_guarded or is_imported_only_off_rocm(module)):
                return True
            found = False
    return found
