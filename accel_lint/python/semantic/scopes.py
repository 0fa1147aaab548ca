"""Which binding a name refers to, and which references a binding reaches."""

import re
from bisect import bisect_right
from typing import Any, NamedTuple

import libcst as cst

from accel_lint.python.syntax.memo import memoized, remembered
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import COMPREHENSIONS, SEQUENCES, dotted, elements

_SCOPES = frozenset({cst.FunctionDef, cst.Lambda, cst.ClassDef, *COMPREHENSIONS})
_BINDS_ITS_NAME = (cst.Param, cst.FunctionDef, cst.ClassDef, cst.MatchAs, cst.MatchStar)
_ASSIGNED = re.compile(r"\s*(?::[^=\n]+|[-+*/|&]|\)*\s*,[\w\s.,()]*?|\)+\s*)?=[^=]")
_LONGEST_LINE = 5000  # counting brackets for each word of a huge statement would take quadratic time
_DECLARATIONS = re.compile(r"global[ \t]([\w, \t]+)"), re.compile(r"nonlocal[ \t]([\w, \t]+)")


class Binding(NamedTuple):
    target: cst.BaseExpression
    """The name or attribute that is bound."""
    node: cst.CSTNode
    """What binds it: an `ImportAlias`, `Param`, `FunctionDef`, `Assign`, `For` and so on."""
    value: cst.BaseExpression | None = None
    """The expression that it is given, where there is exactly one."""


def scope_of(module: Module, node: cst.CSTNode) -> cst.CSTNode:
    """The function, lambda, class, comprehension or module in which `node` is evaluated."""
    parent_of, child = module.tree.parent, node
    holder = parent = parent_of(node)
    while parent is not None:
        if type(parent) in _SCOPES and _is_evaluated_in(module, parent, child, holder, node):
            return parent
        child, parent = parent, parent_of(parent)
    return module.tree.root


def _is_evaluated_in(module: Module, scope: Any, child: cst.CSTNode, holder: Any, node: cst.CSTNode) -> bool:
    if type(scope) in COMPREHENSIONS:
        is_walrus = type(holder) is cst.NamedExpr and holder.target is node
        return not is_walrus and not module.tree.contains(scope.for_in.iter, node)
    return child is scope.body or (type(child) is cst.Parameters and type(holder) is cst.Param and holder.name is node)


def function_of(module: Module, node: cst.CSTNode) -> cst.FunctionDef | cst.Lambda | None:
    """The function whose call runs `node`; None if it runs at import."""
    while node is not module.tree.root:
        node = scope_of(module, node)
        if isinstance(node, cst.FunctionDef | cst.Lambda):
            return node
    return None


def binding_at(module: Module, target: cst.BaseExpression) -> Binding | None:
    """The binding that a name or attribute makes; None if it is read."""
    parent = module.tree.parent(target)
    holder = parent and module.tree.parent(parent)
    if type(parent) is cst.AssignTarget and type(holder) is cst.Assign:
        return Binding(target, holder, holder.value)
    if isinstance(parent, cst.AnnAssign | cst.NamedExpr) and parent.target is target:
        return Binding(target, parent, parent.value)
    if isinstance(parent, cst.AugAssign | cst.For | cst.CompFor) and parent.target is target:
        return Binding(target, parent)
    if isinstance(parent, _BINDS_ITS_NAME) and parent.name is target:
        return Binding(target, parent)
    if type(parent) is cst.AsName and holder:
        return Binding(target, holder)
    if isinstance(holder, SEQUENCES) and (whole := binding_at(module, holder)):
        targets, values = elements(holder), elements(whole.value)
        return Binding(target, whole.node, values[targets.index(target)] if len(values) == len(targets) else None)
    while type(parent) is cst.Attribute and type(target) is cst.Name and parent.attr is not target:
        parent = module.tree.parent(parent)
    return Binding(target, parent) if type(parent) is cst.ImportAlias and parent.asname is None else None


def is_variable(module: Module, name: cst.Name) -> bool:
    """False for the names of attributes and keywords, and for the parts of an import that bind nothing."""
    parent = module.tree.parent(name)
    if (type(parent) is cst.Attribute and parent.attr is name) or (type(parent) is cst.Arg and parent.keyword is name):
        return False
    while type(parent) is cst.Attribute:
        parent = module.tree.parent(parent)
    return not (
        isinstance(parent, cst.ImportFrom | cst.NameItem) or (type(parent) is cst.ImportAlias and parent.asname)
    )


def is_read(module: Module, name: cst.Name) -> bool:
    if not is_variable(module, name):
        return False
    binding = binding_at(module, name)
    return binding is None or type(binding.node) is cst.AugAssign


@remembered
def _declaring_offsets(module: Module) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for match in (match for each in _DECLARATIONS for match in each.finditer(module.outline.masked)):
        for word in match[1].replace(",", " ").split():
            found.setdefault(word, []).append(match.start())
    return found


def _declarations(module: Module, word: str) -> dict[cst.CSTNode, bool]:
    """The scopes that declare a name `global` (True) or `nonlocal` (False)."""
    found, offsets = {}, _declaring_offsets(module).get(word)
    for statement in module.tree.nodes_near(offsets, (cst.Global, cst.Nonlocal)) if offsets else ():
        assert isinstance(statement, cst.Global | cst.Nonlocal)
        scope = scope_of(module, statement)
        if scope is not module.tree.root and any(item.name.value == word for item in statement.names):
            found[scope] = type(statement) is cst.Global
    return found


@remembered
def _written_in(module: Module, scope: cst.CSTNode, word: str) -> list[Binding]:
    names = (name for name in module.tree.names_that_may_bind(word, scope) if is_variable(module, name))
    found = (binding_at(module, name) for name in names)
    return [binding for binding in found if binding and scope_of(module, binding.target) is scope]


@remembered
def owner(module: Module, scope: cst.CSTNode, word: str) -> cst.CSTNode:
    """The scope to which a name used in `scope` belongs."""
    declared, start = _declarations(module, word), scope
    while scope is not module.tree.root and not declared.get(scope):
        is_visible = scope is start or type(scope) is not cst.ClassDef
        if is_visible and scope not in declared and _written_in(module, scope, word):
            return scope
        scope = scope_of(module, scope)
    return module.tree.root


@remembered
def bindings_in(module: Module, scope: cst.CSTNode, word: str) -> list[Binding]:
    """Every binding of a scope's own name, in order."""
    others = (other for other in _declarations(module, word) if owner(module, other, word) is scope)
    found = [binding for each in (scope, *others) for binding in _written_in(module, each, word)]
    by_target = {binding.target: binding for binding in found}
    return [by_target[target] for target in module.tree.in_order(by_target)]


def visible(module: Module, word: str, at: cst.CSTNode) -> list[Binding]:
    """Every binding that `word` could have if it were written at `at`."""
    return bindings_in(module, owner(module, scope_of(module, at), word), word)


@remembered
def reaching(module: Module, name: cst.Name) -> list[Binding]:
    """The bindings whose value a read of `name` may see."""
    found = visible(module, name.value, name)
    if len(found) < 2:
        return found
    local, starts, elsewhere = _timeline(
        module, owner(module, scope_of(module, name), name.value), name.value, function_of(module, name)
    )
    count = bisect_right(starts, module.tree.span(name).start)
    killer = next((index for index in reversed(range(count)) if dominates(module, local[index], name)), None)
    seen = [binding for binding in local[killer or 0 : count] if not is_on_other_branch(module, binding.target, name)]
    loops = [parent for _, parent in module.tree.lineage(name) if isinstance(parent, cst.For | cst.While)]
    for loop in loops:
        if killer is None or not module.tree.contains(loop, local[killer].target):
            later = local[count : bisect_right(starts, module.tree.span(loop).end)]
            seen += [each for each in (*local[killer or 0 : count], *later) if module.tree.contains(loop, each.target)]
    return list(dict.fromkeys(seen)) + elsewhere or found


@remembered
def _timeline(
    module: Module, scope: cst.CSTNode, word: str, function: cst.CSTNode | None
) -> tuple[list[Binding], list[int], list[Binding]]:
    """A name's bindings in one function, the offsets at which they take effect, and its bindings in others."""
    found = bindings_in(module, scope, word)
    local = [each for each in found if function_of(module, each.target) is function]
    local.sort(key=lambda each: _takes_effect_at(module, each))
    elsewhere = [each for each in found if function_of(module, each.target) is not function]
    return local, [_takes_effect_at(module, each) for each in local], elsewhere


def _takes_effect_at(module: Module, binding: Binding) -> int:
    is_assignment = isinstance(binding.node, cst.Assign | cst.AnnAssign | cst.AugAssign | cst.NamedExpr)
    return module.tree.span(binding.node if is_assignment else binding.target).end


def dominates(module: Module, binding: Binding, node: cst.CSTNode) -> bool:
    """Whether a binding that comes earlier in the text always runs before `node`."""
    tree = module.tree
    if type(binding.node) is cst.Param:
        return True
    if type(binding.node) is cst.For:
        return tree.contains(binding.node.body, node)
    if isinstance(binding.node, cst.NamedExpr | cst.CompFor) or (
        type(binding.node) is cst.AnnAssign and not binding.value
    ):
        return False
    if not isinstance(binding.node, cst.Assign | cst.AnnAssign | cst.ImportAlias | cst.FunctionDef | cst.ClassDef):
        return False
    suite = tree.enclosing(binding.node, cst.IndentedBlock, cst.SimpleStatementSuite, cst.Module)
    return suite is not None and tree.contains(suite, node)


def is_set_at(module: Module, binding: Binding, node: cst.CSTNode) -> bool:
    """As `dominates`, and with no `del` that may come between."""
    if not dominates(module, binding, node):
        return False
    named = reads(module, binding.target) if type(binding.target) is cst.Name and module.mentions("del") else ()
    deleted = (each for each in named if _is_deleted(module, each))
    return all(
        scope_of(module, each) is scope_of(module, node) and module.span(node) < module.span(each) for each in deleted
    )


def _is_deleted(module: Module, name: cst.Name) -> bool:
    holders = (parent for _, parent in module.tree.lineage(name))
    return type(next(each for each in holders if not isinstance(each, cst.Element | cst.Tuple))) is cst.Del


def is_on_other_branch(module: Module, earlier: cst.CSTNode, later: cst.CSTNode) -> bool:
    return any(
        type(parent) is cst.If and child is parent.body and parent.orelse and module.tree.contains(parent.orelse, later)
        for child, parent in module.tree.lineage(earlier)
    )


@remembered
def _reads_in(module: Module, scope: cst.CSTNode, word: str) -> dict[int, list[cst.Name]]:
    reached: dict[int, list[cst.Name]] = {}
    for name in module.tree.in_order(module.tree.names(word, scope)):
        if is_read(module, name) and owner(module, scope_of(module, name), word) is scope:
            for binding in reaching(module, name):
                reached.setdefault(id(binding.target), []).append(name)
    return reached


def reads(module: Module, target: cst.Name) -> list[cst.Name]:
    """The references that may see the value bound at `target`."""
    scope = owner(module, scope_of(module, target), target.value)
    return _reads_in(module, scope, target.value).get(id(target), [])


def class_of_self(module: Module, node: cst.CSTNode) -> cst.ClassDef | None:
    """The class, if `node` is the `self` or `cls` of one of its methods."""
    if type(node) is cst.Name and node.value in ("self", "cls"):
        method = owner(module, scope_of(module, node), node.value)
        if type(method) is cst.FunctionDef and type(holder := scope_of(module, method)) is cst.ClassDef:
            return holder
    return None


@memoized(())
def ancestry(module: Module, definition: cst.ClassDef) -> tuple[cst.ClassDef, ...]:
    """A class and its bases, as far as they are in this file."""
    names = [base.value for base in definition.bases if type(base.value) is cst.Name]
    bases = [each.node for name in names for each in reaching(module, name) if type(each.node) is cst.ClassDef]
    return (definition, *(ancestor for base in bases for ancestor in ancestry(module, base)))


@remembered
def attributes_named(module: Module, word: str, scope: cst.CSTNode) -> list[cst.Attribute]:
    parents = ((name, module.tree.parent(name)) for name in module.tree.names(word, scope, after="."))
    return module.tree.in_order(each for name, each in parents if type(each) is cst.Attribute and each.attr is name)


@remembered
def assigned_attributes(module: Module, word: str, scope: cst.CSTNode) -> list[Binding]:
    outline = module.outline
    mentions = outline.offsets_after(".", word, *module.span(scope))
    signs = filter(None, (_ASSIGNED.match(outline.masked, at + len(word)) for at in mentions))
    offsets = (each.start() - 1 for each in signs if not _is_keyword_sign(module, each))
    near = module.tree.nodes_near(offsets, (cst.Attribute,))
    found = {node: binding for node in near if node.attr.value == word and (binding := binding_at(module, node))}
    return [found[node] for node in module.tree.in_order(found) if module.tree.contains(scope, node)]


def _is_keyword_sign(module: Module, sign: re.Match[str]) -> bool:
    """As in `run(self.size, limit=1)`, which only looks like an assignment to several targets."""
    start, end = module.outline.logical_line(sign.start())
    return module.tree.is_lazy and end - start < _LONGEST_LINE and module.outline.is_in_brackets(sign.end() - 1)


def is_local(module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is a variable of a function, whose name is nobody else's business. A parameter is none."""
    if type(node) is not cst.Name or not is_variable(module, node):
        return False
    scope = owner(module, scope_of(module, node), node.value)
    kinds = (cst.Param, cst.ImportAlias, cst.FunctionDef, cst.ClassDef)
    is_inner = scope is not module.tree.root and type(scope) is not cst.ClassDef
    return is_inner and not any(isinstance(each.node, kinds) for each in bindings_in(module, scope, node.value))


def is_annotation(module: Module, node: cst.CSTNode) -> bool:
    return module.tree.enclosing(node, cst.Annotation) is not None


@memoized()
def member_bindings(module: Module, definition: cst.ClassDef, word: str) -> list[Binding]:
    """The methods, class attributes and `self.word = ...` of a class and its bases in this file."""
    found: list[Binding] = []
    for each in ancestry(module, definition):
        assigned = assigned_attributes(module, word, each)
        found += bindings_in(module, each, word)
        found += (one for one in assigned if class_of_self(module, one.target.value) is each)  # type: ignore[attr-defined]
        if any(type(binding.node) is cst.FunctionDef for binding in found):
            break
    return found


def attribute_bindings(module: Module, attribute: cst.Attribute) -> list[Binding]:
    """What this file assigns to `self.x` in the class, or to an attribute that is spelt the same, like `args.x`."""
    if definition := class_of_self(module, attribute.value):
        return member_bindings(module, definition, attribute.attr.value)
    spelling = dotted(attribute)
    assigned = assigned_attributes(module, attribute.attr.value, module.tree.root) if spelling else []
    return [binding for binding in assigned if dotted(binding.target) == spelling]


def member_reads(module: Module, definition: cst.ClassDef, word: str) -> list[cst.Attribute]:
    """The reads of a class's member through `self`, the class's name or an instance made in this file."""
    return _member_reads_by_class(module, word).get(definition, [])


@memoized({})
def _member_reads_by_class(module: Module, word: str) -> dict[cst.ClassDef, list[cst.Attribute]]:
    found: dict[cst.ClassDef, list[cst.Attribute]] = {}
    for attribute in attributes_named(module, word, module.tree.root):
        if not binding_at(module, attribute) and (definition := class_of(module, attribute.value)):
            for each in ancestry(module, definition):
                found.setdefault(each, []).append(attribute)
    return found


@memoized()
def class_of(module: Module, node: cst.BaseExpression) -> cst.ClassDef | None:
    """The class in this file that `node` is, or is an instance of."""
    if type(node) is cst.Call:
        return class_of(module, node.func)
    if type(node) is not cst.Name:
        return None
    found = reaching(module, node)
    if len(found) == 1 and type(found[0].node) is cst.ClassDef:
        return found[0].node
    if len(found) == 1 and type(found[0].value) is cst.Call:
        return class_of(module, found[0].value)
    return class_of_self(module, node)
