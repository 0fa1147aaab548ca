"""The include graph of a project, in both directions."""

import os
import re
import sys
from collections import defaultdict

from accel_lint.native import facts
from accel_lint.native.file import GPU_SOURCES, HEADERS, HOST_SOURCES, Include, NativeFile, native_file
from accel_lint.project.view import Project

_INCLUDED_NAME = re.compile(r"""include[ \t]*(["<])((?:[^">\n]*[/\\])?([^">\n]+))""")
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


def included_path(project: Project, file: NativeFile, include: Include) -> str | None:
    """The project's own file that an `#include` names: beside `file`, in `include-dirs`, else the nearest match."""
    return project.memo(_locate, os.path.dirname(file.path), include.argument, include.quoted)


def included_file(project: Project, file: NativeFile, include: Include) -> NativeFile | None:
    path = included_path(project, file, include)
    return native_file(project, path) if path and path != file.path else None


def _mentions(project: Project) -> dict[str, list[tuple[str, str, bool]]]:
    """For each file name, what seems to include one: the file, its text for it, and whether that is quoted."""
    found = defaultdict(list)
    for path in project.files(*HOST_SOURCES, *GPU_SOURCES, *HEADERS):
        if source := project.source(path):
            for opening, header, name in dict.fromkeys(_INCLUDED_NAME.findall(source.text)):
                found[name].append((path, sys.intern(header.replace("\\", "/")), opening == '"'))
    return dict(found)


def _includers(project: Project, file: NativeFile) -> list[NativeFile]:
    """Only the files whose text leads here are lexed."""
    mentions = project.memo(_mentions).get(file.name, ())
    paths = (path for path, *named in mentions if project.memo(_locate, os.path.dirname(path), *named) == file.path)
    others = filter(None, (native_file(project, path) for path in dict.fromkeys(paths)))
    return [
        other
        for other in others
        if any(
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
