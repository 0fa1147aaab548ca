"""Who owns a file, by the CODEOWNERS file of GitHub or GitLab."""

import os
import re

from accel_lint.core.errors import AccelLintError

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(?=\s|$)(.*)")
_ENTRY = re.compile(r"((?:\\.|\S)+)(.*)")
_OWNER = re.compile(r"[\w.+-]*@[\w@./-]+")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _matcher(pattern: str, is_gitlab: bool) -> re.Pattern[str]:
    """Close to `.gitignore`, but `docs/*` stops at the folder's own files, and `[` is an ordinary character."""
    is_anchored = pattern.startswith("/") or ("/" in pattern.rstrip("/") and not is_gitlab)
    pieces = re.findall(r"\*\*/?|\\.|.", pattern.strip("/"))
    body = "".join(_WILDCARDS.get(piece) or re.escape(piece[-1]) for piece in pieces) or "[^/]*"
    below = "/.*" if pattern.endswith("/") and pieces else "" if pattern.endswith("/*") else "(?:/.*)?"
    return re.compile(("" if is_anchored else "(?:.*/)?") + body + below)


def _owners(text: str) -> tuple[str, ...]:
    return tuple(_OWNER.findall(text.partition("#")[0]))


class CodeOwners:
    def __init__(self, top: str) -> None:
        place = next((place for place in _PLACES if os.path.isfile(os.path.join(top, place))), None)
        if place is None:
            raise AccelLintError(f"--batch-by owner needs a CODEOWNERS file: one of {', '.join(_PLACES)}")
        try:
            with open(os.path.join(top, place), encoding="utf-8-sig") as file:
                lines = [line for line in map(str.strip, file) if not line.startswith("#")]
        except UnicodeError:
            raise AccelLintError(f"{place} is not UTF-8") from None
        is_gitlab = any(os.path.exists(os.path.join(top, mark)) for mark in (".gitlab", ".gitlab-ci.yml"))
        self._entries: list[tuple[str, re.Pattern[str], tuple[str, ...]]] = []
        section, defaults = "", _owners("")
        for line in lines:
            if heading := _SECTION.match(line):
                section, defaults = heading[1].lower(), _owners(heading[2])
            elif entry := _ENTRY.match(line):
                owners = () if line.startswith("!") else _owners(entry[2]) or defaults
                self._entries.append((section, _matcher(entry[1].removeprefix("!"), is_gitlab), owners))
        if not any(owners for _, _, owners in self._entries):
            raise AccelLintError(f"{place} names no owner: its lines should read `PATTERN @owner`, in UTF-8")

    def of(self, name: str) -> tuple[str, ...]:
        """The last matching line counts, in each GitLab section."""
        by_section = {section: owners for section, pattern, owners in self._entries if pattern.fullmatch(name)}
        return tuple(sorted({owner.lower() for owners in by_section.values() for owner in owners}))
