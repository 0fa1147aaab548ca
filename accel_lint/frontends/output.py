"""Where a run's text goes: standard output, standard error or `--output-file`."""

import os
import sys
from collections.abc import Iterable

import click

from accel_lint.core.errors import AccelLintError
from accel_lint.frontends import reports
from accel_lint.frontends.reports import Report
from accel_lint.frontends.reports.summary import statistics
from accel_lint.project.config import Configuration

FOR_PEOPLE = ("full", "concise")


def _echo(text: str, to_stderr: bool, colour: bool = False) -> None:
    encoding = (sys.stderr if to_stderr else sys.stdout).encoding or "utf-8"
    click.echo(text.encode(encoding, "replace").decode(encoding), nl=False, err=to_stderr, color=colour)


class Output:
    def __init__(self, configuration: Configuration) -> None:
        self.format: str = configuration.run_option("output-format", "full")
        self.file: str | None = configuration.run_option("output-file")
        self._statistics = configuration.run_option("statistics")
        self._quiet = configuration.run_option("quiet")
        self._stdout_is_taken = False
        if self._statistics and self.format not in (*FOR_PEOPLE, "json"):
            raise AccelLintError(f"--statistics is text or json, not {self.format}")

    def hand_back(self, source: bytes) -> None:
        """Print the fixed text of standard input. Everything else then goes to standard error."""
        sys.stdout.buffer.write(source)
        self._stdout_is_taken = True

    def write(self, data: bytes) -> None:
        if self.file is None:
            sys.stdout.buffer.write(data)
            return
        try:
            os.makedirs(os.path.dirname(self.file), exist_ok=True)
            with open(self.file, "wb") as file:
                file.write(data)
        except OSError as error:
            raise AccelLintError(f"cannot write {self.file}: {error.strerror}") from None

    def findings(self, report: Report) -> None:
        stream = sys.stderr if self._stdout_is_taken else sys.stdout
        wants_colour = stream.isatty() or bool(os.environ.get("FORCE_COLOR"))
        report.colour = wants_colour and not os.environ.get("NO_COLOR") and self.file is None
        text = statistics(report, self.format == "json") if self._statistics else reports.render(self.format, report)
        if self.file:
            self.write(text.encode(errors="replace"))
        else:
            _echo(text, self._stdout_is_taken, report.colour)
        self.say((f"warning: {warning}" for warning in report.warnings), to_stderr=True)

    def say(self, lines: Iterable[str], to_stderr: bool = False) -> None:
        """Remarks, which stay out of output that a program reads."""
        if not self._quiet:
            to_stderr = to_stderr or self._stdout_is_taken or self.format not in FOR_PEOPLE or self.file is not None
            _echo("".join(f"{line}\n" for line in lines), to_stderr)
