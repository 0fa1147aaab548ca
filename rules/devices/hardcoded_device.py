import os
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.devices.apis import recommended
from accel_lint.python.devices.cuda_api import CUDA_WORD
from accel_lint.python.devices.literals import (
    DeviceLiteral,
    device_literal,
    is_last_fallback,
    places_reached,
    through_torch_device,
)
from accel_lint.python.devices.positions import Place, place_of
from accel_lint.python.devices.verdicts import hazard_targets
from accel_lint.python.guards import reach
from accel_lint.python.guards.reach import is_backend_file
from accel_lint.python.semantic import flow
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, last_name
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC102",
    "hardcoded-device",
    nodes=STRINGS,
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=is_backend_file,
    examples=[
        Example(
            """
            import torch

            def mask(n):
                return torch.ones(n, device="cuda")
            """,
            """
            import torch

            def mask(n):
                return torch.ones(n, device=torch.accelerator.current_accelerator(check_available=True) or "cpu")
            """,
            fixed=True,
        )
    ],
)
def hardcoded_device(node: cst.BaseString, module: Module) -> Iterator[Hazard]:
    """`"cuda"`, `"cuda:0"` or a formatted form that is used as a device.

    That covers arguments, `map_location`, `device_map`, `device_type`, meshes, and the defaults of parameters, options
    and dataclass fields. Messages, `choices`, dictionary keys and comparisons are not devices. Neither is `"cuda"` as
    the last fallback after a generic probe.

    The fix uses the current accelerator, and a string stays a string unless torch takes it at once.
    """
    literal = device_literal(module, node)
    if not literal or literal.kind != "cuda" or is_last_fallback(module, literal):
        return
    places = places_reached(module, literal.whole)
    if (places or _is_passed_with_index(module, literal)) and not _is_only_tested(module, literal):
        targets = hazard_targets(module, node)
        effect = (
            "has no effect on other devices" if places == {Place.AMP} else "is a device on NVIDIA and AMD GPUs only"
        )
        advice = f"use {recommended(module, 'device', 'the current accelerator')}, or the device of the data"
        yield Hazard(node, f"`{module.tree.code(node)}` {effect}; {advice}", targets, detail=literal)


def _is_passed_with_index(module: Module, literal: DeviceLiteral) -> bool:
    """`"cuda:0"` is a device whatever function it is given to."""
    passed = flow.passed_to(module, literal.whole)
    is_inspected = passed and last_name(passed[0]).startswith(
        ("assert", "print", "starts", "replace", "split", "remove")
    )
    return literal.ordinal is not None and bool(passed) and not is_inspected


def _is_only_tested(module: Module, literal: DeviceLiteral) -> bool:
    """Whether the value is only compared, used only under guards, or given straight to a call that has a finding."""
    if _is_given_to_cuda(module, literal.whole):
        return True
    found = flow.forward(module, literal.whole, through_torch_device)
    if not found.uses or _is_a_default(module, literal, found):
        return False
    if _is_test_data(module, literal, found):
        return True

    def is_inert(use: cst.BaseExpression) -> bool:
        parent = module.tree.parent(use)
        reader = module.tree.parent(parent) if type(parent) is cst.Attribute and parent.attr.value == "type" else parent
        if isinstance(reader, cst.Comparison | cst.ComparisonTarget):
            return True
        if _is_given_to_cuda(module, use) and reach.is_only_probed(module, use):
            return True
        return bool(found.holders) and reach.proof_at(module, use).chosen and not reach.broken_on(module, use)

    return all(map(is_inert, found.uses)) and not found.escapes


def _is_given_to_cuda(module: Module, value: cst.BaseExpression) -> bool:
    passed = flow.passed_to(module, value)
    return bool(passed and (module.qualified_name(passed[0]) or "").startswith("torch.cuda."))


def _is_a_default(module: Module, literal: DeviceLiteral, found: flow.Flow) -> bool:
    """Of a parameter, or handed on to one where no test for CUDA has come first."""
    reaches_parameter = any(type(module.tree.parent(each)) is cst.Param for each in found.holders)
    return reaches_parameter and not reach.is_only_probed(module, literal.node)


def _is_test_data(module: Module, literal: DeviceLiteral, found: flow.Flow) -> bool:
    """A field among a test's parameters, or a device or its type in a test with mocks on which no tensor is put."""
    if type(module.tree.parent(literal.whole)) is cst.DictElement and module.tree.enclosing(
        literal.whole, cst.Decorator
    ):
        return last_name(module.tree.enclosing(literal.whole, cst.Call)) == "parametrize"
    is_a_label = through_torch_device(module, literal.whole) or place_of(module, literal.whole) is Place.KIND
    if not is_a_label or not os.path.basename(module.source.path).startswith("test_"):
        return False
    has_mocks = any(word in module.source.text for word in ("mock", "Mock", "monkeypatch", "SimpleNamespace"))
    return has_mocks and not any(place_of(module, use) in (Place.TENSOR, Place.LOAD) for use in found.uses)
