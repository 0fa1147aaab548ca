from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices import indexes
from accel_lint.python.devices.apis import recommended
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.verdicts import hazard_targets
from accel_lint.python.guards import reach
from accel_lint.python.guards.proof import ACCELERATORS, CUDA
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule

_INDEX_FOLLOWS_ACCELERATOR = (2, 6)


@rule(
    "ACC101",
    "index-as-device",
    nodes=[cst.Call, cst.Integer, cst.Name, cst.Attribute],
    triggers=indexes.SOURCE_WORDS,
    extra_triggers=indexes.possible_origins,
    targets=NOT_CUDA,
    unless=is_backend_file,
    examples=[
        Example(
            """
            from deepspeed.accelerator import get_accelerator

            def upload(flag):
                return flag.to(get_accelerator().current_device())
            """,
            """
            from deepspeed.accelerator import get_accelerator

            def upload(flag):
                return flag.to(get_accelerator().current_device_name())
            """,
            fixed=True,
        )
    ],
)
def index_as_device(node: cst.BaseExpression, module: Module) -> Iterator[Hazard]:
    """An integer used as a tensor's device.

    A bare index cannot name the CPU or XLA, and before torch 2.5 (2.6 for HPU) it meant CUDA unless a backend plugin
    was loaded. The index may come from `current_device()`, `Tensor.get_device()`, `LOCAL_RANK` or a literal, through
    variables, attributes, conditionals, arguments and helpers. It is reported where it is used, and not where an index
    is wanted, as in `set_device`, `device_ids` or `torch.device(kind, index)`.

    The fix replaces the index at its source if every use is as a device, and otherwise at the use.
    """
    is_literal = type(node) is cst.Integer and indexes.is_literal_index(module, node)
    origin = "a literal" if is_literal else indexes.index_origin(module, node)
    for use in indexes.device_uses(module, node) if origin else ():
        proof = reach.proof_at(module, use)
        if (
            proof.within(ACCELERATORS)
            and not proof.within(CUDA)
            and module.project.min_torch >= _INDEX_FOLLOWS_ACCELERATOR
        ):
            continue
        advice = f"pass {recommended(module, 'current-device', 'a device')}"
        if targets := reach.broken_on(module, use) & reach.broken_on(module, node):
            problem = "It cannot name the CPU or XLA, and before torch 2.5 (2.6 for HPU) it meant CUDA"
            yield Hazard(use, f"An index from {origin} is used as a device. {problem}; {advice}", targets, node)
        elif not (type(node) is cst.Call and api_use(module, node.func)):  # such a call has a finding of its own
            problem = "behind a test for CUDA, so other accelerators are passed over; test for any accelerator"
            targets = hazard_targets(module, use) & hazard_targets(module, node)
            yield Hazard(use, f"An index from {origin} is used as a device {problem}, and {advice}", targets, node)
