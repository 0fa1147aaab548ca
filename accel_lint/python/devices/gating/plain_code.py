"""Code that is seen to run on any device. Whatever is not known to do so is not plain."""

import builtins
from functools import cache

import libcst as cst

from accel_lint.facts.conventions import backend_words, is_class_name, says
from accel_lint.facts.tables import table
from accel_lint.python.devices.gating.obstacles import obstacle_in
from accel_lint.python.devices.gating.selection import Code
from accel_lint.python.devices.sites import PORTABLE, sites_in
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import definitions, functions
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    STRINGS,
    is_constant,
    last_name,
    receiver,
    string_start,
)
from accel_lint.python.syntax.tree import N

_NEUTRAL = ("numpy.", "math.", "os.path.")
_FUNCTIONS = frozenset(dir(builtins)) - {"print", "getattr", "setattr", "eval", "exec", "exit", "quit", "__import__"}
_METHODS = frozenset({*dir(list), *dir(dict), *dir(str)})
_NOT_FOR_ALL = ("gpu", "pin_memory", "record_stream")
_STATEMENTS = (cst.Import, cst.ImportFrom, cst.Raise, cst.Assert, cst.FunctionDef, cst.ClassDef, cst.Try, cst.With)


@cache
def _of_tensors() -> frozenset[str]:
    known = table("tensors")
    groups = (known[each] for each in ("keeps", "floating", "reduces", "combines", "products"))
    return frozenset().union(*groups, known["torch"]["factories"], known["torch"]["casts"])


def is_plain(module: Module, region: Code) -> bool:
    def found(*kinds: type[N]) -> list[N]:
        return [each for root in region for each in module.tree.descendants(root, *kinds)]

    if any(module.tree.descendants(root, *_STATEMENTS) for root in region) or sites_in(module, region):
        return False
    texts = (string_start(each) or "" for root in region for each in module.tree.descendants(root, *STRINGS))
    said = (*map(last_name, found(cst.Attribute)), *texts)
    if any(backend_words(each) or each.lower() in _NOT_FOR_ALL or says("double-precision", each) for each in said):
        return False
    are_calls_plain = all(_is_plain_call(module, each) for each in found(cst.Call))
    return are_calls_plain and all(_is_plain_name(module, each) for each in found(cst.Name))


def _is_plain_call(module: Module, call: cst.Call) -> bool:
    name, word, held = callee(module, call), last_name(call), receiver(call)
    if name.startswith(_NEUTRAL):
        return True
    if name.startswith("torch.") and "()" not in name:
        return word in _of_tensors() or (name == f"torch.nn.{word}" and is_class_name(word) and "Parallel" not in word)
    if held is None or functions(module, call):
        return name in _FUNCTIONS
    while type(held) is cst.Attribute:
        held = held.value
    # What a plain call or a sum gives is a tensor or one of Python's own values.
    return word in _of_tensors() or word in _METHODS or isinstance(held, cst.Call | cst.BinaryOperation)


def _is_plain_name(module: Module, name: cst.Name) -> bool:
    """Not a flag that is switched on, a None that asks for a default, nor a function, class or package."""
    if is_constant(name, "True", "None"):
        return isinstance(module.tree.parent(name), cst.Arg | cst.Index)
    if not scopes.is_read(module, name):
        return True
    if "()" in (qualified(module, name) or "()"):
        return not any(isinstance(each.binding.node, calls.Callee) for each in definitions(module, name))
    whole: cst.BaseExpression = name
    while type(parent := module.tree.parent(whole)) is cst.Attribute:
        whole = parent
    path = qualified(module, whole) or ""
    is_common = path.removeprefix("torch.") in table("tensors")["torch"]["common"]
    is_of_torch = path.startswith("torch.") and (is_common or flow.call_of(module, whole) is not None)
    return is_of_torch or path.startswith(_NEUTRAL) or path in _FUNCTIONS


def _through_sums(module: Module, value: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = module.tree.parent(value)
    if type(parent) is cst.FormattedStringExpression:
        return cst.ensure_type(module.tree.parent(parent), cst.FormattedString)
    return parent if type(parent) is cst.BinaryOperation else None


def stays_plain(module: Module, value: cst.BaseExpression) -> bool:
    """Whether a number or a text is seen to be used, and never by code that may take it for a call on CUDA."""
    uses = [(other, use) for other, found in destinations(module, value, _through_sums) for use in found.uses]
    return bool(uses) and all(_is_plain_use(*each) for each in uses)


def _is_plain_use(module: Module, use: cst.BaseExpression) -> bool:
    if passed := flow.passed_to(module, use):
        call = passed[0]
        is_harmless = says("remark", last_name(call)) or callee(module, call) in ("torch.load", "torch.save")
        return is_harmless or bool(functions(module, call)) or _is_plain_call(module, call)
    holder = module.tree.enclosing(use, cst.If, cst.IfExp)
    if not isinstance(holder, cst.If | cst.IfExp) or not module.tree.contains(holder.test, use):
        return False
    return all(each.tie in PORTABLE for each in sites_in(module, [holder])) and not obstacle_in(module, [holder])
