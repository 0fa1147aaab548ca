from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import keyword, last_name, string
from accel_lint.rule import Example, Hazard, rule

_UNKNOWN_TO_LIGHTNING = frozenset({"xpu", "npu", "hpu"})
_OF_SEVERAL_PROCESSES = ("ddp", "deepspeed")


@rule(
    "ACC834",
    "lightning-lacks-backend",
    nodes=[cst.Call],
    triggers=["Trainer", "Fabric", "LightningCLI"],
    targets=_UNKNOWN_TO_LIGHTNING | {"mps"},
    unless=lambda model: not model.mentions("lightning") or model.is_backend_file() or model.has_tests(),
    backend_limit=True,
    causes=lambda model, node: ["lightning"],
    examples=[
        Example(
            'import lightning\n\ntrainer = lightning.Trainer(accelerator="auto")',
            """
            import lightning
            from plugins import XPUAccelerator

            trainer = lightning.Trainer(accelerator=XPUAccelerator())
            """,
        )
    ],
)
def lightning_lacks_backend(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """A Lightning trainer, in a project that brings it no accelerator for the target.

    Lightning 2.6 knows CUDA, MPS, TPUs and the CPU. On XPU, Ascend and Gaudi, `"auto"` silently trains on the CPU. A
    target is not reported once the project defines or uses an `XPUAccelerator`, `NPUAccelerator` or `HPUAccelerator`.
    Nor is Gaudi if the project holds Lightning to 1.6 to 2.0, which know it, or to 2.4 at most with `lightning-habana`.
    On MPS it refuses a `strategy` of several processes.
    """
    if not model.is_launcher(call):
        return
    if given := keyword(call, "accelerator"):
        values = model.sources(given.value)
        if all(string(each) in ("cpu", "mps", "tpu") or last_name(each).endswith("Accelerator") for each in values):
            return
    lacking = frozenset(each for each in _UNKNOWN_TO_LIGHTNING if not model.adds_accelerator(each))
    lacking -= {"hpu"} if model.lightning_has_hpu() else set()
    message = 'Lightning has no accelerator for these backends: "auto" trains on the CPU, and "gpu" fails; register one'
    yield Hazard(call.func, message, lacking & model.broken_on(call))
    strategy = keyword(call, "strategy")
    if strategy and (string(strategy.value) or "").startswith(_OF_SEVERAL_PROCESSES):
        message = 'Lightning refuses this strategy on MPS; pass "auto" there'
        yield Hazard(strategy.value, message, model.broken_on(call) & {"mps"})
