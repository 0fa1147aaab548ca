"""What a test's skip marks prove: decorators, their wrappers, `pytestmark`, `setUp` and fixtures."""

import os
from collections.abc import Iterable

import libcst as cst

from accel_lint.facts.conventions import machines_named_in, says, words
from accel_lint.facts.machines import CUDA
from accel_lint.facts.tables import table
from accel_lint.python.guards import backend_scope
from accel_lint.python.guards.branches import exit_of
from accel_lint.python.guards.conditions import condition, local_reach
from accel_lint.python.guards.control_flow import on_return, passing
from accel_lint.python.guards.known_tests import by_name, configured
from accel_lint.python.guards.reachability import ANYWHERE, Reach, all_of, any_of, choice, named
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import Definition, class_members, classes, definitions, exported
from accel_lint.python.semantic.exposure import has_tests
from accel_lint.python.semantic.names import qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, last_name, parameters

_SET_UP = ("setUp", "setUpClass", "setup_method", "setup_class")
_MARK_WORD = table("vocabulary")["names"]["test-mark"].replace("$", "")


def _by_name(module: Module, mark: cst.BaseExpression) -> Reach:
    name, is_of_pytest = last_name(mark), (qualified(module, mark) or "").startswith("pytest.mark.")
    if not says("test-mark", name) and not is_of_pytest:
        return ANYWHERE
    if "skip" in words(name) and (machines := machines_named_in(name)):
        return choice(machines).when(not {"no", "not", "non", "unless", "without", "lt"}.isdisjoint(words(name)))
    return named(CUDA) if is_of_pytest and name == "gpu" else by_name(module, mark).if_true


@memoized(ANYWHERE)
def _of_wrapper(module: Module, function: cst.CSTNode) -> Reach:
    if type(function) is not cst.FunctionDef:
        return ANYWHERE
    found, tree = ANYWHERE, module.tree
    marks = [
        each for each in module.select(cst.Call, _MARK_WORD, scope=function.body) if says("test-mark", last_name(each))
    ]
    skips = [each for each in marks if "skip" in last_name(each).lower()]
    for call in marks:
        is_applied = type(tree.parent(call)) in (cst.Return, cst.Call, cst.Assign, cst.Decorator, cst.Element)
        found &= of_mark(module, call) if is_applied and last_name(call) not in ("skip", "skipTest") else ANYWHERE
    for branch in module.select(cst.If, _MARK_WORD, "raise", *["return"] * bool(skips), scope=function.body):
        ending = exit_of(module, branch.body)
        if ending == "refuses" or any(tree.contains(branch.body, each) for each in skips):
            found &= condition(module, branch.test).if_false
        elif ending and any(tree.span(each).start > tree.span(branch.body).end for each in skips):
            found &= condition(module, branch.test).if_true  # returns the test as it is, and skips it otherwise
    found &= _where_wrapped_is_called(module, function)
    return found if found.machines else ANYWHERE


def _where_wrapped_is_called(module: Module, decorator: cst.FunctionDef) -> Reach:
    """For a decorator that does nothing with its function but call it from a wrapper."""
    reads = [read for each in parameters(decorator)[:1] for read in scopes.reads(module, each.name)]
    used = [each for each in reads if not module.tree.enclosing(each, cst.Decorator)]
    run = [each for each in used if type(module.tree.parent(each)) is not cst.Attribute]
    if not run or not all(
        flow.call_of(module, each) and scopes.scope_of(module, each) is not decorator for each in run
    ):
        return ANYWHERE
    return any_of(local_reach(module, each) for each in run)


def _of_marks(module: Module, marks: Iterable[cst.BaseExpression | None]) -> Reach:
    found = ((mark, of_mark(module, mark)) for mark in marks if mark)
    return all_of(passing(module, mark, reached) for mark, reached in found if reached.machines)


@memoized(())
def _fixture(module: Module, name: str) -> tuple[Definition, ...]:
    """As pytest finds it: in the file, or else in the nearest `conftest.py` above that has it."""
    found, folder = exported(module, name), module.source.path
    while not found and (folder := os.path.dirname(folder)).startswith(module.project.root) and folder != os.sep:
        path = os.path.join(folder, "conftest.py")
        shared = module.open(path) if module.project.is_file(path) else None
        found = exported(shared, name) if shared and shared.mentions(name) else ()
    return tuple(found)


@memoized(ANYWHERE)
def of_definition(module: Module, node: cst.CSTNode) -> Reach:
    """Whom the marks, fixtures and `setUp` of a test function, class or module let in."""
    found = _of_marks(module, (each.decorator for each in getattr(node, "decorators", ())))
    run_first: list[Definition] = []
    if type(node) is cst.FunctionDef:
        fixtures = parameters(node) if node.name.value.startswith("test") and has_tests(module) else ()
        run_first += (each for one in fixtures for each in _fixture(module, one.name.value))
        made = ((other, each) for other, (_, each, _) in run_first if type(each) is cst.FunctionDef)
        owned = all_of(backend_scope.of_definition(*each) for each in made)
        found &= owned if owned.machines else ANYWHERE
    elif (
        type(node) is not cst.ClassDef
        or has_tests(module)
        or "test" in (node.name.value + os.path.basename(module.source.path)).lower()
    ):
        found &= _of_marks(module, (each.value for each in scopes.bindings_in(module, node, "pytestmark")))
        automatic = (
            each for each in module.select(cst.Arg, "autouse", scope=node) if last_name(each.keyword) == "autouse"
        )
        decorated = (module.tree.enclosing(each, cst.FunctionDef) for each in automatic)
        found &= all_of(
            on_return(module, each, condition) for each in decorated if each and scopes.scope_of(module, each) is node
        )
        if type(node) is cst.ClassDef:
            run_first += (each for name in _SET_UP for each in class_members(module, node, name))
            found &= all_of(of_definition(*each) for base in node.bases for each in classes(module, base.value))
    return found & all_of(
        on_return(other, each, condition) for other, (_, each, _) in run_first if type(each) is cst.FunctionDef
    )


@memoized(ANYWHERE)
def of_mark(module: Module, mark: cst.BaseExpression) -> Reach:
    """Who runs a test that has this decorator, or list of marks."""
    if items := elements(mark):
        return all_of(of_mark(module, each) for each in items)
    name, function = last_name(mark), mark.func if type(mark) is cst.Call else mark
    if type(function) is cst.Call:
        return of_mark(module, function)
    if type(mark) is cst.Call and name.lower().replace("_", "") in ("skipif", "skipunless"):
        test = argument(mark, 0, "condition")
        return condition(module, test).when("nless" in name) if test else ANYWHERE
    if declared := configured(module, mark):
        return declared.if_true
    if (spelt := qualified(module, function) or "").startswith(
        ("torch.", "functools.", "triton.", "dataclasses.", "typing.")
    ):
        return _by_name(module, mark) if ".testing." in spelt else ANYWHERE
    found = [each for each in definitions(module, function) if type(each.binding.node) is not cst.ImportAlias]
    reaches = (of_mark(other, value) if value else _of_wrapper(other, node) for other, (_, node, value) in found)
    return any_of(reaches) if found else _by_name(module, mark)
