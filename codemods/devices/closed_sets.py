"""Code that relies on a device being one of a few, and that would fail once it may be any accelerator."""

from collections.abc import Iterable, Iterator
from typing import cast

import libcst as cst

from accel_lint.facts.machines import CPU, CUDA, device_types
from accel_lint.python.model import CPU_STRING, Branching, Model
from accel_lint.python.syntax.nodes import argument, elements, last_name, string
from accel_lint.rule import NoFixError

from ..toolkit.device_expression import is_device_of_tensor
from .followers import holder_of, uses_of

_LACKS = "`{}` looks the device up in a table that lacks other accelerators"
_TURNS_AWAY = "`{}` would turn other accelerators away"
_NAME_LOOKED_UP = {"getattr": 1, "import_module": 0, "load": 0}
"""The position of the argument that has to name something which exists."""


def check(model: Model, choice: Branching) -> None:
    picked = [(each.literal.kind, each.value) for each in model.picks(choice) if each.literal]
    others = {kind for kind, _ in picked} - {"cuda", "cpu"}
    for other, use in (each for kind, device in picked if kind == "cuda" for each in uses_of(model, device)):
        reason = _table(other, use) or _match(other, use) or _allow_list(other, use, others) or _built_name(other, use)
        if reason:
            raise NoFixError(reason)
    for other, item in () if model.settings.port else _lookups_by_data(model):
        raise NoFixError(_LACKS.format(other.tree.code(item)))
    for test in () if model.settings.port else _refusals_by_data(model):
        raise NoFixError(_TURNS_AWAY.format(model.tree.code(test)))


def _refusals_by_data(model: Model) -> Iterator[cst.Comparison]:
    """As `if x.device.type not in ("cpu", "cuda")`, with a `raise` behind it that neither of those gets to."""
    for test in model.select(cst.Comparison, CPU_STRING):
        holder, listed = holder_of(model, test), elements(test.comparisons[0].comparator)
        if holder is None or "cpu" not in _kinds(listed) or not _leaves_out_a_target(model, listed):
            continue
        stopped = [model.local_reach(each) for each in model.tree.descendants(holder, cst.Raise)]
        stopped += [model.condition(holder.test).if_false] * (type(holder) is cst.Assert)
        if any("other" in each.machines and each.machines.isdisjoint(CPU | CUDA) for each in stopped):
            kinds = (each for each in model.origins(test.left) if last_name(each[1]) == "type")
            if any(type(each) is cst.Attribute and is_device_of_tensor(other, each.value) for other, each in kinds):
                yield test


def _lookups_by_data(model: Model) -> Iterator[tuple[Model, cst.Subscript]]:
    """As `TABLE[x.device.type]`. Which data gets to the device is not followed, and a port reports the table."""
    for table in model.select(cst.Dict, CPU_STRING):
        keys = [each.key for each in table.elements if type(each) is cst.DictElement]
        if "cpu" in _kinds(keys) and _leaves_out_a_target(model, keys):
            lookups = ((cast(Model, other), item) for other, item in model.refused_by_table(table)[1])
            yield from (each for each in lookups if not _is_asked_first(*each))


def _kinds(listed: Iterable[cst.CSTNode]) -> set[str]:
    return {(string(each) or "").partition(":")[0] for each in listed}


def _leaves_out_a_target(model: Model, listed: Iterable[cst.CSTNode]) -> bool:
    kinds = _kinds(listed)
    served = {machine for kind in kinds for machine in device_types().get(kind, ())}
    return "cuda" in kinds and not served.issuperset(model.settings.target)


def _table(model: Model, use: cst.BaseExpression) -> str | None:
    item = model.tree.enclosing(use, cst.Subscript) if type(model.tree.parent(use)) is cst.Index else None
    if item is None or type(model.tree.parent(item)) is cst.AssignTarget or _is_asked_first(model, item):
        return None
    for _, table in model.origins(item.value, through_parameters=False):
        keys = [each.key for each in table.elements if type(each) is cst.DictElement] if type(table) is cst.Dict else []
        if _leaves_out_a_target(model, keys):
            return _LACKS.format(model.tree.code(item))
    return None


def _is_asked_first(model: Model, item: cst.Subscript) -> bool:
    """Whether other accelerators do not get to a look-up, or get there only if they are in the table."""
    tests = (model.tree.descendants(holder.test, cst.ComparisonTarget) for holder, _ in model.tests_around(item))
    is_asked = any(last_name(each.comparator) == last_name(item.value) for test in tests for each in test)
    return is_asked or "other" not in model.local_reach(item).machines


def _match(model: Model, use: cst.BaseExpression) -> str | None:
    match = model.tree.parent(use)
    if type(match) is not cst.Match:
        return None
    last = match.cases[-1]
    has_default = type(last.pattern) is cst.MatchAs and not last.pattern.pattern and not last.guard
    if has_default and model.exit_of(last.body) != "refuses":
        return None
    listed = [each for case in match.cases for each in model.tree.descendants(case.pattern, cst.SimpleString)]
    if "cpu" in map(string, listed) and _leaves_out_a_target(model, listed):
        return f"`match {model.tree.code(use)}` has no case for other accelerators"
    return None


def _allow_list(model: Model, use: cst.BaseExpression, picked_already: set[str]) -> str | None:
    """A port opens such a gate, or reports it.

    One that turns away a device which the program picks already is no part of its ordinary run.
    """
    test = model.tree.parent(use)
    if model.settings.port or type(test) is not cst.Comparison:
        return None
    holder, listed = holder_of(model, test), elements(test.comparisons[0].comparator)
    is_in = type(test.comparisons[0].operator) is cst.In
    refuses = is_in if type(holder) is cst.Assert else False
    if type(holder) is cst.If and (others := holder.orelse if is_in else holder):
        refuses = model.exit_of(others.body) == "refuses" and (others is holder or type(others) is cst.Else)
    if refuses and _kinds(listed) >= {"cpu", *picked_already} and _leaves_out_a_target(model, listed):
        return _TURNS_AWAY.format(model.tree.code(test))
    return None


def _built_name(model: Model, use: cst.BaseExpression) -> str | None:
    """As `getattr(self, f"forward_{device}")`."""
    whole = model.tree.parent(use)
    whole = model.tree.parent(whole) if type(whole) is cst.FormattedStringExpression else whole
    while whole and type(model.tree.parent(whole)) is cst.BinaryOperation:
        whole = model.tree.parent(whole)
    for name in model.forward(whole).uses if isinstance(whole, cst.FormattedString | cst.BinaryOperation) else ():
        call = passed[0] if (passed := model.passed_to(name)) else None
        position = _NAME_LOOKED_UP.get(last_name(call))
        has_default = call is not None and last_name(call) == "getattr" and len(call.args) > 2
        if call and position is not None and argument(call, position) is name and not has_default:
            return f"`{last_name(call)}` is given a name made from the device, which other accelerators may lack"
    return None
