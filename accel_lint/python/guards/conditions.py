"""What a condition proves, if it is true and if it is false."""

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.guards import flags
from accel_lint.python.guards.proof import (
    ACCELERATORS,
    ANY_ACCELERATOR,
    CPU,
    CUDA,
    MACHINES,
    NEVER,
    NEW_ENOUGH,
    NOTHING,
    NVIDIA,
    PROBE,
    UNKNOWN,
    Outcomes,
    Proof,
    choice,
    data_on,
    device_types,
    having,
    machines_called,
    machines_named_in,
)
from accel_lint.python.guards.vendors import proof_of_import
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.names import ACCELERATOR, callee, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import (
    argument,
    dotted,
    elements,
    integer,
    is_constant,
    is_not,
    last_name,
    receiver,
    string,
    string_start,
)

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

_PROBE_NAME = re.compile(r"torch\.(?:backends\.)?(\w+)\.(?:is_available|is_built|is_initialized|device_count)\(\)")
_LOOKS_FOR = re.compile(r"avail|find_spec|find_loader|which|exist|isfile|isdir|import|installed|has_|find_", re.I)
_ARCHITECTURE = re.compile(r"capability|(?:^|_)(?:sm|cap)$")
_TENSOR_FACTS = {"data_ptr", "dim", "is_contiguous", "ndim", "numel", "requires_grad", "size", "stride"}
_GENERIC = {"torch.accelerator.is_available()", "torch.accelerator.device_count()", "torch._C._get_accelerator()"}
_FIXED = {
    "torch.version.cuda": choice(NVIDIA),
    "torch.version.hip": choice(frozenset({"rocm"})),
    "torch.version.xpu": choice(frozenset({"xpu"})),
    "torch.cuda.is_bf16_supported()": Outcomes(Proof(CUDA, chosen=True)),
    "torch.cuda.is_current_stream_capturing()": Outcomes(Proof(CUDA, chosen=True)),
    "torch.accelerator.current_accelerator()": Outcomes(
        having("current_accelerator").if_true, ANY_ACCELERATOR.if_false
    ),
    f"{ACCELERATOR}.is_triton_supported()": having("triton"),
    "typing.TYPE_CHECKING": Outcomes(NEVER),
    "typing_extensions.TYPE_CHECKING": Outcomes(NEVER),
}


@memoized(UNKNOWN)
def outcomes(module: "Module", test: cst.BaseExpression) -> Outcomes:
    if type(test) is cst.BooleanOperation:
        left, right = outcomes(module, test.left), outcomes(module, test.right)
        if type(test.operator) is cst.And:
            return Outcomes(left.if_true & right.if_true, left.if_false | (left.if_true & right.if_false))
        return Outcomes(left.if_true | (left.if_false & right.if_true), left.if_false & right.if_false)
    if type(test) is cst.UnaryOperation and is_not(test):
        return outcomes(module, test.expression).negated()
    if type(test) is cst.IfExp:
        picks, body, orelse = (outcomes(module, each) for each in (test.test, test.body, test.orelse))
        return Outcomes(
            *((picks.if_true & one) | (picks.if_false & other) for one, other in zip(body, orelse, strict=True))
        )
    if type(test) is cst.NamedExpr:
        return outcomes(module, test.value)
    if type(test) is cst.Comparison:
        return _of_comparison(module, test) if len(test.comparisons) == 1 else UNKNOWN
    if is_constant(test) or type(test) is cst.Integer:
        return Outcomes(NOTHING, NEVER) if is_constant(test, "True") or integer(test) else Outcomes(NEVER, NOTHING)
    if isinstance(test, cst.Name | cst.Attribute | cst.Call) and not _is_about_a_tensor(test):
        return configured(module, test) or _built_in(module, test) or flags.of_flag_or_predicate(module, test)
    return UNKNOWN


def _is_about_a_tensor(test: cst.BaseExpression) -> bool:
    """Such tests are the most frequent of all, and looking for their definitions would parse much for nothing."""
    return type(test.func if type(test) is cst.Call else test) is cst.Attribute and last_name(test) in _TENSOR_FACTS


def named_guard(proves: str) -> Outcomes:
    """A value of the `guards` setting or the table of known guards: a backend, or else a package."""
    if proves == "accelerator":
        return ANY_ACCELERATOR
    return choice(machines_called(proves)) if proves in (*MACHINES, "cuda") else having(proves)


def configured(module: "Module", test: cst.BaseExpression) -> Outcomes | None:
    if not module.settings.guards:
        return None
    function = test.func if type(test) is cst.Call else test
    spellings = [each for each in (qualified(module, function), dotted(function), last_name(function)) if each]
    for pattern, proves in module.settings.guards.items():
        if any(fnmatchcase(spelling, pattern) for spelling in spellings):
            return named_guard(proves)
    return None


def _built_in(module: "Module", test: cst.BaseExpression) -> Outcomes | None:
    name = qualified(module, test) or ""
    call = test if type(test) is cst.Call else None
    if name in _GENERIC:
        return ANY_ACCELERATOR
    if (
        call
        and name == "torch.accelerator.current_accelerator()"
        and is_constant(argument(call, 0, "check_available"), "True")
    ):
        return Outcomes(Proof(ACCELERATORS, present=frozenset({"current_accelerator"})), ANY_ACCELERATOR.if_false)
    if name in _FIXED:
        return _FIXED[name]
    if (probe := _PROBE_NAME.fullmatch(name)) and probe[1] in device_types():
        found = PROBE if probe[1] == "cuda" else choice(device_types()[probe[1]])
        return Outcomes(found.if_true) if "is_initialized" in name else found
    if type(test) is cst.Attribute and test.attr.value == "is_cpu":
        return Outcomes(NOTHING, Proof(ACCELERATORS))
    return _of_call(module, call) if call else None


def _of_call(module: "Module", call: cst.Call) -> Outcomes | None:
    function, first, method = callee(module, call), argument(call, 0), last_name(call)
    if function in ("bool", "int") and first:
        return outcomes(module, first)
    if function == "isinstance" and (machines := machines_named_in(last_name(argument(call, 1)))):
        return Outcomes(choice(machines).if_true)
    if function in ("all", "any") and isinstance(first, cst.GeneratorExp | cst.ListComp):
        each = outcomes(module, first.elt)
        return Outcomes(each.if_true) if function == "all" else each
    if function in ("hasattr", "getattr") and first and (member := string(argument(call, 1))):
        return _of_attribute_test(qualified(module, first) or "", member, function == "hasattr")
    if method == "startswith" and first and receiver(call):
        return _of_membership(module, elements(first) or [first])
    if (looked_for := string(first)) and _LOOKS_FOR.search(method):
        found = proof_of_import(looked_for) & having(looked_for).if_true
        return Outcomes(found, Proof(fallback=found.chosen and "nvidia" not in found.machines))
    return None


def _of_attribute_test(holder: str, member: str, is_hasattr: bool) -> Outcomes | None:
    if holder in ("torch", "torch.backends") and member in device_types() and member != "cuda":
        return Outcomes(having(f"torch.{member}").if_true, choice(device_types()[member]).if_false)
    if holder == "torch.version" and member == "hip":
        return Outcomes(NOTHING, _FIXED["torch.version.hip"].if_false)
    if holder == "torch" and member == "accelerator":
        return Outcomes(having("torch.accelerator").if_true, NEW_ENOUGH.if_false)
    if holder == "torch.cuda":
        return Outcomes(Proof(CUDA, chosen=True))
    if not is_hasattr and member in ("is_cuda", "cuda", "use_cuda"):
        return data_on(CUDA) if member == "is_cuda" else PROBE
    return having(f"{holder}.{member}") if holder and is_hasattr else None


def backend_of_value(module: "Module", node: cst.BaseExpression) -> frozenset[str]:
    """The machines that a compared value stands for: `"cuda"`, `torch.device("xpu")`, `Platform.ROCM`."""
    if type(node) is cst.Call and callee(module, node) == "torch.device":
        node = argument(node, 0) or node
    text = string_start(node)
    if text is None and last_name(node).isupper() and type(node) is not cst.Call:
        if known := table("vocabulary")["known-guards"].get(last_name(node)):
            return machines_called(known)
        text = last_name(node) if type(node) is cst.Attribute else string(next(iter(flow.sources(module, node)), None))
    if not text or " " in text:
        return frozenset()
    kind = text.partition(":")[0].lower()
    return {"cpu": CPU, "gpu": CUDA, "hccl": frozenset({"npu", "hpu"})}.get(kind) or machines_named_in(kind)


def _of_membership(module: "Module", values: list[cst.BaseExpression]) -> Outcomes:
    found = [backend_of_value(module, value) for value in values]
    machines = frozenset().union(*found)
    if "cpu" in machines and len(machines) > 1 and all(found):
        return Outcomes(Proof(machines), Proof(MACHINES - (machines - {"other"})))
    if not machines or "cpu" in machines:
        # Data on the CPU says nothing about the machine.
        return Outcomes(NOTHING, Proof(MACHINES - (machines - {"other"}))) if machines else UNKNOWN
    return data_on(machines) if all(found) else Outcomes(NOTHING, data_on(machines).if_false)


def _of_comparison(module: "Module", test: cst.Comparison) -> Outcomes:
    left, operator, right = test.left, type(test.comparisons[0].operator), test.comparisons[0].comparator
    if _is_architecture(module, left) and any(map(integer, module.tree.descendants(right, cst.Integer))):
        is_met = Outcomes(Proof(CUDA, chosen=True))
        return is_met if operator in (cst.Equal, cst.In, cst.GreaterThan, cst.GreaterThanEqual) else is_met.negated()
    if operator in (cst.In, cst.NotIn):
        listed = flow.sources(module, right) if type(right) is cst.Name and string(left) is None else (right,)
        found = _of_membership(module, (elements(listed[0]) if len(listed) == 1 else []) or [left])
        if found == UNKNOWN and string(left) and qualified(module, right) == "sys.modules":
            found = having(string(left) or "")
        return found if operator is cst.In else found.negated()
    if operator in (cst.Equal, cst.NotEqual, cst.Is, cst.IsNot):
        if is_constant(right) or integer(right) == 0:
            found = outcomes(module, left)
            if is_constant(right, "None") and not _is_none_when_false(module, left):
                found = Outcomes(found.if_true if found.if_true.present else NOTHING)
            found = found if is_constant(right, "True") else found.negated()
        elif integer(right) is not None:
            found = Outcomes(of_count(module, left).if_true)
        else:
            found = _of_membership(module, [right])
            found = _of_membership(module, [left]) if found == UNKNOWN else found
            if found.if_true.machines == CUDA and re.search(r"platform|vendor|^DEVICE_TYPE$", last_name(left)):
                found = choice(NVIDIA)  # such a value says "rocm" or "hip" on AMD
        return found if operator in (cst.Equal, cst.Is) else found.negated()
    if (
        re.search(r"version|torch_m|torch_release", module.tree.code(test), re.I)
        and "cuda" not in module.tree.code(test).lower()
    ):
        is_of_torch = "torch" in module.tree.code(test).lower()
        found = NEW_ENOUGH if is_of_torch else Outcomes(NEW_ENOUGH.if_true, NEW_ENOUGH.if_true)
        return found if operator in (cst.GreaterThan, cst.GreaterThanEqual) else found.negated()
    counted = of_count(module, left)
    is_exact = integer(right) == (0 if operator in (cst.GreaterThan, cst.LessThanEqual) else 1)
    found = counted if is_exact else Outcomes(counted.if_true)
    return found if operator in (cst.GreaterThan, cst.GreaterThanEqual) else found.negated()


def _is_architecture(module: "Module", node: cst.BaseExpression) -> bool:
    """A compute capability. Asking for a certain one, or for at least one, is a choice of CUDA."""
    value = node.value if type(node) is cst.Subscript else node
    if not _ARCHITECTURE.search(last_name(value)):
        return False
    calls = [source.value if type(source) is cst.Subscript else source for source in flow.sources(module, value)]
    return all(
        last_name(each).endswith("_sm") or qualified(module, each) == "torch.cuda.get_device_capability()"
        for each in calls
    )


def _is_none_when_false(module: "Module", node: cst.BaseExpression) -> bool:
    return not any(is_constant(source, "False") for source in flow.sources(module, node))


def of_count(module: "Module", node: cst.BaseExpression) -> Outcomes:
    if (
        type(node) is cst.Call
        and node.args
        and qualified(module, node.args[0].value) == "torch.cuda.default_generators"
    ):
        return choice(CUDA)
    sources = flow.sources(module, node) if module.mentions("device_count") else ()
    is_count = any(last_name(source) == "device_count" for source in sources)
    return outcomes(module, node) if is_count else UNKNOWN
