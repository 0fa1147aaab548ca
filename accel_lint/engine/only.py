"""`--only`: keep some of a run's findings. Unlike `--target` and `--select`, it changes no finding and no fix."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby

from accel_lint.core.errors import AccelLintError, UnreadableError, unknown
from accel_lint.core.finding import Finding, Span
from accel_lint.core.targets import TARGETS
from accel_lint.engine.causes import as_one, by_cause
from accel_lint.engine.registry import registry
from accel_lint.engine.workspace import Workspace

Identity = tuple[str, str, str]
EFFORTS = ("safe", "unsafe", "manual")
_CODE_OR_ASIDE = re.compile(r"(`[^`]*`)| \((?:`[^`]*`|[^()`])*\)")
_CAUSE = re.compile(r"(.+)-[0-9a-f]{6}")


@cache
def gist(message: str) -> str:
    """A message without its asides, which tell of one place: the backends, or the chain of imports."""
    return _CODE_OR_ASIDE.sub(r"\1", message)


def cause_of(finding: Finding) -> str:
    """A name that the findings of one rule share, in any file, if they say the same."""
    said = gist(finding.message).replace("'", '"').encode(errors="replace")
    return f"{finding.code}-{hashlib.sha256(said).hexdigest()[:6]}"


def effort_of(finding: Finding) -> str:
    """That of its hardest place, but for places that the finding's own fix rewrites."""
    if not finding.fix:
        return "manual"
    edited = [Span(edit.start, edit.end) for edit in finding.fix.edits if edit.path is None]
    apart = [each for each in finding.related if not any(_overlap(span, each.span) for span in edited)]
    return max((each.fix.applicability if each.fix else "manual" for each in (finding, *apart)), key=EFFORTS.index)


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end


def _with_code(findings: list[Finding], workspace: Workspace) -> Iterator[tuple[int, Identity]]:
    """What tells a finding from one pass of fixes to the next, though it moves and its file may be renamed."""
    for path, in_file in groupby(findings, lambda finding: finding.path):
        text = ""
        with suppress(UnreadableError):
            text = workspace.source(path).text
        for each in in_file:
            name = re.match(r"\s*([\w.]*)", text[each.span.start : each.span.end])
            yield id(each), (os.path.splitext(path)[0], each.code, name[1] if name else "")


def _read(word: str) -> tuple[str, str]:
    rules = registry().by_name
    if word in TARGETS or word in EFFORTS:
        return "backend" if word in TARGETS else "effort", word
    if word in rules:
        return "rule", rules[word].code
    if (cause := _CAUSE.fullmatch(word)) and cause[1] in rules:
        return "cause", word
    raise AccelLintError(f"--only: {unknown('backend, rule, cause or effort', word, [*TARGETS, *EFFORTS, *rules])}")


class Only:
    """Words of one kind are alternatives, and a finding must meet every kind that is named."""

    def __init__(self, lists: Iterable[str] = ()) -> None:
        self.wanted: dict[str, set[str]] = {}
        self._passed_over: set[Identity] | None = None
        for kind, value in (_read(word.strip()) for each in lists for word in each.split(",")):
            self.wanted.setdefault(kind, set()).add(value)

    def kept(self, findings: list[Finding], workspace: Workspace) -> list[Finding]:
        """With their related places, and after the first call with what fixes have since brought to light."""
        if not self.wanted:
            return findings
        kept = {id(place) for places in by_cause(findings) if self._wants(as_one(*places)) for place in places}
        others = dict(_with_code([finding for finding in findings if id(finding) not in kept], workspace))
        if self._passed_over is None:
            self._passed_over = set(others.values())
        return [finding for finding in findings if others.get(id(finding)) not in self._passed_over]

    def _wants(self, finding: Finding) -> bool:
        has = {
            "backend": finding.targets or TARGETS,  # a file that cannot be read is in every backend's way
            "rule": [finding.code],
            "cause": [cause_of(finding)],
            "effort": [effort_of(finding)],
        }
        return not any(values.isdisjoint(has[kind]) for kind, values in self.wanted.items())
