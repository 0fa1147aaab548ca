"""Apply fixes in memory, pass after pass until none is left, and then write them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from accel_lint.core.errors import AccelLintError, UnreadableError
from accel_lint.core.finding import Finding, Fix, in_order
from accel_lint.core.targets import Release
from accel_lint.engine.checker import UNREADABLE, Checker
from accel_lint.engine.documents import open_document, open_source
from accel_lint.engine.plan import EditPlan, files_of
from accel_lint.engine.runner import Results, Runner, findings_of
from accel_lint.engine.workspace import Workspace, write_together

if TYPE_CHECKING:
    from accel_lint.engine.formatting.formatter import Formatter

_MOST_PASSES = 20
Choice = Callable[[list[Finding], Workspace], Iterable[Finding]]


@dataclass
class Fixed:
    workspace: Workspace
    """Holds the fixed files."""
    results: Results
    """What is left to report."""
    applied: list[Finding] = field(default_factory=list)
    originals: dict[str, bytes | None] = field(default_factory=dict)
    """Each touched file as it was; None for a new one."""
    renamed_from: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    raised: dict[str, Release] = field(default_factory=dict)
    """The files in which a port has raised the declared torch, and to what."""
    stuck: set[str] = field(default_factory=set)
    """Those that allow too old a torch, and that it could not edit."""
    warning: str | None = None
    """Why the project's formatter was not applied, if it should have been."""

    def put(self, changed: Mapping[str, bytes | None]) -> None:
        for path in changed:
            self.originals.setdefault(path, self.workspace.read_or_none(path))
        self.workspace.overlay.update(changed)

    def changes(self) -> dict[str, bytes | None]:
        """The new content of each file that differs; None for one that goes."""
        overlay = self.workspace.overlay
        return {path: overlay[path] for path in sorted(self.originals) if overlay[path] != self.originals[path]}

    def groups(self) -> Iterator[dict[str, bytes | None]]:
        """`changes`, split as finely as fixes that span files allow."""
        changes = self.changes()
        group_of = {path: {path} for path in changes}
        for finding in self.applied:
            files = files_of(finding.path, finding.fix) & changes.keys()
            if len({id(group_of[path]) for path in files}) > 1:
                merged = set().union(*(group_of[path] for path in files))
                group_of.update(dict.fromkeys(merged, merged))
        for group in {id(group): group for group in group_of.values()}.values():
            yield {path: changes[path] for path in sorted(group)}

    def write(self, runner: Runner) -> None:
        """Write each group whole or not at all. A failure goes to `errors`, and its findings are reported after all."""
        disk, unwritten = Workspace(), set[str]()
        for group in list(self.groups()):
            try:
                for path in group:
                    if disk.read_or_none(path) != self.originals[path]:
                        raise AccelLintError(f"cannot write {path}: it changed during the run")
                write_together(group, self.renamed_from)
            except AccelLintError as error:
                self.errors.append(str(error))
                unwritten.update(group)
        if unwritten:
            checked = self.results.keys() | {finding.path for finding in self.applied}
            self.applied = [finding for finding in self.applied if finding.path not in unwritten]
            for path in unwritten:
                self.results.pop(path, None)
                self.raised.pop(path, None)
                del self.workspace.overlay[path], self.originals[path]
            self.results.update(runner.check(sorted(filter(os.path.isfile, unwritten & checked)), self.workspace))


def fix(
    runner: Runner,
    paths: Sequence[str],
    workspace: Workspace,
    unsafe: bool,
    choose: Choice = lambda findings, workspace: findings,
    checked: Results | None = None,
    formatter: "Formatter | None" = None,
) -> Fixed:
    """Fix `paths` in a copy of `workspace`. In each pass, `choose` narrows the findings that may be fixed.

    `checked` has the results for `paths`, if the caller knows them. Several runs may share a `formatter`.
    """
    checked = checked or runner.check(paths, workspace, with_inputs=True)
    restless: set[str] = set()
    while True:
        fixed = Fixed(Workspace(workspace.overlay), dict(checked))
        if not (more := _settle(runner, fixed, unsafe, choose, set(restless))):
            break
        if more <= restless:
            raise AccelLintError(f"fixes did not settle, so none was written: {', '.join(sorted(more))}")
        restless |= more  # their fixes may have changed other files too, so all is done again without them
    fixed.errors += (
        f"the fixes of {each} did not settle in {_MOST_PASSES} passes, so none was made" for each in sorted(restless)
    )
    format_changes(runner, fixed, formatter)
    return fixed


def _settle(runner: Runner, fixed: Fixed, unsafe: bool, choose: Choice, given_up: set[str]) -> set[str]:
    """Fix pass after pass. If that does not end, give the files whose findings were fixed last."""
    stale: set[str] = set()
    latest: list[Finding] = []
    for _ in range(_MOST_PASSES):
        current = findings_of({path: fixed.results[path] for path in fixed.results.keys() - stale - given_up})
        wanted = [
            finding
            for finding in choose(current, fixed.workspace)
            if finding.fix and is_wanted(finding, unsafe, runner) and not _overwrites(finding.fix, fixed.workspace)
            if not any(edit.path and runner.configuration.excludes(edit.path) for edit in finding.fix.edits)
        ]
        # What the other fixes may do depends on a file that is about to be readable.
        wanted = [each for each in wanted if each.name == UNREADABLE] or wanted
        changed, latest = _apply(runner, fixed, wanted, given_up), wanted or latest
        for path, data in changed.items():
            if data is None:
                fixed.results.pop(path, None)
        stale |= {path for path, result in fixed.results.items() if result.inputs.may_have_read(changed.keys())}
        again = {path for path, data in changed.items() if data is not None}
        again = {path for path in again if path in fixed.results or path in fixed.renamed_from}
        again |= {each.path for each in wanted} & stale & fixed.results.keys()  # a fix that collided is built anew
        # Files that merely read a fixed one wait until the edits have settled, and the many without findings longest.
        waiting = stale & fixed.results.keys()
        again = again or {path for path in waiting if fixed.results[path].findings} or waiting
        if not again and not wanted:
            return set()
        fixed.results.update(runner.check(sorted(again), fixed.workspace, with_inputs=True))
        stale -= again
    return {fixed.renamed_from.get(each.path, each.path) for each in latest}


def format_changes(runner: Runner, fixed: Fixed, formatter: "Formatter | None" = None) -> None:
    """Put the changed Python files through the project's formatter, and bring what is left to report up to date."""
    if not (changes := fixed.changes()):
        return
    from accel_lint.engine.formatting.formatter import Formatter

    formatter = formatter or Formatter()
    versions = {
        path: (fixed.originals.get(fixed.renamed_from.get(path, path)), data)
        for path, data in changes.items()
        if data is not None
    }
    unwritten = [path for path, data in fixed.workspace.overlay.items() if data and not os.path.exists(path)]
    changed = formatter.format(versions, unwritten, runner)
    fixed.put(changed)
    fixed.warning = formatter.note()
    # Layout changes no finding, only where it and the edits of its fix stand.
    left = findings_of(fixed.results)
    moved = {each.path for each in left if changed.keys() & {each.path, *files_of(each.path, each.fix)}}
    fixed.results.update(runner.check(sorted(moved), fixed.workspace, with_inputs=True))


def is_wanted(finding: Finding, unsafe: bool, runner: Runner) -> bool:
    """Whether a run makes a finding's fix. A port is there to move the program, so it makes the unsafe ones too."""
    is_port = runner.configuration.for_folder(os.path.dirname(finding.path)).port
    return finding.fix is not None and (finding.fix.safe or unsafe or is_port)


def fix_one(runner: Runner, finding: Finding, workspace: Workspace) -> Fixed:
    """Make one fix in a copy of `workspace`, and check nothing again."""
    fixed = Fixed(Workspace(workspace.overlay), {})
    _apply(runner, fixed, [finding], set())
    format_changes(runner, fixed)
    return fixed


def only_in_own_file(findings: list[Finding], workspace: Workspace) -> list[Finding]:
    """The findings whose fix changes no other file, which is all that can be done for text that is not on disk."""
    return [finding for finding in findings if files_of(finding.path, finding.fix) == {finding.path}]


def _overwrites(fix: Fix, workspace: Workspace) -> bool:
    """Whatever a codemod asks for, a file that is in the way is not lost."""
    if any(workspace.is_file(new) for _, new in fix.renames):
        return True
    return any(workspace.is_file(path) and workspace.read_or_none(path) != text.encode() for path, text in fix.creates)


def _apply(runner: Runner, fixed: Fixed, findings: list[Finding], given_up: set[str]) -> dict[str, bytes | None]:
    """Make one pass of changes in the workspace, and return them."""
    plan = EditPlan()
    # A gate is known by the code behind it, so its fix goes before those that would only respell that code.
    ordered = sorted(findings, key=lambda finding: not (finding.fix and finding.fix.opens_gate))
    taken = [finding for finding in ordered if finding.fix and plan.add(finding.path, finding.fix)]
    changed: dict[str, bytes | None] = {path: text.encode() for path, text in plan.creates.items()}
    checker, broken = Checker(fixed.workspace), set()
    for path in plan.edits:
        try:
            changed[path] = _edited(path, plan, fixed.workspace, checker, runner)
        except (UnreadableError, UnicodeError) as error:
            fixed.errors.append(f"a fix would have broken {path}, so it was not made: {error}")
            broken.add(path)
    checker.close()
    if broken:
        given_up.update(each.path for each in taken if broken & files_of(each.path, each.fix))
        return _apply(runner, fixed, [finding for finding in findings if finding.path not in given_up], given_up)
    for old, new in plan.renames.items():
        changed[new], changed[old] = changed.get(old) or fixed.workspace.read(old), None
        fixed.renamed_from[new] = old
    fixed.put(changed)
    fixed.applied += taken
    return changed | raise_declared_torch(runner, fixed, taken)


def raise_declared_torch(runner: Runner, fixed: Fixed, applied: Iterable[Finding]) -> dict[str, bytes | None]:
    """Let a port's project require the torch that these fixes need, and return the changes."""
    needs = {
        (each.fix.torch, path)
        for each in applied
        if each.fix and each.fix.torch
        for path in files_of(each.path, each.fix)
    }
    changed: dict[str, bytes | None] = {}
    checker = Checker(fixed.workspace)
    for release, path in sorted(needs, reverse=True):
        settings = runner.configuration.for_folder(os.path.dirname(path))
        if settings.may_raise_torch:
            from accel_lint.project.raising import raise_torch  # `packaging` is slow to import

            edits, stuck = raise_torch(checker.project_of(path, settings), path, release)
            fixed.stuck.update(stuck)
            for file in sorted({each.path for each in edits if each.path}):
                if runner.configuration.excludes(file):
                    fixed.stuck.add(file)
                    continue
                changed[file] = fixed.workspace.source(file).edited([each for each in edits if each.path == file])
                fixed.put({file: changed[file]})
                fixed.raised[file] = release
                checker.close()  # what it read has changed
    checker.close()
    return changed


def _edited(path: str, plan: EditPlan, workspace: Workspace, checker: Checker, runner: Runner) -> bytes:
    project = checker.project_of(path, runner.configuration.for_folder(os.path.dirname(path)))
    data = workspace.source(path).edited(plan.edits[path])
    document = open_document(open_source(path, data), project)
    document.validate()
    if cleanup := document.cleanup(plan.released[path]):
        data = document.source.edited(in_order(cleanup))
        open_document(open_source(path, data), project).validate()
    document.close()
    return data
