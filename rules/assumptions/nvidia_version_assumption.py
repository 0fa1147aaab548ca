from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import elements, integer, is_constant, is_not, last_name
from accel_lint.rule import Example, Hazard, rule

_PARSERS = {"parse", "Version", "LooseVersion", "float", "int", "len", "match", "search"}
_FIRST_AMD_MAJOR = 9
_AMPERE = 8
_NONE_ERRORS = frozenset({"AttributeError", "TypeError"})


@rule(
    "ACC302",
    "nvidia-version-assumption",
    nodes=[cst.Attribute, cst.Call, cst.Name],
    triggers=[
        r"cuda\b(?<!\wcuda)(?<!torch\.cuda)(?![\"':]|\(\))",
        r"get_device_(?:capability|properties)\b",
    ],
    causes=Model.once_for_function("NVIDIA versions"),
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
def nvidia_version_assumption(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """`torch.version.cuda` parsed where it can be None, or a compute capability compared where ROCm is possible.

    `torch.cuda.is_available()` is true on ROCm, where `torch.version.cuda` is None and the capability is the gfx
    number: an MI300 is (9, 4), and passes a test for Hopper.
    """
    if type(node) is cst.Call:
        yield from _capability_tests(model, node)
    elif model.device_member(node) == "torch.version.cuda" and not model.tree.enclosing(node, cst.ImportFrom):
        if type(node) is cst.Name and (not model.is_read(node) or any(each.value for each in model.reaching(node))):
            return
        for use in model.forward(node, _stop_at_fallback).uses:
            if _is_parsed(model, use) and not model.handler_for(use, _NONE_ERRORS):
                targets = _without_version(model, use) & _without_version(model, node)
                yield Hazard(use, "`torch.version.cuda` is None on every build but NVIDIA's; test it first", targets)


def _stop_at_fallback(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier that leads nowhere: `torch.version.cuda or "0"` is never None."""
    parent = model.tree.parent(node)
    return node if type(parent) is cst.BooleanOperation and parent.left is node else None


def _is_parsed(model: Model, use: cst.BaseExpression) -> bool:
    parent, passed = model.tree.parent(use), model.passed_to(use)
    if type(parent) is cst.Comparison:
        return not isinstance(
            parent.comparisons[0].operator, cst.Is | cst.IsNot | cst.Equal | cst.NotEqual | cst.In | cst.NotIn
        )
    if type(parent) is cst.ComparisonTarget:
        return isinstance(parent.operator, cst.In | cst.NotIn)
    return isinstance(parent, cst.Attribute | cst.Subscript) or bool(passed and last_name(passed[0]) in _PARSERS)


def _capability_tests(model: Model, call: cst.Call) -> Iterator[Hazard]:
    name = model.device_member(call.func)
    if name == "torch.cuda.get_device_capability":
        starts: list[cst.BaseExpression] = [call]
    elif name == "torch.cuda.get_device_properties":
        parents = map(model.tree.parent, model.forward(call).uses)
        starts = [each for each in parents if type(each) is cst.Attribute and each.attr.value == "major"]
    else:
        return
    tests = sorted({test for start in starts for test in _comparisons(model, start)}, key=model.tree.span)
    for test in tests[:1] if "rocm" in model.reach_in_file(call).machines else ():
        is_reached = model.reach_in_file(test).machines >= CUDA and not _is_paired_with_vendor_test(model, test)
        if is_reached and model.reach(test, asks_for_rocm=True).machines >= CUDA:
            message = (
                "On ROCm the compute capability is the gfx number, so this misjudges AMD GPUs; test `torch.version.hip`"
            )
            yield Hazard(test, message, ROCM)


def _through_arithmetic(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = model.tree.parent(node)
    if type(parent) is cst.BinaryOperation or (type(parent) is cst.Subscript and parent.value is node):
        return parent
    whole = model.tree.parent(parent) if type(parent) is cst.Element else None
    is_version_pair = type(whole) is cst.Tuple and len(whole.elements) == 2 and whole.elements[0] is parent
    return whole if type(whole) is cst.Tuple and is_version_pair else None


def _comparisons(model: Model, start: cst.BaseExpression, depth: int = 0) -> Iterator[cst.Comparison]:
    for use in model.forward(start, _through_arithmetic).uses:
        parent = model.tree.parent(use)
        test = model.tree.parent(parent) if type(parent) is cst.ComparisonTarget else parent
        if type(test) is cst.Comparison:
            yield from [test] if _can_misjudge_amd(model, test) else []
        elif depth < 3 and (binding := _unpacked_major(model, use)):
            yield from (each for read in model.reads(binding) for each in _comparisons(model, read, depth + 1))


def _can_misjudge_amd(model: Model, test: cst.Comparison) -> bool:
    """AMD's major numbers start at 9, so no AMD GPU is taken for an older NVIDIA generation, or refused as one."""
    operator, other = test.comparisons[0].operator, test.comparisons[0].comparator
    number = integer(next(iter(elements(other)), other))
    major = number // 10 if number and number > 20 else number  # 8.6 is also written 86
    if major is None or major >= _FIRST_AMD_MAJOR:
        return not is_constant(other)
    if major < _AMPERE:
        return False  # what came before that, such as half precision, AMD's GPUs have too
    holder = model.tree.parent(test)
    is_floor = type(operator) is cst.LessThan and type(holder) is cst.If and model.exit_of(holder.body) == "refuses"
    return not is_floor and not isinstance(operator, cst.Equal | cst.NotEqual)


def _unpacked_major(model: Model, use: cst.BaseExpression) -> cst.Name | None:
    parent = model.tree.parent(use)
    targets = elements(parent.targets[0].target if type(parent) is cst.Assign else use)
    return targets[0] if targets and type(targets[0]) is cst.Name else None


def _is_paired_with_vendor_test(model: Model, test: cst.BaseExpression) -> bool:
    """As in `capability >= (9, 0) and not is_hip()`, where the guard comes second."""
    while type(parent := model.tree.parent(test)) is cst.BooleanOperation or is_not(parent):
        assert isinstance(parent, cst.BaseExpression)
        test = parent
    return any("rocm" not in side.machines and "nvidia" in side.machines for side in model.condition(test))


def _without_version(model: Model, node: cst.CSTNode) -> frozenset[str]:
    return (ROCM & model.reach(node, asks_for_rocm=True).machines) | model.broken_on(node)
