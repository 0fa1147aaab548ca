"""One run of the command: gather the input, check or fix it, and print the outcome."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import click

from accel_lint.core.errors import AccelLintError
from accel_lint.core.finding import Finding
from accel_lint.core.source import size_limit
from accel_lint.engine.fixing import Fixed, fix
from accel_lint.engine.narrowing import Narrowing, baseline_writer
from accel_lint.engine.only import Only
from accel_lint.engine.registry import registry
from accel_lint.engine.runner import Runner, errors_of, findings_of, usable_cores
from accel_lint.engine.workspace import Workspace
from accel_lint.frontends.output import FOR_PEOPLE, Output
from accel_lint.frontends.progress import with_bar
from accel_lint.frontends.reports import Report, Run, name_in
from accel_lint.frontends.reports.concise import printable
from accel_lint.frontends.reports.summary import counted, fixability, stale_note, summary
from accel_lint.frontends.reports.torch_taken import torch_taken
from accel_lint.project.config import Configuration
from accel_lint.project.discovery import discover


class Command:
    def __init__(self, configuration: Configuration, paths: Sequence[str], given: Mapping[str, Any]) -> None:
        """`given` has the command line's options, by their names."""
        stdin_filename = given.get("stdin-filename")
        self._given = given
        self._only = Only(given.get("only") or ())
        self._configuration = configuration
        self._option = configuration.run_option
        self._from_stdin = "-" in paths or stdin_filename is not None
        configuration.is_one_file = self._from_stdin
        if self._from_stdin and set(paths) - {"-", stdin_filename}:
            raise AccelLintError("standard input cannot be combined with other paths")
        self._paths = [stdin_filename or "stdin.py"] if self._from_stdin else list(paths or ["."])
        self._unsafe = self._option("unsafe-fixes", False)
        self._output = Output(configuration)
        self._found: list[Finding] = []
        """What a check would have reported before the fixes."""
        self._runner = Runner(configuration, self._option("jobs") or usable_cores())
        if not self._option("no-cache"):
            from accel_lint.engine.cache import Cache

            self._runner.cache = Cache()
        if sys.stderr.isatty() and not self._option("quiet"):
            self._runner.progress = with_bar

    def _input(self) -> tuple[list[str], Workspace]:
        if self._from_stdin:
            path = os.path.abspath(self._paths[0])
            data = sys.stdin.buffer.read(-1 if self._option("fix") else size_limit(path) + 1)  # --fix hands it all back
            return [] if self._configuration.excludes(path) else [path], Workspace({path: data})
        files = discover(self._paths, self._configuration)
        if not files and self._configuration.narrows_rules:
            registry().selected(self._configuration.for_folder(os.getcwd()), os.getcwd())  # reports a bad selector
        # pre-commit names files, and it is no surprise when those are excluded.
        if not files and any(map(os.path.isdir, self._paths)):
            self._output.say(["warning: no files to check"], to_stderr=True)
        return files, Workspace()

    def _outcome(self, narrowing: Narrowing, workspace: Workspace, diff: bool) -> Fixed:
        if not (diff or self._option("fix")):
            return Fixed(workspace, self._runner.check(narrowing.files, workspace))
        choose = narrowing.narrow_to_own_file if self._from_stdin else narrowing.narrow
        checked = self._runner.check(narrowing.files, workspace, with_inputs=True)
        self._found = narrowing.narrow(findings_of(checked), workspace)
        outcome = fix(self._runner, narrowing.files, workspace, self._unsafe, choose, checked)
        if not diff and self._from_stdin:
            self._output.hand_back(b"".join(filter(None, outcome.workspace.overlay.values())))
        elif not diff:
            outcome.write(self._runner)
        self._warn(outcome.warning)
        return outcome

    def _warn(self, warning: str | None) -> None:
        if warning:
            self._output.say([printable(f"warning: {warning}")], to_stderr=True)

    def _report(self, narrowing: Narrowing, outcome: Fixed) -> Report:
        findings = narrowing.narrow(findings_of(outcome.results), outcome.workspace)
        folders = set(map(os.path.dirname, narrowing.files))
        settings = [self._configuration.for_folder(folder) for folder in folders]
        skips_rules = any(each.replaces_default_rules or any(off for _, off in each.selections) for each in settings)
        skips_findings = bool(self._only.wanted) or self._option("changed-since") is not None
        return Report(
            findings,
            outcome.workspace,
            self._unsafe,
            first_path=self._paths[0],
            files_checked=len(narrowing.files),
            targets=frozenset(target for each in settings for target in each.target),
            known=narrowing.known,
            errors=outcome.errors + errors_of(outcome.results),
            is_port=any(each.port for each in settings),
            is_narrowed=skips_rules or skips_findings or not narrowing.files,
            raised=outcome.raised,
            stuck=sorted(outcome.stuck),
            dead_ends=sorted(path for path, result in outcome.results.items() if result.has_dead_end),
            run=Run(self._runner, [] if self._from_stdin else self._paths, narrowing.files, self._given, self._only),
        )

    def _summary(self, report: Report, outcome: Fixed, verb: str = "Fixed") -> Iterable[str]:
        before = Workspace(outcome.workspace.overlay | outcome.originals)
        taken = torch_taken(report, outcome.applied, before, self._configuration)
        return summary(report, self._found, outcome, verb, taken)

    def _status(self, failed: bool, errors: Iterable[str] = ()) -> int:
        status = int(failed and not self._option("exit-zero"))
        for error in errors:
            click.echo(f"error: {error}", err=True)
            status = 2
        return status

    def _write_patch(self, report: Report, outcome: Fixed) -> None:
        from accel_lint.frontends.reports.diff import patch

        changed = list(outcome.changes())
        folder = report.patch_folder(changed)
        self._output.write(patch(outcome, partial(name_in, folder)))
        if any(os.path.isabs(report.shown(os.path.realpath(path))) for path in changed):
            self._warn(f"the patch changes files outside this folder, so run `git apply` in {folder}")

    def check(self, diff: bool) -> int:
        files, workspace = self._input()
        narrowing = Narrowing(self._configuration, self._paths, files, workspace, self._only)
        outcome = self._outcome(narrowing, workspace, diff)
        report = self._report(narrowing, outcome)
        if diff:
            self._write_patch(report, outcome)
            self._output.say(self._summary(report, outcome, "Would fix"), to_stderr=True)
            return self._status(bool(outcome.applied), report.errors)
        self._output.findings(report)
        if self._output.format in FOR_PEOPLE or self._output.file or outcome.applied:
            self._output.say(self._summary(report, outcome))
        for baseline, counts in narrowing.stale(outcome.results):
            self._output.say([stale_note(report.shown(baseline), counts)], to_stderr=True)
        return self._status(bool(report.findings), report.errors)

    def write_baseline(self, target: str) -> int:
        write = baseline_writer(self._configuration, target, self._paths)
        files, workspace = self._input()
        narrowing = Narrowing(self._configuration, [], files, workspace)
        outcome = self._outcome(narrowing, workspace, diff=False)
        report = self._report(narrowing, outcome)
        if report.errors:
            return self._status(True, [*report.errors, f"{target} was not written"])
        write(report.findings, report.workspace)
        if self._output.file:
            self._output.findings(report)
        lines = self._summary(report, outcome) if outcome.applied else ()
        self._output.say([*lines, f"Wrote {counted(len(report.findings), 'finding')} to {target}."])
        return 0

    def make_batches(self, by: str, diff: bool, signoff: bool) -> int:
        from accel_lint.frontends.batches.migration import Migration

        if self._from_stdin:
            raise AccelLintError("--batch-by works on a repository, not on standard input")
        if not (diff or self._option("fix")):
            raise AccelLintError("--batch-by needs --fix to make the branches, or --diff to show them")
        files, workspace = self._input()
        migration = Migration(self._runner, by, self._paths[0], signoff)
        migration.prepare(files, self._unsafe, will_create=not diff)
        self._warn(migration.warning)
        report = Report(migration.left, workspace, self._unsafe, is_port=self._option("port", False))
        hints = [*torch_taken(report, migration.applied, workspace, self._configuration), *fixability(report)]
        if diff:
            self._output.write(plan := migration.preview())
            self._output.say([*migration.summary("Would make"), *hints], to_stderr=True)
            return self._status(bool(plan))
        commands = migration.create()
        advice = ["", "Nothing was pushed. To open the pull requests:"] if commands else []
        self._output.say([*migration.summary("Made"), *hints, *advice])
        self._output.write(os.fsencode("".join(f"{command}\n" for command in commands)))
        return 0
