"""The environment variables that send missing operators to the CPU. Torch reads them once, as it is imported."""

import os
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.project import graph
from accel_lint.project.index import Import, index_of
from accel_lint.project.packages import locate, packages_above
from accel_lint.project.view import Project
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.exposure import is_script
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, string

FALLBACK_SWITCHES = {"PYTORCH_ENABLE_MPS_FALLBACK": "mps", "PYTORCH_ENABLE_XPU_FALLBACK": "xpu"}
_STARTS_PROCESS = r"subprocess\b|multiprocessing\b|exec[lv]|spawn\b|system\b|popen\b"
_STARTERS = (
    "subprocess.",
    "multiprocessing.",
    "torch.multiprocessing.",
    "os.exec",
    "os.spawn",
    "os.system",
    "os.popen",
)


def switch_set_by(module: Module, name: cst.SimpleString) -> cst.CSTNode | None:
    """The assignment or call by which this process turns on the variable that a string names."""
    if string(name) not in FALLBACK_SWITCHES:
        return None
    parent, passed = module.tree.parent(name), flow.passed_to(module, name)
    setter: cst.CSTNode | None = None
    value = None
    if type(parent) is cst.Index and (item := module.tree.enclosing(name, cst.Subscript)):
        if qualified(module, item.value) == "os.environ" and (binding := scopes.binding_at(module, item)):
            setter, value = binding.node, binding.value
    elif passed and callee(module, passed[0]) in ("os.environ.setdefault", "os.putenv"):
        setter, value = passed[0], argument(passed[0], 1)
    elif type(parent) is cst.DictElement and (update := module.tree.enclosing(name, cst.Call)):
        setter, value = (update, parent.value) if callee(module, update) == "os.environ.update" else (None, None)
    return None if string(value) in ("0", "") else setter


def machines_with_fallback(module: Module) -> frozenset[str]:
    """Those for which the project sets the variable anywhere. Whether that is in time is another rule's question."""
    return module.project.memo(_switched_on, type(module))


def _switched_on(project: Project, kind: type[Module]) -> frozenset[str]:
    found = set()
    for variable, machine in FALLBACK_SWITCHES.items():
        for module in filter(None, (kind.consulted(project, path) for path in project.files_with(variable))):
            names = (each for each in module.select(cst.SimpleString, variable) if string(each) == variable)
            if any(switch_set_by(module, each) for each in names):
                found.add(machine)
    return frozenset(found)


def imports_of_torch(module: Module) -> list[Import]:
    """Those at the top level that load torch, by themselves or in turn."""
    return [*_loading_torch(module.project, module.source.path)]


def puts_off_torch(module: Module) -> bool:
    """Whether a file loads without torch, and either imports it in a function or may be installed without it."""
    from accel_lint.project.declared import is_only_an_extra  # `packaging` is slow to import

    project, own = module.project, module.source.path
    loaded = (own, *(os.path.join(each, "__init__.py") for each in packages_above(project, own)))
    is_put_off = any(_loading_torch(project, own, is_deferred=True)) or project.memo(is_only_an_extra, "torch")
    return is_put_off and not any(each for path in loaded for each in _loading_torch(project, path))


def _loading_torch(project: Project, path: str, is_deferred: bool = False) -> Iterator[Import]:
    known = {"torch", *table("libraries")["imports-torch"]}
    for each in index_of(project, path).imports:
        if each.is_deferred == is_deferred:
            located = locate(project, path, each.path)
            packages = graph.loaded_with(project, located[0], path).packages if located else [each.path.split(".")[0]]
            yield from [each] * (not known.isdisjoint(packages))


def is_after_torch(module: Module, setter: cst.CSTNode) -> bool:
    """Whether torch is always loaded by then, and no process is started that would inherit the variable."""
    row, function = module.source.row_in_text(module.span(setter).start), scopes.function_of(module, setter)
    calls = flow.calls_to(module, function) if type(function) is cst.FunctionDef else []
    rows = [
        module.source.row_in_text(module.span(each).start) for each in calls if not scopes.function_of(module, each)
    ]
    runs_at = min(rows, default=None) if function else row
    is_late = any(runs_at is None or each.row < runs_at for each in imports_of_torch(module))
    if not is_late and function:
        inner = module.tree.descendants(function.body, cst.Import)
        earlier = (each for each in inner if module.span(each) < module.span(setter))
        is_late = any(last_name(alias.name) == "torch" for each in earlier for alias in each.names)
    return (is_late or is_imported_after_torch(module)) and not _starts_process(module, setter)


def is_imported_after_torch(module: Module) -> bool:
    """Whether the module's package, or every module that imports it, has loaded torch before."""
    project, path = module.project, module.source.path
    importers = [] if is_script(module) else list(graph.importers(project, path))
    late = {
        importer
        for importer, found in importers
        if any(each.row < found.row for each in _loading_torch(project, importer) if each.path != found.path)
    }
    packages = {os.path.join(folder, "__init__.py") for folder in packages_above(project, path)}
    return bool(late) and (late == {importer for importer, _ in importers} or not late.isdisjoint(packages))


def _starts_process(module: Module, setter: cst.CSTNode) -> bool:
    calls = module.select(cst.Call, _STARTS_PROCESS, scope=scopes.function_of(module, setter))
    return any(callee(module, each).startswith(_STARTERS) for each in calls if module.span(each) > module.span(setter))
