"""One requirement as a project wrote it, and where its version stands."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from packaging.utils import canonicalize_name

from accel_lint.core.source import Source
from accel_lint.core.targets import Release
from accel_lint.facts.torch_releases import LAST_ON_OWN_CHANNEL, LAST_WITH_CUDATOOLKIT

_CLAUSE = r"(?:[<>=!~]+\s*v?)?[\d*][\w.*+]*"
# Wider than PEP 508, since old projects have `>=1.7.*`, and conda has `channel::name=version=build`.
_REQUIREMENT = re.compile(
    rf"""\s*(?:(?P<channel>\S+)::)?(?P<name>[A-Za-z0-9][\w.-]*)(?![\w.-])(?:\s*\[[\w\s,.-]*\])?
    (?:[\s(]*(?=[<>=!~\d*]))?(?P<versions>(?:{_CLAUSE}(?:\s*[,|]\s*{_CLAUSE})*(?:[= ][\w.*+]+)?)?)[\s,)]*
    (?:@\s*(?P<address>[^\s;]+)\s*)?(?:;(?P<marker>.*))?""",
    re.VERBOSE | re.DOTALL,
)
_ARCHIVE = re.compile(r"(?<![^/\s])([A-Za-z][\w-]*?)-(\d+\.\d+)[^/\s]*\.(?:whl|conda|tar\.bz2)\b")
_TAG = re.compile(r"@v?(\d+\.\d+)")
_OWN_CHANNEL = re.compile(r"(?:^|/)pytorch(?:-\w+)?(?:/|$)")
_CONDA_NAMES = dict.fromkeys(("pytorch", "pytorch-cpu", "pytorch-gpu"), "torch")


class Need(IntEnum):
    ALWAYS = 0
    MARKED = 1
    """On some platforms."""
    OPTIONAL = 2
    """In an extra, a group or a constraint."""


class Text(NamedTuple):
    """A string, and where it begins in `source`. Escapes may make it read otherwise there."""

    value: str
    source: Source
    start: int

    def part(self, start: int, end: int) -> "Text":
        return Text(self.value[start:end], self.source, self.start + start)

    def offset(self, start: int, end: int) -> int | None:
        """Where a part stands in the file, if all up to its end is written there as it reads."""
        written = self.source.written[self.start : self.start + end]
        return self.start + start if joined(written) == self.value[:end] else None


class Declaration(NamedTuple):
    name: str
    """Canonical, and as PyPI has it."""
    versions: str
    """In pip's, Poetry's or conda's notation. Empty for any version."""
    path: str
    start: int | None
    """The offset of `versions`, if it can be edited there."""
    need: Need
    is_generated: bool = False
    """In a lock file or built metadata."""
    channel: str = ""
    """The conda channel that it names."""
    newest: Release | None = None
    """The last torch that can be installed where it stands."""

    def up_to(self, torch: Release | None) -> "Declaration":
        return self._replace(newest=min(filter(None, (self.newest, torch)), default=None))

    def from_channels(self, listed: Iterable[str]) -> "Declaration":
        """As conda takes it. A channel that it names overrides those listed."""
        is_own = any(map(_OWN_CHANNEL.search, [self.channel] if self.channel else listed))
        return self.up_to(LAST_ON_OWN_CHANNEL if is_own else None)


def with_toolkit(found: list[Declaration]) -> list[Declaration]:
    """Beside `cudatoolkit`, a torch of no stated version from its own channel is one that was built for that."""
    if all(each.name != "cudatoolkit" for each in found):
        return found
    return [each.up_to(LAST_WITH_CUDATOOLKIT) if each.newest and not each.versions else each for each in found]


def joined(lines: str) -> str:
    """Without line continuations, and as long as before."""
    return lines.replace("\\\n", "  ")


def whole(source: Source) -> Text:
    return Text(source.written, source, 0)


def distribution(name: str) -> str:
    return _CONDA_NAMES.get(name.lower()) or canonicalize_name(name)


def pin_in(address: str) -> str:
    """The version that the name of a wheel or a git tag gives away."""
    found = _ARCHIVE.search(address) or _TAG.search(address)
    return f"=={found.groups()[-1]}" if found else ""


def archives(text: Text, need: Need) -> Iterator[Declaration]:
    for name, version in _ARCHIVE.findall(text.value):
        yield Declaration(distribution(name), f"=={version}", text.source.path, None, need)


def requirement(text: Text, need: Need) -> Iterator[Declaration]:
    """What `text` declares, if it is a requirement for pip or conda."""
    found = _REQUIREMENT.fullmatch(text.value)
    if not found or found["name"].endswith(".whl"):
        yield from archives(text, max(need, Need.MARKED) if ";" in text.value else need)
        return
    if marker := found["marker"]:
        need = max(need, Need.OPTIONAL if "extra" in marker else Need.MARKED)
    versions, start = found["versions"], text.offset(*found.span("versions"))
    if found["address"]:
        versions, start = pin_in(found["address"]), None
    name, channel = distribution(found["name"]), found["channel"] or ""
    yield Declaration(name, versions, text.source.path, start, need, channel=channel).from_channels(())
