"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from accel_lint.core.finding import Finding
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import also_at, place, printable


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(value: object) -> str:
    return _data(str(value)).replace(":", "%3A").replace(",", "%2C")


def _command(report: Report, finding: Finding) -> str:
    start, end = report.range_in_file(finding)
    name = report.in_repository(finding.path)
    properties = {"title": f"accel-lint ({finding.code} {finding.name})", "file": name}
    properties |= {"line": str(start.row), "endLine": str(end.row)}
    if start.row == end.row:  # GitHub takes columns only within one line
        properties |= {"col": str(start.column), "endColumn": str(end.column)}
    # The log shows the message alone, so it says where.
    lines = [
        f"{name}:{place(finding)}: {finding.code} {finding.message}",
        *filter(None, [also_at(finding), finding.help]),
    ]
    head = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
    return f"::error {head}::" + _data("\n".join(lines)) + "\n"


def render(report: Report) -> str:
    return "".join(_command(report, finding) for finding in report.findings)
