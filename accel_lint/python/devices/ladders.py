"""Chains of branches over device types: CUDA-or-CPU picks, and ladders that repeat themselves for each vendor."""

from collections.abc import Collection, Iterator
from itertools import dropwhile
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CPU, CUDA, MACHINES, device_types
from accel_lint.facts.tables import table
from accel_lint.python.devices.cuda_api import ApiUse, api_use
from accel_lint.python.devices.naming.literals import (
    DeviceLiteral,
    device_literal,
    holds_device,
    literal_in,
    through_torch_device,
)
from accel_lint.python.guards.branches import exit_of, neighbour
from accel_lint.python.guards.conditions import condition
from accel_lint.python.guards.reachability import Evidence
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import CUDA_WORD, OTHER_VENDOR_WORDS
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    STRINGS,
    dotted,
    integer,
    is_not,
    last_name,
    operands,
    small_statements,
    string,
    string_start,
    text_of,
)

Branching = cst.If | cst.IfExp
_COLLECTIVES = {"nccl", "xccl", "ccl", "hccl", "cncl", "mccl", "gloo"}
_KIND_OF_BACKEND = {"xccl": "xpu", "hccl": "npu"}

CPU_STRING = r"""cpu["':](?!(?<==.cpu.)[,)])"""
OTHER_VENDORS = (
    *OTHER_VENDOR_WORDS,
    *(rf"""{end}["':(]""" for end in ("ccl", "cncl", "mlu", "musa", "sdaa", "mtia", "supa", "xla", "neuron")),
)


class Arm(NamedTuple):
    head: Branching | None
    """None for the final `else`, or what stands in for it."""
    body: list[cst.CSTNode]
    """Its small statements, or its one expression."""
    machines: frozenset[str]
    """What its test selects; empty if that is no backend."""


class Picked(NamedTuple):
    arm: Arm
    value: cst.BaseExpression
    literal: DeviceLiteral | None


def _lines(module: Module, block: cst.CSTNode) -> list[cst.CSTNode]:
    return [small for statement in module.tree.body(block) for small in small_statements(statement)]


def _selected(module: Module, head: Branching) -> frozenset[str]:
    reached = condition(module, head.test).if_true
    return reached.machines if Evidence.TESTED in reached.known and reached.machines != MACHINES else frozenset()


def _goes_on(module: Module, statement: cst.CSTNode | None, following: cst.CSTNode | None) -> bool:
    """Whether an `if` with no `else`, and the `if` after it, are arms of one chain."""
    if type(statement) is not cst.If or statement.orelse or type(following) is not cst.If:
        return False
    first, second = _selected(module, statement), _selected(module, following)
    return bool(first and second) and (first.isdisjoint(second) or first == {"other"})


def _successor(module: Module, head: Branching) -> Branching | None:
    if isinstance(head.orelse, cst.If | cst.IfExp):
        return head.orelse
    following = neighbour(module, head, 1) if type(head) is cst.If and not head.orelse else None
    return following if type(following) is cst.If and _goes_on(module, head, following) else None


def may_pick_cpu(module: Module, head: Branching) -> bool:
    """True for at least one head of such a chain. It spares most `if` statements the work of judging their tests."""
    if not module.offsets_in(scopes.function_of(module, head) or module.tree.root, CPU_STRING):
        return False
    offsets = module.offsets_in(head, CPU_STRING, CUDA_WORD)
    strings = module.tree.overlapping(module.span(head), offsets, (cst.SimpleString, cst.FormattedString))
    literals = filter(None, (device_literal(module, each) for each in strings))
    values = (through_torch_device(module, each.whole) or each.whole for each in literals)
    results = (
        each
        for each in values
        if isinstance(module.tree.parent(each), cst.IfExp | cst.Assign | cst.AnnAssign | cst.Return)
    )
    return any(module.tree.contains(head, each) for each in results)


def may_be_ladder(module: Module, head: Branching) -> bool:
    return not module.is_lazy or bool(
        module.offsets_in(head, *OTHER_VENDORS)
        or (
            type(head) is cst.If
            and exit_of(module, head.body)
            and module.offsets_in(module.tree.parent(head) or head, *OTHER_VENDORS)
        )
    )


def first_of_chain(module: Module, head: Branching) -> Branching:
    while True:
        parent = module.tree.parent(head)
        earlier = neighbour(module, head, -1) if type(head) is cst.If and _selected(module, head) else None
        if isinstance(parent, cst.If | cst.IfExp) and parent.orelse is head:
            head = parent
        elif type(earlier) is cst.If and _goes_on(module, earlier, head):
            head = earlier
        else:
            return head


@memoized([])
def arms_of(module: Module, first: Branching) -> list[Arm]:
    arms: list[Arm] = []
    head: Branching | None = first
    while head:
        body = _lines(module, head.body) if type(head) is cst.If else [head.body]
        arms.append(Arm(head, list(body), _selected(module, head)))
        last, head = head, _successor(module, head)
    if type(last.orelse) is cst.Else:
        arms.append(Arm(None, _lines(module, last.orelse.body), frozenset()))
    elif type(last) is cst.IfExp:
        arms.append(Arm(None, [last.orelse], frozenset()))
    elif exit_of(module, last.body) == "returns":
        following = neighbour(module, module.tree.statement(last), 1)
        arms += [Arm(None, list(small_statements(following)), frozenset())] if following else []
    return arms


def _results(module: Module, arm: Arm) -> dict[str, cst.BaseExpression]:
    """What an arm assigns, by target; "return" for what it returns or evaluates to."""
    found = {}
    for node in arm.body:
        if isinstance(node, cst.BaseExpression):
            found["return"] = node
        elif type(node) is cst.If and len(arm.body) == 1 and (branch := _usual_branch(module, node)):
            inner = small_statements(module.tree.body(branch)[-1])
            found.update(_results(module, Arm(None, list(inner), arm.machines)))
        elif type(node) is cst.Return and node.value:
            found["return"] = node.value
        elif isinstance(node, cst.Assign | cst.AnnAssign) and node.value:
            found[dotted(node.targets[0].target if isinstance(node, cst.Assign) else node.target) or ""] = node.value
    return found


def _usual_branch(module: Module, inner: cst.If) -> cst.CSTNode | None:
    """Which of a backend's devices is picked is a detail, and so is whether torch was built for it."""
    if type(inner.orelse) is cst.Else:
        return inner.orelse.body
    is_detail = not inner.orelse and last_name(inner.test) == "is_built" and len(_lines(module, inner.body)) == 1
    return inner.body if is_detail else None


@memoized([])
def picks(module: Module, first: Branching) -> list[Picked]:
    """The devices among which a chain chooses, if it chooses CUDA or a vendor's device by a test for it."""
    if _is_part_of_a_word(module, first):
        return []
    arms = arms_of(module, first)
    for target in dict.fromkeys(target for arm in arms for target in _results(module, arm) if target):
        found = [
            Picked(arm, value, literal_in(module, value))
            for arm in arms
            if (value := _results(module, arm).get(target))
        ]
        if arms[-1].head and type(first) is cst.If and (initial := _initial_value(module, first, target)):
            found.append(Picked(Arm(None, [], frozenset()), initial, literal_in(module, initial)))
        if len(found) > 1 and any(_is_tested_for(module, each, arms, kinds_picked(found)) for each in found):
            return found
    return []


def _is_part_of_a_word(module: Module, first: Branching) -> bool:
    """As in `f"{'cuda' if on_gpu else 'cpu'}_time_total"`."""
    field = module.tree.parent(first)
    text = module.tree.parent(field) if type(field) is cst.FormattedStringExpression else None
    if type(text) is not cst.FormattedString:
        return False
    return text.parts[0] is not field or not all(text_of(each).startswith(":") for each in text.parts[1:2])


def _initial_value(module: Module, first: cst.If, target: str) -> cst.BaseExpression | None:
    """As in `device = "cpu"` before `if torch.cuda.is_available(): device = "cuda"`."""
    earlier = [
        each
        for each in scopes.visible(module, target, first)
        if module.span(each.target) < module.span(first)
        and scopes.function_of(module, each.target) is scopes.function_of(module, first)
    ]
    if earlier and scopes.dominates(module, earlier[-1], first):
        return earlier[-1].value
    previous = neighbour(module, first, -1)
    return _results(module, Arm(None, list(small_statements(previous)), frozenset())).get(target) if previous else None


def _is_tested_for(module: Module, picked: Picked, arms: list[Arm], beside: Collection[str] = ()) -> bool:
    """A number is a device only `beside` the CPU's name."""
    machines = picked.arm.machines
    if not picked.arm.head and len(arms) == 2 and arms[0].head:  # "cpu" if not available else "cuda"
        machines = condition(module, arms[0].head.test).if_false.machines
    if picked.literal:
        return bool(machines) and machines <= device_types().get(picked.literal.kind, frozenset())
    is_probed = any(arm.head and any(side.is_probed for side in condition(module, arm.head.test)) for arm in arms)
    is_device = ("cpu" in beside and looks_like_index(module, picked.value)) or holds_device(module, picked.value)
    return machines == CUDA and is_probed and is_device


def looks_like_index(module: Module, value: cst.BaseExpression) -> bool:
    return integer(value) is not None or says("index", flow.public_name(module, value))


def kinds_picked(found: list[Picked]) -> set[str]:
    return {each.literal.kind for each in found if each.literal}


def is_cuda_or_cpu(module: Module, first: Branching) -> bool:
    found = picks(module, first)
    if "cpu" not in kinds_picked(found) or not kinds_picked(found) <= {"cuda", "cpu"}:
        return False
    arms = arms_of(module, first)
    is_probed = any(side.is_probed for arm in arms if arm.head for side in condition(module, arm.head.test))
    if not is_probed and all(_is_asked_for(each.arm) for each in found if each.literal and each.literal.kind == "cpu"):
        return False
    has_others = any(arm.machines and arm.machines.isdisjoint(CUDA | CPU) for arm in arms)
    said = {name for each in found if each.arm.head for name in flow.public_names(module, each.arm.head.test)}
    if not is_probed and not said.isdisjoint(table("libraries")["nvidia-providers"]):
        return False
    return not has_others and not any("accelerator" in name and name != "get_accelerator" for name in said)


def _is_asked_for(arm: Arm) -> bool:
    """As under `backend == "gloo"`, where the arm is one of the choices and no fallback."""
    test = arm.head.test if arm.head else None
    target = test.comparisons[0] if type(test) is cst.Comparison else None
    return target is not None and type(target.operator) is cst.Equal and string(target.comparator) is not None


def _is_for_the_rest(module: Module, arm: Arm) -> bool:
    """As `if not is_xpu():`, which is a last `else` written first."""
    return arm.head is not None and is_not(arm.head.test) and condition(module, arm.head.test).if_false.is_named


@memoized({})
def repeated_calls(module: Module, first: Branching) -> dict[str, list[tuple[Arm, ApiUse]]]:
    """The functions that two or more arms each call on their own vendor's module."""
    arms = arms_of(module, first)
    found: dict[str, list[tuple[Arm, ApiUse]]] = {}
    for arm in arms if any(each.machines or _is_for_the_rest(module, each) for each in arms) else ():
        # A call under a further condition is not what the arm as a whole does.
        plain = (node for node in arm.body if not isinstance(node, cst.If | cst.Try | cst.FunctionDef | cst.ClassDef))
        for call in (call for node in plain for call in module.tree.descendants(node, cst.Call)):
            use = api_use(module, call.func)
            is_open = not arm.head or _is_for_the_rest(module, arm)
            if use and use.entry.role != "probe" and (is_open or arm.machines & device_types()[use.vendor]):
                found.setdefault(use.name, []).append((arm, use))
    return {name: uses for name, uses in found.items() if len({use.vendor for _, use in uses}) > 1}


def is_device_ladder(module: Module, first: Branching) -> bool:
    found = [each for each in picks(module, first) if each.literal and each.literal.kind != "cpu"]
    return len(kinds_picked(found)) > 1 or bool(repeated_calls(module, first)) or _only_places(module, first)


def _only_places(module: Module, first: Branching) -> bool:
    """Whether each vendor's arm just moves data to its own device, or just names its collective backend."""
    arms = arms_of(module, first)
    named = {string(value) for arm in arms for value in _results(module, arm).values()}
    if type(first) is cst.IfExp and named <= _COLLECTIVES and len(named - {"gloo"}) > 1:
        return True
    arms = [arm for arm in arms if arm.machines]
    calls = [[call for node in arm.body for call in module.tree.descendants(node, cst.Call)] for arm in arms]
    names = [set(map(last_name, each)) for each in calls]
    moves = all(
        each & {"to", *device_types()} and each <= {"to", "device", "set_device", *device_types()} for each in names
    )
    said = {
        text_of(each).partition(":")[0]
        for made in calls
        for call in made
        for each in module.tree.descendants(call, cst.Name, cst.SimpleString, cst.FormattedStringText)
    }
    return moves and len({arm.machines for arm in arms}) > 1 and bool(said & device_types().keys() - {"cuda"})


def is_detection_helper(module: Module, first: Branching) -> bool:
    """Whether a chain is where a package finds out the name of its backend, which the rest of it then asks."""
    function = scopes.function_of(module, first)
    if (
        type(function) is not cst.FunctionDef
        or not says("backend-detector", function.name.value)
        or not module.is_in_package
    ):
        return False
    names = [string(each.value) for each in picks(module, first)]
    return bool(names) and all(name and name.isalpha() for name in names) and not repeated_calls(module, first)


def chain_around(module: Module, node: cst.CSTNode) -> Branching | None:
    """The chain of which `node` is directly in an arm."""
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.If | cst.IfExp) and child is not parent.test:
            return first_of_chain(module, parent)
        if isinstance(parent, cst.FunctionDef | cst.Lambda | cst.ClassDef):
            break
    earlier = neighbour(module, module.tree.statement(node), -1) if module.tree.enclosing(node, cst.Return) else None
    return first_of_chain(module, earlier) if type(earlier) is cst.If else None


def is_part_of_chain(module: Module, node: cst.BaseExpression) -> bool:
    """Whether a device literal or vendor call is reported as its chain, and so not by itself."""
    first = chain_around(module, node)
    if first is None or not (is_cuda_or_cpu(module, first) or is_device_ladder(module, first)):
        return False
    if module.settings.port:  # which ports what is behind a test by itself, but for a device that a test for it picks
        picked = (each for each in picks(module, first) if each.literal and each.literal.node is node)
        return any(_is_tested_for(module, each, arms_of(module, first)) for each in picked)
    if _only_places(module, first) and not api_use(module, node):
        return True
    if any(each.literal and each.literal.node is node for each in picks(module, first)):
        return True
    return any(use.node is node for uses in repeated_calls(module, first).values() for _, use in uses)


def later_branches(module: Module, head: Branching) -> Iterator[tuple[str, Branching]]:
    """The other vendors' device types that a later arm tests for, or that a later statement asks for and picks."""
    tested = (arm for arm in arms_of(module, first_of_chain(module, head)) if arm.head)
    for arm in [*dropwhile(lambda arm: arm.head is not head, tested)][1:]:
        yield from ((kind, arm.head) for kind in _other_kinds(arm.machines) if arm.head)
    function = scopes.function_of(module, head)
    is_probe = any(side.is_probed for side in condition(module, head.test))
    near = (module.select(kind, *OTHER_VENDORS, scope=function) for kind in (cst.If, cst.IfExp) if is_probe)
    for later in (each for found in near for each in found if isinstance(each, Branching)):
        if module.span(later).start >= module.span(head).end and scopes.function_of(module, later) is function:
            texts = (string_start(each) or "" for each in module.tree.descendants(later.body, *STRINGS))
            picked = {_KIND_OF_BACKEND.get(each, each.partition(":")[0]) for each in texts}
            asks_machine = any("available" in each for each in flow.public_names(module, later.test))
            yield from (
                (each, later) for each in _other_kinds(_selected(module, later)) if each in picked and asks_machine
            )


def _other_kinds(machines: frozenset[str]) -> list[str]:
    named = machines - {"other"} - CPU if machines.isdisjoint(CUDA) else frozenset()
    return sorted(kind for kind, its in device_types().items() if its <= named)


def reported_at(module: Module, first: Branching) -> Branching:
    """The first arm that tests for a backend. An `else` that holds nothing but the chain is an `elif` spelt out."""
    block = module.tree.parent(first)
    clause = (
        module.tree.parent(block)
        if type(block) is cst.IndentedBlock and len(module.tree.statement_spans(block)) == 1
        else None
    )
    if type(clause) is cst.Else and type(outer := module.tree.parent(clause)) is cst.If:
        if any(Evidence.TESTED in side.known for side in condition(module, outer.test)):
            return reported_at(module, first_of_chain(module, outer))
    heads = (arm.head for arm in arms_of(module, first) if arm.head)
    return next(
        (head for head in heads if any(side.machines != MACHINES for side in condition(module, head.test))), first
    )


def repeated_in_cases(module: Module, statement: cst.Match) -> str | None:
    """The function that two or more cases of a `match` each call on their own vendor's module."""
    vendors: dict[str, set[str]] = {}
    for case in statement.cases:
        kind = string(case.pattern.value) if type(case.pattern) is cst.MatchValue else None
        for call in module.tree.descendants(case.body, cst.Call):
            if (use := api_use(module, call.func)) and use.vendor == kind and use.entry.role != "probe":
                vendors.setdefault(use.name, set()).add(use.vendor)
    return next((name for name, found in vendors.items() if len(found) > 1), None)


def repeated_in_alternatives(module: Module, chain: cst.BooleanOperation) -> ApiUse | None:
    """The call, CUDA's if it has one, that `is_xpu() and torch.xpu.f() or torch.cuda.f()` makes for each vendor."""
    parent = module.tree.parent(chain)
    if type(chain.operator) is not cst.Or or (type(parent) is cst.BooleanOperation and type(parent.operator) is cst.Or):
        return None
    found: dict[str, dict[str, ApiUse]] = {}
    for call in (call for each in operands(chain, cst.Or) for call in module.tree.descendants(each, cst.Call)):
        if (use := api_use(module, call.func)) and use.entry.role != "probe" and use.entry.portable:
            found.setdefault(use.name, {})[use.vendor] = use
    return next((uses.get("cuda") or next(iter(uses.values())) for uses in found.values() if len(uses) > 1), None)
