"""Follow a float64 from a dataset, through a `DataLoader` and its loop, to the move that puts it on the device."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.semantic import calls, flow, items, records, scopes
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import Value, origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, has_stars, keyword, last_name, positional, string
from accel_lint.python.tensors.float64 import machines_lacking
from accel_lint.python.tensors.inference import tensor_of
from accel_lint.python.tensors.lattice import WIDE
from accel_lint.python.tensors.transfers import destination_of

BATCH_TRIGGERS = ("__getitem__", "TensorDataset")
Path = tuple[int | str, ...]
"""The positions and keys that lead from a sample, and so from a batch, to one of its parts."""
_Seen = set[tuple[cst.CSTNode, Path]]
_DATA = "torch.utils.data."


class WideSample(NamedTuple):
    part: cst.BaseExpression
    move: Value
    machines: frozenset[str]


def wide_samples(module: Module, maker: cst.FunctionDef | cst.Call) -> Iterator[WideSample]:
    """For a dataset's `__getitem__`, or a call of `TensorDataset`."""
    for path, part in _parts(module, maker):
        found = tensor_of(module, part)
        if found.dtype in WIDE and not found.on and not (found.library == "python" and found.has_dimensions):
            moves = (each for batch in _batches(module, maker) for each in _moves_of_target(*batch, path, set()))
            failing = (WideSample(part, each, machines) for each in moves if (machines := _failing(*each)))
            yield from filter(None, [next(failing, None)])


def _parts(module: Module, maker: cst.FunctionDef | cst.Call) -> Iterator[tuple[Path, cst.BaseExpression]]:
    if isinstance(maker, cst.Call):
        if _is_of_torch(module, maker, "TensorDataset") and not has_stars(maker):
            yield from (((at,), each.value) for at, each in enumerate(positional(maker)))
    elif maker.name.value == "__getitem__":
        yield from (part for each in flow.returns(module, maker) if each.value for part in _within(module, each.value))


def _within(module: Module, value: cst.BaseExpression, path: Path = ()) -> Iterator[tuple[Path, cst.BaseExpression]]:
    made, *other_ways = flow.sources(module, value) or [value]
    if other_ways or not isinstance(made, cst.Tuple | cst.Dict):
        yield path, value
    elif isinstance(made, cst.Tuple):
        if all(type(each) is cst.Element for each in made.elements):
            yield from (part for at, each in enumerate(elements(made)) for part in _within(module, each, (*path, at)))
    elif not _is_converted_in_place(module, flow.forward(module, made)):
        for entry in made.elements:
            if type(entry) is cst.DictElement and (key := string(entry.key)):
                yield from _within(module, entry.value, (*path, key))


def _is_of_torch(module: Module, call: cst.Call, *names: str) -> bool:
    return last_name(call) in names and callee(module, call).startswith(_DATA)


def _batches(module: Module, maker: cst.FunctionDef | cst.Call) -> Iterator[tuple[Module, cst.BaseExpression]]:
    """The targets of the loops over a loader that collates as torch does."""
    made = [Value(module, maker)]
    if isinstance(maker, cst.FunctionDef):
        named = calls.uses(module, maker, only_calls=True)
        made = [Value(other, call) for other, use, _ in named if (call := flow.call_of(other, use))]
    for owner, dataset in made:  # which grows meanwhile
        assert isinstance(dataset, cst.BaseExpression)
        for other, use in _uses(owner, dataset):
            call = passed[0] if (passed := flow.passed_to(other, use)) else None
            if call is None or argument(call, 0, "dataset") is not use:
                continue
            if _is_of_torch(other, call, "Subset", "random_split"):
                parts = items.taken_at(other, call, None, 0) if last_name(call) == "random_split" else ()
                found = [Value(other, each.node) for each in parts if each] or [Value(other, call)]
                made += (each for each in found if each not in made)
            elif _is_of_torch(other, call, "DataLoader") and not keyword(call, "collate_fn"):
                yield from _loop_targets(other, call)


def _loop_targets(module: Module, loader: cst.BaseExpression) -> Iterator[tuple[Module, cst.BaseExpression]]:
    for other, use in _uses(module, loader, _through_bar):
        item = other.tree.parent(use)
        bar = item.asname.name if type(item) is cst.WithItem and item.asname else None
        for each in scopes.reads(other, bar) if type(bar) is cst.Name else [use]:
            yield from [(other, loop[0])] if (loop := items.loop_over(other, each)) else []


def is_loader_iterator(module: Module, value: cst.BaseExpression) -> bool:
    """Whether a value may be `iter(loader)`, for a `DataLoader`."""
    made = ((other, each) for other, each in origins(module, value) if type(each) is cst.Call)
    given = ((other, each.args[0].value) for other, each in made if each.args and callee(other, each) == "iter")
    found = (origin for each in given for origin in origins(*each))
    return any(type(each) is cst.Call and _is_of_torch(other, each, "DataLoader") for other, each in found)


def _through_bar(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    passed = flow.passed_to(module, node)
    return passed[0] if passed and callee(module, passed[0]).startswith("tqdm") else None


def _uses(
    module: Module, value: cst.BaseExpression, carrier: flow.Carrier | None = None
) -> Iterator[tuple[Module, cst.BaseExpression]]:
    return ((other, use) for other, found in destinations(module, value, carrier) for use in found.uses)


def _moves_of_target(module: Module, target: cst.BaseExpression, path: Path, seen: _Seen) -> Iterator[Value]:
    if type(target) is cst.Name:
        reads = scopes.reads(module, target)
        if not _is_converted_in_place(module, flow.Flow([*reads])):
            yield from (move for each in reads for move in _moves(module, each, path, seen))
    elif (
        path and isinstance(path[0], int) and all(type(each) is cst.Element for each in getattr(target, "elements", ()))
    ):
        for part in elements(target)[path[0] : path[0] + 1]:
            yield from _moves_of_target(module, part, path[1:], seen)


def _moves(module: Module, value: cst.BaseExpression, path: Path, seen: _Seen) -> Iterator[Value]:
    """The `.to()` and `.cuda()` calls on the part of a value that a path leads to."""
    for other, use in _uses(module, value):
        if (use, path) in seen:
            continue
        seen.add((use, path))
        parent = other.tree.parent(use)
        method = flow.call_of(other, parent) if type(parent) is cst.Attribute else None
        listed = items.sequence_around(other, use) if type(parent) is cst.Element else None
        if listed and (loop := items.loop_over(other, listed)):
            yield from _moves_of_target(other, loop[0], path, seen)
        elif not path:
            yield from [Value(other, method)] if method and last_name(method) in ("to", "cuda") else []
        elif type(parent) is cst.Assign:
            yield from _moves_of_target(other, parent.targets[0].target, path, seen)
        elif part := _part_read(other, use, path[0]):
            yield from _moves(other, part, path[1:], seen)
        elif target := _target_for_each_part(other, method or use, path[0]):
            yield from _moves_of_target(other, target, path[1:], seen)


def _part_read(module: Module, whole: cst.BaseExpression, step: int | str) -> cst.BaseExpression | None:
    if isinstance(step, str):
        return records.member_read(module, whole, step)
    found = (each for each in items.taken_at(module, whole, step, 0) if each and not each.loop)
    return next((each.node for each in found), None)


def _target_for_each_part(module: Module, iterated: cst.BaseExpression, step: int | str) -> cst.BaseExpression | None:
    """Of a loop over a tuple, or over the values or items of a dictionary, that does not pick some of them."""
    if not (found := items.loop_over(module, iterated)):
        return None
    (target, loop), view = found, last_name(iterated) if type(iterated) is cst.Call else ""
    if isinstance(step, int) != (not view) or (type(loop) is cst.CompFor and loop.ifs and isinstance(step, str)):
        return None
    return next(iter(elements(target)[1:]), None) if view == "items" else target if view in ("", "values") else None


def _is_converted_in_place(module: Module, found: flow.Flow) -> bool:
    """As by `batch["x"] = batch["x"].float()`. A plain move there converts nothing."""
    stores = (module.tree.parent(each) for each in found.uses)
    statements = (module.tree.enclosing(each, cst.Assign) for each in stores if type(each) is cst.Subscript)
    values = (each.value for each in statements if each and type(each.targets[0].target) is cst.Subscript)
    return any(type(each) is not cst.Call or not _keeps_dtype(module, each) for each in values)


def _keeps_dtype(module: Module, call: cst.Call) -> bool:
    is_plain = len(positional(call)) < 2 and not keyword(call, "dtype") and not has_stars(call)
    return is_plain and (last_name(call) == "cuda" or destination_of(module, call) is not None)


def _failing(module: Module, move: cst.CSTNode) -> frozenset[str]:
    assert type(move) is cst.Call
    scope = scopes.function_of(module, move) or module.tree.statement(move)
    if not _keeps_dtype(module, move) or says("double-precision", *flow.public_names(module, scope)):
        return frozenset()
    return (tensor_of(module, move).on or frozenset()) & machines_lacking(module, move)
