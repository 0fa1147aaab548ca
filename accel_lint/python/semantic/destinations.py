"""Follow a value forwards across the project: through imports, attributes, arguments, returns and config objects.

It goes step by step and hands out what it finds at once, so a question that is settled early is cheap.
"""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice, starmap

import libcst as cst

from accel_lint.project.view import Project
from accel_lint.python.semantic import calls, deferred, flow, items, options, records, scopes
from accel_lint.python.semantic.definitions import classes, definitions, lineage
from accel_lint.python.semantic.dispatch import may_run
from accel_lint.python.semantic.exposure import is_of_library
from accel_lint.python.semantic.hierarchy import ancestors, overrides, subclasses
from accel_lint.python.semantic.values import Value, instance_of, origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements, last_name, parameters

Held = tuple[Module, cst.BaseExpression]
_STEPS_INTO_LIBRARY = 2
_MOST_ALIASES = 8


def destinations(
    module: Module, start: cst.BaseExpression, carrier: flow.Carrier | None = None, through_members: bool = True
) -> Iterator[tuple[Module, flow.Flow]]:
    """The flow of a value in its own file, and then in each place where it enters another.

    A library is given any device by its users, and hands it to all of its classes. It is followed only a short way.
    """
    seen: set[cst.CSTNode] = set()
    pending: deque[tuple[Iterator[Value], int]] = deque([(iter([Value(module, start)]), 0)])
    while pending:
        steps, depth = pending[0]
        if (value := next(steps, None)) is None:
            pending.popleft()
        elif isinstance(value.node, cst.BaseExpression) and value.node not in seen:
            seen.add(value.node)
            yield value.module, (found := flow.forward(value.module, value.node, carrier))
            depth += bool(
                depth or (value.module is not module and is_of_library(module.project, value.module.source.path))
            )
            if depth <= _STEPS_INTO_LIBRARY:
                pending.append((_steps_on(value.module, found, through_members and not depth), depth))


def taken_from(
    module: Module, sequence: cst.BaseExpression, position: int | None, through_members: bool = True
) -> Iterator[items.Taken | None]:
    """Where the item at a position comes out of a list or tuple; with no position, any item."""
    carrier = items.through_copies if position is None else None
    for other, found in destinations(module, sequence, carrier, through_members):
        for use in found.uses:
            yield from items.taken_at(other, use, position, len(elements(sequence)))


def _steps_on(module: Module, found: flow.Flow, through_members: bool) -> Iterator[Value]:
    holders = [(module, each) for each in found.holders]
    for use in found.uses:
        if through_members and (entry := records.entry_of(module, use)):
            yield from _read_out(module, entry)
        if option := options.option_call(module, use):
            made = options.parses(module) if through_members else ()
            yield from (
                each for parsed in made for name in options.option_names(option) for each in _read_from(*parsed, name)
            )
        elif field := options.through_field(module, use):
            yield Value(module, field)
        elif passed := deferred.passed_to(module, use):
            yield from starmap(Value, received(module, use))
            fields = (
                (other, options.field_for(other, each, *passed)) for other, each in classes(module, passed[0].func)
            )
            holders += ((other, field) for other, field in fields if field)
        elif through_members and (results := items.results_around(module, use)):
            unpacked = taken_from(module, results, elements(results).index(use), through_members=False)
            yield from (Value(each.module, each.node) for each in unpacked if each and not each.loop)
    for other, holder in holders:
        parent = other.tree.parent(holder)
        if type(parent) is cst.Param:
            yield from _reads_in_overrides(other, parent)
            yield from (Value(other, each) for each in _saved(other, parent))
        yield from _reads_in_setter(other, holder) if type(holder) is cst.Attribute and through_members else ()
        is_result = type(parent) is cst.FunctionDef and not flow.is_property(parent)
        for reader, node in _readers(other, holder, through_members):
            yield from [Value(reader, read)] if (read := flow.call_of(reader, node) if is_result else node) else []


def _reads_in_setter(module: Module, member: cst.Attribute) -> Iterator[Value]:
    """To assign to a property is to call its setter."""
    word = member.attr.value
    kinds = instance_of(module, member.value) if module.project.memo(_has_setter, word) else ()
    family = (each for kind in kinds for each in (kind, *ancestors(*kind)))
    defined = ((home, each.node) for home, kind in family for each in scopes.bindings_in(home, kind, word))
    for other, method in defined:
        if type(method) is cst.FunctionDef and any(last_name(each.decorator) == "setter" for each in method.decorators):
            yield from (
                Value(other, read) for each in parameters(method)[1:] for read in scopes.reads(other, each.name)
            )


def _has_setter(project: Project, word: str) -> bool:
    """False only where no file can have one."""
    decorator = re.compile(rb"\b%b[\s\\]*\.[\s\\]*setter" % re.escape(word).encode())
    return any(
        project.has_match(path, decorator) and project.source(path) for path in project.files_with(word, "setter")
    )


def _reads_in_overrides(module: Module, parameter: cst.Param) -> Iterator[Value]:
    """`flow.forward` takes `self.method(x)` into the class's own method, which a subclass may replace."""
    method = scopes.scope_of(module, parameter.name)
    if type(method) is cst.FunctionDef and parameter in parameters(method):
        position = parameters(method).index(parameter)
        for other, override in overrides(module, method):
            filled = parameters(override)[position : position + 1]
            yield from (Value(other, read) for each in filled for read in scopes.reads(other, each.name))


def _saved(module: Module, parameter: cst.Param) -> Iterator[cst.BaseExpression]:
    """Lightning's `save_hyperparameters` keeps a constructor's arguments in `self.hparams`."""
    method = scopes.scope_of(module, parameter.name)
    holder = scopes.scope_of(module, method) if module.mentions("save_hyperparameters") else None
    if type(holder) is cst.ClassDef and module.tree.names("save_hyperparameters", method):
        kept = scopes.member_reads(module, holder, "hparams")
        yield from filter(None, (records.member_read(module, each, parameter.name.value) for each in kept))


def received(module: Module, value: cst.BaseExpression) -> Iterator[Held]:
    """Where the project's functions read a value that they are given, also by way of `*args` and `**kwargs`."""
    passed = deferred.passed_to(module, value)
    key = _key_of(*passed) if passed and not passed[1].star else None
    return _received(module, passed[0], key, set()) if passed and key is not None else iter(())


def _key_of(call: cst.Call, given: cst.Arg) -> int | str | None:
    """Its keyword, or its position if that can be told."""
    position = list(call.args).index(given)
    return last_name(given.keyword) or (None if any(each.star for each in call.args[:position]) else position)


def _received(module: Module, call: cst.Call, key: int | str, seen: set[cst.CSTNode]) -> Iterator[Held]:
    for other, function in may_run(module, call):
        listed = flow.parameters_filled(function, call)
        ordered = [each for each in listed if each not in function.params.kwonly_params]
        filled = ordered[key : key + 1] if isinstance(key, int) else [each for each in listed if each.name.value == key]
        rest = function.params.star_arg if isinstance(key, int) else function.params.star_kwarg
        if filled:
            yield from ((other, each) for each in (*scopes.reads(other, filled[0].name), *_saved(other, filled[0])))
        elif type(rest) is cst.Param and rest not in seen:
            seen.add(rest)
            for read in scopes.reads(other, rest.name):
                yield from _taken_out(other, read, key - len(ordered) if isinstance(key, int) else key, seen)


def _taken_out(module: Module, holder: cst.BaseExpression, key: int | str, seen: set[cst.CSTNode]) -> Iterator[Held]:
    """Where one use of an object, a mapping or `*args` leads the part of it that has this key."""
    passed = deferred.passed_to(module, holder)
    if isinstance(key, int):
        if passed and passed[1].star == "*" and isinstance(start := _key_of(*passed), int):
            yield from _received(module, passed[0], start + key, seen)
    elif passed and passed[1].star == "**":
        yield from _received(module, passed[0], key, seen)
    elif read := records.member_read(module, holder, key):
        yield module, read


def _readers(module: Module, holder: cst.BaseExpression, through_members: bool) -> Iterator[Value]:
    """Where a global, a function or a member is read, besides what `flow.forward` sees."""
    word, scope = last_name(holder), scopes.scope_of(module, holder)
    owner = scopes.class_of(module, holder.value) if type(holder) is cst.Attribute else scope
    if type(holder) is cst.Name and scopes.owner(module, scope, word) is module.tree.root:
        yield from (Value(other, node) for other, node, _ in calls.global_uses(module, word))
    elif through_members and type(owner) is cst.ClassDef:
        for other, node, _ in calls.attribute_uses(module, word, owner.name.value):
            kinds = instance_of(other, cst.ensure_type(node, cst.Attribute).value)
            if any(
                (module.source.path, owner.name.value) in lineage(*each) for each in kinds
            ) and not scopes.binding_at(other, node):
                yield Value(other, node)
        for other, relative in (*ancestors(module, owner), *subclasses(module, owner)):
            reads = scopes.member_reads(other, relative, word) if other is not module else ()
            yield from (Value(other, each) for each in reads)
        for other, node, _ in calls.uses(module, owner, only_calls=not options.fields(module, owner)):
            yield from (each for made in options.instances_made(other, node) for each in _read_from(other, made, word))
    elif through_members and type(holder) is cst.Attribute:
        for other, (target, _, _) in definitions(module, holder):
            if other is not module and type(target) is cst.Name:  # another module's global
                yield from (Value(other, each) for each in scopes.reads(other, target))
                yield from _readers(other, target, False)
        entry = records.stored_at(module, holder)
        yield from _read_out(module, entry) if entry else ()


def _read_out(module: Module, entry: records.Entry) -> Iterator[Value]:
    """The reads of an entry. A record that was there before is followed from where it was made or came in."""
    made = [Value(module, entry.record)] if entry.is_new else islice(origins(module, entry.record), _MOST_ALIASES)
    for other, node in made if entry.path else ():
        starts = scopes.reads(other, node.name) if type(node) is cst.Param else [node]
        for start in (each for each in starts if isinstance(each, cst.BaseExpression)):
            yield from _read_from(other, start, *entry.path)


def _read_from(module: Module, made: cst.BaseExpression, word: str, *further: str) -> Iterator[Value]:
    """The reads of an entry of an object, or of a copy, wherever either is handed to."""
    for other, found in destinations(module, made, records.through_copies, through_members=False):
        for home, read in (each for use in found.uses for each in _taken_out(other, use, word, set())):
            yield from _read_from(home, read, *further) if further else [Value(home, read)]
