"""The porting plan: one page that needs nothing else. Its scripts draw it from the data embedded here."""

import base64
import hashlib
import json
import os
from functools import cache
from importlib.resources import files
from typing import Any

from accel_lint.core.finding import Finding, affecting
from accel_lint.core.rule import Rule
from accel_lint.core.source import Source
from accel_lint.core.targets import release_text
from accel_lint.engine.only import cause_of, effort_of, gist
from accel_lint.engine.registry import registry
from accel_lint.frontends.reports import Report, Run
from accel_lint.frontends.reports.concise import place
from accel_lint.frontends.reports.html_diffs import Diffs, around
from accel_lint.frontends.reports.html_scope import Scope
from accel_lint.frontends.reports.rule_docs import facts, listings
from accel_lint.version import VERSION

_STYLES = ("theme.css", "overview.css", "list.css")
_SCRIPTS = ("elements.js", "findings.js", "view.js", "commands.js", "overview.js", "finding.js", "list.js", "page.js")
_MARKED_LINES, _EXCERPT_WIDTH, _DIFF_WIDTH = 6, 200, 2000


def _clipped(text: str, width: int = _EXCERPT_WIDTH) -> str:
    return "\n".join(line[:width] + "…" * (len(line) > width) for line in text.split("\n"))


def _excerpt(source: Source, finding: Finding) -> list[Any]:
    """The first row, and the text before, in and after the finding."""
    (start, end), (first, last) = finding.span, around(source, *finding.span)
    marked = source.written[start:end].split("\n")
    *above, before = source.written[first:start].split("\n")
    before = "…" * (len(before) > _EXCERPT_WIDTH) + before[-_EXCERPT_WIDTH:]
    after = source.written[end:last].rstrip("\n") if len(marked) <= _MARKED_LINES else " …"
    return [
        finding.location.row - len(above),
        "\n".join([*map(_clipped, above), before]),
        _clipped("\n".join(marked[:_MARKED_LINES])),
        _clipped(after),
    ]


def _rule(rule: Rule) -> dict[str, Any]:
    examples = [[[caption, code.strip()] for caption, _, code in listings(each)] for each in rule.examples]
    return {"name": rule.name, "facts": facts(rule), "text": rule.documentation, "examples": examples}


class _Rows:
    """Findings as the arrays that findings.js reads. Texts repeat, so a row holds their numbers."""

    def __init__(self, report: Report, run: Run, scope: Scope) -> None:
        self.texts: dict[str, int] = {}
        self._report = report
        self._name = cache(scope.name)
        self._diffs = Diffs(report.findings, report.workspace, run.runner.configuration, self._name)

    def _once(self, text: str | None) -> int:
        return self.texts.setdefault(text or "", len(self.texts))

    def of(self, finding: Finding) -> list[Any]:
        texts = self._name(finding.path), cause_of(finding), effort_of(finding), " ".join(finding.targets)
        places = [self._place(each, finding) for each in finding.places]
        return [*map(self._once, texts), int(any(each.fix and each.fix.opens_gate for each in finding.places)), places]

    def _place(self, each: Finding, finding: Finding) -> list[Any]:
        fix, source = each.fix, self._report.source(each.path)
        # The finding's own fix holds those of its other places that are as safe.
        is_included = each is not finding and fix and finding.fix and fix.safe >= finding.fix.safe
        diff = self._diffs.of(each.path, fix) if fix and not is_included else []
        needs = f" (needs torch {release_text(fix.torch)})" if fix and fix.torch else ""
        texts = (
            each.message.removesuffix(affecting(each.targets)),
            None if is_included else (each.help or "") + needs,
            each.needs_torch and release_text(each.needs_torch),
        )
        pieces = [self._once(_clipped(piece, _DIFF_WIDTH)) for piece in diff]
        return [place(each), *map(self._once, texts), pieces, source and _excerpt(source, each)]


def _data(report: Report, run: Run) -> dict[str, Any]:
    scope = Scope(report, run)
    rows = _Rows(report, run, scope)
    findings = [rows.of(finding) for finding in report.findings]
    codes = {finding.code for finding in report.findings}
    return {
        "project": os.path.basename(scope.top),
        "version": VERSION,
        "isPort": report.is_port,
        "files": report.files_checked,
        "backends": scope.backends(),
        "hidden": list(scope.hidden()),
        "deadEnds": list(map(scope.name, report.dead_ends)),
        "errors": report.errors,
        "command": scope.command(),
        "rules": {rule.code: _rule(rule) for rule in registry().rules if rule.code in codes},
        "causes": {cause_of(each): [each.code, gist(each.message)] for each in reversed(report.findings)},
        "texts": list(rows.texts),
        "findings": findings,
    }


def _read(*names: str) -> str:
    return "\n".join((files(__package__) / "data" / name).read_text(encoding="utf-8") for name in names)


def render(report: Report) -> str:
    assert report.run
    script = _read(*_SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With no "<" in it, nothing in the data can end its element.
    data = json.dumps(_data(report, report.run), separators=(",", ":")).replace("<", "\\u003c")
    return _read("report.html").format(style=_read(*_STYLES), script=script, digest=digest, data=data)
