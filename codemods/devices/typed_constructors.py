"""What a call such as `torch.FloatTensor(x)` makes: an empty tensor of that size, or one of that data."""

from collections.abc import Sequence

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import elements, last_name, string

_LISTING = ("list", "tolist", "range")


def type_name(model: Model, node: cst.CSTNode) -> str:
    return string(node) or model.qualified_name(node) or ""


def factory_for(model: Model, arguments: Sequence[cst.Arg]) -> str | None:
    """None if the argument may be either a size or data."""
    if len(arguments) != 1:
        return "empty"
    given = model.sources(arguments[0].value)
    if arguments[0].star:  # which may unpack to one list, or to nothing
        return "empty" if all(_is_size(each) or len(elements(each)) > 1 for each in given) else None
    kinds = {_factory_of(model, source) for source in given}
    return kinds.pop() if len(kinds) == 1 else None


def _is_size(node: cst.CSTNode) -> bool:
    return last_name(node.value if type(node) is cst.Subscript else node) in ("size", "shape", "numel", "item", "Size")


def _factory_of(model: Model, node: cst.CSTNode) -> str | None:
    if isinstance(node, cst.List | cst.Tuple | cst.ListComp):
        return "tensor"
    if type(node) is cst.BinaryOperation and type(node.operator) is cst.MatrixMultiply:
        return None
    if type(node) is cst.BinaryOperation and any(_is_listed(model, each) for each in (node.left, node.right)):
        return "tensor"
    if _is_size(node):
        return "empty"
    if type(node) is cst.Call and (last_name(node) in _LISTING or _makes_array(model, node)):
        return "tensor"
    return "empty" if isinstance(node, cst.BaseExpression) and model.is_integer(node) else None


def _is_listed(model: Model, operand: cst.BaseExpression) -> bool:
    """A list, or an array with dimensions, which arithmetic keeps."""
    is_of_numpy = type(operand) is cst.Call and model.callee(operand).startswith("numpy.")
    return type(operand) is cst.List or (is_of_numpy and model.tensor_of(operand).has_dimensions)


def _makes_array(model: Model, call: cst.Call) -> bool:
    """Much of NumPy may also give one integer, which is a size."""
    name = model.callee(call)
    is_array = name in ("numpy.array", "numpy.asarray")
    return is_array or (name.startswith("numpy.") and model.tensor_of(call).has_dimensions)
