"""Which files have rules, and of which kind each is."""

import os
import re

SHELL_SUFFIXES = (".bash", ".sbatch", ".sh", ".slurm")
_BY_SUFFIX = {
    ".ipynb": "python",
    ".py": "python",
    **dict.fromkeys((".c", ".cc", ".cpp", ".cxx", ".cu", ".hip"), "native"),
    **dict.fromkeys((".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl"), "native"),
    **dict.fromkeys(SHELL_SUFFIXES, "shell"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
}
DATA_SUFFIXES = {".json": "json", ".toml": "toml", ".ini": "ini", ".cfg": "ini"}
# Tried first, against the file's folder and name: "requirements/dev.txt".
_BY_NAME: dict[str, re.Pattern[str]] = {
    "requirements": re.compile(r"requirements(?:[^/]*|/[^/]+)\.(?:txt|in)$", re.IGNORECASE),
    "pyproject": re.compile(r"/pyproject\.toml$"),
    "setup-cfg": re.compile(r"/setup\.cfg$"),
    "shell": re.compile(r"[/.](?:Dockerfile|Containerfile)(?:[._-](?!md$)[^/]*)?$"),
}
_BY_INTERPRETER = {
    "python": re.compile(rb"#!.*\bpython"),
    "shell": re.compile(rb"#!.*\b(?:ba|da|k|z)?sh\b"),
}


def kind_of(path: str) -> str | None:
    """The kind of a file, told by its name."""
    folder, name = os.path.split(path)
    if name.endswith(".py"):
        return "python"
    tail = f"{os.path.basename(folder)}/{name}"
    for kind, pattern in _BY_NAME.items():
        if pattern.search(tail):
            return kind
    return _BY_SUFFIX.get(os.path.splitext(name)[1])


def data_kind(path: str) -> str | None:
    """The kind of a file that is checked only if it may be configuration that names CUDA."""
    return DATA_SUFFIXES.get(os.path.splitext(path)[1])


def script_kind(data: bytes) -> str | None:
    """The kind of a file with no telling name, by its `#!` line."""
    return next((kind for kind, pattern in _BY_INTERPRETER.items() if pattern.match(data)), None)
