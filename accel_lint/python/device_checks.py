"""Tests of whether data is on a CUDA device, and what they are used for."""

from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from accel_lint.python import flow, guards, reach, scopes
from accel_lint.python.conditions import outcomes
from accel_lint.python.cuda_api import api_use
from accel_lint.python.devices import device_literal, is_device_variable
from accel_lint.python.memo import memoized
from accel_lint.python.proof import CUDA
from accel_lint.python.sites import PORTABLE, region_of, sites_in
from accel_lint.python.syntax import argument, atoms, dotted, is_not, last_name, receiver, small_statements

if TYPE_CHECKING:
    from accel_lint.python.module import Module

TRIGGERS = (r"is_cuda\b(?!\()", r"""cuda["':]""")
_DEVICE_WORK = {"cpu", "cuda", "to", "pin_memory", "record_stream"}
_HARMLESS_CALLS = {"collect", "print", "info", "debug", "detach", "numpy", "item", "clone", "contiguous", "time"}
_HARMLESS_CALLS |= {"perf_counter", "append", "float", "int", "len", "round", "max", "device", "record", "wait_stream"}


class Check(NamedTuple):
    holder: cst.If | cst.Assert
    truth: bool
    """How the test comes out on CUDA."""
    rejects: bool
    atoms: list[cst.BaseExpression]


def compared_with_cuda(module: "Module", node: cst.CSTNode) -> cst.BaseExpression | None:
    """The `x` of `x == "cuda"` or `x != "cuda"`."""
    if type(node) is not cst.Comparison or len(node.comparisons) != 1:
        return None
    other = node.comparisons[0]
    if isinstance(other.operator, cst.Equal | cst.NotEqual):
        for literal, value in ((other.comparator, node.left), (node.left, other.comparator)):
            if (found := device_literal(module, literal)) and found.kind == "cuda":
                return value
    return None


def is_device_check(module: "Module", node: cst.CSTNode) -> bool:
    if type(node) is cst.Attribute:
        return node.attr.value == "is_cuda" and dotted(node.value) != "self" and not flow.call_of(module, node)
    value = compared_with_cuda(module, node)
    if type(value) is cst.Call and last_name(value) == "str":
        value = argument(value, 0)
    return (type(value) is cst.Attribute and value.attr.value == "type") or is_device_variable(value)


def test_holding(module: "Module", node: cst.CSTNode) -> cst.If | cst.IfExp | cst.While | cst.Assert | None:
    """The statement or conditional in whose test `node` stands, combined only by `and`, `or`, `not` and `all`."""
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.If | cst.IfExp | cst.While | cst.Assert):
            return parent if child is parent.test else None
        if not (type(parent) is cst.BooleanOperation or is_not(parent)):
            break
    return None


@memoized()
def needless_check(module: "Module", holder: cst.If | cst.Assert) -> Check | None:
    """A check that turns other devices away, or keeps them from work that they could do."""
    found = [atom for atom, _ in atoms(holder.test) if is_device_check(module, atom)]
    proofs = outcomes(module, holder.test)
    truth = proofs.if_true.within(CUDA)
    if not found or not proofs.when(truth).within(CUDA) or not reach.broken_on(module, holder):
        return None
    if type(holder) is cst.Assert:
        rejects = truth
    else:
        assert type(holder) is cst.If
        other = holder.orelse if truth else holder.body
        other = other.body if type(other) is cst.Else else other
        rejects = isinstance(other, cst.BaseSuite) and _raises(module, other)
        if not rejects and not _keeps_portable_work(module, holder, truth):
            return None
    if rejects and _needs_cuda(module, holder):
        return None
    return Check(holder, truth, rejects, found) if rejects or type(holder) is cst.If else None


def _raises(module: "Module", block: cst.BaseSuite) -> bool:
    last = small_statements(module.tree.body(block)[-1])[-1]
    return guards.exit_of(module, block) == "refuses" and type(last) is not cst.Expr


def _needs_cuda(module: "Module", holder: cst.CSTNode) -> bool:
    """Whether the function with the check goes on to do what only CUDA can, so that the check is right."""
    function = scopes.function_of(module, holder)
    for site in sites_in(module, [function.body] if function else []):
        is_triton = type(site.node) is cst.Call and type(site.node.func) is cst.Subscript
        if site.tie not in PORTABLE and not is_triton and "triton" not in (module.qualified_name(site.node) or ""):
            return True
    return False


def _keeps_portable_work(module: "Module", holder: cst.If, truth: bool) -> bool:
    parent = module.tree.parent(holder)
    is_plain = holder.orelse is None and type(parent) is not cst.If
    if not is_plain or (
        not truth and (guards.exit_of(module, holder.body) is None or len(module.tree.body(holder.body)) > 1)
    ):
        return False
    region, has_work = region_of(module, holder, truth), False
    for call in (call for root in region for call in module.tree.descendants(root, cst.Call)):
        use = api_use(module, call.func)
        if use and reach.is_done_for_others(module, holder, use.name):
            return False
        is_work = use.entry.role == "work" if use else bool(receiver(call)) and last_name(call) in _DEVICE_WORK
        if not (is_work or (use and use.entry.role == "query") or last_name(call) in _HARMLESS_CALLS):
            return False
        has_work = has_work or is_work
    return has_work and all(site.tie in PORTABLE for site in sites_in(module, region))
