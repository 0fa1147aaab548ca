"""Whether a project that has never asked for MPS has modules that cannot run there."""

import libcst as cst

from accel_lint.facts import operators
from accel_lint.project import graph
from accel_lint.project.packages import is_test_path
from accel_lint.project.view import Project
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name
from accel_lint.python.tensors.float64 import calls_at, machines_lacking, wide_tensors
from accel_lint.python.tensors.host import is_on_host

_SPARSE = "to_sparse"
_WORDS = ("float64", "double", "complex128", _SPARSE)


def has_modules_beyond_mps(module: Module) -> bool:
    """A model that comes from a file or a registry may be any of the project's, so all of them count."""
    return module.project.memo(_survey, type(module))


def _survey(project: Project, kind: type[Module]) -> bool:
    if any(graph.is_called(project, f"torch.{each}.is_available") for each in ("backends.mps", "mps")):
        return False
    paths = sorted({path for word in _WORDS for path in project.files_with(word, "forward")})
    modules = kind.surveyed(project, (each for each in paths if not is_test_path(project, each)))
    named = ((each, node) for each in modules for node in each.select(cst.Attribute, *_WORDS))
    return any(last_name(node) in _WORDS and _fails_on_mps(each, node) for each, node in named)


def _fails_on_mps(module: Module, named: cst.Attribute) -> bool:
    holder, function = module.tree.enclosing(named, cst.ClassDef), scopes.function_of(module, named)
    if holder is None or "forward" not in module.tree.defined_names(holder.body):
        return False
    if last_name(named) == _SPARSE:
        call = flow.call_of(module, named)
        is_lacking = "mps" in operators.lacking(f"Tensor.{_SPARSE}", "raises", module.min_torch)
        return is_lacking and call is not None and "mps" in machines_lacking(module, call)
    if type(function) is cst.FunctionDef and function.name.value == "__init__":  # only what it registers is moved
        return any("mps" in each.machines for each in wide_tensors(module, named))
    calls = calls_at(module, named)
    return any("mps" in machines_lacking(module, each) and not is_on_host(module, each) for each in calls)
