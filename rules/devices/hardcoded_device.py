import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CUDA
from accel_lint.facts.tables import table
from accel_lint.python.model import CUDA_WORD, MISSED_BY, DeviceLiteral, Flow, Model, Place
from accel_lint.python.syntax.nodes import STRINGS, last_name, positional
from accel_lint.rule import Example, Hazard, rule

_MOCKS = re.compile("[mM]ock|monkeypatch|SimpleNamespace")
_HOLD_ONLY_DATA = ("datasets", "numpy", "omegaconf", "pandas", "yaml")


@rule(
    "ACC102",
    "hardcoded-device",
    nodes=STRINGS,
    triggers=[CUDA_WORD],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    causes=Model.causes_of_tie,
    examples=[
        Example(
            """
            import torch

            def masked(x):
                return x * torch.ones(x.size(0), device="cuda")
            """,
            """
            import torch

            def masked(x):
                return x * torch.ones(x.size(0), device=x.device)
            """,
            fixed=True,
        )
    ],
)
def hardcoded_device(node: cst.BaseString, model: Model) -> Iterator[Hazard]:
    """`"cuda"`, `"cuda:0"` or a formatted form that is used as a device.

    That covers arguments, `map_location`, `device_map`, `device_type`, meshes, and the defaults of parameters, options
    and dataclass fields. Messages, `choices`, dictionary keys and comparisons are not devices. Neither is `"cuda"` as
    the last fallback after a generic probe. In a list or tuple it is reported if it comes out as a device. One such as
    `["cpu", "cuda"]` has no fix, and is not reported if its loop tests the items. A port also follows it through
    dictionaries, enums, nested containers and `*args`, with no fix, and reports a later positional argument of a
    library's function.

    The fix uses the device at hand, or else the current accelerator, and a string stays a string unless torch takes
    it at once.
    """
    literal = model.device_literal(node)
    if not literal or literal.kind != "cuda" or model.is_last_fallback(literal):
        return
    places = model.places_reached(literal.whole)
    is_device = places or _is_passed_with_index(model, literal) or _is_expected_of_data(model, literal)
    if is_device and _is_compared_by_helper(model, literal.whole):
        if model.settings.port:
            message = f"Other accelerators fail this comparison with `{model.tree.code(node)}`; test for the CPU"
            reason = "it is only compared, and the current device would be the CPU where there is no accelerator"
            yield Hazard(node, message, model.broken_on(node) & MISSED_BY, reason)
    elif is_device and not _is_only_tested(model, literal):
        if literal.ordinal is None and model.is_only_for_lightning(node):
            return
        targets = model.hazard_targets(node)
        effect = (
            "has no effect on other devices" if places == {Place.AMP} else "is a device on NVIDIA and AMD GPUs only"
        )
        advice = f"use {model.recommended('device', 'the current accelerator')}, or the device of the data"
        yield Hazard(node, f"`{model.tree.code(node)}` {effect}; {advice}", targets, detail=literal)
    elif (listed := model.uses_as_item(literal)).uses:
        reaching = frozenset[str]().union(*(Model.broken_on(*each) for each in listed.uses))
        message = f"`{model.tree.code(node)}` is a device on NVIDIA and AMD GPUs only; list the devices that are there"
        here = model.hazard_targets(node) if listed.is_replaceable else model.broken_on(node)
        yield Hazard(node, message, reaching & here, listed.obstacle or literal)
    elif model.settings.port and not is_device and (package := _library_told(model, literal)):
        is_known = "torch" in package or package in table("libraries")["built-on-torch"]
        message = f"`{model.tree.code(node)}` asks `{package}` for an NVIDIA or AMD GPU; pick the device at run time"
        detail = literal if is_known else f"which other names `{package}` takes there cannot be seen"
        yield Hazard(node, message, model.hazard_targets(node), detail)
    elif model.settings.port and not is_device and not model.is_part_of_chain(node):
        yield from _by_a_long_way(model, literal)


def _by_a_long_way(model: Model, literal: DeviceLiteral) -> Iterator[Hazard]:
    """A port promises that nothing known is left, so it also reports what it cannot follow well enough to change."""
    uses = model.wrapped_uses(literal.whole)
    targets = model.broken_on(literal.node) - model.offered_beside(literal) if uses else frozenset()
    for other, use in uses:
        if reaching := targets and targets & Model.broken_on(other, use):
            taker, path = last_name(other.tree.enclosing(use, cst.Call)), other.source.path
            way = f"it gets to `{taker}` in {globs.relative(path, model.project.root)} by a way that no fix can follow"
            message = f"`{model.tree.code(literal.node)}` is a device on NVIDIA and AMD GPUs only; pick one at run time"
            yield Hazard(literal.node, message, reaching, way)
            return


def _library_told(model: Model, literal: DeviceLiteral) -> str | None:
    """As by `load_model("base", "cuda")`. A first argument, one before the last, or one of several is often a key."""
    passed = model.passed_to(literal.whole)
    if not passed or passed[1] not in positional(passed[0])[1:][-1:] or model.has_tests():
        return None
    name, given = last_name(passed[0]), (each.value for each in passed[0].args)
    is_listing = sum(model.device_literal(each) is not None for each in given) > 1
    is_label = is_listing or says("remark", name) or name.startswith(("register", "impl", "add_", "get", "is_"))
    package = None if is_label else model.library_given(passed[0])
    return None if package in _HOLD_ONLY_DATA else package


def _is_passed_with_index(model: Model, literal: DeviceLiteral) -> bool:
    """`"cuda:0"` is a device whatever function it is given to."""
    passed = model.passed_to(literal.whole)
    is_inspected = passed and last_name(passed[0]).startswith(
        ("assert", "print", "starts", "replace", "split", "remove")
    )
    return literal.ordinal is not None and bool(passed) and not is_inspected


def _is_expected_of_data(model: Model, literal: DeviceLiteral) -> bool:
    """As in `assertEqual(x.device.type, "cuda")`, in a test that puts tensors on a device."""
    passed, test = model.passed_to(literal.whole), model.function_of(literal.node)
    if not passed or not test or last_name(passed[0]) not in ("assertEqual", "assertIn"):
        return False
    read = (each for given in passed[0].args[:2] for each in model.tree.descendants(given, cst.Attribute))
    if not any(last_name(each) == "device" and model.is_data(each.value) for each in read):
        return False
    return any(
        model.is_cuda_move(call) or any(model.place_of(each.value) is Place.TENSOR for each in call.args)
        for call in model.tree.descendants(test.body, cst.Call)
    )


def _is_only_tested(model: Model, literal: DeviceLiteral) -> bool:
    """Whether the value is only compared, shown, used under guards, or given straight to a call with a finding."""
    if _is_given_to_cuda(model, literal.whole):
        return True
    found = model.forward(literal.whole, Model.through_torch_device)
    if not found.uses or _is_a_default(model, literal, found):
        return False
    if _is_test_data(model, literal, found):
        return True

    def is_inert(use: cst.BaseExpression) -> bool:
        parent = model.tree.parent(use)
        value = parent if type(parent) is cst.Attribute and parent.attr.value == "type" else use
        if isinstance(model.tree.parent(value), cst.Comparison | cst.ComparisonTarget):
            return True
        if model.is_shown_as_text(value):
            return True
        if _is_given_to_cuda(model, use) and model.is_only_probed(use):
            return True
        return bool(found.holders) and not any(model.verdict(use, CUDA))

    return all(map(is_inert, found.uses)) and not found.escapes


def _is_compared_by_helper(model: Model, value: cst.BaseExpression) -> bool:
    """As in `same_device(mine, "cuda")`, whose function only compares it with a device that it does not spell out."""
    passed = model.passed_to(value)
    if not passed or not model.functions_run_by(passed[0]):
        return False
    is_compared = False
    for other, found in model.destinations(value, Model.through_torch_device):
        for use in (each for each in found.uses if each is not value):
            taker = other.tree.enclosing(use, cst.Comparison, cst.Call)
            if type(taker) is cst.Comparison and not other.tree.descendants(taker, *STRINGS):
                is_compared = True
            elif last_name(taker) != "isinstance":
                return False
        if found.escapes:
            return False
    return is_compared


def _is_given_to_cuda(model: Model, value: cst.BaseExpression) -> bool:
    passed = model.passed_to(value)
    return bool(passed and (model.qualified_name(passed[0]) or "").startswith("torch.cuda."))


def _is_a_default(model: Model, literal: DeviceLiteral, found: Flow) -> bool:
    """Of a parameter, or handed on to one where no test for CUDA has come first."""
    reaches_parameter = any(type(model.tree.parent(each)) is cst.Param for each in found.holders)
    return reaches_parameter and not model.is_only_probed(literal.node)


def _is_test_data(model: Model, literal: DeviceLiteral, found: Flow) -> bool:
    """A field among a test's parameters, or a device or its type in a test with mocks on which no tensor is put."""
    if type(model.tree.parent(literal.whole)) is cst.DictElement and model.tree.enclosing(literal.whole, cst.Decorator):
        return last_name(model.tree.enclosing(literal.whole, cst.Call)) == "parametrize"
    is_a_label = model.through_torch_device(literal.whole) or model.place_of(literal.whole) is Place.KIND
    if not is_a_label or not model.has_tests():
        return False
    has_mocks = any(
        _MOCKS.search(each.value) for each in model.select(cst.Name, _MOCKS.pattern) if not model.is_local(each)
    )
    return has_mocks and not any(model.place_of(use) in (Place.TENSOR, Place.LOAD) for use in found.uses)
