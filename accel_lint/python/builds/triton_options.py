"""Follow a literal to the Triton option that it sets: through helpers, lists of choices and kernels' parameters."""

import os
from collections.abc import Callable, Iterator

import libcst as cst

from accel_lint.facts.machines import NVIDIA
from accel_lint.project import graph
from accel_lint.python.builds.rocm_reach import ROCM_WORDS, speaks_of
from accel_lint.python.builds.triton_selection import is_selected_on_rocm
from accel_lint.python.devices.verdict import broken_on
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import definitions
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, integer, last_name, positional, string

MOST_WARPS = 16
"""A block holds 1024 threads, and a warp of AMD's data-centre GPUs has 64."""
_THIRTY_TWO = r"32\b(?<![\w.]32)"
_Place = tuple[Module, cst.BaseExpression]


def launched_by(module: Module, call: cst.Call) -> list[tuple[Module, cst.FunctionDef]]:
    """The kernels that `kernel[grid](...)` may run."""
    found = definitions(module, call.func.value) if type(call.func) is cst.Subscript else ()
    return [(other, node) for other, (_, node, _) in found if type(node) is cst.FunctionDef]


def warp_counts(module: Module) -> list[int]:
    """Where there is a 32, in a file that may give one to a launch."""
    found = module.offsets_of(_THIRTY_TWO)
    if not found or module.mentions("num_warps") or module.import_offsets(["triton"]):
        return found
    launching = set(module.project.files_with("num_warps"))
    return found if launching and not launching.isdisjoint(_importers(module)) else []


def _importers(module: Module) -> Iterator[str]:
    """Also those of a package that hands the module's names on."""
    for path, _ in graph.importers(module.project, module.source.path, with_tests=True):
        yield path
        if os.path.basename(path) == "__init__.py":
            yield from (each for each, _ in graph.importers(module.project, path, with_tests=True))


def warps_option(module: Module, literal: cst.Integer) -> str | None:
    """Whether a number comes to be `num_warps` on ROCm: of a "launch", or of a "config" for the autotuner."""
    kinds = set(_on_rocm(module, literal, _kind_of_warps))
    return "launch" if "launch" in kinds else next(iter(kinds), None)


def _kind_of_warps(module: Module, use: cst.BaseExpression) -> str | None:
    parent, passed = module.tree.parent(use), flow.passed_to(module, use)
    if type(parent) is cst.DictElement:
        return "launch" if string(parent.key) == "num_warps" and parent.value is use else None
    if passed is None:
        return None
    call = passed[0]
    if callee(module, call).startswith("triton.") and last_name(call) == "Config":
        return "config" if argument(call, 1, "num_warps") is use else None
    is_launch = type(call.func) is cst.Subscript or last_name(call) in ("run", "warmup", "dict")
    return "launch" if is_launch and last_name(passed[1].keyword) == "num_warps" else None


def sets_dot_precision(module: Module, literal: cst.SimpleString) -> bool:
    """Whether a string comes to be the `input_precision` of `tl.dot` on ROCm, without anyone asking for TF32."""
    is_asked_for = any(
        speaks_of(module, holder.test, frozenset({"tf32"})) for holder, _ in tests_around(module, literal)
    )
    return not is_asked_for and any(_on_rocm(module, literal, _kind_of_precision))


def _kind_of_precision(module: Module, use: cst.BaseExpression) -> str | None:
    passed = flow.passed_to(module, use)
    is_dot = passed and callee(module, passed[0]) == "triton.language.dot"
    return "dot" if passed and is_dot and argument(passed[0], 3, "input_precision") is use else None


def _on_rocm(
    module: Module, literal: cst.BaseExpression, kind_of: Callable[[Module, cst.BaseExpression], str | None]
) -> Iterator[str]:
    for other, use in () if _is_overridden(module, literal) else _uses(module, literal):
        if (kind := kind_of(other, use)) and _is_for_rocm(module, literal) and _is_for_rocm(other, use):
            yield from [kind] * (not _is_adjusted(other, use, literal))


def _is_for_rocm(module: Module, node: cst.CSTNode) -> bool:
    return "rocm" in broken_on(module, node, works_on=NVIDIA) and is_selected_on_rocm(module, node)


def _is_overridden(module: Module, literal: cst.CSTNode) -> bool:
    """A kernel's default, in place of which every launch gives a value."""
    parameter = module.tree.parent(literal)
    kernel = scopes.scope_of(module, parameter.name) if type(parameter) is cst.Param else None
    if type(kernel) is not cst.FunctionDef:
        return False
    launches = []
    for other, use, _ in calls.uses(module, kernel):
        parent = other.tree.parent(use)
        launches.append(flow.call_of(other, parent if type(parent) is cst.Subscript else use))
    return bool(launches) and all(
        call and any(flow.parameter_for(kernel, call, each) is parameter for each in call.args) for call in launches
    )


def _is_adjusted(module: Module, use: cst.BaseExpression, literal: cst.CSTNode) -> bool:
    """As by `if is_hip(): warps //= 2`, after the choice and before its use."""
    for source in flow.sources(module, use):
        tests = [holder for holder, _ in tests_around(module, source) if not module.tree.contains(holder, literal)]
        if any(speaks_of(module, each.test, ROCM_WORDS | {"wave", "wavefront"}) for each in tests):
            return True
    return False


@memoized(())
def _uses(module: Module, start: cst.BaseExpression) -> tuple[_Place, ...]:
    found: list[_Place] = []
    for other, reached in destinations(module, start, _same_value, through_members=False):
        for use in reached.uses:
            found.append((other, use))
            found += (each for place in _onwards(other, use) for each in _uses(*place))
    return tuple(dict.fromkeys(found))


def _same_value(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier. The bound of a `min` is reached by large inputs, unless another bound is lower."""
    passed = flow.passed_to(module, node)
    name = callee(module, passed[0]) if passed else ""
    if passed and name == "min":
        others = [each.value for each in passed[0].args if each is not passed[1]]
        is_bound = type(node) is cst.Integer and not any(_may_be_lower(module, each) for each in others)
        is_bounded = type(node) is not cst.Integer and all((integer(each) or 0) > MOST_WARPS for each in others)
        return passed[0] if is_bound or is_bounded else None
    return passed[0] if passed and name in ("max", "int", "triton.language.constexpr") else None


def _may_be_lower(module: Module, bound: cst.BaseExpression) -> bool:
    names = flow.public_names(module, bound)
    return type(bound) is cst.Integer or any("warp" in each.lower() or "wave" in each.lower() for each in names)


def _onwards(module: Module, use: cst.BaseExpression) -> Iterator[_Place]:
    """Into a kernel, or out of the list, tuple or dictionary in which a value is put."""
    parent = module.tree.parent(use)
    whole = parent and module.tree.parent(parent)
    if passed := flow.passed_to(module, use):
        for other, kernel in launched_by(module, passed[0]):
            parameter = flow.parameter_for(kernel, *passed)
            yield from ((other, each) for each in (scopes.reads(other, parameter.name) if parameter else ()))
    elif type(parent) is cst.Element and isinstance(whole, cst.List | cst.Tuple):
        for place in _uses(module, whole):
            yield from _items(*place, elements(whole).index(use), len(whole.elements))
    elif type(parent) is cst.DictElement and type(whole) is cst.Dict and parent.value is use:
        for other, read in _uses(module, whole):
            item = other.tree.parent(read)
            if type(item) is cst.Subscript and item.value is read and type(index := item.slice[0].slice) is cst.Index:
                yield from [(other, item)] * (string(index.value) == string(parent.key))


def _items(module: Module, whole: cst.BaseExpression, position: int, length: int) -> Iterator[_Place]:
    """What may hold one item of a sequence, given a use of that."""
    parent, passed = module.tree.parent(whole), flow.passed_to(module, whole)
    target: cst.CSTNode | None = None
    if type(parent) is cst.Subscript and parent.value is whole and type(index := parent.slice[0].slice) is cst.Index:
        yield from [(module, parent)] * (integer(index.value) in (None, position))
    elif type(parent) is cst.Assign and len(targets := elements(parent.targets[0].target)) == length:
        target = targets[position]
    elif isinstance(parent, cst.For | cst.CompFor) and parent.iter is whole:
        target = parent.target
    elif passed and callee(module, passed[0]) == "itertools.product":
        loop, factors = module.tree.parent(passed[0]), positional(passed[0])
        targets = elements(loop.target) if isinstance(loop, cst.For | cst.CompFor) else []
        target = targets[factors.index(passed[1])] if len(targets) == len(factors) and passed[1] in factors else None
    elif type(parent) is cst.Element and isinstance(rows := module.tree.parent(parent), cst.List | cst.Tuple):
        for other, read in _uses(module, rows):
            loop = other.tree.parent(read)
            if isinstance(loop, cst.For | cst.CompFor) and len(targets := elements(loop.target)) == length:
                yield from _reads(other, targets[position])
    yield from _reads(module, target)


def _reads(module: Module, target: cst.CSTNode | None) -> list[_Place]:
    """None at all of a variable that a comprehension filters by, as that may be what keeps the value out."""
    reads = scopes.reads(module, target) if type(target) is cst.Name else []
    is_filtered = any(module.tree.enclosing(each, cst.CompIf) for each in reads)
    return [] if is_filtered else [(module, each) for each in reads]
