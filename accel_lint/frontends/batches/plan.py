"""Decide which fixes go into which batch."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from accel_lint.core.finding import Finding
from accel_lint.engine.plan import files_of
from accel_lint.engine.runner import Results
from accel_lint.engine.workspace import Workspace

BRANCH_PREFIX = "accel-lint/"
_LONGEST_NAME = 80


def existing_files(finding: Finding) -> set[str]:
    """The files that must be in a batch for it to make this fix.

    One that it makes or only adds definitions to, such as the device module, goes into each batch that needs it.
    """
    assert finding.fix is not None
    edited = {edit.path for edit in finding.fix.edits if edit.path and not edit.shared_rank}
    return {finding.path, *edited, *(old for old, _ in finding.fix.renames)}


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
    touched: set[str] = field(default_factory=set)
    """With those that its fixes make or add to."""
    part: tuple[int, int] = (1, 1)
    branch: str = ""
    left_to_others: set[tuple[str, str]] | None = None
    """In a port, the files and rules that have batches. What else a fix brings to light is fixed with it."""
    closed: set[str] = field(default_factory=set)
    """The files whose gates may lead to code that another batch ports. They open in a later run."""

    def close_gates(self, unported: set[str], results: Results) -> None:
        for path in self.files & results.keys():
            ported_with_it = {path} if self.rule else self.files
            if results[path].inputs.may_have_read(unported - ported_with_it):
                self.closed.add(path)

    def choose(self, findings: list[Finding], workspace: Workspace) -> list[Finding]:
        own = by_leading_rule(findings)[self.rule] if self.rule else findings
        if self.rule and self.left_to_others is not None:
            own += (each for each in findings if (each.path, each.name) not in self.left_to_others)
        within = self.files.union(workspace.overlay)  # with the new names of renamed files
        own = [each for each in own if each.fix and not (each.fix.opens_gate and each.path in self.closed)]
        return [finding for finding in own if existing_files(finding) <= within]


def _inseparable(findings: Iterable[Finding]) -> list[Batch]:
    """The smallest sets of files such that no fix reaches from one set into another."""
    unit_of: dict[str, Batch] = {}
    for finding in findings:
        assert finding.fix is not None
        merged = Batch("", files=existing_files(finding), touched=files_of(finding.path, finding.fix))
        for unit in {id(unit_of[path]): unit_of[path] for path in merged.files if path in unit_of}.values():
            merged.files |= unit.files
            merged.touched |= unit.touched
        unit_of.update(dict.fromkeys(merged.files, merged))
    return sorted({id(unit): unit for unit in unit_of.values()}.values(), key=lambda unit: min(unit.files))


def _packed(topic: str, rule: str | None, units: list[Batch], most_files: int) -> Iterator[Batch]:
    batches: list[Batch] = []
    for unit in units:
        if not batches or len(batches[-1].files | batches[-1].touched | unit.files | unit.touched) > most_files:
            batches.append(Batch(topic, rule))
        batches[-1].files |= unit.files
        batches[-1].touched |= unit.touched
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
