"""References to `torch.cuda` and the other vendors' modules, with what the table says of each name."""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import Release
from accel_lint.facts.machines import device_types
from accel_lint.facts.tables import table
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import VENDORS_MODULE, device_member, qualified
from accel_lint.python.semantic.scopes import is_annotation
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, last_name

_MEMBER = re.compile(
    r"torch\.(\w+)\.(?:(?:memory|random|streams|graphs)\.)?(?:(amp)\.(?:autocast_mode\.|grad_scaler\.)?)?([\w.]+)"
)
_BINDING = re.compile(r"torch\.(?:_C\.(_cuda_\w+)|autograd\.profiler\.(emit_nvtx))")
_SUBMODULES = {
    "amp",
    "memory",
    "random",
    "streams",
    "graphs",
    "nvtx",
    "nccl",
    "profiler",
    "tunable",
    "jiterator",
    "sparse",
}
_SUBMODULES |= {"autocast_mode", "grad_scaler", "gds", "comm"}
_TYPE_CHECKS = {
    "isinstance",
    "issubclass",
    "hasattr",
    "cast",
    "patch",
    "object",
    "setattr",
    "getattr",
    "Mock",
    "MagicMock",
}
_OF_ANY_MODULE = re.compile(rf"{VENDORS_MODULE}\.(\w+)")
_MPS_STREAMS = (2, 15)
_RAW_HANDLES = {"cuda_stream", "cuda_event", "_as_parameter_"}


@dataclass(frozen=True)
class Entry:
    """A row of facts/cuda_api.toml, which explains the fields."""

    role: str = "cuda-only"
    portable: str = ""
    since: str = "2.3"
    differs: str = ""
    takes: str = ""
    idle: str = ""
    dtype: str = ""
    allocator: bool = False
    raises: bool = False
    on: tuple[str, ...] = ()


@cache
def entry_for(name: str) -> Entry:
    return Entry(**table("cuda_api").get(name, {}))


def accelerators_with(name: str, torch: Release) -> frozenset[str]:
    """The other vendors whose module has a name in that release."""
    is_too_early = "stream" in name.lower() and torch < _MPS_STREAMS
    return frozenset(entry_for(name).on) - ({"mps"} if is_too_early else set())


class ApiUse(NamedTuple):
    node: cst.BaseExpression
    """The name or attribute."""
    vendor: str
    name: str
    call: cst.Call | None
    binding: str = ""
    """The qualified name, if it is outside the vendor's module."""
    private: str = ""
    """The qualified name, if the vendor's module has it only in a submodule."""

    @property
    def entry(self) -> Entry:
        return Entry(raises=True) if self.binding else entry_for(self.name)

    @property
    def spelt(self) -> str:
        return self.binding or self.private or f"torch.{self.vendor}.{self.name}"


def api_use(module: Module, node: cst.BaseExpression) -> ApiUse | None:
    """The member of a vendor's module that a name or attribute reads. Types and mock targets are not uses."""
    name = device_member(module, node)
    return _api_use(module, node, name) if name.startswith("torch") else None


@memoized()
def _api_use(module: Module, node: cst.BaseExpression, spelt: str) -> ApiUse | None:
    if match := _BINDING.fullmatch(spelt):
        return _use_of_binding(module, node, match)
    match = _MEMBER.fullmatch(spelt)
    if not match or match[1] not in device_types() or match[3].rpartition(".")[2] in _SUBMODULES:
        return None
    head, _, rest = match[3].partition(".")
    if (rest and (head not in _SUBMODULES or "." in rest) and not head.startswith("_")) or head.startswith("__"):
        return None  # a member of a member; the inner node is the use
    parent = module.tree.parent(node)
    if (head.startswith("_") and type(parent) is cst.Attribute) or not _is_first_read(module, node):
        return None
    name = f"amp.{match[3]}" if match[2] else match[3]
    call = flow.call_of(module, node)
    if not call and _is_only_named(module, node, entry_for(name)):
        return None
    return ApiUse(node, match[1], name, call, private=spelt * name.startswith("_"))


def is_home_of_types(module: Module, node: cst.CSTNode) -> bool:
    """As `torch.cuda` in `types = torch.cuda if on_gpu else torch`, from which `types.FloatTensor` is then taken."""
    choice = module.tree.parent(node)
    if type(choice) is not cst.IfExp or node is choice.test or device_member(module, node) != "torch.cuda":
        return False
    return "torch" in (qualified(module, each) for each in (choice.body, choice.orelse))


def generic_member(module: Module, node: cst.Attribute) -> str | None:
    """The name that is read from whichever vendor's module is there, as from `torch.get_device_module()`."""
    match = _OF_ANY_MODULE.fullmatch(qualified(module, node) or "")
    return match[1] if match else None


def _is_first_read(module: Module, node: cst.BaseExpression) -> bool:
    """`sync = torch.cuda.synchronize` is the use, and not each later `sync()`."""
    if scopes.binding_at(module, node):
        return False
    if type(node) is not cst.Name:
        return not module.tree.enclosing(node, cst.Import, cst.ImportFrom)
    return scopes.is_variable(module, node) and not any(
        each.value for each in scopes.reaching(module, node) if last_name(each.value) != "None"
    )


def _use_of_binding(module: Module, node: cst.BaseExpression, match: re.Match[str]) -> ApiUse | None:
    """A build without CUDA lacks nearly all of `torch._C._cuda_*`, and `emit_nvtx` waits for CUDA as it starts."""
    call = flow.call_of(module, node)
    is_idle = is_constant(argument(call, 0, "enabled"), "False") if call else True
    if not _is_first_read(module, node) or (match[2] and is_idle):
        return None
    is_optional = type(node) is cst.Name and any(each.value for each in scopes.reaching(module, node))
    if is_optional or (not call and _is_only_named(module, node, Entry())):
        return None
    return ApiUse(node, "cuda", match[1] or match[2], call, match[0])


def _is_only_named(module: Module, node: cst.BaseExpression, entry: Entry) -> bool:
    if is_annotation(module, node) or module.tree.enclosing(node, cst.SubscriptElement):
        return True
    parent = module.tree.parent(node)
    if type(parent) is cst.Attribute and last_name(node)[:1].isupper():
        return True  # a method of a class, as for patching it
    passed = flow.passed_to(module, (module.tree.parent(parent) if type(parent) is cst.Element else None) or node)
    return bool(passed and last_name(passed[0]) in _TYPE_CHECKS and entry.role != "tensor-type")


def exposes_raw_handle(module: Module, use: ApiUse) -> bool:
    """Whether a stream or event is there to hand its CUDA handle to native code."""
    if not use.call or use.name not in ("current_stream", "Stream", "Event"):
        return False
    if not any(map(module.mentions, _RAW_HANDLES)):
        return False
    parents = map(module.tree.parent, flow.forward(module, use.call).uses)
    return any(type(parent) is cst.Attribute and parent.attr.value in _RAW_HANDLES for parent in parents)


def has_portable_form(module: Module, use: ApiUse) -> bool:
    return bool(use.entry.portable) and not exposes_raw_handle(module, use)
