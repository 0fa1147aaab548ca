from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import CUDA_BINDING_WORDS, CUDA_WORD, Model
from accel_lint.python.syntax.nodes import argument, last_name
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC202",
    "cuda-only-api",
    nodes=[cst.Attribute, cst.Name],
    triggers=[CUDA_WORD, *CUDA_BINDING_WORDS],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=Model.causes_of_tie,
    examples=[
        Example(
            """
            import torch

            def step(x):
                torch.cuda.nvtx.mark("step")
            """,
            """
            import torch

            def step(x):
                if x.is_cuda:
                    torch.cuda.nvtx.mark("step")
            """,
        )
    ],
)
def cuda_only_api(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """An unguarded `torch.cuda` name that has no portable form.

    Guard it, and decide what other backends do instead. A stream whose `.cuda_stream` handle is read counts as one.
    So do `torch._C._cuda_*` and the profiler's `emit_nvtx`. A port guards what the others can go without: a statement
    whose result is not used, an NVTX block, a name or a summary, and a test that only sets switches such as TF32.
    """
    use = model.api_use(node)
    if not use or use.vendor != "cuda" or not (use.entry.role == "cuda-only" or model.exposes_raw_handle(use)):
        return
    if (passed := model.passed_to(node)) and last_name(passed[0]) == "len":
        return  # `len(torch.cuda.default_generators)` is a probe
    switch = use.call and use.name == "emit_nvtx" and argument(use.call, 0, "enabled")
    if switch and model.condition(switch).if_true.within(CUDA):
        return
    if (targets := model.broken_on(node)) and not model.is_part_of_chain(node):
        if use.entry.portable:
            message = f"The raw handle of `{use.spelt}` exists on NVIDIA and AMD GPUs only; guard this code"
        else:
            problem = "raises" if use.entry.raises else "is of no use"
            others = f", or use `torch.get_device_module()`, which has it on {', '.join(use.entry.on)}" * bool(
                use.entry.on
            )
            message = f"`{use.spelt}` {problem} without an NVIDIA or AMD GPU; guard it{others}"
        yield Hazard(node, message, targets)
