"""The classes and functions that are picked by a name at run time: from a table, a registry or a module."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import libcst as cst

from accel_lint.project.packages import files_directly_in, locate, module_name
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import Definition, definitions, exported
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, argument, dotted, last_name, receiver, string, string_start

Choice = tuple[Module, calls.Callee]
MOST_CHOICES = 50


@memoized(())
def picked_by(module: Module, node: cst.CSTNode) -> tuple[Choice, ...]:
    """What a look-up may give. A `For` stands for the item that it binds."""
    return tuple(dict.fromkeys(islice(_choices(module, node), MOST_CHOICES)))


def _choices(module: Module, node: cst.CSTNode) -> Iterator[Choice]:
    if type(node) is cst.Attribute:
        homes = _modules(module, node.value) if module.mentions("import_module") else ()
        yield from (each for home in homes for each in _offered(home, node.attr.value))
    elif type(node) is cst.Call and dotted(node.func) == "eval":
        yield from _offered(module, None)
    elif looked_up := _look_up(node):
        holder, key = _without_view(looked_up[0]), looked_up[1]
        yield from (each for home in _modules(module, holder) for each in _offered(home, key))
        yield from (each for table in definitions(module, holder) for each in _registered(table))


def _look_up(node: cst.CSTNode) -> tuple[cst.BaseExpression, str | None] | None:
    """What is looked into, and the key if that is written out."""
    if type(node) is cst.Subscript:
        index = node.slice[0].slice
        return node.value, string(index.value) if type(index) is cst.Index else None
    if isinstance(node, cst.For | cst.CompFor) and type(node.iter) is cst.Call:
        listed = argument(node.iter, 0) if last_name(node.iter) == "getmembers" else receiver(node.iter)
        return (listed, None) if listed else None
    if type(node) is not cst.Call or not node.args:
        return None
    if dotted(node.func) == "getattr":
        return node.args[0].value, string(argument(node, 1))
    holder = receiver(node) if last_name(node) == "get" else None
    return (holder, string(node.args[0].value)) if holder else None


def _without_view(holder: cst.BaseExpression) -> cst.BaseExpression:
    if type(holder) is cst.Attribute and holder.attr.value == "__dict__":
        return holder.value
    return (
        holder.args[0].value if type(holder) is cst.Call and dotted(holder.func) == "vars" and holder.args else holder
    )


def _modules(module: Module, node: cst.BaseExpression) -> Iterator[Module]:
    """The project's modules that a value may be."""
    for made in flow.sources(module, node):
        if type(made) is cst.Call and callee(module, made) == "importlib.import_module" and made.args:
            paths = (path for name in flow.sources(module, made.args[0].value) for path in _named_by(module, name))
            yield from filter(None, map(module.open, paths))
        elif qualified(module, made) == "globals()" or _is_own_entry(module, made):
            yield module
        elif name := qualified(module, made):
            found = locate(module.project, module.source.path, name)
            yield from filter(None, [module.open(found[0])] if found and not found[1] else ())


def _is_own_entry(module: Module, node: cst.CSTNode) -> bool:
    is_of_modules = type(node) is cst.Subscript and qualified(module, node.value) == "sys.modules"
    return is_of_modules and bool(module.tree.names("__name__", node))


def _named_by(module: Module, name: cst.CSTNode) -> Iterable[str]:
    """The modules whose name may be this, as `"models." + kind` is that of any in the package."""
    whole = string(name) if isinstance(name, cst.BaseExpression) else None
    texts = module.tree.in_order(module.tree.descendants(name, *STRINGS))
    package, _, start = (string_start(texts[0]) or "" if texts else "").rpartition(".")
    found = locate(module.project, module.source.path, whole or package or ".") if whole or texts else None
    if whole or not found or found[1]:
        return [found[0]] if found and not found[1] else []
    beside = files_directly_in(module.project, os.path.dirname(found[0]), "def")
    return (each for each in beside if each != found[0] and module_name(each).startswith(start))


def _offered(module: Module, word: str | None) -> Iterator[Choice]:
    """What a module has under a name; with none, all that it defines or imports from the project."""
    words = [word] if word else [*_own_words(module), *(each.bound for each in module.index.imports)]
    return (each for word in words for each in _callable(exported(module, word)))


def _own_words(module: Module) -> Iterator[str]:
    defined = (each for each in module.tree.body(module.tree.root) if isinstance(each, calls.Callee))
    return (each.name.value for each in defined if not each.name.value.startswith("_"))


def _callable(found: Iterable[Definition]) -> Iterator[Choice]:
    return ((module, node) for module, (_, node, _) in found if isinstance(node, calls.Callee))


def _registered(table: Definition) -> Iterator[Choice]:
    """What a table is written with, what is stored in it, and what one of its methods decorates."""
    module, (target, _, value) = table
    if not isinstance(value, cst.Dict | cst.Call) or not isinstance(target, cst.Name | cst.Attribute):
        return
    written = value.elements if isinstance(value, cst.Dict) else [each for each in value.args if each.keyword]
    yield from (choice for each in written for choice in _callable(definitions(module, each.value)))
    is_global = type(target) is cst.Name and scopes.scope_of(module, target) is module.tree.root
    elsewhere = calls.global_uses(module, last_name(target)) if is_global else ()
    for other, node, _ in chain((calls.Use(module, each) for each in flow.reads_of(module, target)), elsewhere):
        entry = other.tree.parent(node)
        target_of = other.tree.parent(entry) if type(entry) is cst.Subscript else None
        if type(target_of) is cst.AssignTarget:
            yield from _stored(other, cst.ensure_type(other.tree.parent(target_of), cst.Assign).value)
        else:
            yield from _decorated(other, node)


def _stored(module: Module, value: cst.BaseExpression) -> Iterator[Choice]:
    """A parameter stands for what its function, or one around that, decorates or is given."""
    found = definitions(module, value)
    yield from _callable(found)
    function = scopes.scope_of(module, value) if any(type(each.binding.node) is cst.Param for each in found) else None
    while type(function) is cst.FunctionDef:
        for other, node, _ in calls.uses(module, function):
            call = flow.call_of(other, node)
            given = (choice for each in (call.args if call else ()) for choice in definitions(other, each.value))
            yield from _decorated(other, node) or _callable(given)
        function = scopes.scope_of(module, function)


def _decorated(module: Module, node: cst.CSTNode) -> list[Choice]:
    decorator = module.tree.enclosing(node, cst.Decorator)
    definition = module.tree.parent(decorator) if decorator else None
    return [(module, definition)] if isinstance(definition, calls.Callee) else []
