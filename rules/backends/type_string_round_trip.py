from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.rule import Example, Hazard, rule

_OFFSETS = "import torch\n\ndef offsets(features):\n    return torch.arange(8).{}"


@rule(
    "ACC804",
    "type-string-round-trip",
    nodes=[cst.Call],
    triggers=[r"type\s*\("],
    targets=frozenset({"mps"}),
    unless=lambda model: not model.offsets_of(r"\.\s*type\b"),
    backend_limit=True,
    examples=[Example(_OFFSETS.format("type(features.type())"), _OFFSETS.format("type_as(features)"), fixed=True)],
)
def type_string_round_trip(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """`x.type(y.type())`, also through variables and arguments.

    A tensor on MPS calls its type `torch.mps.FloatTensor`, and torch does not take that name back.

    The fix is unsafe because `type_as` goes to the GPU that `y` is on, and the name means the current one.
    """
    if machines := model.type_round_trip(call) & {"mps"}:
        yield Hazard(call, "The name that `.type()` gives on MPS is refused here; use `.type_as()`", machines, call)
