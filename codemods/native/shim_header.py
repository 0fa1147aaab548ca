"""Where an extension's shim header is, and the edits that add to it."""

import os
import re
from collections.abc import Iterable, Iterator

from accel_lint.core.finding import Edit, in_order
from accel_lint.native import lexing
from accel_lint.native.file import GPU_SOURCES, HEADERS, SHIM_HEADER, NativeFile, native_file, surveyed
from accel_lint.native.includes import included_path
from accel_lint.native.shimmed import UNORDERED, WARPS_OF_32
from accel_lint.project.view import Project

from .added_header import forwarded
from .shims.shim import HELPERS, Shim

_EMPTY = """\
// What this extension uses of CUDA that HIP lacks. Only hipcc reads this file.
#pragma once

#include <hip/hip_runtime.h>
"""
_RANKS_A_BLOCK = 100


def _top_folder(project: Project, path: str) -> str:
    """The folder that holds `path`, just below the nearest `setup.py` or the root."""
    below = folder = os.path.dirname(path)
    while len(folder) > len(project.root) and not project.is_file(os.path.join(folder, "setup.py")):
        below, folder = folder, os.path.dirname(folder)
    return below


def _homes(project: Project) -> dict[str, str]:
    """For each top folder, the deepest folder above its GPU code and above all that includes tie to it.

    So no compile can meet two shim headers.
    """
    groups: dict[str, set[str]] = {}
    folders: dict[str, set[str]] = {}
    for file in surveyed(project, *GPU_SOURCES, *HEADERS):
        tied = [file.path, *filter(None, (included_path(project, file, each) for each in file.includes))]
        tops = {_top_folder(project, each) for each in tied}
        group = tops.union(*(groups.get(top, ()) for top in tops))
        groups.update(dict.fromkeys(group, group))
        if file.path.endswith((*GPU_SOURCES, ".cuh")) or "__device__" in file.words:
            folders.setdefault(_top_folder(project, file.path), set()).add(os.path.dirname(file.path))
    return {
        top: os.path.commonpath([folder for each in group for folder in folders.get(each, ())] or [top])
        for top, group in groups.items()
    }


def path_for(project: Project, file: NativeFile, name: str = SHIM_HEADER) -> str:
    """The nearest header at or above the file, if there is one already."""
    folder = os.path.dirname(file.path)
    while len(folder) >= len(project.root) and folder != os.path.dirname(folder):
        if project.source(path := os.path.join(folder, name)):
            return forwarded(project, path)
        folder = os.path.dirname(folder)
    home = project.memo(_homes).get(_top_folder(project, file.path), os.path.dirname(file.path))
    return os.path.join(home, name)


def _squeezed(code: str) -> str:
    return "".join(lexing.tokens_only(code).split())


def _has(header: NativeFile, shim: Shim) -> bool:
    """By its declaration, so that the header may be formatted and its definitions tuned."""
    if macro := re.match(r"#define (\w+)", shim.code):
        return any(each.argument == macro[1] for each in header.defines)
    declaration = re.split(r"(?<=[{;])", _squeezed(shim.code))[0]
    return declaration in _squeezed(header.code)


def _additions(header: NativeFile, shims: Iterable[Shim], macros: frozenset[str]) -> Iterator[Edit]:
    """Many fixes may carry each of these. Their ranks put helpers first, and keep a namespace's block together."""
    new = {each for shim in shims for each in shim.with_needs() if not _has(header, each)}
    after_includes = header.includes[-1].span.end + 1 if header.includes else 0
    for name in {name for each in new for name in each.includes} - {each.argument for each in header.includes}:
        yield Edit(after_includes, after_includes, f"#include <{name}>\n", header.path, 1 + ("/" not in name))
    for shim in new:
        at, rank = len(header.text), _RANKS_A_BLOCK * _order(shim.namespace)
        if blocks := header.namespace_bodies(shim.namespace) if shim.namespace else []:
            at = header.text.rfind("\n", 0, blocks[0].end) + 1
            at -= header.text.endswith("\n\n", 0, at)
        elif shim.namespace:
            yield Edit(at, at, f"\nnamespace {shim.namespace} {{\n", header.path, rank)
            yield Edit(at, at, f"\n}}  // namespace {shim.namespace}\n", header.path, rank + _RANKS_A_BLOCK - 1)
        code = shim.code
        # Where a source has a macro by this name, the macro would garble the definition.
        for name in sorted(macros.intersection(re.findall(r"(?m)^(?:#define|.*inline .*?) (\w+)[( \n]", code + "\n"))):
            code = f"#ifndef {name}\n{code}\n#endif"
        yield Edit(at, at, f"\n{code}\n", header.path, rank + shim.depth)


def _order(namespace: str) -> int:
    known = [HELPERS, "", "cuda::std", "cooperative_groups", UNORDERED, WARPS_OF_32]
    return 1 + known.index(namespace)


def _project_macros(project: Project) -> frozenset[str]:
    files = surveyed(project, *GPU_SOURCES, *HEADERS)
    return frozenset(each.argument for file in files if file.name != SHIM_HEADER for each in file.defines)


def new_header(shims: Iterable[Shim], macros: frozenset[str] = frozenset()) -> str:
    edits = in_order(list(set(_additions(NativeFile(SHIM_HEADER, _EMPTY), shims, macros))))
    return _EMPTY + "".join(each.content for each in edits)


def with_shims(project: Project, path: str, shims: Iterable[Shim]) -> tuple[list[Edit], tuple[tuple[str, str], ...]]:
    """The edits to the header, or else the new file."""
    macros = project.memo(_project_macros)
    if header := native_file(project, path):
        return in_order(list(set(_additions(header, shims, macros)))), ()
    return [], ((path, new_header(shims, macros)),)
