"""A GitLab Code Quality report."""

import json
from typing import Any

from accel_lint.core.finding import Finding
from accel_lint.engine.identity import fingerprints
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import also_at


def _issue(report: Report, finding: Finding, fingerprint: str) -> dict[str, Any]:
    start, end = report.range_in_file(finding)
    return {
        "check_name": finding.name,
        "description": ". ".join(filter(None, [f"{finding.code}: {finding.message}", also_at(finding)])),
        "severity": "major" if finding.targets else "minor",
        "fingerprint": fingerprint,
        "location": {"path": report.in_repository(finding.path), "lines": {"begin": start.row, "end": end.row}},
    }


def render(report: Report) -> str:
    hashes = fingerprints(report.findings, report.workspace, report.in_repository)
    return json.dumps([_issue(report, *each) for each in zip(report.findings, hashes, strict=True)], indent=2) + "\n"
