"""Text search over a project's Python files."""

import re
from collections import defaultdict
from functools import cached_property

from accel_lint.workspace import Workspace

_IMPORTED = re.compile(rb"import[ \t(\\](?:(?<=\()[^)]*|[ \t]*\([^)]*|(?:[^\n\\]+|\\\r?\n)*)")
_DOTTED_STRING = re.compile(rb"""\.\w+(?=["':])(?:["']|:\w+["'])""")
_WORD = re.compile(rb"\w+")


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

    def importing(self, word: str) -> list[str]:
        return self._import_words.get(word.encode(), [])

    @cached_property
    def _import_words(self) -> dict[bytes, list[str]]:
        index = defaultdict(list)
        for path in self._paths:
            data = self._workspace.read_or_none(path) or b""
            lines = [data[data.rfind(b"\n", 0, match.start()) + 1 : match.end()] for match in _IMPORTED.finditer(data)]
            for word in set(_WORD.findall(b" ".join(lines + _DOTTED_STRING.findall(data)))):
                index[word].append(path)
        return index
