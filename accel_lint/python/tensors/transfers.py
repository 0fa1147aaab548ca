"""Copies to the device that do not wait, from a host tensor that is freed meanwhile."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.guards.context import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, is_constant, keyword, last_name, receiver, shape
from accel_lint.python.tensors.inference import machines_of, tensor_of
from accel_lint.python.tensors.placement import HOST, is_device, machines_of_kind, machines_seen_to

_VIEWS = frozenset(
    {
        "contiguous",
        "detach",
        "expand",
        "flatten",
        "permute",
        "reshape",
        "squeeze",
        "t",
        "transpose",
        "unsqueeze",
        "view",
    }
)
_HOLDING = frozenset({"enumerate", "zip", "tqdm"})
_WAITING = frozenset({"item", "tolist", "cpu", "synchronize", "batch_decode"})


def destination_of(module: Module, call: cst.Call) -> cst.BaseExpression | None:
    device = argument(call, 0, "device") if last_name(call) == "to" else None
    return device if device and (keyword(call, "device") or is_device(module, device)) else None


def unfinished_copy(module: Module, call: cst.Call) -> frozenset[str]:
    """The machines on which `.to(device, non_blocking=True)` may read a host tensor after it has been freed."""
    flag, data = argument(call, None, "non_blocking"), receiver(call)
    if flag is None or data is None or not all(is_constant(each, "True") for each in flow.sources(module, flag)):
        return HOST
    device = destination_of(module, call)
    on = (
        machines_of(module, device)
        if device
        else machines_of_kind(module, "cuda")
        if last_name(call) == "cuda"
        else HOST
    )
    if not on or not _is_freed(module, data, call) or _is_pinned(module, data) or _is_waited_for(module, call):
        return HOST
    return on & reach(module, call).machines - machines_seen_to(module, call)


def _is_freed(module: Module, data: cst.BaseExpression, move: cst.Call) -> bool:
    while type(data) is cst.Call and last_name(data) in _VIEWS and (viewed := receiver(data)):
        data = viewed if not callee(module, data).startswith("torch.") or "(" in callee(module, data) else data.func
    if type(data) is cst.Call and callee(module, data) == "torch.empty":
        return False  # it has no values to get wrong
    found = tensor_of(module, data)
    if type(data) is cst.Call and last_name(data) in ("from_numpy", "as_tensor") and data.args:
        array = data.args[0].value  # whose memory the tensor may share
        return found.is_on_host and (tensor_of(module, array).library == "python" or _dies(module, array, move))
    if found.is_on_host:
        return _dies(module, data, move)
    is_dropped = not found.on and _is_batch(module, data) and _is_replaced(module, data, move)
    return is_dropped and not _outlives_copy(module, data, move)


def _dies(module: Module, data: cst.BaseExpression, move: cst.Call) -> bool:
    """Whether it is made on the spot, or is held only by a local variable that has no later use."""
    if not isinstance(data, cst.Name | cst.Attribute | cst.Subscript):
        return True
    if type(data) is not cst.Name or not scopes.is_local(module, data):
        return _is_replaced(module, data, move) and type(data) is cst.Name and not scopes.function_of(module, data)
    bindings = scopes.reaching(module, data)
    if not all(isinstance(each.value, cst.Call | cst.BinaryOperation) for each in bindings):
        return False
    reads = (read for each in bindings if type(each.target) is cst.Name for read in scopes.reads(module, each.target))
    return not any(read is not data and _may_keep(module, read) for read in reads)


def _may_keep(module: Module, read: cst.Name) -> bool:
    return not isinstance(module.tree.parent(read), cst.Attribute | cst.Subscript | cst.BinaryOperation)


def _is_batch(module: Module, data: cst.BaseExpression) -> bool:
    """A variable of a loop over something that is no collection at hand, as a data loader is."""
    loops = [each.node for each in scopes.reaching(module, data)] if type(data) is cst.Name else []
    if not loops or not all(type(each) is cst.For for each in loops):
        return False
    said = (name for each in loops if type(each) is cst.For for name in flow.public_names(module, each.iter))
    return says("data-loader", *said)


def _outlives_copy(module: Module, batch: cst.BaseExpression, move: cst.Call) -> bool:
    """`zip` and its like hold a batch until the next, by when a loop that reads a result has waited for the device."""
    loop = module.tree.enclosing(move, cst.For)
    if not loop or type(batch) is not cst.Name or any(each.node is not loop for each in scopes.reaching(module, batch)):
        return False
    if not all(last_name(each) in _HOLDING for each in flow.sources(module, loop.iter)):
        return False
    later = (each for each in module.tree.descendants(loop.body, cst.Call) if module.span(each) > module.span(move))
    waits = (each for each in later if last_name(each) in _WAITING and not _is_known_on_host(module, receiver(each)))
    return any(module.tree.enclosing(each, cst.If, cst.IfExp, cst.For) is loop for each in waits)


def _is_known_on_host(module: Module, data: cst.BaseExpression | None) -> bool:
    return data is not None and tensor_of(module, data).on == HOST


def _is_replaced(module: Module, data: cst.BaseExpression, move: cst.Call) -> bool:
    """As in `x = x.to(...)`."""
    statement = module.tree.enclosing(move, cst.Assign)
    targets = (
        each for whole in (statement.targets if statement else ()) for each in elements(whole.target) or [whole.target]
    )
    return shape(data) in map(shape, targets)


def _is_pinned(module: Module, data: cst.BaseExpression) -> bool:
    """Torch keeps pinned memory until its copies are done."""
    return any("pin_memory" in flow.public_names(module, each) for each in (data, *flow.sources(module, data)))


def _is_waited_for(module: Module, move: cst.Call) -> bool:
    """Only a variable lives until then."""
    data = receiver(move)
    if type(data) is not cst.Name or _is_replaced(module, data, move):
        return False
    waits = module.select(cst.Call, "synchronize", scope=scopes.function_of(module, move))
    return any(last_name(each) == "synchronize" and module.span(each) > module.span(move) for each in waits)
