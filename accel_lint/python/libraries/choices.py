"""The lists of device types that an option parser or a validated settings class accepts."""

from typing import NamedTuple

import libcst as cst

from accel_lint.facts.conventions import is_device_name
from accel_lint.facts.tables import table
from accel_lint.project import graph
from accel_lint.python.devices.naming.literals import literal_in
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.names import qualified
from accel_lint.python.semantic.options import option_names
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, elements, last_name, string


class DeviceChoices(NamedTuple):
    at: cst.BaseExpression
    items: list[cst.BaseExpression]
    default: cst.BaseExpression | None


def device_choices(module: Module, node: cst.Call | cst.AnnAssign | cst.Param) -> DeviceChoices | None:
    """Only of a device for torch. A default of CUDA is a finding of its own, whose fix opens the list."""
    found = _of_option(module, node) if isinstance(node, cst.Call) else _of_annotation(module, node)
    names = [string(each) for each in found.items] if found else []
    if not found or "cuda" not in names or None in names or not graph.is_imported(module.project, "torch"):
        return None
    if module.import_offsets(table("libraries")["own-runtime"]) and not module.import_offsets(["torch"]):
        return None
    defaults = (literal_in(module, each) for each in (flow.sources(module, found.default) if found.default else ()))
    return None if isinstance(node, cst.Call) and any(each and each.kind == "cuda" for each in defaults) else found


def _of_option(module: Module, call: cst.Call) -> DeviceChoices | None:
    if last_name(call) == "DEFINE_enum" and (values := argument(call, 2, "enum_values")):
        is_for_device = is_device_name(string(argument(call, 0, "name")) or "")
        return DeviceChoices(values, elements(values), None) if is_for_device else None
    if last_name(call) not in ("add_argument", "option", "Option", "add_option"):
        return None
    kind = argument(call, None, "type", "click_type")
    given = argument(kind, 0, "choices") if type(kind) is cst.Call and last_name(kind) == "Choice" else None
    given = given or argument(call, None, "choices")
    if given is None or not any(map(is_device_name, option_names(call))):
        return None
    lists = flow.sources(module, given)
    return DeviceChoices(given, elements(lists[0]), argument(call, None, "default")) if len(lists) == 1 else None


def _of_annotation(module: Module, node: cst.AnnAssign | cst.Param) -> DeviceChoices | None:
    name, default = (node.name, node.default) if isinstance(node, cst.Param) else (node.target, node.value)
    if node.annotation is None or not is_device_name(last_name(name)):
        return None
    holder = scopes.scope_of(module, name)
    if type(holder) is cst.ClassDef:
        is_enforced = any((qualified(module, base.value) or "").startswith("pydantic") for base in holder.bases)
    else:
        decorators = holder.decorators if type(holder) is cst.FunctionDef and type(node) is cst.Param else ()
        is_enforced = any(last_name(each.decorator) == "command" for each in decorators)
    for listed in module.tree.descendants(node.annotation, cst.Subscript) if is_enforced else ():
        if last_name(listed.value) == "Literal":
            items = [each.slice.value for each in listed.slice if type(each.slice) is cst.Index]
            return DeviceChoices(listed, items, default)
    return None
