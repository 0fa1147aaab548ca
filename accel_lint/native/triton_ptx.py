"""Inline PTX in Triton kernels."""

import re

import libcst as cst

from accel_lint.native import facts
from accel_lint.projectfiles.rocm_reach import rocm_gets_to
from accel_lint.python import flow, reach, scopes
from accel_lint.python.module import Module
from accel_lint.python.proof import NVIDIA
from accel_lint.python.syntax import argument, last_name

# Words in the name of a compile-time parameter by which the launcher turns NVIDIA's instructions on.
_SWITCHES = frozenset({"cuda", "asm", "pdl", "gdc", "hopper", "blackwell", "arch", "capability"})


def ptx_instruction(module: Module, call: cst.Call) -> str | None:
    """The first instruction of an `inline_asm_elementwise`, if it is PTX that an AMD GPU may be asked to run."""
    assembly = argument(call, 0, "asm") if last_name(call) == "inline_asm_elementwise" else None
    if assembly is None:
        return None
    sources = flow.sources(module, assembly)
    found = [facts.ptx_instructions(_text(module, source)) for source in sources]
    if not found or not all(found) or not _runs_on_rocm(module, call, set()):
        return None
    return found[0][0] if "rocm" in reach.broken_on(module, call, works_on=NVIDIA) else None


def _text(module: Module, node: cst.CSTNode) -> str:
    strings = module.tree.descendants(node, cst.SimpleString, cst.FormattedString)
    return re.sub(r"\\[nt]", " ", " ".join(module.tree.code(each).lstrip("rfRF").strip("\"'") for each in strings))


def _runs_on_rocm(module: Module, node: cst.CSTNode, seen: set[cst.CSTNode]) -> bool:
    """Kernels call one another, and the choice of vendor is often made by the caller."""
    if not rocm_gets_to(module, node, _SWITCHES):
        return False
    function = scopes.function_of(module, node)
    if type(function) is not cst.FunctionDef or function in seen:
        return True
    uses = flow.references(module, function)
    return not uses or any(_runs_on_rocm(module, use, seen | {function}) for use in uses)
