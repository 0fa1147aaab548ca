"""Which attention kernels a program asks for, and whether it has left itself another way."""

from collections.abc import Iterator
from itertools import islice, repeat
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.builds.list_flow import key_of
from accel_lint.python.devices.vendor_imports import ImportStatement, packages_of
from accel_lint.python.guards.branches import IMPORT_ERRORS, exits_before, handler_for, tests_around
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.context import reach
from accel_lint.python.guards.reachability import UNKNOWN, Condition, all_of
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import definitions
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.semantic.options import option_call, option_names, through_field
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, has_stars, is_constant, is_not, last_name

_LOAD_ERRORS = IMPORT_ERRORS | {"ValueError", "RuntimeError"}
_SWITCHES = {"flash": "FLASH_ATTENTION", "math": "MATH", "mem_efficient": "EFFICIENT_ATTENTION"}
_SWITCHES |= {"cudnn": "CUDNN_ATTENTION"}
_FLOWS_FOLLOWED = 12


class KernelChoice(NamedTuple):
    allowed: frozenset[str]
    """Members of `SDPBackend`."""
    at: cst.BaseExpression


def branches_to(module: Module, node: cst.CSTNode) -> Iterator[tuple[cst.If | cst.IfExp, bool]]:
    """The branches around a node and the early exits before it, each with the way that its test came out."""
    yield from tests_around(module, node)
    yield from zip(exits_before(module, node), repeat(False))


def insists_on_flash_attention(module: Module, value: cst.BaseExpression) -> bool:
    """Whether a value becomes a model's attention implementation, with no probe, switch or retry on its way."""
    if _has_way_round(module, value):
        return False
    is_taken = False
    for other, found in islice(destinations(module, value, through_field), _FLOWS_FOLLOWED):
        # A default that is overwritten where the package is missing.
        for holder in found.holders:
            rebound = (each.target for each in _bindings_of(other, holder) if each.target is not holder)
            if any(other.tree.enclosing(each, cst.If, cst.ExceptHandler) for each in rebound):
                return False
        takers = [use for use in found.uses if says("attention-option", *_keys(other, use))]
        takers += (each for each in found.holders if last_name(each) == "_attn_implementation")
        is_taken |= any(not _has_way_round(other, each) for each in takers)
    return is_taken


def _bindings_of(module: Module, holder: cst.BaseExpression) -> list[scopes.Binding]:
    if type(holder) is cst.Name:
        return list(scopes.bindings_in(module, scopes.scope_of(module, holder), holder.value))
    return list(scopes.attribute_bindings(module, holder)) if type(holder) is cst.Attribute else []


def _keys(module: Module, use: cst.BaseExpression) -> list[str]:
    if option := option_call(module, use):
        return option_names(option)
    passed = flow.passed_to(module, use)
    if passed and not passed[1].keyword:
        return [last_name(passed[0])]  # as `model.set_attn_implementation(name)`
    is_own = passed and flow.local_function(module, passed[0].func)
    return [] if is_own else [key_of(module, use) or ""]


def _has_way_round(module: Module, node: cst.CSTNode) -> bool:
    if handler_for(module, node, _LOAD_ERRORS):
        return True
    if any(isinstance(each, str) and says("attention", each) for each in reach(module, node).known):
        return True
    if any(says("attention", *flow.public_names(module, each.test)) for each, _ in branches_to(module, node)):
        return True
    # One of two implementations, whatever chooses between them.
    branch = next(tests_around(module, node), None)
    other = branch and (branch[0].orelse if branch[1] else branch[0].body)
    return bool(other and not {"sdpa", "eager"}.isdisjoint(flow.public_names(module, other)))


def kernel_choice(module: Module, call: cst.Call) -> KernelChoice | None:
    """The kernels to which a call holds `scaled_dot_product_attention`, if all of them can be seen."""
    name = callee(module, call)
    if has_stars(call):
        return None
    if name == "torch.nn.attention.sdpa_kernel" and (given := argument(call, 0, "backends")):
        allowed = frozenset(_members(module, given))
        return KernelChoice(allowed, given) if allowed and "" not in allowed else None
    if name == "torch.backends.cuda.sdp_kernel":
        flags = {kernel: argument(call, at, f"enable_{word}") for at, (word, kernel) in enumerate(_SWITCHES.items())}
        allowed = frozenset(kernel for kernel, flag in flags.items() if not is_constant(flag, "False"))
        return KernelChoice(allowed, flags["MATH"] or call)
    if _switched(module, call) == "MATH" and is_constant(flag := argument(call, 0, "enabled"), "False"):
        beside = module.select(cst.Call, "_sdp", scope=module.tree.parent(module.tree.statement(call)))
        off = {_switched(module, each) for each in beside if is_constant(argument(each, 0, "enabled"), "False")}
        return KernelChoice(frozenset(_SWITCHES.values()) - off, flag or call)
    return None


def _switched(module: Module, call: cst.Call) -> str | None:
    name = callee(module, call)
    return _SWITCHES.get(name.removeprefix("torch.backends.cuda.enable_").removesuffix("_sdp")) if "." in name else None


def _members(module: Module, value: cst.BaseExpression) -> Iterator[str]:
    """An empty name stands for what cannot be seen, as the items of a list that is added to."""
    for other, origin in origins(module, value):
        if isinstance(origin, cst.List | cst.Tuple):
            uses = flow.forward(other, origin).uses
            yield from ("" for use in uses if not flow.passed_to(other, use))
            yield from (name for each in elements(origin) for name in _members(other, each))
        else:
            holder, _, member = (qualified(other, origin) or "").rpartition(".")
            yield member if holder.endswith("SDPBackend") else ""


def xformers_test(module: Module, node: cst.Call | ImportStatement) -> cst.If | cst.IfExp | None:
    """For code that imports xformers, runs it or switches it on, the test which found that the package imports."""
    if isinstance(node, cst.Call):
        is_switch = last_name(node) == "enable_xformers_memory_efficient_attention"
        is_xformers = is_switch or callee(module, node).startswith("xformers.ops.")
    else:
        is_xformers = set(packages_of(module, node)) == {"xformers"}
    if not is_xformers:
        return None
    passed = ((each, condition(module, each.test).when(truth)) for each, truth in branches_to(module, node))
    return next((each for each, reached in passed if "xformers" in reached.known), None)


def past_flags(module: Module, node: cst.CSTNode) -> frozenset[str]:
    """The machines that get past the tests before a node, with each global flag as its module last sets it."""
    return all_of(_as_last_set(module, each.test).when(truth) for each, truth in branches_to(module, node)).machines


def _as_last_set(module: Module, test: cst.BaseExpression) -> Condition:
    if type(test) is cst.BooleanOperation:
        left, right = _as_last_set(module, test.left), _as_last_set(module, test.right)
        return left & right if type(test.operator) is cst.And else left | right
    if type(test) is cst.UnaryOperation and is_not(test):
        return ~_as_last_set(module, test.expression)
    found = definitions(module, test)
    if len(found) > 1 and not any(scopes.function_of(other, each.target) for other, each in found):
        other, last = max(found, key=lambda each: each.module.span(each.binding.target))
        is_final = all(each.module is other for each in found)
        if last.value and is_final and other.tree.parent(other.tree.parent(last.node) or last.node) is other.tree.root:
            return condition(other, last.value)
    return UNKNOWN
