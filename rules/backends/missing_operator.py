from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule

_GROWTH = "import torch\n\ndef growth(transition, device):\n    return torch.linalg.eigvals({}"


@rule(
    "ACC801",
    "missing-operator",
    nodes=[cst.Call],
    extra_triggers=Model.operator_words,
    targets=frozenset({"mps", "xpu"}),
    backend_limit=True,
    examples=[Example(_GROWTH.format("transition.to(device))"), _GROWTH.format("transition.cpu()).to(device)"))],
)
def missing_operator(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """An operator that raises on a target, which has no kernel for it.

    The [tables](backends.md#operators) are those of the newest torch that the project allows, or of `--min-torch`.
    Nothing is reported in a project that sets `PYTORCH_ENABLE_MPS_FALLBACK`, or its like for XPU.
    """
    if lacking := model.missing_kernels(call, "raises"):
        releases = " or ".join(sorted(set(lacking.values())))
        message = f"`{last_name(call)}` has no kernel in torch {releases}, and raises; run it on the CPU there"
        yield Hazard(call.func, message, frozenset(lacking), call)
