"""What a test's skip marks prove: decorators, their wrappers, `pytestmark`, `setUp` and fixtures."""

import re
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.python.guards import conditions, flags, guards
from accel_lint.python.guards.proof import CUDA, NOTHING, UNKNOWN, Proof, choice, either, machines_named_in
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import Definition, class_members, definitions
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, elements, last_name, parameters, words

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

_SKIPS = re.compile(r"[sS]kip")
_MARK_NAME = re.compile(r"skip|requir|only|need|gpu|cuda|hip|rocm|_test$", re.I)
_SET_UP = ("setUp", "setUpClass", "setup_method", "setup_class")


def _all(proofs: list[Proof]) -> Proof:
    return reduce(Proof.__and__, proofs, NOTHING)


@memoized(NOTHING)
def of_mark(module: "Module", mark: cst.BaseExpression) -> Proof:
    """What holds in a test that a decorator, or a list of marks, has not skipped."""
    if items := elements(mark):
        return _all([of_mark(module, each) for each in items])
    name = last_name(mark)
    if type(mark) is cst.Call and type(mark.func) is cst.Call:
        return of_mark(module, mark.func)
    if type(mark) is cst.Call and name.lower().replace("_", "") in ("skipif", "skipunless"):
        test = argument(mark, 0, "condition")
        proof = conditions.outcomes(module, test).when("nless" in name) if test else NOTHING
        return proof.enforced() if proof.machines else NOTHING
    if configured := conditions.configured(module, mark):
        return configured.if_true.enforced()
    function = mark.func if type(mark) is cst.Call else mark
    if (qualified(module, function) or "").startswith(("torch.", "functools.", "triton.", "dataclasses.", "typing.")):
        return _by_name(module, mark) if ".testing." in (qualified(module, function) or "") else NOTHING
    found = [each for each in definitions(module, function) if type(each.binding.node) is not cst.ImportAlias]
    return either(map(_of_definition, found)) if found else _by_name(module, mark)


def _by_name(module: "Module", mark: cst.BaseExpression) -> Proof:
    name = last_name(mark)
    parts = words(name)
    is_pytest_mark = (qualified(module, mark) or "").startswith("pytest.mark.")
    if not _MARK_NAME.search(name) and not is_pytest_mark:
        return NOTHING
    if "skip" in parts and (machines := machines_named_in(name)):
        is_inverted = not {"no", "not", "non", "unless", "without", "lt"}.isdisjoint(parts)
        return choice(machines).when(is_inverted).enforced()
    named = flags.by_name(module, mark)
    return (choice(CUDA) if named == UNKNOWN and is_pytest_mark and name == "gpu" else named).if_true.enforced()


def _of_definition(definition: Definition) -> Proof:
    module, (_, node, value) = definition
    if value:
        return of_mark(module, value)
    return _of_wrapper(module, node) if type(node) is cst.FunctionDef else NOTHING


@memoized(NOTHING)
def _of_wrapper(module: "Module", function: cst.FunctionDef) -> Proof:
    span, tree = module.tree.span(function.body), module.tree
    if not _MARK_NAME.search(module.outline.masked, *span) or span.end - span.start > 6000:
        return NOTHING
    proofs = []
    for node in tree.descendants(function.body, cst.Call, cst.Raise, cst.If):
        if (
            type(node) is cst.Call
            and _MARK_NAME.search(last_name(node))
            and last_name(node) not in ("skip", "skipTest")
        ):
            is_applied = type(tree.parent(node)) in (cst.Return, cst.Call, cst.Assign, cst.Decorator, cst.Element)
            proofs.append(of_mark(module, node) if is_applied else NOTHING)
        elif type(node) is cst.If and (
            _SKIPS.search(tree.code(node.body)) or guards.exit_of(module, node.body) == "refuses"
        ):
            proofs.append(conditions.outcomes(module, node.test).if_false.enforced())
        elif type(node) is cst.If and _SKIPS.search(module.outline.masked, tree.span(node.body).end, span.end):
            if guards.exit_of(module, node.body):  # returns the test as it is, and skips it otherwise
                proofs.append(conditions.outcomes(module, node.test).if_true.enforced())
    proof = _all(proofs)
    return proof if proof.machines else NOTHING


def _of_pytestmark(bindings: list[scopes.Binding], module: "Module") -> Proof:
    return _all([of_mark(module, binding.value) for binding in bindings if binding.value])


@memoized(NOTHING)
def of_definition(module: "Module", node: cst.CSTNode) -> Proof:
    """What the marks of a test function, a test class or a test module prove for the code in it."""
    if not isinstance(node, cst.FunctionDef | cst.ClassDef):
        return _of_pytestmark(scopes.bindings_in(module, node, "pytestmark"), module) & _of_autouse(module, node)
    proofs = [of_mark(module, decorator.decorator) for decorator in node.decorators]
    if type(node) is cst.FunctionDef and node.name.value.startswith("test"):
        fixtures = (
            each for one in parameters(node) for each in scopes.bindings_in(module, module.tree.root, one.name.value)
        )
        proofs += [guards.enforced_by(module, each.node) for each in fixtures if type(each.node) is cst.FunctionDef]
    if type(node) is cst.ClassDef and "test" in (node.name.value + module.source.path.rpartition("/")[2]).lower():
        proofs += _of_pytestmark(scopes.bindings_in(module, node, "pytestmark"), module), _of_autouse(module, node)
        for other, binding in (each for name in _SET_UP for each in class_members(module, node, name)):
            proofs += [guards.enforced_by(other, binding.node)] if type(binding.node) is cst.FunctionDef else []
        for other, binding in (each for base in node.bases for each in definitions(module, base.value)):
            proofs += [of_definition(other, binding.node)] if type(binding.node) is cst.ClassDef else []
    return replace(_all(proofs), fallback=False)


def _of_autouse(module: "Module", scope: cst.CSTNode) -> Proof:
    fixtures = module.tree.nodes_near(
        module.outline.word_offsets("autouse", *module.tree.span(scope)), (cst.FunctionDef,)
    )
    own = (each for each in fixtures if scopes.scope_of(module, each) is scope)
    return _all(
        [
            guards.enforced_by(module, each)
            for each in own
            if "autouse" in "".join(map(module.tree.code, each.decorators))
        ]
    )
