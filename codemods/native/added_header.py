"""Bring a header that a fix adds to every build of its includer: through links, and in a source release."""

import os
from collections import defaultdict
from collections.abc import Iterator

from accel_lint.core.finding import Edit
from accel_lint.native import build, cmake
from accel_lint.native.file import GPU_SOURCES, HEADERS, HOST_SOURCES, NativeFile, native_file
from accel_lint.native.listings import manifest_patterns
from accel_lint.project.setup_script import setup_script_at
from accel_lint.project.view import Project
from accel_lint.rule import NoFixError

_FORWARDER = '// A compiler looks for includes beside the link to a source, not beside the source.\n#include "{}"\n'


def relative(path: str, folder: str) -> str:
    return os.path.relpath(path, folder).replace(os.sep, "/")


def _links(project: Project) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in filter(os.path.islink, project.files(*HOST_SOURCES, *GPU_SOURCES, *HEADERS)):
        found[os.path.realpath(path)].append(path)
    return dict(found)


def other_paths(project: Project, file: NativeFile) -> list[str]:
    """Where else the project has this very file, by way of symbolic links."""
    real = os.path.realpath(file.path)
    target = os.path.normpath(os.path.join(project.root, os.path.relpath(real, os.path.realpath(project.root))))
    paths = [target, *project.memo(_links).get(real, ())]
    return [path for path in paths if path != file.path and path.startswith(os.path.join(project.root, ""))]


def forwarded(project: Project, path: str) -> str:
    """The header that has the definitions, where `path` may only lead to it."""
    header = native_file(project, path)
    if header and header.forwards_to:
        return os.path.normpath(os.path.join(os.path.dirname(path), header.forwards_to))
    return path


def forwarders(project: Project, file: NativeFile, header: str) -> list[tuple[str, str]]:
    """The files to create so that the include of `header` is found from each of the file's other paths."""
    include, creates = relative(header, os.path.dirname(file.path)), {}
    for other in other_paths(project, file):
        sought = os.path.normpath(os.path.join(os.path.dirname(other), include))
        if header == forwarded(project, sought) or os.path.realpath(header) == os.path.realpath(sought):
            continue
        if project.is_file(sought) or not sought.startswith(os.path.join(project.root, "")):
            name = relative(other, project.root)
            raise NoFixError(f"the file is also built as {name}, from where {include} would be another file")
        creates[sought] = _FORWARDER.format(relative(header, os.path.dirname(sought)))
    return list(creates.items())


def manifest_entries(project: Project, file: NativeFile, header: str) -> Iterator[Edit]:
    """A line for each MANIFEST.in whose release would have the file and lack the header."""
    for manifest in build.sources(project, f"{os.sep}MANIFEST.in"):
        folder = os.path.join(os.path.dirname(manifest.path), "")
        if not (header.startswith(folder) and file.path.startswith(folder)):
            continue
        patterns = manifest_patterns(manifest)
        has_file, has_header = (any(cmake.matches(each, path) for each in patterns) for path in (file.path, header))
        # setuptools ships an extension's sources unasked, but not its headers.
        script = os.path.join(folder, "setup.py")
        named = project.memo(setup_script_at, script).strings if project.is_file(script) else ()
        if not has_header and (has_file or file.name in map(os.path.basename, named)):
            at = len(manifest.text)
            if manifest.text and not manifest.text.endswith("\n"):
                yield Edit(at, at, "\n", manifest.path, 1)
            yield Edit(at, at, f"include {relative(header, folder)}\n", manifest.path, 2)
