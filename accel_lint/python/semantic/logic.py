"""What is computed from a test, and so goes by it: a combination, a comparison, or a flag that an `if` sets."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.flow import passed_to
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import called, dotted, is_constant, is_not, last_name, small_statements


def through_logic(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: what is computed from a test is a test too."""
    parent, passed = module.tree.parent(node), passed_to(module, node)
    if isinstance(parent, cst.BooleanOperation | cst.Comparison):
        return parent
    if type(parent) is cst.UnaryOperation and is_not(parent):
        return parent
    if type(parent) is cst.IfExp and is_truth_of_test(parent):
        return parent
    if type(parent) is cst.If:
        return _truth_recorded_by(module, parent)
    return passed[0] if passed and last_name(passed[0]) in ("bool", "range") else None


def _truth_recorded_by(module: Module, holder: cst.If) -> cst.BaseExpression | None:
    """The constant of an `if` that does nothing but set a flag to the truth of its test, or to the opposite."""
    is_in_chain = type(holder.orelse) is cst.If or type(module.tree.parent(holder)) is cst.If
    if is_in_chain or not (given := _flag_set_in(module, holder.body)):
        return None
    flag, opposite = given.targets[0].target, "False" if is_constant(given.value, "True") else "True"
    if holder.orelse:
        other = _flag_set_in(module, holder.orelse.body)
        is_same = other and dotted(other.targets[0].target) == dotted(flag) and is_constant(other.value, opposite)
        return given.value if is_same else None
    rest = [each.value for each in scopes.visible(module, last_name(flag), flag) if each.target is not flag]
    is_settled = type(flag) is cst.Name and rest and all(is_constant(each, opposite) for each in rest)
    return given.value if is_settled else None


def _flag_set_in(module: Module, block: cst.BaseSuite) -> cst.Assign | None:
    """The assignment that a block consists of, but for a message."""
    if type(block) is cst.IndentedBlock and len(module.tree.statement_spans(block)) > 2:
        return None
    lines = (small for line in module.tree.body(block) for small in small_statements(line))
    match [each for each in lines if not _is_plain_message(module, each)]:
        case [cst.Assign(targets=[only]) as found] if is_constant(found.value, "True", "False") and dotted(only.target):
            return found
    return None


def _is_plain_message(module: Module, statement: cst.CSTNode) -> bool:
    """One that asks nothing, and so needs nothing that its test proves."""
    if not (call := called(statement)) or not says("remark", last_name(call)):
        return False
    return not any(module.tree.descendants(each, cst.Call, cst.Attribute, cst.Subscript) for each in call.args)


def is_truth_of_test(node: cst.IfExp) -> bool:
    return {last_name(node.body), last_name(node.orelse)} == {"True", "False"}
