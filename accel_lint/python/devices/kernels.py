"""Calls that enter code which only some backends can run: a launch, an extension, or a vendor's package."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import machines_named_in, says
from accel_lint.facts.machines import CUDA, NVIDIA
from accel_lint.facts.tables import table
from accel_lint.project.packages import locate
from accel_lint.project.setup_script import setup_script_at
from accel_lint.project.view import Project
from accel_lint.python.guards.vendors import kernels_of, vendor_packages
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.definitions import definitions, exported, functions_run_by
from accel_lint.python.semantic.names import callee, imported_path, qualified
from accel_lint.python.semantic.scopes import Binding, bindings_in, is_local, reaching
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, keyword, last_name, receiver, string

_BUILT_AT_RUN_TIME = "torch.utils.cpp_extension.load"
_LOADERS = (_BUILT_AT_RUN_TIME, "importlib.")
_OPERATORS_OF_TORCH = re.compile(r"torch\.ops\.(?:aten|prim|quantized|torchvision|torchaudio|profiler|_?c10d)")
_COMPILED = re.compile(r"_C|_ext|\w*_kernels?|_custom_ops")
_CUDA_LIBRARY = "language.extra.cuda"


class Kernel(NamedTuple):
    what: str
    works_on: frozenset[str]
    remedy: str = "give other backends a branch in plain torch"


def is_launch(module: Module, call: cst.Call) -> bool:
    """As `kernel[grid](...)`, and not a look-up in a table of functions."""
    if type(call.func) is not cst.Subscript:
        return False
    found = [each.binding for each in definitions(module, call.func.value)]
    if any(type(each.node) is cst.FunctionDef for each in found):
        return True
    said = [*flow.public_names(module, call.func), *(last_name(each.value) for each in found)]
    return says("kernel", *said) or says("launch-grid", *said) or bool(module.import_offsets(["triton"]))


@memoized()
def kernel_entered(module: Module, call: cst.Call) -> Kernel | None:
    if type(call.func) is cst.Subscript:
        return _launched(module, call.func.value)
    name = callee(module, call)
    package = name.partition(".")[0]
    if package in vendor_packages(module.settings) and not locate(module.project, module.source.path, package):
        is_entry = package != "triton" and "()" not in name and "available" not in name
        return Kernel(f"`{package}`", vendor_packages(module.settings)[package]) if is_entry else None
    if (machines := kernels_of(name)) and not locate(module.project, module.source.path, package):
        return Kernel(f"a kernel of `{package}`", machines) if "()" not in name else None
    if name.startswith(_BUILT_AT_RUN_TIME):
        return Kernel("a CUDA extension", CUDA) if _builds_for_cuda(module, call) else None
    if name.startswith("torch.ops.") and not _OPERATORS_OF_TORCH.match(name) and name.count(".") > 2:
        return Kernel("a CUDA extension", CUDA) if "()" not in name and module.project.files(".cu") else None
    if type(holder := receiver(call)) is cst.Name and holder.value in loaded_extensions(module):
        return None if is_local(module, holder) else Kernel("a CUDA extension", CUDA)
    is_compiled = package != "torch" and "()" not in name and "." in name and is_extension(module, name)
    is_imported = is_compiled and all(
        type(each.binding.node) is cst.ImportAlias for each in definitions(module, call.func)
    )
    return Kernel("a CUDA extension", CUDA) if is_imported else None


@memoized(())
def loaded_extensions(module: Module) -> list[str]:
    """The globals that hold a compiled module which a helper has imported by its name, as mmcv's `load_ext` does.

    So does one that is built under a test, and is None for the rest.
    """
    names = (each for each in module.select(cst.SimpleString, r"""_(?:ext|C)["']""") if string(each) in ("_ext", "_C"))
    found = []
    for call in (passed[0] for each in names if (passed := flow.passed_to(module, each))):
        kept = module.tree.parent(call)
        if type(kept) is cst.Assign and type(target := kept.targets[0].target) is cst.Name:
            said = [name for other, each in functions_run_by(module, call) for name in flow.public_names(other, each)]
            found += [target.value] * ("import_module" in said or last_name(call) == "load_ext")
    for call in module.select(cst.Call, r"load(?:_inline)?\b") if module.mentions("cpp_extension") else ():
        kept = module.tree.parent(call)
        if type(kept) is cst.Assign and type(target := kept.targets[0].target) is cst.Name:
            values = (each.value for each in bindings_in(module, module.tree.root, target.value))
            if any(is_constant(each, "None") for each in values) and _builds_for_cuda(module, call):
                found.append(target.value)
    return found


def _builds_for_cuda(module: Module, call: cst.Call) -> bool:
    name = callee(module, call)
    if not name.startswith(_BUILT_AT_RUN_TIME) or "()" in name:
        return False
    return bool(keyword(call, "cuda_sources")) or any(each.endswith(".cu") for each in flow.public_names(module, call))


def is_of_built_extension(module: Module, call: cst.Call) -> bool:
    """Whether a call is on a module that may be compiled as the program runs, as when its import has failed."""
    holder = receiver(call) if module.mentions("cpp_extension") else None
    values = (each.value for each in reaching(module, holder)) if type(holder) is cst.Name else ()
    loads = (each for each in values if type(each) is cst.Call and callee(module, each).startswith(_BUILT_AT_RUN_TIME))
    return any(kernel_entered(module, each) for each in loads)


def calls_native_code(module: Module, call: cst.Call) -> bool:
    """Into an extension, even one that a helper imports by name, or a vendor's package. Triton has other backends."""
    holder = receiver(call)
    is_loaded = type(holder) is cst.Name and _COMPILED.fullmatch(holder.value) and not is_local(module, holder)
    if is_loaded and holder and not qualified(module, holder) and not functions_run_by(module, call):
        return all(type(each) is not cst.Param for each in flow.sources(module, holder))
    kernel = kernel_entered(module, call)
    return kernel is not None and kernel.works_on <= (NVIDIA if type(call.func) is cst.Subscript else CUDA)


def leads_to_cuda_only_triton(module: Module, function: cst.CSTNode) -> bool:
    """Whether a function comes to use a Triton kernel of its file that calls CUDA's own device library."""
    found = module.select(cst.Attribute, r"extra\s*\.\s*cuda\b")
    pending: list[cst.CSTNode] = [each for each in found if (qualified(module, each) or "").endswith(_CUDA_LIBRARY)]
    seen = set[cst.CSTNode]()
    while pending and function not in seen:
        for _, parent in module.tree.lineage(pending.pop()):
            if isinstance(parent, cst.FunctionDef | cst.ClassDef) and parent not in seen:
                seen.add(parent)
                pending += flow.references(module, parent)
    return function in seen


def _launched(module: Module, kernel: cst.BaseExpression) -> Kernel | None:
    for other, (_, node, _) in definitions(module, kernel):
        for name in (qualified(other, each.decorator) or "" for each in getattr(node, "decorators", ())):
            if name.startswith("triton."):
                return Kernel("a Triton kernel", vendor_packages(module.settings)["triton"])
            if name.startswith("numba.cuda."):
                return Kernel("a Numba CUDA kernel", NVIDIA)
    return None


def is_extension(module: Module, name: str) -> bool:
    """Whether a dotted name leads into compiled CUDA code, which has no Python file."""
    located = locate(module.project, module.source.path, name)
    if located and os.path.basename(located[0]) != "__init__.py":
        return False
    first = (located[1] or ("",))[0] if located else name.lstrip(".").partition(".")[0]
    if not (CUDA & machines_named_in(first) and first.lower() != "cuda"):
        is_named = bool(located and _COMPILED.fullmatch(first)) or first in module.project.memo(_built_modules)
        if not is_named or not module.project.files(".cu"):
            return False
    package = module.open(located[0]) if located else None
    return not package or not any(_is_written_in_python(*each) for each in exported(package, first))


def _is_written_in_python(module: Module, binding: Binding) -> bool:
    """As `require_cuda`, which a package defines or passes on. A stand-in for a missing extension is not."""
    if type(binding.node) is cst.ImportAlias:
        located = locate(module.project, module.source.path, imported_path(module, binding.node))
        return bool(located and not located[1])
    is_loaded = type(binding.value) is cst.Call and callee(module, binding.value).startswith(_LOADERS)
    return not is_loaded and not module.tree.enclosing(binding.node, cst.ExceptHandler)


def _built_modules(project: Project) -> frozenset[str]:
    """At least the last parts of the names that the project's `setup.py` files give their CUDA extensions."""
    scripts = (project.memo(setup_script_at, path) for path in project.files(os.sep + "setup.py"))
    return frozenset(name.rpartition(".")[2] for script in scripts for name in script.cuda_extensions)


def kernels_named(module: Module, region: list[cst.CSTNode]) -> Iterator[tuple[str, cst.CSTNode]]:
    """The strings that ask a library for a kernel of CUDA's."""
    for node in (each for root in region for each in module.tree.descendants(root, cst.SimpleString)):
        if re.search(table("libraries")["cuda-kernels"], text := string(node) or ""):
            yield text, node
