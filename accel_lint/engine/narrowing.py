"""Leave out the findings that a baseline knows, that lie on lines which have not changed, or that `--only` omits."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from accel_lint.core.finding import Finding
from accel_lint.engine.causes import by_cause
from accel_lint.engine.fixing import only_in_own_file
from accel_lint.engine.only import Only
from accel_lint.engine.runner import Results
from accel_lint.engine.workspace import Workspace
from accel_lint.project.config import Configuration

if TYPE_CHECKING:
    from accel_lint.engine.baseline import Baseline, Entries
    from accel_lint.engine.changed_lines import ChangedLines


class Narrowing:
    """`paths` are what the user named, and `files` what was found there."""

    def __init__(
        self,
        configuration: Configuration,
        paths: Sequence[str],
        files: Sequence[str],
        workspace: Workspace,
        only: Only | None = None,
    ) -> None:
        self._configuration = configuration
        self._paths = paths
        self._only = only or Only()
        self._changed: ChangedLines | None = None
        self._baselines: dict[str, Baseline] = {}
        self._unmatched: dict[str, dict[str, Entries]] = {}
        self.known = 0
        """How many of the latest findings were in a baseline."""
        if (revision := configuration.run_option("changed-since")) is not None and paths:
            from accel_lint.engine import changed_lines

            self._changed = changed_lines.ChangedLines(revision, paths[0], files, workspace)
        self.files = self._changed.files if self._changed else list(files)
        """The files that need checking."""
        for path in sorted(filter(None, set(map(configuration.baseline_for, self.files)))):
            from accel_lint.engine import baseline

            self._baselines[path] = baseline.Baseline.read(path)

    def narrow(self, findings: list[Finding], workspace: Workspace) -> list[Finding]:
        self.known = 0
        for path, baseline in self._baselines.items():
            own = [finding for finding in findings if self._configuration.baseline_for(finding.path) == path]
            new, self._unmatched[path] = baseline.compare(own, workspace)
            known = set(map(id, own)).difference(map(id, new))
            self.known += len(by_cause(finding for finding in own if id(finding) in known))
            findings = [finding for finding in findings if id(finding) not in known]
        if self._changed:
            findings = list(self._changed.touched(findings, workspace))
        return self._only.kept(findings, workspace)

    def narrow_to_own_file(self, findings: list[Finding], workspace: Workspace) -> list[Finding]:
        return only_in_own_file(self.narrow(findings, workspace), workspace)

    def stale(self, results: Results) -> Iterator[tuple[str, dict[str, int]]]:
        """Each baseline with entries that the latest findings did not use, and how many there are in each file."""
        if self._configuration.narrows_rules:
            return
        unread = [
            path
            for path, result in results.items()
            if result.error or any(finding.code == "ACC001" for finding in result.findings)
        ]
        for path, unmatched in self._unmatched.items():
            baseline = self._baselines[path]
            within = baseline.names_within(self.files if self._changed else self._paths, self._configuration)
            names = set(within) - baseline.names_of(unread)
            if counts := {name: unmatched[name].total() for name in sorted(names) if unmatched[name].total()}:
                yield path, counts


def baseline_writer(
    configuration: Configuration, target: str, paths: Sequence[str]
) -> Callable[[list[Finding], Workspace], None]:
    """Refuses now, before any work is done, if `target` is some other kind of file."""
    from accel_lint.engine.baseline import Baseline, DamagedBaselineError
    from accel_lint.engine.identity import Identity, WrittenStatements
    from accel_lint.engine.registry import registry

    target = os.path.abspath(target)
    try:
        baseline = Baseline.read(target) if os.path.exists(target) else Baseline(target, {})
    except DamagedBaselineError:
        baseline = Baseline(target, {})
    run = {rule.code for rule in registry().selected(configuration.for_folder(os.getcwd()), target)}

    def write(findings: list[Finding], workspace: Workspace) -> None:
        places = sorted((place for each in findings for place in each.places), key=lambda place: place.sort_key)
        found = run.union(place.code for place in places)
        names = list(baseline.names_within(paths, configuration))
        unread = {os.path.realpath(place.path) for place in places if place.code == "ACC001"}
        statements_of = cache(partial(WrittenStatements, workspace))

        def was_sought(path: str, entry: Identity) -> bool:
            if path in unread:
                return entry.code == "ACC001"
            if configuration.narrows_rules and entry.code not in found:
                return False
            # An entry does not say whom it affects. While its statement stands, it may be another target's.
            return not configuration.narrows_findings or entry not in statements_of(path)

        baseline.replace(names, places, workspace, was_sought)

    return write
