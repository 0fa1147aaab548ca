"""Plan the batches, fix each on its own from HEAD, and show them or make their branches."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from accel_lint.core.errors import AccelLintError
from accel_lint.core.finding import Finding
from accel_lint.engine.fixing import Fixed, fix, is_wanted, raise_declared_torch
from accel_lint.engine.git import Repository
from accel_lint.engine.runner import Runner, errors_of, findings_of
from accel_lint.engine.workspace import Workspace
from accel_lint.frontends.batches.branches import Branches
from accel_lint.frontends.batches.codeowners import CodeOwners
from accel_lint.frontends.batches.message import commit_message
from accel_lint.frontends.batches.plan import Batch, existing_files, plan_by_file, plan_by_rule
from accel_lint.frontends.reports.diff import patch
from accel_lint.frontends.reports.summary import counted

DEFAULT_BATCH_SIZE = 25


@dataclass
class _Made:
    branch: str
    fixed: Fixed
    message: str

    @property
    def size(self) -> str:
        files = sum(data is not None for data in self.fixed.changes().values())
        return f"{counted(len(self.fixed.applied), 'finding')} in {counted(files, 'file')}"


class Migration:
    """Making one refuses an unfit repository, and changes nothing."""

    def __init__(self, runner: Runner, by: str, inside: str) -> None:
        self._runner, self._by = runner, by
        self._repository = Repository(inside, "--batch-by")
        self._branches = Branches(self._repository)
        self._topic_of = self._topics()
        self._is_port = bool(runner.configuration.run_option("port"))
        self._made: list[_Made] = []
        self.left: list[Finding] = []
        """The findings that no batch fixes."""

    def _topics(self) -> Callable[[str], str]:
        name_of = self._repository.name_of
        if self._by == "owner":
            owners = CodeOwners(self._repository.top)
            return lambda path: " ".join(owners.of(name_of(path))) or "unowned"
        return lambda path: posixpath.dirname(name_of(path)) or "."

    def _plan(self, findings: list[Finding], unsafe: bool) -> list[Batch]:
        fixable: list[Finding] = []
        for finding in findings:
            can_commit = is_wanted(finding, unsafe, self._runner) and all(
                map(self._branches.is_tracked, existing_files(finding))
            )
            (fixable if can_commit else self.left).append(finding)
        most_files = self._runner.configuration.run_option("batch-size", DEFAULT_BATCH_SIZE)
        if self._by == "rule":
            return plan_by_rule(fixable, most_files)
        return plan_by_file(fixable, self._topic_of, most_files)

    def _common_ground(self, files: list[str]) -> Fixed:
        """A port's new module and its newer torch. Every batch has the same, so that they merge in any order."""
        ground = Fixed(Workspace(), {})
        if self._is_port:
            whole = fix(self._runner, files, Workspace(), unsafe=True)
            made = (
                path for path, before in whole.originals.items() if before is None and path not in whole.renamed_from
            )
            ground.put({path: whole.workspace.read(path) for path in made})
            raise_declared_torch(self._runner, ground, whole.applied)
        return ground

    def prepare(self, files: Sequence[str], unsafe: bool, will_create: bool) -> None:
        tracked = list(filter(self._branches.is_tracked, files))
        ground = self._common_ground(tracked)
        results = self._runner.check(tracked, ground.workspace, with_inputs=True)
        errors, batches = errors_of(results), self._plan(findings_of(results), unsafe)
        if will_create:
            self._branches.refuse_existing(batch.branch for batch in batches)
        for batch in () if errors else batches:
            own = {path: results[path] for path in sorted(batch.files) if path in results}
            batch.left_to_others = {(each.path, each.name) for each in findings_of(own)} if self._is_port else None
            fixed = fix(self._runner, list(own), ground.workspace, unsafe, batch.choose, own)
            fixed.originals.update(ground.originals if fixed.applied else {})
            errors += fixed.errors + errors_of(fixed.results)
            if fixed.changes():
                message = commit_message(batch, self._by, fixed, self._repository.name_of)
                self._made.append(_Made(batch.branch, fixed, message))
        if errors:
            raise AccelLintError("\n".join(["no branch was made, because:", *errors]))

    def preview(self) -> bytes:
        """Each branch's name, message and patch."""
        heads = (f"=== {made.branch}: {made.size}\n\n{made.message}\n" for made in self._made)
        patches = (patch(made.fixed, self._repository.name_of) for made in self._made)
        return b"".join(os.fsencode(head) + text + b"\n" for head, text in zip(heads, patches, strict=True))

    def create(self) -> list[str]:
        """Make the branches, and give the shell commands that would publish them."""
        commits = {made.branch: self._branches.commit(made.fixed, made.message) for made in self._made}
        self._branches.create(commits)
        return self._branches.commands_to_publish(commits)

    def summary(self, verb: str) -> Iterator[str]:
        count, width = len(self._made), max((len(made.branch) for made in self._made), default=0)
        yield f"{verb} {count} branch{'es' * (count != 1)} from HEAD:" if count else "Nothing to fix, so no branches."
        yield from (f"  {made.branch:{width}}  {made.size}" for made in self._made)
        if self.left:
            yield f"{counted(len(self.left), 'finding')} left in no branch."
