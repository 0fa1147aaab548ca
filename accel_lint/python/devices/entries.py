"""Where a target is led into code that was written for CUDA, or is turned away for good."""

from collections.abc import Iterator
from typing import Any, cast

import libcst as cst

from accel_lint.core.targets import release
from accel_lint.facts.conventions import backend_words
from accel_lint.facts.machines import CPU, CUDA
from accel_lint.facts.tables import table
from accel_lint.project.packages import locate
from accel_lint.python.devices.gating.gates import Gate, refusal_at
from accel_lint.python.devices.gating.obstacles import obstacle_in_body
from accel_lint.python.devices.kernels import Kernel, is_extension, kernel_entered, loaded_extensions
from accel_lint.python.devices.sites import sites_in
from accel_lint.python.devices.vendor_imports import ImportStatement, is_required
from accel_lint.python.devices.verdict import decide
from accel_lint.python.guards.backend_scope import is_backend_file
from accel_lint.python.guards.branches import IMPORT_ERRORS, handler_for, tests_around
from accel_lint.python.guards.context import declared_for, reach_in_file
from accel_lint.python.guards.reachability import Evidence
from accel_lint.python.guards.vendors import KERNEL_PACKAGES, vendor_packages
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import classes, functions
from accel_lint.python.semantic.exposure import has_tests
from accel_lint.python.semantic.names import CUDA_WORD, callee, imported_path
from accel_lint.python.semantic.values import library_given
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, has_stars, is_constant, last_name, receiver, root_name

_LAUNCH = r"\]\s*\("
ENTRY_TRIGGERS = (r"(?i:cuda|nccl)", _LAUNCH, r"cpp_extension", r"ops\s*\.")
_PICKING_PACKAGES = frozenset(each.partition(".")[0] for each in table("libraries")["picks-cuda"])
_ASKS_FOR_ANY = ("available", "device_count", r"""cpu["']""")
_PLAIN_ENTRIES = (r"_cuda\b", r"cpp_extension", r"_C\b(?<!\w_C)(?<!torch\._C)")


def imported_entries(module: Module) -> Iterator[int]:
    """Where the names are used that the file has from an extension, a vendor's package or a backend's own code."""
    packages = vendor_packages(module.settings).keys() | KERNEL_PACKAGES | _PICKING_PACKAGES
    yield from (at for each in loaded_extensions(module) for at in module.outline.word_offsets(each))
    own = (each.rpartition(".")[2] for each in module.index.definitions if backend_words(each, True))
    yield from (at for each in own for at in module.outline.word_offsets(each))
    for each in module.index.imports:
        is_vendors = each.path.partition(".")[0] in packages
        if each.bound != "*" and (is_vendors or backend_words(each.path, True) or is_extension(module, each.path)):
            yield from module.outline.word_offsets(each.bound)


def entry_at(module: Module, node: cst.Call | ImportStatement) -> Kernel | None:
    kernel = _called(module, node) if isinstance(node, cst.Call) else _imported(module, node)
    # A branch that NVIDIA cannot take either is for those who ask for that vendor.
    return None if kernel and kernel.works_on.isdisjoint(CUDA) and any(tests_around(module, node)) else kernel


def _imported(module: Module, statement: ImportStatement) -> Kernel | None:
    """An import that fails without a package or an extension. The hook has those of a package at the top level."""
    if handler_for(module, statement, IMPORT_ERRORS) or isinstance(statement.names, cst.ImportStar):
        return None
    for name in (imported_path(module, alias) for alias in statement.names):
        package = name.partition(".")[0]
        if package in vendor_packages(module.settings):
            is_lazy = scopes.function_of(module, statement) and not is_required(module.project, package)
            is_missing = is_lazy and not locate(module.project, module.source.path, package)
            return Kernel(f"`{package}`", vendor_packages(module.settings)[package]) if is_missing else None
        if is_extension(module, name):
            return Kernel("a CUDA extension", CUDA)
    return None


def _called(module: Module, call: cst.Call) -> Kernel | None:
    if kernel := kernel_entered(module, call):
        name = root_name(call.func)
        imports = (module.tree.parent(each.node) for each in (scopes.reaching(module, name) if name else ()))
        return (
            None if any(isinstance(each, ImportStatement) and _imported(module, each) for each in imports) else kernel
        )
    is_told = is_constant(argument(call, None, "cuda", "use_cuda"), "True")
    picking = {} if is_told else _picking_entry(module, call)
    if picking is not None and (package := library_given(module, call)):
        kernel = Kernel(f"the CUDA code of `{package}`", CUDA | CPU if "or-cpu" in picking else CUDA)
        return kernel._replace(remedy="pass it a `device`") if "device" in picking.get("unless", ()) else kernel
    run: list[tuple[Module, calls.Callee]] = [*functions(module, call), *classes(module, call.func)]
    for other, definition in run:
        if _is_cudas_own(other, definition) and not _is_entered_already(module, call):
            is_tied = obstacle_in_body(other, definition) or _fails_without_cuda(other, definition.body)
            return Kernel("code that is written for CUDA", CUDA) if is_tied else None
    return None


def _is_cudas_own(module: Module, definition: calls.Callee) -> bool:
    own = declared_for(module, definition)
    return Evidence.OWN in own.known and own.within(CUDA)


def _is_entered_already(module: Module, call: cst.Call) -> bool:
    """An object of CUDA's own class is entered where it is made, and not again by each of its methods."""
    made = flow.sources(module, holder) if (holder := receiver(call)) else ()
    return any(_is_cudas_own(*kind) for each in made if type(each) is cst.Call for kind in classes(module, each.func))


def _picking_entry(module: Module, call: cst.Call) -> dict[str, Any] | None:
    """The row for a library's function, if it picks the device itself."""
    name = callee(module, call)
    known = table("libraries")["picks-cuda"].items() if "()" not in name else ()
    entry = next((each for start, each in known if name.startswith(start)), None)
    if entry is None:
        return None
    if "unless" in entry and (has_stars(call) or argument(call, entry.get("position"), *entry["unless"])):
        return None
    from accel_lint.project.declared import newest_of  # `packaging` is slow to import

    package = name.partition(".")[0]
    if "before" in entry and newest_of(module.project, module.source.path, package) >= release(entry["before"]):
        return None
    return cast(dict[str, Any], entry)


def is_in_optional_class(module: Module, call: cst.Call) -> bool:
    """Whether a call's package may be missing, and its class is only ever one of several to choose from."""
    name, holder = root_name(call.func), module.tree.enclosing(call, cst.ClassDef)
    imports = [each.node for each in scopes.reaching(module, name)] if name and holder else []
    if not holder or not any(type(each) is cst.ImportAlias and _is_tolerated(module, each) for each in imports):
        return False
    chosen = (_has_alternative(other, use) for other, use, _ in calls.uses(module, holder))
    return next(chosen, False) and all(chosen)


def _is_tolerated(module: Module, alias: cst.ImportAlias) -> bool:
    return bool(handler_for(module, alias, IMPORT_ERRORS)) or any(tests_around(module, alias))


def _has_alternative(module: Module, use: cst.BaseExpression) -> bool:
    """In a table or a choice with another of the project's classes. To ask `isinstance` makes none."""
    if (passed := flow.passed_to(module, use)) and last_name(passed[0]) == "isinstance":
        return True
    choice = module.tree.enclosing(use, cst.Dict, cst.IfExp, cst.If)
    named: list[cst.Name] = module.tree.descendants(choice, cst.Name) if choice else []
    branch = next((child for child, parent in module.tree.lineage(use) if parent is choice), use)
    return any(not module.tree.contains(branch, each) and classes(module, each) for each in named)


def _fails_without_cuda(module: Module, body: cst.CSTNode) -> bool:
    return any(not reach_in_file(module, site.node).turns for site in sites_in(module, [body]))


def has_dead_end(module: Module) -> bool:
    """Every file is asked this, so it looks only at the plainest signs, and not at who calls them."""
    settings, targets = module.settings, set(module.settings.target)
    if is_backend_file(module):
        return False
    if settings.port:
        is_passed_over = "cpu" in targets and not settings.asks_for_cpu and not has_tests(module)
        return is_passed_over and any(each.keeps_out == CPU for each in _refusals(module, *_ASKS_FOR_ANY))
    for gate in _refusals(module, CUDA_WORD):
        if (targets - CPU) & gate.keeps_out & decide(reach_in_file(module, gate.holder), CUDA).fails_on:
            return True
    triggers = (*_PLAIN_ENTRIES, *[_LAUNCH] * bool(module.import_offsets(["triton"])))
    offsets = module.offsets_of_fixed(triggers)
    near: list[cst.Call | ImportStatement] = (
        module.tree.nodes_near(offsets, (cst.Call, cst.Import, cst.ImportFrom)) if offsets else []
    )
    for node in near:
        kernel = kernel_entered(module, node) if isinstance(node, cst.Call) else _imported(module, node)
        if kernel and targets & decide(reach_in_file(module, node), kernel.works_on).fails_on:
            return True
    return False


def _refusals(module: Module, *triggers: str) -> Iterator[Gate]:
    offsets = module.offsets_of_fixed(triggers)
    near: list[cst.If | cst.Assert] = module.tree.nodes_near(offsets, (cst.If, cst.Assert)) if offsets else []
    return filter(None, (refusal_at(module, each) for each in near))
