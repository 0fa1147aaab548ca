from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices import ladders
from accel_lint.python.devices.apis import recommended
from accel_lint.python.devices.cuda_api import CUDA_WORD
from accel_lint.python.guards import reach
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC106",
    "cuda-or-cpu",
    nodes=[cst.If, cst.IfExp],
    triggers=[CUDA_WORD, r"""cpu["'](?:\)?(?:\s+if\b|[ \t]*[\n#])|(?<=else .cpu.)|(?<=else torch.device..cpu.))"""],
    lazy_blocks=True,
    targets=NOT_CUDA,
    unless=is_backend_file,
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
def cuda_or_cpu(node: cst.If | cst.IfExp, module: Module) -> Iterator[Hazard]:
    """CUDA if it is available, and otherwise the CPU.

    On any other accelerator the program silently runs on the CPU. The fix is unsafe because it moves the program to
    that accelerator. It also changes the flags, checks and guarded code in the file that depend on the choice.
    """
    if ladders.may_pick_cpu(module, node) and ladders.is_cuda_or_cpu(
        module, first := ladders.first_of_chain(module, node)
    ):
        head = ladders.reported_at(module, first)
        advice = recommended(module, "device", "`torch.accelerator.current_accelerator`")
        message = f"Without CUDA this picks the CPU, even where there is another accelerator; use {advice}"
        yield Hazard(head.test if type(head) is cst.If else head, message, reach.broken_on(module, first), first)
