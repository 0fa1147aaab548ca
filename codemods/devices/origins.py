"""What a test for CUDA is computed from: a probe of the machine, a check of a device, or the user's switch."""

import libcst as cst

from accel_lint.python.devices import device_checks, importers
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.literals import literal_in
from accel_lint.python.guards.conditions import outcomes
from accel_lint.python.guards.proof import CUDA, NOTHING
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, atoms, is_not, last_name

_MOST_STEPS = 6


def is_probe(module: Module, node: cst.CSTNode) -> bool:
    use = api_use(module, node.func) if type(node) is cst.Call else None
    return use is not None and use.vendor == "cuda" and use.name in ("is_available", "device_count")


def is_check(module: Module, node: cst.CSTNode) -> bool:
    """As `x.is_cuda`, `device.type == "cuda"` or `device == torch.device("cuda")`."""
    if device_checks.is_device_check(module, node):
        return True
    if type(node) is not cst.Comparison or not isinstance(node.comparisons[0].operator, cst.Equal | cst.NotEqual):
        return False
    other = node.comparisons[0].comparator
    literal = literal_in(module, other) if type(other) is cst.Call else None
    return literal is not None and literal.kind == "cuda"


def is_switch(module: Module, atom: cst.BaseExpression) -> bool:
    """As `args.cuda`, which says nothing about the machine when it is off."""
    found = outcomes(module, atom)
    is_named = bool(last_name(atom)) and "cuda" in module.tree.code(atom).lower()
    return is_named and found.if_false == NOTHING and found.if_true.machines == CUDA


def tests_of_switch(module: Module, switch: cst.BaseExpression) -> list[cst.If]:
    """The `if` statements that ask whether the switch is on, under any name that ends as its own does."""
    word = last_name(switch)
    holders: list[cst.If] = module.tree.nodes_near(module.outline.word_offsets(word), (cst.If,))
    return [each for each in holders if any(last_name(atom) == word and not no for atom, no in atoms(each.test))]


def through_logic(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: what is computed from a test is a test too."""
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if isinstance(parent, cst.BooleanOperation | cst.Comparison):
        return parent
    if type(parent) is cst.UnaryOperation and is_not(parent):
        return parent
    if type(parent) is cst.IfExp and _is_truth_of_test(parent):
        return parent
    return passed[0] if passed and last_name(passed[0]) in ("bool", "range") else None


def _is_truth_of_test(node: cst.IfExp) -> bool:
    return {last_name(node.body), last_name(node.orelse)} == {"True", "False"}


def origins_behind(module: Module, test: cst.BaseExpression, depth: int = 0) -> list[cst.BaseExpression]:
    """The probes and checks in this file that a test is computed from."""
    found: list[cst.BaseExpression] = []
    for source in flow.sources(module, test) if depth < _MOST_STEPS else ():
        if isinstance(source, cst.BaseExpression) and (is_probe(module, source) or is_check(module, source)):
            found.append(source)
            continue
        for operand in _operands_of(module, source):
            found += origins_behind(module, operand, depth + 1)
    return list(dict.fromkeys(found))


def _operands_of(module: Module, node: cst.CSTNode) -> list[cst.BaseExpression]:
    if type(node) is cst.Param:
        return flow.arguments_for(module, node)
    if type(node) is cst.UnaryOperation:
        return [node.expression]
    if type(node) is cst.Comparison:
        return [node.left]
    if type(parent := module.tree.parent(node)) is cst.IfExp and _is_truth_of_test(parent):
        return [parent.test]
    given = argument(node, 0) if type(node) is cst.Call and last_name(node) == "bool" else None
    return [given] if given else []


def is_shared(module: Module, origin: cst.BaseExpression) -> bool:
    """Whether other files test a flag that comes from `origin`, which a fix in this one would not reach."""
    holders = flow.forward(module, origin, through_logic).holders
    own = (each for each in holders if type(each) is cst.Name and scopes.scope_of(module, each) is module.tree.root)
    return any(importers.is_taken_from(module, last_name(each)) for each in own)
