from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import CPU_STRING, CUDA_WORD, MISSED_BY, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC106",
    "cuda-or-cpu",
    nodes=[cst.If, cst.IfExp],
    triggers=[CUDA_WORD, CPU_STRING],
    extra_triggers=Model.offsets_left_behind,
    targets=MISSED_BY,
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            import torch

            device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
            """,
            """
            import torch

            device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
            """,
            fixed=True,
        )
    ],
)
def cuda_or_cpu(node: cst.If | cst.IfExp, model: Model) -> Iterator[Hazard]:
    """CUDA if it is available, and otherwise the CPU.

    On any other accelerator the program silently runs on the CPU. The fix is unsafe because it moves the program to
    that accelerator. It also changes the flags, checks and guarded code in the file that depend on the choice.

    Once fixes have given a project its device module, so is any `is_available()` or switch such as `use_cuda` that
    leaves data on the CPU, as that data would meet what has moved.
    """
    if model.may_pick_cpu(node) and model.is_cuda_or_cpu(first := model.first_of_chain(node)):
        head = model.reported_at(first)
        advice = model.recommended("device", "`torch.accelerator.current_accelerator`")
        message = f"Without CUDA this picks the CPU, even where there is another accelerator; use {advice}"
        targets = model.broken_on(first) & MISSED_BY - {kind for kind, _ in model.later_branches(first)}
        yield Hazard(head.test if type(head) is cst.If else head, message, targets, first)
    elif targets := model.kept_on_cpu(node):
        message = "Only on CUDA does this move its data, and other data goes to any accelerator; widen the test"
        yield Hazard(node.test, message, targets, node)
