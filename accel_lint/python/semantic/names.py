"""Qualified names: what an expression is called once imports and aliases are undone."""

import re

import libcst as cst

from accel_lint.core.lexing import join
from accel_lint.facts.conventions import says
from accel_lint.facts.tables import table
from accel_lint.project.graph import star_sources
from accel_lint.python.semantic.scopes import Binding, bindings_in, reaching
from accel_lint.python.syntax.memo import memoized, remembered
from accel_lint.python.syntax.module import STAR_IMPORT_TEXT, Module
from accel_lint.python.syntax.nodes import argument, dotted, is_constant, last_name, string

ACCELERATOR = "get_accelerator()"
"""DeepSpeed's accelerator, wherever it is imported from."""
DEVICE_MODULE = r"(?:[\w.]*[._])?accel"
"""A pattern for the qualified name of the module that fixes write, whichever package or prefix it has."""
VENDORS_MODULE = rf"(?:torch\.get_device_module|{DEVICE_MODULE}\.module)\(\)"
"""And for that of whichever vendor's module is there."""
_DEVICE_WORD = re.compile(r"\b(?:cuda|[xnh]pu|mps|mlu|musa|mtia|sdaa|supa|accelerator|_cuda_\w+|emit_nvtx)\b")
CUDA_WORD = r"cuda\b(?<!\wcuda)"
CUDA_BINDING_WORDS = (r"_cuda_(?<!\w_cuda_)", r"emit_nvtx\b")
"""What torch has for CUDA outside `torch.cuda`."""
ACCELERATOR_WORD = r"accelerator\b(?<![a-z_]accelerator)(?<!self\.accelerator)(?<!speed\.accelerator)"
OTHER_VENDOR_WORDS = (r"pu\b(?<=\W[xnh]pu)", r"mps\b(?<!\wmps)", r"torch\s*\.\s*(?:mlu|musa|sdaa|supa|mtia)\b")
_ALSO_IN_TORCH = re.compile(
    r"torch\.cuda\.(?:\w+\.)*(?:autocast|GradScaler|Event|Stream|device|\w+(?:Tensor|Error)|\w*seed|[gs]et_rng_state)"
)


def imported_module(statement: cst.ImportFrom) -> str:
    return "." * len(statement.relative) + (dotted(statement.module) or "")


def imported_path(module: Module, alias: cst.ImportAlias) -> str:
    """All that an import names: `a.b.c` for `import a.b.c` and for `from a.b import c`."""
    statement = module.tree.parent(alias)
    name = dotted(alias.name) or ""
    return join(imported_module(statement), name) if type(statement) is cst.ImportFrom else name


def imported_name(module: Module, alias: cst.ImportAlias) -> str:
    """The qualified name of what an import binds. Relative imports keep their dots."""
    path = imported_path(module, alias)
    if type(module.tree.parent(alias)) is cst.Import:
        return path if alias.asname else path.partition(".")[0]
    last = path.rpartition(".")[2]
    return last if last in ("torch", "get_accelerator") else path


@remembered
def star_imports(module: Module) -> list[str]:
    found = module.index.imports if STAR_IMPORT_TEXT.search(module.outline.masked) else ()
    return [each.path.removesuffix(".*") for each in found if each.bound == "*"]


def _of_binding(module: Module, binding: Binding) -> str | None:
    if type(binding.node) is cst.ImportAlias:
        return imported_name(module, binding.node)
    return qualified(module, binding.value) if binding.value else None


def _is_stand_in(binding: Binding) -> bool:
    """An object that lets a module load without a package. Code that uses it still needs the package."""
    made = binding.value.value if type(binding.value) is cst.Attribute else binding.value
    return type(made) is cst.Call and says("stand-in", last_name(made))


@memoized()
def _borrowed(module: Module, word: str) -> str | None:
    """What a name from `import *` stands for, if every module that it may come from imports the same."""
    project, meanings = module.project, set[str | None]()
    having = set(project.files_with(word))
    for other in filter(
        None, map(module.open, filter(having.__contains__, project.memo(star_sources, module.source.path)))
    ):
        is_listed = bool(bindings_in(other, other.tree.root, "__all__"))
        for each in bindings_in(other, other.tree.root, word):
            meanings.add(
                imported_name(other, each.node) if type(each.node) is cst.ImportAlias and not is_listed else None
            )
    return meanings.pop() if len(meanings) == 1 else None


def _of_name(module: Module, name: cst.Name) -> str | None:
    bindings = reaching(module, name)
    if not bindings:
        stars = star_imports(module)
        if name.value in module.borrowed_names and (borrowed := _borrowed(module, name.value)):
            is_hidden = stars[-1] == "torch" and _ALSO_IN_TORCH.fullmatch(borrowed)
            return name.value if is_hidden else borrowed
        if "torch.cuda" in stars and name.value in table("cuda_api"):
            return f"torch.cuda.{name.value}"
        if "torch.cuda.amp" in stars and f"amp.{name.value}" in table("cuda_api"):
            return f"torch.cuda.amp.{name.value}"
        return "torch.cuda" if "torch" in stars and name.value == "cuda" else name.value
    if any(type(binding.node) is cst.ImportAlias for binding in bindings):
        # `except ImportError: torch = None` does not make it another name.
        bindings = [binding for binding in bindings if not is_constant(binding.value, "None")]
    if module.settings.port and len(bindings) > 1:  # a port's torch is new enough to need no stand-in
        tried = [each for each in bindings if not module.tree.enclosing(each.node, cst.ExceptHandler)]
        is_of_torch = tried and all((_of_binding(module, each) or "").startswith("torch.cuda") for each in tried)
        bindings = tried if is_of_torch else [each for each in bindings if each in tried or not _is_stand_in(each)]
    found = {_of_binding(module, binding) for binding in bindings}
    return found.pop() if len(found) == 1 else None


@memoized()
def qualified(module: Module, node: cst.CSTNode) -> str | None:
    """Such as `torch.cuda.synchronize`, or `torch.zeros().shape` for what is read from a call's result.

    A name that nothing binds, such as a builtin, stands for itself. A local variable or parameter gives None.
    """
    if type(node) is cst.Name:
        return _of_name(module, node)
    if type(node) is cst.Attribute:
        if node.attr.value == "get_accelerator":
            return "get_accelerator"
        base = qualified(module, node.value)
        return base and f"{base}.{node.attr.value}"
    if type(node) is cst.Call:
        function = qualified(module, node.func)
        if function == "getattr" and (member := string(argument(node, 1))):
            base = qualified(module, node.args[0].value)
            return base and f"{base}.{member}"
        if function in ("importlib.import_module", "pytest.importorskip", "__import__"):
            return string(argument(node, 0))
        return function and f"{function}()"
    return None


def callee(module: Module, call: cst.Call) -> str:
    return qualified(module, call.func) or ""


def device_member(module: Module, node: cst.CSTNode) -> str:
    """`qualified`, for a name or attribute that may be in a device's module; empty for most others, and quickly so."""
    spelling = dotted(node)
    if spelling is not None and not _DEVICE_WORD.search(spelling):
        if _device_aliases(module).isdisjoint((spelling.partition(".")[0], "*")):
            return ""
    return qualified(module, node) or ""


@remembered
def _device_aliases(module: Module) -> set[str]:
    return set().union(*map(module.aliases_of, (CUDA_WORD, *CUDA_BINDING_WORDS, ACCELERATOR_WORD, *OTHER_VENDOR_WORDS)))
