from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import CPU, CUDA
from accel_lint.python.model import GATE_TRIGGERS, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC701",
    "cuda-gate",
    nodes=[cst.If, cst.Assert, cst.Call, cst.Decorator, cst.Match, cst.Dict],
    triggers=GATE_TRIGGERS,
    extra_triggers=Model.flags_of_gates,
    unless=Model.is_backend_file,
    port="only",
    examples=[
        Example(
            """
            import torch

            def main():
                assert torch.cuda.is_available(), "training needs a GPU"
            """,
            """
            import torch

            def main():
                assert torch.accelerator.is_available(), "training needs a GPU"
            """,
            fixed=True,
        )
    ],
)
def cuda_gate(node: cst.CSTNode, model: Model) -> Iterator[Hazard]:
    """An assertion, raise, exit or skip mark that turns a target away, or a table of devices that lacks it.

    The fix opens it once all behind it is portable, in this file and in the functions that it runs. It goes on
    refusing a machine with no accelerator, unless `--target` names the CPU. A skipped test of what only CUDA has is
    not reported.
    """
    if type(node) is cst.Decorator:
        if keeps_out := model.named_mark_keeps_out(node):
            message = "This mark keeps other accelerators from a portable test; use one that asks for any accelerator"
            yield Hazard(node.decorator, message, _reached(model, node, keeps_out) - CPU)
        return
    if type(node) is cst.Match:
        if (keeps_out := model.refused_by_cases(node)) and not model.repeated_in_cases(node):
            message = "This refuses the backends that have no case; add one that serves any accelerator"
            yield Hazard(node.subject, message, _reached(model, node, keeps_out) - CPU)
        return
    if type(node) is cst.Dict:
        lacking, lookups = model.refused_by_table(node)
        arriving = (Model.broken_on(other, each, CUDA - lacking) for other, each in lookups)
        if reaching := frozenset[str]().union(*arriving) & lacking - CPU:
            yield Hazard(node, "A device is looked up in this table, which lacks other backends; add them", reaching)
        return
    gate = model.gate_at(node)
    if not gate or not gate.refuses or (isinstance(node, cst.If | cst.Assert) and model.is_reported_otherwise(node)):
        return
    if gate.keeps_out == CPU:
        message = "This refuses a machine with no accelerator; drop it"
    elif gate.obstacle:
        message = f"This refuses other backends, which lack {gate.obstacle}; give them another way first"
    else:
        message = "This refuses backends that could run what is behind it; ask for any accelerator"
    is_cpu_meant = model.settings.asks_for_cpu and not model.has_tests()
    yield Hazard(gate.test, message, _reached(model, node, gate.keeps_out) - (set() if is_cpu_meant else CPU), gate)


def _reached(model: Model, node: cst.CSTNode, keeps_out: frozenset[str]) -> frozenset[str]:
    return model.broken_on(node, CUDA - keeps_out) & keeps_out
