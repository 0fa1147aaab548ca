"""What the project's device module holds: the functions that fixes call, and nothing else."""

import ast
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import libcst as cst
import tomli

from accel_lint.core.finding import Edit, Fix
from accel_lint.core.targets import DEFAULT_TORCH, Release, release
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.python.model import DEVICE_MODULE_MARK, Model
from accel_lint.rule import NoFixError

from . import importer, shim

_DOCSTRING = f'"""The device that we run on. {DEVICE_MODULE_MARK} that its fixes call."""\n'
_SUPERSEDED = {
    "built_for": ("accelerator_type", "accelerator_type"),
    "is_available": ("torch.accelerator.is_available", "is_available"),
}
"""What is called instead, once a function has its short form."""


class _Definition(NamedTuple):
    code: str
    since: Release | None = None
    head: str = ""
    """The shim's text above its definitions, if this is one of them."""

    @property
    def names(self) -> set[str]:
        return _names_in(self.code)


@cache
def _names_in(code: str) -> set[str]:
    """Also those in a quoted annotation."""
    nodes = [*ast.walk(ast.parse(code))]
    annotations = (getattr(each, "annotation", None) or getattr(each, "returns", None) for each in nodes)
    quoted = (each.value for each in annotations if type(each) is ast.Constant and type(each.value) is str)
    return {each.id for each in nodes if type(each) is ast.Name}.union(*map(_names_in, quoted))


@cache
def _definitions(torch: Release) -> dict[str, _Definition]:
    """By name and in order: the shortest form of each that this torch runs."""
    text, found = shim.template(torch), {}
    head, lines = text.partition("\nimport torch\n")[0], text.split("\n")
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef | ast.Assign):
            name = node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.targets[0])
            found[name] = _Definition("\n".join(lines[node.lineno - 1 : node.end_lineno]), None, head)
    for name, entry in tomli.loads((files(__package__) / "data" / "functions.toml").read_text("utf-8")).items():
        if release(entry["since"]) <= torch:
            found[name] = _Definition(entry["code"].strip(), release(entry["since"]))
    # A function that has become another's double, or a mere name for torch's, is not drawn in by the rest.
    for name, (other, decided_by) in _SUPERSEDED.items():
        for user in found.keys() - {name} if found[decided_by].since else ():
            found[user] = found[user]._replace(code=re.sub(rf"(?<![\w.]){name}\b", other, found[user].code))
    return found


def plain_torch(model: Model) -> Release:
    """The torch to write for where the module can stand in. A port raises the declared one no further than it must."""
    return min(model.usable_torch, max(model.min_torch, GENERIC_TORCH))


def can_grow(model: Model, path: str) -> bool:
    """Whether there is no module at `path` yet, or one that fixes add to. A shim is never changed."""
    source = model.project.source(path)
    return model.settings.api != "shim" and (source is None or DEVICE_MODULE_MARK in source.text)


def known(names: list[str]) -> set[str]:
    return _definitions(GENERIC_TORCH).keys() & names


@cache
def _imports_in(head: str) -> list[ast.ImportFrom]:
    return [each for each in ast.parse(head).body if type(each) is ast.ImportFrom]


def _imports(definitions: list[_Definition]) -> list[tuple[str, str]]:
    """The shim's imports that these need, as (module, name)."""
    used = {name for each in definitions for name in each.names}
    statements = _imports_in(max((each.head for each in definitions), default="") or shim.template())
    return [(each.module or "", alias.name) for each in statements for alias in each.names if alias.name in used]


@cache
def _needed(functions: frozenset[str], torch: Release) -> dict[str, _Definition]:
    table, wanted = _definitions(torch), [*functions]
    for name in wanted:  # which grows meanwhile
        wanted += (table[name].names & table.keys()).difference(wanted)
    return {name: each for name, each in table.items() if name in wanted}


def code_of(names: list[str], torch: Release) -> list[str]:
    """What runs when these are called."""
    return [each.code for each in _needed(frozenset(known(names)), torch).values()]


def _new_text(definitions: list[_Definition]) -> str:
    imports = _imports(definitions)
    lines = (
        f"from {module} import {', '.join(name for other, name in imports if other == module)}"
        for module in dict(imports)
    )
    future = shim.FUTURE * any(shim.FUTURE in each.head for each in definitions)
    imported = [future, "\n".join(lines), "import torch" * _uses_torch(definitions)]
    head = "".join(f"\n{each}\n" for each in imported if each)
    body = "".join("\n" * (1 + each.code.startswith(("def ", "class "))) + each.code + "\n" for each in definitions)
    return f"{_DOCSTRING}{head}{body}"


def _uses_torch(definitions: list[_Definition]) -> bool:
    return any("torch" in each.names for each in definitions)


def with_functions(model: Model, fix: Fix, path: str, functions: set[str], oldest: Release | None = None) -> Fix:
    """The fix, and with it what the module at `path` lacks of these functions and of those that they call.

    `oldest` is the torch of other files that use it.
    """
    module = model.open(path)
    if module and DEVICE_MODULE_MARK not in module.source.text:
        shim.check_members(shim.Shim(path, "", module.source.text), functions, model.project.root)
        return fix
    torch = min(plain_torch(module or model), plain_torch(model), oldest or DEFAULT_TORCH)
    needed = _needed(frozenset(functions), torch)
    floors = [fix.torch, *(each.since for each in needed.values())]
    if module is None:
        fix = fix._replace(creates=(*fix.creates, (path, _new_text([*needed.values()]))))
    else:
        missing = {name: each for name, each in needed.items() if not module.bindings_in(module.tree.root, name)}
        fix = fix._replace(edits=(*fix.edits, *(edit._replace(path=path) for edit in _additions(module, missing))))
        is_for_new_torch = "check_available" in module.source.text and not module.mentions("_TORCH_VERSION")
        floors.append(GENERIC_TORCH if is_for_new_torch else None)
    return fix._replace(torch=max(filter(None, floors), default=None))


def _additions(module: Model, missing: dict[str, _Definition]) -> list[Edit]:
    if not module.is_readable:
        raise NoFixError("the project's device module cannot be read")
    end, order = len(module.source.text.rstrip("\n")), [*_definitions(module.usable_torch)]
    imports = module.tree.descendants(module.tree.root, cst.Import, cst.ImportFrom)
    head = max((module.span(each).end for each in imports if not module.function_of(each)), default=0)
    edits = []
    for name, each in missing.items():
        is_constant = head and not each.code.startswith(("def ", "class "))
        at, gap = (module.source.line_at(head).end, "\n\n") if is_constant else (end, "\n\n\n")
        edits.append(Edit(at, at, gap + each.code, None, 10 + order.index(name)))
    for package, name in _imports([*missing.values()]):
        if not module.bindings_in(module.tree.root, name):
            edits += importer.import_edits(module, f"from {package} import {name}")
    if _uses_torch([*missing.values()]) and not module.bindings_in(module.tree.root, "torch"):
        edits += importer.import_edits(module, "import torch")
    if any(shim.FUTURE in each.head for each in missing.values()) and not module.mentions(shim.FUTURE):
        after = re.match(r'(?s).*?""".*?"""', module.source.text)
        edits.append(Edit(at := after.end() if after else 0, at, f"\n\n{shim.FUTURE}", None, 1))
    return edits
