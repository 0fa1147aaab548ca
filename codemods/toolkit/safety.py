"""What every Python fix has to keep, whichever codemod made it. See "Safe and unsafe" in docs/fixes.md."""

import re
from collections import Counter
from collections.abc import Iterator

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.finding import Edit, Span
from accel_lint.python.model import Model, Place
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name, root_name
from accel_lint.python.syntax.outline import Outline
from accel_lint.rule import NoFixError

from .device_variables import must_not_probe

_PROBES = re.compile(
    r"check_available=True|(?:accel|accelerator)\.(?:is_available|device_count|device_type|current_device)\w*\("
    r"|accel\.(?:device|distributed_backend)\(|get_device_module\(\)"
)
_BINDINGS_AND_TESTS = re.compile(":="), re.compile(r"\bif\b")
_OF_PLAIN_DATA = ("dict", "list", "tuple", "range", "int", "len")


def check(model: Model, edits: list[Edit]) -> None:
    """Raise `NoFixError` if these edits to one file may harm a program that works."""
    text = model.source.text
    if any(edit.start < end and start < edit.end for edit in edits for start, end in model.suppressed):
        raise NoFixError("it would change a line on which a finding is suppressed")
    if _comments([text[edit.start : edit.end] for edit in edits]) - _comments([edit.content for edit in edits]):
        raise NoFixError("it would lose a comment")
    if edits and (_is_plain_data(model) or _is_lazy_config(model)):
        raise NoFixError("this file is plain data for a config loader, which an import or a call would change")
    for edit in edits:
        _check_probes(model, edit)
        _check_bindings(model, edit)
        for node, name in _names_removed(model, edit):
            if test := model.patching_test(node, name):
                raise NoFixError(f"{globs.relative(test, model.project.root)} mocks `{name}`, and has to change too")
            if name in model.names_replaced() and not model.has_tests():
                raise NoFixError(f"this file replaces `{name}`, which the portable form would pass by")


def _comments(texts: list[str]) -> Counter[str]:
    return Counter(text[start:end] for text in texts if "#" in text for start, end in Outline(text).comments())


def _check_bindings(model: Model, edit: Edit) -> None:
    """A `:=` has to run as often as it did: not twice, and not behind a new test."""
    before = model.outline.masked[edit.start : edit.end]
    if ":=" in before and ":=" in (after := Outline(edit.content).masked):
        if any(len(each.findall(before)) < len(each.findall(after)) for each in _BINDINGS_AND_TESTS):
            raise NoFixError("a name that it assigns with `:=` would not be set as before")


@memoized(False)
def _is_plain_data(model: Model) -> bool:
    """Nothing but assignments of values, in a file that only other configs import."""
    if model.source.is_notebook or model.index.imports or model.index.definitions:
        return False
    statements = model.tree.body(model.tree.root)
    if not all(type(each) is cst.SimpleStatementLine for each in statements):
        return False
    calls = model.tree.descendants(model.tree.root, cst.Call)
    if not all(last_name(each) in _OF_PLAIN_DATA for each in calls):
        return False
    # Loaders give configs relative imports of their own, which need no package.
    imports = (each for _, each in model.importers_of(model.source.path))
    return not model.has_importers() or (not model.is_in_package and all(each.path[0] == "." for each in imports))


@memoized(True)
def _is_lazy_config(model: Model) -> bool:
    """MMEngine does not run a config's imports, and raises if one is called. Only other configs import it."""
    if model.source.is_notebook or model.index.definitions or not Model.project_imports(model.project, "mmengine"):
        return False
    imported = {each.bound for each in model.index.imports} - {"read_base"}
    roots = (root_name(each.func) for each in model.tree.descendants(model.tree.root, cst.Call))
    if model.source.path.endswith("__init__.py") or any(each and each.value in imported for each in roots):
        return False
    importers = (model.open(path) for path, _ in model.importers_of(model.source.path))
    return all(each and _is_lazy_config(each) for each in importers)


def _nodes_in(model: Model, edit: Edit) -> list[cst.BaseExpression]:
    named = model.in_range("cuda|nccl|pu\\b|mps", edit.start, edit.end)
    kinds = cst.Attribute, cst.Name, cst.SimpleString, cst.FormattedString, cst.Integer
    return model.tree.overlapping(Span(edit.start, edit.end), [edit.start, *named], kinds)


def _names_removed(model: Model, edit: Edit) -> Iterator[tuple[cst.CSTNode, str]]:
    for node in _nodes_in(model, edit):
        if (use := model.api_use(node)) and model.tree.code(node) not in edit.content:
            yield node, f"torch.{use.vendor}.{use.name}"
        elif type(node) is cst.Attribute and (call := model.call_of(node)) and model.is_cuda_move(call):
            yield from ((node, f"torch.{holder}.cuda") for holder in ("Tensor", "nn.Module"))


def _check_probes(model: Model, edit: Edit) -> None:
    """After a probe CUDA_VISIBLE_DEVICES has no effect, and a forked child cannot use CUDA."""
    nodes = _nodes_in(model, edit) if _PROBES.search(edit.content) and "lambda" not in edit.content else []
    if (
        nodes
        and all(must_not_probe(model, each) for each in nodes)
        and not any(_asks_driver(model, each) for each in nodes)
    ):
        raise NoFixError("it would ask for a device as this module is imported")


def _asks_driver(model: Model, node: cst.BaseExpression) -> bool:
    """Whether the code did so already, here or in a test that it is behind."""
    if not model.local_reach(node).machines >= {"nvidia", "cpu"} or model.place_of(node) in (
        Place.TENSOR,
        Place.SELECTOR,
    ):
        return True
    whole: cst.CSTNode = node
    while isinstance(parent := model.tree.parent(whole), cst.BaseExpression | cst.Arg | cst.Element):
        whole = parent
    return any(
        model.is_cuda_move(each)
        or last_name(each) in ("init_process_group", "to")
        or model.callee(each).startswith("torch.accelerator.")
        or any(model.place_of(given.value) is Place.TENSOR for given in each.args)
        or (
            (use := model.api_use(each.func)) is not None and (use.entry.raises or use.entry.role in ("probe", "query"))
        )
        for each in model.tree.descendants(whole, cst.Call)
    ) or any(not side.machines >= {"nvidia", "cpu"} for side in model.condition(node))
