"""`setup.py` and `setup.cfg`."""

import os
import re
from collections.abc import Iterator

from accel_lint.core.source import Source
from accel_lint.project.manifests import pip
from accel_lint.project.manifests.declaration import Declaration, Need, Text, requirement, whole
from accel_lint.project.setup_script import Item, setup_script_at
from accel_lint.project.view import Project

_SECTION = re.compile(r"^\[(.*)\].*((?:\n(?!\[).*)*)", re.MULTILINE)
_OPTION = re.compile(r"^([\w.-]+)[ \t]*[=:][ \t]*(.*(?:\n(?:[ \t#;].*|$))*)", re.MULTILINE)
_OPTIONS = {"install_requires": Need.ALWAYS, "setup_requires": Need.OPTIONAL, "tests_require": Need.OPTIONAL}
_INLINE = re.compile(r"(?:[^;]|;(?=\s*(?:os_|sys_|platform_|python_|implementation_)))+")
_OPENING_QUOTE = re.compile(r"""\w*(?:"{3}|'{3}|["'])|""")
_FILE_ENDINGS = (".txt", ".in", ".pip")


def in_cfg(project: Project, source: Source) -> Iterator[Declaration]:
    for section in _SECTION.finditer(source.text):
        for option in _OPTION.finditer(source.text, *section.span(2)):
            need = _OPTIONS.get(option[1].replace("-", "_")) if section[1] == "options" else None
            need = Need.OPTIONAL if section[1] in ("options.extras_require", "extras") else need
            if need is not None:
                yield from _in_option(project, whole(source).part(*option.span(2)), need)


def _in_option(project: Project, text: Text, need: Need) -> Iterator[Declaration]:
    if text.value.lstrip().startswith("file:"):
        for name in re.findall(r"[^\s,]+", text.value.partition(":")[2]):
            yield from pip.in_file(project, os.path.dirname(text.source.path), name, need)
    elif "\n" in text.value.rstrip():
        yield from pip.in_lines(project, text, need)
    else:  # on one line, semicolons separate requirements
        for part in _INLINE.finditer(text.value.partition(" #")[0]):
            yield from requirement(text.part(*part.span()), need)


def in_script(project: Project, source: Source) -> Iterator[Declaration]:
    script = project.memo(setup_script_at, source.path)
    for items, need in ((script.requirements, Need.ALWAYS), (script.extras, Need.OPTIONAL)):
        for item in items:
            own = need if item.is_certain else max(need, Need.MARKED)
            if item.text.endswith(_FILE_ENDINGS):
                yield from pip.in_file(project, _folder_of(project, source, item, items), item.text, own)
            else:
                found = _in_literal(project, source, item, own)
                # A bare name that is not in a list may be a key, which a version would break.
                yield from (each if each.versions or item.is_listed else each._replace(start=None) for each in found)
    # Tables of all dependencies reach `setup()` in more ways than can be followed.
    for item in script.bounds:
        yield from _in_literal(project, source, item, Need.OPTIONAL)


def _in_literal(project: Project, source: Source, item: Item, need: Need) -> Iterator[Declaration]:
    quote = _OPENING_QUOTE.match(source.text, item.span.start)
    return pip.in_lines(project, Text(item.text, source, quote.end() if quote else item.span.start), need)


def _folder_of(project: Project, source: Source, file: Item, items: list[Item]) -> str:
    """A path may be joined from two strings."""
    home = os.path.dirname(source.path)
    names = [each.text for each in items if not each.is_listed and re.fullmatch(r"[\w./-]+", each.text)]
    folders = (os.path.normpath(os.path.join(home, name)) for name in ["", *names])
    return next((folder for folder in folders if project.is_file(os.path.join(folder, file.text))), home)
