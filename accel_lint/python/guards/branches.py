"""The shape of control flow: how blocks end, what stands around a node, and which errors are handled."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Literal

import libcst as cst

from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.memo import memoized, remembered
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    called,
    dotted,
    elements,
    integer,
    is_constant,
    last_name,
    shape,
    small_statements,
)

IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
_NO_DEVICE_ERRORS = frozenset({"AssertionError", "RuntimeError"})
_LONGEST_PROBE = 6
Exit = Literal["returns", "refuses"]

_REFUSING_CALL = re.compile(r"(?:sys\.|os\._)?(?:exit|quit)|pytest\.(?:skip|xfail|fail|exit)")

CATCHES_ALL = frozenset({"Exception", "BaseException"})
Holder = cst.If | cst.IfExp | cst.While | cst.Assert


def exit_of(module: Module, block: cst.CSTNode) -> Exit | None:
    """How a block always ends, if it never runs past its last statement."""
    count = len(module.tree.statement_spans(block))
    last = small_statements(module.tree.statement_at(block, count - 1))[-1] if count else None
    if isinstance(last, cst.Return | cst.Continue | cst.Break):
        return "returns"
    if type(last) is cst.Raise or (
        type(last) is cst.Assert and (is_constant(last.test, "False") or integer(last.test) == 0)
    ):
        return "refuses"
    if last and (call := called(last)):
        is_refusal = last_name(call) in ("skipTest", "skip") or dotted(call.func) in (
            "parser.error",
            "self.fail",
        )
        return "refuses" if is_refusal or _REFUSING_CALL.fullmatch(callee(module, call)) else None
    branches: list[cst.CSTNode] = []
    while type(last) is cst.If:
        branches.append(last.body)
        last = last.orelse
    if isinstance(last, cst.Else | cst.With):
        branches.append(last.body)
    elif type(last) is cst.Try:
        branches += (last.orelse or last).body, *(handler.body for handler in last.handlers)
    else:
        return None
    exits = {exit_of(module, branch) for branch in branches}
    return None if None in exits else "returns" if "returns" in exits else "refuses"


def suppressed_by(statement: cst.With) -> set[str]:
    calls = (item.item for item in statement.items if last_name(item.item) in ("suppress", "raises", "assertRaises"))
    return {last_name(each.value) for call in calls if type(call) is cst.Call for each in call.args}


def handler_for(
    module: Module, node: cst.CSTNode, errors: frozenset[str], may_raise: bool = False
) -> cst.CSTNode | None:
    """The `try` or `with suppress` in the same function that handles one of `errors` from `node`.

    A handler that raises again counts only with `may_raise`.
    """
    errors |= CATCHES_ALL
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.FunctionDef | cst.Lambda) and child is parent.body:
            break
        if type(parent) is cst.With and child is parent.body and errors & suppressed_by(parent):
            return parent
        if isinstance(parent, cst.Try | cst.TryStar) and child is parent.body:
            for handler in parent.handlers:
                caught = set(map(last_name, elements(handler.type) or [handler.type])) if handler.type else errors
                if errors & caught and (may_raise or exit_of(module, handler.body) != "refuses"):
                    return parent
    return None


def region_of(module: Module, holder: cst.CSTNode, truth: bool) -> list[cst.CSTNode]:
    """The code that runs only if the test of an `if`, conditional expression, `while` or `assert` comes out so."""
    if type(holder) is cst.Assert:
        return [*following(module, module.tree.statement(holder))] if truth else []
    assert isinstance(holder, cst.If | cst.IfExp | cst.While)
    region: list[cst.CSTNode | None] = [holder.body if truth else holder.orelse]
    other = holder.orelse if truth else holder.body
    other = other.body if type(other) is cst.Else else other
    if isinstance(other, cst.BaseSuite) and exit_of(module, other):
        region += following(module, holder)
    return [each for each in region if each is not None]


def after_nested_exit(module: Module, holder: cst.CSTNode, truth: bool) -> list[cst.CSTNode]:
    """What a test in an inner branch skips when it comes out the other way and leaves, besides its `region_of`."""
    other = (holder.orelse if truth else holder.body) if type(holder) is cst.If else None
    other = other.body if type(other) is cst.Else else other
    found: list[cst.CSTNode] = []
    if isinstance(other, cst.BaseSuite) and exit_of(module, other) == "returns":
        for _, parent in module.tree.lineage(holder):
            if isinstance(parent, cst.FunctionDef | cst.For | cst.While):
                break
            if type(parent) is cst.If and type(module.tree.parent(parent)) is cst.IndentedBlock:
                found += following(module, parent)
    return found


def tests_around(module: Module, node: cst.CSTNode) -> Iterator[tuple[cst.If | cst.IfExp, bool]]:
    """The branches that `node` is in, innermost first, each with the way that its test came out."""
    for child, parent in module.tree.lineage(node):
        if isinstance(parent, cst.If | cst.IfExp) and child is not parent.test:
            yield parent, child is parent.body


def chain_of(statement: cst.If) -> Iterator[cst.If]:
    """An `if` and its `elif`s."""
    link: cst.CSTNode | None = statement
    while type(link) is cst.If:
        yield link
        link = link.orelse


def runs_on_load(module: Module, node: cst.CSTNode) -> bool:
    """Whether a statement runs whenever its module loads, with nothing to catch a failed import."""
    if scopes.function_of(module, node) or module.tree.enclosing(node, cst.If, cst.Match):
        return False
    return not handler_for(module, node, IMPORT_ERRORS)


def neighbour(module: Module, statement: cst.CSTNode, step: int) -> cst.CSTNode | None:
    """The statement before (-1) or after (1) one in its block."""
    block = module.tree.parent(statement)
    if not isinstance(block, cst.IndentedBlock | cst.Module):
        return None
    index = module.tree.index_of(block, statement) + step
    return block.body[index] if 0 <= index < len(block.body) else None


def following(module: Module, statement: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The rest of a statement's block."""
    block = module.tree.parent(statement)
    if not isinstance(block, cst.IndentedBlock | cst.Module):
        return []
    return block.body[module.tree.index_of(block, statement) + 1 :]


def exits_before(module: Module, node: cst.CSTNode) -> Iterator[cst.If]:
    """The earlier `if`s, in the blocks around `node`, whose first branch leaves the block."""
    for child, block in module.tree.lineage(node):
        if isinstance(block, cst.IndentedBlock | cst.Module):
            indexes = _indexes_of_ifs(module, block)
            for index in indexes[: bisect_left(indexes, module.tree.index_of(block, child))]:
                earlier = block.body[index]
                yield from [earlier] if type(earlier) is cst.If and exit_of(module, earlier.body) else []


@remembered
def _indexes_of_ifs(module: Module, block: cst.CSTNode) -> list[int]:
    spans = module.tree.statement_spans(block)
    return [index for index, span in enumerate(spans) if module.outline.masked.startswith("if", span.start)]


def is_handled(module: Module, node: cst.CSTNode) -> bool:
    """Whether the program may carry on when `node` fails for want of a device."""
    return handler_for(module, node, _NO_DEVICE_ERRORS) is not None


@memoized(False)
def has_fallback_in_caller(module: Module, function: cst.CSTNode | None) -> bool:
    """Whether the file runs a function in a short `try` that names the error of a build without CUDA."""
    if type(function) is not cst.FunctionDef or not module.mentions("AssertionError"):
        return False
    for call in flow.calls_to(module, function):
        handlers = getattr(handler_for(module, call, frozenset({"AssertionError"})), "handlers", ())
        quiet = (each.type for each in handlers if each.type and not module.tree.descendants(each, cst.Raise))
        is_named = any("AssertionError" in flow.public_names(module, each) for each in quiet)
        if (is_named and is_probing(module, call)) or has_fallback_in_caller(module, scopes.function_of(module, call)):
            return True
    return False


def is_probing(module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is in a short `try` that is there to catch its failure, and not a lack of memory."""
    is_placing = isinstance(node, cst.BaseString) or (type(node) is cst.Call and last_name(node) == "cuda")
    attempt = handler_for(module, node, _NO_DEVICE_ERRORS if is_placing else _NO_DEVICE_ERRORS | {"AttributeError"})
    if not isinstance(attempt, cst.Try | cst.With):
        return False
    said = (name for handler in getattr(attempt, "handlers", ()) for name in flow.public_names(module, handler))
    if any("OutOfMemory" in name or "out of memory" in name for name in said):
        return False
    is_short = len(module.tree.descendants(attempt.body, cst.SimpleStatementLine)) <= _LONGEST_PROBE
    return is_short and not _is_tried_again(module, node, attempt)


def _is_tried_again(module: Module, node: cst.CSTNode, attempt: cst.Try | cst.With) -> bool:
    """A handler that makes the same call is there for another error."""
    call = node if type(node) is cst.Call else module.tree.enclosing(node, cst.Call)
    again = (
        each for handler in getattr(attempt, "handlers", ()) for each in module.tree.descendants(handler, cst.Call)
    )
    return call is not None and any(last_name(each) == last_name(call) and shape(each) == shape(call) for each in again)
