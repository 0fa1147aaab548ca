from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.model import MOST_WARPS, Model
from accel_lint.rule import Example, Hazard, rule

_LAUNCH = "import torch\n\ndef run(kernel, rows):\n    kernel[(len(rows),)](rows, num_warps={})"
_OUTCOMES = {"launch": "the launch fails", "config": "autotuning fails, or from Triton 3.4 skips this"}


@rule(
    "ACC810",
    "triton-warps",
    nodes=[cst.Integer],
    extra_triggers=Model.warp_counts,
    targets=ROCM,
    backend_limit=True,
    causes=Model.once_for_function("warps"),
    examples=[Example(_LAUNCH.format("32"), _LAUNCH.format("16 if torch.version.hip else 32"), fixed=True)],
)
def triton_warps(number: cst.Integer, model: Model) -> Iterator[Hazard]:
    """32 warps for a Triton kernel, at its launch or in a `Config`.

    A block holds 1024 threads, and a warp of AMD's Instinct GPUs has 64. The number is followed through helpers, lists
    of choices and other files.

    The fix is unsafe because Radeon cards, whose warps have 32 lanes, get half the threads too.
    """
    if number.evaluated_value == 2 * MOST_WARPS and (kind := model.warps_option(number)):
        message = f"32 warps of 64 lanes are more than a block holds, so {_OUTCOMES[kind]}; use at most 16 on ROCm"
        yield Hazard(number, message)
