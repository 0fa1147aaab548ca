"""The calls at which a tensor comes to be both of double precision and on the device."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.facts.machines import ACCELERATORS
from accel_lint.facts.tables import table
from accel_lint.python.guards.branches import exits_before, following, tests_around
from accel_lint.python.semantic import calls, flow, scopes, values
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, called, keyword, last_name, receiver, small_statements, string
from accel_lint.python.tensors.dtypes import named_dtype
from accel_lint.python.tensors.host import is_in_host_test, is_on_host
from accel_lint.python.tensors.inference import tensor_of
from accel_lint.python.tensors.lattice import WIDE
from accel_lint.python.tensors.placement import HOST, REGISTERING, machines_failing_at, machines_seen_to
from accel_lint.python.tensors.provenance import computed_from
from accel_lint.python.tensors.uses import is_moved_by_port, operations_from

_WIDE_WORDS = ("float64", "double", "complex128", "DoubleTensor", "from_numpy")
WIDE_TRIGGERS = (
    *(rf"{word}\b" for word in _WIDE_WORDS),
    *(rf"{word}\s*\(" for word in ("tensor", "asarray", "to", "cuda")),
)
_CONVERTERS = ("torch.tensor", "torch.as_tensor", "torch.asarray")
_NARROW = frozenset({"float", "half", "bfloat16", "float32", "float16"})
_LACKING = frozenset({"mps", "xpu"})


class WideTensor(NamedTuple):
    call: cst.Call
    machines: frozenset[str]
    how: str
    """One of "moved", "converted", "registered" with a module, and "default"."""


def wide_tensors(module: Module, node: cst.Attribute | cst.Name) -> Iterator[WideTensor]:
    """Those that stem from a mention of a wide dtype, from a function that takes an array, or from a move."""
    for start in calls_at(module, node):
        if callee(module, start) in ("torch.set_default_dtype", "torch.set_default_tensor_type"):
            if not is_in_host_test(module, start):
                yield WideTensor(start, machines_lacking(module, start, frozenset([node])), "default")
        elif tensor_of(module, start).dtype in WIDE:
            later = (operation for _, operation in operations_from(module, start, WIDE) if type(operation) is cst.Call)
            yield from filter(None, (_arrival(module, call) for call in (start, *later)))


def is_wide(module: Module, value: cst.CSTNode) -> bool:
    return _has_wide_source(module, value, True) and tensor_of(module, value).dtype in WIDE


def may_be_double(module: Module, value: cst.BaseExpression) -> bool:
    """Whether it is input of unknown dtype. A network's `to` casts complex weights too, which its `float` does not."""
    return not tensor_of(module, value).dtype and values.is_data(module, value) and _is_input(module, value, False)


@memoized(False)
def _is_input(module: Module, value: cst.BaseExpression, is_taken_apart: bool) -> bool:
    """Whether it was an array, or is a batch or part of one."""
    for each in flow.sources(module, value):
        if isinstance(each, cst.Subscript | cst.Assign):
            found = _is_input(module, each.value, True)
        elif isinstance(each, cst.For | cst.CompFor):
            found = not any(isinstance(one, cst.List | cst.Tuple) for one in flow.sources(module, each.iter))
        elif type(each) is cst.Call:
            found = callee(module, each) in (*_CONVERTERS, "torch.from_numpy", "next")
        else:
            found = is_taken_apart and type(each) is cst.Param
        if found:
            return True
    return False


def calls_at(module: Module, node: cst.Attribute | cst.Name) -> list[cst.Call]:
    """The calls that such a mention may make a wide tensor of."""
    word, call = last_name(node), flow.call_of(module, node)
    if call and word in ("tensor", "as_tensor", "asarray"):
        if callee(module, call) not in _CONVERTERS:
            return []
        return [call] * bool(module.import_offsets(["numpy"]) or _has_wide_source(module, call, True))
    if call and word in ("to", "cuda"):
        return [call] * _has_wide_source(module, call, False)
    if call:
        return [call] * (word in ("double", "cdouble", "DoubleTensor", "from_numpy"))
    is_wide = any(word in table("tensors")["dtypes"][each] for each in WIDE)
    if not is_wide or not (qualified(module, node) or "").startswith("torch."):
        return []
    return [passed[0] for use in flow.forward(module, node).uses if (passed := flow.passed_to(module, use))]


@memoized(False)
def _has_wide_source(module: Module, node: cst.CSTNode, through_members: bool) -> bool:
    """Whether NumPy or a wide dtype has a part in a value. It spares most moves the search for their callers."""
    if type(node) is cst.Call and last_name(node) == "type" and string(argument(node, 0)) == "torch.DoubleTensor":
        return True
    if last_name(node) in _WIDE_WORDS or (type(node) is cst.Call and callee(module, node).startswith("numpy.")):
        return True
    return any(_has_wide_source(*each, through_members) for each in _made_from(module, node, through_members))


def _made_from(module: Module, node: cst.CSTNode, through_members: bool) -> Iterator[tuple[Module, cst.CSTNode]]:
    if type(node) is cst.Call and (dtype := argument(node, None, "dtype")):
        yield module, dtype
    elif type(node) is not cst.Param:
        yield from computed_from(module, node)
        if through_members and type(node) is cst.Attribute and not scopes.attribute_bindings(module, node):
            yield from filter(None, values.steps_back(module, node))


@memoized()
def _arrival(module: Module, call: cst.Call) -> WideTensor | None:
    is_buffer = last_name(call) == "register_buffer" and receiver(call) is not None
    result = tensor_of(module, argument(call, 1, "tensor") or call if is_buffer else call)
    if result.dtype not in WIDE or result.library != "torch" or _is_there_already(module, call):
        return None
    if _is_moved_for_doubles(module, call):
        return None
    if is_buffer or last_name(call) in REGISTERING:
        data = tensor_of(module, argument(call, int(is_buffer), "tensor", "data", "embeddings") or call)
        if result.dtype == "float64" and not data.on and _is_narrowed_with_module(module, call):
            return None
        on, how = ACCELERATORS, "registered"
    elif call in result.literals or any(_is_given(module, call, each) for each in result.literals):
        is_open = result.on is None and module.settings.port and _may_hold_data(module, call)
        on, how = ACCELERATORS if is_open else result.on or frozenset(), "moved" if _places(call) else "converted"
    else:
        on, how = (result.on if _places(call) or last_name(call) == "to" else None) or frozenset(), "moved"
    machines = on & _LACKING and on & machines_lacking(module, call, result.literals)
    return WideTensor(call, machines, how) if machines and (is_buffer or not is_on_host(module, call)) else None


def _is_narrowed_with_module(module: Module, call: cst.Call) -> bool:
    """Whether `self.float()` or the like follows before the module can be moved, here or wherever one is made."""
    function = scopes.function_of(module, call)
    if type(function) is not cst.FunctionDef or function.name.value != "__init__" or not function.params.params:
        return False
    around = (child for child, block in module.tree.lineage(call) if module.tree.contains(function.body, block))
    later = (small for each in around for line in following(module, each) for small in small_statements(line))
    for each in filter(None, map(called, later)):
        holder, word = receiver(each), last_name(each)
        if type(holder) is cst.Name and holder.value == function.params.params[0].name.value:
            dtypes = {qualified(module, given.value) for given in each.args} if word == "to" else {f"torch.{word}"}
            if any(f"torch.{narrow}" in dtypes for narrow in _NARROW):
                return True
            if word in ("to", "cuda", "xpu"):
                break
    made = ((other, flow.call_of(other, each)) for other, each, _ in calls.uses(module, function, only_calls=True))
    casts = [last_name(other.tree.parent(each)) for other, each in made if each]
    return bool(casts) and _NARROW.issuperset(casts)


def _places(call: cst.Call) -> bool:
    return (
        bool(keyword(call, "device"))
        or last_name(call) in ("cuda", "xpu")
        or (last_name(call) == "to" and len(call.args) > 1)
    )


def _is_given(module: Module, call: cst.Call, literal: cst.CSTNode) -> bool:
    return any(literal in named_dtype(module, each.value)[1] for each in call.args)


def _is_there_already(module: Module, call: cst.Call) -> bool:
    """Then an earlier line has failed."""
    operands = filter(None, (receiver(call), *(each.value for each in call.args)))
    return any((found := tensor_of(module, each)).dtype in WIDE and found.on for each in operands)


def _is_moved_for_doubles(module: Module, call: cst.Call) -> bool:
    """As after `if not has_float64(x.device): x = x.cpu()`."""
    data = receiver(call)
    for binding in scopes.reaching(module, data) if type(data) is cst.Name and not _places(call) else ():
        if binding.value and tensor_of(module, binding.value).on == HOST:
            if any(_asks_about_doubles(module, holder.test) for holder, _ in tests_around(module, binding.node)):
                return True
    return False


def _may_hold_data(module: Module, call: cst.Call) -> bool:
    data = receiver(call)
    if data is not None and not callee(module, call).startswith("torch.") and not values.is_data(module, data):
        return False
    return is_moved_by_port(module, call, call)


def machines_lacking(module: Module, call: cst.Call, literals: frozenset[cst.CSTNode] = frozenset()) -> frozenset[str]:
    """The machines without float64 that get both to the call and to a literal which names the dtype."""
    found = _LACKING - machines_seen_to(module, call)
    if literals:
        found &= frozenset().union(*(_unasked(module, each) for each in literals))
    return found and found & _unasked(module, call)


def _unasked(module: Module, node: cst.CSTNode) -> frozenset[str]:
    if _is_asked_for(module, node):
        return frozenset()
    function = scopes.function_of(module, node)
    is_the_cast = type(function) is cst.FunctionDef and function.name.value in ("double", "cdouble")
    if is_the_cast or any(_is_double_complex(module, each.test, truth) for each, truth in tests_around(module, node)):
        return frozenset()
    return machines_failing_at(module, node)


@memoized(False)
def _is_asked_for(module: Module, node: cst.CSTNode) -> bool:
    """Nobody gets by accident behind a test for doubles: they were asked for, are supported, or are there already."""
    tests = [holder.test for holder, _ in tests_around(module, node)]
    tests += (each.test for each in exits_before(module, node))
    if any(_asks_about_doubles(module, test) for test in tests):
        return True
    function = scopes.function_of(module, node)
    if type(function) is not cst.FunctionDef or calls.is_open(module, function) or function.name.value.endswith("__"):
        return False
    callers = (_is_asked_for(other, use) for other, use, _ in calls.uses(module, function))
    return next(callers, False) and all(callers)


def _asks_about_doubles(module: Module, test: cst.BaseExpression) -> bool:
    return says("double-precision", *flow.public_names(module, test))


def _is_double_complex(module: Module, test: cst.BaseExpression, truth: bool) -> bool:
    """Code that tells complex64 from the rest takes the rest for complex128."""
    match test:
        case cst.Comparison(left=left, comparisons=[cst.ComparisonTarget(operator=operator, comparator=right)]):
            is_other = isinstance(operator, (cst.NotEqual, cst.IsNot) if truth else (cst.Equal, cst.Is))
            return is_other and any(named_dtype(module, each)[0] == "complex64" for each in (left, right))
    return False
