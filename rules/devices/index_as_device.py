from collections.abc import Iterator
from itertools import chain

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import ACCELERATORS, CPU, CUDA
from accel_lint.python.model import INDEX_FOLLOWS_ACCELERATOR, SOURCE_WORDS, Model
from accel_lint.python.syntax.nodes import last_name, string
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC101",
    "index-as-device",
    nodes=[cst.Call, cst.Integer, cst.Name, cst.Attribute],
    triggers=SOURCE_WORDS,
    extra_triggers=lambda model: chain(*model.possible_origins().values()),
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=lambda model, use: _sources(model, use),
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
def index_as_device(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """An integer used as a tensor's device.

    A bare index cannot name the CPU or XLA, and before torch 2.5 (2.6 for HPU) it meant CUDA unless a backend plugin
    was loaded. The index may come from `current_device()`, `Tensor.get_device()`, `LOCAL_RANK` or a literal, through
    variables, attributes, conditionals, arguments and helpers. It is reported where it is used, and not where an index
    is wanted, as in `set_device`, `device_ids` or `torch.device(kind, index)`.

    The fix replaces the index at its source if every use is as a device, and otherwise at the use.
    A port reports the source if that is the place to change, with the uses as related places.
    """
    found = list(_at_uses(model, node))
    if found and _is_mended_at_source(model, node, [each.node for each in found]):
        targets = frozenset().union(*(each.targets or () for each in found))
        yield from [Hazard(node, found[0].message, targets, node)] * bool(targets)
    yield from found


def _is_mended_at_source(model: Model, node: cst.BaseExpression, uses: list[cst.BaseExpression]) -> bool:
    """A port names the place to change: a call whose result is only a device, or a number passed among devices."""
    if not model.settings.port or any(model.tree.statement(each) is model.tree.statement(node) for each in uses):
        return False
    if type(node) is cst.Integer:
        return all(any(string(each) or other.literal_in(each) for other, each in model.origins(use)) for use in uses)
    is_own = (
        type(node) is cst.Call and last_name(node) in ("current_device", "get_device") and not model.api_use(node.func)
    )
    return is_own and model.forward(node).uses == model.device_uses(node)


def _sources(model: Model, use: cst.BaseExpression) -> Iterator[Span]:
    found = model.origins(use) if model.settings.port else ((model, each) for each in model.sources(use))
    return (span for other, each in found if other is model for span in model.causes_of_index(each))


def _at_uses(model: Model, node: cst.BaseExpression) -> Iterator[Hazard]:
    for use, origin in model.index_uses(node):
        reached = model.reach(use)
        if model.settings.port and model.min_torch >= INDEX_FOLLOWS_ACCELERATOR:
            if "cpu" in model.broken_on(use) & model.broken_on(node):
                message = f"An index from {origin} is used as a device. It cannot name the CPU; pass a device"
                yield Hazard(use, message, CPU, node)
            continue
        if reached.within(ACCELERATORS) and not reached.within(CUDA) and model.min_torch >= INDEX_FOLLOWS_ACCELERATOR:
            continue
        advice = f"pass {model.recommended('current-device', 'a device')}"
        if targets := model.broken_on(use) & model.broken_on(node):
            problem = "It cannot name the CPU or XLA, and before torch 2.5 (2.6 for HPU) it meant CUDA"
            is_of_cuda = type(node) is cst.Call and model.api_use(node.func) is not None
            targets &= CPU if model.min_torch >= INDEX_FOLLOWS_ACCELERATOR and not is_of_cuda else targets
            yield Hazard(use, f"An index from {origin} is used as a device. {problem}; {advice}", targets, node)
        elif not (type(node) is cst.Call and model.api_use(node.func)):  # such a call has a finding of its own
            problem = "behind a test for CUDA, so other accelerators are passed over; test for any accelerator"
            targets = model.hazard_targets(use) & model.hazard_targets(node)
            yield Hazard(use, f"An index from {origin} is used as a device {problem}, and {advice}", targets, node)
