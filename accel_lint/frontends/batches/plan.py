"""Decide which fixes go into which batch."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from accel_lint.core.finding import Finding
from accel_lint.engine.plan import files_of
from accel_lint.engine.workspace import Workspace

BRANCH_PREFIX = "accel-lint/"
_LONGEST_NAME = 80


def existing_files(finding: Finding) -> set[str]:
    """The files that must be in a batch for it to make this fix. A new file, the shim, goes into each that needs it."""
    assert finding.fix is not None
    made = {name for name, _ in finding.fix.creates} | {new for _, new in finding.fix.renames}
    return {finding.path} | files_of(finding.path, finding.fix) - made


def _change(finding: Finding) -> Hashable:
    """Equal for findings that carry one fix, in whichever files they are."""
    assert finding.fix is not None
    return frozenset(edit._replace(path=edit.path or finding.path) for edit in finding.fix.edits), finding.fix.renames


def by_leading_rule(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    """Findings of several rules that share a fix go with the first of those rules."""
    sharing: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.fix:
            sharing[_change(finding)].append(finding)
    groups: dict[str, list[Finding]] = defaultdict(list)
    for carriers in sharing.values():
        groups[min(carriers, key=lambda finding: finding.code).name] += carriers
    return groups


@dataclass
class Batch:
    topic: str
    """The rule, directory or owners."""
    rule: str | None = None
    files: set[str] = field(default_factory=set)
    created: set[str] = field(default_factory=set)
    part: tuple[int, int] = (1, 1)
    branch: str = ""
    left_to_others: set[tuple[str, str]] | None = None
    """In a port, the files and rules that have batches. What else a fix brings to light is fixed with it."""

    def choose(self, findings: list[Finding], workspace: Workspace) -> list[Finding]:
        own = by_leading_rule(findings)[self.rule] if self.rule else findings
        if self.rule and self.left_to_others is not None:
            own += (each for each in findings if (each.path, each.name) not in self.left_to_others)
        within = self.files.union(workspace.overlay)  # with the new names of renamed files
        return [finding for finding in own if finding.fix and existing_files(finding) <= within]


def _inseparable(findings: Iterable[Finding]) -> list[Batch]:
    """The smallest sets of files such that no fix reaches from one set into another."""
    unit_of: dict[str, Batch] = {}
    for finding in findings:
        assert finding.fix is not None
        merged = Batch("", files=existing_files(finding), created={name for name, _ in finding.fix.creates})
        for unit in {id(unit_of[path]): unit_of[path] for path in merged.files if path in unit_of}.values():
            merged.files |= unit.files
            merged.created |= unit.created
        unit_of.update(dict.fromkeys(merged.files, merged))
    return sorted({id(unit): unit for unit in unit_of.values()}.values(), key=lambda unit: min(unit.files))


def _packed(topic: str, rule: str | None, units: list[Batch], most_files: int) -> Iterator[Batch]:
    batches: list[Batch] = []
    for unit in units:
        if not batches or len(batches[-1].files | batches[-1].created | unit.files | unit.created) > most_files:
            batches.append(Batch(topic, rule))
        batches[-1].files |= unit.files
        batches[-1].created |= unit.created
    for number, batch in enumerate(batches, 1):
        batch.part = number, len(batches)
        yield batch


def _named(batches: list[Batch]) -> list[Batch]:
    """Names are flat and in lower case: git cannot have both `a` and `a/b`, and a file system may ignore case."""
    taken: set[str] = set()
    for batch in batches:
        stem = "-".join(re.findall(r"\w+", batch.topic.lower())).encode()[-_LONGEST_NAME:].decode(errors="ignore")
        name = stem = (stem.strip("-") or "root") + (f"-{batch.part[0]}" if batch.part[1] > 1 else "")
        repeats = 1
        while name in taken:
            repeats += 1
            name = f"{stem}-{repeats}"
        taken.add(name)
        batch.branch = BRANCH_PREFIX + name
    return batches


def plan_by_rule(fixable: list[Finding], most_files: int) -> list[Batch]:
    groups = sorted(by_leading_rule(fixable).items(), key=lambda group: min(each.code for each in group[1]))
    return _named([batch for rule, own in groups for batch in _packed(rule, rule, _inseparable(own), most_files)])


def plan_by_file(fixable: list[Finding], topic_of: Callable[[str], str], most_files: int) -> list[Batch]:
    """Files that must change together go where most of their findings are."""
    counts = Counter(finding.path for finding in fixable)
    groups: dict[str, list[Batch]] = defaultdict(list)
    for unit in _inseparable(fixable):
        groups[topic_of(max(sorted(unit.files), key=counts.__getitem__))].append(unit)
    return _named([batch for topic in sorted(groups) for batch in _packed(topic, None, groups[topic], most_files)])
