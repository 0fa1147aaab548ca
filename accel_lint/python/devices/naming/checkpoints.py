"""Calls of `torch.load` that put tensors back on whichever device they were saved from."""

import re

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.devices.naming.literals import holds_device
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import lineage
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import DEVICE_MODULE, callee, qualified
from accel_lint.python.semantic.records import key_of
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, argument, has_stars, is_constant, last_name, shape, string

_LOAD = re.compile(rf"(?:torch|{DEVICE_MODULE})\.load")
_DOWNLOAD = re.compile(r"torch(?:vision)?\.[\w.]+\.(?:load_state_dict_from_url|load_url)")
_SAVED_ON_CPU = "://download.pytorch.org/"


def map_location_of(module: Module, call: cst.Call) -> cst.BaseExpression | None:
    return argument(call, 2 if _DOWNLOAD.fullmatch(callee(module, call)) else 1, "map_location")


def is_unmapped_load(module: Module, call: cst.Call) -> bool:
    """Of a file that may come from another machine."""
    is_download = _DOWNLOAD.fullmatch(callee(module, call))
    if not (is_download or _LOAD.fullmatch(callee(module, call))) or has_stars(call):
        return False
    if (location := map_location_of(module, call)) and not _is_left_none(module, location):
        return False
    if is_download:  # anything but plain weights may be TorchScript, which takes no mapping
        return _is_from_elsewhere(module, argument(call, 0, "url")) and _only_fills_modules(module, call)
    return not _is_saved_here(module, call) and not _is_cache_of_dataset(module, call)


@memoized(False)
def _is_from_elsewhere(module: Module, url: cst.BaseExpression | None) -> bool:
    """Whether an address is seen to be another than torchvision's, whose weights most such calls fetch."""
    for other, each in origins(module, url) if url else ():
        if type(each) is cst.Subscript:
            tables = (found for found in origins(other, each.value) if type(found.node) is cst.Dict)
            wanted = key_of(each)
            entries = ((owner, entry) for owner, table in tables for entry in getattr(table, "elements", ()))
            if any(
                _is_from_elsewhere(owner, entry.value)
                for owner, entry in entries
                if type(entry) is cst.DictElement and wanted in (None, string(entry.key))
            ):
                return True
        elif "://" in (text := string(each) or "") and _SAVED_ON_CPU not in text:
            return True
    return False


@memoized(False)
def _is_left_none(module: Module, value: cst.BaseExpression) -> bool:
    """Here, or by one of the project's calls, through parameters that are only handed on."""
    found = scopes.reaching(module, value) if type(value) is cst.Name else ()
    if len(found) != 1 or type(parameter := found[0].node) is not cst.Param:
        return is_constant(value, "None")
    if not all(flow.passed_to(module, each) for each in scopes.reads(module, parameter.name)):
        return False
    given = [*calls.arguments(module, parameter)]
    return all(given) and any(each and _is_left_none(each.module, each.node) for each in given)


def may_load_on_cpu(module: Module, call: cst.Call) -> bool:
    """Whether nothing depends on where the loaded tensors are."""
    return is_moved_at_once(module, call) or _only_fills_modules(module, call)


def _is_saved_here(module: Module, load: cst.Call) -> bool:
    path = _path_of(module, argument(load, 0, "f"))
    saves = (each for each in module.select(cst.Call, r"save\b") if callee(module, each) == "torch.save")
    for save in saves if path else ():
        if (
            scopes.function_of(module, save) is scopes.function_of(module, load)
            and _path_of(module, argument(save, 1, "f")) == path
        ):
            apart = [
                holder
                for holder, truth in tests_around(module, load)
                if (holder, not truth) in tests_around(module, save)
            ]
            if (
                any(_mentions(module, each.test, path) for each in apart)
                if apart
                else module.span(save) < module.span(load)
            ):
                return True
    return False


def _is_cache_of_dataset(module: Module, load: cst.Call) -> bool:
    """A data set that saves a file in one method and loads it in another."""
    holder = module.tree.enclosing(load, cst.ClassDef)
    if holder is None or ("", "Dataset") not in lineage(module, holder):
        return False
    saves = (each for each in module.select(cst.Call, r"save\b", scope=holder) if callee(module, each) == "torch.save")
    loaded, *saved = (
        _opened(module, each) for each in (argument(load, 0, "f"), *(argument(one, 1, "f") for one in saves))
    )
    return loaded is not None and any(each and shape(each) == shape(loaded) for each in saved)


def _mentions(module: Module, test: cst.BaseExpression, path: object) -> bool:
    """As `os.path.exists(path)`, which makes the file a cache."""
    return any(
        _path_of(module, each) == path
        for each in module.tree.descendants(test, cst.Name, cst.Attribute, cst.Call, *STRINGS)
    )


def _opened(module: Module, file: cst.CSTNode | None) -> cst.CSTNode | None:
    """The path, for a file that `with open(path) as file` gives."""
    found = scopes.reaching(module, file) if type(file) is cst.Name else []
    item = found[-1].node.item if found and type(found[-1].node) is cst.WithItem else None
    return argument(item, 0, "file") if type(item) is cst.Call and callee(module, item) == "open" else file


def _path_of(module: Module, file: cst.CSTNode | None) -> object:
    """Equal for two expressions that are spelt alike and whose variables have the same values."""
    if (path := _opened(module, file)) is None:
        return None
    names = (each for each in module.tree.descendants(path, cst.Name) if scopes.is_variable(module, each))
    return shape(path), [[each.target for each in scopes.reaching(module, name)] for name in names]


def is_moved_at_once(module: Module, call: cst.Call) -> bool:
    """As `torch.load(path).to(device)`."""
    member = module.tree.parent(call)
    move = flow.call_of(module, member) if type(member) is cst.Attribute else None
    given = argument(move, 0, "device") if move and last_name(move) == "to" else None
    if given is None:
        return last_name(move) in ("cuda", "cpu")
    return holds_device(module, given) or qualified(module, given) == "torch.get_default_device()"


def _through_entries(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = module.tree.parent(node)
    if type(parent) is cst.Subscript and parent.value is node and not _is_counter(parent.slice[0].slice):
        return parent
    call = flow.call_of(module, parent) if type(parent) is cst.Attribute and parent.attr.value == "get" else None
    return call if call and not says("counter", string(argument(call, 0)) or "") else None


def _is_counter(index: cst.CSTNode) -> bool:
    return type(index) is cst.Index and says("counter", string(index.value) or "")


def _only_fills_modules(module: Module, call: cst.Call) -> bool:
    """`load_state_dict` copies to wherever the module is, so nothing then depends on where a checkpoint was."""
    is_loaded = False
    for other, found in destinations(module, call, _through_entries):
        if any(type(each) is cst.Attribute for each in found.holders):
            return False
        for use in found.uses:
            parent, passed = other.tree.parent(use), flow.passed_to(other, use)
            if passed and last_name(passed[0]) == "load_state_dict":
                if argument(passed[0], 2, "assign"):
                    return False  # the module then takes the tensors themselves
                is_loaded = True
            elif not isinstance(parent, cst.Subscript | cst.ComparisonTarget | cst.If | cst.Del):
                if type(parent) is not cst.Attribute or parent.attr.value not in ("get", "keys"):
                    return False
    return is_loaded
