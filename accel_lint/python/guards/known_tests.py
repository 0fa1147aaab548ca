"""The single tests whose meaning is known: torch's own, comparisons with a backend, settings, and names."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.facts.conventions import ASKING, backend_words, is_negated, machines_named_in, says, words
from accel_lint.facts.machines import ACCELERATORS, CPU, CUDA, MACHINES, NVIDIA, device_types, machines_called
from accel_lint.facts.tables import table
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.guards.reachability import (
    ANY_ACCELERATOR,
    ANYWHERE,
    FALSE,
    NEW_ENOUGH,
    PROBE,
    UNKNOWN,
    Condition,
    choice,
    data_on,
    failed_test_for,
    having,
    named,
    on,
)
from accel_lint.python.guards.vendors import after_import, vendor_packages
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.definitions import definitions, functions
from accel_lint.python.semantic.exposure import is_device_module, is_main_test
from accel_lint.python.semantic.names import ACCELERATOR, callee, qualified
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    dotted,
    elements,
    is_constant,
    last_name,
    moved_by,
    receiver,
    string,
    string_start,
)

_PROBE_NAME = re.compile(r"torch\.(?:backends\.)?(\w+)\.(?:is_available|is_built|is_initialized|device_count)\(\)")
_OLD_FLAGS = {"torch.has_cuda": "torch.backends.cuda.is_built()", "torch.has_mps": "torch.backends.mps.is_built()"}
_OPTION_WORDS = {"use", "enable", "enabled", "with"}
_PLATFORM_WORDS = {"rocm", "hip", "amd", "xpu", "npu", "ascend", "hpu", "gaudi", "mps"}
_ON_ANY_MACHINE = ("triton", "pynvml")
_STANDS_FOR = {
    "cpu": CPU,
    "gpu": CUDA,
    "hccl": frozenset({"npu", "hpu"}),
    **dict.fromkeys(("cncl", "tccl"), frozenset({"other"})),  # of mlu and sdaa; "mccl" names several libraries
}
DISTRIBUTED_IS_BUILT = "torch.distributed.is_available"
_FIXED = {
    "torch.version.cuda": choice(NVIDIA),
    "torch.version.hip": choice(ROCM),
    "torch.version.xpu": choice(frozenset({"xpu"})),
    "torch.cuda.is_bf16_supported()": data_on(CUDA),
    "torch.cuda.is_current_stream_capturing()": data_on(CUDA),
    "torch.accelerator.is_available()": ANY_ACCELERATOR,
    "torch.accelerator.device_count()": ANY_ACCELERATOR,
    "torch._C._get_accelerator()": ANY_ACCELERATOR,
    f"{ACCELERATOR}.is_triton_supported()": having("triton"),
    "typing.TYPE_CHECKING": FALSE,
    "typing_extensions.TYPE_CHECKING": FALSE,
}


def _declared(proves: str) -> Condition:
    """A value of the `guards` setting or the table of known guards: a backend, or else a package."""
    if proves == "accelerator":
        return ANY_ACCELERATOR
    return choice(machines_called(proves)) if proves in (*MACHINES, "cuda") else having(proves)


def configured(module: Module, test: cst.BaseExpression) -> Condition | None:
    function = test.func if type(test) is cst.Call else test
    for pattern, proves in module.settings.guards.items():
        spellings = filter(None, (qualified(module, function), dotted(function), last_name(function)))
        if any(fnmatchcase(spelling, pattern) for spelling in spellings):
            return _declared(proves)
    return None


def built_in(module: Module, test: cst.BaseExpression) -> Condition | None:
    name, word = qualified(module, test) or "", last_name(test)
    if name in _FIXED:
        return _FIXED[name]
    if name.endswith(("accel.is_available()", "accel.device_count()")) and type(test) is cst.Call:
        if any(is_device_module(other) for other, _ in functions(module, test)):
            return ANY_ACCELERATOR
    if module.settings.port and name == f"{DISTRIBUTED_IS_BUILT}()":
        return having(DISTRIBUTED_IS_BUILT)
    name = _OLD_FLAGS.get(name, name)
    if (probe := _PROBE_NAME.fullmatch(name)) and probe[1] in device_types():
        found = PROBE if probe[1] == "cuda" else choice(device_types()[probe[1]])
        return Condition(found.if_true) if "is_initialized" in name else found
    if name == "torch.accelerator.current_accelerator()":
        is_checked = type(test) is cst.Call and is_constant(argument(test, 0, "check_available"), "True")
        return Condition(on(ACCELERATORS if is_checked else MACHINES, "current_accelerator"), ANY_ACCELERATOR.if_false)
    if type(test) is cst.Attribute and word == "is_cpu":
        return Condition(ANYWHERE, on(ACCELERATORS))
    if (
        type(test) is cst.Attribute
        and word[:3] == "is_"
        and word[3:] in device_types()
        and dotted(test.value) != "self"
    ):
        return data_on(device_types()[word[3:]])
    return _of_call(module, test, test.args[0].value) if type(test) is cst.Call and test.args else None


def _of_call(module: Module, call: cst.Call, first: cst.BaseExpression) -> Condition | None:
    function, method = callee(module, call), last_name(call)
    if function == "isinstance" and (machines := machines_named_in(last_name(argument(call, 1)))):
        return Condition(named(machines))
    if function in ("hasattr", "getattr") and (member := string(argument(call, 1))):
        return _of_attribute_test(qualified(module, first) or "", member, function == "hasattr")
    if function == "len" and qualified(module, first) == "torch.cuda.default_generators":
        return choice(CUDA)
    if method == "startswith" and receiver(call):
        return is_one_of(module, elements(first) or [first])
    if (looked_for := string(first)) and looked_for[0].isidentifier() and says("finder", method):  # not a version
        found = after_import(looked_for) & on(MACHINES, looked_for)
        return Condition(found, failed_test_for(found.machines))
    return None


def _of_attribute_test(holder: str, member: str, is_hasattr: bool) -> Condition | None:
    if holder in ("torch", "torch.backends") and member in device_types() and member != "cuda":
        return Condition(on(MACHINES, f"torch.{member}"), choice(device_types()[member]).if_false)
    if holder == "torch.version" and member == "hip":
        return Condition(ANYWHERE, choice(ROCM).if_false)
    if holder == "torch" and member == "accelerator":
        return Condition(on(MACHINES, "torch.accelerator"), NEW_ENOUGH.if_false)
    if holder == "torch.cuda" or (holder == "torch._C" and member.startswith("_cuda_")):
        return data_on(CUDA)
    if not is_hasattr and member in ("is_cuda", "cuda", "use_cuda"):
        return data_on(CUDA) if member == "is_cuda" else PROBE
    return having(f"{holder}.{member}") if holder and is_hasattr else None


def backend_of_value(module: Module, node: cst.BaseExpression) -> frozenset[str]:
    """The machines that a compared value stands for: `"cuda"`, `torch.device("xpu")`, `Platform.ROCM`."""
    made = node.value if type(node) is cst.Attribute and node.attr.value == "type" else node
    if type(made) is cst.Call and callee(module, made) == "torch.device":
        node = argument(made, 0) or made
    text = string_start(node)
    if type(node) is cst.Attribute and node.attr.value.isupper():
        text = table("vocabulary")["known-guards"].get(node.attr.value, node.attr.value)
    elif type(node) is cst.Name and len(found := definitions(module, node)) == 1:
        text = string(found[0].binding.value)
    if text in table("libraries")["nvidia-providers"]:
        return NVIDIA
    kind = (text or "").partition(":")[0].lower()
    return frozenset() if " " in kind else _STANDS_FOR.get(kind) or machines_named_in(kind)


def is_one_of(module: Module, values: Sequence[cst.BaseExpression]) -> Condition:
    found = [backend_of_value(module, value) for value in values]
    machines = frozenset().union(*found)
    if not machines or "cpu" in machines:
        # Data on the CPU alone says nothing about the machine.
        is_list = len(machines) > 1 and all(found)
        return Condition(on(machines) if is_list else ANYWHERE, on(MACHINES - (machines - {"other"})))
    return data_on(machines) if all(found) else Condition(ANYWHERE, data_on(machines).if_false)


def by_name(module: Module, test: cst.BaseExpression, parameters: Sequence[cst.Param] = ()) -> Condition:
    """What a flag, predicate or mark would prove if it were what its name says. `parameters` are those that it is."""
    name = "" if scopes.is_local(module, test) else last_name(test)
    if known := table("vocabulary")["known-guards"].get(name):
        return _declared(known)
    parts, backends = set(words(name)), backend_words(name)
    if "torch" in parts and not parts.isdisjoint({"greater", "ge", "gte", "least", "newer"}):
        return NEW_ENOUGH
    if {"torch", "version"} <= parts and type(test) is cst.Call and test.args and not backends:
        return Condition(NEW_ENOUGH.if_true, NEW_ENOUGH.if_true)  # its arguments say which way it compares
    if parts - ASKING == {"cuda"}:
        if moved_by(test) and not _is_tested(module, test):
            return UNKNOWN  # data, which a test only tells from None
        if is_negated(name):
            return UNKNOWN  # not having switched CUDA off does not prove that it is there
        if name.strip("_").lower() == "is_cuda":
            return choice(NVIDIA if type(test) is cst.Call else CUDA)
        if "available" in parts:
            return PROBE
        if module.settings.port:
            return Condition(on(ACCELERATORS))  # a switch keeps its name, and comes to mean "use the accelerator"
        if parameters and all(is_constant(each.default, "True") for each in parameters):
            return UNKNOWN  # a caller who leaves it on has chosen nothing
        return Condition(named(CUDA) if parameters else PROBE.if_true)
    if "nvtx" in parts and not is_negated(name):
        return Condition(named(CUDA))
    spelt, known_packages = f"_{'_'.join(words(name))}_", vendor_packages(module.settings)
    packages = [package for package in known_packages if f"_{package}_" in spelt]
    # That xformers is installed says nothing of the machine, although an option that asks for it does.
    anywhere = (*_ON_ANY_MACHINE, *["xformers"] * (module.settings.port and parts.isdisjoint(_OPTION_WORDS)))
    machines = frozenset().union(
        *backends.values(), *(known_packages[each] for each in packages if each not in anywhere)
    )
    result = having(*packages)
    if machines:
        # An option that is off, or an NVIDIA feature that is missing, says nothing about the machine.
        is_platform = parts.isdisjoint(_OPTION_WORDS) and "nvidia" not in machines and backends.keys() & _PLATFORM_WORDS
        result = Condition(
            named(machines, *packages), choice(machines).if_false if is_platform else failed_test_for(machines)
        )
    return ~result if is_negated(name) else result


def is_on_by_default(module: Module, switch: cst.BaseExpression) -> bool:
    """Whether an option, a field or a parameter is true unless its user says otherwise, and the project never does."""
    is_on = False
    for other, origin in origins(module, switch):
        if type(origin) is cst.Call and last_name(origin) == "add_argument":
            is_on |= string(argument(origin, None, "action")) == "store_false"
        elif is_constant(origin, "True") and not _is_conditional(other, origin):
            is_on = True
        elif not isinstance(origin, cst.Param | cst.AnnAssign):
            return False
    return is_on


def _is_conditional(module: Module, value: cst.CSTNode) -> bool:
    tests = (each for each, _ in tests_around(module, value) if not is_main_test(module, each.test))
    return any(tests) or module.tree.enclosing(value, cst.Try) is not None


def _is_tested(module: Module, value: cst.BaseExpression) -> bool:
    parent = module.tree.parent(value)
    return getattr(parent, "test", None) is value or isinstance(parent, cst.BooleanOperation | cst.UnaryOperation)
