import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import Model
from accel_lint.rule import Example, Hazard, rule

_PLAIN_TORCH = re.compile(r"\.(?:unbind|stack_or_none|attn_bias|\w+Mask)\b|\(\)")
_IMPORT = """
try:
    import xformers.ops as xops
except ImportError:
    xops = None
"""
_ATTEND = """
def attend(q, k, v):
    if xops is not None{}:
        return xops.memory_efficient_attention(q, k, v)
    return plain_attention(q, k, v)
"""


@rule(
    "ACC832",
    "xformers-if-importable",
    nodes=[cst.Call],
    triggers=["xformers"],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    port="only",
    examples=[Example(_IMPORT + _ATTEND.format(""), _IMPORT + _ATTEND.format(" and q.is_cuda"), fixed=True)],
)
def xformers_if_importable(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """xformers used, or switched on in a diffusers pipeline, merely because it can be imported.

    The package installs and imports on any machine, but has kernels for NVIDIA and AMD alone. The fix also tests the
    tensor's device, where the code has another branch.
    """
    if _PLAIN_TORCH.search(model.callee(call)):
        return
    if (branch := model.xformers_test(call)) and not model.handler_for(call, frozenset({"NotImplementedError"})):
        message = "xformers imports on any machine, but has kernels for CUDA only; test the device too"
        machines = model.broken_on(call) & model.reach(call).machines & model.past_flags(call)
        if machines and not model.is_never_run(call):
            yield Hazard(call.func, message, machines, (call, branch))
