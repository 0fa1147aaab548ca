"""One line for each finding."""

import re

import click

from accel_lint.core.finding import Finding
from accel_lint.frontends.reports import Report

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Source text must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def styled(report: Report, text: str, colour: str | None = None) -> str:
    return click.style(text, fg=colour, bold=True) if report.colour else text


def place(finding: Finding) -> str:
    row, column, cell = finding.location
    return f"{'' if cell is None else f'cell {cell}:'}{row}:{column}"


def also_at(finding: Finding, most: int | None = None) -> str:
    """The other places of its cause, for a format that has only a message to tell them in."""
    shown = finding.related[:most]
    more = f" and {len(finding.related) - len(shown)} more" * (len(shown) < len(finding.related))
    return f"Same cause at {', '.join(map(place, shown))}{more}" if shown else ""


def headline(report: Report, finding: Finding) -> str:
    marker = f" [{styled(report, '*', 'cyan')}]" if report.is_fixable(finding) else ""
    path, code = styled(report, printable(report.shown(finding.path))), styled(report, finding.code, "red")
    return f"{path}:{place(finding)}: {code}{marker} {printable(finding.message)}"


def render(report: Report) -> str:
    lines = (filter(None, [headline(report, finding), also_at(finding)]) for finding in report.findings)
    return "".join(". ".join(parts) + "\n" for parts in lines)
