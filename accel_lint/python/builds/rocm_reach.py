"""Whether a ROCm machine gets to a line of a build script or a kernel.

Such code picks its vendor through environment variables and compile-time parameters, which no analysis can follow.
So a condition counts as a choice of vendor if it is proved to be one, and also if it speaks of one.
"""

import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.python.guards import guards
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import words

ROCM_WORDS = frozenset({"hip", "rocm", "amd", "hipcc"})
_NVIDIA_WORDS = frozenset({"nvcc", "nvidia", "ptx"})
_NVIDIA_NAMES = re.compile(
    r"CUDA_HOME|cuda_(?:version|major)|bare_metal|(?i:build_target|build_cuda|(?<![a-z])sm_?\d\d)"
)


def speaks_of(module: Module, test: cst.CSTNode, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(module.tree.code(test)))


def chain_of(statement: cst.If) -> Iterator[cst.If]:
    """An `if` and its `elif`s."""
    link: cst.CSTNode | None = statement
    while type(link) is cst.If:
        yield link
        link = link.orelse


def exits_before(module: Module, block: cst.CSTNode, statement: cst.CSTNode) -> Iterator[cst.If]:
    """The earlier `if`s of a block whose first branch leaves it."""
    for index, span in enumerate(module.tree.statement_spans(block)[: module.tree.index_of(block, statement)]):
        if module.source.text.startswith("if", span.start):
            earlier = module.tree.statement_at(block, index)
            if type(earlier) is cst.If and guards.exit_of(module, earlier.body):
                yield earlier


def _is_chosen(module: Module, node: cst.CSTNode, switches: frozenset[str]) -> bool:
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.If | cst.IfExp) and child is not parent.test:
            tests = [link.test for link in chain_of(parent)] if type(parent) is cst.If else [parent.test]
            if any(speaks_of(module, test, ROCM_WORDS | _NVIDIA_WORDS | switches) for test in tests):
                return True
            if _NVIDIA_NAMES.search(module.tree.code(parent.test)):
                return True
        elif type(parent) in (cst.IndentedBlock, cst.Module):
            # What follows a check of the toolkit's version is the general case, not NVIDIA's.
            exits = exits_before(module, parent, child)
            if any(speaks_of(module, earlier.test, ROCM_WORDS | switches) for earlier in exits):
                return True
    return False


def rocm_gets_to(module: Module, node: cst.CSTNode, switches: frozenset[str] = frozenset()) -> bool:
    """`switches` are further words that make a condition a choice of vendor."""
    machines = guards.lexical_proof(module, node).machines
    if "rocm" not in machines or "nvidia" not in machines:
        return "rocm" in machines
    return not _is_chosen(module, node, switches)
