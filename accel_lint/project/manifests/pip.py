"""Requirements files, with those that they include, and install commands."""

import os
import re
from collections.abc import Iterator

from accel_lint.core.source import Source
from accel_lint.project.manifests.declaration import Declaration, Need, Text, joined, requirement, whole
from accel_lint.project.view import Project

_LINE = re.compile(r"(?:[^\n#]|(?<=\S)#|(?<=\\)\n)+|#.*")
_OPTIONS = re.compile(r"(?<=\S)\s+--[a-z]")
_PIN = re.compile(r"(?<!\S)[\w.-]+[<>=~]=\d\S*")
_INCLUDE = re.compile(r"""\s*(?:-r|--requirement|(-c|--constraint))[\s=]*["']?(?:file:)?([^\s"']+)""")
INSTALL = re.compile(r"\b(?:pip[\d.]*|conda|(?:micro)?mamba|uv)(?: +-\S+)* +(?:install|add)\b((?:\\\n|[^\n#])*)")
_ARGUMENT = re.compile(r""""([^"]*)"|'([^']*)'|((?:(?:-[rc]|--requirement|--constraint) +)?[^\s;&|"']+)""")
_CHANNEL = re.compile(r"""\s(?:-c|--channel)[\s=]+["']?([^\s"']+)""")
Seen = set[tuple[str, Need]]


def in_file(project: Project, folder: str, name: str, need: Need, seen: Seen | None = None) -> Iterator[Declaration]:
    path, seen = os.path.normpath(os.path.join(folder, name)), seen or set()
    if (path, need) not in seen and name.isprintable() and (source := project.source(path)):
        seen.add((path, need))
        yield from in_lines(project, whole(source), need, seen)


def in_lines(project: Project, text: Text, need: Need, seen: Seen | None = None) -> Iterator[Declaration]:
    folder = os.path.dirname(text.source.path)
    for line in _LINE.finditer(text.value):
        if included := _INCLUDE.match(line[0]):
            yield from in_file(project, folder, included[2], Need.OPTIONAL if included[1] else need, seen)
        elif not line[0].startswith("#"):
            wanted = Text(_OPTIONS.split(joined(line[0]))[0], text.source, text.start + line.start())
            for each in [*requirement(wanted, need)] or _pasted(wanted, need):
                yield each._replace(start=None, is_generated=True) if "--hash" in line[0] else each


def _pasted(line: Text, need: Need) -> Iterator[Declaration]:
    """The arguments of an install command, as from pytorch.org. pip refuses that line, and people run it by hand."""
    for pin in _PIN.finditer(line.value):
        yield from requirement(line.part(*pin.span()), need)


def in_notebook(project: Project, source: Source) -> Iterator[Declaration]:
    for command in INSTALL.finditer(source.written):
        if not source.text.startswith(command[0], command.start()):  # a magic, not a comment or a string
            yield from in_command(project, whole(source), command)


def in_command(project: Project, text: Text, command: re.Match[str]) -> Iterator[Declaration]:
    """`command` is a match of `INSTALL` in `text`."""
    channels = _CHANNEL.findall(command[1])
    for argument in _ARGUMENT.finditer(text.value, *command.span(1)):
        wanted = text.part(*argument.span(argument.lastindex or 0))
        yield from (each.from_channels(channels) for each in in_lines(project, wanted, Need.MARKED))
