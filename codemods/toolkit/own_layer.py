"""How a file gets at the functions by which the project itself picks a device or calls the runtime."""

import os
import sys

import libcst as cst

from accel_lint.core import globs
from accel_lint.project.packages import locate, search_folders, stem_of, top_package
from accel_lint.python.model import Model, OwnFunction
from accel_lint.python.syntax.memo import memoized

from . import importer, shim


def name_of(model: Model, role: str, at: cst.CSTNode, is_for_all: bool) -> importer.Name | None:
    """`is_for_all` where every accelerator is let in, so that a function which knows only some will not do."""
    if model.is_in_own_layer(at) or (model.function_of(at) is None and not model.is_script()):
        return None
    for function in (each for each in _in_order(model) if each.role == role):
        if function.is_partial and (is_for_all or not _is_established(model, function)):
            continue
        if _is_bound_at(model, function, at):
            return importer.Name(function.name)
        if statement := _import_of(model, function):
            return importer.imported(model, statement, at)
    return None


def _is_established(model: Model, function: OwnFunction) -> bool:
    """One file's helper for its own use says nothing of which backends the project has chosen."""
    return function.path == model.source.path or any(model.users_of(function.path, function.name))


@memoized()
def _in_order(model: Model) -> list[OwnFunction]:
    """What the file knows comes first, then what is nearest."""
    own = model.source.path
    return sorted(
        model.own_functions(),
        key=lambda each: (not model.mentions(each.name), -len(os.path.commonpath([own, each.path])), each),
    )


def _is_bound_at(model: Model, function: OwnFunction, at: cst.CSTNode) -> bool:
    found = model.visible(function.name, at)
    if len(found) != 1 or not (model.runs_on_load(found[0].node) or model.is_set_at(found[0], at)):
        return False
    if model.function_of(at) is model.function_of(found[0].node) and model.span(at) < model.span(found[0].node):
        return False
    made = model.definitions_of(found[0].target) if function.path != model.source.path else ()
    is_own = function.path == model.source.path and type(found[0].node) is cst.FunctionDef
    return is_own or any(other.source.path == function.path for other, _ in made)


@memoized()
def _import_of(model: Model, function: OwnFunction) -> str | None:
    """None if the import may be circular, may fail, or ties the file to a package that it did without."""
    from accel_lint.project.declared import required_everywhere  # `packaging` is slow to import

    project, own = model.project, model.source.path
    if function.path == own or function.name.startswith("_") or importer.torch_is_optional(model):
        return None
    loaded = model.loaded_with(function.path, own)
    needed = [each.path for each in model.index.imports if not each.is_deferred and not each.is_tried]
    direct = {found[0] for name in needed if (found := locate(project, own, name))}
    present = {"torch", *sys.stdlib_module_names, *(name.partition(".")[0] for name in needed)}
    present.update(name.replace("-", "_") for name in project.memo(required_everywhere))
    tried = (found[0] for each in model.index.imports if each.is_tried and (found := locate(project, own, each.path)))
    if own in loaded.files or not (loaded.files - direct).isdisjoint(tried):
        return None
    home = model.open(function.path)
    late = (each.path for each in (home.index.imports if home else ()) if each.is_deferred and not each.is_tried)
    is_foreign = (each.partition(".")[0] not in present and not locate(project, function.path, each) for each in late)
    if any(is_foreign) and not any(model.importers_of(function.path)):
        return None  # nothing shows that it loads on every machine
    is_loaded_anyway = (function.path in model.loaded_with(each, own).files for each in sorted(direct))
    if not loaded.packages <= present and not any(is_loaded_anyway):
        return None
    top = top_package(project, function.path)
    is_inside = bool(top) and own.startswith(top + os.sep)
    if not (is_inside or function.path in direct or any(top and each.startswith(top + os.sep) for each in direct)):
        if top or os.path.dirname(function.path) != shim.default_folder(model):
            return None
    if is_inside and shim.prefers_relative_imports(model, os.path.basename(top)):
        return f"from {shim.relative_name(model, stem_of(function.path))} import {function.name}"
    if is_inside and model.is_script() and not direct:
        return None
    starts = (each for each in search_folders(project, os.path.dirname(own)) if function.path.startswith(each + os.sep))
    parts = next((globs.relative(stem_of(function.path), each).split("/") for each in starts), [""])
    return f"from {'.'.join(parts)} import {function.name}" if all(map(str.isidentifier, parts)) else None
