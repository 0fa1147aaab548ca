from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices import device_checks, ladders
from accel_lint.python.devices.device_checks import Check, Effect
from accel_lint.python.devices.verdicts import MISSED_BY
from accel_lint.python.guards import reach
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC104",
    "cuda-device-check",
    nodes=[cst.If, cst.Assert, cst.Attribute, cst.Comparison],
    triggers=device_checks.TRIGGERS,
    lazy_blocks=True,
    targets=NOT_CUDA,
    unless=is_backend_file,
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
def cuda_device_check(node: cst.If | cst.Assert | cst.BaseExpression, module: Module) -> Iterator[Hazard]:
    """A test for a CUDA device that turns other accelerators away, or keeps them from portable work.

    `.is_cuda` and `.type == "cuda"` often stand for "not on the CPU": in an assertion, a branch, a filter or a
    flag. A list of accepted device types is reported for the targets that it leaves out. The check is left alone if
    the function goes on to call an extension or a CUDA-only API, if its error names a CUDA library, if it refuses an
    option such as `args.device`, or if it only chooses a fast path.
    """
    if not isinstance(node, cst.If | cst.Assert):
        check = device_checks.needless_value(module, node)
    elif (check := device_checks.needless_check(module, node)) and type(node) is cst.If:
        check = None if ladders.is_device_ladder(module, ladders.first_of_chain(module, node)) else check
    if check and (targets := _targets(module, check)):
        message = f'This test of the device {check.effect.value}; test that its type is not "cpu"'
        yield Hazard(check.atom, message, targets, check)


def _targets(module: Module, check: Check) -> frozenset[str]:
    proof = reach.proof_at(module, check.holder)
    targets = reach.broken_on(module, check.holder)
    if check.effect is Effect.FILTERS and proof.fallback and not proof.chosen:
        targets = proof.machines & NOT_CUDA  # the last `else` does not fail there, but finds nothing
    elif check.effect is Effect.REJECTS and proof.demanded and reach.is_only_probed(module, check.holder):
        targets = MISSED_BY
    if check.effect is Effect.OMITS:
        targets -= outcomes(module, check.atom).when(check.truth).machines
    return targets if check.effect is Effect.REJECTS else targets - {"cpu"}
