"""One run of the command: gather the input, check or fix it, and print the outcome."""

import os
import sys
from collections.abc import Iterable, Sequence

import click

from accel_lint import reports
from accel_lint.config import Configuration
from accel_lint.discovery import discover
from accel_lint.errors import AccelLintError
from accel_lint.fixing import Fixed, fix, only_in_own_file
from accel_lint.progress import with_bar
from accel_lint.reports import Report
from accel_lint.reports.summary import statistics, summary
from accel_lint.runner import Runner, errors_of, findings_of, usable_cores
from accel_lint.source import MAX_BYTES
from accel_lint.workspace import Workspace

_FOR_PEOPLE = ("full", "concise")


class Command:
    def __init__(self, configuration: Configuration, diff: bool) -> None:
        self._configuration = configuration
        self._option = configuration.run_option
        self._diff = diff
        self._unsafe = self._option("unsafe-fixes", False)
        self._runner = Runner(configuration, self._option("jobs") or usable_cores())
        if not self._option("no-cache"):
            from accel_lint.cache import Cache

            self._runner.cache = Cache()
        if sys.stderr.isatty() and not self._option("quiet"):
            self._runner.progress = with_bar

    def run(self, paths: Sequence[str], stdin_filename: str | None) -> int:
        from_stdin = "-" in paths or (stdin_filename is not None and not paths)
        files, workspace = self._read_stdin(paths, stdin_filename) if from_stdin else self._find(paths)
        fixing = self._diff or self._option("fix", False)
        if not fixing:
            outcome = Fixed(workspace, self._runner.check(files, workspace))
        elif from_stdin:
            outcome = fix(self._runner, files, workspace, self._unsafe, only_in_own_file)
        else:
            outcome = fix(self._runner, files, workspace, self._unsafe)
        report = Report(findings_of(outcome.results), outcome.workspace, self._unsafe)
        if self._diff:
            failed = self._print_diff(outcome, report)
        else:
            if fixing and from_stdin:
                sys.stdout.buffer.write(b"".join(filter(None, outcome.workspace.overlay.values())))
            elif fixing:
                outcome.write()
            self._print_findings(outcome, report, to_stderr=fixing and from_stdin)
            failed = bool(report.findings)
        errors = outcome.errors + errors_of(outcome.results)
        for error in errors:
            click.echo(f"error: {error}", err=True)
        return 2 if errors else int(failed and not self._option("exit-zero"))

    def _find(self, paths: Sequence[str]) -> tuple[list[str], Workspace]:
        files = discover(paths or ["."], self._configuration)
        if not files:
            self._say(["warning: no files to check"], to_stderr=True)
        return files, Workspace()

    def _read_stdin(self, paths: Sequence[str], filename: str | None) -> tuple[list[str], Workspace]:
        if len(paths) > 1:
            raise AccelLintError("standard input (-) cannot be combined with other paths")
        path = os.path.abspath(filename or "stdin.py")
        data = sys.stdin.buffer.read(-1 if self._option("fix") else MAX_BYTES + 1)  # --fix hands all of it back
        return [] if self._configuration.excludes(path) else [path], Workspace({path: data})

    def _print_diff(self, outcome: Fixed, report: Report) -> bool:
        from accel_lint.reports.diff import patch

        sys.stdout.buffer.write(patch(outcome, report.shown))
        self._say(summary(report, outcome.applied, "Would fix"), to_stderr=True)
        return bool(outcome.applied)

    def _print_findings(self, outcome: Fixed, report: Report, to_stderr: bool) -> None:
        output_format = self._option("output-format", "full")
        stream = sys.stderr if to_stderr else sys.stdout
        report.colour = not os.environ.get("NO_COLOR") and (stream.isatty() or bool(os.environ.get("FORCE_COLOR")))
        if self._option("statistics"):
            text = statistics(report, as_json=output_format == "json")
        else:
            text = reports.render(output_format, report)
        encoding = stream.encoding or "utf-8"
        click.echo(text.encode(encoding, "replace").decode(encoding), nl=False, err=to_stderr, color=report.colour)
        if output_format in _FOR_PEOPLE or outcome.applied:
            self._say(summary(report, outcome.applied), to_stderr or output_format not in _FOR_PEOPLE)

    def _say(self, lines: Iterable[str], to_stderr: bool) -> None:
        if not self._option("quiet"):
            click.echo("\n".join(lines), err=to_stderr)
