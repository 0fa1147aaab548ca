"""What a flag or predicate proves. Its definition decides; its name counts only where that cannot be seen through."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.guards import conditions, guards
from accel_lint.python.guards.proof import (
    CUDA,
    MACHINES,
    NEGATING,
    NEVER,
    NEW_ENOUGH,
    NOTHING,
    NVIDIA,
    PROBE,
    UNKNOWN,
    Outcomes,
    Proof,
    backend_words,
    choice,
    data_on,
    device_types,
    either,
    having,
    is_negated,
    machines_named_in,
)
from accel_lint.python.guards.vendors import proof_of_import, vendor_packages
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.definitions import Definition, definitions
from accel_lint.python.semantic.names import imported_path, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import dotted, is_constant, last_name, words

if TYPE_CHECKING:
    from accel_lint.python.syntax.module import Module

_LONGEST_PREDICATE = 80
_SWITCH_WORDS = {"cuda", "use", "with", "has", "have", "is", "torch", "available", "enable", "enabled"}
_OPTION_WORDS = {"use", "enable", "enabled", "with"}
_PLATFORM_WORDS = {"rocm", "hip", "amd", "xpu", "npu", "ascend", "hpu", "gaudi", "mps"}
_ANYWHERE = ("triton", "pynvml")  # having these says nothing about the GPU
_MAY_DEPEND_ON_CUDA = re.compile(r"stream|event|graph|gpu|cuda")
_WORD = re.compile(r"\w+")
_GENERIC_PROBE = re.compile(r"accelerator (?:is_available|device_count|current_accelerator)")


def of_flag_or_predicate(module: "Module", test: cst.BaseExpression) -> Outcomes:
    name = last_name(test)
    if (
        type(test) is cst.Attribute
        and name[:3] == "is_"
        and name[3:] in device_types()
        and dotted(test.value) != "self"
    ):
        return data_on(device_types()[name[3:]])
    found = definitions(module, test.func if type(test) is cst.Call else test)
    defined = _joined([_of_definition(definition, type(test) is cst.Call) for definition in found])
    # A constant such as `DEBUG = False` is there to be changed.
    defined = Outcomes(*(side if side.machines else NOTHING for side in defined))
    if defined.if_true == NOTHING and _is_supplied_stream(module, test):
        return Outcomes(choice(CUDA).if_true)
    named = by_name(module, test, is_parameter=any(type(each.binding.node) is cst.Param for each in found))
    if named == UNKNOWN or (found and not any(_bears_out(definition, name) for definition in found)):
        return defined
    if defined.if_true.machines == MACHINES or "cuda" not in words(name):
        return Outcomes(defined.if_true & named.if_true, defined.if_false & named.if_false)
    return defined


def _is_supplied_stream(module: "Module", test: cst.BaseExpression, depth: int = 0) -> bool:
    """An optional stream, event or pool from another module, which has chosen the backend or has the finding."""
    if depth == 0 and (
        type(test) is cst.Call
        or not {"stream", "streams", "event", "events", "pool"}.intersection(words(last_name(test))[-1:])
    ):
        return False
    if last_name(test).lstrip("_").startswith("use_"):
        return False  # `use_streams` is a wish, and no stream
    if "event" in last_name(test) and module.mentions("cuda.Event("):
        return False  # events travel in queues and tuples, where they cannot be followed
    sources = flow.sources(module, test)
    passed = (
        each for one in sources if type(one) is cst.Param and depth < 3 for each in flow.arguments_for(module, one)
    )
    is_made_here = any(
        last_name(each).lower().endswith(("stream", "event"))
        and type(each) is cst.Call
        and "torch" in module.tree.code(each)
        for each in sources
    )
    return (
        module.is_in_package
        and not is_made_here
        and all(_is_supplied_stream(module, each, depth + 1) for each in passed)
    )


def _joined(results: list[Outcomes]) -> Outcomes:
    return Outcomes(either(each.if_true for each in results), either(each.if_false for each in results))


def _at(module: "Module", node: cst.CSTNode, found: Outcomes) -> Outcomes:
    here = guards.lexical_proof(module, node)
    here = NOTHING if here.demanded else here  # it holds for every flag in sight, and so is the meaning of none
    # Being defined on the way to a backend does not make an unrelated flag a test for that backend.
    here = here if NEVER in found or here.machines <= CUDA else replace(here, fallback=False)
    return Outcomes(found.if_true & here, found.if_false & here)


def _of_definition(definition: Definition, is_call: bool) -> Outcomes:
    module, (_, node, value) = definition
    if type(node) is cst.ImportAlias:
        if is_call or not module.tree.enclosing(node, cst.Try, cst.If):
            return UNKNOWN
        return _at(module, node, Outcomes(proof_of_import(imported_path(module, node)), NEVER))
    if type(node) is cst.FunctionDef and (is_call or flow.is_property(node)):
        return _of_function(module, node)
    if type(node) is cst.Param and not is_call:
        return _of_parameter(module, node)
    if value is None:
        return UNKNOWN
    if not is_call:
        return _at(module, value, conditions.outcomes(module, value))
    if type(value) is cst.Lambda:
        return conditions.outcomes(module, value.body)
    if qualified(module, value) == "torch.cuda.is_available":
        return PROBE
    aliased = (each for each in definitions(module, value) if type(each.binding.node) is cst.FunctionDef)
    return next((_of_definition(each, True) for each in aliased), UNKNOWN)


@memoized(UNKNOWN)
def _of_parameter(module: "Module", parameter: cst.Param) -> Outcomes:
    """An optional parameter that the file's own calls fill only on CUDA, such as a side stream, is a flag."""
    is_optional = is_constant(parameter.default, "None", "False") or "stream" in parameter.name.value
    if not is_optional or not _MAY_DEPEND_ON_CUDA.search(parameter.name.value):
        return UNKNOWN
    passed = [_at(module, each, conditions.outcomes(module, each)) for each in flow.arguments_for(module, parameter)]
    if_true = either(each.if_true for each in passed)
    return Outcomes(if_true) if if_true.machines and if_true.chosen else UNKNOWN


@memoized(UNKNOWN)
def _of_function(module: "Module", function: cst.FunctionDef) -> Outcomes:
    if module.outline.masked.count("\n", *module.tree.span(function)) > _LONGEST_PREDICATE:
        return UNKNOWN
    results = [
        _at(module, each, conditions.outcomes(module, each.value) if each.value else Outcomes(NEVER))
        for each in flow.returns(module, function)
    ]
    if not results:
        return UNKNOWN
    return _joined(results if guards.exit_of(module, function.body) else [*results, Outcomes(NEVER)])


def _bears_out(definition: Definition, name: str) -> bool:
    """Whether a definition may be what its name says."""
    module, (_, node, value) = definition
    body = node.body if type(node) is cst.FunctionDef else value
    if body is None:
        return True
    code = " ".join(match[0] for match in module.outline.live_matches(_WORD, module.tree.span(body)))
    if _GENERIC_PROBE.search(code) or code in ("True", "return True"):
        return False
    # `use_cuda = args.gpu >= 0` is the user's wish, but `use_flashinfer = read_option()` is a choice of backend.
    return backend_words(name).keys() != {"cuda"} or bool(machines_named_in(code))


def by_name(module: "Module", test: cst.BaseExpression, is_parameter: bool = False) -> Outcomes:
    name = last_name(test)
    if known := table("vocabulary")["known-guards"].get(name):
        return conditions.named_guard(known)
    parts, named = set(words(name)), backend_words(name)
    if "torch" in parts and not parts.isdisjoint({"greater", "ge", "gte", "least", "newer"}):
        return NEW_ENOUGH
    if named.keys() == {"cuda"} and parts - NEGATING <= _SWITCH_WORDS:
        if is_negated(name):
            return UNKNOWN  # not having switched CUDA off does not prove that it is there
        if name.strip("_").lower() == "is_cuda":
            return choice(NVIDIA if type(test) is cst.Call else CUDA)
        return PROBE if "available" in parts else Outcomes((choice(CUDA) if is_parameter else PROBE).if_true)
    if "nvtx" in parts and not is_negated(name):
        return Outcomes(choice(CUDA).if_true)
    spelt, known_packages = f"_{'_'.join(words(name))}_", vendor_packages(module.settings)
    packages = [package for package in known_packages if f"_{package}_" in spelt]
    machines = frozenset().union(*named.values(), *(known_packages[each] for each in packages if each not in _ANYWHERE))
    result = having(*packages) if packages else UNKNOWN
    if machines:
        # An option that is off, or an NVIDIA feature that is missing, says nothing about the machine.
        is_platform = parts.isdisjoint(_OPTION_WORDS) and "nvidia" not in machines and named.keys() & _PLATFORM_WORDS
        if_false = choice(machines).if_false if is_platform else Proof(fallback="nvidia" not in machines)
        result = Outcomes(choice(machines).if_true & result.if_true, if_false)
    return result.negated() if is_negated(name) else result
