"""The portability report: one page that needs nothing else. Its script draws it from the data embedded here."""

import base64
import hashlib
import json
import os
from collections.abc import Iterator
from difflib import unified_diff
from importlib.resources import files
from itertools import groupby
from typing import Any

from accel_lint.core.finding import Edit, Finding, Fix, Span, in_order
from accel_lint.core.source import Source
from accel_lint.core.targets import TARGETS, release_text
from accel_lint.engine.registry import registry
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import also_at, place
from accel_lint.version import VERSION

_CONTEXT_LINES, _MARKED_LINES, _LINE_LENGTH, _DIFF_LINES = 2, 6, 200, 120


def _clipped(text: str) -> str:
    return "\n".join(line[:_LINE_LENGTH] + "…" * (len(line) > _LINE_LENGTH) for line in text.split("\n"))


def _excerpt(source: Source, finding: Finding) -> list[Any]:
    """The first row, and the text before, in and after the finding."""
    (start, end), row = finding.span, finding.location.row
    first = source.line_at(start).start
    for _ in range(min(_CONTEXT_LINES, row - 1)):
        first, row = source.line_at(first - 1).start, row - 1
    marked = source.written[start:end].split("\n")
    last = source.line_at(end).end
    for _ in range(0 if source.is_notebook else _CONTEXT_LINES):
        last = source.line_at(min(last + 1, len(source.text))).end
    *above, before = source.written[first:start].split("\n")
    before = (
        "".join(_clipped(line) + "\n" for line in above) + "…" * (len(before) > _LINE_LENGTH) + before[-_LINE_LENGTH:]
    )
    after = source.written[end:last].rstrip("\n") if len(marked) <= _MARKED_LINES else " …"
    return [row, before, _clipped("\n".join(marked[:_MARKED_LINES])), _clipped(after)]


def _hunks(source: Source, edits: list[Edit]) -> Iterator[str]:
    """Only the edited lines are compared, as comparing whole files for every finding would be slow."""
    groups: list[tuple[Span, list[Edit]]] = []
    for edit in edits:
        lines = Span(source.line_at(edit.start).start, source.line_at(edit.end).end)
        if groups and source.text.count("\n", groups[-1][0].end, lines.start) <= _CONTEXT_LINES:
            groups[-1] = Span(groups[-1][0].start, lines.end), [*groups[-1][1], edit]
        else:
            groups.append((lines, [edit]))
    for (start, end), group in groups:
        before = after = source.written[start:end]
        for edit in reversed(group):
            after = after[: edit.start - start] + edit.content + after[edit.end - start :]
        row, _, cell = source.position(start)
        yield f"@{f'cell {cell}, ' if cell else ''}line {row}"
        yield from list(unified_diff(before.split("\n"), after.split("\n"), n=_DIFF_LINES, lineterm=""))[3:]


def _diff(report: Report, path: str, fix: Fix) -> str:
    lines = [f"@rename {report.in_repository(old)} to {report.in_repository(new)}" for old, new in fix.renames]
    lines += (f"@create {report.in_repository(name)}" for name, _ in fix.creates)
    edits = sorted(in_order(fix.edits), key=lambda edit: edit.path or "")
    for other, in_file in groupby(edits, lambda edit: edit.path):
        if source := report.source(other or path):
            lines += [f"@in {report.in_repository(other)}"] if other else []
            lines += _hunks(source, list(in_file))
    more = [f"@and {len(lines) - _DIFF_LINES} more lines"] if len(lines) > _DIFF_LINES else []
    return _clipped("\n".join(lines[:_DIFF_LINES] + more))


def _data(report: Report) -> dict[str, Any]:
    texts: dict[str, int] = {}
    diffs: dict[tuple[str, Fix], str] = {}

    def once(text: str | None) -> int:
        """Paths, messages and shared fixes repeat, so findings hold their numbers."""
        return texts.setdefault(text or "", len(texts))

    rows = []
    for finding in report.findings:
        fix, source = finding.fix, report.source(finding.path)
        if fix and (finding.path, fix) not in diffs:
            diffs[finding.path, fix] = _diff(report, finding.path, fix)
        needs = f" (needs torch {release_text(fix.torch)})" if fix and fix.torch else ""
        message = ". ".join(filter(None, [finding.message, also_at(finding)]))
        rows.append(
            [
                finding.code,
                fix.applicability if fix else "newer" if finding.needs_torch else "manual",
                place(finding),
                *map(once, (report.in_repository(finding.path), message, " ".join(finding.targets))),
                once((finding.help or "") + needs),
                once(fix and diffs[finding.path, fix]),
                source and _excerpt(source, finding),
            ]
        )
    codes = {finding.code for finding in report.findings}
    return {
        "project": os.path.basename(report.repository),
        "version": VERSION,
        "files": report.files_checked,
        "known": report.known,
        "errors": report.errors,
        "targets": [target for target in TARGETS if target in report.targets],
        "rules": {rule.code: [rule.name, rule.summary] for rule in registry().rules if rule.code in codes},
        "texts": list(texts),
        "findings": rows,
    }


def render(report: Report) -> str:
    page, style, script = (
        (files(__package__) / "data" / f"report.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, nothing in the data can end its element.
    data = json.dumps(_data(report), separators=(",", ":")).replace("<", "\\u003c")
    return page.format(style=style, script=script, digest=digest, data=data)
