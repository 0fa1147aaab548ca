from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import CUDA_WORD, Model
from accel_lint.python.syntax.nodes import string
from accel_lint.rule import Example, Hazard, rule

_SERVE = """
import argparse
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--device", choices=[{}], default="cpu")
net = torch.nn.Linear(4, 2).to(parser.parse_args().device)
"""


@rule(
    "ACC836",
    "device-choices",
    nodes=[cst.Call, cst.AnnAssign, cst.Param],
    triggers=[CUDA_WORD, "choices", "Choice"],
    targets=NOT_CUDA,
    unless=lambda model: model.is_backend_file() or model.has_tests(),
    port="only",
    examples=[
        Example(_SERVE.format('"cpu", "cuda"'), _SERVE.format('"cpu", "cuda", "xpu", "npu", "hpu", "mps"'), fixed=True)
    ],
)
def device_choices(node: cst.Call | cst.AnnAssign | cst.Param, model: Model) -> Iterator[Hazard]:
    """A device option whose list of choices has CUDA and leaves out a target.

    argparse's `choices` and `click.Choice` are read, and a `Literal` where pydantic or typer enforce it. The fix adds
    the targets, unless the device is handed to a library with a runtime of its own.
    """
    if choices := model.device_choices(node):
        missing = NOT_CUDA - {"cpu", *map(string, choices.items)}
        message = "This option refuses the device types that it does not list; add them"
        yield Hazard(choices.at, message, missing & model.broken_on(node), choices)
