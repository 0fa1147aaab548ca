"""Where `float8_e4m3fn` is chosen for a kernel to compute in. Every GPU can store it and convert it."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.project import graph
from accel_lint.project.index import index_of
from accel_lint.project.packages import locate
from accel_lint.project.view import Project
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import flow, scopes, values
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name
from accel_lint.python.tensors.host import is_host_test
from accel_lint.python.tensors.uses import operation_on
from accel_lint.python.usage.unused import is_never_run

_WIDENING = frozenset({"float", "half", "bfloat16", "double"})


def is_float8_of_nvidia(module: Module, node: cst.Attribute) -> bool:
    is_listed = isinstance(module.tree.parent(node), cst.ComparisonTarget | cst.Element | cst.DictElement)
    if qualified(module, node) != "torch.float8_e4m3fn" or is_listed or _is_block_scaled(module, node):
        return False
    if any("fnuz" in each.value for each in module.select(cst.Name, "fnuz")):
        return False
    if is_host_test(module, scopes.function_of(module, node)) or _is_widened_at_once(module, node):
        return False
    may_compute = _goes_to_library(module, node) or module.project.memo(_is_near_kernel, module.source.path)
    return may_compute and not is_never_run(module, node)


def _is_block_scaled(module: Module, node: cst.Attribute) -> bool:
    """The MX formats and NVFP4 are defined on `float8_e4m3fn`, so there is nothing to choose."""
    function, passed = module.tree.enclosing(node, cst.FunctionDef), flow.passed_to(module, node)
    tests = (each.test for each, truth in tests_around(module, node) if truth)
    tested = (name for each in tests for name in flow.public_names(module, each))
    return says("block-scaled", function.name.value if function else "", last_name(passed and passed[0]), *tested)


def _is_widened_at_once(module: Module, node: cst.Attribute) -> bool:
    """As where rounding is simulated, or stored weights are unpacked."""
    passed = flow.passed_to(module, node)
    if not passed or last_name(passed[0]) not in ("to", "view", "type"):
        return False
    found = flow.forward(module, passed[0])
    after = [operation_on(module, each) for each in found.uses]
    return bool(after) and all(map(_is_widening, after)) and not found.escapes


def _is_widening(operation: cst.BaseExpression | None) -> bool:
    if type(operation) is not cst.Call or last_name(operation) != "to":
        return last_name(operation) in _WIDENING
    return any(last_name(each.value) in ("dtype", "float32", "float16", *_WIDENING) for each in operation.args)


def _goes_to_library(module: Module, node: cst.Attribute) -> bool:
    passed = filter(None, (flow.passed_to(module, each) for each in flow.forward(module, node).uses))
    return any(values.library_given(module, call) for call, _ in passed)


def _is_near_kernel(project: Project, path: str) -> bool:
    """In the file, in one that imports it, or in what either imports."""
    words = (each for each in index_of(project, path, "def").definitions if "." not in each)
    takers = {each.path for word in words for each in graph.users(project, path, word)}
    users = [path, *sorted(takers.union(importer for importer, _ in graph.importers(project, path)))]
    imports = ((user, each.path) for user in users for each in index_of(project, user).imports)
    used = {found[0] for user, name in imports if (found := locate(project, user, name))}
    return any(project.memo(_runs_kernel, each) for each in (*users, *sorted(used)))


def _runs_kernel(project: Project, path: str) -> bool:
    imported = [each.path.split(".") for each in index_of(project, path).imports]
    packages = {"triton", *vendor_packages(project.settings)}
    if any(parts[0] in packages or "_C" in parts or "cpp_extension" in parts for parts in imported):
        return True
    calls = (name for word in ("scaled_", "ops") for name in index_of(project, path, word).calls)
    return any(("scaled_" in name and "_mm" in name) or name.startswith("torch.ops.") for name in calls)
