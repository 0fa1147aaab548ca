"""Choose fixes that do not collide."""

from bisect import bisect_left, insort
from collections import defaultdict

from accel_lint.core.finding import Edit, Fix, edit_order


def _collide(one: Edit, other: Edit) -> bool:
    if one.start < other.end and other.start < one.end:
        return True
    # Two insertions at one place have no defined order, unless they are ranked.
    return one.start == one.end == other.start == other.end and not (one.shared_rank or other.shared_rank)


class EditPlan:
    """The changes of one pass. A fix that does not fit waits for the next, when it is built anew."""

    def __init__(self) -> None:
        self.edits: dict[str, list[Edit]] = defaultdict(list)
        self.renames: dict[str, str] = {}
        self.creates: dict[str, str] = {}
        self.released: dict[str, set[str]] = defaultdict(set)
        self._fixes: set[tuple[str, tuple[Edit, ...], object]] = set()

    def add(self, path: str, fix: Fix) -> bool:
        """Take the fix of a finding in `path`; False if it collides with one that is taken."""
        identity = (path, fix.edits, fix.renames)
        if identity in self._fixes:
            return True
        new = []
        for edit in fix.edits:
            file, edit = edit.path or path, edit._replace(path=None)
            taken = self.edits.get(file, [])
            at = bisect_left(taken, edit_order(edit), key=edit_order)
            neighbours = taken[max(at - 1, 0) : at + 1]
            if edit.shared_rank and edit in neighbours:
                continue
            if any(_collide(edit, other) for other in neighbours):
                return False
            new.append((file, edit))
        if any(old in self.renames or name in self.renames.values() for old, name in fix.renames):
            return False
        if any(self.creates.get(name, text) != text for name, text in fix.creates):
            return False
        for file, edit in new:
            insort(self.edits[file], edit, key=edit_order)
        self.renames.update(fix.renames)
        self.creates.update(fix.creates)
        for file in {edit.path or path for edit in fix.edits}:
            self.released[file].update(fix.released)
        self._fixes.add(identity)
        return True


def files_of(path: str, fix: Fix | None) -> set[str]:
    """Every file that the fix of a finding in `path` changes, makes or removes."""
    if fix is None:
        return set()
    renamed = (name for pair in fix.renames for name in pair)
    return {*(edit.path or path for edit in fix.edits), *renamed, *(name for name, _ in fix.creates)}
