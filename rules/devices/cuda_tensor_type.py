import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import CUDA_WORD, Model
from accel_lint.python.syntax.nodes import elements, last_name, shape, string
from accel_lint.rule import Example, Hazard, rule

_TYPE_NAME = re.compile(r"torch\.cuda\.\w+Tensor")
_CPU_TYPE_NAME = re.compile(r"torch\.\w+Tensor")


@rule(
    "ACC105",
    "cuda-tensor-type",
    nodes=[cst.Attribute, cst.Name, cst.SimpleString],
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            import torch

            def zeros(rows):
                return torch.cuda.FloatTensor(rows, 3).zero_()
            """,
            """
            import torch

            def zeros(rows, device):
                return torch.zeros(rows, 3, dtype=torch.float32, device=device)
            """,
        )
    ],
)
def cuda_tensor_type(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """`torch.cuda.FloatTensor` and its kin.

    The fix writes `torch.empty` for a shape, `torch.tensor` for data, `.new` for what may be either, and `.to` for
    `.type(...)`. An `isinstance` test has none. If it lists the CPU's types too, only a port reports it.
    """
    if type(node) is cst.SimpleString:
        name = string(node) or ""
        if not _TYPE_NAME.fullmatch(name) or not _is_used_as_type(model, node):
            return
    elif (use := model.api_use(node)) and use.vendor == "cuda" and use.entry.role == "tensor-type":
        name = use.spelt
        if type(model.tree.parent(node)) is cst.Element and not _is_unpacked(model, node):
            if not _is_first_tested_for(model, node):
                return  # listed, as in a table of types
        if _is_beside_test_for_any_tensor(model, node):
            return
    elif model.is_home_of_types(node):
        name = "torch.cuda.*Tensor"
    else:
        return
    problem = model.consequence(node, "is a tensor on NVIDIA and AMD GPUs only")
    yield Hazard(node, f"`{name}` {problem}; give a `dtype` and a `device`", model.hazard_targets(node))


def _is_unpacked(model: Model, node: cst.BaseExpression) -> bool:
    """As in `dtype, count = torch.cuda.FloatTensor, 1`, here or after a `return`."""
    return any(use is not node for _, found in model.destinations(node) for use in found.uses)


def _is_first_tested_for(model: Model, node: cst.BaseExpression) -> bool:
    """In an `isinstance`, which data on other accelerators fails. Beside the CPU's types, only a port minds that."""
    listed = model.tree.enclosing(node, cst.Tuple)
    passed = listed and model.passed_to(listed)
    if not passed or model.callee(passed[0]) != "isinstance":
        return False
    names = [model.qualified_name(each) or "" for each in elements(listed)]
    if "torch.Tensor" in names or (not model.settings.port and any(map(_CPU_TYPE_NAME.fullmatch, names))):
        return False
    return [each for each, name in zip(elements(listed), names, strict=True) if "cuda" in name][:1] == [node]


def _is_beside_test_for_any_tensor(model: Model, node: cst.BaseExpression) -> bool:
    """As in `isinstance(x, torch.cuda.FloatTensor) or isinstance(x, torch.Tensor)`."""
    test = model.tree.enclosing(node, cst.Call)
    if not test or model.callee(test) != "isinstance":
        return False
    whole: cst.CSTNode = test
    while type(parent := model.tree.parent(whole)) is cst.BooleanOperation and type(parent.operator) is cst.Or:
        whole = parent
    others = (each for each in model.tree.descendants(whole, cst.Call) if each.args and each is not test)
    same = (each for each in others if shape(each.args[0].value) == shape(test.args[0].value))
    return any(
        model.callee(each) == "torch.is_tensor"
        or (model.callee(each) == "isinstance" and model.qualified_name(each.args[-1].value) == "torch.Tensor")
        for each in same
        if type(getattr(model.tree.parent(each), "operator", None)) is cst.Or
    )


def _is_used_as_type(model: Model, name: cst.SimpleString) -> bool:
    """Given to `.type()`, or listed first among what `.type()` is compared with, where the CPU's types are not."""
    calls = (other.passed_to(use) for other, found in model.destinations(name) for use in found.uses)
    if any(last_name(each[0]) in ("type", "set_default_tensor_type") for each in calls if each):
        return True
    parent = model.tree.parent(name)
    if type(parent) is cst.Arg:
        return False
    listed = model.tree.parent(parent) if type(parent) is cst.Element else name
    names = [string(each) or "" for each in elements(listed) or [name]]
    if names[0] != string(name) or any(map(_CPU_TYPE_NAME.fullmatch, names)):
        return False
    tests = (model.tree.enclosing(use, cst.Comparison) for use in model.forward(listed).uses)  # type: ignore[arg-type]
    return any(test and last_name(test.left) == "type" for test in tests)
