from collections.abc import Iterator

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.targets import ROCM
from accel_lint.python.model import BATCH_TRIGGERS, WIDE_TRIGGERS, Model
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule

_PROBLEMS = {
    "moved": "A float64 tensor is put on the device",
    "converted": "Data that may be on the device becomes float64",
    "registered": "A float64 tensor will go to the device with its module",
    "default": "Every new tensor will be float64",
}


@rule(
    "ACC305",
    "unsupported-dtype",
    nodes=[cst.Attribute, cst.Name],
    triggers=[*WIDE_TRIGGERS, *BATCH_TRIGGERS, r"float8_e4m3fn\b"],
    targets=ROCM | {"mps", "xpu"},
    backend_limit=True,
    causes=Model.once_for_function("dtypes"),
    examples=[
        Example(
            "import torch\n\ndef times(n, device):\n    return torch.arange(n, dtype=torch.float64).to(device)",
            "import torch\n\ndef times(n, device):\n    return torch.arange(n, dtype=torch.float64).float().to(device)",
        ),
        Example(
            """
            import numpy as np
            import torch

            def ramp(n, device):
                return torch.from_numpy(np.linspace(0, 1, n)).to(device).float()
            """,
            """
            import numpy as np
            import torch

            def ramp(n, device):
                return torch.from_numpy(np.linspace(0, 1, n)).float().to(device)
            """,
            fixed=True,
        ),
    ],
)
def unsupported_dtype(node: cst.Attribute | cst.Name, model: Model) -> Iterator[Hazard]:
    """float64 on the device, or `float8_e4m3fn` with no `fnuz` branch.

    MPS has no float64 or complex128, and nor have Intel's Arc A-series cards. NumPy's floats are float64 unless told
    otherwise, and so is a batch of Python's floats: a dataset's sample is followed through torch's `DataLoader` to its
    move. A port also reports data of unknown place that comes from the project's users, as the port moves it to the
    device. AMD's MI300 computes in `float8_e4m3fnuz`. It can store and convert the other kind, so code that no
    kernel is near is left out, as is code for MXFP8 or NVFP4, which has no such choice.

    The fix narrows before the move what is narrowed just after it. To give up precision anywhere else is your choice.
    """
    if type(node) is cst.Attribute and node.attr.value == "float8_e4m3fn":
        if model.is_float8_of_nvidia(node):
            message = "MI300 computes in `float8_e4m3fnuz`, not `float8_e4m3fn`; choose by the GPU"
            yield Hazard(node, message, ROCM & model.reach(node).machines)
    elif last_name(node) in BATCH_TRIGGERS:
        maker = model.call_of(node) or model.tree.parent(node)
        for part, move, machines in model.wide_samples(maker) if isinstance(maker, cst.Call | cst.FunctionDef) else ():
            where = globs.relative(move.module.source.path, model.project.root)
            message = f"A batch of this goes to the device in {where} as float64, which {_lacking(machines)}"
            yield Hazard(part, f"{message}; use float32 here", machines)
    elif type(node) is cst.Attribute or model.is_variable(cst.ensure_type(node, cst.Name)):
        for call, machines, how in model.wide_tensors(node):
            yield Hazard(call, f"{_PROBLEMS[how]}, which {_lacking(machines)}; use float32 there", machines, call)


def _lacking(machines: frozenset[str]) -> str:
    return "MPS and some Intel GPUs lack" if "mps" in machines else "some Intel GPUs lack (`has_fp64`)"
