from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import elements, integer, keyword, last_name, string
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC833",
    "lightning-accelerator",
    nodes=[cst.SimpleString, cst.Arg],
    triggers=[r"gpus(?<!\wgpus)\s*="],
    extra_triggers=Model.accelerator_names,
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    examples=[
        Example(
            'import lightning\n\ntrainer = lightning.Trainer(accelerator="gpu", devices=1)',
            'import lightning\n\ntrainer = lightning.Trainer(accelerator="auto", devices=1)',
            fixed=True,
        )
    ],
)
def lightning_accelerator(node: cst.SimpleString | cst.Arg, model: Model) -> Iterator[Hazard]:
    """Lightning's `accelerator` fixed to `"gpu"` or `"cuda"`, or `"gpu"` only if CUDA is there.

    `"gpu"` means CUDA or MPS, and the trainer refuses to start with neither. The name is followed through variables,
    options and dictionaries of arguments. The unsafe fix writes `"auto"`.
    A fixed `gpus=` of Lightning 1 is reported too.
    """
    if isinstance(node, cst.Arg):
        if _demands_gpus(model, node):
            message = 'Lightning refuses to start with `gpus` where it finds none; use `accelerator="auto"`'
            yield Hazard(node.value, message, model.broken_on(node) - {"mps"})
        return
    name = string(node)
    if name not in ("gpu", "cuda") or not any(verdict := model.verdict(node, CUDA)):
        return
    if name == "cuda" and (verdict.is_only_probed or not model.is_only_for_lightning(node)):
        return  # it is a device, or one side of a pick
    if not (option := model.accelerator_option(node)):
        return
    branch = next(model.tests_around(node), None)
    other = branch and (branch[0].orelse if branch[1] else branch[0].body)
    alternatives = {"cpu", "mps", "auto"}.intersection(model.public_names(other) if other else ())
    if model.reach(node).within(CUDA):
        if alternatives == {"cpu"}:
            message = 'Without CUDA this keeps Lightning from an Apple GPU; use "auto"'
            yield Hazard(node, message, frozenset({"mps"}), option)
    elif not alternatives:
        message = f'Lightning refuses to start with `accelerator="{name}"` where there is no such device; use "auto"'
        yield Hazard(node, message, verdict.fails_on - ({"mps"} if name == "gpu" else set()), option)


def _demands_gpus(model: Model, given: cst.Arg) -> bool:
    call = model.tree.parent(given)
    if last_name(given.keyword) != "gpus" or type(call) is not cst.Call or not model.is_launcher(call):
        return False
    values = model.sources(given.value)
    is_fixed = (integer(each) or elements(each) or type(each) is cst.UnaryOperation for each in values)
    return len(values) == 1 and all(is_fixed) and not keyword(call, "accelerator")
