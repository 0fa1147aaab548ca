"""A batch's commit message, in Markdown, to serve as its pull request's title and text."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence

from accel_lint.core.finding import Finding
from accel_lint.core.targets import TARGETS
from accel_lint.engine.causes import by_cause
from accel_lint.engine.registry import registry
from accel_lint.engine.runner import findings_of
from accel_lint.frontends.batches.plan import Batch
from accel_lint.frontends.batches.series import Step
from accel_lint.frontends.reports.concise import place, printable
from accel_lint.frontends.reports.summary import counted, torch_note
from accel_lint.version import VERSION

_MOST_LISTED = 25


def _literal(text: str) -> str:
    """In a code span, a file or owner name is not markup, and mentions nobody."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def _listed(heading: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        more = [f"and {len(items) - _MOST_LISTED} more"] if len(items) > _MOST_LISTED else []
        yield f"{heading}\n\n" + "\n".join(f"- {item}" for item in [*items[:_MOST_LISTED], *more])


def _subject(batch: Batch, by: str) -> str:
    part = f" ({batch.part[0]} of {batch.part[1]})" if batch.part[1] > 1 else ""
    topic = printable(batch.topic.replace("@", " ").strip())
    subjects = {
        "rule": f"Fix {topic} findings for other accelerators",
        "directory": f"Make device code portable in {'the top folder' if topic == '.' else topic}",
        "owner": f"Make device code portable for {' '.join(topic.split())}",
    }
    return ("Make unowned device code portable" if (by, topic) == ("owner", "unowned") else subjects[by]) + part


def _reasons(applied: Sequence[Finding]) -> Iterator[str]:
    for code in sorted({finding.code for finding in applied}):
        rule, own = registry().by_name[code], [finding for finding in applied if finding.code == code]
        targets = ", ".join(target for target in TARGETS if any(target in finding.targets for finding in own))
        affects = f" Affects {targets}." if targets else ""
        yield f"{code} {rule.name}, {counted(len(own), 'finding')}: {rule.summary}{affects}"


def _why_left(finding: Finding) -> str:
    if finding.fix:
        why = "It has a fix, which is not in this batch" if finding.fix.safe else "`--unsafe-fixes` has a fix"
        return printable(f"{finding.message}. {why}.")
    return printable(". ".join(filter(None, [finding.message, finding.help])) + ".")


def commit_message(
    step: Step, by: str, after: str | None, baselines: Sequence[str], name_of: Callable[[str], str]
) -> str:
    batch, fixed = step.batch, step.fixed

    def described(path: str) -> str:
        notes = {
            "new": fixed.originals[path] is None and path not in fixed.renamed_from,
            "loses the entries that are fixed here": path in baselines,
            "the same in every branch of this series that needs it": path in step.shared,
        }
        said = "; ".join(note for note, holds in notes.items() if holds)
        return _literal(name_of(path)) + (f" ({said})" if said else "")

    def located(finding: Finding) -> str:
        return f"{_literal(f'{name_of(finding.path)}:{place(finding)}')} {finding.code}"

    applied, changed = fixed.applied, [path for path, data in fixed.changes().items() if data is not None]
    unsafe = [f"{located(each)}: {printable(each.fix.message)}" for each in applied if each.fix and not each.fix.safe]
    left = [each for each in findings_of(fixed.results) if not batch.rule or each.name == batch.rule or not each.fix]
    findings = counted(len(by_cause(applied)), "finding")
    opening = (
        f"accel-lint {VERSION} rewrote {findings} in {counted(len(changed), 'file')}, where "
        "the code was tied to one vendor's devices. The result was parsed, but has not been run."
    )
    safety = "Every fix is marked safe: on NVIDIA and ROCm, and with no GPU, the program should do what it did."
    parts = [
        _subject(batch, by),
        textwrap.fill(opening, 72),
        *([f"This builds on {_literal(after)}, which is to be merged first."] if after else []),
        *_listed("What changed, and why:", list(_reasons(applied))),
        *_listed("Files:", list(map(described, changed))),
        torch_note(applied) or "The fixed code needs no newer torch release.",
        *_listed("Unsafe fixes, which may change a program's device, defaults or structure. Review these:", unsafe),
        *([] if unsafe else [textwrap.fill(safety, 72)]),
        *_listed("Left for a person, in these files:", [f"{located(each)}: {_why_left(each)}" for each in left]),
        *([] if left else ["Nothing is left for a person in these files."]),
    ]
    return "\n\n".join(parts) + "\n"
