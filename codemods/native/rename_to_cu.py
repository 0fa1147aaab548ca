"""Give a source with device code the suffix that sends it to the GPU compiler."""

import os
import re
from collections.abc import Iterator

from accel_lint.core.finding import Edit, Fix
from accel_lint.native import build, cmake
from accel_lint.native.document import NativeDocument
from accel_lint.native.listings import Listing, listings, meant_by
from accel_lint.native.macros import Compiler
from accel_lint.native.translation import translate
from accel_lint.project.view import Project
from accel_lint.rule import Hazard, NoFixError, codemod

from .added_header import other_paths, relative

_CMAKE_GPU_LANGUAGE = re.compile(r"(?i:project|enable_language)\s*\([^)]*\b(?:CUDA|HIP)\b|(?i:cuda_add_\w+)\s*\(")


@codemod("cuda-in-cpp")
def rename_to_cu(hazard: Hazard, document: NativeDocument) -> Fix:
    project, file = document.project, document.file
    old, new = file.path, os.path.splitext(file.path)[0] + ".cu"
    compiler, device_code = hazard.detail
    translation = translate(project, file, compiler)
    if compiler is Compiler.ROCM_HOST or all(translation.is_optional(file, each.span.start) for each in device_code):
        raise NoFixError("the device code is under a condition, and builds without it may need the host compiler")
    if project.is_file(new):
        raise NoFixError(f"{os.path.basename(new)} exists already")
    if others := other_paths(project, file):
        raise NoFixError(f"a symbolic link ties it to {relative(others[0], project.root)}, which would keep its name")
    if old.endswith(".c") and len(project.files(".c")) > 1:
        raise NoFixError("a .cu file is C++, and the project's C files could no longer link to its functions")
    edits = [edit for listing in listings(project, file.name) for edit in _updates(project, listing, old, new)]
    message = f"Rename the file to {os.path.basename(new)}, in the build files too"
    return Fix(message, tuple(edits), safe=False, renames=((old, new),))


def _updates(project: Project, listing: Listing, old: str, new: str) -> Iterator[Edit]:
    source = listing.source
    name = os.path.relpath(source.path, project.root)
    meanings = {mention: meant_by(project, source, mention) for mention in listing.mentions}
    mentions = [mention for mention, paths in meanings.items() if old in paths or not paths]
    if any(meanings[mention] != [old] for mention in mentions):
        raise NoFixError(f"there is no telling which {os.path.basename(old)} {name} means")
    globs = [each for each in listing.globs if cmake.matches(each, old)]
    if listing.problem and (mentions or globs):
        raise NoFixError(f"{name} {listing.problem}")
    for each in globs:
        twin = os.path.splitext(each)[0] + ".cu"
        covering = (other for other in listing.globs if other == twin or cmake.matches(other, old))
        if not any(cmake.matches(other, new) for other in covering):
            raise NoFixError(f"the pattern `{each}` in {name} would lose the file")
    if (mentions or globs) and source.path.endswith(build.CMAKE_FILES):
        scripts = map(build.without_comments, build.sources(project, *build.CMAKE_FILES))
        if not any(map(_CMAKE_GPU_LANGUAGE.search, scripts)):
            raise NoFixError(f"{name} does not enable the CUDA language, so it would pass over a .cu file")
    if mentions and not globs and not source.path.endswith("MANIFEST.in"):
        for each in listing.globs:
            if each.endswith(".cu") and cmake.matches(each, new):
                raise NoFixError(f"{name} would build the file twice, by name and through `{each}`")
    yield from (Edit(mention.start, mention.end, os.path.basename(new), source.path) for mention in mentions)
