"""What a notebook's magics and shell lines do."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.scripts.shell import Script

_ENV = re.compile(r"%?(?:set_)?env[ \t]+(\w+)([ \t]*=|[ \t]+\S)?")
_SHELL = re.compile(r"\s*(?P<cell>%%.*)|!!?|%(?:sx|system)\b|%?(?=(?:pip|uv)[ \t])")
_LOOKS_FIRST = re.compile(r"\|\||\b(?:if|case|which|command -v)\s")
_INSTALLS = re.compile(r"(?:\S+ )*?(?:(?:\S*/)?pip[\d.]*(?: -\S+)* install|uv add)")
_TAKES_VALUE = re.compile(r"-[cefirt]|--(?:\S*(?:url|index|links|dir|binary|package)|requirement|constraint|target)")


class Word(NamedTuple):
    text: str
    """Without its quotes."""
    span: Span


@dataclass(frozen=True)
class Magic:
    """Rules name this class in `nodes` to be shown each one."""

    span: Span
    variable: Word | None = None
    """Of the environment, if `%env` sets it or hands it to Python."""
    sets_variable: bool = False
    programs: tuple[Word, ...] = ()
    """Those that Python depends on: it reads their output, or raises if they fail."""
    requirements: tuple[Word, ...] = ()
    """What pip is always asked to install."""
    value: str = ""
    """What it sets `variable` to, without quotes."""


@memoized(())
def magics(module: Module) -> list[Magic]:
    return [_read(module, span) for span in module.source.magics]


def _read(module: Module, span: Span) -> Magic:
    written = module.source.written
    before = written[written.rfind("\n", 0, span.start) + 1 : span.start]
    is_assigned = bool(before.strip())
    if (env := _ENV.match(written, *span)) and (env[2] or is_assigned):
        value = written[env.end(1) : span.end].strip(" \t=\"'")
        return Magic(span, Word(env[1], Span(*env.span(1))), bool(env[2]), value=value)
    shell = _SHELL.match(written, *span)
    if not shell or _LOOKS_FIRST.search(written, *span):
        return Magic(span)
    commands = list(_commands(written, Span(shell.end(), span.end)))
    # `%%bash` raises if its last command fails. A line's failure is only printed, as with `os.system`.
    needed = commands if is_assigned else commands[-1:] if shell["cell"] else []
    is_conditional = module.outline.indent_at(span.start) != ""
    requirements = () if is_conditional else tuple(each for words in commands for each in _requirements(words))
    return Magic(span, programs=tuple(words[0] for words in needed), requirements=requirements)


def _commands(text: str, span: Span) -> Iterator[list[Word]]:
    script = Script()
    script.read(text, *span)
    for command in script.commands:
        words, end = [], command.span.start
        for word in command.words:
            end = text.index(word, end) + len(word)
            words.append(Word(word.strip("\"'"), Span(end - len(word), end)))
        yield words


def _requirements(words: list[Word]) -> Iterator[Word]:
    texts = [word.text for word in words]
    first = next((index + 1 for index, text in enumerate(texts) if text in ("install", "add")), None)
    if first and _INSTALLS.fullmatch(" ".join(texts[:first])):
        for before, word in zip(words[first - 1 :], words[first:], strict=False):
            if not word.text.startswith("-") and not _TAKES_VALUE.fullmatch(before.text):
                yield word


def node_beside(module: Module, magic: Magic) -> cst.CSTNode:
    """A node that the same machines get to: the magic's stand-in, or for one that reads as a comment, a neighbour."""
    tree, start = module.tree, magic.span.start
    if module.source.text[start] == "_" and (stand_in := module.node_at(Span(start, start + 1), cst.Name)):
        return stand_in
    spans = tree.statement_spans(tree.root)
    return tree.statement_at(tree.root, min(bisect_left(spans, (start, 0)), len(spans) - 1)) if spans else tree.root
