"""The include graph of a project, in both directions."""

import os
import re
from collections import defaultdict

from accel_lint.native import facts
from accel_lint.native.file import GPU_SOURCES, HEADERS, HOST_SOURCES, Include, NativeFile, native_file
from accel_lint.project.view import Project

_INCLUDED_NAME = re.compile(r"""include[ \t]*["<](?:[^">\n]*[/\\])?([^">\n]+)""")
_PUBLIC_FOLDERS = ("include", "includes", "inc")


def _by_name(project: Project) -> dict[str, list[str]]:
    paths = defaultdict(list)
    for path in project.files(*HOST_SOURCES, *GPU_SOURCES, *HEADERS):
        paths[os.path.basename(path)].append(path)
    return dict(paths)


def _locate(project: Project, folder: str, header: str, quoted: bool) -> str | None:
    if facts.library_of(header):
        return None  # a vendored copy is as NVIDIA-only as an installed one, and far too large to walk
    configured = [os.path.join(project.settings.folder, each) for each in project.settings.include_dirs]
    for base in [folder] * quoted + configured:
        if project.is_file(path := os.path.normpath(os.path.join(base, header))):
            return path
    tail = os.sep + os.path.normpath(re.sub(r"^(\.\.?/)+", "", header))
    matches = [path for path in project.memo(_by_name).get(os.path.basename(tail), ()) if path.endswith(tail)]
    if not quoted and "/" not in header:
        # <math.h> is the system's, whatever some folder of the project holds.
        matches = [path for path in matches if os.path.basename(os.path.dirname(path)) in _PUBLIC_FOLDERS]
    return min(matches, key=lambda path: (-len(os.path.commonpath([folder, path])), path.count(os.sep)), default=None)


def included_file(project: Project, file: NativeFile, include: Include) -> NativeFile | None:
    """The project's own file that an `#include` names: beside `file`, in `include-dirs`, else the nearest match."""
    path = project.memo(_locate, os.path.dirname(file.path), include.argument, include.quoted)
    return native_file(project, path) if path and path != file.path else None


def _mentions(project: Project) -> dict[str, list[str]]:
    """For each file name, the files that seem to include one. It spares lexing all the others."""
    paths = defaultdict(list)
    for path in project.files(*HOST_SOURCES, *GPU_SOURCES, *HEADERS):
        if source := project.source(path):
            for name in set(_INCLUDED_NAME.findall(source.text)):
                paths[name].append(path)
    return dict(paths)


def _includers(project: Project, file: NativeFile) -> list[NativeFile]:
    others = (native_file(project, path) for path in project.memo(_mentions).get(file.name, ()))
    return [
        other
        for other in others
        if other
        and any(
            each.argument.endswith(file.name) and included_file(project, other, each) is file for each in other.includes
        )
    ]


def roots_of(project: Project, file: NativeFile) -> list[NativeFile]:
    """The files whose compile can bring `file` in: the sources, and the headers that nothing includes."""
    roots, seen, pending = [], {file}, [file]
    while pending:
        current = pending.pop()
        above = [] if current.path.endswith(GPU_SOURCES) else project.memo(_includers, current, bulky=True)
        if not above or (current is not file and not current.path.endswith(HEADERS)):
            roots.append(current)
        pending += (each for each in above if each not in seen)
        seen.update(above)
    return sorted(roots, key=lambda root: root.path) or [file]
