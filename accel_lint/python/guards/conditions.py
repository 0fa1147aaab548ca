"""What a test proves. A flag or predicate is judged by its definitions, wherever in the project those are."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain
from operator import and_

import libcst as cst

from accel_lint.facts.conventions import backend_words, machines_named_in, says, words
from accel_lint.facts.machines import CUDA, MACHINES, NVIDIA
from accel_lint.facts.tables import table
from accel_lint.python.guards.branches import exit_of, following, tests_around
from accel_lint.python.guards.control_flow import Judge, is_count, walk_to
from accel_lint.python.guards.known_tests import built_in, by_name, configured, is_on_by_default, is_one_of
from accel_lint.python.guards.reachability import (
    ANYWHERE,
    FALSE,
    LAST_RESORT,
    NEW_ENOUGH,
    NOWHERE,
    PROBE,
    TRUE,
    UNKNOWN,
    Condition,
    Reach,
    choice,
    data_on,
    having,
)
from accel_lint.python.guards.switched_off import left_on
from accel_lint.python.guards.tried import after_trying
from accel_lint.python.guards.vendors import after_import
from accel_lint.python.semantic import calls, flow, scopes, values
from accel_lint.python.semantic.definitions import Definition, definitions
from accel_lint.python.semantic.exposure import is_main_test
from accel_lint.python.semantic.names import VENDORS_MODULE, callee, imported_path, qualified
from accel_lint.python.semantic.values import Value
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements, integer, is_constant, last_name, string

_TENSOR_FACTS = {"data_ptr", "dim", "is_contiguous", "ndim", "numel", "requires_grad", "size", "stride"}
_OF_ANY_DEVICE = re.compile(rf"(?:torch|{VENDORS_MODULE})\.(?:Stream|Event)")
_MIRRORED: dict[type, type] = {cst.LessThan: cst.GreaterThan, cst.LessThanEqual: cst.GreaterThanEqual}
_MIRRORED |= {other: one for one, other in _MIRRORED.items()}


def local_reach(module: Module, node: cst.CSTNode) -> Reach:
    """Who gets to `node`, by the file's own control flow."""
    return walk_to(module, node, condition)


def condition(module: Module, test: cst.BaseExpression) -> Condition:
    return _judge(module, test, condition)


def plain_condition(module: Module, test: cst.BaseExpression) -> Condition:
    """Without asking what callers pass for a parameter or put in an object.

    It judges the tests that are met on the way from another. Asking there too would draw in the whole project.
    """
    return _judge(module, test, plain_condition)


@memoized(UNKNOWN)
def _judge(module: Module, test: cst.BaseExpression, judge: Judge) -> Condition:
    match test:
        case cst.BooleanOperation():
            left, right = judge(module, test.left), judge(module, test.right)
            return left & right if type(test.operator) is cst.And else left | right
        case cst.UnaryOperation(operator=cst.Not()):
            return ~judge(module, test.expression)
        case cst.IfExp():
            picks, body, orelse = (judge(module, each) for each in (test.test, test.body, test.orelse))
            return Condition(*((picks.if_true & a) | (picks.if_false & b) for a, b in zip(body, orelse, strict=True)))
        case cst.NamedExpr():
            return judge(module, test.value)
        case cst.Comparison():
            lefts = [test.left, *(each.comparator for each in test.comparisons)]
            pairs = zip(lefts, test.comparisons, strict=False)
            return reduce(
                and_,
                (_of_comparison(module, judge, left, type(each.operator), each.comparator) for left, each in pairs),
            )
        case cst.Integer() | cst.Name(value="True" | "False" | "None"):
            return TRUE if is_constant(test, "True") or integer(test) else FALSE
        case cst.Call(func=cst.Name(value="bool" | "int"), args=[given]):
            return judge(module, given.value)
        case cst.Call(
            func=cst.Name(value="all" | "any"), args=[cst.Arg(value=cst.GeneratorExp() | cst.ListComp() as items)]
        ):
            each = judge(module, items.elt)
            return Condition(each.if_true) if last_name(test) == "all" else each
        case cst.Attribute() | cst.Call(func=cst.Attribute()) if last_name(test) in _TENSOR_FACTS:
            return UNKNOWN  # the most frequent tests of all, whose definitions are torch's
        case cst.Name() | cst.Attribute() | cst.Call():
            return configured(module, test) or built_in(module, test) or _of_flag(module, judge, test)
    return UNKNOWN


def _of_comparison(
    module: Module, judge: Judge, left: cst.BaseExpression, operator: type, right: cst.BaseExpression
) -> Condition:
    if operator not in (cst.In, cst.NotIn) and (
        is_constant(left) or isinstance(left, cst.Integer | cst.SimpleString | cst.Tuple) or is_count(module, right)
    ):
        left, operator, right = right, _MIRRORED.get(operator, operator), left
    if operator in (cst.NotIn, cst.NotEqual, cst.IsNot, cst.LessThan, cst.LessThanEqual):
        opposite = {cst.NotIn: cst.In, cst.LessThan: cst.GreaterThanEqual, cst.LessThanEqual: cst.GreaterThan}
        return ~_holds(module, judge, left, opposite.get(operator, cst.Equal), right)
    return _holds(module, judge, left, operator, right)


def _holds(
    module: Module, judge: Judge, left: cst.BaseExpression, operator: type, right: cst.BaseExpression
) -> Condition:
    if any(map(integer, [right, *elements(right)])) and _is_architecture(module, left):
        return data_on(CUDA)
    if operator is cst.In:
        if qualified(module, right) == "sys.modules" and (package := string(left)) and not machines_named_in(package):
            return having(package)
        if module.settings.port and "_" in (string(left) or ""):
            return UNKNOWN  # a key such as "cuda_rng" keeps its name, and comes to be there for any accelerator
        found = definitions(module, right) if type(right) is cst.Name and string(left) is None else ()
        return is_one_of(module, elements(found[0].binding.value if len(found) == 1 else right) or [left])
    if operator in (cst.Equal, cst.Is):
        return _of_equality(module, judge, left, right)
    if is_count(module, left):
        is_exact = integer(right) == (operator is cst.GreaterThanEqual)
        return judge(module, left) if is_exact else Condition(judge(module, left).if_true)
    said = " ".join(name for side in (left, right) for name in flow.public_names(module, side)).lower()
    if not says("version", said) or "cuda" in said:
        return UNKNOWN
    return NEW_ENOUGH if "torch" in said else Condition(NEW_ENOUGH.if_true, NEW_ENOUGH.if_true)


def _of_equality(module: Module, judge: Judge, left: cst.BaseExpression, right: cst.BaseExpression) -> Condition:
    if is_constant(right) or integer(right) == 0:
        found = judge(module, left)
        if found != UNKNOWN and is_constant(right, "None") and _may_be_false_and_something(module, left):
            return UNKNOWN
        return found if is_constant(right, "True") else ~found
    if integer(right):
        return Condition(judge(module, left).if_true) if is_count(module, left) else UNKNOWN
    found = is_one_of(module, [right])
    found = is_one_of(module, [left]) if found == UNKNOWN else found
    if found == UNKNOWN and (tag := string(right)) and tag != "cpu":
        return _of_tag(module, left, tag)
    # A platform's name is "rocm" or "hip" on AMD, where a device's type is "cuda".
    return (
        choice(NVIDIA) if found.if_true.machines == CUDA and says("vendor", flow.public_name(module, left)) else found
    )


def _may_be_false_and_something(module: Module, value: cst.BaseExpression) -> bool:
    is_falsy = (is_constant(each, "False") or integer(each) == 0 for each in flow.sources(module, value))
    return any(is_falsy) or is_count(module, value)


def _of_tag(module: Module, name: cst.BaseExpression, tag: str) -> Condition:
    """As `impl == "flash"`, after `impl = "flash" if ok else "eager"`."""
    is_own = type(name) is cst.Name or (type(name) is cst.Attribute and scopes.class_of_self(module, name.value))
    given = flow.sources(module, name) if is_own else ()
    if len(given) < 2 or None in map(string, given):
        return UNKNOWN
    return _settled(_either(_at(module, each, TRUE if string(each) == tag else FALSE) for each in given))


def _is_architecture(module: Module, node: cst.BaseExpression) -> bool:
    """A compute capability. Asking for a certain one, or for at least one, is a choice of CUDA."""
    if not module.offsets_in(module.tree.root, "get_device_capability", r"_sm\s*\("):
        return False
    sources = flow.sources(module, node.value if type(node) is cst.Subscript else node)
    values = (each.value if isinstance(each, cst.Subscript | cst.Assign) else each for each in sources)
    return bool(sources) and all(
        says("architecture", last_name(each)) or qualified(module, each) == "torch.cuda.get_device_capability()"
        for each in values
    )


def _either(alternatives: Iterable[Condition]) -> Condition:
    """For a value that is one of several. It stops at the first that leaves nothing to learn."""
    found = Condition(NOWHERE, NOWHERE)
    for each in alternatives:
        found = Condition(found.if_true | each.if_true, found.if_false | each.if_false)
        if found == UNKNOWN:
            break
    return found


def _settled(found: Condition) -> Condition:
    """A constant such as `DEBUG = False` is there to be changed."""
    return Condition(*(Reach(side.facts) if side.machines and side != ANYWHERE else ANYWHERE for side in found))


def _of_flag(module: Module, judge: Judge, test: cst.BaseExpression) -> Condition:
    defined = _definitions_of(module, judge, test)
    alternatives = _alternatives(module, judge, test, defined)
    found = _settled(_either(alternatives))
    if found.if_true is ANYWHERE and type(test) is not cst.Call:
        found = _settled(found._replace(if_true=left_on(module, plain_condition, test, defined)))
    return data_on(CUDA) if found.if_true is ANYWHERE and _is_supplied_stream(module, test) else found


def _definitions_of(module: Module, judge: Judge, test: cst.BaseExpression) -> tuple[Definition, ...]:
    found = definitions(module, test.func if type(test) is cst.Call else test)
    return values.members(module, test) if not found and type(test) is cst.Attribute and judge is condition else found


def _alternatives(
    module: Module, judge: Judge, test: cst.BaseExpression, found: tuple[Definition, ...]
) -> Iterator[Condition]:
    is_call = type(test) is cst.Call
    says_it = by_name(module, test, [each.binding.node for each in found if type(each.binding.node) is cst.Param])
    if module.settings.port and says_it.if_true.is_named and not is_call and is_on_by_default(module, test):
        yield UNKNOWN  # nobody has chosen it, so the targets get there too
        return
    is_asked = judge is condition or says_it != UNKNOWN or says("stream", last_name(test))
    if not found:
        yield from _of_values(
            judge,
            values.given_to_option(module, test) if type(test) is cst.Attribute and judge is condition else (),
            says_it,
            test,
        )
    for definition in found:
        owner, (_, node, value) = definition
        if type(node) is cst.ImportAlias and not is_call and owner.tree.enclosing(node, cst.Try, cst.If):
            yield _refined(
                _at(owner, node, Condition(after_import(imported_path(owner, node)), NOWHERE)), says_it, test
            )
        elif type(node) is cst.FunctionDef and (is_call or flow.is_property(node)):
            yield _refined(_of_function(owner, node), says_it, test, owner, node.body)
        elif is_call:
            yield _refined(_of_callable(owner, value), says_it, test, owner, value)
        elif (type(node) is cst.Param or flow.class_with_field(owner, node)) and not (
            is_asked and _may_be_flag(owner, node)
        ):
            yield says_it
        elif type(node) is cst.Param:
            yield from _of_values(
                judge, (each and Value(each.module, each.node) for each in calls.arguments(owner, node)), says_it, test
            )
        else:
            yield from _of_values(judge, values.given_to(definition), says_it, test)
    if found and _may_keep_its_value(module, test, [each.binding for each in found]):
        yield says_it


def _may_keep_its_value(module: Module, test: cst.BaseExpression, bindings: list[scopes.Binding]) -> bool:
    """Whether an option that came with its object, as `args.count`, is only sometimes overwritten in this file."""
    if type(test) is not cst.Attribute or bindings != scopes.attribute_bindings(module, test):
        return False
    if scopes.class_of(module, test.value) or any(scopes.dominates(module, each, test) for each in bindings):
        return False
    if _is_always_run(module, [each.target for each in bindings]):
        return False
    is_given = any(type(each) is cst.Param for each in flow.sources(module, test.value))
    return is_given or values.is_parsed_options(module, test.value)


def _is_always_run(module: Module, nodes: list[cst.BaseExpression]) -> bool:
    """Whether one of them runs, whichever way the tests around them come out."""
    paths = {
        tuple(each for each in tests_around(module, node) if not is_main_test(module, each[0].test)) for node in nodes
    }
    pending = list(paths)
    for path in pending:
        if path and ((path[0][0], not path[0][1]), *path[1:]) in paths and path[1:] not in paths:
            paths.add(path[1:])
            pending.append(path[1:])
    return () in paths


def _of_values(
    judge: Judge, given: Iterable[Value | None], says_it: Condition, test: cst.BaseExpression
) -> Iterator[Condition]:
    """As with callers, it is the project's own uses that count. An option that it never sets is what its name says."""
    is_set, is_overridden, branches = False, False, set[tuple[cst.CSTNode, bool]]()
    for value in given:
        is_option = value and (type(value.node) is cst.AnnAssign or last_name(value.node) == "add_argument")
        if value is None or is_option or not isinstance(value.node, cst.BaseExpression):
            is_default_unused = is_overridden if value and type(value.node) is cst.Call else is_set
            yield from [] if is_option and is_default_unused else [says_it]
            return
        module, node, is_set = value.module, value.node, True
        around = [each for each in tests_around(module, node) if not is_main_test(module, each[0].test)]
        branches.update(around[:1])
        is_overridden |= not around or (len(around) == 1 and (around[0][0], not around[0][1]) in branches)
        yield _refined(_at(module, node, judge(module, node)), says_it, test, module, node)
    yield from [] if is_set else [says_it]


def _refined(
    defined: Condition,
    says_it: Condition,
    test: cst.BaseExpression,
    module: Module | None = None,
    body: cst.CSTNode | None = None,
) -> Condition:
    """A name counts only where the definition bears it out, and cannot be seen through."""
    name = last_name(test)
    is_confirmed = name in table("vocabulary")["known-guards"]
    if says_it == UNKNOWN or (defined.if_true.machines != MACHINES and "cuda" in words(name) and not is_confirmed):
        return defined
    if module and body:
        said = flow.public_names(module, body)
        is_generic = "accelerator" in said and not {"is_available", "device_count", "current_accelerator"}.isdisjoint(
            said
        )
        is_passed_on = type(body) is cst.Name and by_name(module, body) != UNKNOWN
        # `use_cuda = args.gpu >= 0` is the user's wish, but `use_flashinfer = read_option()` is a choice of backend.
        is_wish = backend_words(name).keys() == {"cuda"} and not machines_named_in(*said)
        is_factory = type(test) is cst.Call and says("stream", name) and not {"Event", "Stream"}.isdisjoint(said)
        if is_generic or is_passed_on or is_wish or is_factory or said == ("True",) or _is_opt_out(body, said):
            return defined
    return Condition(defined.if_true & says_it.if_true, defined.if_false & says_it.if_false)


def _is_opt_out(value: cst.CSTNode, said: tuple[str, ...]) -> bool:
    """As `os.getenv("NO_KERNELS") is None`, which holds on every machine where nobody has set it."""
    if type(value) is not cst.Comparison or {"environ", "getenv"}.isdisjoint(said):
        return False
    operator, other = value.comparisons[0].operator, value.comparisons[0].comparator
    is_absent = type(operator) is cst.NotIn and last_name(other) == "environ"
    return is_absent or (type(operator) is cst.Is and last_name(other) == "None")


def _at(module: Module, node: cst.CSTNode, found: Condition) -> Condition:
    """For a value that is given at `node`."""
    here = reduce(and_, map(after_import, _imports_that_keep(module, node)), walk_to(module, node, plain_condition))
    here &= after_trying(module, node) if found == TRUE else ANYWHERE
    if here.is_demanded:
        return found  # that holds for every flag in sight, and so is the meaning of none
    # Being defined on the way to a backend does not make an unrelated flag a test for that backend.
    here = here if NOWHERE in found or here.within(CUDA) else here.without(LAST_RESORT)
    return Condition(found.if_true & here, found.if_false & here)


def _imports_that_keep(module: Module, value: cst.CSTNode) -> Iterator[str]:
    """For a flag that is set ahead of a `try`, whose handler sets it anew."""
    stored = module.tree.parent(value)
    if is_constant(value) and type(stored) is cst.Assign and type(flag := stored.targets[0].target) is cst.Name:
        for binding in scopes.bindings_in(module, scopes.scope_of(module, flag), flag.value):
            handler = module.tree.enclosing(binding.node, cst.ExceptHandler)
            attempt = module.tree.parent(handler) if handler else None
            if type(attempt) is cst.Try and attempt in following(module, module.tree.statement(value)):
                aliases: list[cst.ImportAlias] = module.tree.descendants(attempt.body, cst.ImportAlias)
                yield from (imported_path(module, each) for each in aliases)


def _of_callable(module: Module, value: cst.BaseExpression | None) -> Condition:
    if type(value) is cst.Lambda:
        return plain_condition(module, value.body)
    if value and qualified(module, value) == "torch.cuda.is_available":
        return PROBE
    found = definitions(module, value) if value else ()
    return next((_of_function(other, node) for other, (_, node, _) in found if type(node) is cst.FunctionDef), UNKNOWN)


@memoized(UNKNOWN)
def _of_function(module: Module, function: cst.FunctionDef) -> Condition:
    returns = flow.returns(module, function)
    results = (_at(module, each, plain_condition(module, each.value) if each.value else FALSE) for each in returns)
    return _either(chain(results, [] if exit_of(module, function.body) else [FALSE])) if returns else UNKNOWN


def _is_supplied_stream(module: Module, test: cst.BaseExpression) -> bool:
    """An optional stream, event or pool from another module, which has chosen the backend or has the finding."""
    name = flow.public_name(module, test)
    if type(test) is cst.Call or not module.is_in_package or not says("stream", name):
        return False
    seen, pending = set[cst.CSTNode](), [*flow.sources(module, test)]
    for source in (each for each in pending if each not in seen):
        seen.add(source)
        if type(source) is cst.Param:
            given = [*flow.arguments_for(module, source), *filter(None, [source.default])]
            pending += (each for value in given for each in flow.sources(module, value))
            pending += [cst.Name("True")] * (last_name(source.annotation and source.annotation.annotation) == "bool")
        elif is_constant(source, "True", "False") or (
            type(source) is cst.Call and callee(module, source).startswith("torch.")
        ):
            return False
    # Events travel in queues and tuples, where they cannot be followed.
    made = [callee(module, each) for each in module.select(cst.Call, r"(?:Stream|Event)\s*\(")]
    return not any(map(_OF_ANY_DEVICE.fullmatch, made)) and ("event" not in name or "torch.cuda.Event" not in made)


def _may_be_flag(module: Module, node: cst.CSTNode) -> bool:
    annotation = getattr(node, "annotation", None)
    return not annotation or any(
        each in ("bool", "Any") or says("stream", each) for each in flow.public_names(module, annotation)
    )
