"""Read from a CMake script which files its commands name, and under which conditions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from accel_lint.native import lexing

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|#\[(=*)\[.*?\]\1\]|#[^\n]*', re.DOTALL)
_COMMAND = re.compile(r"^[ \t]*(\w+)[ \t]*\(", re.MULTILINE)
_ARGUMENT = re.compile(r'[^\s"();]+')
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_NOT_ROCM = re.compile(r"STREQUAL CUDA\b|NOT \w*(?:HIP|ROCM)", re.IGNORECASE)
_ROCM = re.compile(r"\w*(?:HIP|ROCM)\w*|\S+ STREQUAL (?:HIP|ROCM)", re.IGNORECASE)


@dataclass
class Command:
    name: str
    arguments: list[str]
    on_rocm: bool
    """False under a condition that no ROCm build meets."""


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[0] if match[0][0] == '"' else " " * len(match[0]), text)


def _excludes_rocm(chain: list[str], index: int) -> bool:
    """Whether no ROCm build takes one branch of an `if()`, given the conditions of all its branches."""
    condition = chain[index]
    if "OR" in condition.split():
        return any(map(_ROCM.fullmatch, chain[:index]))
    is_rival = "CUDA" in condition.upper() and not _ROCM.search(condition) and any(map(_ROCM.fullmatch, chain))
    return is_rival or bool(_NOT_ROCM.search(condition)) or any(map(_ROCM.fullmatch, chain[:index]))


def commands(text: str) -> Iterator[Command]:
    code = without_comments(text)
    found = []
    branches: list[tuple[list[str], int]] = []
    for match in _COMMAND.finditer(code):
        name, end = match[1].lower(), lexing.bracketed(code, match.end() - 1)[1]
        arguments = _ARGUMENT.findall(code, match.end(), end)
        chain = branches.pop()[0] if name in ("elseif", "else", "endif") and branches else []
        if name in ("if", "elseif", "else"):
            branches.append((chain, len(chain)))
            chain.append("" if name == "else" else " ".join(arguments))
        found.append((name, arguments, list(branches)))
    for name, arguments, within in found:
        yield Command(name, arguments, not any(_excludes_rocm(*branch) for branch in within))


class Script:
    def __init__(self, text: str) -> None:
        self.commands = list(commands(text))
        self._variables: dict[str, list[str]] = defaultdict(list)
        for command in self.commands:
            words = command.arguments
            if command.name in ("list", "file") and words[:1] in (["APPEND"], ["GLOB"], ["GLOB_RECURSE"]):
                words = words[1:]
            elif command.name == "foreach" and words[1:3] == ["IN", "LISTS"]:
                words = [words[0], *(f"${{{name}}}" for name in words[3:])]
            elif command.name not in ("set", "foreach"):
                continue
            if words:
                self._variables[words[0]] += words[1:]

    def patterns(self, arguments: list[str]) -> Iterator[str]:
        """The arguments with list variables spread out, and `*` for any other variable."""
        pending, seen = list(arguments), set()
        while pending:
            argument = pending.pop()
            variable = _VARIABLE.fullmatch(argument)
            if not variable:
                yield re.sub(r"^(\*/|\.\.?/)+", "", _VARIABLE.sub("*", argument))
            elif variable[1] not in seen:
                seen.add(variable[1])
                # A list that another script fills could hold anything.
                pending += self._variables.get(variable[1], ["*"])

    def reaches_rocm(self, command: Command) -> bool:
        """Whether a ROCm build gets what a command lists. A `set()` counts where its variable is used."""
        if not command.on_rocm or command.name != "set" or not command.arguments:
            return command.on_rocm
        uses = [each.on_rocm for each in self.commands if f"${{{command.arguments[0]}}}" in each.arguments]
        return not uses or any(uses)

    def given_gpu_language(self) -> Iterator[str]:
        """Patterns of the sources that get `LANGUAGE CUDA` or `LANGUAGE HIP`."""
        for command in self.commands:
            head, *rest = re.split(r" PROPERT(?:Y|IES) ", " ".join(command.arguments), maxsplit=1)
            sets_language = rest and re.search(
                r"\bLANGUAGE (?:CUDA|HIP|\$)|_SOURCE_PROPERTY_FORMAT|-x ?(?:cu|hip)", rest[0]
            )
            if sets_language and command.name in ("set_source_files_properties", "set_property"):
                yield from self.patterns(head.split())


def matches(pattern: str, path: str) -> bool:
    """Whether a pattern from a build file can mean `path`, from whichever folder it is taken."""
    return fnmatchcase(path.replace("\\", "/"), "*/" + pattern.replace("**/", "*"))
