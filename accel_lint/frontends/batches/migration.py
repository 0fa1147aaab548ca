"""Plan the batches, have them fixed, and show them or make their branches."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from accel_lint.core.finding import Finding
from accel_lint.engine.causes import by_cause
from accel_lint.engine.fixing import Fixed, is_wanted
from accel_lint.engine.git import Repository
from accel_lint.engine.runner import Runner, errors_of, findings_of
from accel_lint.engine.workspace import Workspace
from accel_lint.frontends.batches.baselines import Baselines
from accel_lint.frontends.batches.branches import Branches
from accel_lint.frontends.batches.codeowners import CodeOwners
from accel_lint.frontends.batches.message import commit_message
from accel_lint.frontends.batches.plan import Batch, existing_files, plan_by_file, plan_by_rule
from accel_lint.frontends.batches.series import Series, refuse_errors
from accel_lint.frontends.reports.concise import printable
from accel_lint.frontends.reports.diff import patch
from accel_lint.frontends.reports.summary import counted

DEFAULT_BATCH_SIZE = 25


@dataclass
class _Made:
    branch: str
    after: str | None
    """The branch that it is made on top of, if not HEAD."""
    fixed: Fixed
    message: str

    @property
    def size(self) -> str:
        files = sum(data is not None for data in self.fixed.changes().values())
        after = f", on top of {self.after}" if self.after else ""
        return f"{counted(len(by_cause(self.fixed.applied)), 'finding')} in {counted(files, 'file')}{after}"


class Migration:
    """Making one refuses an unfit repository, and changes nothing."""

    def __init__(self, runner: Runner, by: str, inside: str, signoff: bool) -> None:
        self._runner, self._by = runner, by
        self._repository = Repository(inside, "--batch-by")
        self._branches = Branches(self._repository)
        self._topic_of = self._topics()
        self._trailer = f"\nSigned-off-by: {self._branches.committer()}\n" if signoff else ""
        self._made: list[_Made] = []
        self._for_later = 0
        self.left: list[Finding] = []
        """The findings that no batch fixes, now or in a later run."""
        self.warning: str | None = None

    @property
    def applied(self) -> list[Finding]:
        return [finding for made in self._made for finding in made.fixed.applied]

    def _topics(self) -> Callable[[str], str]:
        name_of = self._repository.name_of
        if self._by == "owner":
            owners = CodeOwners(self._repository.top)
            return lambda path: " ".join(owners.of(name_of(path))) or "unowned"
        return lambda path: posixpath.dirname(name_of(path)) or "."

    def _plan(self, fixable: list[Finding]) -> list[Batch]:
        most_files = self._runner.configuration.run_option("batch-size", DEFAULT_BATCH_SIZE)
        if self._by == "rule":
            return plan_by_rule(fixable, most_files)
        return plan_by_file(fixable, self._topic_of, most_files)

    def prepare(self, files: Sequence[str], unsafe: bool, will_create: bool) -> None:
        configuration, is_tracked = self._runner.configuration, self._branches.is_tracked

        def can_commit(finding: Finding) -> bool:
            return is_wanted(finding, unsafe, self._runner) and all(map(is_tracked, existing_files(finding)))

        tracked = list(filter(is_tracked, files))
        results = self._runner.check(tracked, Workspace(), with_inputs=True)
        refuse_errors(errors_of(results))
        fixable = list(filter(can_commit, findings_of(results)))
        batches = self._plan(fixable)
        unported = {each.path for each in fixable if each.fix and not each.fix.opens_gate}
        for batch in batches:
            batch.close_gates(unported, results)
        if will_create:
            self._branches.refuse_existing(batch.branch for batch in batches)
        named = filter(None, set(map(configuration.baseline_for, tracked)))
        baselines = Baselines(configuration, filter(is_tracked, filter(self._repository.holds, named)))
        series, merged = Series(self._runner, results, baselines, unsafe), Workspace()
        for stack in series.stacks(batches):
            after = None
            for step in stack:
                message = commit_message(step, self._by, after, baselines.paths, self._repository.name_of)
                self._made.append(_Made(step.batch.branch, after, step.fixed, message + self._trailer))
                after = step.batch.branch
            merged.overlay.update(stack[-1].fixed.workspace.overlay)
        self.warning = series.formatter.note()
        stale = {path for path, result in results.items() if result.inputs.may_have_read(merged.overlay.keys())}
        new_names = {new for made in self._made for new in made.fixed.renamed_from}
        unchanged = {path: results[path] for path in results.keys() - stale}
        self.left = findings_of(
            unchanged | self._runner.check(sorted(filter(merged.is_file, stale | new_names)), merged)
        )
        self._for_later = len(by_cause(filter(can_commit, self.left)))
        self.left = [finding for finding in self.left if not can_commit(finding)]

    def preview(self) -> bytes:
        """Each branch's name, message and patch."""
        heads = (f"=== {made.branch}: {made.size}\n\n{made.message}\n" for made in self._made)
        patches = (patch(made.fixed, self._repository.name_of) for made in self._made)
        return b"".join(os.fsencode(head) + text + b"\n" for head, text in zip(heads, patches, strict=True))

    def create(self) -> list[str]:
        """Make the branches, and give the shell commands that would publish them."""
        commits: dict[str, str] = {}
        for made in self._made:
            parent = commits[made.after] if made.after else None
            commits[made.branch] = self._branches.commit(made.branch, made.fixed, made.message, parent)
        self._branches.create(commits)
        return self._branches.commands_to_publish({made.branch: made.after for made in self._made}, commits)

    def summary(self, verb: str) -> Iterator[str]:
        count, width = len(self._made), max((len(made.branch) for made in self._made), default=0)
        yield f"{verb} {count} branch{'es' * (count != 1)} from HEAD:" if count else "Nothing to fix, so no branches."
        yield from (f"  {made.branch:{width}}  {made.size}" for made in self._made)
        if count > 1:
            is_stacked = any(made.after for made in self._made)
            yield f"Merge them in any order{', but none before the one that it is on top of' * is_stacked}."
        if self._for_later and count:
            yield f"{counted(self._for_later, 'more finding')} can be fixed when these are merged: run this again then."
        if self.left:
            yield f"{counted(len(by_cause(self.left)), 'finding')} left in no branch."
        if others := self._branches.earlier_ones({made.branch for made in self._made}):
            yield printable(f"From an earlier run, and not part of this series: {others}.")
