"""Each finding with its code and a line of help."""

import unicodedata
from collections.abc import Iterator

from accel_lint.core.finding import Finding
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import headline, place, printable, styled

_SHOWN_AROUND = 120


def _display(text: str) -> str:
    return printable(text.replace("\t", "    ").replace("\f", " "))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _frame(report: Report, finding: Finding) -> Iterator[str]:
    margin = " " * len(str(finding.location.row))
    bar = styled(report, f"{margin} |", "blue")
    if source := report.source(finding.path):
        line, start = source.line_at(finding.span.start), finding.span.start
        end = min(finding.span.end, line.end, start + _SHOWN_AROUND)
        before = _display(source.written[max(line.start, start - _SHOWN_AROUND) : start])
        marked = _display(source.written[start:end])
        after = _display(source.written[end : min(line.end, end + _SHOWN_AROUND)])
        underline = styled(report, f"{'^' * max(_width(marked), 1)} {finding.name}", "red")
        yield bar
        yield f"{styled(report, f'{finding.location.row} |', 'blue')} {before}{marked}{after}"
        yield f"{bar} {' ' * _width(before)}{underline}"
        yield bar
    for other in finding.related:
        code = source.written[slice(*source.line_at(other.span.start))].strip()[:_SHOWN_AROUND] if source else ""
        where = f"{printable(report.shown(other.path))}:{place(other)}"
        yield f"{margin} = {styled(report, 'same cause', 'cyan')}: {where}: {_display(code)}"
    if finding.help:
        caveat = " (unsafe fix)" if finding.fix and not finding.fix.safe else ""
        yield f"{margin} = {styled(report, 'help', 'cyan')}: {printable(finding.help)}{caveat}"


def render(report: Report) -> str:
    return "".join("\n".join([headline(report, each), *_frame(report, each), "\n"]) for each in report.findings)
