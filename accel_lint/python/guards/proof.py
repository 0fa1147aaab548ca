"""What a guard proves: on which machines the code behind it can run, and how that came about."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

from accel_lint.facts.tables import table
from accel_lint.python.syntax.nodes import words

NVIDIA = frozenset({"nvidia"})
CUDA = frozenset({"nvidia", "rocm"})
CPU = frozenset({"cpu"})
ACCELERATORS = CUDA | {"xpu", "npu", "hpu", "mps", "other"}
MACHINES = ACCELERATORS | CPU
NEGATING = frozenset({"no", "not", "non", "disable", "disabled", "skip", "without", "unsupported"})


@dataclass(frozen=True, slots=True)
class Proof:
    machines: frozenset[str] = MACHINES
    chosen: bool = False
    """A backend was asked for by name, as in `device.type == "cuda"`."""
    probed: bool = False
    """CUDA was merely found to be there, as by `torch.cuda.is_available()`."""
    fallback: bool = False
    """Another vendor, or a generic probe, was tried first."""
    present: frozenset[str] = frozenset()
    """Packages, programs and attributes that exist."""
    demanded: bool = False
    """CUDA is chosen only in that a bare availability test raises or skips without it."""

    def __and__(self, other: "Proof") -> "Proof":
        if other is NOTHING or self is NOTHING:
            return other if self is NOTHING else self
        machines, probed = self.machines & other.machines, self.probed or other.probed
        present = self.present | other.present
        demanded = machines == CUDA and (self.demanded or other.demanded)
        if machines == CUDA and not (self._names_cuda or other._names_cuda) and (probed or demanded):
            # A bare test stays one, whichever other vendors were asked for beside it or before it.
            is_for_old_torch = VERSION_CHECKED in present and (self.fallback or other.fallback)
            return Proof(CUDA, demanded, not demanded, is_for_old_torch, present, demanded)
        return Proof(machines, self.chosen or other.chosen, probed, self.fallback or other.fallback, present)

    def __or__(self, other: "Proof") -> "Proof":
        if not self.machines or not other.machines:
            return self if self.machines else other
        # `is_available() or is_npu()` names its backends as plainly as `is_cuda() or is_npu()`.
        named = (self.chosen or self.probed) and (other.chosen or other.probed)
        return Proof(
            self.machines | other.machines,
            named and (self.chosen or other.chosen),
            named and (self.probed or other.probed),
            (self.fallback or other.fallback) and self.is_deliberate and other.is_deliberate,
            self.present & other.present,
            self.demanded and other.demanded,
        )

    @property
    def is_deliberate(self) -> bool:
        return self.chosen or self.fallback

    @property
    def _names_cuda(self) -> bool:
        is_listed_by_probe = self.probed and not self.within(CUDA)
        return self.chosen and not (self.demanded or is_listed_by_probe)

    def within(self, machines: frozenset[str]) -> bool:
        return self.machines <= machines

    def enforced(self) -> "Proof":
        """After a raise or skip: no other backend was served instead."""
        if self == NOTHING:
            return self
        demanded = self.demanded or (self.probed and not self.chosen and self.machines == CUDA)
        return replace(self, chosen=self.within(CUDA) or self.chosen, probed=False, fallback=False, demanded=demanded)


NOTHING = Proof()
NEVER = Proof(frozenset())


class Outcomes(NamedTuple):
    """What a condition proves either way."""

    if_true: Proof = NOTHING
    if_false: Proof = NOTHING

    def negated(self) -> "Outcomes":
        return Outcomes(self.if_false, self.if_true)

    def when(self, truth: bool) -> Proof:
        return self.if_true if truth else self.if_false


UNKNOWN = Outcomes()
PROBE = Outcomes(Proof(CUDA, probed=True), Proof(MACHINES - CUDA))
ANY_ACCELERATOR = Outcomes(Proof(ACCELERATORS), Proof(CPU, fallback=True))


VERSION_CHECKED = "a version check"
# What is written for releases that lack the generic API is a last resort.
NEW_ENOUGH = Outcomes(
    Proof(present=frozenset({VERSION_CHECKED})), Proof(fallback=True, present=frozenset({VERSION_CHECKED}))
)


def either(proofs: Iterable[Proof]) -> Proof:
    return reduce(Proof.__or__, proofs, NEVER)


def choice(machines: frozenset[str]) -> Outcomes:
    """A test for named backends."""
    if machines == CPU:
        return Outcomes(Proof(CPU, chosen=True), Proof(ACCELERATORS))
    # "other" stands for many vendors, so a test for one of them rules out nothing.
    rest = MACHINES - (machines - {"other"})
    return Outcomes(Proof(machines, chosen=True), Proof(rest, fallback="nvidia" not in machines))


def data_on(machines: frozenset[str]) -> Outcomes:
    """A test of where some data is. That it is not on CUDA does not mean that the machine has no such GPU."""
    found = choice(machines)
    return Outcomes(found.if_true) if "nvidia" in machines else found


def having(*things: str) -> Outcomes:
    return Outcomes(Proof(present=frozenset(things)))


def machines_called(name: str) -> frozenset[str]:
    """The machines of a backend, as the tables and settings name it."""
    return {"cuda": CUDA, "accelerator": ACCELERATORS}.get(name) or frozenset({name})


@cache
def device_types() -> dict[str, frozenset[str]]:
    return {kind: frozenset(machines) for kind, machines in table("vocabulary")["device-types"].items()}


@cache
def _machines_by_word() -> dict[str, frozenset[str]]:
    listed = table("vocabulary")["backend-words"].items()
    return device_types() | {word: machines_called(backend) for backend, each in listed for word in each}


@lru_cache(maxsize=20_000)
def backend_words(name: str) -> dict[str, frozenset[str]]:
    """The words in a name that speak of a backend, with their machines. `cuda_graph` counts as `cudagraph`."""
    known, parts = _machines_by_word(), words(name)
    joined = [first + second for first, second in pairwise(parts) if first + second in known]
    return {word: known[word] for word in (*joined, *parts) if word in known}


def machines_named_in(name: str) -> frozenset[str]:
    return frozenset().union(*backend_words(name).values())


def is_negated(name: str) -> bool:
    """As `no_cuda` or `cuda_disabled`, but not `mps_non_layer_weights`, which negates something else."""
    parts = words(name)
    first_backend = next((index for index, word in enumerate(parts) if word in _machines_by_word()), len(parts))
    return not NEGATING.isdisjoint(parts[:first_backend]) or parts[-1:] in (("disabled",), ("unsupported",))
