"""Code that a compiler reads, and that therefore cannot use all that fixes write."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import libcst as cst

from accel_lint.core.targets import Release, release
from accel_lint.facts.tables import table
from accel_lint.project.view import Project
from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import last_name
from accel_lint.rule import NoFixError

from . import module_text
from .device_functions import MODULE

_Definition = cst.FunctionDef | cst.ClassDef


class _Compiler(NamedTuple):
    word: str
    """A file that hands it code has this."""
    takers: frozenset[str]
    """The functions and decorators that compile what they are given, and all that it calls."""
    exemptions: frozenset[str]
    base: str = ""


_TORCHSCRIPT = _Compiler(
    "jit",
    frozenset(f"torch.jit.{each}" for each in ("script", "script_method", "export", "script_if_tracing")),
    frozenset({"torch.jit.ignore", "torch.jit.unused"}),
    "ScriptModule",
)
_DYNAMO = _Compiler(
    "compile", frozenset({"torch.compile"}), frozenset({"torch.compiler.disable", "torch._dynamo.disable"})
)


def is_under_torchscript(model: Model, node: cst.CSTNode) -> bool:
    return _is_under(model, node, _TORCHSCRIPT)


def is_under_dynamo(model: Model, node: cst.CSTNode) -> bool:
    return _is_under(model, node, _DYNAMO)


def torch_to_trace(model: Model, template: str, at: cst.CSTNode) -> Release | None:
    """The release that the generic calls of a template need at `at`, if Dynamo traces that. Raises if none will do.

    A broken graph is an error under `fullgraph=True`, and elsewhere costs the speed that the code was compiled for.
    """
    called = re.findall(rf"\b(?:{MODULE}|accel)\.(\w+)", template)
    code = " ".join([template, *module_text.code_of(called, model.usable_torch)])
    needs = {name: since for name, since in table("generic_calls")["traced"].items() if name in code}
    if not needs or not is_under_dynamo(model, at):
        return None
    if untraceable := [name for name, since in needs.items() if since == "never"]:
        raise NoFixError(f"`{untraceable[0]}()` breaks a compiled graph")
    return max(map(release, needs.values()))


def _has_word(project: Project, word: str) -> bool:
    return bool(project.files_with(word))


def _is_under(model: Model, node: cst.CSTNode, compiler: _Compiler) -> bool:
    function = model.tree.enclosing(node, cst.FunctionDef)
    if function is None or not (model.mentions(compiler.word) or model.project.memo(_has_word, compiler.word)):
        return False
    return _is_compiled(model, function, compiler)


@memoized(False)
def _is_compiled(model: Model, definition: _Definition, compiler: _Compiler) -> bool:
    decorators = {(model.qualified_name(each.decorator) or "").removesuffix("()") for each in definition.decorators}
    if decorators & (compiler.takers | compiler.exemptions):
        return decorators.isdisjoint(compiler.exemptions)
    if compiler.base and type(definition) is cst.ClassDef:
        if any(last_name(each.value) == compiler.base for each in definition.bases):
            return True
    holder = model.scope_of(definition)
    # Of a module only `forward` and what it calls is compiled, but of a plain class everything.
    if type(holder) is cst.ClassDef and (definition.name.value == "forward" or not holder.bases):
        if _is_compiled(model, holder, compiler):
            return True
    if type(holder) is cst.FunctionDef and _is_compiled(model, holder, compiler):
        return True
    return any(
        _leads_to(*use, type(definition) is cst.ClassDef, compiler) for use in _uses(model, definition, compiler)
    )


def _uses(model: Model, definition: _Definition, compiler: _Compiler) -> Iterator[tuple[Model, cst.BaseExpression]]:
    """Those in its own file, and in the files that may compile something. Tests count: they must go on passing."""
    project, word = model.project, definition.name.value
    is_global = model.scope_of(definition) is model.tree.root
    yield from ((model, each) for each in model.references(definition))
    if not is_global or not (compiling := set(project.files_with(compiler.word, word)) - {model.source.path}):
        return
    importers = {each.path for each in model.users_of(model.source.path, word, with_tests=True)}
    for other in filter(None, map(model.open, sorted(importers & compiling))):
        for node in other.tree.in_order(
            other.tree.nodes_near(other.offsets_of(rf"{word}\b"), (cst.Name, cst.Attribute))
        ):
            if other.is_variable(node) if type(node) is cst.Name else last_name(node) == word:
                found = (
                    (each.module.source.path, last_name(each.binding.target)) for each in other.definitions_of(node)
                )
                if (model.source.path, word) in found:
                    yield other, node


def _leads_to(model: Model, use: cst.BaseExpression, is_class: bool, compiler: _Compiler) -> bool:
    instance = model.call_of(use) if is_class else None
    if model.mentions(compiler.word):
        uses = model.forward(instance or use, _through_methods).uses
        listed = (each for each in uses if isinstance(model.tree.parent(each), cst.Element | cst.DictElement))
        followed = (each for each in listed if _compiles_items(model, compiler))
        for each in chain(uses, (one for item in followed for other, one in model.loose_uses(item) if other is model)):
            passed, member = model.passed_to(each), model.tree.parent(each)
            if passed and model.qualified_name(passed[0].func) in compiler.takers:
                return True
            if instance and compiler is _DYNAMO and type(member) is cst.Attribute and last_name(member) == "compile":
                return True
    user = model.tree.enclosing(use, cst.FunctionDef)
    owner = user and instance and user.name.value == "__init__" and model.tree.enclosing(user, cst.ClassDef)
    return any(each and _is_compiled(model, each, compiler) for each in (user, owner))


@memoized(False)
def _compiles_items(model: Model, compiler: _Compiler) -> bool:
    """Whether the file compiles something that it takes out of a list or a table."""
    calls = (each for each in model.select(cst.Call, compiler.word) if model.callee(each) in compiler.takers)
    given = (source for each in calls if each.args for source in model.sources(each.args[0].value))
    return any(isinstance(each, cst.For | cst.CompFor | cst.Subscript) for each in given)


def _through_methods(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = model.tree.parent(node)
    is_chained = type(parent) is cst.Attribute and parent.attr.value in ("eval", "train", "to", "cuda", "half", "float")
    return model.call_of(parent) if parent and is_chained else None
