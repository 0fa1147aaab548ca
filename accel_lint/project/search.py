"""Text search over a project's Python files. It parses nothing: a project has far too many files for that."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from accel_lint.project.files import Files

_IMPORTED = re.compile(rb"import(?:[ \t]*\([^)]*|[ \t][^\n\\]*(?:\\\r?\n[^\n\\]*)*)")
_STATEMENT = re.compile(rb"(?:(?:\xef\xbb\xbf)?[ \t]*|[^#\"'\n]*[:;][ \t]*)(?:from[ \t]+[\w.]+[ \t]+)?import\b")
_WORD = re.compile(rb"[\w\x80-\xff]+")
_SEARCHES_BEFORE_INDEX = 20
_DOTTED_STRINGS = [re.compile(rb"%s([\w/-]*\.[\w.:]+)%s" % (quote, quote)) for quote in (b'"', b"'")]


class Mention(NamedTuple):
    """An import statement, or a string that is a dotted name or a path, and the files that have exactly this text."""

    text: bytes
    paths: list[str]


class _Mentions:
    """Finds texts by a word of theirs. For a few words, a search is cheaper than an index."""

    def __init__(self, paths_by_text: dict[bytes, list[str]]) -> None:
        self._mentions = [Mention(*pair) for pair in paths_by_text.items()]
        self._found: dict[str, list[Mention]] = {}

    def having(self, word: str) -> list[Mention]:
        needle = word.encode()
        if len(self._found) >= _SEARCHES_BEFORE_INDEX:
            return self._by_word.get(needle, [])
        if word not in self._found:
            candidates = (each for each in self._mentions if needle in each.text)
            self._found[word] = [each for each in candidates if needle in _WORD.findall(each.text)]
        return self._found[word]

    @cached_property
    def _by_word(self) -> dict[bytes, list[Mention]]:
        found = defaultdict(list)
        for mention in self._mentions:
            for word in set(_WORD.findall(mention.text)):
                found[word].append(mention)
        return found


class WordIndex:
    def __init__(self, paths: list[str], workspace: Files) -> None:
        self._paths = paths
        self._workspace = workspace
        self._found: dict[str, list[str]] = {}

    def containing(self, text: str) -> list[str]:
        if text not in self._found:
            needle = text.encode()
            self._found[text] = [path for path, data in self._contents() if needle in data]
        return self._found[text]

    def imports(self, word: str) -> list[Mention]:
        """Each from the start of its line."""
        return self._imports.having(word)

    def dotted_strings(self, word: str) -> list[Mention]:
        return self._dotted_strings.having(word)

    def _contents(self) -> Iterator[tuple[str, bytes]]:
        return ((path, self._workspace.read_or_none(path) or b"") for path in self._paths)

    @cached_property
    def _imports(self) -> _Mentions:
        found = defaultdict(list)
        for path, data in self._contents():
            for match in _IMPORTED.finditer(data):
                found[data[data.rfind(b"\n", 0, match.start()) + 1 : match.end()]].append(path)
        return _Mentions({text: paths for text, paths in found.items() if _STATEMENT.match(text)})

    @cached_property
    def _dotted_strings(self) -> _Mentions:
        found = defaultdict(list)
        for path, data in self._contents():
            for text in (text for pattern in _DOTTED_STRINGS for text in pattern.findall(data)):
                found[text].append(path)
        return _Mentions(found)
