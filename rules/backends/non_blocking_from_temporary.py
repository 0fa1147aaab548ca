from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import keyword
from accel_lint.rule import Example, Hazard, rule

_PROMPT = "import torch\n\ndef prompt(clicks, device: torch.device):\n    return torch.tensor(clicks).to(device, {})"


@rule(
    "ACC805",
    "non-blocking-from-temporary",
    nodes=[cst.Call],
    triggers=["non_blocking"],
    targets=frozenset({"mps"}),
    backend_limit=True,
    causes=Model.once_for_function("copies"),
    examples=[
        Example(_PROMPT.format("non_blocking=True"), _PROMPT.format('non_blocking=device.type != "mps"'), fixed=True)
    ],
)
def non_blocking_from_temporary(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """`non_blocking=True` on a copy to the device from a host tensor that is then freed.

    CUDA has read pageable memory by the time the call returns. MPS reads it later, and gives wrong values with no
    error. That is so for a tensor made on the spot, one in a local variable, and a loader's batch, or an item
    of one, that its copy replaces.
    """
    option = keyword(call, "non_blocking")
    if option and (machines := model.unfinished_copy(call) & {"mps"}) and not model.is_never_run(call):
        message = "The source may be freed before MPS has copied it, which gives wrong values; wait for the copy there"
        yield Hazard(option.value, message, machines, call)
