"""Follow a tensor forwards, through what is computed from it."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import ACCELERATORS
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, string
from accel_lint.python.tensors.host import is_host_test, is_on_host
from accel_lint.python.tensors.inference import tensor_of
from accel_lint.python.tensors.placement import prepares_data
from accel_lint.python.tensors.provenance import is_users_data


def operation_on(module: Module, use: cst.BaseExpression) -> cst.BaseExpression | None:
    """The expression that is computed from `use`: a method's result, an item, a sum, a call that is given it."""
    parent = module.tree.parent(use)
    if type(parent) is cst.Attribute:
        return flow.call_of(module, parent) or parent
    if isinstance(parent, cst.BinaryOperation | cst.UnaryOperation) or (
        type(parent) is cst.Subscript and parent.value is use
    ):
        return parent
    passed = flow.passed_to(module, module.tree.parent(parent) or use if type(parent) is cst.Element else use)
    return passed[0] if passed else None


def place_of_data(module: Module, data: cst.BaseExpression, operation: cst.BaseExpression) -> frozenset[str]:
    """Where an operand is on the device. A port moves there what comes from the project's users."""
    on = tensor_of(module, data).on
    on = ACCELERATORS if on is None and is_moved_by_port(module, data, operation) else on
    return on if on and not is_on_host(module, data) else frozenset()


def is_moved_by_port(module: Module, data: cst.BaseExpression, operation: cst.BaseExpression) -> bool:
    """For an operation on data whose place is unknown."""
    if not module.settings.port or _goes_to_numpy(module, operation) or prepares_data(module, operation):
        return False
    return not is_host_test(module, scopes.function_of(module, operation)) and is_users_data(module, data)


def _goes_to_numpy(module: Module, value: cst.BaseExpression) -> bool:
    """With no `.cpu()` on the way, which shows that it is on the host."""
    after = operation_on(module, value)
    while after and last_name(after) == "detach":
        after = operation_on(module, after)
    return last_name(after) == "numpy"


def operations_from(
    module: Module, start: cst.BaseExpression, dtypes: frozenset[str]
) -> Iterator[tuple[cst.BaseExpression, cst.BaseExpression]]:
    """Within the file, and for as long as the dtype is one of these: each use, and what is computed from it."""
    seen, pending = {start}, [start]
    for value in pending:  # which grows meanwhile
        for use in flow.forward(module, value).uses:
            if (operation := operation_on(module, use)) and tensor_of(module, use).dtype in dtypes:
                yield use, operation
                following = [operation] * (tensor_of(module, operation).dtype in dtypes) + _reads_of_buffer(
                    module, operation
                )
                pending += (each for each in following if each not in seen)
                seen.update(following)


def _reads_of_buffer(module: Module, call: cst.BaseExpression) -> list[cst.BaseExpression]:
    name = (
        string(argument(call, 0, "name")) if type(call) is cst.Call and last_name(call) == "register_buffer" else None
    )
    holder = module.tree.enclosing(call, cst.ClassDef)
    return [*scopes.member_reads(module, holder, name)] if holder and name and name.isidentifier() else []
