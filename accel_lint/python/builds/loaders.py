"""Sources that a package compiles as it runs, and whether the Python code that does so ever runs on ROCm."""

import os
import re

import libcst as cst

from accel_lint.project import graph
from accel_lint.project.document import Document
from accel_lint.python.guards.context import is_kept_from_rocm
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import string


def is_only_loaded_off_rocm(kind: type[Module], document: Document) -> bool:
    project, path, is_loaded = document.project, document.source.path, False
    for loader, index in graph.indexes_with(project, os.path.basename(path), beside=path):
        for text in (each for each in index.dotted_strings if path.endswith(os.sep + os.path.normpath(each))):
            module = kind.consulted(project, loader)
            # A build script may list the source again by a glob.
            if not module or not module.is_in_package:
                return False
            naming = [each for each in module.select(cst.SimpleString, re.escape(text)) if string(each) == text]
            if not naming or not all(is_kept_from_rocm(module, each) for each in naming):
                return False
            is_loaded = True
    return is_loaded
