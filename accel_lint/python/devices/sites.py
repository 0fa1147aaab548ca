"""Everything in a stretch of code that is tied to CUDA, and whether it has a portable form."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from accel_lint.python.devices.cuda_api import api_use, has_portable_form
from accel_lint.python.devices.literals import (
    device_literal,
    is_cuda_move,
    option_call,
    option_names,
    places_reached,
    through_field,
)
from accel_lint.python.devices.positions import place_of
from accel_lint.python.guards import guards
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.proof import CUDA, backend_words
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import STRINGS, argument, last_name, string, words

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

_INFORMS = {"get_device_name", "get_device_properties", "get_device_capability", "memory_summary", "is_bf16_supported"}
_NATIVE_CODE = re.compile(r"torch\.ops\.(?!aten)|(?:^|\.)(?:_C|_ext|\w*_kernels?|_custom_ops)\.")
_PROCESS_GROUP = {"init_process_group": 0, "new_group": 2, "init_distributed": 0, "new_subgroups": 3}
_BACKEND_NAME = re.compile(
    r"(?:^|_)(?:(?:dist|distributed|ddp|pg|comm|communication|group|default)_)?backend(?:_name)?$", re.I
)
_TENSOR_TYPE = re.compile(r"torch\.cuda\.\w+Tensor")
MENTIONS_CUDA = re.compile(r"cuda|nccl")


class Tie(Enum):
    API = auto()
    MOVE = auto()
    LITERAL = auto()
    BACKEND = auto()
    """These four have a portable form."""
    INFORMATION = auto()
    """A query about the GPU that only CUDA answers."""
    CUDA_ONLY = auto()
    KERNEL = auto()
    """A Triton launch, or a call into an extension or a vendor's package."""


PORTABLE = frozenset({Tie.API, Tie.MOVE, Tie.LITERAL, Tie.BACKEND})


class Site(NamedTuple):
    tie: Tie
    node: cst.BaseExpression


def is_nccl(module: "Module", node: cst.BaseExpression) -> bool:
    name = qualified(module, node) if type(node) is cst.Attribute and node.attr.value == "NCCL" else None
    return string(node) in ("nccl", "NCCL", "cpu:gloo,cuda:nccl", "cuda:nccl,cpu:gloo") or bool(
        name and ".Backend." in name
    )


def is_group_backend(module: "Module", node: cst.BaseExpression) -> bool:
    """Whether a backend's name reaches a process group, or is the default of one."""
    found = flow.forward(module, node, through_field)
    names = [last_name(holder) for holder in found.holders if found.escapes or found.uses]
    for use in found.uses:
        parent, passed = module.tree.parent(use), flow.passed_to(module, use)
        if passed and (position := _PROCESS_GROUP.get(last_name(passed[0]))) is not None:
            if argument(passed[0], position, "backend", "dist_backend") is use:
                return True
        elif option := option_call(module, use):
            names += option_names(option)
        elif passed:
            names.append(last_name(passed[1].keyword))
        elif type(parent) is cst.DictElement and parent.value is use:
            names.append(string(parent.key) or "")
    matches = (_BACKEND_NAME.search(name) for name in names)
    # `transfer_backend` and the like choose among implementations, not among collectives.
    return any(match and (match.start() == 0 or match[0].lower() != "_backend") for match in matches)


def _is_kernel(module: "Module", call: cst.Call) -> bool:
    function = callee(module, call)
    if type(call.func) is cst.Subscript or function.partition(".")[0] in vendor_packages(module.settings):
        return True
    if function.startswith("torch.") and not function.startswith("torch.ops."):
        return False
    parts = words(last_name(call))
    is_named = bool(backend_words(last_name(call))) or not {"triton", "fused", "flash", "kernel", "jit"}.isdisjoint(
        parts
    )
    return bool(_NATIVE_CODE.search(function)) or (is_named and parts[0] not in ("is", "has", "to", "move", "cuda"))


def _tie(module: "Module", node: cst.BaseExpression) -> Tie | None:
    if type(node) is cst.Call:
        if is_cuda_move(module, node):
            return Tie.MOVE
        return Tie.KERNEL if not flow.local_function(module, node.func) and _is_kernel(module, node) else None
    if is_nccl(module, node):
        return Tie.BACKEND if is_group_backend(module, node) else None
    if isinstance(node, STRINGS):
        if _TENSOR_TYPE.fullmatch(string(node) or "") and flow.passed_to(module, node):
            return Tie.API
        literal = device_literal(module, node)
        return Tie.LITERAL if literal and literal.kind == "cuda" and places_reached(module, literal.whole) else None
    use = api_use(module, node)
    if use and use.vendor == "cuda" and use.entry.role not in ("probe", "harmless", "alias"):
        if use.entry.role == "tensor-type" or (has_portable_form(module, use) and use.entry.role != "feature"):
            return Tie.API
        return Tie.INFORMATION if use.name in _INFORMS else Tie.CUDA_ONLY
    parent = module.tree.parent(node)
    is_parsed = type(parent) is cst.Attribute and parent.value is node
    return Tie.INFORMATION if is_parsed and qualified(module, node) == "torch.version.cuda" else None


@memoized(())
def _sites_of(module: "Module", root: cst.CSTNode) -> tuple[Site, ...]:
    found: list[Site] = []
    for node in module.tree.descendants(root, cst.Call, cst.Attribute, cst.Name, *STRINGS):
        assert isinstance(node, cst.BaseExpression)
        if type(node) is cst.Name and not scopes.is_variable(module, node):
            continue
        if tie := _tie(module, node):
            found.append(Site(tie, node))
        elif type(node) is cst.Call and (function := flow.local_function(module, node.func)):
            if MENTIONS_CUDA.search(module.source.text, *module.tree.span(function)) or "](" in module.tree.code(
                function
            ):
                found += _sites_of(module, function.body)
    return tuple(found)


def sites_in(module: "Module", region: Iterable[cst.CSTNode]) -> list[Site]:
    """The sites in some statements or expressions, and in the functions of this file that they call."""
    return list(dict.fromkeys(site for root in region for site in _sites_of(module, root)))


def following(module: "Module", statement: cst.CSTNode) -> list[cst.CSTNode]:
    """The rest of a statement's block."""
    block = module.tree.parent(statement)
    if not isinstance(block, cst.IndentedBlock | cst.Module):
        return []
    count = len(module.tree.statement_spans(block))
    return [
        module.tree.statement_at(block, index) for index in range(module.tree.index_of(block, statement) + 1, count)
    ]


def region_of(module: "Module", holder: cst.CSTNode, truth: bool) -> list[cst.CSTNode]:
    """The code that runs only if the test of an `if`, conditional expression, `while` or `assert` comes out so."""
    if type(holder) is cst.Assert:
        return following(module, module.tree.statement(holder)) if truth else []
    assert isinstance(holder, cst.If | cst.IfExp | cst.While)
    region: list[cst.CSTNode | None] = [holder.body if truth else holder.orelse]
    other = holder.orelse if truth else holder.body
    other = other.body if type(other) is cst.Else else other
    if isinstance(other, cst.BaseSuite) and guards.exit_of(module, other):
        region += following(module, holder)
    return [each for each in region if each is not None]


def tests_around(module: "Module", node: cst.CSTNode) -> Iterator[tuple[cst.If | cst.IfExp, bool]]:
    """The branches that `node` is in, innermost first, each with the way that its test came out."""
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.If | cst.IfExp) and child is not parent.test:
            yield parent, child is parent.body


def ties_beside(module: "Module", node: cst.CSTNode) -> set[Tie]:
    """What else is in the code behind the availability test that guards `node`."""
    for holder, truth in tests_around(module, node):
        if outcomes(module, holder.test).when(truth).within(CUDA):
            sites = sites_in(module, region_of(module, holder, truth))
            other = holder.orelse.body if truth and type(holder.orelse) is cst.Else else None
            refuses = other is not None and guards.exit_of(module, other) == "refuses"
            return {site.tie for site in sites if not (refuses and is_only_a_label(site))}
    function = scopes.function_of(module, node)
    sites = sites_in(module, [function.body if function else module.tree.statement(node)])
    return {site.tie for site in sites if not (guards.lexical_proof(module, node).demanded and is_only_a_label(site))}


def is_only_a_label(site: Site) -> bool:
    """The product's name excuses a test for CUDA that skips it, but not one that turns other accelerators away."""
    return site.tie is Tie.INFORMATION and last_name(site.node) == "get_device_name"


def moves_data(module: "Module", region: Iterable[cst.CSTNode]) -> bool:
    """Whether code moves tensors between devices, which has to follow wherever the program's data goes."""
    calls = (call for root in region for call in module.tree.descendants(root, cst.Call))
    return any(
        last_name(call) in ("cpu", "record_stream") or any(place_of(module, each.value) for each in call.args)
        for call in calls
    )
