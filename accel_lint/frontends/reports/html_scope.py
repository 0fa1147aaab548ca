"""What a run looked at and what it left out, and the arguments that make another run see the same."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from accel_lint.core.rule import Rule
from accel_lint.core.targets import TARGETS
from accel_lint.engine.registry import registry
from accel_lint.frontends.reports import Report, Run
from accel_lint.frontends.reports.summary import counted

_DECIDING = (
    *("port", "target", "select", "extend-select", "ignore", "min-torch", "api", "formatter"),
    *("baseline", "no-baseline", "changed-since", "config", "isolated", "exclude"),
)
_RULES_NAMED = 6


class Scope:
    def __init__(self, report: Report, run: Run) -> None:
        self._report, self._run = report, run
        self._settings = {path: run.runner.configuration.for_folder(os.path.dirname(path)) for path in run.files}
        self.top = os.path.commonpath([report.repository, *map(os.path.abspath, run.paths)])
        """What the page's paths start from."""

    def name(self, path: str) -> str:
        # Bytes that are not UTF-8 would not come back from the page's address.
        name = os.fsencode(os.path.relpath(path, self.top)).decode(errors="replace").replace(os.sep, "/")
        return "" if name == "." else name

    def backends(self) -> dict[str, int]:
        """How many files were checked for each."""
        counts = Counter(target for settings in self._settings.values() for target in settings.target)
        return {
            target: counts[target] * (target in self._run.only.wanted.get("backend", TARGETS)) for target in TARGETS
        }

    def command(self) -> dict[str, Any] | None:
        """None for standard input, which no command can read again."""
        if not self._run.paths:
            return None
        here = self.name(os.getcwd())
        return {
            "options": [word for key in _DECIDING for word in _words(key, self._run.options.get(key))],
            "only": {kind: sorted(values) for kind, values in self._run.only.wanted.items()},
            "paths": [[self.name(os.path.abspath(path)), path] for path in self._run.paths],
            "folder": None if here.split("/")[0] == ".." else here,
            "unsafeByDefault": self._report.unsafe_fixes,
        }

    def hidden(self) -> Iterator[str]:
        """Each reason why there may be more than the page shows."""
        if known := self._report.known:
            yield f"A baseline hides {counted(known, 'finding')}; `--no-baseline` includes them."
        if off := sorted(rule.code for rule in self._rules_off()):
            more = f" and {len(off) - _RULES_NAMED} more" * (len(off) > _RULES_NAMED)
            yield f"Rules that were off for some or all files: {', '.join(off[:_RULES_NAMED])}{more}."
        if revision := self._run.runner.configuration.run_option("changed-since"):
            yield f"Only lines that changed since `{revision}` were looked at."
        if words := sorted(
            each for kind, values in self._run.only.wanted.items() if kind != "backend" for each in values
        ):
            yield f"Only the findings of `--only {','.join(words)}` were kept."
        if patterns := self._run.options.get("exclude"):
            yield f"Files were left out by `--exclude {','.join(patterns)}`."
        if not self._run.files:
            yield "No file was checked."

    def _rules_off(self) -> set[Rule]:
        """Those that the question would run, were it not for a selection."""
        off: set[Rule] = set()
        distinct = {(each.fingerprint, each.ignored_in(path)): (each, path) for path, each in self._settings.items()}
        for settings, path in distinct.values():
            plain = replace(settings, selections=(), replaces_default_rules=False, per_file_ignores={})
            off.update(set(registry().selected(plain, path)).difference(registry().selected(settings, path)))
        return off


def _words(key: str, value: Any) -> list[str]:
    if value is None or isinstance(value, bool):
        return [] if value is None else [f"--{key}" if value else f"--no-{key}"]
    return [f"--{key}", value if isinstance(value, str) else ",".join(value)]
