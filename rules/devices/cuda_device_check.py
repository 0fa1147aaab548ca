from collections.abc import Iterator

import libcst as cst

from accel_lint.backends import NOT_CUDA
from accel_lint.python import device_checks, ladders, reach
from accel_lint.python.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC104",
    "cuda-device-check",
    nodes=[cst.If, cst.Assert],
    triggers=device_checks.TRIGGERS,
    targets=NOT_CUDA,
    examples=[
        Example(
            """
            def push(launch, ring):
                assert ring.is_cuda, "move the ring to the GPU"
                launch(ring)
            """,
            """
            def push(launch, ring):
                assert ring.device.type not in ("cpu", "meta"), "move the ring to the GPU"
                launch(ring)
            """,
            fixed=True,
        )
    ],
)
def cuda_device_check(node: cst.If | cst.Assert, module: Module) -> Iterator[Hazard]:
    """A test for a CUDA device that turns other accelerators away, or keeps them from portable work.

    `.is_cuda` and `.type == "cuda"` often stand for "not on the CPU". The check is left alone if the function goes on
    to call an extension or a CUDA-only API, or if it only chooses a fast path.
    """
    check = device_checks.needless_check(module, node)
    if check and not (type(node) is cst.If and ladders.is_device_ladder(module, ladders.first_of_chain(module, node))):
        effect = "rejects every other accelerator" if check.rejects else "makes other accelerators skip portable work"
        message = f'This test for a CUDA device {effect}; test that the device type is not "cpu"'
        yield Hazard(check.atoms[0], message, reach.broken_on(module, node), check)
