"""Which of a project's Python files have some text. This only selects what to index or parse, and decides nothing."""

import os
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from itertools import pairwise, repeat
from typing import Literal

from accel_lint.project.files import Files

STAR_IMPORT = "*"
"""Counts as a word of the files that may have `import *`."""

Table = dict[bytes, bytes]
"""For each word, the packed numbers of its files."""
ShareOut = Callable[[list[Callable[[], Table]]], list[Table]]

_PLAIN_WORD = re.compile(r"\w\w+", re.ASCII)
_STAR_IMPORT = re.compile(rb"import[\s\\]*\*")
_SPACES_BETWEEN_WORDS = bytes(
    code if chr(code).isalnum() or code == ord("_") or code > 127 else 32 for code in range(256)
)
_MATCHES_KEPT = 50_000
_SEARCHES_BEFORE_TABLE = 3  # for so few words, reading the files again is quicker than listing all their words


def words_in(data: bytes) -> set[bytes]:
    return set(data.translate(_SPACES_BETWEEN_WORDS).split())


def _words_with(vocabulary: bytes, part: bytes) -> Iterator[bytes]:
    end = 0
    while (at := vocabulary.find(part, end)) >= 0:
        yield vocabulary[vocabulary.rfind(b" ", 0, at) + 1 : (end := vocabulary.find(b" ", at))]


def _common(few: Sequence[int], many: Sequence[int]) -> Sequence[int]:
    """Of two sorted lists."""
    if len(few) * 10 > len(many):
        return sorted(set(few).intersection(many))
    return [each for each in few if many[bisect_right(many, each) - 1] == each]


def _number_type(count: int) -> Literal["H", "I"]:
    return "H" if count < 2**16 else "I"


def _table(paths: list[str], files: Files, numbers: range) -> Table:
    found: dict[bytes, array[int]] = defaultdict(partial(array, _number_type(len(paths))))
    for number in numbers:
        data = files.read_or_none(paths[number]) or b""
        deque(map(array.append, map(found.__getitem__, words_in(data)), repeat(number)), 0)  # this loops in C
        if _STAR_IMPORT.search(data):
            found[STAR_IMPORT.encode()].append(number)
    return dict(zip(found, map(array.tobytes, found.values()), strict=True))


class Search:
    def __init__(self, paths: list[str], files: Files, is_busy: bool = False) -> None:
        """A search that `is_busy` lists all the files' words at its first question."""
        self._paths = paths
        self._files = files
        self._wants_table = is_busy
        self._found: dict[str, list[str]] = {}
        self._lacking: dict[str, bytes] = {}
        self._matched: dict[tuple[str, bytes], bool] = {}

    def containing(self, text: str) -> list[str]:
        if text not in self._found:
            needle = text.encode()
            paths = (each for each in self._paths if not (self._wants_table and self.lacks(each, text)))
            self._found[text] = [path for path in paths if needle in self._read(path)]
            self._wants_table |= len(self._found) >= _SEARCHES_BEFORE_TABLE
        return self._found[text]

    def lacks(self, path: str, text: str) -> bool:
        """True only for a file without some text. That is worked out for all files at once, from their words."""
        if text not in self._lacking:
            part = max(_PLAIN_WORD.findall(text), key=len, default="").encode()
            lacking = bytearray([bool(part)]) * len(self._paths)
            for word in _words_with(self._vocabulary, part) if part else ():
                deque(map(lacking.__setitem__, self._numbers_with(word), repeat(0)), 0)
            self._lacking[text] = bytes(lacking)
        return (number := self._numbers.get(path)) is not None and self._lacking[text][number] == 1

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {path: number for number, path in enumerate(self._paths)}

    @cached_property
    def _vocabulary(self) -> bytes:
        return b" ".join([b"", *self._files_by_word, b""])

    def having(self, *words: str, below: str = "") -> list[str]:
        """At least the files in which each of `words` stands as a whole word, sorted."""
        start = below and below + os.sep
        if not self._wants_table and STAR_IMPORT not in words:
            first, *others = map(self.containing, words)
            return sorted(each for each in set(first).intersection(*others) if each.startswith(start))
        numbers = [self._numbers_with(word.encode()) for word in words]
        if below:
            least, most = bisect_left(self._paths, start), bisect_left(self._paths, below + chr(ord(os.sep) + 1))
            numbers = [each[bisect_left(each, least) : bisect_left(each, most)] for each in numbers]
        common = reduce(_common, sorted(numbers, key=len))
        return [*map(self._paths.__getitem__, common)]

    def matches(self, path: str, pattern: re.Pattern[bytes]) -> bool:
        key = path, pattern.pattern
        if key not in self._matched:
            if len(self._matched) > _MATCHES_KEPT:
                self._matched.clear()
            self._matched[key] = bool(pattern.search(self._read(path)))
        return self._matched[key]

    def _read(self, path: str) -> bytes:
        return self._files.read_or_none(path) or b""

    def _numbers_with(self, word: bytes) -> Sequence[int]:
        return memoryview(self._files_by_word.get(word, b"")).cast(_number_type(len(self._paths)))

    @cached_property
    def _files_by_word(self) -> Table:
        return _table(self._paths, self._files, range(len(self._paths)))

    def list_words(self, parts: int, share_out: ShareOut) -> None:
        """Make the table now, in parts, for processes that would each make all of it."""
        bounds = pairwise(len(self._paths) * each // parts for each in range(parts + 1))
        table, *others = share_out([partial(_table, self._paths, self._files, range(*each)) for each in bounds])
        for other in others:
            table.update({word: table.get(word, b"") + numbers for word, numbers in other.items()})
        self._files_by_word = table
