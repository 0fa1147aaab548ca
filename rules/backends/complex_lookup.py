from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.rule import Example, Hazard, rule

_TURNS = """
import torch

def turns(angles, positions: torch.Tensor, device):
    table = torch.polar(torch.ones_like(angles), angles).to(device)
    return {}
"""


@rule(
    "ACC806",
    "complex-lookup",
    nodes=[cst.Subscript, cst.Call],
    extra_triggers=Model.lookup_offsets,
    targets=frozenset({"npu"}),
    backend_limit=True,
    causes=Model.once_for_function("complex"),
    examples=[
        Example(
            _TURNS.format("table[positions]"),
            _TURNS.format("torch.complex(table.real[positions], table.imag[positions])"),
            fixed=True,
        )
    ],
)
def complex_lookup(node: cst.Subscript | cst.Call, model: Model) -> Iterator[Hazard]:
    """A complex tensor on the device that is indexed by a tensor, or gathered from, as rotary tables are.

    Ascend's operators for the two take no complex input. Slices and `index_select` work.
    """
    if machines := model.complex_lookup(node) & {"npu"}:
        message = "Ascend cannot index or gather a complex tensor; look up its real and imaginary parts"
        yield Hazard(node, message, machines, node)
