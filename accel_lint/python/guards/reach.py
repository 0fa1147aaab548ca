"""Where code can run, and whether its tie to a backend is deliberate. Every rule asks this one analysis."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.core.targets import EVERY_TARGET
from accel_lint.python.devices import demands
from accel_lint.python.devices.sites import tests_around
from accel_lint.python.guards import backend_scope, callers, guards, marks
from accel_lint.python.guards.proof import CUDA, MACHINES, NEVER, NOTHING, Proof, either
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.memo import memoized

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

NO_DEVICE_ERRORS = frozenset({"AssertionError", "RuntimeError", "AttributeError"})
_LONGEST_PROBE = 6
_MOST_CALLERS = 12
_OTHER_BACKEND = re.compile(r"torch(?:_npu)?\.(?:backends\.)?(?:xpu|npu|hpu|mps|mlu|musa|sdaa|mtia)\.(\w+)")


@memoized(NOTHING)
def _of_scope(module: "Module", scope: cst.CSTNode) -> Proof:
    """What holds throughout a definition, besides the control flow around it."""
    if scope is module.tree.root:
        return backend_scope.of_file(module)
    proof = _of_scope(module, scopes.scope_of(module, scope))
    if isinstance(scope, cst.FunctionDef | cst.ClassDef):
        own = marks.of_definition(module, scope) & backend_scope.of_definition(module, scope)
        # A method for one backend may stand in another's file.
        proof = proof & own if proof.machines & own.machines else own
        proof &= marks.of_definition(module, module.tree.root) if type(scope) is cst.FunctionDef else NOTHING
        proof &= NOTHING if proof.is_deliberate else _of_callers(module, scope)
    return proof


def _of_callers(module: "Module", definition: cst.FunctionDef | cst.ClassDef) -> Proof:
    """A helper that this file uses only under guards is guarded."""
    mentions = len(list(module.outline.word_offsets(definition.name.value)))
    if not 1 < mentions <= _MOST_CALLERS or definition.name.value.startswith("test"):
        return NOTHING
    uses = [each for each in flow.references(module, definition) if not module.tree.contains(definition, each)]
    proof, present_anyway = NEVER, guards.lexical_proof(module, definition).present
    for each in uses:
        proof |= proof_at(module, each) & _of_relaunch(module, each)
        if proof.machines == MACHINES and not proof.is_deliberate and proof.present <= present_anyway:
            return NOTHING
    is_public = not definition.name.value.startswith("_") and not scopes.function_of(module, definition)
    if not uses or not proof.machines or (is_public and module.is_in_package and not proof.within(CUDA)):
        return NOTHING
    return replace(proof, demanded=False, fallback=proof.fallback and definition.name.value.startswith("_"))


def _of_relaunch(module: "Module", use: cst.CSTNode) -> Proof:
    """A test file that starts itself as a worker, as under torchrun, gets to its main block only from those tests."""
    if scopes.function_of(module, use) or not (module.mentions("__file__") and module.mentions("def test")):
        return NOTHING
    if not any("__main__" in module.tree.code(holder.test) for holder, _ in tests_around(module, use)):
        return NOTHING
    paths = module.tree.nodes_at(module.outline.word_offsets("__file__"), (cst.Name,))
    commands = (each for each in paths if type(module.tree.parent(each)) is cst.Element)
    proof = either(proof_at(module, each) for each in commands if scopes.function_of(module, each))
    return proof if proof.machines else NOTHING


def _scope_for(module: "Module", node: cst.CSTNode) -> cst.CSTNode:
    """A plain default value, or a test's parameter, matters only when its function runs."""
    if type(node) is cst.SimpleString and type(module.tree.parent(node)) is cst.Element:
        decorator = module.tree.enclosing(node, cst.Decorator)
        if decorated := decorator and module.tree.parent(decorator):
            return decorated
    parameter = module.tree.parent(node)
    is_plain_default = type(parameter) is cst.Param and type(node) is cst.SimpleString
    return scopes.scope_of(module, parameter.name if type(parameter) is cst.Param and is_plain_default else node)


@memoized(NOTHING)
def proof_at(module: "Module", node: cst.CSTNode) -> Proof:
    """All that holds when `node` runs."""
    of_scope = _of_scope(module, _scope_for(module, node))
    lexical = guards.lexical_proof(module, node)
    # A branch for another backend, in a backend's own file, is still reached.
    return of_scope & lexical if of_scope.machines & lexical.machines else lexical


def is_probing(module: "Module", node: cst.CSTNode, errors: frozenset[str] = NO_DEVICE_ERRORS) -> bool:
    """Whether `node` is in a short `try` that is there to catch its failure."""
    handler = guards.handler_for(module, node, errors)
    if not isinstance(handler, cst.Try | cst.With):
        return False
    caught = module.outline.masked[module.tree.span(handler.body).end : module.tree.span(handler).end]
    if "OutOfMemory" in caught or "out of memory" in module.tree.code(handler):
        return False
    return len(module.tree.descendants(handler.body, cst.SimpleStatementLine)) <= _LONGEST_PROBE


def is_backend_file(module: "Module") -> bool:
    return backend_scope.of_file(module).chosen


def _is_settled(module: "Module", node: cst.CSTNode, works_on: frozenset[str] = CUDA) -> bool:
    """Whether any tie to a backend is deliberate here. The cheapest tests come first."""
    if is_backend_file(module):
        return True
    lexical = guards.lexical_proof(module, node)
    if lexical.fallback or (lexical.chosen and lexical.within(works_on)):
        return True
    return _of_scope(module, _scope_for(module, node)).chosen


def broken_on(module: "Module", node: cst.CSTNode, works_on: frozenset[str] = CUDA) -> frozenset[str]:
    """The targets that can reach code which works only on `works_on`. Empty if the tie is deliberate."""
    if _is_settled(module, node, works_on):
        return frozenset()
    proof = proof_at(module, node)
    if proof.fallback or (proof.chosen and not _serves_several(proof, works_on)):
        return frozenset()
    targets = (proof.machines - works_on) & EVERY_TARGET
    if not targets or is_probing(module, node):
        return frozenset()
    return frozenset() if works_on >= CUDA and callers.are_all_guarded(module, node, _has_chosen_cuda) else targets


def _has_chosen_cuda(module: "Module", use: cst.CSTNode) -> bool:
    proof = proof_at(module, use)
    return proof.chosen and proof.within(CUDA) and (not proof.demanded or module.mentions("def test"))


def is_kept_from_rocm(module: "Module", node: cst.CSTNode) -> bool:
    """Whether a test rules out AMD GPUs, here or at every use. A name such as `forward_cuda` does not."""
    return _rules_out_rocm(module, node) or callers.are_all_guarded(module, node, _rules_out_rocm)


def _rules_out_rocm(module: "Module", use: cst.CSTNode) -> bool:
    return "rocm" not in guards.lexical_proof(module, use).machines


def _serves_several(proof: Proof, works_on: frozenset[str]) -> bool:
    """As under `if x.is_cuda or x.is_xpu`, where a CUDA call fails for one of those it was asked to serve."""
    return proof.machines != MACHINES and bool(proof.machines & works_on) and "cpu" not in proof.machines


def is_only_probed(module: "Module", node: cst.CSTNode) -> bool:
    """Whether a bare availability test is all that keeps other backends from `node`."""
    if is_backend_file(module):
        return False
    lexical = guards.lexical_proof(module, node)
    if (lexical.fallback or (lexical.chosen and lexical.within(CUDA))) and not lexical.demanded:
        return False
    proof = proof_at(module, node)
    if proof.demanded:
        needs_package = not proof.present.isdisjoint(vendor_packages(module.settings))
        return not needs_package and not demands.is_written_for_cuda(module, _behind_demand(module, node))
    return proof.probed and bool(proof.machines) and proof.within(CUDA) and not proof.is_deliberate


def _behind_demand(module: "Module", node: cst.CSTNode) -> cst.CSTNode:
    """The outermost function, class or file around `node` that demands CUDA."""
    scope = _scope_for(module, node)
    while scope is not module.tree.root:
        outer = scopes.scope_of(module, scope)
        is_marked = marks.of_definition(module, outer).demanded or _of_scope(module, outer).demanded
        is_definition = isinstance(scope, cst.FunctionDef | cst.ClassDef)
        if is_definition and not is_marked and not guards.lexical_proof(module, scope).demanded:
            break
        scope = outer
    return scope


def is_done_for_others(module: "Module", node: cst.CSTNode, name: str) -> bool:
    """Whether the function around `node` also does the work called `name` on another backend."""
    function = scopes.function_of(module, node) or module.tree.root
    return any(each.startswith(name.removesuffix("_all")) for each in _done_for_others(module, function))


@memoized()
def _done_for_others(module: "Module", function: cst.CSTNode) -> set[str]:
    return set(_OTHER_BACKEND.findall(module.outline.masked, *module.tree.span(function)))


def is_handled(module: "Module", node: cst.CSTNode) -> bool:
    """Whether the program may carry on when `node` fails for want of a device."""
    return guards.handler_for(module, node, NO_DEVICE_ERRORS) is not None
