"""The project's modules by their dotted names. An application may add any folder to `sys.path`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from accel_lint.project.packages import stem_of


class Modules:
    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self._by_stem = defaultdict[str, list[str]](list)
        self._by_ending = defaultdict[tuple[str, ...], list[str]](list)
        self.dotted: dict[str, str] = {}
        for path in paths:
            self._by_stem[stem := stem_of(path)].append(path)
            parts = os.path.relpath(stem, os.path.dirname(root)).split(os.sep)
            self.dotted[path] = ".".join(parts)
            for start in range(len(parts)):
                self._by_ending[tuple(parts[start:])].append(path)

    def on_way_to(self, importer: str, name: str) -> Iterator[tuple[str, str]]:
        """Every file that a dotted name may lead through, with what is left of the name."""
        parts, dots = name.lstrip(".").split("."), len(name) - len(name.lstrip("."))
        start = os.path.normpath(os.path.join(os.path.dirname(importer), *[".."] * (dots - 1)))
        for length in range(0 if dots else 1, len(parts) + 1):
            if dots:
                found = self._by_stem.get(os.path.join(start, *parts[:length]), [])
            else:
                found = self._by_ending.get(tuple(parts[:length]), [])
            yield from ((each, ".".join(parts[length:])) for each in found)

    def packages_of(self, path: str) -> Iterator[str]:
        folder = os.path.dirname(path)
        while folder != os.path.dirname(folder):
            yield from self._by_stem.get(folder, ())
            folder = os.path.dirname(folder)
