"""Facts about who gets to a piece of code. There is no policy here.

For each machine a `Reach` holds None if it cannot get there, and else the facts that are true on all its ways there.
`&` unites facts and `|` intersects them, machine by machine, which makes a distributive lattice. A `Condition` is a
pair of these, for its two outcomes, and `not` swaps them. So equivalent guards give equal answers.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, lru_cache, reduce
from operator import and_, or_
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.facts.machines import ACCELERATORS, CPU, CUDA, MACHINES

_ORDER = tuple(sorted(MACHINES))


class Evidence(Enum):
    TESTED = "a test that only some backends pass let it in"
    NAMED = "that test asked for its backend by name, and not only whether CUDA is there"
    DEMANDED = "those who failed that test were refused"
    OWN = "this is a backend's own file, class or method"
    NVIDIA_ASSUMED = "that backend is CUDA, so ROCm may get here too, although no test says so"
    AFTER_ROCM = "it failed a test for ROCm"
    AFTER_VENDOR = "it failed a test for some other vendor"
    AFTER_GENERIC = "the generic API was tried, and is missing or found nothing"
    VERSION_CHECKED = "a version was compared"

    __hash__ = object.__hash__  # `Enum` has its own in Python, and these are always in sets


Facts = frozenset[Evidence | str]
"""A string is a package, program or attribute that exists."""
LAST_RESORT: Facts = frozenset({Evidence.AFTER_ROCM, Evidence.AFTER_VENDOR, Evidence.AFTER_GENERIC})


class Fate(Enum):
    SERVED = "by another branch"
    SKIPPED = "with nothing done in its place"
    REFUSED = "by an error, an exit or a skipped test"


class Turn(NamedTuple):
    """A test that turns machines away."""

    machines: frozenset[str]
    fate: Fate
    path: str
    test: Span


@dataclass(frozen=True)
class Reach:
    facts: tuple[Facts | None, ...]
    turns: frozenset[Turn] = field(default=frozenset(), compare=False)

    def __and__(self, other: "Reach") -> "Reach":
        if self is ANYWHERE or other is ANYWHERE:
            return other if self is ANYWHERE else self
        pairs = zip(self.facts, other.facts, strict=True)
        return _shared(tuple(None if a is None or b is None else a | b for a, b in pairs), self.turns | other.turns)

    def __or__(self, other: "Reach") -> "Reach":
        if self is ANYWHERE or other is ANYWHERE:
            return ANYWHERE
        pairs = zip(self.facts, other.facts, strict=True)
        facts = tuple(b if a is None else a if b is None else a & b for a, b in pairs)
        here = self.machines | other.machines
        turns = (each._replace(machines=each.machines - here) for each in self.turns | other.turns)
        return _shared(facts, frozenset(each for each in turns if each.machines))

    @cached_property
    def by_machine(self) -> dict[str, Facts]:
        return {machine: facts for machine, facts in zip(_ORDER, self.facts, strict=True) if facts is not None}

    @cached_property
    def machines(self) -> frozenset[str]:
        """Those that may get here."""
        return frozenset(self.by_machine)

    @cached_property
    def known(self) -> Facts:
        """What is true for all of them."""
        return reduce(and_, self.by_machine.values()) if self.machines else frozenset()

    def within(self, machines: frozenset[str]) -> bool:
        return self.machines <= machines

    def fates(self, machine: str) -> set[Fate]:
        """What became of a machine at the tests that turned it away."""
        return {each.fate for each in self.turns if machine in each.machines}

    @property
    def is_named(self) -> bool:
        """As under `device.type == "cuda"`, or `is_available() or is_npu()`, which lists its backends as plainly."""
        return Evidence.TESTED in self.known and any(Evidence.NAMED in each for each in self.by_machine.values())

    @property
    def is_probed(self) -> bool:
        """As under `torch.cuda.is_available()`."""
        return Evidence.TESTED in self.known and not self.is_named

    @property
    def is_demanded(self) -> bool:
        """As after `assert torch.cuda.is_available()`."""
        return self.is_probed and Evidence.DEMANDED in self.known

    @property
    def is_last_resort(self) -> bool:
        return not LAST_RESORT.isdisjoint(self.known)

    def without(self, dropped: Facts) -> "Reach":
        return _shared(tuple(facts and facts - dropped for facts in self.facts), self.turns)

    def enforced(self) -> "Reach":
        """Where the rest were refused, no other backend was served instead."""
        demand = on(MACHINES, Evidence.DEMANDED) if Evidence.TESTED in self.known else ANYWHERE
        return self.without(LAST_RESORT) & demand

    def turning(self, fate: Fate, path: str, test: Span) -> "Reach":
        return Reach(self.facts, frozenset({Turn(MACHINES - self.machines, fate, path, test)}))


ANYWHERE = Reach((frozenset(),) * len(_ORDER))
NOWHERE = Reach((None,) * len(_ORDER))


def _shared(facts: tuple[Facts | None, ...], turns: frozenset[Turn]) -> Reach:
    return ANYWHERE if facts == ANYWHERE.facts else Reach(facts, turns)


@lru_cache(maxsize=4096)
def on(machines: frozenset[str], *facts: Evidence | str) -> Reach:
    return _shared(tuple(frozenset(facts) if each in machines else None for each in _ORDER), frozenset())


def named(machines: frozenset[str], *facts: Evidence | str) -> Reach:
    return on(machines, Evidence.TESTED, Evidence.NAMED, *facts)


def all_of(reaches: Iterable[Reach]) -> Reach:
    return reduce(and_, reaches, ANYWHERE)


def any_of(reaches: Iterable[Reach]) -> Reach:
    return reduce(or_, reaches, NOWHERE)


class Condition(NamedTuple):
    """Who may find a test true, and who false. For a machine that is in both, it depends."""

    if_true: Reach = ANYWHERE
    if_false: Reach = ANYWHERE

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(self.if_true & other.if_true, self.if_false | other.if_false)

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(self.if_true | other.if_true, self.if_false & other.if_false)

    def __invert__(self) -> "Condition":
        return Condition(self.if_false, self.if_true)

    def when(self, truth: bool) -> Reach:
        return self.if_true if truth else self.if_false


UNKNOWN = Condition()
TRUE = Condition(ANYWHERE, NOWHERE)
FALSE = Condition(NOWHERE, ANYWHERE)
PROBE = Condition(on(CUDA, Evidence.TESTED), on(MACHINES - CUDA))
ANY_ACCELERATOR = Condition(on(ACCELERATORS), on(CPU, Evidence.AFTER_GENERIC))
NEW_ENOUGH = Condition(
    on(MACHINES, Evidence.VERSION_CHECKED), on(MACHINES, Evidence.VERSION_CHECKED, Evidence.AFTER_GENERIC)
)


def failed_test_for(machines: frozenset[str]) -> Reach:
    tried = Evidence.AFTER_ROCM if machines == {"rocm"} else Evidence.AFTER_VENDOR
    return ANYWHERE if "nvidia" in machines or machines == CPU else on(MACHINES, tried)


def choice(machines: frozenset[str]) -> Condition:
    """A test for named backends. "other" stands for many vendors, so a test for one of them rules out nothing."""
    return Condition(named(machines), on(MACHINES - (machines - {"other"})) & failed_test_for(machines))


def data_on(machines: frozenset[str]) -> Condition:
    """A test of where some data is. That it is not on CUDA does not mean that the machine has no such GPU."""
    return Condition(named(machines)) if "nvidia" in machines else choice(machines)


def having(*things: str) -> Condition:
    return Condition(on(MACHINES, *things))
