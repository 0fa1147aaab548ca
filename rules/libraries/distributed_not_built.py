import os
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.project.packages import packages_above
from accel_lint.python.model import DISTRIBUTED_IS_BUILT, Model
from accel_lint.python.syntax.nodes import called, last_name, small_statements
from accel_lint.rule import Example, Hazard, rule

_PROBES = ("is_initialized", "is_torchelastic_launched")
_START = "init_process_group"
_ALWAYS_THERE = ("is_available", "*", "rpc", "autograd", "nn")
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
    Code that goes on to start a process group, or that refuses to run without one, is not reported. Nor is a file
    whose loading imports the package's members by name, and so fails there first.
    """
    if last_name(call) not in _PROBES or model.callee(call) != f"torch.distributed.{last_name(call)}":
        return
    if model.handler_for(call, frozenset({"AttributeError"})) or _needs_a_group(model, call):
        return
    reached = model.reach(call)
    if "rocm" in reached.machines and reached.known.isdisjoint({DISTRIBUTED_IS_BUILT, model.callee(call)}):
        message = f"`{last_name(call)}` is missing where torch was built without it; ask `is_available()` first"
        if not model.is_never_run(call):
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
    scope = model.scope_of(call)
    if any(_starts(model, scope)) or _imports_members(model):
        return True
    earlier = (each for each in _plain_calls(model, scope) if model.span(each) < model.span(call))
    if any(_is_member(model.callee(each)) for each in earlier):
        return True
    helpers = (found for each in _plain_calls(model, scope) for found in model.functions_run_by(each))
    return any(each in _plain_calls(other, helper) for other, helper in helpers for each in _starts(other, helper))


def _is_member(name: str) -> bool:
    """Of what such a build lacks."""
    return name.startswith("torch.distributed.") and name.split(".")[2] not in _ALWAYS_THERE


def _imports_members(model: Model) -> bool:
    """In what has to be loaded before the file runs: its packages, and what they and it import."""
    own = model.source.path
    packages = (os.path.join(each, "__init__.py") for each in packages_above(model.project, own))
    loaded = {path for start in (own, *packages) for path in model.loaded_with(start).files}
    others = filter(None, map(model.open, sorted(loaded.intersection(model.project.files_with("distributed")))))
    imports = (each for other in (model, *others) for each in other.index.imports)
    return any(_is_member(each.path) for each in imports if not each.is_deferred and not each.is_tried)


def _starts(model: Model, scope: cst.CSTNode) -> list[cst.Call]:
    return [each for each in model.select(cst.Call, _START, scope=scope) if last_name(each) == _START]


def _plain_calls(model: Model, function: cst.CSTNode) -> list[cst.Call]:
    """The calls that a function always makes, as statements of its own."""
    lines = model.tree.body(function.body) if type(function) is cst.FunctionDef else ()
    found = (called(small) for line in lines for small in small_statements(line))
    return [each for each in found if each and not any(model.exits_before(each))]
