"""On which machines a device expression names the accelerator, and which get to an operation."""

from collections import Counter

import libcst as cst

from accel_lint.core import globs
from accel_lint.facts.conventions import is_device_name, machines_named_in, says, words
from accel_lint.facts.machines import ACCELERATORS, device_types
from accel_lint.python.devices.naming.literals import literal_in
from accel_lint.python.guards.branches import handler_for, is_probing
from accel_lint.python.guards.context import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import lineage
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, keyword, last_name
from accel_lint.python.usage.unused import is_never_run

HOST = frozenset[str]()
REGISTERING = ("Parameter", "Buffer", "from_pretrained")
"""What they are given goes to the device with its module."""
_ERRORS = frozenset({"NotImplementedError", "TypeError"})


def machines_of_kind(module: Module, kind: str) -> frozenset[str]:
    """A port moves to its targets what is on CUDA today."""
    return ACCELERATORS if kind == "cuda" and module.settings.port else device_types().get(kind, HOST)


@memoized(HOST)
def machines_of_source(module: Module, source: cst.CSTNode) -> frozenset[str]:
    if literal := literal_in(module, source):
        return machines_of_kind(module, literal.kind)
    if type(source) is cst.Call and callee(module, source) == "torch.device" and (kind := argument(source, 0, "type")):
        return HOST.union(*(machines_of_source(module, each) for each in flow.sources(module, kind)))
    return HOST if is_constant(source, "None") else ACCELERATORS


def is_device(module: Module, node: cst.BaseExpression) -> bool:
    """For the argument of `.to`, which may also be a dtype or a tensor."""
    if not scopes.is_local(module, node) and is_device_name(last_name(node)):
        return True
    values = (each.name if type(each) is cst.Param else each for each in flow.sources(module, node))
    return any(literal_in(module, each) or is_device_name(last_name(each)) for each in values)


def prepares_data(module: Module, node: cst.CSTNode) -> bool:
    """Datasets and collate functions run in a loader's workers, on the host."""
    names = globs.relative(module.source.path, module.project.root).split("/")[:-1]
    for _, holder in module.tree.lineage(node):
        if type(holder) is cst.ClassDef:
            names += (name for _, name in lineage(module, holder))
        elif type(holder) is cst.FunctionDef and "collate" in words(holder.name.value):
            return True
    return says("dataset", *names)


def machines_failing_at(module: Module, node: cst.CSTNode) -> frozenset[str]:
    """Those that get to portable code, where nothing is there to catch its failure."""
    machines = HOST if is_probing(module, node) or _is_expected(module, node) else reach(module, node).machines
    return HOST if machines and is_never_run(module, node) else machines


def machines_seen_to(module: Module, node: cst.CSTNode) -> frozenset[str]:
    """Those that the function around a node names. It has seen to them, perhaps by a test that cannot be followed."""
    return _machines_named_by(module, scopes.function_of(module, node))


@memoized(HOST)
def _machines_named_by(module: Module, function: cst.CSTNode | None) -> frozenset[str]:
    named = flow.public_names(module, function) if function else ()
    if function and "non_blocking" in named:  # a wait for one copy, as a fix writes it, sees to nothing else
        flags = (keyword(each, "non_blocking") for each in module.tree.descendants(function, cst.Call))
        of_flags = Counter(name for each in flags if each for name in flow.public_names(module, each))
        named = tuple(Counter(named) - of_flags)
    return machines_named_in(*named) & {"mps", "npu"}


def _is_expected(module: Module, node: cst.CSTNode) -> bool:
    """A handler that names the error of a missing dtype or operator, and not one for every error."""
    attempt = handler_for(module, node, _ERRORS)
    caught = (
        name for each in getattr(attempt, "handlers", ()) if each.type for name in flow.public_names(module, each.type)
    )
    return not _ERRORS.isdisjoint(caught)
