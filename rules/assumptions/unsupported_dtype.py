from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.facts.conventions import says
from accel_lint.python.model import WIDE_TRIGGERS, Model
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
    triggers=[*WIDE_TRIGGERS, r"float8_e4m3fn\b"],
    extra_triggers=Model.array_conversions,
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
    otherwise. A port also reports data of unknown place that comes from the project's users, as the port moves it to
    the device. AMD's MI300 computes in `float8_e4m3fnuz`; code for MXFP8 or NVFP4 has no such choice, and is left out.

    The fix narrows before the move what is narrowed just after it. To give up precision anywhere else is your choice.
    """
    if type(node) is cst.Attribute and node.attr.value == "float8_e4m3fn":
        yield from _float8(node, model)
    elif type(node) is cst.Attribute or model.is_variable(cst.ensure_type(node, cst.Name)):
        for call, machines, how in model.wide_tensors(node):
            lacking = "MPS and some Intel GPUs lack" if "mps" in machines else "some Intel GPUs lack (`has_fp64`)"
            yield Hazard(call, f"{_PROBLEMS[how]}, which {lacking}; use float32 there", machines, call)


def _float8(node: cst.Attribute, model: Model) -> Iterator[Hazard]:
    is_listed = isinstance(model.tree.parent(node), cst.ComparisonTarget | cst.Element | cst.DictElement)
    if model.qualified_name(node) == "torch.float8_e4m3fn" and not is_listed:
        has_branch = any("fnuz" in each.value for each in model.select(cst.Name, "fnuz"))
        if not has_branch and not _is_block_scaled(node, model) and not model.is_host_test(model.function_of(node)):
            message = "MI300 computes in `float8_e4m3fnuz`, not `float8_e4m3fn`; choose by the GPU"
            yield Hazard(node, message, ROCM & model.reach(node).machines)


def _is_block_scaled(node: cst.Attribute, model: Model) -> bool:
    """The MX formats and NVFP4 are defined on `float8_e4m3fn`, so there is nothing to choose."""
    function, passed = model.tree.enclosing(node, cst.FunctionDef), model.passed_to(node)
    tested = (name for each, truth in model.tests_around(node) if truth for name in model.public_names(each.test))
    return says("block-scaled", function.name.value if function else "", last_name(passed and passed[0]), *tested)
