"""Whether data of unknown place comes from the project's users, who may have it on the device."""

from collections.abc import Iterator
from itertools import islice

import libcst as cst

from accel_lint.project.packages import locate
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import functions, lineage
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.values import Value, origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, last_name, moved_by, receiver, root_name
from accel_lint.python.tensors.containers import held_by
from accel_lint.python.tensors.inference import machines_of, tensor_of
from accel_lint.python.tensors.placement import HOST, prepares_data
from accel_lint.python.tensors.suppliers import given_to

_HANDING_ON = ("torch.", "einops.", "copy.")
_COLLECTING = frozenset({"enumerate", "iter", "list", "next", "reversed", "sum", "tuple", "zip"})
_CONVERTING = frozenset({"torch.as_tensor", "torch.asarray"})
_READING = frozenset({"torch.load", "torch.jit.load", "torch.hub.load"})
_STAY_TENSORS = frozenset({"sum", "ne", "gt", "eq", "long", "int", "clamp", "view", "squeeze", "index_select", "sort"})
_TO_HOST = ("cpu", "numpy", "tolist")
_MOST_FOLLOWED = 30
_HOLDING_DEVICE_DATA = frozenset({"Module", "LightningModule", "Optimizer"})


def is_users_data(module: Module, start: cst.CSTNode) -> bool:
    """Whether it is computed from a tensor on the device, a network's state, or an argument from outside."""
    seen, pending = {calls.site_of(module, start)}, [Value(module, start)]
    for other, node in pending:  # which grows meanwhile
        on = _place_of(other, node)
        if on or (on is None and _is_from_outside(other, node)):
            return True
        if on is None:
            earlier = [each for each in computed_from(other, node) if calls.site_of(*each) not in seen]
            if type(node) is cst.Call and callee(other, node) in _CONVERTING:  # mostly given numbers and arrays
                earlier = [each for each in earlier if tensor_of(*each).library == "torch"]
            seen.update(calls.site_of(*each) for each in earlier)
            pending += earlier
    return False


def is_seen_moved(module: Module, start: cst.BaseExpression) -> bool:
    """Whether a tensor is computed from one that the project moves to the device, with no way back to the host."""
    return any(_are_moved(module, start))


def is_always_moved(module: Module, start: cst.BaseExpression) -> bool:
    return all(_are_moved(module, start))


def _are_moved(module: Module, start: cst.BaseExpression) -> Iterator[bool]:
    pending = [Value(module, start)]
    for other, value in pending:  # which grows meanwhile
        assert isinstance(value, cst.BaseExpression)
        made_of = [*islice(origins(other, value), _MOST_FOLLOWED)]
        # As after `if is_tensor(lengths): lengths = lengths.tolist()`.
        if len(made_of) == _MOST_FOLLOWED or any(_is_fetched(other, value, each.node) for each in made_of):
            yield False
            continue
        for owner, made in made_of:
            found = tensor_of(owner, made)
            operand = _first_operand(owner, made) if found.on != HOST and len(pending) < _MOST_FOLLOWED else None
            if operand is None:
                yield bool(moved_by(made) and found.on and found.library == "torch")
            elif Value(owner, operand) not in pending:
                pending.append(Value(owner, operand))


def _is_fetched(module: Module, value: cst.BaseExpression, made: cst.CSTNode) -> bool:
    """Whether `made` brings the same variable to the host, if a test of that variable finds the need."""
    is_own = type(made) is cst.Call and last_name(made) in _TO_HOST and type(value) is cst.Name
    if not is_own or made not in flow.sources(module, value, True) or last_name(root_name(made)) != last_name(value):
        return False
    branch = module.tree.enclosing(made, cst.If)
    return branch is not None and bool(module.tree.names(last_name(value), branch.test))


def _first_operand(module: Module, made: cst.CSTNode) -> cst.BaseExpression | None:
    match made:
        case cst.Subscript(value=whole):
            return whole
        case cst.Assign(value=cst.Call() as call) if last_name(call) == "sort":
            return _first_operand(module, call)
        case cst.BinaryOperation(left=left) | cst.Comparison(left=left):
            return left
        case cst.Call() if last_name(made) in _STAY_TENSORS:
            return argument(made, 0) if callee(module, made) == f"torch.{last_name(made)}" else receiver(made)
    return None


def _place_of(module: Module, node: cst.CSTNode) -> frozenset[str] | None:
    """Any function that is given a device is taken to put its result there."""
    found, device = tensor_of(module, node), argument(node, None, "device") if type(node) is cst.Call else None
    if found.library in ("numpy", "python"):
        return HOST
    return machines_of(module, device) if found.on is None and device else found.on


def _is_from_outside(module: Module, node: cst.CSTNode) -> bool:
    holder = scopes.class_of_self(module, node.value) if type(node) is cst.Attribute else None
    if holder:
        return any(name in _HOLDING_DEVICE_DATA for _, name in lineage(module, holder))
    if type(node) is not cst.Param or node.name.value in ("self", "cls") or prepares_data(module, node):
        return False
    function = scopes.scope_of(module, node.name)
    if type(function) is not cst.FunctionDef or any(tensor_of(*each).is_on_host for each in given_to(module, node)):
        return False
    # Whatever the project is not seen to call is called by its users, or by a framework.
    return calls.is_open(module, function) or not given_to(module, node)


def computed_from(module: Module, node: cst.CSTNode) -> Iterator[Value]:
    if type(node) is cst.Param:
        yield from given_to(module, node)
    elif type(node) is cst.Call and (called := functions(module, node)):
        yield from (
            Value(other, each.value) for other, one in called for each in flow.returns(other, one) if each.value
        )
    else:
        yield from (Value(module, each) for each in _parts(module, node))


def _parts(module: Module, node: cst.CSTNode) -> list[cst.CSTNode]:
    match node:
        case cst.Call():
            return _operands(module, node)
        case cst.Name() | cst.Attribute() | cst.IfExp() if node not in (ways := flow.sources(module, node)):
            return [*ways]
        case cst.Attribute() | cst.Subscript() | cst.Assign():
            return [node.value]
        case cst.AugAssign():
            return [node.target, node.value]
        case cst.BinaryOperation():
            return [node.left, node.right]
        case cst.UnaryOperation():
            return [node.expression]
        case cst.For() | cst.CompFor():
            return [node.iter]
        case cst.List() | cst.ListComp() | cst.GeneratorExp() | cst.Dict():
            return held_by(module, node)
        case cst.Arg() | cst.StarredElement():
            return [node.value]
    return [*elements(node)]


def _operands(module: Module, call: cst.Call) -> list[cst.CSTNode]:
    """None at all for another library's function, which may as well read a file."""
    name, holder = callee(module, call), receiver(call)
    given: list[cst.CSTNode] = [each.value for each in call.args if not each.keyword]
    if name in _COLLECTING or (name.startswith(_HANDING_ON) and "(" not in name):
        return [] if name in _READING else given
    if holder and not scopes.class_of_self(module, holder):
        return [holder]
    is_variable = type(call.func) is cst.Name and not name
    is_own = holder or is_variable or locate(module.project, module.source.path, name)
    return [call.func, *given] if is_own else []
