"""Open an option to other backends: Lightning's accelerator, a list of devices, the test for a process group."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import PROBE, Model
from accel_lint.python.syntax.nodes import argument, elements, is_constant, last_name, receiver, string
from accel_lint.rule import Hazard, NoFixError, codemod

from ..devices.followers import check_libraries
from ..toolkit.defaults import choices_of
from ..toolkit.rewrite import Rewrite


@codemod("lightning-accelerator")
def let_lightning_choose(hazard: Hazard, model: Model) -> Fix:
    node, rewrite = hazard.node, Rewrite(model)
    auto = node.quote + "auto" + node.quote
    if hazard.detail.other_uses:
        raise NoFixError("the name is used for more than the trainer")
    devices = (argument(call, None, "devices") for call in hazard.detail.launchers)
    if any(isinstance(each, cst.List | cst.Tuple | cst.UnaryOperation) for each in devices):
        raise NoFixError("`devices` lists GPUs, and the CPU takes only a number of processes")
    if model.reach(node).within(PROBE.if_true.machines):
        node = model.tree.parent(node)
        if type(node) is not cst.IfExp or model.condition(node.test) not in (PROBE, ~PROBE):
            raise NoFixError("the choice does more than ask for CUDA")
        if {string(node.body), string(node.orelse)} != {"gpu", "cpu"}:
            raise NoFixError("the choice does more than name the accelerator")
        if type(node.test) is cst.Name:
            raise NoFixError("the flag may decide more than the accelerator")
    elif (option := model.option_call(node)) and (choices := choices_of(option)):
        if not elements(choices):
            raise NoFixError("the option's choices would have to change too")
        if "auto" not in map(string, elements(choices)):
            rewrite.transform(elements(choices)[-1], lambda text: f"{text}, {auto}")
    rewrite.replace(node, auto)
    rewrite.unsafe()
    return rewrite.finish("Let Lightning choose")


@codemod("device-choices")
def add_choices(hazard: Hazard, model: Model) -> Fix:
    rewrite, (listed, items, default) = Rewrite(model), hazard.detail
    if not model.tree.contains(listed, items[-1]):
        raise NoFixError("the list is defined elsewhere, and may have other uses")
    if default and not is_constant(default):
        check_libraries(model, default)
    quote = items[-1].quote
    added = "".join(f", {quote}{each}{quote}" for each in model.settings.target if each in (hazard.targets or ()))
    rewrite.transform(items[-1], lambda text: text + added)
    rewrite.unsafe()
    return rewrite.finish("Accept the targets' device types")


@codemod("distributed-not-built")
def ask_if_built(hazard: Hazard, model: Model) -> Fix:
    call, rewrite = hazard.node, Rewrite(model)
    package = receiver(call)
    if package is None:
        raise NoFixError(f"`{last_name(call)}` is imported by name, which fails first")
    parent = model.tree.parent(call)
    is_operand = isinstance(parent, cst.UnaryOperation | cst.BinaryOperation | cst.Comparison | cst.ComparisonTarget)
    form = "({})" if is_operand and not call.lpar else "{}"
    rewrite.transform(call, lambda text: form.format(f"{rewrite.code(package)}.is_available() and {text}"))
    return rewrite.finish("Ask whether the package was built")
