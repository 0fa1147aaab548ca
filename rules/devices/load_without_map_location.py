from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument, has_stars
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC108",
    "load-without-map-location",
    nodes=[cst.Call],
    triggers=[r"load\b"],
    targets=NOT_CUDA,
    opt_in=True,
    examples=[
        Example(
            "import torch\n\nstate = torch.load(path)", 'import torch\n\nstate = torch.load(path, map_location="cpu")'
        )
    ],
)
def load_without_map_location(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """`torch.load` with no `map_location`.

    Tensors go back to the device that they were saved from, so a checkpoint made on CUDA fails to load elsewhere.
    """
    if (
        model.qualified_name(call.func) == "torch.load"
        and not argument(call, 1, "map_location")
        and not has_stars(call)
    ):
        message = "`torch.load` fails on a checkpoint saved from CUDA; pass `map_location`"
        yield Hazard(call.func, message, model.broken_on(call))
