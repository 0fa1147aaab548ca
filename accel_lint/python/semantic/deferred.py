"""Calls that a library makes on the caller's behalf, as `Thread(target=run, args=(x,))` makes `run(x)`."""

import libcst as cst

from accel_lint.python.semantic import flow
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.memo import remembered
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, string

UNSEEN = cst.Name("unseen")
"""Stands for an argument that is written nowhere, such as a worker's rank. It is in no tree."""

# The function comes first, and its arguments follow.
_INLINE = ("functools.partial", "asyncio.to_thread", "torch.utils.checkpoint.checkpoint")
# The function's position and keyword, with its `args` next; and whether it is given a rank before those.
_PACKED = {
    "Thread": (1, "target", False),
    "Process": (1, "target", False),
    "apply_async": (0, "func", False),
    "notebook_launcher": (0, "function", False),
    "spawn": (0, "fn", True),
    "start_processes": (0, "fn", True),
}
_NAMES = frozenset({*_PACKED, "submit", *(each.rpartition(".")[2] for each in _INLINE)})


def arranged_by(module: Module, call: cst.Call) -> cst.Call | None:
    """The call as if it were written out. It is in no tree, but its function and values are."""
    return _arranged_by(module, call) if last_name(call) in _NAMES else None


@remembered
def _arranged_by(module: Module, call: cst.Call) -> cst.Call | None:
    name = last_name(call)
    if name in _PACKED:
        position, keyword, has_rank = _PACKED[name]
        function = argument(call, position, keyword)
        given = [cst.Arg(UNSEEN)] * has_rank + _unpacked(argument(call, position + 1, "args"))
        given += _named(argument(call, None, "kwargs", "kwds"))
    elif (name == "submit" or callee(module, call) in _INLINE) and call.args and not call.args[0].keyword:
        function = None if call.args[0].star else call.args[0].value
        given = [*call.args[1:], *[cst.Arg(UNSEEN, star="**")] * (name == "partial")]
    else:
        return None
    return cst.Call(function, given) if function else None


def _unpacked(packed: cst.BaseExpression | None) -> list[cst.Arg]:
    if not isinstance(packed, cst.Tuple | cst.List):
        return [cst.Arg(packed, star="*")] if packed else []
    return [cst.Arg(each.value, star="*" if type(each) is cst.StarredElement else "") for each in packed.elements]


def _named(table: cst.BaseExpression | None) -> list[cst.Arg]:
    keys = [string(getattr(each, "key", None)) or "" for each in getattr(table, "elements", ())]
    if type(table) is not cst.Dict or not all(key.isidentifier() for key in keys):
        return [cst.Arg(table, star="**")] if table else []
    return [cst.Arg(each.value, cst.Name(key)) for key, each in zip(keys, table.elements, strict=True)]


def _arranged_around(module: Module, node: cst.CSTNode) -> cst.Call | None:
    parent = module.tree.parent(node)
    is_packed = isinstance(parent, cst.Element | cst.DictElement)
    passed = flow.passed_to(module, (module.tree.parent(parent) or node) if parent and is_packed else node)
    return arranged_by(module, passed[0]) if passed else None


def call_of(module: Module, function: cst.BaseExpression) -> cst.Call | None:
    """As `flow.call_of`, or the call that is arranged for it."""
    call = flow.call_of(module, function) or _arranged_around(module, function)
    return call if call and call.func is function else None


def passed_to(module: Module, value: cst.BaseExpression) -> tuple[cst.Call, cst.Arg] | None:
    """The arranged call of which a value is an argument, or else as `flow.passed_to`."""
    call = _arranged_around(module, value)
    arranged = ((call, each) for each in (call.args if call else ()) if call and each.value is value)
    return next(arranged, None) or flow.passed_to(module, value)
