import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.builds.list_flow import journey
from accel_lint.python.builds.rocm_reach import ROCM_WORDS, chain_of, exits_before, speaks_of
from accel_lint.python.guards import conditions, guards
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, is_not, last_name
from accel_lint.rule import Example, Hazard, rule

_EXTENSION = "torch.utils.cpp_extension.CUDAExtension"
_FROM_ENVIRONMENT = re.compile(
    r"""[\w.]*(?:getenv|environ\.get)\(\s*["']CUDA_HOME["']\s*(?:,\s*(?:None|""|''))?\)"""
    r"""|["']CUDA_HOME["'] in [\w.]*environ"""
)
_FORCED = re.compile(r"""(?:getenv|environ)\b.*FORCE|FORCE.*\benviron\b""", re.DOTALL)


@rule(
    "ACC507",
    "cuda-gated-build",
    nodes=[cst.Name, cst.Attribute],
    triggers=["CUDAExtension"],
    targets=ROCM,
    examples=[
        Example(
            """
            from torch.utils.cpp_extension import CUDA_HOME, CUDAExtension

            extensions = []
            if CUDA_HOME is not None:
                extensions.append(CUDAExtension("ops", ["ops.cu"]))
            """,
            """
            from torch.utils.cpp_extension import CUDA_HOME, ROCM_HOME, CUDAExtension

            extensions = []
            if CUDA_HOME is not None or ROCM_HOME is not None:
                extensions.append(CUDAExtension("ops", ["ops.cu"]))
            """,
            filename="setup.py",
        )
    ],
)
def cuda_gated_build(node: cst.Name | cst.Attribute, module: Module) -> Iterator[Hazard]:
    """GPU extensions that are built only if `CUDA_HOME` is set.

    `CUDA_HOME` is None on ROCm, where `CUDAExtension` would hipify and build the same sources. The install succeeds,
    and the kernels turn out to be missing at run time. A script that raises instead, or that has a branch for ROCm,
    is not reported.
    """
    if "CUDA_HOME" not in module.source.text or module.qualified_name(node) != _EXTENSION:
        return
    if module.tree.enclosing(node, cst.Import, cst.ImportFrom):
        return
    way = journey(module, flow.call_of(module, node) or node, lambda step: True)
    gates = [(gate, wanted, _on_rocm(module, gate.test)) for step in way for gate, wanted in _gates(module, step)]
    # Under a test for NVIDIA, asking for its toolkit loses nothing more.
    others = (conditions.outcomes(module, gate.test).when(wanted) for gate, wanted, (_, about) in gates if not about)
    if any(proof.machines and "rocm" not in proof.machines for proof in others):
        return
    for gate, wanted, outcome in gates:
        if outcome == (not wanted, True) and not _provides_for_rocm(module, gate, wanted):
            message = "`CUDA_HOME` is None on ROCm, so no GPU extension is built there; accept `ROCM_HOME` too"
            yield Hazard(gate.test, message)
            return


def _gates(module: Module, node: cst.CSTNode) -> Iterator[tuple[cst.If | cst.IfExp, bool]]:
    """The conditions on the way to `node`, each with the truth that it must have."""
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.If | cst.IfExp) and child is not parent.test:
            yield parent, child is parent.body
        elif type(parent) in (cst.IndentedBlock, cst.Module):
            yield from ((earlier, False) for earlier in exits_before(module, parent, child))


def _on_rocm(module: Module, test: cst.CSTNode, depth: int = 0) -> tuple[bool | None, bool]:
    """The truth of a condition on ROCm, if it is certain, and whether `CUDA_HOME` has a part in that."""
    if depth > 20 or not isinstance(test, cst.BaseExpression):
        return None, False
    if type(test) is cst.BooleanOperation:
        sides = [_on_rocm(module, side, depth + 1) for side in (test.left, test.right)]
        decisive = type(test.operator) is cst.Or
        deciding = [side for side in sides if side[0] is decisive]
        if not deciding and any(truth is None for truth, _ in sides):
            return None, False
        return (deciding or sides)[0][0], any(involved for _, involved in deciding or sides)
    code = module.tree.code(test)
    if module.qualified_name(test) == "torch.utils.cpp_extension.CUDA_HOME" or _FROM_ENVIRONMENT.fullmatch(code):
        return False, True
    inner, negated = _operand(test)
    if inner is not None:
        truth, involved = _on_rocm(module, inner, depth + 1)
        return None if truth is None else truth != negated, involved
    if _FORCED.search(code):
        return False, False  # an override that is off unless the user knows to set it
    outcomes = {_on_rocm(module, each, depth + 1) for each in _values(module, test) if each is not test}
    return outcomes.pop() if len(outcomes) == 1 else (None, False)


def _values(module: Module, test: cst.BaseExpression) -> list[cst.CSTNode]:
    if type(test) is cst.Name:
        return [binding.value or binding.node for binding in scopes.reaching(module, test)]
    function = flow.local_function(module, test.func) if type(test) is cst.Call else None
    return [each.value or each for each in flow.returns(module, function)] if function else []


def _operand(test: cst.BaseExpression) -> tuple[cst.BaseExpression | None, bool]:
    """The value whose truth `test` asks for, and whether it is negated."""
    if type(test) is cst.UnaryOperation and is_not(test):
        return test.expression, True
    if type(test) is cst.Comparison and is_constant(test.comparisons[0].comparator, "None"):
        return test.left, isinstance(test.comparisons[0].operator, cst.Is | cst.Equal)
    if type(test) is cst.Call and last_name(test) == "bool":
        return argument(test, 0), False
    return None, False


def _provides_for_rocm(module: Module, gate: cst.If | cst.IfExp, wanted: bool) -> bool:
    """Whether the branch that ROCm takes fails loudly, or the script builds for ROCm beside this gate."""
    if type(gate) is cst.IfExp:
        return False
    assert type(gate) is cst.If
    taken = (gate.orelse.body if type(gate.orelse) is cst.Else else None) if wanted else gate.body
    if taken and guards.exit_of(module, taken) == "refuses":
        return True
    if any(speaks_of(module, link.test, ROCM_WORDS) for link in chain_of(gate)):
        return True
    outer = module.tree.parent(gate)
    while type(outer) is cst.If:  # the branches before an `elif`
        if speaks_of(module, outer.test, ROCM_WORDS):
            return True
        outer = module.tree.parent(outer)
    scope = scopes.function_of(module, gate) or module.tree.root
    return any(
        speaks_of(module, other.test, ROCM_WORDS)
        and "Extension" in module.tree.code(other.body)
        and "CUDA_HOME" not in module.tree.code(other.test)
        for other in module.tree.descendants(scope, cst.If)
    )
