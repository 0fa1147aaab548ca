from collections.abc import Iterator
from itertools import repeat

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.model import ROCM_WORDS, Model, chain_of
from accel_lint.python.syntax.nodes import argument, is_constant, is_not, last_name
from accel_lint.rule import Example, Hazard, rule

_EXTENSION = "torch.utils.cpp_extension.CUDAExtension"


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
def cuda_gated_build(node: cst.Name | cst.Attribute, model: Model) -> Iterator[Hazard]:
    """GPU extensions that are built only if `CUDA_HOME` is set.

    `CUDA_HOME` is None on ROCm, where `CUDAExtension` would hipify and build the same sources. The install succeeds,
    and the kernels turn out to be missing at run time. A script that raises instead, or that has a branch for ROCm,
    is not reported.
    """
    if model.qualified_name(node) != _EXTENSION:
        return
    if model.tree.enclosing(node, cst.Import, cst.ImportFrom):
        return
    way = model.journey(model.call_of(node) or node, lambda step: True)
    passed = (
        each for step in way for each in (*model.tests_around(step), *zip(model.exits_before(step), repeat(False)))
    )
    gates = [(gate, wanted, _on_rocm(model, gate.test)) for gate, wanted in passed]
    # Under a test for NVIDIA, asking for its toolkit loses nothing more.
    others = (model.condition(gate.test).when(wanted) for gate, wanted, (_, about) in gates if not about)
    if any(reached.machines and "rocm" not in reached.machines for reached in others):
        return
    for gate, wanted, outcome in gates:
        if outcome == (not wanted, True) and not _provides_for_rocm(model, gate, wanted):
            message = "`CUDA_HOME` is None on ROCm, so no GPU extension is built there; accept `ROCM_HOME` too"
            yield Hazard(gate.test, message)
            return


def _on_rocm(model: Model, test: cst.CSTNode, depth: int = 0) -> tuple[bool | None, bool]:
    """The truth of a condition on ROCm, if it is certain, and whether `CUDA_HOME` has a part in that."""
    if depth > 20 or not isinstance(test, cst.BaseExpression):
        return None, False
    if type(test) is cst.BooleanOperation:
        sides = [_on_rocm(model, side, depth + 1) for side in (test.left, test.right)]
        decisive = type(test.operator) is cst.Or
        deciding = [side for side in sides if side[0] is decisive]
        if not deciding and any(truth is None for truth, _ in sides):
            return None, False
        return (deciding or sides)[0][0], any(involved for _, involved in deciding or sides)
    said = set(model.public_names(test)) if type(test) is not cst.Name else set()
    is_from_environment = bool(said & {"environ", "getenv"})
    is_unset = said - {"os", "environ", "getenv", "get", "None", ""} == {"CUDA_HOME"} and _operand(test)[0] is None
    if model.qualified_name(test) == "torch.utils.cpp_extension.CUDA_HOME" or (is_from_environment and is_unset):
        return type(test) is cst.Comparison and type(test.comparisons[0].operator) is cst.NotIn, True
    inner, negated = _operand(test)
    if inner is not None:
        truth, involved = _on_rocm(model, inner, depth + 1)
        return None if truth is None else truth != negated, involved
    if is_from_environment and any("FORCE" in each for each in said):
        return False, False  # an override that is off unless the user knows to set it
    outcomes = {_on_rocm(model, each, depth + 1) for each in _values(model, test) if each is not test}
    return outcomes.pop() if len(outcomes) == 1 else (None, False)


def _values(model: Model, test: cst.BaseExpression) -> list[cst.CSTNode]:
    if type(test) is cst.Name:
        return [binding.value or binding.node for binding in model.reaching(test)]
    function = model.local_function(test.func) if type(test) is cst.Call else None
    return [each.value or each for each in model.returns(function)] if function else []


def _operand(test: cst.BaseExpression) -> tuple[cst.BaseExpression | None, bool]:
    """The value whose truth `test` asks for, and whether it is negated."""
    if type(test) is cst.UnaryOperation and is_not(test):
        return test.expression, True
    if type(test) is cst.Comparison and is_constant(test.comparisons[0].comparator, "None"):
        return test.left, isinstance(test.comparisons[0].operator, cst.Is | cst.Equal)
    if type(test) is cst.Call and last_name(test) == "bool":
        return argument(test, 0), False
    return None, False


def _provides_for_rocm(model: Model, gate: cst.If | cst.IfExp, wanted: bool) -> bool:
    """Whether the branch that ROCm takes fails loudly, or the script builds for ROCm beside this gate."""
    if type(gate) is cst.IfExp:
        return False
    assert type(gate) is cst.If
    taken = (gate.orelse.body if type(gate.orelse) is cst.Else else None) if wanted else gate.body
    if taken and model.exit_of(taken) == "refuses":
        return True
    if any(model.speaks_of(link.test, ROCM_WORDS) for link in chain_of(gate)):
        return True
    outer = model.tree.parent(gate)
    while type(outer) is cst.If:  # the branches before an `elif`
        if model.speaks_of(outer.test, ROCM_WORDS):
            return True
        outer = model.tree.parent(outer)
    scope = model.function_of(gate) or model.tree.root
    return any(
        model.speaks_of(other.test, ROCM_WORDS)
        and any("Extension" in each for each in model.public_names(other.body))
        and "CUDA_HOME" not in model.public_names(other.test)
        for other in model.tree.descendants(scope, cst.If)
    )
