"""How the project's manuals and shell scripts start its programs."""

import os
import re

from accel_lint.core.kinds import SHELL_SUFFIXES
from accel_lint.project.view import Project

_FILES = (*SHELL_SUFFIXES, ".md", ".rst", "Makefile", "Dockerfile")
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)=((?:\$\([^\n]*?\)+|[^\s;])+)", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}|\$(\w+)|\$\(.*?\)+|`.*?`")
_LONGEST_PATH = 4096
_AS_MODULE = re.compile(r"\s(?:-m|--module)[\s\\]+(\w+(?:\.\w+)+)")
_PROGRAM_IN_VARIABLE = r"""(?<!=)(?<!=["'])\$[{(]?\w"""
_LAUNCHER = rf"\b(?:python[\d.]*|torchrun|deepspeed|launch|ENTRYPOINT|CMD)\b|{_PROGRAM_IN_VARIABLE}|(?<![^\s`;&])\.\.?/"
_AS_FILE = re.compile(rf"(?:{_LAUNCHER})(?:\\\n|[^\n`])*?(\w+\.py)\b")


def _launches(project: Project) -> tuple[frozenset[str], frozenset[str]]:
    texts = [source.text for source in map(project.source, project.files(*_FILES)) if source]
    modules, files = (
        frozenset(name for text in texts for name in each.findall(text)) for each in (_AS_MODULE, _AS_FILE)
    )
    return modules, files


def is_run_as_module(project: Project, dotted: str) -> bool:
    """As by `python -m`, which does not put the file's own folder on the path."""
    return dotted in project.memo(_launches)[0]


def may_be_run_as_file(project: Project, path: str) -> bool:
    """Whether a command names a file that is called so, in whichever folder."""
    return os.path.basename(path) in project.memo(_launches)[1]


def python_path(project: Project) -> list[str]:
    """The project's folders that its shell scripts put on `PYTHONPATH`. Ask through `project.memo`."""
    found = list[str]()
    for path in project.files(*SHELL_SUFFIXES):
        source = project.source(path)
        if source and "PYTHONPATH" in source.text:
            starts = os.path.dirname(path), project.root
            found += (os.path.normpath(os.path.join(at, each)) for each in _entries(source.text) for at in starts)
    folders = {*map(os.path.dirname, project.files(".py"))} if found else set()
    return [each for each in dict.fromkeys(found) if each in folders]


def _entries(script: str) -> list[str]:
    """What the script does not set itself, such as `$PWD`, is taken for the folder that it runs in."""
    values, found = {"PYTHONPATH": ""}, list[str]()
    for name, value in _ASSIGNMENT.findall(script):
        plain = value.replace('"', "").replace("'", "")
        values[name] = _VARIABLE.sub(lambda each: values.get(each[1] or each[2], "."), plain)[:_LONGEST_PATH]
        found += values[name].split(":") if name == "PYTHONPATH" else ()
    return [each for each in found if os.path.normpath(each) != "."]  # which folder that is cannot be told
