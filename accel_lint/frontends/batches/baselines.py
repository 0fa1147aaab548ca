"""Take what a batch has fixed out of the committed baselines, in the same commit."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from accel_lint.core.finding import Finding
from accel_lint.engine.baseline import Baseline
from accel_lint.engine.fixing import Fixed
from accel_lint.engine.runner import findings_of
from accel_lint.engine.workspace import Workspace
from accel_lint.project.config import Configuration


def _under_old_names(
    findings: list[Finding], workspace: Workspace, renames: Mapping[str, str]
) -> tuple[list[Finding], Workspace]:
    """A renamed file's entries stay where they are, and go on matching."""
    old_names = {new: old for old, new in renames.items() if workspace.is_file(new)}
    moved_back = Workspace(workspace.overlay | {old: workspace.read(new) for new, old in old_names.items()})
    return [replace(each, path=old_names.get(each.path, each.path)) for each in findings], moved_back


class Baselines:
    def __init__(self, configuration: Configuration, committed: Iterable[str]) -> None:
        self._baseline_for = configuration.baseline_for
        self.paths = sorted(committed)

    def prune(self, before: list[Finding], workspace: Workspace, fixed: Fixed, renames: Mapping[str, str]) -> set[str]:
        """Change the baselines in `fixed`. Those that it returns were laid out anew, so git cannot merge them."""
        before, earlier = _under_old_names(before, workspace, renames)
        after, later = _under_old_names(findings_of(fixed.results), fixed.workspace, renames)
        laid_out_anew = set()
        for path in self.paths:
            stored = workspace.read(path)
            line_end = b"\r\n" if b"\r\n" in stored else b"\n"
            baseline = Baseline.read(path, stored)
            unchanged = baseline.text()
            baseline.forget_fixed(self._own(before, path), earlier, self._own(after, path), later)
            if baseline.text() != unchanged:
                fixed.put({path: baseline.text().encode().replace(b"\n", line_end)})
                if unchanged.encode().replace(b"\n", line_end) != stored:
                    laid_out_anew.add(path)
        return laid_out_anew

    def _own(self, findings: list[Finding], baseline: str) -> list[Finding]:
        return [each for each in findings if self._baseline_for(each.path) == baseline]
