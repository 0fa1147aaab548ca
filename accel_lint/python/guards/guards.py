"""What the code around a node proves: branches, short circuits, early exits, assertions and handlers."""

import re
from bisect import bisect_left
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import libcst as cst

from accel_lint.core.lexing import PYTHON_DEFINITION_STARTS
from accel_lint.python.guards import conditions
from accel_lint.python.guards.proof import CPU, NEVER, NOTHING, Proof, choice, device_types, either
from accel_lint.python.guards.vendors import proof_of_import
from accel_lint.python.semantic.definitions import functions
from accel_lint.python.semantic.flow import returns
from accel_lint.python.semantic.names import callee, imported_path
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import (
    COMPREHENSIONS,
    argument,
    called,
    elements,
    last_name,
    small_statements,
    string,
)

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

Exit = Literal["returns", "refuses"]
_MAY_PROVE = re.compile(
    r"return|raise|assert|[sS]kip|exit|continue|break|require|check_|ensure|xfail|error\(|fail\(|nvmlInit"
    r"|(?:import|from) (?:cut|cuda|pycuda|deep_|tensorrt|torch_|habana|triton)"
)
_REFUSING_CALL = re.compile(r"(?:sys\.|os\._)?(?:exit|quit)|pytest\.(?:skip|xfail|fail|exit)")
_CHECKING_FUNCTION = re.compile(r"skip|require|check|ensure|assert")
_BRANCHING = {
    cst.If,
    cst.IfExp,
    cst.While,
    cst.For,
    cst.BooleanOperation,
    cst.Assert,
    cst.Try,
    cst.Match,
    cst.DictElement,
    *COMPREHENSIONS,
}
_SUITES = (cst.IndentedBlock, cst.Module)
CATCHES_ALL = frozenset({"Exception", "BaseException"})


@memoized(NOTHING)
def lexical_proof(module: "Module", node: cst.CSTNode) -> Proof:
    """What holds whenever `node` is reached, by the file's own control flow."""
    proof = NOTHING
    for child, parent in module.tree.lineage(node):
        if type(parent) in _SUITES:
            return proof & _before(module, parent, child) & lexical_proof(module, parent)
        proof &= _on_entering(module, parent, child)
    return proof


def _on_entering(module: "Module", parent: cst.CSTNode, child: cst.CSTNode) -> Proof:
    if type(parent) not in _BRANCHING:
        return NOTHING
    if isinstance(parent, cst.If | cst.IfExp | cst.While) and child is not parent.test:
        return conditions.outcomes(module, parent.test).when(child is parent.body)
    if type(parent) is cst.BooleanOperation and child is parent.right:
        return conditions.outcomes(module, parent.left).when(type(parent.operator) is cst.And)
    if type(parent) is cst.DictElement and child is parent.value:  # a table with an entry for each backend
        machines = conditions.backend_of_value(module, parent.key) if string(parent.key) in device_types() else None
        return choice(machines).if_true if machines else NOTHING
    if type(parent) is cst.Assert and child is parent.msg:
        return conditions.outcomes(module, parent.test).if_false
    if type(parent) is cst.Try and child is parent.orelse:
        return at_end(module, parent.body)
    if type(parent) is cst.Match and type(child) is cst.MatchCase:
        return _in_case(module, parent, child)
    if isinstance(parent, COMPREHENSIONS) and type(child) is not cst.CompFor:
        return _for_each_item(module, parent.for_in)
    if type(parent) is cst.For and child is parent.body:
        return _if_not_empty(module, parent.iter)
    return NOTHING


def _for_each_item(module: "Module", clause: cst.CompFor | None) -> Proof:
    proof = NOTHING
    while clause:
        proof &= _if_not_empty(module, clause.iter) if isinstance(clause.iter, COMPREHENSIONS) else NOTHING
        for condition in clause.ifs:
            proof &= conditions.outcomes(module, condition.test).if_true
        clause = clause.inner_for_in
    return proof


def _if_not_empty(module: "Module", items: cst.BaseExpression) -> Proof:
    if isinstance(items, COMPREHENSIONS):
        return _for_each_item(module, items.for_in)
    count = argument(items, 0) if type(items) is cst.Call and last_name(items) == "range" else None
    return conditions.of_count(module, count).if_true if count else NOTHING


def _in_case(module: "Module", statement: cst.Match, case: cst.MatchCase) -> Proof:
    proof = NOTHING
    for each in statement.cases:
        patterns = (
            [one.pattern for one in each.pattern.patterns] if type(each.pattern) is cst.MatchOr else [each.pattern]
        )
        found = [conditions.backend_of_value(module, one.value) for one in patterns if type(one) is cst.MatchValue]
        machines = frozenset().union(*found) if len(found) == len(patterns) and all(found) else frozenset()
        if each is case:
            proof &= choice(machines).if_true if machines and machines != CPU else NOTHING
            return proof & (conditions.outcomes(module, each.guard).if_true if each.guard else NOTHING)
        proof &= choice(machines).if_false if machines and not each.guard else NOTHING
    return proof


@memoized()
def _may_prove(module: "Module", block: cst.CSTNode) -> list[int]:
    """The positions in a block of the statements that may prove something for those after them."""
    masked = module.outline.masked
    return [
        index
        for index, span in enumerate(module.tree.statement_spans(block))
        if not masked.startswith(PYTHON_DEFINITION_STARTS, span.start) and _MAY_PROVE.search(masked, *span)
    ]


@memoized(NOTHING)
def _after_first(module: "Module", block: cst.CSTNode, count: int) -> Proof:
    """Built in halves, so that a long block costs neither quadratic time nor deep recursion."""
    if count == 0:
        return NOTHING
    start = count & (count - 1)
    proof = _after_first(module, block, start)
    for index in _may_prove(module, block)[start:count]:
        proof &= after(module, module.tree.statement_at(block, index))
    return proof


def _before(module: "Module", block: cst.CSTNode, statement: cst.CSTNode) -> Proof:
    indexes = _may_prove(module, block)
    in_try = type(module.tree.parent(block)) is cst.Try
    if not indexes and not in_try:
        return NOTHING
    position = module.tree.index_of(block, statement)
    proof = _after_first(module, block, bisect_left(indexes, position))
    return proof & _imports_among(module, module.tree.body(block)[:position]) if in_try else proof


def _imports_among(module: "Module", statements: list[cst.CSTNode]) -> Proof:
    proof = NOTHING
    for small in (each for statement in statements for each in small_statements(statement)):
        if isinstance(small, cst.Import | cst.ImportFrom) and not isinstance(small.names, cst.ImportStar):
            for alias in small.names:
                proof &= proof_of_import(imported_path(module, alias))
    return proof


def at_end(module: "Module", block: cst.CSTNode) -> Proof:
    """What holds if a block runs to its end."""
    if exit_of(module, block):
        return NEVER
    proof = _after_first(module, block, len(_may_prove(module, block)))
    return (
        proof & _imports_among(module, module.tree.body(block)) if type(module.tree.parent(block)) is cst.Try else proof
    )


@memoized(NOTHING)
def after(module: "Module", statement: cst.CSTNode) -> Proof:
    """What a statement proves for those that follow it."""
    if type(statement) is cst.If:
        found = conditions.outcomes(module, statement.test)
        other = statement.orelse.body if type(statement.orelse) is cst.Else else statement.orelse
        rest = NOTHING if other is None else after(module, other) if type(other) is cst.If else at_end(module, other)
        proof = (found.if_true & at_end(module, statement.body)) | (found.if_false & rest)
        exits = {exit_of(module, statement.body), exit_of(module, other) if type(other) is cst.IndentedBlock else None}
        if not proof.machines:
            return NOTHING
        if "refuses" in exits:
            return proof.enforced()
        # Where both branches carry on, having passed a test for a backend is no choice of one.
        return (
            proof
            if "returns" in exits
            else replace(proof, fallback=False, chosen=proof.chosen and len(proof.machines) < 4)
        )
    if type(statement) is cst.Try:
        proof = either([at_end(module, statement.body), *(at_end(module, each.body) for each in statement.handlers)])
        return proof if proof.machines else NOTHING
    if type(statement) is cst.With:
        return NOTHING if exit_of(module, statement.body) or _suppressed(statement) else at_end(module, statement.body)
    proof = _imports_among(module, [statement])
    for small in small_statements(statement):
        if type(small) is cst.Assert:
            asserted = conditions.outcomes(module, small.test).if_true
            proof &= asserted.enforced() if asserted.machines else NOTHING
        elif type(value := getattr(small, "value", None)) is cst.Call and type(small) is not cst.Return:
            proof &= _after_call(module, value)
    return proof


def _after_call(module: "Module", call: cst.Call) -> Proof:
    name = last_name(call)
    if name == "importorskip":
        return proof_of_import(string(argument(call, 0)) or "")
    if name == "nvmlInit":
        return choice(frozenset({"nvidia"})).if_true
    if name in ("assertTrue", "assertFalse") and (test := argument(call, 0)):
        return conditions.outcomes(module, test).when(name == "assertTrue").enforced()
    if not _CHECKING_FUNCTION.search(name):
        return NOTHING
    if configured := conditions.configured(module, call):
        return configured.if_true.enforced()
    found = functions(module, call)
    return either(enforced_by(other, function) for other, function in found) if found else NOTHING


@memoized(NOTHING)
def enforced_by(module: "Module", function: cst.FunctionDef) -> Proof:
    """What holds once a function such as `require_cuda()` has returned."""
    proof = either(
        [at_end(module, function.body), *(lexical_proof(module, each) for each in returns(module, function))]
    )
    return proof.enforced() if proof.machines else NOTHING


def exit_of(module: "Module", block: cst.CSTNode) -> Exit | None:
    """How a block always ends, if it never runs past its last statement."""
    count = len(module.tree.statement_spans(block))
    last = small_statements(module.tree.statement_at(block, count - 1))[-1] if count else None
    if isinstance(last, cst.Return | cst.Continue | cst.Break):
        return "returns"
    if type(last) is cst.Raise or (type(last) is cst.Assert and module.tree.code(last.test) in ("False", "0")):
        return "refuses"
    if last and (call := called(last)):
        is_refusal = last_name(call) in ("skipTest", "skip") or module.tree.code(call.func) in (
            "parser.error",
            "self.fail",
        )
        return "refuses" if is_refusal or _REFUSING_CALL.fullmatch(callee(module, call)) else None
    branches: list[cst.CSTNode] = []
    while type(last) is cst.If:
        branches.append(last.body)
        last = last.orelse
    if isinstance(last, cst.Else | cst.With):
        branches.append(last.body)
    elif type(last) is cst.Try:
        branches += (last.orelse or last).body, *(handler.body for handler in last.handlers)
    else:
        return None
    exits = {exit_of(module, branch) for branch in branches}
    return None if None in exits else "returns" if "returns" in exits else "refuses"


def _suppressed(statement: cst.With) -> set[str]:
    calls = (item.item for item in statement.items if last_name(item.item) in ("suppress", "raises", "assertRaises"))
    return {last_name(each.value) for call in calls if type(call) is cst.Call for each in call.args}


def handler_for(
    module: "Module", node: cst.CSTNode, errors: frozenset[str], may_raise: bool = False
) -> cst.CSTNode | None:
    """The `try` or `with suppress` in the same function that handles one of `errors` from `node`.

    A handler that raises again counts only with `may_raise`.
    """
    errors |= CATCHES_ALL
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.FunctionDef | cst.Lambda) and child is parent.body:
            break
        if type(parent) is cst.With and child is parent.body and errors & _suppressed(parent):
            return parent
        if isinstance(parent, cst.Try | cst.TryStar) and child is parent.body:
            for handler in parent.handlers:
                caught = set(map(last_name, elements(handler.type) or [handler.type])) if handler.type else errors
                if errors & caught and (may_raise or exit_of(module, handler.body) != "refuses"):
                    return parent
    return None
