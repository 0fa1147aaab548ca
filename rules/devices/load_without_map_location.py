from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import Model, decide
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC108",
    "load-without-map-location",
    nodes=[cst.Call],
    triggers=[r"load\b", "load_state_dict_from_url", "load_url"],
    targets=NOT_CUDA,
    opt_in=True,
    port="too",
    examples=[
        Example(
            "import torch\n\nmodel.load_state_dict(torch.load(path))",
            'import torch\n\nmodel.load_state_dict(torch.load(path, map_location="cpu"))',
            fixed=True,
        )
    ],
)
def load_without_map_location(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """`torch.load` with no `map_location`, or one that the project leaves None.

    Tensors go back to the device that they were saved from, so a checkpoint made on CUDA fails to load elsewhere.
    A file that the same code has just saved, or saves if it is missing, is not reported. `load_state_dict_from_url` is
    reported if it only fills a network, and its address is in sight and is not that of torchvision's weights.

    The fix loads on the CPU what only goes to `load_state_dict`. Otherwise it moves what was saved from another kind of
    accelerator to this machine's, and leaves the rest where it was.
    """
    if model.is_unmapped_load(call):
        name = "torch.load" if last_name(call) == "load" else last_name(call)
        message = f"`{name}` fails on a checkpoint saved from CUDA; pass `map_location`"
        yield Hazard(call.func, message, model.broken_on(call) or _hidden_by_handler(model, call), call)


def _hidden_by_handler(model: Model, call: cst.Call) -> frozenset[str]:
    """One that does not load in another way takes the checkpoint for missing, and the work starts afresh."""
    attempt = model.handler_for(call, frozenset({"RuntimeError"}))
    calls = (each for one in getattr(attempt, "handlers", ()) for each in model.tree.descendants(one, cst.Call))
    others = (each for each in calls if model.callee(each) == "torch.load" and not model.is_unmapped_load(each))
    is_hidden = attempt is not None and not any(others)
    return decide(model.reach(call), CUDA, model.settings.port).fails_on if is_hidden else frozenset()
