import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import EVERY_TARGET
from accel_lint.facts.tables import table
from accel_lint.python.devices import ladders
from accel_lint.python.guards import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, last_name, receiver, string_start
from accel_lint.rule import Example, Hazard, rule

_PARAMETER = re.compile(r"\w*(?:device_name|gpu_name|gpu_model)")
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
def device_name_match(node: cst.Call | cst.Param, module: Module) -> Iterator[Hazard]:
    """Behaviour that depends on the GPU's product name.

    The name is unreliable: a ROCm container without a current `amdgpu.ids` reports a generic one, and a product that
    is not listed silently gets the fallback. Test a property instead, or let the user set the value. A chain of tests
    is one finding.
    """
    reads = list(_names_from(module, node))
    if type(node) is cst.Param and _PARAMETER.fullmatch(node.name.value):
        reads += scopes.reads(module, node.name)
    uses = (use for read in reads for use in flow.forward(module, read, _through_string_methods).uses)
    tests = sorted(filter(None, (_product_test(module, use) for use in uses)), key=module.tree.span)
    seen = set()
    for test in tests:
        proof = reach.proof_at(module, test)
        chain = _chain_of(module, test)
        if chain not in seen and (proof.machines & EVERY_TARGET) and (not proof.chosen or "rocm" in proof.machines):
            message = (
                "This depends on the GPU's product name, which can be generic or unlisted; test a property instead"
            )
            yield Hazard(test, message, proof.machines & EVERY_TARGET)
        seen.add(chain)


def _names_from(module: Module, call: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    if type(call) is cst.Call and last_name(call) in ("get_device_name", "nvmlDeviceGetName"):
        yield call
    elif type(call) is cst.Call and last_name(call) == "get_device_properties":
        parents = map(module.tree.parent, flow.forward(module, call).uses)
        yield from (each for each in parents if type(each) is cst.Attribute and each.attr.value == "name")


def _through_string_methods(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if type(parent) is cst.Attribute and parent.attr.value in _STRING_METHODS:
        return flow.call_of(module, parent)
    return passed[0] if passed and last_name(passed[0]) == "str" else None


def _product_test(module: Module, use: cst.BaseExpression) -> cst.BaseExpression | None:
    """The comparison or look-up in which a name meets a known product."""
    parent, passed = module.tree.parent(use), flow.passed_to(module, use)
    test: cst.CSTNode | None = None
    if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
        test = parent if type(parent) is cst.Comparison else module.tree.parent(parent)
    elif type(parent) is cst.Attribute and parent.attr.value in _MATCHING_METHODS:
        test = flow.call_of(module, parent)
    elif passed and receiver(passed[0]) and last_name(passed[0]) in _MATCHING_METHODS:
        test = passed[0]
    elif type(parent) is cst.Index:
        test = module.tree.enclosing(use, cst.Subscript)
    return test if isinstance(test, cst.BaseExpression) and _names_a_product(module, test, use) else None


def _names_a_product(module: Module, root: cst.CSTNode, use: cst.CSTNode, depth: int = 0) -> bool:
    for node in module.tree.descendants(root, cst.Name, *STRINGS):
        if re.search(table("vocabulary")["lists"]["products"], string_start(node) or ""):
            return True
        if (
            type(node) is cst.Name
            and depth < 2
            and not module.tree.contains(use, node)
            and scopes.is_read(module, node)
        ):
            values = (each.value or getattr(each.node, "iter", None) for each in scopes.reaching(module, node))
            if any(value and _names_a_product(module, value, use, depth + 1) for value in values):
                return True
    return False


def _chain_of(module: Module, test: cst.BaseExpression) -> cst.CSTNode:
    statement = module.tree.statement(test)
    while type(statement) is cst.If and type(earlier := ladders.neighbour(module, statement, -1)) is cst.If:
        statement = earlier
    outer = [parent for _, parent in module.tree.lineage(statement) if type(parent) is cst.If]
    return _chain_of(module, outer[0].test) if outer else statement
