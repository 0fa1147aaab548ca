"""The kinds of machine that code can find itself on. "other" stands for every vendor that is no target."""

from collections.abc import Iterable
from functools import cache

from accel_lint.facts.tables import table

NVIDIA = frozenset({"nvidia"})
CUDA = frozenset({"nvidia", "rocm"})
CPU = frozenset({"cpu"})
ACCELERATORS = CUDA | {"xpu", "npu", "hpu", "mps", "other"}
MACHINES = ACCELERATORS | CPU


def machines_called(name: str) -> frozenset[str]:
    """The machines of a backend, as the tables and settings name it."""
    return {"cuda": CUDA, "accelerator": ACCELERATORS}.get(name) or frozenset({name})


@cache
def device_types() -> dict[str, frozenset[str]]:
    return {kind: frozenset(machines) for kind, machines in table("vocabulary")["device-types"].items()}


def machines_with(kinds: Iterable[str]) -> frozenset[str]:
    """Those that have one of these device types, among which "cpu" may be."""
    return frozenset().union(*(device_types().get(each, CPU) for each in kinds))
