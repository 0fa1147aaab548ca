"""Copies to the device that do not wait, from a host tensor that is freed meanwhile."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.guards.context import reach
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import origins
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
_DEEPEST_ITEM = 4
_WAITING = frozenset({"item", "tolist", "cpu", "synchronize", "batch_decode"})


def destination_of(module: Module, call: cst.Call) -> cst.BaseExpression | None:
    device = argument(call, 0, "device") if last_name(call) == "to" else None
    return device if device and (keyword(call, "device") or is_device(module, device)) else None


def background_flag(module: Module, move: cst.Call) -> cst.BaseExpression | None:
    """The `non_blocking` of a move, if it is always true."""
    flag = argument(move, 1 if last_name(move) == "cuda" else None, "non_blocking")
    if flag is None or receiver(move) is None or last_name(move) not in ("cuda", "to"):
        return None
    return flag if all(is_constant(each, "True") for each in flow.sources(module, flag)) else None


def unfinished_copy(module: Module, call: cst.Call) -> frozenset[str]:
    """The machines on which `.to(device, non_blocking=True)` may read a host tensor after it has been freed."""
    if not background_flag(module, call):
        return HOST
    if device := destination_of(module, call):
        on = machines_of(module, device)
    else:
        on = machines_of_kind(module, "cuda") if last_name(call) == "cuda" else HOST
    if not on or not loses_source(module, call):
        return HOST
    return on & reach(module, call).machines - machines_seen_to(module, call)


def loses_source(module: Module, move: cst.Call) -> bool:
    """Whether a copy that does not wait is seen to have its source freed, whichever device it goes to."""
    data = _source(module, move)
    return data is not None and _is_freed(module, data, move)


def may_lose_source(module: Module, move: cst.Call) -> bool:
    """As `loses_source`, unless an object or the caller holds the source, and the move does not replace it.

    A caller that is handed the copy may well put it in the source's place.
    """
    data = _source(module, move)
    if data is None:
        return False
    is_held = isinstance(data, cst.Name | cst.Attribute | cst.Subscript) and not scopes.is_local(
        module, _container(data)
    )
    is_given = any(type(each) is cst.Param for each in flow.sources(module, data))
    is_handed_back = is_given and module.tree.enclosing(move, cst.Return) is not None
    return not is_held or is_handed_back or _is_replaced(module, data, move)


def _source(module: Module, move: cst.Call) -> cst.BaseExpression | None:
    """The tensor whose memory a copy reads in the background, unless no harm can come of that."""
    data = receiver(move) if background_flag(module, move) else None
    if data is None or _is_pinned(module, data) or _is_waited_for(module, move):
        return None
    while type(data) is cst.Call and last_name(data) in _VIEWS and (viewed := receiver(data)):
        data = viewed if not callee(module, data).startswith("torch.") or "(" in callee(module, data) else data.func
    has_values = type(data) is not cst.Call or callee(module, data) != "torch.empty"
    return data if has_values else None


def _is_freed(module: Module, data: cst.BaseExpression, move: cst.Call) -> bool:
    found = tensor_of(module, data)
    if type(data) is cst.Call and last_name(data) in ("from_numpy", "as_tensor") and data.args:
        array = data.args[0].value  # whose memory the tensor may share
        return found.is_on_host and (tensor_of(module, array).library == "python" or _dies(module, array, move))
    if found.is_on_host:
        return _dies(module, data, move)
    if found.on or not is_batch(module, data):
        return False
    while type(data) is cst.Call and not data.args and (converted := receiver(data)):
        data = converted  # `batch.float()` is the batch, or else lives no longer
    if _is_item(module, data):  # which `zip` and its like hold only through its container
        return _is_replaced(module, data, move) or _replaces_container(module, data, move)
    return _is_replaced(module, data, move) and not _outlives_copy(module, data, move)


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
    others = (read for read in reads if read is not data and not scopes.is_on_other_branch(module, read, data))
    return not any(_may_keep(module, read) for read in others)


def _may_keep(module: Module, read: cst.Name) -> bool:
    return not isinstance(module.tree.parent(read), cst.Attribute | cst.Subscript | cst.BinaryOperation)


def _loops_binding(module: Module, data: cst.BaseExpression) -> list[cst.For | cst.CompFor]:
    """The loops whose variable `data` is, if it is nothing else."""
    found = [each.node for each in scopes.reaching(module, data)] if type(data) is cst.Name else []
    loops = [each for each in found if isinstance(each, cst.For | cst.CompFor)]
    return loops if len(loops) == len(found) else []


def _container(data: cst.BaseExpression) -> cst.BaseExpression:
    """The `batch` of `batch["x"].float()`, `batch.items()` and `enumerate(batch)`."""
    if isinstance(data, cst.Subscript | cst.Attribute):
        return _container(data.value)
    if type(data) is cst.Call and last_name(data) in _HOLDING and data.args:
        return _container(data.args[0].value)
    return _container(data.func) if type(data) is cst.Call and receiver(data) else data


def is_batch(module: Module, data: cst.BaseExpression, depth: int = 0) -> bool:
    """A variable of a loop over something that is no collection at hand, as a data loader is, or a part of one."""
    loops = _loops_binding(module, _container(data)) if depth < _DEEPEST_ITEM else []
    return any(_is_loader(module, each.iter) or is_batch(module, each.iter, depth + 1) for each in loops)


def _is_loader(module: Module, iterated: cst.BaseExpression) -> bool:
    if says("data-loader", *flow.public_names(module, iterated)):
        return True
    made = (each for each in origins(module, _container(iterated)) if type(each.node) is cst.Call)
    return any(says("data-loader", last_name(each.node)) for each in made)


def _is_item(module: Module, data: cst.BaseExpression) -> bool:
    """Of a batch: `batch[i]`, or the variable of a loop over one."""
    return type(data) is not cst.Name or any(is_batch(module, each.iter) for each in _loops_binding(module, data))


def _replaces_container(module: Module, data: cst.BaseExpression, move: cst.Call) -> bool:
    """As `batch[key] = value.to(...)` in a loop over `batch`, and `batch = [each.to(...) for each in batch]`."""
    containers = [shape(_container(each.iter)) for each in _loops_binding(module, data)]
    if containers:
        return any(shape(_container(each)) in containers for each in _targets(module, move))
    return shape(_container(data)) in map(shape, _targets(module, move))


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


def _targets(module: Module, move: cst.Call) -> list[cst.BaseExpression]:
    statement = module.tree.enclosing(move, cst.Assign)
    wholes = (each.target for each in (statement.targets if statement else ()))
    return [each for whole in wholes for each in elements(whole) or [whole]]


def _is_replaced(module: Module, data: cst.BaseExpression, move: cst.Call) -> bool:
    """As in `x = x.to(...)`."""
    return shape(data) in map(shape, _targets(module, move))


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
