"""Files, classes and methods that are a backend's own, such as `platforms/cuda.py` or `forward_cuda`."""

import os
from functools import partial

import libcst as cst

from accel_lint.core import globs
from accel_lint.facts.conventions import backend_words, owners, variants, words
from accel_lint.facts.machines import CUDA, NVIDIA, machines_called
from accel_lint.project.packages import is_in_package
from accel_lint.project.view import Project
from accel_lint.python.guards.reachability import ANYWHERE, Evidence, Reach, named
from accel_lint.python.semantic.exposure import is_of_library
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name

_COMPILES_CUDA = r"cuda_(?:sources|files|cflags)\s*=(?!=)"


def _own(machines: frozenset[str]) -> Reach:
    """A CUDA backend's own code may also rely on what only NVIDIA has."""
    if machines == CUDA:
        return named(NVIDIA, Evidence.OWN, Evidence.NVIDIA_ASSUMED)
    return named(machines, Evidence.OWN) if machines else ANYWHERE


def machines_of_path(project: Project, path: str) -> frozenset[str]:
    """The machines whose own file this is; empty for an ordinary file."""
    for backend, patterns in project.settings.backend_paths.items():
        if project.settings.matches(patterns, path):
            return machines_called(backend)
    found, relative = frozenset[str](), os.path.splitext(globs.relative(path, project.root))[0]
    folder = project.root
    for part in relative.split("/"):
        if backend_words(part, True):
            has_variant = partial(_has_variant, project, folder, part)
            found |= owners(part, relative, not is_in_package(project, path), has_variant)
        folder = os.path.join(folder, part)
    return found


def _has_variant(project: Project, folder: str, name: str) -> bool:
    stems = (os.path.join(folder, each) for each in sorted(variants(name)) if not each[0].isupper())
    return any(project.is_file(f"{stem}.py") or project.is_file(os.path.join(stem, "__init__.py")) for stem in stems)


@memoized(ANYWHERE)
def of_file(module: Module) -> Reach:
    if machines := machines_of_path(module.project, module.source.path):
        return _own(machines)
    compiles = [*filter(module.outline.is_in_brackets, module.offsets_of_fixed([_COMPILES_CUDA]))]
    # One that compiles as it loads stops whoever imports it, and a port has to say so.
    calls: list[cst.Call] = module.tree.nodes_near(compiles, (cst.Call,)) if compiles and module.settings.port else []
    if calls and all(module.tree.enclosing(each, cst.FunctionDef) is None for each in calls):
        return ANYWHERE
    return named(CUDA, Evidence.OWN) if compiles and module.is_in_package else ANYWHERE


def is_backend_file(module: Module) -> bool:
    return of_file(module) is not ANYWHERE


def is_only_mover(module: Module, function: cst.CSTNode) -> bool:
    """A `cuda` function with no `to` beside it. It keeps its name, and comes to move to any accelerator.

    Outside a port that is only a plain function of an application's. Others promise what torch's `cuda` does.
    """
    if type(function) is not cst.FunctionDef or function.name.value != "cuda":
        return False
    is_method = module.tree.parent(function) is not module.tree.root
    if not module.settings.port and (is_method or is_of_library(module.project, module.source.path)):
        return False
    return "to" not in module.tree.defined_names(module.tree.parent(function) or function)


@memoized(ANYWHERE)
def of_definition(module: Module, node: cst.FunctionDef | cst.ClassDef) -> Reach:
    if is_only_mover(module, node):
        return ANYWHERE
    block, path = module.tree.parent(node) or node, globs.relative(module.source.path, module.project.root)

    def machines_of(name: str) -> frozenset[str]:
        # `npu_rms_norm` is for that vendor; only CUDA is named in passing.
        return owners(
            name, path, "cuda" in words(name), lambda: bool(variants(name) & module.tree.defined_names(block))
        )

    # A class that mixes in one backend's part serves the others too.
    bases = [last_name(base.value) for base in getattr(node, "bases", ())[:1] if "Mixin" not in last_name(base.value)]
    return _own(frozenset().union(*map(machines_of, [node.name.value, *bases])))
