"""The call graph: where in the project a function, class, global or member is used. The index says in which files."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import libcst as cst

from accel_lint.project import graph
from accel_lint.project.packages import is_rival, is_test_path, locate
from accel_lint.python.semantic import deferred, flow, scopes
from accel_lint.python.semantic.definitions import classes, definitions, functions, imported_by, lineage
from accel_lint.python.semantic.exposure import is_exported
from accel_lint.python.semantic.names import imported_path, qualified
from accel_lint.python.syntax.memo import streamed
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import has_stars, last_name, root_name

GIVE_THEMSELVES = frozenset({"to", "cuda", "cpu", "half", "float", "eval"})
Callee = cst.FunctionDef | cst.ClassDef
Caller = tuple[Module, cst.Call | None]
"""None stands for a use that may lead to calls which cannot be seen."""


class Use(NamedTuple):
    module: Module
    node: cst.BaseExpression
    imports: tuple[cst.CSTNode, ...] = ()
    """The imports by which another file has the name."""


def site_of(module: Module, node: cst.CSTNode) -> Hashable:
    """The same for a node in each copy of its module: the one being checked, and those that other files consult."""
    return module.source.path, module.span(node), type(node)


@streamed
def global_uses(module: Module, word: str, only_calls: bool = False) -> Iterator[Use]:
    """The reads of a module's global name in other files. With `only_calls`, some that are none are left out."""
    path, project = module.source.path, module.project
    callers = (each for each in project.files_with(word) if project.has_match(each, graph.call_pattern(word)))
    if only_calls and all(each == path for each in callers):
        return  # as for a base class, which hundreds of files may import
    for user in graph.users(project, path, word):
        if (not only_calls or project.has_match(user.path, graph.call_pattern(user.word))) and (
            other := module.open(user.path)
        ):
            yield from _uses_by(other, user, (path, word))


def _uses_by(module: Module, user: graph.User, home: tuple[str, str]) -> Iterator[Use]:
    """An import under a condition counts if the file does no more with the name, as it is there to be passed on."""
    imports, is_read = list[Use](), False
    for spelt in dict.fromkeys([*(each.bound for each in user.aliases if each.bound != "*"), user.word]):
        for name in _mentions(module, spelt):
            parent = module.tree.parent(name)
            node = parent if type(parent) is cst.Attribute and parent.attr is name else name
            imports += [Use(module, name)] * (
                type(parent) is cst.ImportAlias and bool(module.tree.enclosing(name, cst.If))
            )
            if _is_run(module, node) and (node is parent or scopes.is_read(module, name)):
                if home in (
                    (each.module.source.path, last_name(each.binding.target)) for each in definitions(module, node)
                ):
                    is_read = True
                    yield Use(module, node, _imports_behind(module, node, home[0]))
    yield from () if is_read else imports


def _is_run(module: Module, node: cst.CSTNode) -> bool:
    return module.tree.enclosing(node, cst.Annotation, cst.Import, cst.ImportFrom) is None


def _imports_behind(module: Module, node: cst.BaseExpression, home: str) -> tuple[cst.CSTNode, ...]:
    """Where a name is imported from one of several modules, those imports that lead to `home`."""
    root = root_name(node)
    found = [
        each.node for each in (scopes.reaching(module, root) if root else ()) if type(each.node) is cst.ImportAlias
    ]
    return tuple(each for each in found if not found[1:] or _may_lead_to(module, each, home)) or tuple(found)


def _may_lead_to(module: Module, alias: cst.ImportAlias, home: str) -> bool:
    located = locate(module.project, module.source.path, imported_path(module, alias))
    return bool(located and located[0] == home) or any(
        each.module.source.path == home for each in imported_by(module, alias)
    )


@streamed
def attribute_uses(module: Module, word: str, *also_needed: str) -> Iterator[Use]:
    """Every `.word` in this file, and in those that have `also_needed`. Those in tests count only for tests."""
    for other in chain([module], filter(None, map(module.open, _having_attribute(module, word, *also_needed)))):
        parents = ((name, other.tree.parent(name)) for name in _mentions(other, word, after="."))
        yield from (Use(other, each) for name, each in parents if type(each) is cst.Attribute and each.attr is name)


def _having_attribute(module: Module, word: str, *others: str) -> Iterator[str]:
    project, own = module.project, module.source.path
    for path in project.files_with(word, *others):
        if path != own and (is_test_path(project, own) or not is_test_path(project, path)):
            if not is_rival(project, own, path) and project.has_match(path, graph.attribute_pattern(word)):
                yield path


def _may_be_member(use: Use, holder: Module, definition: cst.ClassDef) -> bool:
    """False where an attribute is plainly of a module, or of a class that is no relative."""
    module, value = use.module, cst.ensure_type(use.node, cst.Attribute).value
    if (own := scopes.class_of(module, value)) is not None:
        is_inherited = (holder.source.path, definition.name.value) in lineage(module, own)
        return is_inherited or (module.source.path, own.name.value) in lineage(holder, definition)
    name = qualified(module, value) if type(value) is cst.Name else None
    located = locate(module.project, module.source.path, name) if name else None
    return not name or "(" in name or bool(located and located[1])


@streamed
def uses(module: Module, definition: Callee, only_calls: bool = False) -> Iterator[Use]:
    """What may run a function or class, this file's first. For a method, that is any attribute that could be it."""
    word, holder = definition.name.value, scopes.scope_of(module, definition)
    found: Iterable[Use] = (Use(module, each) for each in scopes.reads(module, definition.name))
    if type(holder) is cst.ClassDef and _runs_through_instance(module, definition):
        found = uses(module, holder, only_calls)
    elif type(holder) is cst.ClassDef:
        members = (each for each in attribute_uses(module, word) if _may_be_member(each, module, holder))
        found = chain(found, members)
    elif holder is module.tree.root:
        found = chain(found, global_uses(module, word, only_calls))
    for use in found:
        if not scopes.is_annotation(use.module, use.node) and not (
            use.module is module and module.tree.contains(definition, use.node)
        ):
            yield use


def is_open(module: Module, definition: Callee) -> bool:
    """Whether code outside the project may run it: a package's interface, or what a framework is handed."""
    holder = scopes.scope_of(module, definition)
    if type(holder) is cst.ClassDef:
        is_special = definition.name.value.endswith("__")
        return (is_special or not definition.name.value.startswith("_")) and is_open(module, holder)
    return holder is module.tree.root and is_exported(module, definition.name.value)


def arguments(module: Module, parameter: cst.Param) -> Iterator[Use | None]:
    """What the project's calls give a parameter, the default included. None stands for what cannot be seen."""
    function = scopes.scope_of(module, parameter.name)
    is_called = False
    if type(function) is cst.FunctionDef and not parameter.star and parameter.name.value not in ("self", "cls"):
        for other, call in _calls_with_arguments(module, function):
            is_called = True
            if call and (given := argument_for(parameter, function, call)):
                yield None if given is deferred.UNSEEN else Use(other, given)
            else:
                yield Use(module, parameter.default) if parameter.default and call and not has_stars(call) else None
    if not is_called:
        yield from [None, Use(module, parameter.default)] if parameter.default else [None]


def _calls_with_arguments(module: Module, function: cst.FunctionDef) -> Iterator[Caller]:
    """Making an object leads to its special methods, but what they are given comes from calling or using it."""
    word = function.name.value
    if word in ("__init__", "__new__") or not _runs_through_instance(module, function):
        yield from calls_of(module, function)
        return
    is_seen = False
    for other, made in calls_of(module, function) if word in ("forward", "__call__") else ():
        for call in (flow.call_of(other, each) for each in (flow.forward(other, made, _itself).uses if made else ())):
            is_seen = is_seen or call is not None
            yield from [(other, call)] if call else ()
    yield from [(module, None)] * is_seen


def _itself(module: Module, network: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: to what runs the same `forward`."""
    member, passed = module.tree.parent(network), flow.passed_to(module, network)
    if type(member) is cst.Attribute and member.attr.value in GIVE_THEMSELVES:
        return flow.call_of(module, member)
    if type(member) is cst.Attribute and member.attr.value == "forward":
        return member
    return passed[0] if passed and last_name(passed[0]).lower().replace("_", "").endswith("dataparallel") else None


def _runs_through_instance(module: Module, definition: Callee) -> bool:
    word, is_method = definition.name.value, type(scopes.scope_of(module, definition)) is cst.ClassDef
    return is_method and (word == "forward" or (word.startswith("__") and word.endswith("__")))


def argument_for(parameter: cst.Param, function: cst.FunctionDef, call: cst.Call) -> cst.BaseExpression | None:
    return next((each.value for each in call.args if flow.parameter_for(function, call, each) is parameter), None)


def calls_of(module: Module, function: cst.FunctionDef, only_calls: bool = False) -> Iterator[Caller]:
    holder = scopes.scope_of(module, function)
    if function.name.value == "__init__" and type(holder) is cst.ClassDef:
        return _constructions(module, holder, site_of(module, function), set())
    return ((other, deferred.call_of(other, node)) for other, node, _ in uses(module, function, only_calls))


def _constructions(module: Module, made: cst.ClassDef, target: Hashable, seen: set[Hashable]) -> Iterator[Caller]:
    """The calls that run a class's `__init__`, also by way of a subclass or of a variable."""
    seen.add(site := site_of(module, made))
    for other, node, _ in uses(module, made):
        if call := deferred.call_of(other, node):
            yield other, call
        elif not (child := derived_at(other, node, site)):
            yield from ((other, call) for use in flow.forward(other, node).uses if (call := flow.call_of(other, use)))
            yield other, None
        elif own := scopes.bindings_in(other, child, "__init__"):
            inner = other.select(cst.Call, "__init__", scope=own[0].node)
            upwards = [each for each in inner if any(site_of(*run) == target for run in functions(other, each))]
            yield from ((other, each) for each in upwards)
            yield from [(other, None)] * (not upwards)
        elif site_of(other, child) not in seen:
            yield from _constructions(other, child, target, seen)
            yield from [(other, None)] * is_open(other, child)


def derived_at(module: Module, base: cst.BaseExpression, site: Hashable) -> cst.ClassDef | None:
    """The class among whose bases a name stands, if that is seen to mean the class at `site`.

    `uses` takes any `.Config` for a nested class of that name, and a project may have hundreds.
    """
    parent = module.tree.parent(base)
    listed = module.tree.parent(parent) if type(parent) is cst.Subscript and parent.value is base else parent
    child = module.tree.parent(listed) if type(listed) is cst.Arg and not listed.keyword else None
    if type(child) is cst.ClassDef and any(site_of(*each) == site for each in classes(module, base)):
        return child
    return None


def _mentions(module: Module, word: str, after: str = "") -> Iterator[cst.Name]:
    """At least those that follow `after`. Parsed one statement at a time, as the first is often enough."""
    seen = set[cst.Name]()
    for at in module.outline.offsets_after(after, word):
        names = module.tree.nodes_near([at], (cst.Name,))
        for name in module.tree.in_order(each for each in names if each.value == word and each not in seen):
            seen.add(name)
            yield name


def is_used_elsewhere(module: Module, word: str) -> bool:
    """Whether another file has an attribute of this name."""
    return any(each.module is not module for each in attribute_uses(module, word))


def is_read_from_class(module: Module, definition: cst.ClassDef, word: str) -> bool:
    """As `Config.word` or `cls.word`, with no instance."""
    own = module.source.path, definition.name.value
    for other, node, _ in attribute_uses(module, word, definition.name.value):
        holder = cst.ensure_type(node, cst.Attribute).value
        around = other.tree.enclosing(node, cst.ClassDef) if last_name(holder) == "cls" else None
        if any(own in lineage(*each) for each in ([(other, around)] if around else classes(other, holder))):
            return True
    return False
