"""The kinds of machine that code can find itself on. "other" stands for every vendor that is no target."""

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
