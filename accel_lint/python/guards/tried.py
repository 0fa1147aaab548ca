"""Flags that a `try` sets once a use of CUDA has gone well."""

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.guards.reachability import ANYWHERE, PROBE, Reach
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, receiver, small_statements, string_start


def after_trying(module: Module, node: cst.CSTNode) -> Reach:
    """Who gets to a statement of a `try` or its `else`, past the earlier ones."""
    line = module.tree.statement(node)
    owner = module.tree.parent(module.tree.parent(line) or line)
    attempt = module.tree.parent(owner) if type(owner) is cst.Else else owner
    if type(attempt) is not cst.Try or not module.offsets_in(attempt.body, "cuda"):
        return ANYWHERE
    earlier = (each for each in module.tree.body(attempt.body) if module.span(each).end <= module.span(line).start)
    steps = (small for each in earlier for small in small_statements(each))
    values = (each.value for each in steps if isinstance(each, cst.Expr | cst.Assign))
    return PROBE.if_true if any(_fails_without_cuda(module, each) for each in values) else ANYWHERE


def _fails_without_cuda(module: Module, value: cst.BaseExpression) -> bool:
    if type(value) is not cst.Call:
        return False
    name, place = callee(module, value), argument(value, 0 if last_name(value) == "to" else None, "device")
    if name.startswith("torch.cuda."):
        return bool(table("cuda_api").get(name.removeprefix("torch.cuda."), {}).get("raises"))
    is_placed = (string_start(place) or "").partition(":")[0] == "cuda"
    return is_placed or (last_name(value) == "cuda" and receiver(value) is not None)
