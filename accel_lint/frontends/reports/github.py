"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from accel_lint.core.finding import Finding
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import also_at, place, printable

_MOST_ANNOTATIONS = 10  # of one level, in one step
_MOST_PLACES = 100  # a message is cut at 4,096 characters, and the help comes last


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
        *filter(None, [also_at(finding, _MOST_PLACES), finding.help]),
    ]
    head = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
    return f"::error {head}::" + _data("\n".join(lines)) + "\n"


def render(report: Report) -> str:
    commands = [_command(report, finding) for finding in report.findings]
    if len(commands) > _MOST_ANNOTATIONS:
        notice = f"GitHub annotates the first {_MOST_ANNOTATIONS} of {len(commands)} findings. The step's log has all."
        commands.append(f"::notice title=accel-lint::{notice}\n")
    return "".join(commands)
