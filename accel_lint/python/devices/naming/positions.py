"""The places where a value is taken as a device."""

import re
from enum import Enum, auto

import libcst as cst

from accel_lint.facts.conventions import is_device_name, says, words
from accel_lint.facts.machines import device_types
from accel_lint.python.semantic import flow, records, scopes
from accel_lint.python.semantic.definitions import functions_run_by
from accel_lint.python.semantic.names import ACCELERATOR, callee, qualified
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import elements, last_name, positional, receiver, string

_COPES = re.compile(r"^\w*(?:[sS]kip|mock|[pP]atch|Error)\w*$")


class Place(Enum):
    TENSOR = auto()
    """Torch puts data there at once: `x.to(d)`, `torch.zeros(device=d)`."""
    DEVICE = auto()
    """`torch.device(d)`."""
    KIND = auto()
    """A device type without an index: `torch.device(d, 0)`, a mesh, `device_type=d`."""
    LOAD = auto()
    """`map_location`."""
    AMP = auto()
    """The device type of autocast and its kin."""
    SELECTOR = auto()
    """The argument of a device module's function, where an index is welcome: `set_device(d)`."""
    ARGUMENT = auto()
    """A device by its name, for code that cannot be seen: `Model(device=d)`."""


_AMP = {"autocast", "GradScaler", "custom_fwd", "custom_bwd", "is_autocast_enabled", "get_autocast_dtype"}
_DEVICE_MODULE = re.compile(
    rf"torch\.(?:cuda|xpu|npu|hpu|mps|accelerator|get_device_module\(\))\.|{re.escape(ACCELERATOR)}\."
)
_SELECTORS = re.compile(
    r"set_device|synchronize|stream$|memory|mem_get|rng_state|get_device_(?:name|prop|capab)|^(?:Stream|device_index)$"
)
_TENSOR_METHODS = re.compile(r"to$|to_empty$|new_\w+$")


def place_named(name: str) -> Place | None:
    if not is_device_name(name):
        return None
    return Place.LOAD if name == "map_location" else Place.KIND if words(name)[-1] == "type" else Place.ARGUMENT


@memoized()
def place_of(module: Module, node: cst.BaseExpression) -> Place | None:
    """How the expression around `node` takes it as a device, if it does."""
    parent = module.tree.parent(node)
    if isinstance(parent, cst.DictElement | cst.DictComp) and parent.value is node:
        whole = parent if type(parent) is cst.DictComp else module.tree.parent(parent)
        assert isinstance(whole, cst.BaseExpression)
        if place := place_named(string(parent.key) or ""):
            keys = (string(getattr(each, "key", None)) for each in getattr(whole, "elements", ()))
            is_for_autocast = place is Place.KIND and "enabled" in keys
            return None if _is_compared(module, whole) else Place.AMP if is_for_autocast else place
        passed = [*filter(None, (flow.passed_to(module, use) for use in flow.forward(module, whole).uses))]
        if any(not given.star and _as_argument(module, call, given) is Place.LOAD for call, given in passed):
            return Place.LOAD
        entry = records.entry_of(module, whole)
        names = (*(last_name(given.keyword) for _, given in passed), *(entry.path[-1:] if entry else ()))
        return Place.ARGUMENT if "device_map" in names else None
    if type(parent) is cst.Assign and type(target := parent.targets[0].target) is cst.Subscript:
        key = target.slice[0].slice
        return place_named(string(key.value) or "") if type(key) is cst.Index else None
    if type(parent) is cst.Element and _is_test_parameter(module, parent):
        return Place.ARGUMENT
    taken = flow.passed_to(module, node)
    return _as_argument(module, *taken) if taken and not taken[1].star else None


def _is_compared(module: Module, value: cst.CSTNode) -> bool:
    """As what a test expects, also within a list."""
    holders = (parent for _, parent in module.tree.lineage(value))
    holder = next(each for each in holders if not isinstance(each, cst.Element | cst.List | cst.Tuple | cst.Arg))
    return isinstance(holder, cst.Comparison | cst.ComparisonTarget) or last_name(holder).startswith("assert")


def _own_name(module: Module, function: cst.BaseExpression) -> str:
    """Torch's name for what may have been imported under another."""
    name = qualified(module, function) if type(function) is cst.Name else None
    return name.rpartition(".")[2] if name and name.startswith("torch.") and "(" not in name else last_name(function)


def _as_argument(module: Module, call: cst.Call, given: cst.Arg) -> Place | None:
    function, method, name = callee(module, call), _own_name(module, call.func), last_name(given.keyword)
    index = None if given.keyword else positional(call).index(given)
    is_of_device_module = _DEVICE_MODULE.fullmatch(function.rpartition(".")[0].removesuffix(".memory") + ".")
    is_first = index == 0 or name in ("device", "device_type")
    if function == "functools.partial" and (name == "device_type" or index == 1):
        bound = call.args[0].value
        if _own_name(module, bound) in _AMP and not (qualified(module, bound) or "").startswith("torch.cuda."):
            return Place.AMP
    if function == "torch.device" and (is_first or name == "type"):
        return Place.KIND if len(call.args) > 1 else Place.DEVICE
    if is_first and method in _AMP | {"ShardedGradScaler"} and not function.startswith("torch.cuda."):
        return Place.AMP
    if is_first and type(call.func) is cst.Name and _may_be_autocast(module, call.func):
        return Place.AMP
    if is_first and (is_of_device_module or (receiver(call) and _SELECTORS.search(method))):
        return Place.SELECTOR if name or is_of_device_module or method == "set_device" else None
    if is_first and method in ("init_device_mesh", "DeviceMesh", "get_device_module", "get_default_backend_for_device"):
        return Place.KIND
    if name == "map_location" or (function == "torch.load" and index == 1):
        return Place.LOAD
    if is_first and name != "device_type" and receiver(call) and _TENSOR_METHODS.match(method):
        return Place.TENSOR if name or method == "to" else None
    if function.startswith("torch.") and "()" not in function:
        if name == "device" or (index == 0 and method in ("set_default_device", "Generator")):
            return Place.SELECTOR if method in ("Stream", "Event") else Place.TENSOR
        return Place.DEVICE if name == "device_id" else place_named(name)
    if index == 1 and method.endswith("to_device"):
        return Place.ARGUMENT
    if name == "accelerator":
        return Place.KIND
    return place_named(name)


def _may_be_autocast(module: Module, function: cst.Name) -> bool:
    """As after `scope = autocast if mixed else nullcontext`."""
    sources = flow.sources(module, function) if module.mentions("autocast") else ()
    names = (qualified(module, each) or last_name(each) for each in sources if not scopes.is_local(module, each))
    return any(each in ("autocast", "torch.autocast", "torch.amp.autocast") for each in names)


def _is_test_parameter(module: Module, element: cst.Element) -> bool:
    """As in `parametrize("device", ["cuda"])`, on a test that does not skip itself."""
    listed = module.tree.parent(element)
    passed = flow.passed_to(module, listed) if listed else None
    if not passed or last_name(passed[0]) != "parametrize" or not is_device_name(string(passed[0].args[0].value) or ""):
        return False
    if device_types().keys() & {*map(string, elements(listed))} - {"cuda", "cpu"}:
        return False  # no machine has both, so something passes over those that are absent
    test = module.tree.enclosing(element, cst.FunctionDef)
    return test is not None and not any(map(_COPES.search, flow.public_names(module, test)))


def is_shown_as_text(module: Module, value: cst.BaseExpression) -> bool:
    """Whether a value is printed, logged, put in an error, or stored as text under a key that names no device."""
    field = module.tree.parent(value)
    text = module.tree.parent(field) if type(field) is cst.FormattedStringExpression else value
    passed = flow.passed_to(module, text) if text else None
    if not passed or place_of(module, value):
        return False
    if callee(module, passed[0]) == "str":
        holder = module.tree.parent(passed[0])
        is_stored = type(holder) is cst.Assign and type(holder.targets[0].target) is cst.Subscript
        return is_stored and not place_of(module, passed[0])
    if type(module.tree.parent(passed[0])) is cst.Raise:
        return True
    return says("remark", last_name(passed[0])) and (text is not value or not functions_run_by(module, passed[0]))
