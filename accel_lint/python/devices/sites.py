"""Everything in a stretch of code that is tied to CUDA, and whether it has a portable form."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import backend_words, says, words
from accel_lint.facts.machines import CUDA, device_types
from accel_lint.project.packages import locate
from accel_lint.python.devices.cuda_api import ApiUse, api_use, has_portable_form, is_home_of_types
from accel_lint.python.devices.kernels import is_launch, is_of_built_extension, kernel_entered
from accel_lint.python.devices.naming.device_lists import uses_as_item
from accel_lint.python.devices.naming.literals import device_literal, is_cuda_move, places_reached
from accel_lint.python.devices.naming.positions import place_of
from accel_lint.python.devices.naming.spellings import spelling_of
from accel_lint.python.guards.branches import exit_of, region_of, tests_around
from accel_lint.python.guards.conditions import condition, local_reach
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import definitions, functions_run_by
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import OTHER_VENDOR_WORDS, callee, qualified
from accel_lint.python.semantic.options import option_call, option_names, through_field
from accel_lint.python.semantic.values import library_given, origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    COMPREHENSIONS,
    SEQUENCES,
    STRINGS,
    argument,
    called,
    elements,
    last_name,
    small_statements,
    string,
)

_INFORMS = {"get_device_name", "get_device_properties", "get_device_capability", "memory_summary", "is_bf16_supported"}
_NATIVE_CODE = re.compile(r"(?:^|\.)(?:_C|_ext|\w*_kernels?|_custom_ops)\.")
_PROCESS_GROUP = {"init_process_group": 0, "new_group": 2, "init_distributed": 0, "new_subgroups": 3}
_TENSOR_TYPE = re.compile(r"torch\.cuda\.\w+Tensor")
_OF_A_VENDOR = re.compile(r"torch(?:_npu)?\.(?:backends\.)?(\w+)\.(\w+)")
_SWITCHES = ("torch.backends.", "torch.set_float32_matmul_precision")
_TABLES = ("dict", "list", "OrderedDict", "defaultdict", "ModuleList", "ModuleDict", "Sequential")


class Tie(Enum):
    API = auto()
    MOVE = auto()
    LITERAL = auto()
    BACKEND = auto()
    """These four have a portable form."""
    INFORMATION = auto()
    """A query about the GPU that only CUDA answers."""
    CUDA_ONLY = auto()
    KERNEL = auto()
    """A Triton launch, or a call into an extension or a vendor's package."""


PORTABLE = frozenset({Tie.API, Tie.MOVE, Tie.LITERAL, Tie.BACKEND})


class Site(NamedTuple):
    tie: Tie
    node: cst.BaseExpression


def is_nccl(module: Module, node: cst.BaseExpression) -> bool:
    name = qualified(module, node) if type(node) is cst.Attribute and node.attr.value == "NCCL" else None
    return string(node) in ("nccl", "NCCL", "cpu:gloo,cuda:nccl", "cuda:nccl,cpu:gloo") or bool(
        name and ".Backend." in name
    )


def is_group_backend(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a backend's name reaches a process group, or is the default of one."""
    return any(_names_a_group(*each) for each in destinations(module, node, _through_field_or_case))


def _through_field_or_case(module: Module, name: cst.BaseExpression) -> cst.BaseExpression | None:
    return through_field(module, name) or spelling_of(module, name)


def holds_group_backend(module: Module, value: cst.BaseExpression) -> bool:
    """Whether a value is a process group's backend. Projects name other things "nccl" too, such as transports."""
    return says("collective-backend", flow.public_name(module, value)) or any(
        last_name(each) == "get_backend" or (isinstance(each, cst.BaseExpression) and is_group_backend(other, each))
        for other, each in origins(module, value)
    )


def is_allowed_backend(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a name is in a list of CUDA's and the CPU's backends, outside which a group's own is refused."""
    test = module.tree.enclosing(node, cst.Comparison)
    listed = elements(test.comparisons[0].comparator) if test else []
    holder = module.tree.parent(test) if test else None
    if not test or node not in listed or set(map(string, listed)) - {"nccl", "mpi"} != {"gloo"}:
        return False
    is_in = type(test.comparisons[0].operator) is cst.In
    is_raised = type(holder) is cst.If and not is_in and exit_of(module, holder.body) == "refuses"
    asked = (callee(module, each) for each in flow.sources(module, test.left) if type(each) is cst.Call)
    return (is_raised or (type(holder) is cst.Assert and is_in)) and "torch.distributed.get_backend" in asked


def _names_a_group(module: Module, found: flow.Flow) -> bool:
    names = [last_name(holder) for holder in found.holders if not scopes.is_local(module, holder)]
    for use in found.uses:
        parent, passed = module.tree.parent(use), flow.passed_to(module, use)
        if passed and (position := _PROCESS_GROUP.get(last_name(passed[0]))) is not None:
            if argument(passed[0], position, "backend", "dist_backend") is use:
                return True
        elif option := option_call(module, use):
            names += option_names(option)
        elif passed:
            names.append(last_name(passed[1].keyword))
        elif type(parent) is cst.DictElement and parent.value is use:
            names.append(string(parent.key) or "")
    return says("collective-backend", *names)


def _is_kernel(module: Module, call: cst.Call) -> bool:
    function, name = callee(module, call), flow.public_name(module, call.func)
    if type(call.func) is cst.Subscript:
        made = (each.binding.value for each in definitions(module, call.func.value))
        return is_launch(module, call) and not any(
            isinstance(each, (cst.Dict, *SEQUENCES, *COMPREHENSIONS)) or last_name(each) in _TABLES for each in made
        )
    is_asked = module.settings.port or function.startswith("torch.utils.cpp_extension.")
    if (is_asked and kernel_entered(module, call)) or is_of_built_extension(module, call):
        return True
    if function.partition(".")[0] in vendor_packages(module.settings) or function.startswith("torch.ops."):
        return not function.startswith("torch.ops.aten")
    is_named = (says("kernel", name) or backend_words(name)) and words(name)[0] not in (
        "is",
        "has",
        "to",
        "move",
        "cuda",
    )
    if function.startswith("torch.") or not (is_named or _NATIVE_CODE.search(function)):
        return False
    found = functions_run_by(module, call)
    # A port follows the call, and so need not go by its name.
    return not found or not (module.settings.port or all(_is_plain_torch(*each) for each in found))


@memoized(True)
def _is_plain_torch(module: Module, function: cst.FunctionDef) -> bool:
    """Whether a function that sounds like a kernel's is seen to call only torch, methods and its like."""
    if function.decorators or any(site.tie not in PORTABLE for site in _sites_of(module, function.body)):
        return False
    for call in module.tree.descendants(function.body, cst.Call):
        found, name = functions_run_by(module, call), callee(module, call)
        is_foreign = library_given(module, call) or (type(call.func) is cst.Name and not name)
        if not all(_is_plain_torch(*each) for each in found) or (
            not found and (is_foreign or locate(module.project, module.source.path, name or "torch"))
        ):
            return False
    return True


def _tie(module: Module, node: cst.BaseExpression) -> Tie | None:
    if type(node) is cst.Call:
        if is_cuda_move(module, node):
            return Tie.MOVE
        return Tie.KERNEL if not flow.local_function(module, node.func) and _is_kernel(module, node) else None
    if is_nccl(module, node):
        return Tie.BACKEND if is_group_backend(module, node) else None
    if isinstance(node, STRINGS):
        if _TENSOR_TYPE.fullmatch(string(node) or "") and flow.passed_to(module, node):
            return Tie.API
        literal = device_literal(module, node)
        if not literal or literal.kind != "cuda":
            return None
        is_device = places_reached(module, literal.whole) or uses_as_item(module, literal).is_replaceable
        return Tie.LITERAL if is_device else None
    if is_home_of_types(module, node):
        return Tie.API
    use = api_use(module, node)
    if use and use.vendor == "cuda" and use.entry.role not in ("probe", "harmless", "alias"):
        if use.entry.role == "tensor-type" or (has_portable_form(module, use) and use.entry.role != "feature"):
            return Tie.API
        return Tie.INFORMATION if use.name in _INFORMS else Tie.CUDA_ONLY
    parent = module.tree.parent(node)
    is_parsed = type(parent) is cst.Attribute and parent.value is node
    return Tie.INFORMATION if is_parsed and qualified(module, node) == "torch.version.cuda" else None


@memoized(())
def _sites_of(module: Module, root: cst.CSTNode) -> tuple[Site, ...]:
    found: list[Site] = []
    for node in module.tree.descendants(root, cst.Call, cst.Attribute, cst.Name, *STRINGS):
        assert isinstance(node, cst.BaseExpression)
        if type(node) is cst.Name and not scopes.is_variable(module, node):
            continue
        if tie := _tie(module, node):
            found.append(Site(tie, node))
        elif type(node) is cst.Call and (function := flow.local_function(module, node.func)):
            found += _sites_of(module, function.body)
    return tuple(dict.fromkeys(found))


def is_done_for_others(module: Module, node: cst.CSTNode, name: str) -> bool:
    """Whether the function around `node` also does the work called `name` on another backend."""
    return any(
        each.startswith(name.removesuffix("_all"))
        for each in _done_for_others(module, scopes.function_of(module, node))
    )


@memoized()
def _done_for_others(module: Module, function: cst.CSTNode | None) -> set[str]:
    names = (
        qualified(module, each) or "" for each in module.select(cst.Attribute, *OTHER_VENDOR_WORDS, scope=function)
    )
    return {
        match[2]
        for match in map(_OF_A_VENDOR.fullmatch, names)
        if match and match[1] in device_types().keys() - {"cuda"}
    }


def is_placing(module: Module, site: Site) -> bool:
    """Whether a site decides where data lives."""
    if site.tie is Tie.LITERAL and last_name(module.tree.enclosing(site.node, cst.Call)) in ("Stream", "Event"):
        return False
    if site.tie is not Tie.API:
        return site.tie in (Tie.MOVE, Tie.LITERAL, Tie.BACKEND)
    use = api_use(module, site.node)
    return use is None or use.entry.role == "tensor-type" or use.name == "set_device"


def is_standalone(module: Module, site: Site) -> bool:
    """Whether a site's statement gives nothing to the code after it, so that other backends can go without."""
    line = module.tree.statement(site.node)
    call = called(line.body[0]) if type(line) is cst.SimpleStatementLine and len(line.body) == 1 else None
    if call is None or site.tie is Tie.KERNEL:
        return False
    return bool(api_use(module, call.func)) or says("remark", last_name(call))


def tuning_test(module: Module, site: Site) -> cst.BaseExpression | None:
    """The test that a site is in, if all that depends on it is torch's switches, such as TF32."""
    holder = module.tree.statement(site.node)
    if type(holder) is not cst.If or holder.orelse or not module.tree.contains(holder.test, site.node):
        return None
    steps = (each for line in module.tree.body(holder.body) for each in small_statements(line))
    set_or_called = (each.targets[0].target if type(each) is cst.Assign else called(each) for each in steps)
    names = ((qualified(module, each) or "") if each else "" for each in set_or_called)
    return holder.test if all(each.startswith(_SWITCHES) for each in names) else None


def is_marked_block(module: Module, site: Site) -> bool:
    """Whether a site is the context of a `with` that only names its block for NVIDIA's profiler."""
    use = api_use(module, site.node)
    item = module.tree.parent(use.call) if use and use.call and use.name == "nvtx.range" else None
    return type(item) is cst.WithItem and item.asname is None


def is_in_cuda_remark(module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is in a statement that only CUDA can run, and that other backends go without."""
    line = module.tree.statement(node)
    sites = _sites_of(module, line) if type(line) is cst.SimpleStatementLine else ()
    own = (each for each in sites if each.tie not in PORTABLE and module.tree.contains(line, each.node))
    return any(is_standalone(module, each) for each in own)


def is_seeded_anyway(module: Module, use: ApiUse) -> bool:
    """Whether a seed for CUDA stands beside `torch.manual_seed`, which seeds every device."""
    calls = module.select(cst.Call, r"manual_seed\b", scope=scopes.function_of(module, use.node))
    return use.name.startswith("manual_seed") and any(callee(module, each) == "torch.manual_seed" for each in calls)


def sites_in(module: Module, region: Iterable[cst.CSTNode]) -> list[Site]:
    """The sites in some statements or expressions, and in the functions of this file that they call."""
    return list(dict.fromkeys(site for root in region for site in _sites_of(module, root)))


def ties_beside(module: Module, node: cst.CSTNode) -> set[Tie]:
    """What else is in the code behind the availability test that guards `node`."""
    for holder, truth in tests_around(module, node):
        if condition(module, holder.test).when(truth).within(CUDA):
            sites = sites_in(module, region_of(module, holder, truth))
            break
    else:
        function = scopes.function_of(module, node)
        sites = sites_in(module, [function.body if function else module.tree.statement(node)])
    return {site.tie for site in sites if not (local_reach(module, node).is_demanded and is_only_a_label(site))}


def is_only_a_label(site: Site) -> bool:
    """The product's name excuses a test for CUDA that skips it, but not one that turns other accelerators away."""
    return site.tie is Tie.INFORMATION and last_name(site.node) == "get_device_name"


def moves_data(module: Module, region: Iterable[cst.CSTNode]) -> bool:
    """Whether code moves tensors between devices, which has to follow wherever the program's data goes."""
    calls = (call for root in region for call in module.tree.descendants(root, cst.Call))
    return any(
        last_name(call) in ("cpu", "record_stream") or any(place_of(module, each.value) for each in call.args)
        for call in calls
    )


def moves_or_places(module: Module, region: list[cst.CSTNode]) -> bool:
    return moves_data(module, region) or any(is_placing(module, each) for each in sites_in(module, region))
