"""Follow a value within a file: forwards to where it is used, and backwards to where it comes from."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import libcst as cst

from accel_lint.facts.conventions import is_class_name
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.exposure import is_named_by_importers, is_script
from accel_lint.python.syntax.memo import memoized, remembered
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    dotted,
    elements,
    has_stars,
    last_name,
    parameters,
    positional,
    receiver,
    string,
    text_of,
)

Expression = cst.BaseExpression
Carrier = Callable[[Any, Expression], Expression | None]
_RETURN = re.compile(r"return\b")


@dataclass
class Flow:
    uses: list[Expression] = field(default_factory=list)
    """The expressions that hold the value where something is done with it."""
    holders: list[Expression] = field(default_factory=list)
    """The variables, attributes, parameters and function names that it passes through."""
    exits: list[Callable[[], bool]] = field(default_factory=list)

    @property
    def escapes(self) -> bool:
        """Whether code in other files may see it too. Worked out on demand, as it may take a search."""
        return any(is_open() for is_open in self.exits)

    def leaves_if(self, is_open: bool) -> None:
        self.exits[:0] = [lambda: True] * is_open


@remembered
def returns(module: Module, function: cst.FunctionDef) -> list[cst.Return]:
    offsets = (match.start() for match in _RETURN.finditer(module.outline.masked, *module.tree.span(function)))
    near = module.tree.nodes_near(offsets, (cst.Return,))
    return module.tree.in_order(each for each in near if scopes.scope_of(module, each) is function)


def is_property(function: cst.FunctionDef) -> bool:
    return any(last_name(each.decorator).endswith("property") for each in function.decorators)


def references(module: Module, definition: cst.FunctionDef | cst.ClassDef) -> list[Expression]:
    """Where this file mentions a function, method or class."""
    holder = scopes.scope_of(module, definition)
    members = scopes.member_reads(module, holder, definition.name.value) if type(holder) is cst.ClassDef else []
    return [*scopes.reads(module, definition.name), *members]


def call_of(module: Module, node: cst.CSTNode) -> cst.Call | None:
    """The call whose function `node` is."""
    parent = module.tree.parent(node)
    return parent if type(parent) is cst.Call and parent.func is node else None


def passed_to(module: Module, node: cst.CSTNode) -> tuple[cst.Call, cst.Arg] | None:
    """The call of which `node` is an argument."""
    parent = module.tree.parent(node)
    if type(parent) is cst.Arg and parent.value is node and type(call := module.tree.parent(parent)) is cst.Call:
        return call, parent
    return None


def local_function(module: Module, func: Expression) -> cst.FunctionDef | None:
    """The one function of this file that calling `func` runs; for a class, its `__init__`."""
    found: list[scopes.Binding] = []
    if type(func) is cst.Name:
        found = scopes.reaching(module, func)
    elif type(func) is cst.Attribute and (holder := scopes.class_of(module, func.value)):
        found = scopes.member_bindings(module, holder, func.attr.value)
    if len(found) == 1 and type(found[0].node) is cst.ClassDef:
        found = scopes.member_bindings(module, found[0].node, "__init__")
    return found[0].node if len(found) == 1 and type(found[0].node) is cst.FunctionDef else None


def parameters_filled(function: cst.FunctionDef, call: cst.Call) -> list[cst.Param]:
    listed = parameters(function)
    first = listed[0].name.value if listed else ""
    # A plain function may take a `self` too, and so may a method that is called on its class.
    is_on_class = first == "self" and is_class_name(last_name(receiver(call))) and dotted(argument(call, 0)) == "self"
    is_written = is_on_class or dotted(call.func) == function.name.value
    return listed[1:] if first in ("self", "cls") and not is_written else listed


def parameter_for(function: cst.FunctionDef, call: cst.Call, given: cst.Arg) -> cst.Param | None:
    listed = parameters_filled(function, call)
    if given.keyword:
        return next((each for each in listed if each.name.value == given.keyword.value), None)
    if any(each.star == "*" for each in call.args) or given.star:
        return None
    index = positional(call).index(given)
    return listed[index] if index < len(listed) and listed[index] not in function.params.kwonly_params else None


def calls_to(module: Module, function: cst.FunctionDef) -> list[cst.Call]:
    holder = scopes.scope_of(module, function)
    named = holder if function.name.value == "__init__" and type(holder) is cst.ClassDef else function
    return [call for each in references(module, named) if (call := call_of(module, each))]


def arguments_for(module: Module, parameter: cst.Param) -> list[Expression]:
    """What this file's calls pass for a parameter."""
    function = scopes.scope_of(module, parameter.name)
    if type(function) is not cst.FunctionDef:
        return []
    given = [(call, each) for call in calls_to(module, function) for each in call.args]
    unpacked = (_entries(module, each.value, parameter.name.value) for _, each in given if each.star == "**")
    written = [each.value for call, each in given if parameter_for(function, call, each) is parameter]
    return written + [value for each in unpacked for value in each]


def _entries(module: Module, mapping: Expression, key: str) -> Iterator[Expression]:
    """What a dictionary that is written out has under a key."""
    return filter(None, (_entry(made, key) for made in sources(module, mapping)))


def always_has_entry(module: Module, mapping: Expression, key: str) -> bool:
    return all(_entry(made, key) for made in sources(module, mapping))


def _entry(made: cst.CSTNode, key: str) -> Expression | None:
    if type(made) is cst.Dict:
        pairs = (each for each in made.elements if type(each) is cst.DictElement)
        return next((each.value for each in pairs if string(each.key) == key), None)
    return argument(made, None, key) if type(made) is cst.Call and dotted(made.func) == "dict" else None


def _is_private(module: Module, name: cst.Name) -> bool:
    """Whether no other file can reach a variable or function."""
    scope = scopes.owner(module, scopes.scope_of(module, name), name.value)
    if scope is module.tree.root:
        return is_script(module) or not is_named_by_importers(module, name.value)
    return type(scope) is not cst.ClassDef


def _lookup_default(call: cst.Call) -> Expression | None:
    """The argument that a look-up gives back when it finds nothing."""
    position = {"get": 1, "pop": 1, "getenv": 1, "setdefault": 1, "getattr": 2}.get(last_name(call))
    return argument(call, position, "default") if position and not has_stars(call) else None


def _targets(module: Module, node: Expression) -> list[Expression]:
    """What `node` is assigned to."""
    parent = module.tree.parent(node)
    if type(parent) is cst.Assign and parent.value is node:
        return [each.target for each in parent.targets]
    if isinstance(parent, cst.AnnAssign | cst.NamedExpr) and parent.value is node:
        return [parent.target]
    if type(parent) is cst.Param and parent.default is node:
        return [parent.name]
    if type(parent) is cst.Element and type(whole := module.tree.parent(parent)) is cst.Tuple:
        alike = (each for each in _targets(module, whole) if len(getattr(each, "elements", ())) == len(whole.elements))
        return [elements(each)[elements(whole).index(node)] for each in alike]
    return []


def _reads_of(module: Module, target: Expression, flow: Flow) -> list[Expression]:
    if type(target) is cst.Name:
        flow.exits.append(lambda: not _is_private(module, target))
        holder = scopes.scope_of(module, target)
        members = scopes.member_reads(module, holder, target.value) if type(holder) is cst.ClassDef else []
        return [*scopes.reads(module, target), *members]
    assert type(target) is cst.Attribute
    word = target.attr.value
    same_name = [
        each for each in scopes.attributes_named(module, word, module.tree.root) if not scopes.binding_at(module, each)
    ]
    definition = scopes.class_of_self(module, target.value)
    found: list[Expression] = [
        *(scopes.member_reads(module, definition, word) if definition else ()),
        *(each for each in same_name if not definition and dotted(each) == dotted(target)),
    ]
    flow.leaves_if(not is_script(module) or len(found) < len(same_name))
    return found


def reads_of(module: Module, target: Expression) -> list[Expression]:
    """Where this file reads what is assigned to a variable or attribute."""
    return _reads_of(module, target, Flow())


def _next(module: Module, node: Expression, flow: Flow, into_calls: bool) -> Iterator[Expression]:
    """The expressions that hold the value of `node` next. If there are none, `node` is a use."""
    parent, passed = module.tree.parent(node), passed_to(module, node)
    targets = _targets(module, node)
    if type(parent) is cst.IfExp and parent.test is not node:
        yield parent
    elif type(parent) is cst.BooleanOperation and (parent.right is node or type(parent.operator) is cst.Or):
        if parent.left is node:
            flow.uses.append(node)  # its truth is tested as well
        yield parent
    elif type(parent) is cst.Return and type(function := scopes.scope_of(module, node)) is cst.FunctionDef:
        flow.holders.append(function.name)
        flow.exits.append(lambda: not _is_private(module, function.name))
        for reference in references(module, function):
            if result := reference if is_property(function) else call_of(module, reference):
                yield result
            else:
                flow.leaves_if(True)
    elif passed and _lookup_default(passed[0]) is node:
        yield passed[0]
    elif passed and into_calls and (function_run := local_function(module, passed[0].func)):
        parameter = parameter_for(function_run, *passed)
        targets = [parameter.name] if parameter else []
        flow.uses += [] if parameter else [node]
    elif not targets:
        flow.uses.append(node)
    if type(parent) is cst.NamedExpr:
        yield parent
    for target in targets:
        if isinstance(target, cst.Name | cst.Attribute):
            flow.holders.append(target)
            yield from _reads_of(module, target, flow)
        else:
            flow.uses.append(node)


def step(module: Module, node: Expression) -> tuple[list[Expression], Flow]:
    """One step of `forward`, for callers that judge each way separately: where the value goes next, and how."""
    flow = Flow()
    return list(_next(module, node, flow, into_calls=True)), flow


@memoized(Flow())
def forward(module: Module, start: Expression, carrier: Carrier | None = None, into_calls: bool = True) -> Flow:
    """Where the value of `start` goes: through variables, attributes, conditionals, returns and calls in the file.

    `carrier` may name an expression around a node that counts as the same value, such as `name.upper()`.
    """
    flow, seen, pending = Flow(), {start}, [start]
    while pending:
        node = pending.pop()
        carried = carrier and carrier(module, node)
        for following in [carried] if carried else _next(module, node, flow, into_calls):
            if following not in seen:
                seen.add(following)
                pending.append(following)
    flow.uses = module.tree.in_order(flow.uses)
    return flow


def _previous(module: Module, node: cst.CSTNode, is_one_stage: bool) -> list[cst.CSTNode]:
    if type(node) is cst.IfExp:
        return [node.body, node.orelse]
    if type(node) is cst.BooleanOperation:
        return [node.left, node.right]
    if type(node) is cst.NamedExpr:
        return [node.value]
    if type(node) is cst.Call:
        function = local_function(module, node.func)
        may_be_overridden = is_one_stage and type(node.func) is cst.Attribute
        is_plain = function and function.name.value != "__init__" and not may_be_overridden
        return [each.value or each for each in returns(module, function)] if function and is_plain else []
    if type(node) is cst.Name:
        bindings = scopes.reaching(module, node)
    else:
        bindings = scopes.attribute_bindings(module, node) if type(node) is cst.Attribute else []
    if any(type(binding.node) is cst.ImportAlias for binding in bindings):
        return []
    if is_one_stage and any(is_unpacked(each) or class_with_field(module, each.node) for each in bindings):
        return []
    return [each for binding in bindings for each in _given_by(module, binding)]


def is_unpacked(binding: scopes.Binding) -> bool:
    """As in `a, b = f()`."""
    if binding.value is not None or type(binding.node) is not cst.Assign:
        return False
    return type(binding.node.value) is cst.Call and binding.target in elements(binding.node.targets[0].target)


def class_with_field(module: Module, node: cst.CSTNode) -> cst.ClassDef | None:
    holder = scopes.scope_of(module, node) if type(node) is cst.AnnAssign else None
    return holder if type(holder) is cst.ClassDef else None


def _given_by(module: Module, binding: scopes.Binding) -> list[cst.CSTNode]:
    _, node, value = binding
    results = returns(module, node) if type(node) is cst.FunctionDef and is_property(node) else []
    return [each.value or each for each in results] or [value or node]


@memoized(())
def sources(module: Module, start: Expression, is_one_stage: bool = False) -> tuple[cst.CSTNode, ...]:
    """The expressions whose value `start` may have. A `Param`, `For` or the like stands for what it binds.

    If this `is_one_stage` of a search through the project, it ends at a read of what other files may fill.
    """
    found: list[cst.CSTNode] = []
    seen: set[cst.CSTNode] = {start}
    pending: list[cst.CSTNode] = [start]
    while pending:
        node = pending.pop()
        earlier = _previous(module, node, is_one_stage)
        found += [] if earlier else [node]
        pending += [each for each in earlier if each not in seen]
        seen.update(earlier)
    return tuple(found)


@memoized(())
def public_names(module: Module, root: cst.CSTNode) -> tuple[str, ...]:
    """The names and strings in some code, with each local variable replaced by those in its values.

    Conventions go by these, so that neither a comment nor the name of a local variable counts.
    """
    found: list[str] = []
    for node in module.tree.descendants(root, cst.Name, cst.SimpleString, cst.FormattedStringText):
        if type(node) is cst.Name and scopes.is_local(module, node):
            values = (each.value or _bound_from(each.node) for each in scopes.reaching(module, node))
            outside = (each for each in values if each and not module.tree.contains(root, each))
            said = [name for value in outside for name in public_names(module, value)]
            # Each once, in its last place: a chain such as `b = a + a` would double them at every step.
            found += reversed(dict.fromkeys(reversed(said)))
        elif (
            type(node) is not cst.SimpleString or type(module.tree.parent(node)) is not cst.Expr
        ):  # a docstring is a comment
            found.append(text_of(node))
    return tuple(found)


def _bound_from(node: cst.CSTNode) -> Expression | None:
    return node.iter if isinstance(node, cst.For | cst.CompFor) else node.value if type(node) is cst.Assign else None


def public_name(module: Module, node: cst.CSTNode | None) -> str:
    """As `last_name`, but a local variable goes by the name of its one source."""
    if type(node) is cst.Name and scopes.is_local(module, node):
        found = sources(module, node)
        return last_name(found[0]) if len(found) == 1 and not scopes.is_local(module, found[0]) else ""
    return last_name(node)
