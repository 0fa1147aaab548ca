"""Files, classes and methods that are a backend's own, such as `platforms/cuda.py` or `forward_cuda`."""

import os
import re
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.core import globs
from accel_lint.project.view import Project
from accel_lint.python.guards.proof import (
    CUDA,
    NOTHING,
    NVIDIA,
    Proof,
    backend_words,
    device_types,
    is_negated,
    machines_called,
)
from accel_lint.python.semantic.definitions import is_in_package
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name, words

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

# `to_cuda` and `train_cuda.py` are ordinary code that happens to say so. With one of these, "cuda" names the backend.
_ROLES = {
    *("accelerator", "allocator", "backend", "builder", "communicator", "engine", "executor", "ext", "extension"),
    *("forward", "impl", "ipc", "kernel", "kernels", "module", "op", "ops", "platform", "runner", "test", "utils"),
    *("worker", "wrapper", "driver", "runtime", "vmm"),
}
_COMPILES_CUDA = ("cuda_sources=", "cuda_files=", "extra_cuda_cflags=")
_COUNTERPARTS = "native|cpu|hip|rocm|xpu|npu|hpu|mps|tpu"


def _own(machines: frozenset[str]) -> Proof:
    """A CUDA backend's own code may also rely on what only NVIDIA has."""
    return Proof(NVIDIA if machines == CUDA else machines, chosen=True) if machines else NOTHING


def _machines(name: str, accept_plain: bool) -> frozenset[str]:
    named, parts = backend_words(name), set(words(name))
    is_plain = named.keys() <= device_types().keys() and len(parts) > 1 and parts.isdisjoint(_ROLES)
    if (is_plain and not accept_plain) or is_negated(name) or "or" in parts:
        return frozenset()
    return frozenset().union(*named.values())


def machines_of_path(project: Project, path: str) -> frozenset[str]:
    """The machines whose own file this is; empty for an ordinary file."""
    for backend, patterns in project.settings.backend_paths.items():
        if project.settings.matches(patterns, path):
            return machines_called(backend)
    parts = os.path.splitext(globs.relative(path, project.root))[0].split("/")
    if not any(map(backend_words, parts)):
        return frozenset()
    in_package = is_in_package(project, path)
    return frozenset().union(*(_machines(part, in_package) for part in parts))


@memoized(NOTHING)
def of_file(module: "Module") -> Proof:
    if machines := machines_of_path(module.project, module.source.path):
        return _own(machines)
    wraps_kernels = any(word in module.source.text and word in module.outline.masked for word in _COMPILES_CUDA)
    return Proof(CUDA, chosen=True) if wraps_kernels and module.is_in_package else NOTHING


@memoized(NOTHING)
def of_definition(module: "Module", node: cst.FunctionDef | cst.ClassDef) -> Proof:
    name = node.name.value
    if type(node) is cst.ClassDef:
        names = [name, *(last_name(base.value) for base in node.bases)]
        return _own(frozenset().union(*(_machines(each, "cuda" not in words(each)) for each in names)))
    if not (named := backend_words(name)):
        return NOTHING
    sibling = re.sub("|".join(named), f"(?:{_COUNTERPARTS}|cuda)", re.escape(name), flags=re.I)
    # `forward_cuda` beside `forward_native` is one of a set of implementations; `has_cuda_capability` is a question.
    parts = words(name)
    is_variant = not named.keys().isdisjoint((parts[0], parts[-1])) and parts[0] not in ("is", "has", "to")
    has_sibling = is_variant and any(
        match[1] != name for match in re.finditer(rf"def ({sibling})\b", module.outline.masked)
    )
    # `npu_rms_norm` is for that vendor; only CUDA is named in passing.
    return _own(_machines(name, accept_plain=has_sibling or "cuda" not in named))
