"""Open an option to other backends: a list of devices, or the test for a process group."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model, chain_of
from accel_lint.python.syntax.nodes import is_constant, last_name, receiver, string
from accel_lint.rule import Hazard, NoFixError, codemod

from ..devices.followers import check_libraries
from ..toolkit.rewrite import Rewrite


@codemod("device-choices")
def add_choices(hazard: Hazard, model: Model) -> Fix:
    rewrite, (listed, items, default) = Rewrite(model), hazard.detail
    if not model.tree.contains(listed, items[-1]):
        raise NoFixError("the list is defined elsewhere, and may have other uses")
    if _sends_the_rest_to_cpu(model):
        raise NoFixError("the code takes a device type that it does not know for the CPU")
    if default and not is_constant(default):
        check_libraries(model, default)
    quote = items[-1].quote
    added = "".join(f", {quote}{each}{quote}" for each in model.settings.target if each in (hazard.targets or ()))
    rewrite.transform(items[-1], lambda text: text + added)
    rewrite.unsafe()
    return rewrite.finish("Accept the targets' device types")


def _sends_the_rest_to_cpu(model: Model) -> bool:
    """As `"cuda" if name == "cuda" else "cpu"`, after which a new choice would be accepted and silently ignored."""
    for test in model.select(cst.Comparison, "cuda"):
        branch = model.tree.enclosing(test, cst.If, cst.IfExp)
        is_named = "cuda" in map(string, model.tree.descendants(test, cst.SimpleString))
        if isinstance(branch, cst.If | cst.IfExp) and model.tree.contains(branch.test, test) and is_named:
            last = [*chain_of(branch)][-1] if type(branch) is cst.If else branch
            rest = last.orelse if type(test.comparisons[0].operator) in (cst.Equal, cst.In) else branch.body
            if rest and "cpu" in map(string, model.tree.descendants(rest, cst.SimpleString)):
                return True
    return False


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
