from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import ACCELERATORS, NVIDIA
from accel_lint.python.model import Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC831",
    "sdpa-without-fallback",
    nodes=[cst.Call],
    triggers=[r"sdpa?_kernel", "enable_math_sdp"],
    unless=Model.is_backend_file,
    examples=[
        Example(
            """
            from torch.nn.attention import SDPBackend, sdpa_kernel

            def run(net, x):
                with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
                    return net(x)
            """,
            """
            from torch.nn.attention import SDPBackend, sdpa_kernel

            def run(net, x):
                with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH], set_priority=True):
                    return net(x)
            """,
            fixed=True,
        )
    ],
)
def sdpa_without_fallback(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """`scaled_dot_product_attention` held to kernels that a target does not have.

    cuDNN's kernel is NVIDIA's alone, and the CPU has no memory-efficient one. `sdpa_kernel`, the older `sdp_kernel`
    and `enable_math_sdp(False)` are read. The unsafe fix allows the math kernel last. torch would try that before
    cuDNN's, so the fix sets the priority too.
    """
    choice = model.kernel_choice(call)
    if not choice or not choice.allowed <= {"CUDNN_ATTENTION", "EFFICIENT_ATTENTION"} or model.is_handled(call):
        return
    if "EFFICIENT_ATTENTION" in choice.allowed:
        works_on, problem = ACCELERATORS, "The CPU has none of the attention kernels that this allows"
    else:
        works_on, problem = NVIDIA, "This holds attention to cuDNN's kernel, which only NVIDIA has"
    if choice.allowed and not model.has_tests():  # a test of one kernel means that kernel
        yield Hazard(choice.at, f"{problem}; allow `MATH` too", model.broken_on(call, works_on), (call, choice.allowed))
