from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import EVERY_TARGET, ROCM
from accel_lint.python.guards import guards, reach
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.proof import CUDA
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import device_member
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements, integer, is_constant, is_not, last_name
from accel_lint.rule import Example, Hazard, rule

_PARSERS = {"parse", "Version", "LooseVersion", "float", "int", "len", "match", "search"}
_FIRST_AMD_MAJOR = 9
_NONE_ERRORS = frozenset({"AttributeError", "TypeError"})


@rule(
    "ACC302",
    "nvidia-version-assumption",
    nodes=[cst.Attribute, cst.Call, cst.Name],
    triggers=[
        r"version\.cuda\b",
        "torch.version import",
        r"get_device_(?:capability|properties)\b",
        r"torch import version",
        "torch.version as",
    ],
    examples=[
        Example(
            """
            import torch

            def has_fp8():
                return torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 9)
            """,
            """
            import torch

            def has_fp8():
                is_nvidia = torch.cuda.is_available() and torch.version.cuda is not None
                return is_nvidia and torch.cuda.get_device_capability() >= (8, 9)
            """,
        )
    ],
)
def nvidia_version_assumption(node: cst.BaseExpression, module: Module) -> Iterator[Hazard]:
    """`torch.version.cuda` parsed where it can be None, or a compute capability compared where ROCm is possible.

    `torch.cuda.is_available()` is true on ROCm, where `torch.version.cuda` is None and the capability is the gfx
    number: an MI300 is (9, 4), and passes a test for Hopper.
    """
    if type(node) is cst.Call:
        yield from _capability_tests(module, node)
    elif device_member(module, node) == "torch.version.cuda" and not module.tree.enclosing(node, cst.ImportFrom):
        if type(node) is cst.Name and (
            not scopes.is_read(module, node) or any(each.value for each in scopes.reaching(module, node))
        ):
            return
        for use in flow.forward(module, node, _stop_at_fallback).uses:
            if _is_parsed(module, use) and not guards.handler_for(module, use, _NONE_ERRORS):
                targets = _reached(module, use) & _reached(module, node)
                targets -= ROCM if targets and reach.is_kept_from_rocm(module, use) else frozenset()
                yield Hazard(use, "`torch.version.cuda` is None on every build but NVIDIA's; test it first", targets)


def _reached(module: Module, node: cst.CSTNode) -> frozenset[str]:
    proof = reach.proof_at(module, node)
    return frozenset() if proof.fallback and "rocm" not in proof.machines else proof.machines & EVERY_TARGET


def _stop_at_fallback(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier that leads nowhere: `torch.version.cuda or "0"` is never None."""
    parent = module.tree.parent(node)
    return node if type(parent) is cst.BooleanOperation and parent.left is node else None


def _is_parsed(module: Module, use: cst.BaseExpression) -> bool:
    parent, passed = module.tree.parent(use), flow.passed_to(module, use)
    if type(parent) is cst.Comparison:
        return not isinstance(
            parent.comparisons[0].operator, cst.Is | cst.IsNot | cst.Equal | cst.NotEqual | cst.In | cst.NotIn
        )
    if type(parent) is cst.ComparisonTarget:
        return isinstance(parent.operator, cst.In | cst.NotIn)
    return isinstance(parent, cst.Attribute | cst.Subscript) or bool(passed and last_name(passed[0]) in _PARSERS)


def _capability_tests(module: Module, call: cst.Call) -> Iterator[Hazard]:
    name = device_member(module, call.func)
    if name == "torch.cuda.get_device_capability":
        starts: list[cst.BaseExpression] = [call]
    elif name == "torch.cuda.get_device_properties":
        parents = map(module.tree.parent, flow.forward(module, call).uses)
        starts = [each for each in parents if type(each) is cst.Attribute and each.attr.value == "major"]
    else:
        return
    tests = sorted({test for start in starts for test in _comparisons(module, start)}, key=module.tree.span)
    for test in tests[:1] if "rocm" in reach.proof_at(module, call).machines else ():
        is_reached = reach.proof_at(module, test).machines >= CUDA and not _is_paired_with_vendor_test(module, test)
        if is_reached and not reach.is_kept_from_rocm(module, test):
            message = (
                "On ROCm the compute capability is the gfx number, so this misjudges AMD GPUs; test `torch.version.hip`"
            )
            yield Hazard(test, message, ROCM)


def _through_arithmetic(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = module.tree.parent(node)
    if type(parent) is cst.BinaryOperation or (type(parent) is cst.Subscript and parent.value is node):
        return parent
    whole = module.tree.parent(parent) if type(parent) is cst.Element else None
    is_version_pair = type(whole) is cst.Tuple and len(whole.elements) == 2 and whole.elements[0] is parent
    return whole if type(whole) is cst.Tuple and is_version_pair else None


def _comparisons(module: Module, start: cst.BaseExpression, depth: int = 0) -> Iterator[cst.Comparison]:
    for use in flow.forward(module, start, _through_arithmetic).uses:
        parent = module.tree.parent(use)
        test = module.tree.parent(parent) if type(parent) is cst.ComparisonTarget else parent
        if type(test) is cst.Comparison:
            yield from [test] if _can_misjudge_amd(module, test) else []
        elif depth < 3 and (binding := _unpacked_major(module, use)):
            yield from (
                each for read in scopes.reads(module, binding) for each in _comparisons(module, read, depth + 1)
            )


def _can_misjudge_amd(module: Module, test: cst.Comparison) -> bool:
    """AMD's major numbers start at 9, so no AMD GPU is taken for an older NVIDIA generation, or refused as one."""
    operator, other = test.comparisons[0].operator, test.comparisons[0].comparator
    number = integer(next(iter(elements(other)), other))
    if number is None or not (number < _FIRST_AMD_MAJOR or 20 < number < 10 * _FIRST_AMD_MAJOR):
        return not is_constant(other)
    holder = module.tree.parent(test)
    is_floor = (
        type(operator) is cst.LessThan and type(holder) is cst.If and guards.exit_of(module, holder.body) == "refuses"
    )
    return not is_floor and not isinstance(operator, cst.Equal | cst.NotEqual)


def _unpacked_major(module: Module, use: cst.BaseExpression) -> cst.Name | None:
    parent = module.tree.parent(use)
    targets = elements(parent.targets[0].target if type(parent) is cst.Assign else use)
    return targets[0] if targets and type(targets[0]) is cst.Name else None


def _is_paired_with_vendor_test(module: Module, test: cst.BaseExpression) -> bool:
    """As in `capability >= (9, 0) and not is_hip()`, where the guard comes second."""
    while type(parent := module.tree.parent(test)) is cst.BooleanOperation or is_not(parent):
        assert isinstance(parent, cst.BaseExpression)
        test = parent
    return any("rocm" not in side.machines and "nvidia" in side.machines for side in outcomes(module, test))
