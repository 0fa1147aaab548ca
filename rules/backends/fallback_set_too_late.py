from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import FALLBACK_SWITCHES, Model
from accel_lint.rule import Example, Hazard, rule

_SWITCH = 'os.environ["PYTORCH_ENABLE_MPS_FALLBACK"] = "1"'


@rule(
    "ACC803",
    "fallback-set-too-late",
    nodes=[cst.SimpleString],
    triggers=["PYTORCH_ENABLE_"],
    targets=frozenset(FALLBACK_SWITCHES.values()),
    backend_limit=True,
    examples=[
        Example(f"import os\n\nimport torch\n\n{_SWITCH}", f"import os\n\n{_SWITCH}\n\nimport torch", fixed=True)
    ],
)
def fallback_set_too_late(name: cst.SimpleString, model: Model) -> Iterator[Hazard]:
    """`PYTORCH_ENABLE_MPS_FALLBACK`, or its like for XPU, set after torch is imported.

    Torch reads it once, as its library loads. Imports are followed through the project's modules. Code that goes on to
    start another process, which inherits the variable, is not reported.
    """
    setter = model.switch_set_by(name)
    if setter and model.is_after_torch(setter):
        message = f"`{name.raw_value}` has no effect once torch is imported; set it first"
        yield Hazard(name, message, model.reach(name).machines & {FALLBACK_SWITCHES[name.raw_value]}, setter)
