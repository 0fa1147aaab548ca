"""Counts: the lines that end a run, and `--statistics`."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from accel_lint.core.finding import LOADS_OBJECTS, Finding
from accel_lint.core.targets import release_text
from accel_lint.engine.fixing import Fixed
from accel_lint.engine.plan import files_of
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.concise import printable
from accel_lint.frontends.reports.port_summary import all_clear, raised_torch, refusal_of_cpu, what_is_left
from accel_lint.frontends.reports.tally import tally


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def torch_note(applied: Sequence[Finding]) -> str | None:
    newest = max((finding.fix.torch for finding in applied if finding.fix and finding.fix.torch), default=None)
    return f"The fixed code needs torch {release_text(newest)} or newer." if newest else None


def _trust_note(applied: Sequence[Finding]) -> str | None:
    count = sum(each.fix is not None and each.fix.message == LOADS_OBJECTS for each in applied)
    said = f"`weights_only` is off for {counted(count, 'checkpoint load')}, as before torch 2.6"
    return f"{said}: load only files that you trust." if count else None


def summary(
    report: Report, found: Sequence[Finding], outcome: Fixed, verb: str, torch_taken: Iterable[str]
) -> Iterator[str]:
    left, applied = report.findings, outcome.applied
    if applied:
        touched = {path for each in applied if each.fix for path in files_of(each.path, each.fix)}
        files = counted(len(touched - {new for each in applied if each.fix for _, new in each.fix.renames}), "file")
        fixed, in_part, new = tally(found, outcome, left)
        remarks = f", {in_part} of them fixed in part" * bool(in_part) + f", {new} of them new" * bool(new)
        yield f"{verb} {counted(fixed, 'finding')} in {files}; {len(left)} left{remarks}."
        for path in sorted({path for each in applied if each.fix for path, _ in each.fix.creates}):
            yield printable(f"{'Added' if verb == 'Fixed' else 'Would add'} {report.shown(path)}, which the fixes use.")
        yield from filter(None, [torch_note(applied), _trust_note(applied)])
        yield from torch_taken
        yield from raised_torch(report, "Raised" if verb == "Fixed" else "Would raise")
    elif left:
        yield f"Found {counted(len(left), 'new finding' if report.known else 'finding')}."
        yield from torch_taken
    elif not report.errors and not report.is_port:
        yield "All checks passed!"
    if report.is_port and not left and not report.errors:
        yield all_clear(report)
    if report.known:
        yield f"{counted(report.known, 'finding')} in the baseline; --no-baseline includes them."
    yield from fixability(report)
    if report.is_port:
        yield from [refusal_of_cpu(report)] if left and report.dead_ends else []
        yield from what_is_left(report)
    elif report.dead_ends:
        where = printable(report.shown(report.dead_ends[0]))
        where += f" and {counted(len(report.dead_ends) - 1, 'more file')}" * (len(report.dead_ends) > 1)
        yield f"Passed over deliberate CUDA-only code that stops a target, in {where}; --port reports it."


def fixability(report: Report) -> Iterator[str]:
    left = report.findings
    fixable = sum(map(report.is_fixable, left))
    if fixable:
        flags = "--port --fix" if report.is_port else "--fix" + " --unsafe-fixes" * report.unsafe_fixes
        yield f"[*] {fixable} fixable with {flags}."
    if unsafe := sum(any(place.fix for place in finding.places) for finding in left) - fixable:
        yield f"{unsafe} {'more ' * bool(fixable)}fixable with --fix --unsafe-fixes."
    if releases := [finding.needs_torch for finding in left if finding.needs_torch]:
        yield f"{len(releases)} fixable with a newer --min-torch (all of them with {release_text(max(releases))})."


def stale_note(baseline: str, counts: Mapping[str, int]) -> str:
    total, names = sum(counts.values()), list(counts)
    files = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
    entries = "1 stale entry" if total == 1 else f"{total} stale entries"
    advice = shlex.join(["accel-lint", "--write-baseline", baseline])
    return printable(f"warning: {baseline} has {entries}, for findings that are gone from {files}; run `{advice}`")


def statistics(report: Report, as_json: bool) -> str:
    counts = Counter((finding.code, finding.name) for finding in report.findings)
    fixable = Counter(finding.code for finding in report.findings if report.is_fixable(finding))
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    if as_json:
        records = [{"code": code, "name": name, "count": n, "fixable_count": fixable[code]} for (code, name), n in rows]
        return json.dumps(records, indent=2) + "\n"
    width = len(str(rows[0][1])) if rows else 0
    return "".join(f"{n:>{width}}  {code}  [{'*' if fixable[code] else ' '}] {name}\n" for (code, name), n in rows)
