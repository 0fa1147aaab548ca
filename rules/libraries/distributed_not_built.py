from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.model import DISTRIBUTED_IS_BUILT, Model
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import Example, Hazard, rule

_PROBES = ("is_initialized", "is_torchelastic_launched")
_RANK = """
import torch.distributed as dist

def rank():
    return dist.get_rank() if {}dist.is_initialized() else 0
"""


@rule(
    "ACC835",
    "distributed-not-built",
    nodes=[cst.Call],
    triggers=_PROBES,
    targets=ROCM,
    unless=lambda model: model.is_backend_file() or model.has_tests(),
    port="only",
    causes=lambda model, node: ["distributed"],
    examples=[Example(_RANK.format(""), _RANK.format("dist.is_available() and "), fixed=True)],
)
def distributed_not_built(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """`torch.distributed.is_initialized()` asked without `is_available()`.

    A torch that was built without the package lacks the function, as AMD's wheels for Windows did until June 2026.
    Code that goes on to start a process group, or that refuses to run without one, is not reported.
    """
    if last_name(call) not in _PROBES or model.callee(call) != f"torch.distributed.{last_name(call)}":
        return
    if model.handler_for(call, frozenset({"AttributeError"})) or _needs_a_group(model, call):
        return
    reached = model.reach(call)
    if "rocm" in reached.machines and reached.known.isdisjoint({DISTRIBUTED_IS_BUILT, model.callee(call)}):
        message = f"`{last_name(call)}` is missing where torch was built without it; ask `is_available()` first"
        yield Hazard(call, message)


def _needs_a_group(model: Model, call: cst.Call) -> bool:
    """Whether the code would fail in such a build all the same."""
    statement = model.tree.statement(call)
    if model.tree.enclosing(call, cst.Assert):
        return True
    if type(statement) is cst.If:
        branches = (statement.body, statement.orelse.body if type(statement.orelse) is cst.Else else statement.body)
        if any(model.exit_of(each) == "refuses" for each in branches):
            return True
    starts = model.select(cst.Call, "init_process_group", scope=model.scope_of(call))
    return any(last_name(each) == "init_process_group" for each in starts)
