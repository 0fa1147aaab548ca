"""Values that a stretch of code needs, and that are set only behind some other test for CUDA."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.machines import CUDA
from accel_lint.python.guards.branches import Holder, after_nested_exit, region_of
from accel_lint.python.guards.context import guarding_tests, reach, reach_in_file
from accel_lint.python.guards.reachability import Fate, Reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import Definition, definitions
from accel_lint.python.semantic.values import Value, origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, last_name, text_of

_FAILS_ON_NONE = (cst.Attribute, cst.Call, cst.Subscript, cst.BinaryOperation, cst.AugAssign, cst.For, cst.WithItem)


class Prerequisite(NamedTuple):
    read: cst.BaseExpression
    module: Module
    test: Holder
    """What has to be widened too, for `read` to have a value wherever it is reached."""
    is_imported: bool


def prerequisites(module: Module, region: list[cst.CSTNode]) -> Iterator[Prerequisite]:
    for read in (each for root in region for each in _reads(module, root)):
        settings = _settings_of(module, read)
        if any(other is module and module.tree.contains(root, node) for other, node in settings for root in region):
            continue
        if not settings or not all(_reach(module, read, each).within(CUDA) for each in settings):
            continue
        passed = {(each.path, each.test) for each in reach_in_file(module, read).turns}
        for other, node in settings:
            # Behind a refusal the program has ended before it could read anything.
            turns = {(each.path, each.test) for each in reach(other, node).turns if each.fate is not Fate.REFUSED}
            is_imported = other.tree.enclosing(node, cst.ImportAlias) is not None
            for holder, test in guarding_tests(other, node):
                if (holder.source.path, holder.span(test.test)) in turns - passed:
                    yield Prerequisite(read, holder, test, is_imported)


def prerequisites_beyond(module: Module, holder: Holder, truth: bool) -> Iterator[Prerequisite]:
    """Of the code that a test lets machines go on to, but that has other ways in too."""
    return prerequisites(module, after_nested_exit(module, holder, truth))


def readers_of_fallback(module: Module, holder: Holder, truth: bool) -> Iterator[Prerequisite]:
    """The other way round: the tests whose fallback needs a value that only the fallback of this one sets."""
    fallback = region_of(module, holder, not truth)

    def is_inside(node: cst.CSTNode) -> bool:
        return any(module.tree.contains(root, node) for root in fallback)

    targets = (each.target for root in fallback for each in module.tree.descendants(root, cst.AssignTarget))
    for read in (each for target in targets for each in _reads_of(module, target) if not is_inside(each)):
        settings = _settings_of(module, read)
        if settings and all(other is module and is_inside(node) for other, node in settings):
            turns = {each.test for each in reach_in_file(module, read).turns if each.machines >= CUDA}
            tests = (test for other, test in guarding_tests(module, read) if other is module)
            yield from (Prerequisite(read, module, test, False) for test in tests if module.span(test.test) in turns)


def _reads_of(module: Module, target: cst.BaseExpression) -> Sequence[cst.BaseExpression]:
    if type(target) is cst.Attribute and (owner := scopes.class_of_self(module, target.value)):
        return scopes.member_reads(module, owner, target.attr.value)
    return scopes.reads(module, target) if type(target) is cst.Name else ()


def _reads(module: Module, root: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    for node in module.tree.descendants(root, cst.Name, cst.Attribute, cst.Subscript):
        if type(node) is cst.Name:
            yield from [node] * scopes.is_read(module, node)
        elif type(node) is cst.Subscript:
            yield from [node] * (not _is_stored(module, node))
        elif type(node) is cst.Attribute and scopes.class_of_self(module, node.value):
            binding = scopes.binding_at(module, node)
            yield from [node] * (binding is None or type(binding.node) is cst.AugAssign)


def _is_stored(module: Module, item: cst.CSTNode | None) -> bool:
    return type(item) is cst.Subscript and type(module.tree.parent(item)) is cst.AssignTarget


def _reach(module: Module, read: cst.CSTNode, setting: Value) -> Reach:
    """Who calls a constructor or the reader's own function does not matter: they have, by the time of the read."""
    function = scopes.function_of(*setting)
    is_apart = type(function) is cst.FunctionDef and function.name.value != "__init__"
    return reach(*setting) if is_apart and function is not scopes.function_of(module, read) else reach_in_file(*setting)


def _settings_of(module: Module, read: cst.BaseExpression) -> list[Value]:
    """One of these has to have run for a read to work. Empty if it works anyway."""
    if type(read) is cst.Subscript:
        return [] if _is_tested(module, read.value) else _stores(module, read)
    own = [Definition(module, each) for each in scopes.reaching(module, read)] if type(read) is cst.Name else []
    is_imported_freely = any(
        type(each.binding.node) is cst.ImportAlias and not reach_in_file(module, each.binding.target).within(CUDA)
        for each in own
    )
    found = [*definitions(module, read)] if is_imported_freely or not own else own
    found = [each for each in found if type(each.binding.node) is not cst.AugAssign]
    real = [Value(other, binding.target) for other, binding in found if not is_constant(binding.value, "None")]
    may_be_none = len(real) < len(found)
    if may_be_none and (not isinstance(module.tree.parent(read), _FAILS_ON_NONE) or _is_tested(module, read)):
        return []
    return real


def _is_tested(module: Module, read: cst.BaseExpression) -> bool:
    """Whether the code looks at a value before it relies on it."""
    scope = scopes.function_of(module, read) or module.tree.root
    for name in module.tree.names(last_name(read), scope):
        holder = module.tree.enclosing(name, cst.If, cst.IfExp)
        is_in_test = isinstance(holder, cst.If | cst.IfExp) and module.tree.contains(holder.test, name)
        if is_in_test and not module.tree.contains(read, name):
            return True
    return False


def _stores(module: Module, item: cst.Subscript) -> list[Value]:
    """Where an item is put into a dict of this file. For a key that is not known, where CUDA alone adds one."""
    key = _key(item)
    made = origins(module, item.value, through_parameters=False)
    found: list[Value] = []
    for table in (node for other, node in made if other is module and type(node) is cst.Dict):
        if key and any(type(each) is not cst.DictElement or text_of(each.key) == key for each in table.elements):
            return []
        for store in map(module.tree.parent, flow.forward(module, table).uses):
            if type(store) is cst.Subscript and _is_stored(module, store):
                if _key(store) in (key, None) if key else reach_in_file(module, store).within(CUDA):
                    found.append(Value(module, store))
    return found


def _key(item: cst.Subscript) -> str | None:
    index = item.slice[0].slice
    return text_of(index.value) if type(index) is cst.Index and type(index.value) is cst.SimpleString else None
