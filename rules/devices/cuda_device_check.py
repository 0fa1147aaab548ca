from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import CHECK_TRIGGERS, MISSED_BY, Check, Effect, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC104",
    "cuda-device-check",
    nodes=[cst.If, cst.Assert, cst.Attribute, cst.Comparison],
    triggers=CHECK_TRIGGERS,
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=Model.causes_of_check,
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
def cuda_device_check(node: cst.If | cst.Assert | cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """A test for a CUDA device that turns other accelerators away, or keeps them from portable work.

    `.is_cuda` and `.type == "cuda"` often stand for "not on the CPU": in an assertion, `assertTrue`, a branch, a
    filter or a flag. A list of accepted device types is reported for the targets that it leaves out. The check is left
    alone if the function, or a user of one that only checks, goes on to call an extension or a CUDA-only API, if its
    error names a CUDA library, if it refuses an option such as `args.device`, or if it only chooses a fast path.
    """
    if not isinstance(node, cst.If | cst.Assert):
        is_gate = model.settings.port and model.gate_at(model.tree.parent(node) or node)
        check = None if is_gate else model.needless_value(node)
    elif (check := model.needless_check(node)) and type(node) is cst.If:
        check = None if model.is_device_ladder(model.first_of_chain(node)) else check
    if check and (targets := _targets(model, check)):
        message = f'This test of the device {check.effect.value}; test that its type is not "cpu"'
        yield Hazard(check.atom, message, targets, check)


def _targets(model: Model, check: Check) -> frozenset[str]:
    reached = model.reach(check.holder)
    targets = model.broken_on(check.holder)
    if check.effect is Effect.FILTERS and reached.is_last_resort and not reached.is_named:
        targets = reached.machines & NOT_CUDA  # the last `else` does not fail there, but finds nothing
    elif check.effect is Effect.REJECTS and reached.is_demanded and model.is_only_probed(check.holder):
        targets = MISSED_BY
    if check.effect is Effect.OMITS:
        targets -= model.condition(check.atom).when(check.truth).machines
    return targets if check.effect is Effect.REJECTS else targets - {"cpu"}
