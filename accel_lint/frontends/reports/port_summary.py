"""How a port ends: the torch that it now declares, and what is left, grouped by cause."""

from collections import defaultdict
from collections.abc import Iterator

from accel_lint.core.finding import Finding
from accel_lint.core.targets import release_text
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import printable

_PLACES_SHOWN = 5


def raised_torch(report: Report, verb: str) -> Iterator[str]:
    for path, release in sorted(report.raised.items()):
        yield printable(f"{verb} the declared torch to {release_text(release)} in {report.shown(path)}.")
    if report.raised:
        yield "Check the other pins there: an old Python, CUDA toolkit or add-on may not go with it."
    for path in report.stuck:
        yield printable(f"{report.shown(path)} still allows an older torch; update or regenerate it.")


def what_is_left(report: Report) -> Iterator[str]:
    """The findings with no fix. A message says what a person should do, and the reason why a fix cannot."""
    causes: dict[tuple[str, str, str | None], list[Finding]] = defaultdict(list)
    for finding in (place for each in report.findings for place in each.places):
        if not finding.fix:
            causes[finding.code, finding.message, finding.no_fix_reason].append(finding)
    if causes:
        yield from ("", "Left for a person, by cause:")
    for number, ((code, message, reason), findings) in enumerate(
        sorted(causes.items(), key=lambda each: -len(each[1])), 1
    ):
        places = list(dict.fromkeys(_place(report, each) for each in findings))
        more = f" and {len(places) - _PLACES_SHOWN} more" * (len(places) > _PLACES_SHOWN)
        yield printable(f"{number:3}. {code} {message}")
        yield from [printable(f"     No automatic fix: {reason}")] if reason else []
        yield printable(f"     At {', '.join(places[:_PLACES_SHOWN])}{more}")


def _place(report: Report, finding: Finding) -> str:
    cell = f"cell {finding.location.cell}:" if finding.location.cell else ""
    return f"{report.shown(finding.path)}:{cell}{finding.location.row}"


def all_clear(report: Report) -> str:
    """A promise, so it is made only if nothing was hidden."""
    if report.known or report.is_narrowed:
        return "Nothing is left of what this run was asked to look at."
    if report.dead_ends:
        return f"Nothing left for the accelerators. {refusal_of_cpu(report)}"
    return "Nothing left: nothing known stands between these files and the targets."


def refusal_of_cpu(report: Report) -> str:
    return f"{printable(report.shown(report.dead_ends[0]))} still refuses the CPU; --target cpu ports that too."
