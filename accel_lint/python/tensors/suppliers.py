"""The expressions that supply a buffer, an attribute or a parameter."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.python.semantic import calls, deferred, flow, scopes
from accel_lint.python.semantic.dispatch import may_run
from accel_lint.python.semantic.values import Value
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    is_constant,
    last_name,
    string,
)


def just_assigned(module: Module, attribute: cst.Attribute) -> list[cst.BaseExpression]:
    """What the function that reads an attribute has put there since it last did so for certain."""
    function, start = scopes.function_of(module, attribute), module.span(attribute).start
    bindings = scopes.attribute_bindings(module, attribute)
    own = (each for each in bindings if scopes.function_of(module, each.node) is function)
    values: list[cst.BaseExpression] = []
    for binding in sorted(own, key=lambda each: module.span(each.node), reverse=True):
        if module.span(binding.node).end <= start:
            if binding.value is None or is_constant(binding.value, "None"):
                return []
            values.append(binding.value)
            if scopes.dominates(module, binding, attribute):
                return values
    return []


def buffers_read_by(module: Module, attribute: cst.Attribute) -> Iterator[cst.BaseExpression]:
    """The values of `self.register_buffer("name", value)`, for `self.name`."""
    holder = scopes.class_of_self(module, attribute.value) if module.mentions("register_buffer") else None
    for call in module.select(cst.Call, "register_buffer", scope=holder) if holder else ():
        if last_name(call) == "register_buffer" and string(argument(call, 0, "name")) == attribute.attr.value:
            yield from filter(None, [argument(call, 1, "tensor")])


@memoized(())
def given_to(module: Module, parameter: cst.Param) -> tuple[Value, ...]:
    """What the project's calls pass. A method of the same name in another class is not this one."""
    function = scopes.scope_of(module, parameter.name)
    found = [Value(module, each) for each in flow.arguments_for(module, parameter)]
    if type(function) is cst.FunctionDef:
        site = calls.site_of(module, function)
        for other, call in calls.calls_of(module, function, only_calls=True):
            given = call and calls.argument_for(parameter, function, call)
            if call and given and given is not deferred.UNSEEN:
                is_run = site in (calls.site_of(*each) for each in may_run(other, call))
                found += [Value(other, given)] * is_run
    return tuple(each for each in dict.fromkeys(found) if not is_constant(each.node, "None"))
