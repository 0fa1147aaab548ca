"""Inline PTX in Triton kernels, and whether an AMD GPU gets to a line of one."""

import re

import libcst as cst

from accel_lint.facts.machines import NVIDIA
from accel_lint.native import facts
from accel_lint.python.builds.rocm_reach import rocm_gets_to
from accel_lint.python.devices.verdict import broken_on
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    dotted,
    is_constant,
    last_name,
    operands,
    parameters,
    string,
    text_of,
)

# Words in the name of a compile-time parameter by which the launcher turns NVIDIA's instructions on.
_SWITCHES = frozenset({"cuda", "asm", "pdl", "gdc", "hopper", "blackwell", "arch", "capability"})


def ptx_instruction(module: Module, call: cst.Call) -> str | None:
    """The first instruction of an `inline_asm_elementwise`, if it is PTX that an AMD GPU may be asked to run."""
    assembly = argument(call, 0, "asm") if last_name(call) == "inline_asm_elementwise" else None
    if assembly is None:
        return None
    sources = flow.sources(module, assembly)
    found = [facts.ptx_instructions(_text(module, source)) for source in sources]
    return found[0][0] if found and all(found) and is_compiled_for_rocm(module, call) else None


def is_compiled_for_rocm(module: Module, node: cst.CSTNode) -> bool:
    if _is_switched_on(module, node) or _is_repeated_by_vendor(module, node):
        return False
    return _runs_on_rocm(module, node, set()) and "rocm" in broken_on(module, node, works_on=NVIDIA)


def _is_switched_on(module: Module, node: cst.CSTNode) -> bool:
    """As by `if os.environ.get("FAST", "0") == "1"`, which holds nowhere until someone asks."""
    for holder, truth in tests_around(module, node):
        match holder.test:
            case cst.Comparison(cst.Call() as read, [cst.ComparisonTarget(cst.Equal(), cst.SimpleString() as wanted)]):
                is_variable = callee(module, read) in ("os.environ.get", "os.getenv")
                if truth and is_variable and string(argument(read, 1, "default")) != string(wanted):
                    return True
    return False


def _is_repeated_by_vendor(module: Module, node: cst.CSTNode) -> bool:
    """As in `[config(n) for n in ([2, 3] if IS_NVIDIA else [])]`."""
    holder = module.tree.enclosing(node, cst.ListComp, cst.GeneratorExp)
    for loop in module.tree.descendants(holder.for_in, cst.CompFor) if holder else ():
        ways = (loop.iter.body, loop.iter.orelse) if type(loop.iter) is cst.IfExp else ()
        filled = [each for each in ways if not isinstance(each, cst.List | cst.Tuple) or each.elements]
        if len(filled) == 1 and not rocm_gets_to(module, filled[0]):
            return True
    return False


def _text(module: Module, node: cst.CSTNode) -> str:
    strings = module.tree.descendants(node, cst.SimpleString, cst.FormattedStringText)
    return re.sub(r"\\[nt]", " ", " ".join(map(text_of, strings)))


def _is_opt_in(module: Module, node: cst.CSTNode, function: cst.FunctionDef) -> bool:
    """Whether `node` needs a parameter that is off by default. The launcher turns it on where it works."""
    off = {each.name.value for each in parameters(function) if is_constant(each.default, "False")}
    return any(
        type(parent) is cst.If and child is parent.body and not off.isdisjoint(map(dotted, operands(parent.test)))
        for child, parent in module.tree.lineage(node)
    )


def _runs_on_rocm(module: Module, node: cst.CSTNode, seen: set[cst.CSTNode]) -> bool:
    """Kernels call one another, and the choice of vendor is often made by the caller."""
    if not rocm_gets_to(module, node, _SWITCHES):
        return False
    function = scopes.function_of(module, node)
    if type(function) is not cst.FunctionDef or function in seen:
        return True
    if _is_opt_in(module, node, function):
        return False
    uses = flow.references(module, function)
    return not uses or any(_runs_on_rocm(module, use, seen | {function}) for use in uses)
