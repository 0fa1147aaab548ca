"""Fix the batches so that their branches merge one after another.

Batches that edit the same file form a stack, each made on top of the one before. Stacks start at HEAD and merge in any
order: a file that several only add to, such as the device module or the declared torch, is the same in all of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from accel_lint.core.errors import AccelLintError
from accel_lint.engine.fixing import Fixed, fix
from accel_lint.engine.formatting.formatter import Formatter
from accel_lint.engine.runner import Results, Runner, errors_of, findings_of
from accel_lint.engine.workspace import Workspace
from accel_lint.frontends.batches.baselines import Baselines
from accel_lint.frontends.batches.plan import Batch, existing_files


@dataclass
class Step:
    batch: Batch
    fixed: Fixed
    """The changes from the step before it in its stack, or from HEAD."""
    own: set[str]
    """The changed files that no other stack can have changed as well."""
    shared: set[str] = field(default_factory=set)
    """Those that other stacks change in the same way."""


def refuse_errors(errors: list[str]) -> None:
    if errors:
        raise AccelLintError("\n".join(["no branch was made, because:", *errors]))


def _joined(groups: list[list[int]], links: Iterable[Iterable[int]]) -> list[list[int]]:
    for link in map(set, links):
        linked = sorted(number for group in groups if not link.isdisjoint(group) for number in group)
        groups = [*(group for group in groups if link.isdisjoint(group)), linked]
    return sorted(groups)


def _users(files_of_each: Iterable[tuple[int, Iterable[str]]]) -> dict[str, set[int]]:
    users: dict[str, set[int]] = defaultdict(set)
    for number, files in files_of_each:
        for path in files:
            users[path].add(number)
    return users


def _changed(stack: list[Step]) -> set[str]:
    return {path for step in stack for path in step.fixed.changes()}


class Series:
    def __init__(self, runner: Runner, at_head: Results, baselines: Baselines, unsafe: bool) -> None:
        self._runner, self._at_head, self._baselines, self._unsafe = runner, at_head, baselines, unsafe
        self.formatter = Formatter()

    def stacks(self, batches: list[Batch]) -> list[list[Step]]:
        planned = _users((number, batch.files) for number, batch in enumerate(batches))
        groups = _joined([[number] for number in range(len(batches))], planned.values())
        while True:
            latest: dict[str, bytes] = {}
            stacks = [self._stack([batches[number] for number in group], latest) for group in groups]
            users = _users((group[0], _changed(stack)) for group, stack in zip(groups, stacks, strict=True))
            common = {path for path, numbers in users.items() if len(numbers) > 1}
            # Such as a requirements file with a finding, in which other batches raise torch.
            contested = common & {path for stack in stacks for step in stack for path in step.own}
            if not contested:
                break
            groups = _joined(groups, (users[path] for path in contested))
        for stack in stacks:
            _share({path: latest[path] for path in _changed(stack) & common & latest.keys()}, stack)
        return list(filter(None, stacks))

    def _stack(self, batches: list[Batch], latest: dict[str, bytes]) -> list[Step]:
        """Build on what earlier stacks have added to the files that this one adds to, and note its own in `latest`."""
        start: dict[str, bytes] = {}
        while True:
            stack = list(self._steps(batches, Workspace(start)))
            added_to = _changed(stack).difference(self._baselines.paths, *(step.own for step in stack))
            if not (found := added_to & latest.keys() - start.keys()):
                break
            start |= {path: latest[path] for path in found}
        latest.update((path, stack[-1].fixed.workspace.read(path)) for path in added_to)
        if stack:
            stack[0].fixed.originals.update((path, Workspace().read_or_none(path)) for path in start)
        return stack

    def _steps(self, batches: list[Batch], workspace: Workspace) -> Iterator[Step]:
        new_names: dict[str, str] = {}
        checked = set(self._at_head)
        for batch in batches:
            paths = sorted(new_names.get(path, path) for path in batch.files & checked)
            if workspace.overlay:
                before = self._runner.check(paths, workspace, with_inputs=True)
            else:
                before = {path: self._at_head[path] for path in paths}
            if self._runner.configuration.run_option("port"):
                batch.left_to_others = {(each.path, each.name) for each in findings_of(before)}
            fixed = fix(self._runner, paths, workspace, self._unsafe, batch.choose, before, self.formatter)
            refuse_errors(fixed.errors + errors_of(fixed.results))
            if fixed.changes():
                own = {path for each in fixed.applied for path in existing_files(each)} | fixed.renamed_from.keys()
                new_names.update((old, new) for new, old in fixed.renamed_from.items())
                own |= self._baselines.prune(findings_of(before), workspace, fixed, new_names)
                yield Step(batch, fixed, own & fixed.changes().keys())
                workspace = fixed.workspace


def _share(final: Mapping[str, bytes], stack: list[Step]) -> None:
    """The first step brings these files to their final state."""
    for step in stack:
        step.fixed.workspace.overlay.update(final)
        step.fixed.originals.update(final)
    if stack:
        stack[0].fixed.originals.update((path, Workspace().read_or_none(path)) for path in final)
        stack[0].shared = set(final)
