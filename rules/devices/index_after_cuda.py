from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import MISSED_BY, Model
from accel_lint.python.syntax.nodes import argument, integer, last_name, receiver, string
from accel_lint.rule import Example, Hazard, rule

_PREFIX = "cuda:"
_STRIP = ("replace", "removeprefix", "lstrip", "strip")


@rule(
    "ACC110",
    "index-after-cuda",
    nodes=[cst.Call],
    triggers=[r"""cuda:["']""", r"5\s*:\s*\]"],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            def index_of(device):
                return int(device.replace("cuda:", ""))
            """,
            """
            def index_of(device):
                return int(device.split(":")[-1])
            """,
            fixed=True,
        )
    ],
)
def index_after_cuda(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """A device's index, read from its name by cutting off `"cuda:"` or five characters.

    `int` raises on what is left of `"xpu:0"`. A `try` that catches this is taken to be the test for CUDA.
    """
    text = argument(call, 0) if last_name(call) == "int" else None
    if text and (name := _whole_name(model, text)) and not model.handler_for(call, frozenset({"ValueError"})):
        message = 'This finds an index only after "cuda:"; split the name at the colon'
        yield Hazard(text, message, model.broken_on(call) & MISSED_BY, name)


def _whole_name(model: Model, rest: cst.BaseExpression) -> cst.BaseExpression | None:
    """The string of which `rest` is what follows the prefix."""
    if type(rest) is cst.Call:
        is_cut = last_name(rest) in _STRIP and string(argument(rest, 0)) == _PREFIX
        return receiver(rest) if is_cut and (last_name(rest) != "replace" or string(argument(rest, 1)) == "") else None
    if type(rest) is not cst.Subscript:
        return None
    whole, part = rest.value, rest.slice[0].slice
    if type(part) is cst.Index:
        is_split = type(whole) is cst.Call and last_name(whole) == "split" and string(argument(whole, 0)) == _PREFIX
        return receiver(whole) if type(whole) is cst.Call and is_split and integer(part.value) != 0 else None
    if type(part) is not cst.Slice or part.upper or part.step:
        return None
    if type(part.lower) is cst.Call:
        return whole if last_name(part.lower) == "len" and string(argument(part.lower, 0)) == _PREFIX else None
    device = argument(whole, 0) if type(whole) is cst.Call and last_name(whole) == "str" else whole
    return whole if integer(part.lower) == len(_PREFIX) and model.holds_device(device) else None
