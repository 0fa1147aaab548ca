"""Keep a portable call, which raises on the CPU, to machines with an accelerator."""

import libcst as cst

from accel_lint.facts.conventions import says, words
from accel_lint.facts.machines import ACCELERATORS
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import called, last_name
from accel_lint.rule import NoFixError

from ..toolkit import layout
from ..toolkit.device_variables import must_not_probe
from ..toolkit.rewrite import Rewrite


def is_on_accelerator(model: Model, call: cst.Call, has_accelerator: bool) -> bool:
    """A test of a device's type does not prove that the machine has such a device, nor does one for the CPU."""
    reached = model.reach_in_file(call)
    if has_accelerator or not reached.within(ACCELERATORS) or reached.is_named:
        return has_accelerator
    said = {
        word
        for other, each in model.guarding_tests(call)
        for name in other.public_names(each.test)
        for word in words(name)
    }
    return reached.is_probed or "cpu" not in said or not said.isdisjoint({"accel", "accelerator"})


def guard_call(rewrite: Rewrite, call: cst.Call, idle: str, available: str = "") -> None:
    """Make a call only where there is an accelerator."""
    model, statement = rewrite.model, rewrite.model.tree.parent(call)
    if not available and must_not_probe(model, call):
        raise NoFixError("its guard would be a new device call at import")
    for inner in (each for given in call.args for each in model.tree.descendants(given, cst.Call)):
        if any(_has_effects(*each) for each in model.functions_run_by(inner)):
            raise NoFixError(f"its guard would skip `{model.tree.code(inner)}` too, which does more than give a value")
    # Without its parentheses the name stays torch's own under the shim API too, as the call that it guards does.
    available = available or f"{rewrite.written('torch.accelerator.is_available', call)}()"
    line = layout.line_of(model, statement) if type(statement) is cst.Expr else None
    if line and model.source.is_notebook and idle != "None" and model.tree.parent(line) is model.tree.root:
        line = None  # a cell displays its last expression
    if line and len(call.args) == 1 and type(named := call.args[0].value) is cst.NamedExpr:
        _guard_after_binding(rewrite, line, named, available)
    elif line:
        rewrite.guard(line, available)
    else:
        rewrite.transform(call, lambda text: layout.fitted(model, call, f"{text} if {available} else {idle}"))


def _guard_after_binding(rewrite: Rewrite, line: cst.CSTNode, named: cst.NamedExpr, available: str) -> None:
    """`set_device(rank := ...)` sets the name on the CPU too."""
    model = rewrite.model
    if model.sites_in([named]):
        raise NoFixError("a name that it assigns with `:=` would not be set as before")
    name, indent = model.tree.code(named.target), model.outline.indent_at(model.span(line).start)
    rewrite.transform(named, lambda _: name, with_parentheses=True)
    rewrite.guard(line, available)
    rewrite.change(
        layout.whole_lines(model, line), lambda text: f"{indent}{name} = {rewrite.code(named.value)}\n{text}"
    )


def _has_effects(model: Model, function: cst.FunctionDef) -> bool:
    lines = model.tree.descendants(function.body, cst.Expr, cst.Global)
    calls = filter(None, map(called, lines))
    return cst.Global in map(type, lines) or not all(says("remark", last_name(each)) for each in calls)
