"""A SARIF 2.1.0 log."""

import gzip
import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from accel_lint.core.finding import Edit, Finding, Position, in_order
from accel_lint.core.rule import Rule
from accel_lint.engine.identity import fingerprints
from accel_lint.engine.registry import registry
from accel_lint.frontends.reports import Report, rule_docs
from accel_lint.frontends.reports.concise import place
from accel_lint.version import VERSION

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "%SRCROOT%"
# The limits of GitHub's code scanning.
_LONGEST_DESCRIPTION, _MOST_RELATED = 1024, 99
_RESULTS_SHOWN, _MOST_RESULTS, _MOST_COMPRESSED_BYTES = 5_000, 25_000, 10_000_000


def _message(text: str) -> dict[str, str]:
    """SARIF reads `{0}` as a placeholder, and `kernel[grid](x)` as a link."""
    text = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _level(has_targets: object) -> str:
    return "error" if has_targets else "warning"


def _rule(rule: Rule) -> dict[str, Any]:
    summary = (rule.summary or rule.name)[:_LONGEST_DESCRIPTION]  # a plugin's rule may have no docstring
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": rule.documentation or summary, "markdown": rule_docs.explain(rule, "##")},
        "defaultConfiguration": {"level": _level(rule.targets), "enabled": not rule.opt_in},
        "properties": {"tags": ["portability", *sorted(rule.targets)]},
    }


def _artifact(report: Report, path: str) -> dict[str, str]:
    name = report.in_repository(path)
    return (
        {"uri": Path(name).as_uri()} if os.path.isabs(name) else {"uri": quote(os.fsencode(name)), "uriBaseId": _ROOT}
    )


def _region(start: Position, end: Position) -> dict[str, int]:
    return {"startLine": start.row, "startColumn": start.column, "endLine": end.row, "endColumn": end.column}


def _fixes(report: Report, finding: Finding) -> list[dict[str, Any]]:
    """None for a fix that was not asked for, or that SARIF cannot express whole: half a fix would break the code."""
    fix = finding.fix
    if not fix or not report.is_fixable(finding) or fix.renames or fix.creates:
        return []
    by_file: dict[str, list[Edit]] = defaultdict(list)
    for edit in in_order(fix.edits):
        by_file[edit.path or finding.path].append(edit)
    changes = []
    for path, edits in by_file.items():
        source = report.source(path)
        if source is None or source.is_notebook:
            return []
        replacements = [
            {
                "deletedRegion": _region(source.position(edit.start), source.position(edit.end)),
                "insertedContent": {"text": source.with_line_ends(edit)},
            }
            for edit in edits
        ]
        changes.append({"artifactLocation": _artifact(report, path), "replacements": replacements})
    return [{"description": _message(fix.message), "artifactChanges": changes}]


def _location(report: Report, finding: Finding) -> dict[str, Any]:
    where = {"artifactLocation": _artifact(report, finding.path), "region": _region(*report.range_in_file(finding))}
    return {"physicalLocation": where}


def _linked_message(finding: Finding) -> dict[str, str]:
    """GitHub shows a related location only where the message links to it."""
    text = _message(finding.message)["text"]
    links = [f"[{place(other)}]({number})" for number, other in enumerate(finding.related[:_MOST_RELATED], 1)]
    more = f" and {len(finding.related) - len(links)} more" * (len(links) < len(finding.related))
    return {"text": f"{text}. Same cause at {', '.join(links)}{more}" if links else text}


def _over_limit(results: int, log: str) -> str | None:
    """Other readers take a log of any size, so nothing is left out."""
    if results > _MOST_RESULTS:
        return f"refuses a SARIF file with over {_MOST_RESULTS:,} results"
    if len(log) > _MOST_COMPRESSED_BYTES and len(gzip.compress(log.encode(), 6)) > _MOST_COMPRESSED_BYTES:
        return f"refuses a SARIF file that compresses to over {_MOST_COMPRESSED_BYTES // 10**6} MB"
    return f"keeps only {_RESULTS_SHOWN:,} of these {results:,} results" if results > _RESULTS_SHOWN else None


def _result(report: Report, finding: Finding, fingerprint: str, rule_index: int) -> dict[str, Any]:
    related = [
        {"id": number, **_location(report, other), "message": _message(f"{other.code} {other.message}")}
        for number, other in enumerate(finding.related[:_MOST_RELATED], 1)
    ]
    fixes = _fixes(report, finding)
    cell = {"cell": finding.location.cell} if finding.location.cell else {}
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": _level(finding.targets),
        "message": _linked_message(finding),
        "locations": [_location(report, finding)],
        **({"relatedLocations": related} if related else {}),
        "partialFingerprints": {"accelLintStatement/v1": fingerprint},
        **({"fixes": fixes} if fixes else {}),
        "properties": {"targets": finding.targets, **cell},
    }


def render(report: Report) -> str:
    rules = registry().rules
    index = {rule.code: number for number, rule in enumerate(rules)}
    hashes = fingerprints(report.findings, report.workspace, report.in_repository)
    notifications = [{"level": "error", "message": _message(error)} for error in report.errors]
    run = {
        "tool": {"driver": {"name": "accel-lint", "version": VERSION, "rules": list(map(_rule, rules))}},
        "invocations": [{"executionSuccessful": not report.errors, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {_ROOT: {"uri": Path(report.repository).as_uri().rstrip("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": [
            _result(report, finding, fingerprint, index[finding.code])
            for finding, fingerprint in zip(report.findings, hashes, strict=True)
        ],
    }
    log = json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
    if problem := _over_limit(len(report.findings), log):
        report.warnings.append(f"GitHub {problem}; narrow the run with a baseline, --select or --only")
    return log
