"""What the project's build files say about a native source."""

import os
import re
from collections.abc import Iterator

from accel_lint.core.source import Source
from accel_lint.facts.tables import table
from accel_lint.native import cmake, facts
from accel_lint.native.file import GPU_SOURCES, HOST_SOURCES, NativeFile
from accel_lint.project.setup_script import setup_script_at
from accel_lint.project.view import Project

CMAKE_FILES = (f"{os.sep}CMakeLists.txt", ".cmake")
OTHER_BUILD_FILES = ("akefile", ".mk", f"{os.sep}BUILD", ".bazel", ".bzl", f"{os.sep}meson.build", ".sh")
_GPU_OPTION = re.compile(r"""-x["',\s=]*(?:cu|cuda|hip)\b|\bhipcc\b|\bcuda_library\b""")
_WHOLE_BUILD = re.compile(r"-x[\s\"=]*(?:cu|cuda|hip)\b|CXX_COMPILER\b[^\n]*hipcc|\bhip::device\b")
_HOST_SOURCE = re.compile(r"[\w./-]*\w\.(?:cpp|cc|cxx|c)\b")
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.MULTILINE)
_SETUP_SCRIPT = f"{os.sep}setup.py"


def sources(project: Project, *endings: str) -> Iterator[Source]:
    return filter(None, map(project.source, project.files(*endings)))


def without_comments(source: Source) -> str:
    if source.path.endswith(CMAKE_FILES):
        return cmake.without_comments(source.text)
    return _COMMENT.sub(lambda match: " " * len(match[0]), source.text)


def _cmake_scripts(project: Project) -> list[tuple[Source, cmake.Script]]:
    return [(source, cmake.Script(source.text)) for source in sources(project, *CMAKE_FILES)]


def _gpu_patterns(project: Project) -> list[tuple[str, str]]:
    """The C++ sources that go to nvcc or hipcc, as pairs of a folder and a pattern within it."""
    found: list[tuple[str, str]] = []
    for source, script in project.memo(_cmake_scripts):
        folder = os.path.dirname(source.path) if source.path.endswith(".txt") else project.root
        patterns = list(script.given_gpu_language())
        if not patterns and _WHOLE_BUILD.search(without_comments(source)):
            patterns = ["*"]
        found += ((folder if "*" in each else project.root, each) for each in patterns)
    for path in project.files(_SETUP_SCRIPT):
        if any(
            option != "hipcc" for option in _GPU_OPTION.findall(" ".join(project.memo(setup_script_at, path).strings))
        ):
            found.append((os.path.dirname(path), "*"))
    for source in sources(project, *OTHER_BUILD_FILES):
        if _GPU_OPTION.search(source.text):
            for line in without_comments(source).replace("\\\n", " ").split("\n"):
                if option := _GPU_OPTION.search(line):
                    named = [re.sub(r"^(\.*/)+", "", name) for name in _HOST_SOURCE.findall(line)]
                    found += ((project.root, name) for name in named)
                    # A script may only be looking for hipcc.
                    if not named and (option[0] != "hipcc" or not source.path.endswith(".sh")):
                        found.append((os.path.dirname(source.path), "*"))
    return found


def is_in_rocm_folder(project: Project, file: NativeFile) -> bool:
    folder = os.path.dirname(os.path.relpath(file.path, project.root))
    return any(map(facts.pattern("paths", "rocm").fullmatch, re.split(r"[\W_]", folder.lower())))


def _includes_hip(file: NativeFile) -> bool:
    depth = 0
    for directive in file.directives:
        depth += directive.keyword.startswith("if") - (directive.keyword == "endif")
        if not depth and directive.argument == "hip/hip_runtime.h":
            return True
    return False


def _is_hip_source(project: Project, file: NativeFile) -> bool:
    """HIP's own convention is `.cpp` for hipcc. It holds unless torch is given the file under that name."""
    if not _includes_hip(file) and not is_in_rocm_folder(project, file):
        return False
    scripts = (project.memo(setup_script_at, path).strings for path in project.files(_SETUP_SCRIPT))
    # A script that has a bare GPU suffix copies its sources to it.
    return not any(file.name in map(os.path.basename, each) and {".cu", ".hip"}.isdisjoint(each) for each in scripts)


def _is_for_other_toolchain(project: Project, file: NativeFile) -> bool:
    folders = os.path.relpath(file.path, project.root).split(os.sep)[:-1]
    in_their_folder = any(map(facts.pattern("other-toolchains", "folders").fullmatch, folders))
    return in_their_folder or not file.words.isdisjoint(table("native")["other-toolchains"]["words"])


def goes_to_host_compiler(project: Project, file: NativeFile) -> bool:
    if not file.path.endswith(HOST_SOURCES) or _is_hip_source(project, file) or _is_for_other_toolchain(project, file):
        return False
    return not any(
        file.path.startswith(os.path.join(folder, "")) and cmake.matches(pattern, file.path)
        for folder, pattern in project.memo(_gpu_patterns)
    )


def _listed_by_cmake(project: Project) -> dict[str, list[tuple[str, bool]]]:
    """For each source's name, the paths by which CMake lists it, and whether a ROCm build gets there."""
    listed: dict[str, list[tuple[str, bool]]] = {}
    for _, script in project.memo(_cmake_scripts):
        for command in script.commands:
            named = [each for each in command.arguments if each.endswith(GPU_SOURCES + HOST_SOURCES)]
            for pattern in script.patterns(named):
                listed.setdefault(pattern.rpartition("/")[2], []).append((pattern, script.reaches_rocm(command)))
    return listed


def is_kept_from_rocm(project: Project, file: NativeFile) -> bool:
    """Whether the project has a ROCm build that does without this file."""
    elsewhere = [paths for backend, paths in project.settings.backend_paths.items() if backend != "rocm"]
    if any(project.settings.matches(paths, file.path) for paths in elsewhere) or _is_for_other_toolchain(project, file):
        return True
    if file.path.endswith(".cu") and project.is_file(file.path.removesuffix(".cu") + ".hip"):
        twin = project.source(file.path.removesuffix(".cu") + ".hip")
        if twin and "generated by hipify" not in twin.text[:200]:
            return True
    listings = project.memo(_listed_by_cmake).get(file.name, ())
    on_rocm = [reached for pattern, reached in listings if cmake.matches(pattern, file.path)]
    return bool(on_rocm) and not any(on_rocm)
