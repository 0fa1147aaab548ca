"""Who gets to a node: by its file's control flow, by what its definitions declare, and by way of their callers."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.machines import CUDA, MACHINES
from accel_lint.project.view import Project
from accel_lint.python.guards import backend_scope, marks
from accel_lint.python.guards.branches import Holder, tests_around
from accel_lint.python.guards.conditions import condition, plain_condition
from accel_lint.python.guards.control_flow import Judge, walk_to
from accel_lint.python.guards.reachability import ANYWHERE, LAST_RESORT, NOWHERE, Evidence, Reach, all_of, any_of, on
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import calls, scopes
from accel_lint.python.semantic.exposure import has_tests, is_main_test
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import dotted


class _Site(NamedTuple):
    """A definition, told by its place so that the call graph keeps no module alive."""

    path: str
    start: int


_Edge = tuple[Reach, _Site | None]
"""Who gets to a use, and the definition that it stands in; None at the top level of a module."""


def scope_for(module: Module, node: cst.CSTNode) -> cst.CSTNode:
    """A plain default value, or a test's parameter, matters only when its function runs."""
    parent = module.tree.parent(node)
    if (
        type(node) is cst.SimpleString
        and type(parent) is cst.Element
        and (decorator := module.tree.enclosing(node, cst.Decorator))
    ):
        return module.tree.parent(decorator) or node
    return scopes.scope_of(
        module, parent.name if type(parent) is cst.Param and type(node) is cst.SimpleString else node
    )


def _narrowed(outer: Reach, inner: Reach) -> Reach:
    """A method or a branch for one backend is reached although it stands in another's file."""
    both = outer & inner
    return both if both.machines else inner & on(MACHINES, *outer.known & {Evidence.OWN})


@memoized(ANYWHERE)
def declared_for(module: Module, scope: cst.CSTNode) -> Reach:
    """What names and test marks say of a scope and of those around it."""
    if scope is module.tree.root:
        return backend_scope.of_file(module)
    found = declared_for(module, scopes.scope_of(module, scope))
    if isinstance(scope, cst.FunctionDef | cst.ClassDef):
        found = _narrowed(found, marks.of_definition(module, scope) & backend_scope.of_definition(module, scope))
    return found & marks.of_definition(module, module.tree.root) if type(scope) is cst.FunctionDef else found


@memoized(ANYWHERE)
def reach_in_file(module: Module, node: cst.CSTNode, judge: Judge = condition) -> Reach:
    return _narrowed(declared_for(module, scope_for(module, node)), walk_to(module, node, judge))


@memoized(ANYWHERE)
def reach(module: Module, node: cst.CSTNode, asks_for_rocm: bool = False) -> Reach:
    """Who gets to `node`, in the whole project. A path is followed up to the first test that names a backend.

    With `asks_for_rocm` it is followed on to one that rules out ROCm, and only that part of the answer is complete.
    """
    here, scope = reach_in_file(module, node), scope_for(module, node)
    # Of a class body, only a string waits for the class to be used.
    is_deferred = type(scope) is cst.FunctionDef or type(node) is cst.SimpleString or scopes.function_of(module, node)
    around = _definitions_around(module, scope) if is_deferred else []
    # A method runs only if it is called, and only if its class is used: each of the two is a graph of its own.
    both = here & all_of(_entry(module, around[end], end, asks_for_rocm) for end in (-1, 0) if around)
    return both if both.machines else here


def _definitions_around(module: Module, scope: cst.CSTNode) -> list[calls.Callee]:
    return [
        each
        for each in (scope, *(parent for _, parent in module.tree.lineage(scope)))
        if isinstance(each, calls.Callee)
    ]


@memoized(ANYWHERE)
def _entry(module: Module, definition: calls.Callee, end: int, asks_for_rocm: bool) -> Reach:
    """Over all paths in the call graph that lead to a definition. `end` picks the inner or outermost around a use."""
    start = _Site(module.source.path, module.span(definition).start)
    found, seen, pending = NOWHERE, {start: ANYWHERE}, [(ANYWHERE, _edges(module, start, end))]
    while pending and found is not ANYWHERE:
        so_far, edges = pending[-1]
        if found | so_far == found or (edge := next(edges, None)) is None:
            pending.pop()
            continue
        way, site = so_far & (ANYWHERE if asks_for_rocm and _lets_rocm_in(edge[0]) else edge[0]), edge[1]
        if site is None or found | way == found or (way is not ANYWHERE if asks_for_rocm else way.is_named):
            found |= way
        elif (earlier := seen.get(site, NOWHERE)) | way != earlier:
            seen[site] = earlier | way
            pending.append((way, _edges(module, site, end)))
    if calls.is_open(module, definition) and not found.is_named and not found.within(CUDA):
        found |= on(MACHINES - CUDA)  # those who call it from outside the project need not have asked
    return (
        (found if definition.name.value.startswith("_") else found.without(LAST_RESORT)) if found.machines else ANYWHERE
    )


def _edges(module: Module, site: _Site, end: int) -> Iterator[_Edge]:
    """Worked out in growing batches, as the first use settles most questions."""
    start, stop = 0, 1
    while True:
        batch = module.project.memo(_batch, type(module), site, start, stop)
        yield from ((reached, around[end]) for reached, around in batch)
        if len(batch) < stop - start:
            return
        start, stop = stop, stop * 4


def _batch(
    project: Project, kind: type[Module], site: _Site, start: int, stop: int
) -> list[tuple[Reach, list[_Site | None]]]:
    module = kind.consulted(project, site.path)
    near: list[calls.Callee] = module.tree.nodes_near([site.start], (cst.FunctionDef, cst.ClassDef)) if module else []
    definition = next((each for each in near if module and module.span(each).start == site.start), None)
    if not module or not definition:
        return [(ANYWHERE, [None, None])]
    is_test = definition.name.value.lower().startswith("test") and has_tests(module)
    found = [_edge(module, *use) for use in islice(() if is_test else calls.uses(module, definition), start, stop)]
    # What the project never uses is an entry point.
    return found or [(ANYWHERE, _sites_around(module, definition, module))] * (start == 0)


def _sites_around(module: Module, node: cst.CSTNode, home: Module) -> list[_Site | None]:
    """The innermost definition, and the outermost. Anyone may call a public method, so there a path ends."""
    around = _definitions_around(module, scopes.scope_of(module, node))
    sites = [_Site(module.source.path, module.span(each).start) for each in (*around[:1], *around[-1:])]
    if len(around) > 1 and type(around[1]) is cst.ClassDef and calls.is_open(module, around[0]):
        return [None, sites[1] if module is home else None]
    return [*sites] or [None, None]


def _edge(
    home: Module, module: Module, use: cst.BaseExpression, imports: tuple[cst.CSTNode, ...]
) -> tuple[Reach, list[_Site | None]]:
    found = reach_in_file(module, use, plain_condition) & _of_relaunch(module, use)
    # A name that is imported only behind a guard can be used only there.
    found &= any_of(walk_to(module, each, plain_condition) for each in imports) if imports else ANYWHERE
    return found.without(
        frozenset(each for each in found.known if str(each).partition(".")[0] in vendor_packages(module.settings))
    ), _sites_around(module, use, home)


def _of_relaunch(module: Module, use: cst.CSTNode) -> Reach:
    """A test file that starts itself as a worker, as under torchrun, gets to its main block only from those tests."""
    if not has_tests(module) or not any(is_main_test(module, holder.test) for holder, _ in tests_around(module, use)):
        return ANYWHERE
    commands = (each for each in module.select(cst.Element, "__file__") if dotted(each.value) == "__file__")
    found = any_of(reach_in_file(module, each) for each in commands if scopes.function_of(module, each))
    return found if found.machines else ANYWHERE


def guarding_tests(module: Module, node: cst.CSTNode) -> Iterator[tuple[Module, Holder]]:
    """The tests that turn machines away from `node`: those around it if they leave only CUDA, else its callers' too."""
    here = reach_in_file(module, node)
    for turn in sorted(
        (here if here.within(CUDA) else reach(module, node)).turns, key=lambda each: (each.path, each.test)
    ):
        if other := module.open(turn.path):
            kinds = cst.If, cst.IfExp, cst.While, cst.Assert
            near: list[Holder] = other.tree.overlapping(turn.test, [turn.test.start], kinds)
            yield from ((other, each) for each in near if other.span(each.test) == turn.test)


def is_kept_from_rocm(module: Module, node: cst.CSTNode) -> bool:
    """Whether AMD GPUs are ruled out, here or at every use. A name such as `forward_cuda` does not do that."""
    return not all(_lets_rocm_in(each(module, node)) for each in (reach_in_file, partial(reach, asks_for_rocm=True)))


def _lets_rocm_in(reached: Reach) -> bool:
    return "rocm" in reached.machines or (Evidence.NVIDIA_ASSUMED in reached.known and not reached.fates("rocm"))
