"""What NumPy's functions make. Float64 spreads to all that is computed from it, so only the exceptions are listed."""

import re
from collections.abc import Callable

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, has_stars, last_name
from accel_lint.python.tensors.dtypes import is_picture, with_dtype
from accel_lint.python.tensors.lattice import WIDE, Tensor, as_ratio, combined, either
from accel_lint.python.tensors.placement import HOST

Inference = Callable[[Module, cst.CSTNode], Tensor]
_ARRAY, _DOUBLES = Tensor("numpy", "", HOST, True), Tensor("numpy", "float64", HOST, True)
_PIXELS = _ARRAY._replace(dtype="small")
_CONVERTERS = ("array", "asarray", "asanyarray", "full", "zeros_like", "ones_like", "empty_like")


def made_by(module: Module, call: cst.Call, name: str, tensor_of: Inference) -> Tensor | None:
    """For a function that makes an array of no other, or converts one."""
    facts, operands = table("tensors")["numpy"], [each.value for each in call.args if not each.keyword]
    if name in facts["float64"] or name.startswith("polynomial."):
        position = facts["float64"].get(name, -1)
        return with_dtype(module, call, _DOUBLES, argument(call, position) if position >= 0 else None)
    if name.startswith("random.") and (position := facts["random"].get(name.removeprefix("random."))) is not None:
        return _DOUBLES if argument(call, position, "size") or has_stars(call) else Tensor("python", "float64", HOST)
    if name == "arange" and operands:
        dtypes = {tensor_of(module, each).dtype for each in operands[:3]}
        made = _DOUBLES if "float64" in dtypes else _ARRAY._replace(dtype="int64")
        return with_dtype(module, call, made, argument(call, 3))
    if name in _CONVERTERS and len(operands) > (name == "full"):
        given = operands[name == "full"]
        data = _PIXELS if is_picture(module, given) else tensor_of(module, given)
        made = data._replace(library="numpy", has_dimensions=data.has_dimensions or name == "full")
        return with_dtype(module, call, made, argument(call, 1 + (name == "full")))
    return None


def computed_by(
    module: Module, call: cst.Call, name: str, operands: list[cst.BaseExpression], tensor_of: Inference
) -> Tensor:
    """For any other function, or method of an array."""
    facts, word = table("tensors")["numpy"], name.rpartition(".")[2]
    if dtype := argument(call, None, "dtype"):
        return with_dtype(module, call, _ARRAY, dtype)
    if name in facts["int64"] and not argument(call, 1 if name == "bincount" else None, "weights"):
        return Tensor("numpy", "int64", HOST, name != "random.randint" or bool(argument(call, 2, "size")))
    operands = operands[:1] if word in facts["keeps"] else operands[word in ("where", "einsum") :]
    if re.fullmatch(r"fft\.i?r?fft[2n]?", name) and operands and tensor_of(module, operands[0]).dtype in WIDE:
        return _ARRAY._replace(dtype="float64" if word.startswith("ir") else "complex128")
    if re.fullmatch(facts["other"], name) or not operands or has_stars(call):
        return Tensor("numpy", "", HOST)
    joined = either if word in facts["apart"] else combined
    found = joined([tensor_of(module, each) for each in operands])._replace(library="numpy", on=HOST)
    found = as_ratio(found) if word.endswith("divide") and word != "floor_divide" else found
    is_reduced = word in facts["reduces"] and not argument(call, None, "axis")
    is_known = found.dtype in ("float64", "pending") or (word in facts["keeps"] and found.dtype != "complex64")
    found = found._replace(has_dimensions=found.has_dimensions and not is_reduced)
    return found if is_known else Tensor("numpy", "", HOST)


def image_from(module: Module, call: cst.Call, tensor_of: Inference) -> Tensor | None:
    name, flags = callee(module, call), argument(call, 1, "flags")
    if name == "cv2.imread" and (flags is None or last_name(flags) in ("IMREAD_COLOR", "IMREAD_GRAYSCALE")):
        return _PIXELS
    is_kept = name.startswith("cv2.") and last_name(call) in table("tensors")["opencv"]["keeps"] and call.args
    return tensor_of(module, call.args[0].value)._replace(library="numpy", on=HOST) if is_kept else None
