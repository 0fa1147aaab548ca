"""Tests of whether data is on a CUDA device, and what they are used for."""

import re
from enum import Enum
from itertools import chain
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import backend_words, says, words
from accel_lint.facts.machines import CUDA
from accel_lint.python.devices.checkers import behind_checker
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.kernels import leads_to_cuda_only_triton
from accel_lint.python.devices.naming.literals import holds_device, literal_in
from accel_lint.python.devices.naming.spellings import device_spelt
from accel_lint.python.devices.sites import PORTABLE, Site, Tie, is_done_for_others, is_seeded_anyway, sites_in
from accel_lint.python.guards.branches import exit_of, region_of
from accel_lint.python.guards.conditions import condition, local_reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import DEVICE_MODULE, callee, qualified
from accel_lint.python.semantic.values import is_data, is_own_member, library_given
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    atoms,
    called,
    dotted,
    elements,
    is_constant,
    last_name,
    receiver,
    root_name,
    shape,
    small_statements,
    string,
    text_of,
)

CHECK_TRIGGERS = (
    r"is_cuda\b(?<!\wis_cuda)(?!\()",
    r"""cuda["':]""",
    r"""gpu["']""",
    r"""pu["'](?<=[xnh]pu.)""",
    r"""mps["']""",
)
_DEVICE_WORK = {"cpu", "cuda", "to", "pin_memory", "record_stream"}
_HARMLESS_CALLS = {"collect", "print", "info", "debug", "detach", "numpy", "item", "clone", "contiguous", "time"}
_HARMLESS_CALLS |= {"perf_counter", "append", "float", "int", "len", "round", "max", "device", "record", "wait_stream"}
_HARMLESS_CALLS |= {"get_device", "synchronize"}
_GENERIC_RUNTIME = ("torch.accelerator.", "torch.get_device_module")
_GENERIC_SETTINGS = {"pin_memory"}  # and not `non_blocking`, which is rightly kept from MPS


class Effect(Enum):
    REJECTS = "rejects every other accelerator"
    OMITS = "rejects the accelerators that it does not list"
    SKIPS = "makes other accelerators skip portable work"
    FILTERS = "leaves out data on other accelerators"
    MISTAKES = "takes data on other accelerators to be on the CPU"
    DISABLES = "turns off what other accelerators can do too"


class Check(NamedTuple):
    holder: cst.CSTNode
    """The `if` or `assert`, or the test itself where it is a value."""
    truth: bool
    """How the test comes out on CUDA."""
    effect: Effect
    atom: cst.BaseExpression


def compared_with_cuda(module: Module, node: cst.CSTNode) -> cst.BaseExpression | None:
    """The `x` of `x == "cuda"`, `x != "cuda"`, `"cuda" in x` or `x.startswith("cuda")`."""
    pairs: list[tuple[cst.BaseExpression | None, cst.BaseExpression | None]] = []
    if type(node) is cst.Call and last_name(node) == "startswith":
        pairs = [(argument(node, 0), receiver(node))]
    elif type(node) is cst.Comparison and len(node.comparisons) == 1:
        other = node.comparisons[0]
        pairs = [(node.left, other.comparator)] if not isinstance(other.operator, cst.Is | cst.IsNot) else []
        pairs += [(other.comparator, node.left)] if isinstance(other.operator, cst.Equal | cst.NotEqual) else []
        if len(listed := elements(other.comparator)) == 1:
            pairs = [(listed[0], node.left)]
    literals = ((literal_in(module, text), value) for text, value in pairs)
    return next((value for literal, value in literals if literal and literal.kind == "cuda"), None)


def _is_a_device(module: Module, value: cst.BaseExpression | None) -> bool:
    while device := device_spelt(value):
        value = device
    if type(value) is cst.Attribute and says("vendor", flow.public_name(module, value.value)):
        return False
    return (type(value) is cst.Attribute and value.attr.value == "type") or holds_device(module, value)


def is_device_check(module: Module, node: cst.CSTNode) -> bool:
    if type(node) is cst.Attribute:
        is_read = node.attr.value == "is_cuda" and not flow.call_of(module, node)
        return is_read and is_data(module, node.value) and not is_own_member(module, node)
    return _is_a_device(module, compared_with_cuda(module, node))


def _is_allow_list(module: Module, node: cst.BaseExpression) -> bool:
    if type(node) is not cst.Comparison:
        return False
    listed = set(map(string, elements(node.comparisons[0].comparator)))
    # CUDA beside the CPU alone is left to a port, where it is a gate unless it is about a tensor.
    is_of_data = module.settings.port and (dotted(node.left) or "").endswith(".device.type")
    is_list = len(listed if is_of_data else listed - {"cpu", "meta"}) > 1
    return bool(listed & {"cuda", "gpu"}) and is_list and _is_a_device(module, node.left)


def _switches_precision_off(module: Module, probe: cst.BaseExpression) -> bool:
    """As `if args.fp16 and not torch.cuda.is_available(): args.fp16 = False`."""
    holder = module.tree.enclosing(probe, cst.If)
    if holder is None or holder.orelse or (probe, True) not in atoms(holder.test):
        return False
    lines = (small for each in module.tree.body(holder.body) for small in small_statements(each))
    acts = [each for each in lines if not says("remark", last_name(called(each)))]
    settings = [
        each.targets[0].target for each in acts if type(each) is cst.Assign and is_constant(each.value, "False")
    ]
    names = [last_name(each) for each in settings if not scopes.is_local(module, each)]
    return 0 < len(names) == len(acts) and all(says("half-precision", each) or "amp" in words(each) for each in names)


def decides_a_generic_setting(module: Module, test: cst.BaseExpression) -> bool:
    if _switches_precision_off(module, test):
        return True
    while type(parent := module.tree.parent(test)) is cst.BooleanOperation:
        test = parent
    if condition(module, test).if_true.machines != CUDA:
        return False
    found = flow.forward(module, test)
    keywords = (getattr(module.tree.parent(use), "keyword", None) for use in found.uses)
    holders = (each for each in found.holders if not scopes.is_local(module, each))
    names = set(map(last_name, (*keywords, *holders)))
    return bool(names & _GENERIC_SETTINGS) and (len(found.uses) < 2 or names <= _GENERIC_SETTINGS)


def needless_value(module: Module, node: cst.BaseExpression) -> Check | None:
    """A check that is no statement's test, but a filter, a flag, a setting, or what a unit test expects."""
    if not is_device_check(module, node) or not condition(module, node).if_true.within(CUDA):
        return None
    holder = next(parent for _, parent in module.tree.lineage(node) if type(parent) is not cst.BooleanOperation)
    if type(holder) is cst.IfExp and holder.test is node and _differ_by_a_move(module, holder.body, holder.orelse):
        return Check(holder, True, Effect.SKIPS, node)
    if type(holder) is cst.IfExp and holder.test is node and _fetches_checked(module, node, holder.orelse, holder):
        return Check(holder, True, Effect.MISTAKES, node)
    if _is_expected(module, node):
        return None if _needs_cuda(module, node) else Check(node, True, Effect.REJECTS, node)
    if _is_flag_for_portable_work(module, node):
        return Check(node, True, Effect.SKIPS, node)
    passed = flow.passed_to(module, holder) if type(holder) is cst.Lambda else None
    if type(holder) is cst.CompIf or (passed and last_name(passed[0]) == "filter"):
        is_portable = all(site.tie in PORTABLE for site in _sites_around(module, node))
        return Check(node, True, Effect.FILTERS, node) if is_portable else None
    return Check(node, True, Effect.DISABLES, node) if decides_a_generic_setting(module, node) else None


def _is_expected(module: Module, check: cst.BaseExpression) -> bool:
    """Whether `assertTrue`, or `assertEqual` with `True`, fails without it."""
    calls = (each for _, each in module.tree.lineage(check) if type(each) is cst.Call)
    call = next((each for each in calls if last_name(each).startswith("assert")), None)
    if not call or not (first := argument(call, 0)):
        return False
    is_true = last_name(call) in ("assertEqual", "assertIs") and is_constant(argument(call, 1), "True")
    is_needed = (check, False) in atoms(first) and condition(module, first).if_true.within(CUDA)
    return (is_true or last_name(call) == "assertTrue") and is_needed


def _is_flag_for_portable_work(module: Module, check: cst.BaseExpression) -> bool:
    """Whether a check is kept in a variable, as itself or as a value that is otherwise None, for such tests alone."""
    parent = module.tree.parent(check)
    is_optional = type(parent) is cst.IfExp and parent.test is check and is_constant(parent.orelse, "None")
    is_gathered = type(parent) is cst.BooleanOperation and _gathers(module, parent)
    value = parent if isinstance(parent, cst.BaseExpression) and (is_optional or is_gathered) else check
    found = flow.forward(module, value)
    if not found.holders or found.escapes:
        return False
    uses = [each for each in found.uses if not module.tree.contains(value, each)]
    holders = {module.tree.enclosing(use, cst.If) for use in uses}
    tests = [each for each in holders if each and any(module.tree.contains(each.test, use) for use in uses)]
    is_contained = all(any(module.tree.contains(test, use) for test in tests) for use in uses)
    return (
        bool(tests)
        and is_contained
        and (is_gathered or all(condition(module, each.test).if_true.within(CUDA) for each in tests))
        and all(_keeps_portable_work(module, each, True) for each in tests)
    )


def _gathers(module: Module, either: cst.BooleanOperation) -> bool:
    """As `must_wait = must_wait or x.is_cuda`."""
    stored = module.tree.parent(either)
    is_own = type(stored) is cst.Assign and shape(stored.targets[0].target) == shape(either.left)
    return is_own and type(either.operator) is cst.Or


@memoized()
def needless_check(module: Module, holder: cst.If | cst.Assert) -> Check | None:
    """A check that turns other devices away, or keeps them from work that they could do."""
    tests = [atom for atom, _ in atoms(holder.test)]
    atom = next((each for each in tests if is_device_check(module, each) or _is_allow_list(module, each)), None)
    if atom is None and type(holder) is cst.Assert and _closes_the_list(module, holder):
        return Check(holder, True, Effect.OMITS, holder.test)
    # In a handler it is the way for old releases, or a last resort.
    if atom is None or module.tree.enclosing(holder, cst.ExceptHandler):
        return None
    if _is_of_an_option(module, atom) and (_rejects(module, holder, True) or _rejects(module, holder, False)):
        return None
    if _is_allow_list(module, atom):
        assert type(atom) is cst.Comparison
        truth = type(atom.comparisons[0].operator) is cst.In
        is_refusal = _rejects(module, holder, truth)
        is_meant = is_refusal and any(site.tie is Tie.KERNEL for site in _sites_around(module, holder))
        return Check(holder, truth, Effect.OMITS, atom) if is_refusal and not is_meant else None
    outcomes = condition(module, holder.test)
    truth = outcomes.if_true.within(CUDA)
    # A check that goes on to ask for NVIDIA, or for a CUDA library, means what it says.
    is_specific = any(
        each is not atom and not is_device_check(module, each) and _names_backend(module, each) for each in tests
    )
    is_negated = dict(atoms(holder.test))[atom]
    if (
        not condition(module, atom).when(truth != is_negated).within(CUDA)
        or not outcomes.when(truth).within(CUDA)
        or is_specific
    ):
        return None
    if _rejects(module, holder, truth):
        follows_refusal_of_rocm = "rocm" not in local_reach(module, holder).machines
        is_meant = follows_refusal_of_rocm or _needs_cuda(module, holder) or _says_why(module, holder)
        effect = None if is_meant else Effect.REJECTS
    elif type(holder) is cst.If and _takes_others_for_host(module, holder, truth, atom):
        effect = Effect.MISTAKES
    else:
        effect = Effect.SKIPS if type(holder) is cst.If and _keeps_portable_work(module, holder, truth) else None
    return Check(holder, truth, effect, atom) if effect else None


def _is_of_an_option(module: Module, check: cst.BaseExpression) -> bool:
    """As `cfg.device != "cuda"`: refusing a setting says what is supported, where refusing data may be an oversight."""
    option = compared_with_cuda(module, check) or getattr(check, "left", None)
    return type(option) is cst.Attribute and says("settings", *flow.public_names(module, option.value))


def _closes_the_list(module: Module, assertion: cst.Assert) -> bool:
    """As `else: assert kind == "xpu"` after the branch for CUDA, with no work that needs that backend."""
    asserted, clause = condition(module, assertion.test).if_true, module.tree.enclosing(assertion, cst.Else)
    branch = clause and module.tree.parent(clause)
    if not clause or type(branch) is not cst.If or not asserted.is_named or not asserted.machines.isdisjoint(CUDA):
        return False
    calls = module.tree.descendants(clause, cst.Call)
    is_idle = all(module.tree.contains(assertion, call) for call in calls)
    return (
        is_idle and type(assertion.test) is cst.Comparison and condition(module, branch.test).if_true.machines == CUDA
    )


def _takes_others_for_host(module: Module, holder: cst.If, truth: bool, check: cst.BaseExpression) -> bool:
    if not truth and _only_moves_to_cuda(module, holder):
        return True
    elsewhere = holder.orelse if truth else holder.body
    is_alone = type(holder.orelse) is not cst.If and type(module.tree.parent(holder)) is not cst.If
    return is_alone and elsewhere is not None and _fetches_checked(module, check, elsewhere, holder)


def _fetches_checked(module: Module, check: cst.BaseExpression, elsewhere: cst.CSTNode, whole: cst.CSTNode) -> bool:
    """Whether the branch for other devices brings the checked tensor to CUDA. A port sends it to where it is."""
    if not module.settings.port or type(check) is not cst.Attribute or type(check.value) is not cst.Name:
        return False
    moves = (each.node for each in sites_in(module, [elsewhere]) if each.tie is Tie.MOVE)
    is_moved = any(dotted(root_name(each)) == dotted(check.value) for each in moves)
    return is_moved and all(each.tie in PORTABLE for each in sites_in(module, [whole]))


def _only_moves_to_cuda(module: Module, holder: cst.If) -> bool:
    """As `if not x.is_cuda: x = x.cuda()`."""
    calls = module.tree.descendants(holder.body, cst.Call)
    is_plain = not holder.orelse and all(last_name(call) in ("cuda", "to", "device") for call in calls)
    if is_plain and any(re.fullmatch(rf"{DEVICE_MODULE}\.device", callee(module, each)) for each in calls):
        return True  # an earlier pass has respelt the move, and left its test to this one
    return is_plain and any(site.tie in (Tie.MOVE, Tie.LITERAL) for site in sites_in(module, [holder.body]))


def _names_backend(module: Module, test: cst.BaseExpression) -> bool:
    return any(side.is_named for side in condition(module, test)) or bool(backend_words(flow.public_name(module, test)))


def _rejects(module: Module, holder: cst.If | cst.Assert, truth: bool) -> bool:
    if isinstance(holder, cst.Assert):
        return truth
    other = holder.orelse if truth else holder.body
    other = other.body if type(other) is cst.Else else other
    if not isinstance(other, cst.BaseSuite) or exit_of(module, other) != "refuses":
        return False
    return type(small_statements(module.tree.body(other)[-1])[-1]) is not cst.Expr  # a skipped test is no error


def _sites_around(module: Module, node: cst.CSTNode) -> list[Site]:
    """Those of the function with a check."""
    function = scopes.function_of(module, node)
    while type(function) is cst.Lambda:
        function = scopes.function_of(module, function)
    return sites_in(module, [function.body] if function else [])


def _needs_cuda(module: Module, node: cst.CSTNode) -> bool:
    """Whether the code goes on to do what only CUDA can, so that the check is right. Triton has other backends."""
    behind = ((other, site) for other, region in behind_checker(module, node) for site in sites_in(other, region))
    sites = chain(((module, site) for site in _sites_around(module, node)), behind)
    function = scopes.function_of(module, node)
    if not all(site.tie in PORTABLE or _is_triton(other, site.node) for other, site in sites):
        return True
    return bool(function and (leads_to_cuda_only_triton(module, function) or _hands_out_pointer(module, function)))


def _hands_out_pointer(module: Module, function: cst.CSTNode) -> bool:
    """To another library, which takes it for CUDA's memory."""
    pointers = (each for each in module.select(cst.Call, "data_ptr", scope=function) if last_name(each) == "data_ptr")
    passed = (flow.passed_to(module, use) for each in pointers for use in flow.forward(module, each).uses)
    return any(each and library_given(module, each[0]) for each in passed)


def _says_why(module: Module, holder: cst.If | cst.Assert) -> bool:
    """Whether the error or the branch names something of CUDA's, as "needs NCCL" and "CUDAExecutionProvider" do."""
    for text in module.tree.descendants(holder, cst.SimpleString, cst.FormattedStringText):
        spelt = text_of(text)
        named = {word for word, machines in backend_words(spelt, True).items() if "nvidia" in machines}
        is_about_more = "kernel" in spelt.lower() or (spelt.isalpha() and spelt.lower() != "cuda")
        if named - {"cuda"} or (named and is_about_more):
            return True
    return False


def _is_triton(module: Module, node: cst.BaseExpression) -> bool:
    is_launch = type(node) is cst.Call and type(node.func) is cst.Subscript
    return is_launch or "triton" in (qualified(module, node) or "")


def _differ_by_a_move(module: Module, on_cuda: cst.CSTNode, elsewhere: cst.CSTNode) -> bool:
    """As in `mask.cuda() if x.is_cuda else mask`, which leaves the mask behind on other accelerators."""
    moves = [each for each in module.tree.descendants(on_cuda, cst.Attribute) if each.attr.value in ("cpu", "cuda")]
    skipped = {flow.call_of(module, each) or each: each.value for each in moves}
    return bool(moves) and shape(on_cuda, skipped) == shape(elsewhere)


def _keeps_portable_work(module: Module, holder: cst.If, truth: bool) -> bool:
    other = holder.orelse if truth else holder.body
    if truth and type(other) is cst.Else and _differ_by_a_move(module, holder.body, other.body):
        return type(module.tree.parent(holder)) is not cst.If
    # An `else` that only fills in a stand-in value is no branch for other backends.
    has_branch = other is not None and (type(other) is cst.If or bool(module.tree.descendants(other, cst.Call)))
    if has_branch or type(module.tree.parent(holder)) is cst.If:
        return False
    region = region_of(module, holder, truth)
    has_work = False
    for call in (call for root in region for call in module.tree.descendants(root, cst.Call)):
        use = api_use(module, call.func)
        if use and is_done_for_others(module, holder, use.name):
            return False
        is_generic = callee(module, call).startswith(_GENERIC_RUNTIME)  # as an earlier pass may have respelt it
        if not use and not is_generic and last_name(call) not in _HARMLESS_CALLS | _DEVICE_WORK:
            return False
        has_work = has_work or (is_generic and last_name(call) == "synchronize")
        has_work = has_work or (bool(receiver(call)) and last_name(call) in _DEVICE_WORK)
    sites = sites_in(module, region)
    uses = (api_use(module, site.node) for site in sites)
    roles = {use.entry.role if use else "work" for use in uses if not (use and is_seeded_anyway(module, use))}
    return (has_work or bool(roles - {"query"})) and all(site.tie in PORTABLE for site in sites)
