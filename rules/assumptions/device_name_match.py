import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import EVERY_TARGET
from accel_lint.facts.conventions import says
from accel_lint.facts.tables import table
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import STRINGS, last_name, receiver, string_start
from accel_lint.rule import Example, Hazard, rule

_STRING_METHODS = {"lower", "upper", "strip", "casefold", "replace", "split", "decode"}
_MATCHING_METHODS = {"startswith", "endswith", "find", "count", "search", "match", "fullmatch", "get"}


@rule(
    "ACC301",
    "device-name-match",
    nodes=[cst.Call, cst.Param],
    triggers=[
        r"get_device_(?:name|properties)\b",
        r"GetName\b",
        r"device_name(?=\s*[:,)=])",
        r"gpu_(?:name|model)(?=\s*[:,)=])",
    ],
    examples=[
        Example(
            """
            import torch

            def block_size():
                return 128 if "H100" in torch.get_device_module().get_device_name() else 64
            """,
            """
            import torch

            def block_size():
                return 128 if torch.get_device_module().get_device_properties(0).total_memory > 2**36 else 64
            """,
        )
    ],
)
def device_name_match(node: cst.Call | cst.Param, model: Model) -> Iterator[Hazard]:
    """Behaviour that depends on the GPU's product name.

    The name is unreliable: a ROCm container without a current `amdgpu.ids` reports a generic one, and a product that
    is not listed silently gets the fallback. Test a property instead, or let the user set the value. A chain of tests
    is one finding.
    """
    reads = list(_names_from(model, node))
    if type(node) is cst.Param and says("product-name", node.name.value):
        reads += model.reads(node.name)
    uses = (use for read in reads for use in model.forward(read, _through_string_methods).uses)
    tests = sorted(filter(None, (_product_test(model, use) for use in uses)), key=model.tree.span)
    seen = set()
    for test in tests:
        reached = model.reach(test)
        chain = _chain_of(model, test)
        if (
            chain not in seen
            and (reached.machines & EVERY_TARGET)
            and (not reached.is_named or "rocm" in reached.machines)
        ):
            message = (
                "This depends on the GPU's product name, which can be generic or unlisted; test a property instead"
            )
            yield Hazard(test, message, reached.machines & EVERY_TARGET)
        seen.add(chain)


def _names_from(model: Model, call: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    if type(call) is cst.Call and last_name(call) in ("get_device_name", "nvmlDeviceGetName"):
        yield call
    elif type(call) is cst.Call and last_name(call) == "get_device_properties":
        parents = map(model.tree.parent, model.forward(call).uses)
        yield from (each for each in parents if type(each) is cst.Attribute and each.attr.value == "name")


def _through_string_methods(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent, passed = model.tree.parent(node), model.passed_to(node)
    if type(parent) is cst.Attribute and parent.attr.value in _STRING_METHODS:
        return model.call_of(parent)
    return passed[0] if passed and last_name(passed[0]) == "str" else None


def _product_test(model: Model, use: cst.BaseExpression) -> cst.BaseExpression | None:
    """The comparison or look-up in which a name meets a known product."""
    parent, passed = model.tree.parent(use), model.passed_to(use)
    test: cst.CSTNode | None = None
    if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
        test = parent if type(parent) is cst.Comparison else model.tree.parent(parent)
    elif type(parent) is cst.Attribute and parent.attr.value in _MATCHING_METHODS:
        test = model.call_of(parent)
    elif passed and receiver(passed[0]) and last_name(passed[0]) in _MATCHING_METHODS:
        test = passed[0]
    elif type(parent) is cst.Index:
        test = model.tree.enclosing(use, cst.Subscript)
    return test if isinstance(test, cst.BaseExpression) and _names_a_product(model, test, use) else None


def _names_a_product(model: Model, root: cst.CSTNode, use: cst.CSTNode, depth: int = 0) -> bool:
    for node in model.tree.descendants(root, cst.Name, *STRINGS):
        if re.search(table("vocabulary")["lists"]["products"], string_start(node) or ""):
            return True
        if type(node) is cst.Name and depth < 2 and not model.tree.contains(use, node) and model.is_read(node):
            values = (each.value or getattr(each.node, "iter", None) for each in model.reaching(node))
            if any(value and _names_a_product(model, value, use, depth + 1) for value in values):
                return True
    return False


def _chain_of(model: Model, test: cst.BaseExpression) -> cst.CSTNode:
    statement = model.tree.statement(test)
    while type(statement) is cst.If and type(earlier := model.neighbour(statement, -1)) is cst.If:
        statement = earlier
    outer = [parent for _, parent in model.tree.lineage(statement) if type(parent) is cst.If]
    return _chain_of(model, outer[0].test) if outer else statement
