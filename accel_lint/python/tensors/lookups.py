"""Where the items of a complex tensor are picked by an index tensor."""

import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.project.packages import locate
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, receiver
from accel_lint.python.tensors.inference import tensor_of
from accel_lint.python.tensors.lattice import COMPLEX
from accel_lint.python.tensors.placement import HOST, machines_failing_at, machines_seen_to
from accel_lint.python.tensors.uses import place_of_data

_MAKERS = ("polar", "view_as_complex", "complex", "complex64", "complex128", "cfloat", "cdouble", "fft")
_SUBSCRIPT = re.compile(r"\[(?<=[\w)\]]\[)")
_MAKES = tuple(rf"{each}\b(?<!\w{each})" for each in _MAKERS)


def lookup_offsets(module: Module) -> Iterator[int]:
    """Every look-up in a file that makes complex tensors, or that imports from one that does."""
    if module.offsets_of_fixed(_MAKES) or _imports_a_maker(module):
        yield from (match.start() for match in module.outline.live_matches(_SUBSCRIPT))
        yield from module.offsets_of(r"gather\b")


def _imports_a_maker(module: Module) -> bool:
    project = module.project
    making = {path for word in ("polar", "view_as_complex") for path in project.files_with(word)}
    located = (locate(project, module.source.path, each.path) for each in (module.index.imports if making else ()))
    return any(each and each[0] in making for each in located)


def table_looked_up(module: Module, node: cst.Subscript | cst.Call) -> cst.BaseExpression | None:
    """The `table` of `table[positions]` or `table.gather(0, positions)`."""
    if type(node) is cst.Subscript:
        return None if scopes.binding_at(module, node) or not _indexes(node) else node.value
    assert type(node) is cst.Call
    if last_name(node) != "gather":
        return None
    return argument(node, 0, "input") if callee(module, node) == "torch.gather" else receiver(node)


def _indexes(item: cst.Subscript) -> list[cst.BaseExpression]:
    given = (each.slice.value for each in item.slice if type(each.slice) is cst.Index)
    return [each for each in given if not isinstance(each, cst.Integer | cst.Ellipsis)]


def complex_lookup(module: Module, node: cst.Subscript | cst.Call) -> frozenset[str]:
    """The machines on which a look-up is given a complex tensor on the device. Slices are views, and do not count."""
    data = table_looked_up(module, node)
    if data is None or (found := tensor_of(module, data)).dtype not in COMPLEX or found.library != "torch":
        return HOST
    if type(node) is cst.Subscript and not any(_is_index_tensor(module, each) for each in _indexes(node)):
        return HOST
    return place_of_data(module, data, node) & machines_failing_at(module, node) - machines_seen_to(module, node)


def _is_index_tensor(module: Module, index: cst.BaseExpression) -> bool:
    found = tensor_of(module, index)
    return found.library == "torch" or all(type(each) is cst.List for each in flow.sources(module, index))
