"""The one walk over a file's control flow: branches, short circuits, early exits, assertions and handlers."""

import re
from bisect import bisect_left
from collections.abc import Callable

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.core.lexing import PYTHON_DEFINITION_STARTS
from accel_lint.facts.machines import MACHINES, NVIDIA, device_types
from accel_lint.facts.tables import table
from accel_lint.python.guards.branches import exit_of, neighbour, suppressed_by
from accel_lint.python.guards.known_tests import backend_of_value, configured, is_one_of
from accel_lint.python.guards.reachability import (
    ANYWHERE,
    LAST_RESORT,
    NOWHERE,
    TRUE,
    UNKNOWN,
    Condition,
    Evidence,
    Fate,
    Reach,
    all_of,
    any_of,
    named,
)
from accel_lint.python.guards.vendors import after_import, vendor_packages
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.names import callee, imported_path
from accel_lint.python.syntax.memo import memoized, remembered
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    COMPREHENSIONS,
    argument,
    is_constant,
    keyword,
    last_name,
    receiver,
    small_statements,
    string,
)

Judge = Callable[[Module, cst.BaseExpression], Condition]
"""Gives a test's meaning, which can take this walk in turn."""
_STOPS = r"\b(?:(?:raise|assert)\b|(?:_?exit|quit|skip|skipTest|importorskip|x?fail|assert(?:True|False)|error)\s*\()"
_MAY_STOP = re.compile(_STOPS)
_MAY_NARROW = re.compile(_STOPS + r"|\b(?:return|continue|break|import|nvmlInit)\b")
_NEVER_NARROW = (*PYTHON_DEFINITION_STARTS, "for ", "while ", "return ", "raise ")
_BARE_CALL = re.compile(r"(\w+)(\.\w+)*\s*\(")
_NO_CHECKS = ("torch", "print", "super", "os", "time")


@memoized(ANYWHERE)
def walk_to(module: Module, node: cst.CSTNode, judge: Judge) -> Reach:
    found = ANYWHERE
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.IndentedBlock | cst.Module):
            return found & _before(module, parent, child, judge) & walk_to(module, parent, judge)
        found &= _entering(module, parent, child, judge)
    return found


def passing(module: Module, test: cst.CSTNode, passed: Reach, fate: Fate = Fate.REFUSED) -> Reach:
    """Those who pass a test, with what becomes of the rest."""
    passed = passed.enforced() if fate is Fate.REFUSED else passed
    return passed if passed.machines == MACHINES else passed.turning(fate, module.source.path, module.span(test))


def _branch(module: Module, holder: cst.If | cst.IfExp | cst.While, truth: bool, judge: Judge) -> Reach:
    passed = judge(module, holder.test).when(truth)
    other: cst.CSTNode | None = holder.orelse if truth else holder.body
    if passed is ANYWHERE:
        return passed
    other = other.body if type(other) is cst.Else else other
    if isinstance(other, cst.BaseSuite) and exit_of(module, other) == "refuses":
        return passing(module, holder.test, passed)
    if other is None and type(holder) is cst.If and exit_of(module, holder.body):
        other = neighbour(module, holder, 1)
    is_served = other is not None and not _is_idle(other)
    return passing(module, holder.test, passed, Fate.SERVED if is_served else Fate.SKIPPED)


def _is_idle(branch: cst.CSTNode) -> bool:
    first = small_statements(branch.body[0] if type(branch) is cst.IndentedBlock else branch)[0]
    result = first.value if type(first) is cst.Return else first
    return result is None or is_constant(result, "None") or isinstance(result, cst.Pass | cst.Continue | cst.Break)


def _entering(module: Module, parent: cst.CSTNode, child: cst.CSTNode, judge: Judge) -> Reach:
    match parent:
        case cst.If() | cst.IfExp() | cst.While() if child is not parent.test:
            return _branch(module, parent, child is parent.body, judge)
        case cst.BooleanOperation() if child is parent.right:
            passed = judge(module, parent.left).when(type(parent.operator) is cst.And)
            return passing(module, parent.left, passed, Fate.SKIPPED)
        case cst.DictElement() if child is parent.value and string(parent.key) in device_types():
            if not _fails_as_it_is_made(module, parent.value):
                return passing(module, parent.key, named(backend_of_value(module, parent.key)), Fate.SERVED)
        case cst.Assert() if child is parent.msg:
            return judge(module, parent.test).if_false
        case cst.Try() if child is parent.orelse:
            return _at_end(module, parent.body, judge)
        case cst.Match() if type(child) is cst.MatchCase:
            return passing(module, parent.subject, _in_case(module, parent, child, judge), Fate.SERVED)
        case cst.For() if child is parent.body:
            return passing(module, parent.iter, _with_items(module, parent.iter, judge), Fate.SKIPPED)
    if isinstance(parent, COMPREHENSIONS) and type(child) is not cst.CompFor:
        return passing(module, parent.for_in, _with_items(module, parent, judge), Fate.SKIPPED)
    return ANYWHERE


def _fails_as_it_is_made(module: Module, entry: cst.BaseExpression) -> bool:
    """A table's key keeps others from looking an entry up, but every machine works all of the entries out."""
    if type(entry) is not cst.Call:
        return False
    if type(earlier := receiver(entry)) is cst.Call and _fails_as_it_is_made(module, earlier):
        return True
    name = callee(module, entry)
    if name.startswith("torch.cuda."):
        return bool(table("cuda_api").get(last_name(entry), {}).get("raises"))
    return last_name(entry) == "cuda" or (name.startswith("torch.") and keyword(entry, "device") is not None)


def _with_items(module: Module, items: cst.BaseExpression, judge: Judge) -> Reach:
    """Those for whom a comprehension or a range is not empty."""
    if type(items) is cst.Call and last_name(items) == "range" and len(items.args) == 1:
        return judge(module, items.args[0].value).if_true if is_count(module, items.args[0].value) else ANYWHERE
    found, clause = ANYWHERE, items.for_in if isinstance(items, COMPREHENSIONS) else None
    while clause:
        found &= _with_items(module, clause.iter, judge) & all_of(
            judge(module, each.test).if_true for each in clause.ifs
        )
        clause = clause.inner_for_in
    return found


def is_count(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a value is a number of devices."""
    if not (module.mentions("device_count") or module.mentions("default_generators")):
        return False
    calls = (each for each in flow.sources(module, node) if type(each) is cst.Call)
    return any(
        last_name(each) == "device_count" or last_name(argument(each, 0)) == "default_generators" for each in calls
    )


def _in_case(module: Module, statement: cst.Match, case: cst.MatchCase, judge: Judge) -> Reach:
    found = ANYWHERE
    for each in statement.cases:
        patterns = (
            [one.pattern for one in each.pattern.patterns] if type(each.pattern) is cst.MatchOr else [each.pattern]
        )
        values = [one.value for one in patterns if type(one) is cst.MatchValue]
        matches = is_one_of(module, values) if len(values) == len(patterns) else UNKNOWN
        matches &= judge(module, each.guard) if each.guard else TRUE
        found &= matches.when(each is case)
        if each is case:
            break
    return found


@remembered
def _narrowing(module: Module, block: cst.CSTNode) -> list[int]:
    """The positions in a block of at least the statements that may keep a machine from those after them."""
    masked = module.outline.masked
    return [
        index
        for index, span in enumerate(module.tree.statement_spans(block))
        if not masked.startswith(_NEVER_NARROW, span.start) and _may_narrow(module, span, block)
    ]


def _may_narrow(module: Module, span: Span, block: cst.CSTNode) -> bool:
    masked = module.outline.masked
    if masked.startswith(("import ", "from "), span.start) and type(module.tree.parent(block)) is not cst.Try:
        return any(span.start <= at < span.end for at in _vendor_imports(module))
    call = _BARE_CALL.match(masked, span.start)
    may_check = call and (
        module.settings.guards
        or (
            call[1] not in _NO_CHECKS
            and (
                not call[2]
                or (call[1] in ("self", "cls") and call[0].count(".") == 1)
                or module.import_offsets([call[1]])
            )
        )
    )
    return bool(may_check or _MAY_NARROW.search(masked, *span))


@remembered
def _vendor_imports(module: Module) -> list[int]:
    return module.import_offsets({"cuda", *vendor_packages(module.settings)})


@memoized(ANYWHERE)
def _after_first(module: Module, block: cst.CSTNode, count: int, judge: Judge) -> Reach:
    """Built in halves, so that a long block costs neither quadratic time nor deep recursion."""
    start = count & (count - 1)
    statements = (module.tree.statement_at(block, index) for index in _narrowing(module, block)[start:count])
    return (
        _after_first(module, block, start, judge) & all_of(walk_past(module, each, judge) for each in statements)
        if count
        else ANYWHERE
    )


def _before(module: Module, block: cst.CSTNode, statement: cst.CSTNode, judge: Judge) -> Reach:
    return _after_first(
        module, block, bisect_left(_narrowing(module, block), module.tree.index_of(block, statement)), judge
    )


def _at_end(module: Module, block: cst.CSTNode, judge: Judge) -> Reach:
    count = len(_narrowing(module, block))
    return NOWHERE if exit_of(module, block) else _after_first(module, block, count, judge)


@memoized(ANYWHERE)
def walk_past(module: Module, statement: cst.CSTNode, judge: Judge) -> Reach:
    """Those whom a statement lets go on to the next. If that is nobody, it says nothing."""
    found = ANYWHERE
    if type(statement) is cst.If:
        found = _past_if(module, statement, judge)
    elif type(statement) is cst.Try:
        found = any_of(
            _at_end(module, each, judge) for each in (statement.body, *(one.body for one in statement.handlers))
        )
    elif type(statement) is cst.With and not suppressed_by(statement):
        found = _at_end(module, statement.body, judge)
    for small in small_statements(statement):
        if type(small) is cst.Assert:
            found &= passing(module, small.test, judge(module, small.test).if_true)
        elif isinstance(small, cst.Import | cst.ImportFrom) and not isinstance(small.names, cst.ImportStar):
            found &= all_of(after_import(imported_path(module, alias)) for alias in small.names)
        elif isinstance(small, cst.Expr | cst.Assign) and type(call := small.value) is cst.Call:
            found &= _past_call(module, call, type(small) is cst.Expr, judge)
    return found if found.machines else ANYWHERE


def _past_if(module: Module, statement: cst.If, judge: Judge) -> Reach:
    body, other = _at_end(module, statement.body, judge), statement.orelse
    rest = (
        ANYWHERE
        if other is None
        else _past_if(module, other, judge)
        if type(other) is cst.If
        else _at_end(module, other.body, judge)
    )
    if body is ANYWHERE and rest is ANYWHERE:
        return ANYWHERE
    found = any_of(
        _branch(module, statement, truth, judge) & end for truth, end in ((True, body), (False, rest)) if end.machines
    )
    # Where both branches carry on, having failed a test for a backend makes nothing a last resort.
    tried_on_both = found.known & {Evidence.AFTER_GENERIC}
    return found.without(LAST_RESORT - tried_on_both) if body.machines and rest.machines else found


def _past_call(module: Module, call: cst.Call, is_bare: bool, judge: Judge) -> Reach:
    name, first = last_name(call), argument(call, 0)
    if name == "importorskip":
        return after_import(string(first) or "")
    if name == "nvmlInit":
        return named(NVIDIA)
    if name in ("assertTrue", "assertFalse") and first:
        return passing(module, first, judge(module, first).when(name == "assertTrue"))
    if is_bare and (declared := configured(module, call)):
        return passing(module, call, declared.if_true)
    found = functions(module, call) if is_bare else []
    return passing(module, call, any_of(on_return(*each, judge) for each in found)) if found else ANYWHERE


@memoized(ANYWHERE)
def on_return(module: Module, function: cst.FunctionDef, judge: Judge) -> Reach:
    """Those whom a function such as `require_cuda()` lets return. It must refuse the rest itself, or only delegate."""
    if not _MAY_STOP.search(module.outline.masked, *module.span(function)) and len(function.body.body) > 1:
        return ANYWHERE
    found = _at_end(module, function.body, judge)
    for each in flow.returns(module, function) if found is not ANYWHERE else ():
        found |= walk_to(module, each, judge)
    return found.enforced() if found.machines else ANYWHERE
