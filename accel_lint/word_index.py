"""Text search over a project's Python files. It parses nothing: a project has far too many files for that."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from accel_lint.workspace import Workspace

_IMPORTED = re.compile(rb"import(?:[ \t]*\([^)]*|[ \t][^\n\\]*(?:\\\r?\n[^\n\\]*)*)")
_BEFORE_IMPORT = re.compile(rb"(?:(?:\xef\xbb\xbf)?[ \t]*|[^#\"']*[:;][ \t]*)(?:from[ \t]+[\w.]+[ \t]+)?")
_DOTTED_STRINGS = [re.compile(rb"%s(\w*\.[\w.:]+)%s" % (quote, quote)) for quote in (b'"', b"'")]
_WORD = re.compile(rb"\w+")


class Mention(NamedTuple):
    """An import statement, or a string that is a dotted name, and the files that have exactly this text."""

    text: bytes
    paths: list[str]


def _by_word(mentions: dict[bytes, list[str]]) -> dict[bytes, list[Mention]]:
    index = defaultdict(list)
    for text, paths in mentions.items():
        mention = Mention(text, paths)
        for word in set(_WORD.findall(text)):
            index[word].append(mention)
    return index


class WordIndex:
    def __init__(self, paths: list[str], workspace: Workspace) -> None:
        self._paths = paths
        self._workspace = workspace
        self._found: dict[str, list[str]] = {}

    def containing(self, text: str) -> list[str]:
        if text not in self._found:
            needle = text.encode()
            self._found[text] = [path for path in self._paths if needle in (self._workspace.read_or_none(path) or b"")]
        return self._found[text]

    def imports(self, word: str) -> list[Mention]:
        """Each from the start of its line."""
        return self._indexes[0].get(word.encode(), [])

    def dotted_strings(self, word: str) -> list[Mention]:
        return self._indexes[1].get(word.encode(), [])

    @cached_property
    def _indexes(self) -> tuple[dict[bytes, list[Mention]], dict[bytes, list[Mention]]]:
        imports, strings = defaultdict(list), defaultdict(list)
        for path in self._paths:
            data = self._workspace.read_or_none(path) or b""
            for match in _IMPORTED.finditer(data):
                start = data.rfind(b"\n", 0, match.start()) + 1
                if _BEFORE_IMPORT.fullmatch(data, start, match.start()):
                    imports[data[start : match.end()]].append(path)
            for pattern in _DOTTED_STRINGS:
                for text in pattern.findall(data):
                    strings[text].append(path)
        return _by_word(imports), _by_word(strings)
