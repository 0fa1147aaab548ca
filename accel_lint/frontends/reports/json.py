"""An array in the shape of ruff's JSON output."""

import json
from typing import Any

from accel_lint.core.finding import Edit, Finding, Fix, Position
from accel_lint.core.targets import release_text
from accel_lint.frontends.reports import Report


def _position(position: Position) -> dict[str, int]:
    return {"row": position.row, "column": position.column}


def _edit(report: Report, path: str, edit: Edit) -> dict[str, Any]:
    source = report.source(edit.path or path)
    assert source is not None, "a file that has a fix was readable"
    start = source.position(edit.start)
    return {
        "content": source.with_line_ends(edit),
        "location": _position(start),
        "end_location": _position(source.position(edit.end)),
        **({"filename": edit.path} if edit.path else {}),
        **({"cell": start.cell} if start.cell else {}),
    }


def _fix(report: Report, path: str, fix: Fix) -> dict[str, Any]:
    return {
        "applicability": fix.applicability,
        "message": fix.message,
        "edits": [_edit(report, path, edit) for edit in fix.edits],
        "min_torch": fix.torch and release_text(fix.torch),
        "renames": [{"from": old, "to": new} for old, new in fix.renames],
        "creates": [{"filename": name, "content": text} for name, text in fix.creates],
    }


def _place(report: Report, finding: Finding) -> dict[str, Any]:
    return {
        "code": finding.code,
        "name": finding.name,
        "message": finding.message,
        "filename": finding.path,
        "cell": finding.location.cell,
        "location": _position(finding.location),
        "end_location": _position(finding.end_location),
        "targets": finding.targets,
        "fix": finding.fix and _fix(report, finding.path, finding.fix),
        "no_fix_reason": finding.no_fix_reason,
    }


def render(report: Report) -> str:
    rows = [
        _place(report, finding) | {"related": [_place(report, other) for other in finding.related]}
        for finding in report.findings
    ]
    return json.dumps(rows, indent=2) + "\n"
