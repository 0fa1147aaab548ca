"""What in a stretch of code, or in the functions that it runs, no other backend can do."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.core import globs
from accel_lint.facts.machines import CUDA
from accel_lint.project.view import Project
from accel_lint.python.devices.cuda_api import api_use
from accel_lint.python.devices.sites import PORTABLE, Site, Tie, is_marked_block, is_standalone, sites_in, tuning_test
from accel_lint.python.guards.backend_scope import is_only_mover
from accel_lint.python.guards.branches import is_probing, tests_around
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.guards.context import declared_for
from accel_lint.python.guards.reachability import Evidence, Fate
from accel_lint.python.semantic import deferred, flow
from accel_lint.python.semantic.definitions import classes, definitions, functions
from accel_lint.python.semantic.dispatch import runs
from accel_lint.python.semantic.hierarchy import Function
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name, string

_ANSWERED_ELSEWHERE = ("get_device_name", "is_bf16_supported", "memory_summary")
_COMMON_PROPERTIES = ("name", "total_memory")
_BUILDER, _TOOL = "CUDAExtension", "nvidia-smi"
_CUDA_SOURCES = (".cu", ".cu.o")


class _Survey(NamedTuple):
    obstacle: str | None
    definitions: list[tuple[str, int]]
    """The path and start of the functions and classes that the code uses."""


def obstacle_in(module: Module, region: Iterable[cst.CSTNode]) -> str | None:
    """The nearest one, as words for a message.

    The hook also asks which objects the region itself calls. A port reports what it leads into, wherever that is.
    """
    return _nearest(module, _survey(module, list(region), asks_objects=not module.settings.port))


def obstacle_in_body(module: Module, definition: cst.CSTNode) -> str | None:
    """As `obstacle_in` for a function or class, worked out once for all who call it."""
    start = module.span(definition).start
    return _nearest(module, module.project.memo(_survey_of, type(module), module.source.path, start))


def _nearest(module: Module, found: _Survey) -> str | None:
    seen, pending = set(found.definitions), deque(found.definitions)
    while pending and not found.obstacle:
        found = module.project.memo(_survey_of, type(module), *pending.popleft())
        pending += (each for each in found.definitions if each not in seen)
        seen.update(found.definitions)
    return found.obstacle


def cuda_code_called(module: Module, call: cst.Call) -> str | None:
    """The name of a callee that is CUDA's by its name or file, so that its calls to CUDA are never rewritten."""
    found: list[tuple[Module, cst.FunctionDef | cst.ClassDef]] = [*functions(module, call), *classes(module, call.func)]
    for other, definition in found:
        if definition.name.value == "cuda" and not module.settings.port and not is_only_mover(other, definition):
            return "cuda"  # only a port looks into such a method
        if is_cudas_own_code(other, definition):
            return definition.name.value
    return None


def is_cudas_own_code(module: Module, definition: cst.FunctionDef | cst.ClassDef) -> bool:
    sites = sites_in(module, [definition.body]) if _is_cudas_own(module, definition) else ()
    return any("other" in local_reach(module, each.node).machines for each in sites)


def reads_common_properties(module: Module, call: cst.Call) -> bool:
    """Whether all that is read from `get_device_properties()` is what other vendors' modules give too."""
    found = flow.forward(module, call)
    read = (module.tree.parent(use) for use in found.uses)
    return not found.escapes and all(
        type(each) is cst.Attribute and last_name(each) in _COMMON_PROPERTIES for each in read
    )


def fails_harmlessly(module: Module, site: Site) -> bool:
    """Whether a handler is there for its failure, and those who get to that lose no device which the `try` picks."""
    attempt = module.tree.enclosing(site.node, cst.Try)
    picks = attempt is not None and any(each.tie is Tie.LITERAL for each in sites_in(module, [attempt.body]))
    return not picks and is_probing(module, site.node)


def _has_way_round(module: Module, site: Site) -> bool:
    use = api_use(module, site.node)
    if site.tie in PORTABLE or is_standalone(module, site) or fails_harmlessly(module, site):
        return True
    if use is None or use.call is None:
        return False
    if tuning_test(module, site) or is_marked_block(module, site):
        return True
    is_common = use.name == "get_device_properties" and reads_common_properties(module, use.call)
    return is_common or use.name in _ANSWERED_ELSEWHERE


def _survey(module: Module, region: list[cst.CSTNode], asks_objects: bool = False) -> _Survey:
    spans, path = [module.span(root) for root in region], module.source.path

    def is_inside(offset: int) -> bool:
        return any(start <= offset < end for start, end in spans)

    def at_fault(name: str) -> _Survey:
        return _Survey(f"`{name}` in {globs.relative(path, module.project.root)}", [])

    def is_optional(node: cst.CSTNode) -> bool:
        turns = (each for each in local_reach(module, node).turns if each.path == path and is_inside(each.test.start))
        return any(each.fate is not Fate.REFUSED and "other" in each.machines for each in turns)

    for site in sites_in(module, region):
        if is_inside(module.span(site.node).start) and not _has_way_round(module, site) and not is_optional(site.node):
            named = site.node.func if type(site.node) is cst.Call else site.node
            return at_fault(" ".join(module.tree.code(named).split()).partition("[")[0])
    for literal in (each for root in region for each in module.tree.descendants(root, cst.SimpleString)):
        text = string(literal) or ""
        if text.endswith(_CUDA_SOURCES) and text not in _CUDA_SOURCES:
            return at_fault(text)
        if text.split()[:1] == [_TOOL] and _is_run(module, literal) and not is_optional(literal):
            return at_fault(_TOOL)
    builds = (each for root in region if module.mentions(_BUILDER) for each in module.tree.names(_BUILDER, root))
    if any(not any(is_inside(module.span(test).start) for test, _ in tests_around(module, each)) for each in builds):
        return at_fault(_BUILDER)
    used: list[tuple[str, int]] = []
    for call in (each for root in region for each in module.tree.descendants(root, cst.Call)):
        found = [*_run_for_others(module, call, asks_objects), *_classes_run_by(module, call)]
        used += ((other.source.path, other.span(node).start) for other, node in found if not is_optional(call))
    return _Survey(None, list(dict.fromkeys(used)))


def _run_for_others(module: Module, call: cst.Call, asks_objects: bool) -> list[Function]:
    """Where a call picks one of several functions, CUDA's own is for CUDA."""
    found = (runs if asks_objects else functions)(module, deferred.arranged_by(module, call) or call)
    return (found[1:] and [each for each in found if not _is_cudas_own(*each)]) or found


def _is_cudas_own(module: Module, definition: cst.CSTNode) -> bool:
    declared = declared_for(module, definition)
    return Evidence.OWN in declared.known and declared.within(CUDA)


def _is_run(module: Module, command: cst.SimpleString) -> bool:
    """So that its absence raises, with no test or handler around it."""
    call = module.tree.enclosing(command, cst.Call)
    if call is None or not callee(module, call).startswith("subprocess.check_"):
        return False
    is_tested = any(_TOOL in str(each) for each in local_reach(module, call).known)
    return not is_tested and not module.tree.enclosing(call, cst.Try)


def _classes_run_by(module: Module, call: cst.Call) -> Iterator[tuple[Module, cst.ClassDef]]:
    """Also as `Function.apply`, or by a name that is given to that."""
    aliases = definitions(module, call.func) if type(call.func) is cst.Name else ()
    yield from classes(module, call.func)
    for other, value in [(module, call.func), *((each.module, each.binding.value) for each in aliases)]:
        yield from classes(other, value.value) if type(value) is cst.Attribute and last_name(value) == "apply" else ()


def _survey_of(project: Project, kind: type[Module], path: str, start: int) -> _Survey:
    module = kind.consulted(project, path)
    near: list[cst.FunctionDef | cst.ClassDef] = (
        module.tree.nodes_near([start], (cst.FunctionDef, cst.ClassDef)) if module else []
    )
    found = next((each for each in near if module and module.span(each).start == start), None)
    return _survey(module, [found.body]) if module and found else _Survey(None, [])
