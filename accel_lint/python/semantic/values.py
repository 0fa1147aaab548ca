"""Follow a value back across the project: through imports, attributes, arguments, returns and config objects.

It goes step by step and hands out what it finds at once, so a question that is settled early is cheap.
"""

import builtins
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.project import graph
from accel_lint.project.packages import locate
from accel_lint.python.semantic import calls, flow, options, registries, scopes
from accel_lint.python.semantic.calls import GIVE_THEMSELVES
from accel_lint.python.semantic.definitions import (
    Definition,
    class_members,
    classes,
    definitions,
    exported,
    functions,
)
from accel_lint.python.semantic.hierarchy import overrides
from accel_lint.python.semantic.names import callee, qualified, star_imports
from accel_lint.python.semantic.registries import MOST_CHOICES
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    dotted,
    elements,
    has_stars,
    is_constant,
    keyword,
    last_name,
    receiver,
)

_PACK_SEQUENCES = (".PackedSequence", ".pack_padded_sequence", ".pack_sequence")
_CALLS_SAMPLED = 3
_NEVER_NONE = (
    cst.BaseString,
    cst.BaseNumber,
    cst.BinaryOperation,
    cst.UnaryOperation,
    cst.Comparison,
    cst.List,
    cst.Tuple,
    cst.Dict,
)
_NO_LIBRARIES = frozenset({"torch", "get_accelerator", *sys.stdlib_module_names, *dir(builtins)})


class Value(NamedTuple):
    module: Module
    node: cst.CSTNode


def origins(module: Module, start: cst.BaseExpression, through_parameters: bool = True) -> Iterator[Value]:
    """The expressions whose value `start` may have. A `Param` stands for what callers outside may pass."""
    return _origins(module, start, lambda _, node: type(node) is cst.Param and not through_parameters)


def _origins(
    module: Module, start: cst.BaseExpression, is_end: Callable[[Module, cst.CSTNode], bool]
) -> Iterator[Value]:
    seen: set[cst.CSTNode] = set()
    pending: list[Iterator[Value]] = [(Value(module, each) for each in flow.sources(module, start, True))]
    while pending:
        if (value := next(pending[-1], None)) is None:
            pending.pop()
        elif type(value) is _Final:
            yield Value(*value)
        elif value.node not in seen:
            seen.add(value.node)
            pending.append(iter([_Final(*value)]) if is_end(*value) else _earlier(value))


@memoized(())
def callables(module: Module, called: cst.BaseExpression) -> tuple[registries.Choice, ...]:
    """The project's classes and functions that a variable, a parameter or a look-up by name may hold."""
    found: list[registries.Choice] = []
    for other, node in islice(_origins(module, called, lambda *each: bool(registries.picked_by(*each))), MOST_CHOICES):
        found += [(other, node)] if isinstance(node, calls.Callee) else registries.picked_by(other, node)
    return tuple(dict.fromkeys(found))


class _Final(Value):
    """A value that cannot be followed further."""


def _earlier(value: Value) -> Iterator[Value]:
    is_followed = False
    for step in steps_back(*value):
        is_followed = True
        if step is None or not isinstance(step.node, cst.BaseExpression):
            yield _Final(*(step or value))
        else:
            yield from (Value(step.module, each) for each in flow.sources(step.module, step.node, True))
    if not is_followed:
        yield _Final(*value)


def steps_back(module: Module, node: cst.CSTNode) -> Iterator[Value | None]:
    if type(node) is cst.Param:
        function = scopes.scope_of(module, node.name)
        yield from [Value(module, node)] * (type(function) is cst.FunctionDef and calls.is_open(module, function))
        yield from (each and Value(each.module, each.node) for each in calls.arguments(module, node))
    elif type(node) is cst.Call:
        if last_name(node) in ("field", "Field") and (default := options.default_of(node)):
            yield Value(module, default)
        found_here = functions(module, node)
        is_own = type(node.func) is cst.Attribute and scopes.class_of_self(module, node.func.value)
        for other, function in (*found_here, *(one for each in found_here if is_own for one in overrides(*each))):
            yield from (Value(other, each.value or each) for each in flow.returns(other, function))
    elif isinstance(node, cst.Name | cst.Attribute):
        found = definitions(module, node) or (members(module, node) if type(node) is cst.Attribute else ())
        yield from (each for definition in found for each in given_to(definition))
        if type(node) is cst.Attribute and not found:
            yield from given_to_option(module, node)


def given_to(definition: Definition) -> Iterator[Value | None]:
    """None is what cannot be seen. A field stands for what callers outside the project may fill it with."""
    module, (target, node, value) = definition
    if type(node) is cst.FunctionDef and flow.is_property(node):
        yield from (Value(module, each.value or each) for each in flow.returns(module, node))
    elif holder := flow.class_with_field(module, node):
        for other, made, _ in calls.uses(module, holder, only_calls=True):
            if call := flow.call_of(other, made):
                filling = (each for each in call.args if options.field_for(module, holder, call, each) is target)
                yield from (Value(other, each.value) for each in filling)
                yield from [None] * has_stars(call)
        yield from [Value(module, node)] * calls.is_open(module, holder)
        yield from [Value(module, value)] if value else []
    elif type(node) is cst.Assign and flow.is_unpacked(definition.binding):
        yield from _results_for(module, node, target) or [Value(module, node)]
    else:
        yield None if type(node) is cst.ImportAlias else Value(module, value or node)


@memoized(())
def _results_for(module: Module, unpacking: cst.Assign, target: cst.BaseExpression) -> tuple[Value, ...]:
    """The items that a target gets, if every result is a tuple that is written out."""
    targets, results = elements(unpacking.targets[0].target), [*origins(module, unpacking.value, False)]
    written = [unpacking.targets[0].target, *(each.node for each in results)]
    for each in written:
        if type(each) is not cst.Tuple or [type(one) for one in each.elements] != [cst.Element] * len(targets):
            return ()
    return tuple(Value(other, elements(each)[targets.index(target)]) for other, each in results)


def members(module: Module, attribute: cst.Attribute) -> tuple[Definition, ...]:
    """The definitions of an attribute of an object that is passed around, such as a config."""
    return tuple(
        each for found in instance_of(module, attribute.value) for each in class_members(*found, attribute.attr.value)
    )


def given_to_option(module: Module, attribute: cst.Attribute) -> Iterator[Value | None]:
    """What the project assigns to an attribute of its parsed options, and then the option's declaration and default."""
    word = attribute.attr.value
    if is_parsed_options(module, attribute.value):
        declared = list(options.declarations(module, word))
        for other, node, _ in calls.attribute_uses(module, word):
            if (binding := scopes.binding_at(other, node)) and not scopes.class_of(
                other, cst.ensure_type(node, cst.Attribute).value
            ):
                yield Value(other, binding.value) if binding.value else None
        yield from (Value(other, call) for other, call in declared)
        yield from (Value(other, default.value) for other, call in declared if (default := keyword(call, "default")))


@memoized(())
def instance_of(module: Module, node: cst.BaseExpression) -> tuple[tuple[Module, cst.ClassDef], ...]:
    """The project's classes of which a value is an instance, by how it is made or annotated."""
    if own := scopes.class_of(module, node):
        return ((module, own),)
    found: list[tuple[Module, cst.ClassDef]] = []
    for other, origin in origins(module, node, through_parameters=False):
        if type(origin) is cst.Call and last_name(origin) in GIVE_THEMSELVES and (held := receiver(origin)):
            found += instance_of(other, held)
        elif type(origin) is cst.Call:
            found += classes(other, options.class_made_by(other, origin)) or _picked_classes(other, origin.func)
        elif type(origin) is cst.Assign:
            filled = options.dataclasses_filled(other, origin).items()
            found += (
                each for target, kind in filled if dotted(target) == dotted(node) for each in classes(other, kind)
            )
        elif type(origin) is cst.Param and origin.annotation:
            named = other.tree.descendants(origin.annotation, cst.Name, cst.Attribute)
            found += (each for name in named for each in classes(other, name))
        elif type(origin) is cst.Param and (given := _first_argument(other, origin)):
            found += instance_of(given.module, given.node)
    return tuple(found)


def _picked_classes(module: Module, called: cst.BaseExpression) -> list[tuple[Module, cst.ClassDef]]:
    found = callables(module, called) if may_be_picked(module, called) else ()
    return [(other, each) for other, each in found if type(each) is cst.ClassDef]


def may_be_picked(module: Module, called: cst.BaseExpression) -> bool:
    """False for a function that is named outright, and for a method of another object."""
    if isinstance(called, cst.Name | cst.Attribute):
        held = (each.binding.node for each in definitions(module, called))
        is_variable = any(not isinstance(each, calls.Callee | cst.ImportAlias) for each in held)
        return is_variable or bool(registries.picked_by(module, called))
    return True


@memoized(False)
def is_parsed_options(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a value is what argparse makes of the command line."""
    for other, origin in origins(module, node, through_parameters=False):
        if last_name(origin.value if type(origin) is cst.Assign else origin) in options.PARSERS:
            return True
        is_typed = (
            type(origin) is cst.Param and origin.annotation and last_name(origin.annotation.annotation) != "Namespace"
        )
        if type(origin) is cst.Param and not is_typed and (given := _first_argument(other, origin)):
            return is_parsed_options(given.module, given.node)
    return False


def _first_argument(module: Module, parameter: cst.Param) -> calls.Use | None:
    """A sample of what a parameter is given."""
    return next(filter(None, islice(calls.arguments(module, parameter), _CALLS_SAMPLED)), None)


def may_be_none(module: Module, node: cst.BaseExpression) -> bool:
    """False only where every origin can be seen to be something else. Tests on the way are not heeded."""
    return not all(_is_something(*each) for each in origins(module, node))


def _is_something(module: Module, node: cst.CSTNode) -> bool:
    if type(node) is cst.Param and node.annotation and not is_constant(node.default, "None"):
        return last_name(node.annotation.annotation) in ("int", "str", "device")
    if type(node) is cst.Call and last_name(node) == "add_argument":
        return bool(keyword(node, "default", "required"))
    if type(node) is cst.Call:
        name = callee(module, node)
        return name in ("int", "str", "len") or (name.startswith("torch.") and not name.endswith("current_accelerator"))
    is_of_tensor = type(node) is cst.Attribute and node.attr.value == "device" and is_data(module, node.value)
    return (
        is_of_tensor or isinstance(node, _NEVER_NONE) or (isinstance(node, cst.For) and last_name(node.iter) == "range")
    )


def is_data(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a value may be a tensor, and is not known to be a settings object or one of the project's own."""
    annotations = (
        each.annotation for each in flow.sources(module, node) if type(each) is cst.Param and each.annotation
    )
    if any("Tensor" in flow.public_names(module, each) for each in annotations):
        return True
    if type(node) is cst.Call and last_name(node) == "super":
        return False
    if says("settings", flow.public_name(module, node)) or scopes.class_of(module, node):
        return False
    origins_here = flow.sources(module, node)
    return not any(
        type(each) is cst.Call and (last_name(each) in options.PARSERS or classes(module, each.func))
        for each in origins_here
    )


def lacks_device(module: Module, value: cst.BaseExpression) -> bool:
    """Whether something that has an `is_cuda` is seen to be no tensor, and to have no `device`."""
    given = (each for each in flow.sources(module, value) if type(each) is cst.Param)
    found = [(module, value), *(use[:2] for each in given if (use := _first_argument(module, each)))]
    made = (
        callee(other, each) for other, node in found for each in flow.sources(other, node) if type(each) is cst.Call
    )
    if is_parsed_options(module, value) or any(each.endswith(_PACK_SEQUENCES) for each in made):
        return True
    kinds = instance_of(module, value)
    return any(class_members(*each, "is_cuda") and not class_members(*each, "device") for each in kinds)


def is_own_member(module: Module, attribute: cst.Attribute) -> bool:
    """Whether an attribute is seen to be one that a class of the project's assigns, whatever a tensor's would mean."""
    found = members(module, attribute) if module.project.memo(graph.assigns_member, attribute.attr.value) else ()
    assigned = (other.tree.parent(each.target) for other, each in found if type(each.target) is cst.Attribute)
    return any(isinstance(each, cst.AssignTarget | cst.AnnAssign) for each in assigned)


def library_given(module: Module, call: cst.Call) -> str | None:
    """The package that a call's arguments leave for, unless it is torch, Python's own or part of the project."""
    name = callee(module, call)
    package = name.partition(".")[0].removesuffix("()")
    is_foreign = package and package not in _NO_LIBRARIES and not locate(module.project, module.source.path, name)
    starred = exported(module, package) if is_foreign and star_imports(module) else ()
    is_starred = any(isinstance(each.binding.node, calls.Callee) for each in starred)
    return package if is_foreign and not is_starred else None


def may_be_own(module: Module, call: cst.Call) -> bool:
    """Whether a call makes one of the project's classes, or is of a method that one of them has."""
    is_method = type(call.func) is cst.Attribute and not callee(module, call)
    return bool(classes(module, call.func) or (is_method and any(graph.defining(module.project, last_name(call)))))


def libraries_built_by(module: Module, call: cst.Call) -> Iterator[str]:
    """The packages whose classes are made where the project's own subclass is."""
    pending = classes(module, call.func)
    for other, definition in pending:  # which grows meanwhile
        for base in (each.value for each in definition.bases):
            inherited = classes(other, base)
            pending += (each for each in inherited if each not in pending)
            if not inherited and (name := qualified(other, base)):
                yield name.partition(".")[0]
