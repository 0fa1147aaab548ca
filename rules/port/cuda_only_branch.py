from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.conventions import says, words
from accel_lint.facts.machines import CUDA
from accel_lint.python.model import GATE_TRIGGERS, MISSED_BY, Holder, Model
from accel_lint.python.syntax.nodes import keyword, last_name, string
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC702",
    "cuda-only-branch",
    nodes=[cst.If, cst.IfExp, cst.While, cst.Call, cst.Comparison, cst.Try],
    triggers=GATE_TRIGGERS,
    extra_triggers=Model.flags_of_gates,
    targets=MISSED_BY,
    unless=Model.is_backend_file,
    port="only",
    examples=[
        Example(
            """
            import torch

            def prepare(model):
                return model.half() if torch.cuda.is_available() else model
            """,
            """
            import torch

            def prepare(model):
                return model.half() if torch.accelerator.is_available() else model
            """,
            fixed=True,
        )
    ],
)
def cuda_only_branch(node: cst.CSTNode, model: Model) -> Iterator[Hazard]:
    """A test for CUDA that makes other accelerators go without a move, a wait, a seed, a wrapper or half precision.

    So does such a test where it is kept as an option or handed on as one, such as `args.cuda`, and a `try` that
    finds out whether there is a GPU by using CUDA. NVIDIA's own tuning and profiling are not reported, nor a fast path,
    nor a branch beside one that does the work for the rest. To get None where a caller needs a value is, and in an
    application a [plain branch](port.md#plain-branches), on which other tests may count.

    The fix opens the test, together with the flag that it reads and the code behind it. A `try` has no fix.
    """
    if type(node) is cst.Call:
        message = "This option is off on other accelerators; set it from `torch.accelerator.is_available()`"
        if model.switched_by_entry(node):  # its key may be "cuda", which is then no guard
            yield Hazard(node, message, model.broken_on(model.tree.statement(node)) & MISSED_BY, node)
        elif model.qualified_name(node) == "torch.cuda.is_available()" and _is_kept_as_option(model, node):
            yield Hazard(node, message, model.broken_on(node) & MISSED_BY, node)
        elif (factory := keyword(node, "default_factory")) and says("device-option", _field_of(model, node)):
            if model.qualified_name(factory.value) == "torch.cuda.is_available":
                yield Hazard(factory.value, message, model.broken_on(node) & MISSED_BY, factory)
    elif type(node) is cst.Comparison:
        if model.is_device_check(node) and _is_handed_on_as_switch(model, node):
            message = 'This switch is off for other accelerators; test that the type is not "cpu"'
            yield Hazard(node, message, model.broken_on(node) & MISSED_BY, node)
    elif isinstance(node, cst.Try):
        if model.picks_device_by_trying(node):
            message = "This looks for a GPU by trying CUDA, and so finds no other accelerator; ask `torch.accelerator`"
            first = next(each.node for each in model.sites_in([node.body]) if model.is_placing(each))
            at = first if model.tree.contains(node, first) else node
            yield Hazard(at, message, model.broken_on(node) & MISSED_BY, node)
    elif (gate := model.gate_at(node)) and not gate.refuses and not model.is_reported_otherwise(node):
        advice = f"they lack {gate.obstacle}, so give them a branch" if gate.obstacle else "ask for any accelerator"
        message = f"Only CUDA passes this test, and other accelerators go without what it does; {advice}"
        yield Hazard(gate.test, message, model.broken_on(node) & gate.keeps_out, gate)


def _is_handed_on_as_switch(model: Model, check: cst.Comparison) -> bool:
    """As `cuda_enabled=device.type == "cuda"`, to code whose tests cannot be seen."""
    found = model.destinations(check) if model.condition(check).if_true.within(CUDA) else ()
    given = ((other, passed) for other, flow in found for use in flow.uses if (passed := other.passed_to(use)))
    return any(
        "cuda" in words(last_name(each.keyword)) and not other.functions_run_by(call) for other, (call, each) in given
    )


def _is_kept_as_option(model: Model, probe: cst.Call) -> bool:
    """Whether a probe goes, under an option's name, where its tests cannot be seen. Those that can are judged there."""
    names, is_tested = list[str](), False
    for other, found in model.destinations(probe, Model.through_logic):
        names += (last_name(each) for each in found.holders if type(each) is cst.Attribute)
        for use in found.uses:
            parent = other.tree.parent(use)
            is_tested |= isinstance(parent, Holder) and any(side.is_probed for side in other.condition(use))
            if type(parent) is cst.DictElement:
                names.append(string(parent.key) or "")
            elif type(parent) is cst.Assign:
                keys = other.tree.descendants(parent.targets[0], cst.SimpleString)
                names += (string(each) or "" for each in keys)
            elif field := other.through_field(use):
                names.append(_field_of(other, field))
            elif option := other.option_call(use):
                names += other.option_names(option)
            elif (passed := other.passed_to(use)) and says("generic-option", last_name(passed[1].keyword)):
                return not model.decides_a_generic_setting(probe)
    return not is_tested and says("device-option", *(each for each in names if "avail" not in each.lower()))


def _field_of(model: Model, declared: cst.BaseExpression) -> str:
    statement = model.tree.parent(declared)
    name = last_name(statement.target) if type(statement) is cst.AnnAssign else ""
    return "" if "avail" in name.lower() else name
