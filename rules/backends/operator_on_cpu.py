from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule

_GROWTH = "import torch\n\ndef growth(transition, device):\n    return torch.linalg.eigvals({}"


@rule(
    "ACC802",
    "operator-on-cpu",
    nodes=[cst.Call],
    extra_triggers=Model.operator_words,
    targets=frozenset({"xpu", "npu", "hpu"}),
    backend_limit=True,
    causes=lambda model, node: [("on the CPU", last_name(node))],
    examples=[Example(_GROWTH.format("transition.to(device))"), _GROWTH.format("transition.cpu()).to(device)"))],
)
def operator_on_cpu(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """An operator that a target runs by copying its operands to the CPU and back.

    The result is right, so this matters only where the call is frequent. `--ignore operator-on-cpu` leaves what fails.
    """
    if lacking := model.missing_kernels(call, "falls-back"):
        releases = " or ".join(sorted(set(lacking.values())))
        message = f"`{last_name(call)}` has no kernel in torch {releases}, and falls back on the CPU: slow, not broken"
        yield Hazard(call.func, message, frozenset(lacking))
