"""Whether a ROCm machine gets to a line of a build script or a kernel.

Such code picks its vendor through environment variables and compile-time parameters, which no analysis can follow.
So a condition counts as a choice of vendor if it is proved to be one, and also if it speaks of one.
"""

import libcst as cst

from accel_lint.facts.conventions import says, words
from accel_lint.python.guards.branches import chain_of, exits_before, tests_around
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.semantic import flow
from accel_lint.python.syntax.module import Module

ROCM_WORDS = frozenset({"hip", "rocm", "amd", "hipcc"})
NVIDIA_WORDS = frozenset({"nvcc", "nvidia", "ptx"})


def speaks_of(module: Module, test: cst.CSTNode, vocabulary: frozenset[str]) -> bool:
    return any(not vocabulary.isdisjoint(words(name)) for name in flow.public_names(module, test))


def _is_chosen(module: Module, node: cst.CSTNode, switches: frozenset[str]) -> bool:
    for holder, _ in tests_around(module, node):
        tests = [link.test for link in chain_of(holder)] if type(holder) is cst.If else [holder.test]
        if any(speaks_of(module, test, ROCM_WORDS | NVIDIA_WORDS | switches) for test in tests):
            return True
        if says("nvidia-toolkit", *flow.public_names(module, holder.test)):
            return True
    # What follows a check of the toolkit's version is the general case, not NVIDIA's.
    return any(speaks_of(module, earlier.test, ROCM_WORDS | switches) for earlier in exits_before(module, node))


def rocm_gets_to(module: Module, node: cst.CSTNode, switches: frozenset[str] = frozenset()) -> bool:
    """`switches` are further words that make a condition a choice of vendor."""
    machines = local_reach(module, node).machines
    if "rocm" not in machines or "nvidia" not in machines:
        return "rocm" in machines
    return not _is_chosen(module, node, switches)
