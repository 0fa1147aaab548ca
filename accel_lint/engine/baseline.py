"""The baseline file: known findings, which are not reported again. docs/baselines.md describes its format."""

import json
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from accel_lint.core import globs
from accel_lint.core.errors import AccelLintError
from accel_lint.core.finding import Finding
from accel_lint.engine.identity import Identity, identities
from accel_lint.engine.workspace import Workspace, write_together
from accel_lint.project.config import Configuration
from accel_lint.project.roots import Roots

FORMAT = 1
_MARK = "accel-lint-baseline"
Entries = Counter[Identity]
WasSought = Callable[[str, Identity], bool]


class DamagedBaselineError(AccelLintError):
    """The file is a baseline, but has to be written again."""


def _entries(rows: Any) -> Entries:
    entries: Entries = Counter()
    for row in rows:
        identity = Identity(row["code"], row["statement"], row.get("scope", ""), bool(row.get("shared")))
        count = row.get("count", 1)
        if {type(identity.code), type(identity.statement), type(identity.scope)} != {str} or type(count) is not int:
            raise TypeError
        entries[identity] += count
    return +entries


def _parse(path: str, text: str) -> dict[str, Entries]:
    if not text.strip():
        return {}
    if f'"{_MARK}"' not in text:
        raise AccelLintError(f"{path} is not an accel-lint baseline")
    try:
        content = json.loads(text)
        if content[_MARK] != FORMAT:
            raise AccelLintError(f"{path} has baseline format {content[_MARK]!r}; this accel-lint reads {FORMAT}")
        return {name: _entries(rows) for name, rows in content["files"].items()}
    except (ValueError, RecursionError) as error:
        problem = "has a merge conflict" if "\n<<<<<<< " in text else f"is not valid JSON ({error})"
    except (AttributeError, LookupError, TypeError):
        problem = "is damaged: it needs `files`, whose entries have a `code`, a `statement` and a whole `count`"
    raise DamagedBaselineError(f"{path} {problem}; mend it, or write it again with --write-baseline")


def _row(identity: Identity, count: int) -> str:
    row = {"code": identity.code, "scope": identity.scope, "statement": identity.statement, "count": count}
    return json.dumps(row | ({"shared": True} if identity.shared else {}))


def _text(files: Mapping[str, Entries]) -> str:
    """One entry to a line, and no line numbers or totals, so that branches change different lines."""
    blocks = [
        f"    {json.dumps(name)}: [" + ",".join(sorted(f"\n      {_row(*row)}" for row in rows.items())) + "\n    ]"
        for name, rows in sorted(files.items())
    ]
    body = "\n" + ",\n".join(blocks) + "\n  " if blocks else ""
    return f'{{\n  "{_MARK}": {FORMAT},\n  "files": {{{body}}}\n}}\n'


def _root(path: str) -> str:
    """Names start from the baseline's project; for one that is kept outside any, from the project being checked."""
    roots = Roots()
    for folder in map(roots.of, (path, os.path.join(os.getcwd(), "_"))):
        if any(os.path.exists(os.path.join(folder, mark)) for mark in (".git", "pyproject.toml", "setup.py")):
            return folder
    return os.path.dirname(path)


def _pair_off(waiting: dict[int, Identity], entries: Entries, key: Callable[[Identity], Hashable]) -> None:
    """Remove findings and entries that have the same key, one for one."""
    by_key: dict[Hashable, list[Identity]] = {}
    for entry in entries:
        by_key.setdefault(key(entry), []).append(entry)
    for index, identity in list(waiting.items()):
        if match := next((entry for entry in by_key.get(key(identity), ()) if entries[entry]), None):
            entries[match] -= 1
            del waiting[index]


def _pair_off_partly_repaired(waiting: dict[int, Identity], entries: Entries) -> None:
    """A statement with several findings may be repaired one at a time, and keeps most of its words."""
    for index, identity in list(waiting.items()):
        for entry, count in entries.items():
            if count and entry.shared and (entry.code, entry.scope) == (identity.code, identity.scope):
                before = set(entry.key[1])
                if 3 * len(before.intersection(identity.key[1])) >= 2 * len(before):
                    entries[entry] -= 1
                    del waiting[index]
                    break


class Baseline:
    def __init__(self, path: str, files: dict[str, Entries]) -> None:
        self.path = path
        self._root = _root(os.path.join(os.path.realpath(os.path.dirname(path)), "_"))
        self._files = files

    @classmethod
    def read(cls, path: str, data: bytes | None = None) -> "Baseline":
        """`data` stands in for what is on disk."""
        try:
            return cls(path, _parse(path, (Path(path).read_bytes() if data is None else data).decode("utf-8-sig")))
        except FileNotFoundError:
            raise AccelLintError(f"there is no baseline at {path}; make it with --write-baseline") from None
        except OSError as error:
            raise AccelLintError(f"cannot read the baseline {path}: {error.strerror}") from None
        except UnicodeError:
            raise AccelLintError(f"{path} is not an accel-lint baseline, or was not saved as UTF-8") from None

    def _name(self, path: str) -> str:
        folder, name = os.path.split(path)
        return globs.relative(os.path.join(os.path.realpath(folder), name), self._root)

    def _is_gone(self, name: str) -> bool:
        return not os.path.lexists(os.path.join(self._root, name))

    def compare(self, findings: Sequence[Finding], workspace: Workspace) -> tuple[list[Finding], dict[str, Entries]]:
        """The findings that are new, and the entries that matched none."""
        unmatched = {name: Counter(entries) for name, entries in self._files.items()}
        gone = [entries for name, entries in unmatched.items() if self._is_gone(name)]
        new: list[Finding] = []
        for path, group in groupby(findings, lambda finding: finding.path):
            in_file = list(group)
            waiting = dict(enumerate(identities(in_file, workspace)))
            own = unmatched.get(self._name(path))
            # A file that the baseline does not know may be one that it knows under a former name.
            for entries in gone if own is None else [own]:
                _pair_off(waiting, entries, lambda identity: (identity.key, identity.scope))
            if own is not None and waiting:
                _pair_off(waiting, own, lambda identity: identity.key)
                _pair_off_partly_repaired(waiting, own)
            new += (in_file[index] for index in waiting)
        return new, unmatched

    def names_within(self, paths: Sequence[str], configuration: Configuration) -> Iterator[str]:
        """The listed files that a run over `paths` speaks for, whether or not they still exist."""
        given = [os.path.realpath(path) if os.path.isdir(path) else path for path in map(os.path.abspath, paths)]
        files = set(map(self._name, given))
        folders = tuple(os.path.join(path, "") for path in given)
        for name in self._files:
            path = os.path.normpath(os.path.join(self._root, name))
            if (name in files or path.startswith(folders)) and not configuration.excludes_for_this_run(path):
                yield name

    def names_of(self, files: Sequence[str]) -> set[str]:
        return set(map(self._name, files))

    def replace(
        self, names: Sequence[str], findings: list[Finding], workspace: Workspace, was_sought: WasSought
    ) -> None:
        """Record `findings` in place of the entries under `names`. What the run could not have found stays."""
        _, unmatched = self.compare(findings, workspace)
        for name in names:
            path = os.path.normpath(os.path.join(self._root, name))
            self._files[name] = Counter(each for each in unmatched[name].elements() if not was_sought(path, each))
        for finding, identity in zip(findings, identities(findings, workspace), strict=True):
            self._files.setdefault(self._name(finding.path), Counter())[identity] += 1
        write_together({self.path: _text({name: rows for name, rows in self._files.items() if rows}).encode()})

    def forget_fixed(self, before: list[Finding], earlier: Workspace, after: list[Finding], later: Workspace) -> None:
        """Drop the entries whose findings a change has repaired, and follow those whose statements it has reworded."""
        (were_new, were_unmatched), (new, unmatched) = self.compare(before, earlier), self.compare(after, later)
        dropped = {name: entries - were_unmatched[name] for name, entries in unmatched.items()}
        for name, entries in dropped.items():
            self._files[name] -= entries
        places = Counter((name, each.code, each.scope) for name, rows in dropped.items() for each in rows.elements())
        unknown = Counter(self._places(were_new, earlier))
        for place, identity in zip(self._places(new, later), identities(new, later), strict=True):
            if unknown[place]:
                unknown[place] -= 1
            elif places[place]:
                places[place] -= 1
                self._files[place[0]][identity] += 1

    def _places(self, findings: list[Finding], workspace: Workspace) -> Iterator[tuple[str, str, str]]:
        for finding, identity in zip(findings, identities(findings, workspace), strict=True):
            yield self._name(finding.path), identity.code, identity.scope

    def text(self) -> str:
        """A file with no entry left keeps its brackets: git cannot merge the removal of neighbouring lines."""
        return _text(self._files)
