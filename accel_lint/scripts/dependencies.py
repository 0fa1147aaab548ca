"""Files that list dependencies: `requirements*.txt`, `pyproject.toml` and `setup.cfg`."""

import configparser
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import tomli

from accel_lint.core.errors import UnreadableError
from accel_lint.core.finding import Span
from accel_lint.core.lexing import TOML_COMMENT_OR_STRING
from accel_lint.core.rule import Rule
from accel_lint.project.document import Document
from accel_lint.scripts.structured import data_of
from accel_lint.scripts.torch_sources import CudaSource, in_pyproject, in_requirements, is_cuda_wheel

_COMMENT = re.compile(r"(?<!\S)#.*")
_REQUIREMENT_LINE = re.compile(r"^[ \t]*([A-Za-z0-9](?:[^\n\\]|\\\n?)*)", re.MULTILINE)
_AFTER_REQUIREMENT = re.compile(r"(?:\s|\\\n)+(?:#|--[a-z]|$)|$")
_NOT_FOR_PIP = re.compile(r"[\w.-]+=\w[^=\s]*(?:=\S+)?|.*(?:://|\$\{|\{\{).*", re.DOTALL)
_TOML_TOKEN = re.compile(rf"{TOML_COMMENT_OR_STRING}|[\w+:-]+|[^ \t]")


@dataclass(frozen=True)
class Dependency:
    """A requirement that no extra and no dependency group holds."""

    text: str
    """As PEP 508 writes it."""
    span: Span
    """Of the requirement without its quotes; for Poetry, of the value."""
    style: Literal["plain", "inline", "quoted", "poetry", "shell"] = "plain"
    """An "inline" one shares its line with the key in `setup.cfg`. The span of a "shell" word has its quotes."""


class DependencyList(Document):
    @abstractmethod
    def dependencies(self) -> Iterable[Dependency]: ...

    def nodes_for(self, rule: Rule) -> Iterable[Dependency | CudaSource]:
        if CudaSource in rule.nodes and "torch" in self.source.text:
            wheels = (each for each in self.dependencies() if is_cuda_wheel(each.text))
            return [*self.cuda_indexes(), *(CudaSource(each.span, "add a marker for its platform") for each in wheels)]
        return self.dependencies() if Dependency in rule.nodes else ()

    def cuda_indexes(self) -> Iterable[CudaSource]:
        return in_requirements(self.source.text, [each.text for each in self.dependencies()])

    def span(self, node: Dependency | CudaSource) -> Span:
        return node.span

    def comments(self) -> Iterable[Span]:
        return (Span(*match.span()) for match in _COMMENT.finditer(self.source.text))

    def _lines(self, start: int, end: int) -> Iterator[Dependency]:
        for line in _REQUIREMENT_LINE.finditer(self.source.text, start, end):
            text = _AFTER_REQUIREMENT.split(line[1], maxsplit=1)[0]
            yield Dependency(text.replace("\\\n", ""), Span(line.start(1), line.start(1) + len(text)))


class RequirementsFile(DependencyList):
    def validate(self) -> None:
        from packaging.requirements import InvalidRequirement, Requirement

        for each in self.dependencies():
            # Prose, conda's exports and lists of system packages go by the same file names.
            if re.match(r"[\w.-]+(?:\[.*\])?\s*[=<>~!]", each.text) and not _NOT_FOR_PIP.fullmatch(each.text):
                try:
                    Requirement(each.text)
                except InvalidRequirement as error:
                    cause = str(error).partition("\n")[0]
                    raise UnreadableError(f"pip cannot read this requirement: {cause}", each.span.start) from None

    def dependencies(self) -> Iterable[Dependency]:
        return self._lines(0, len(self.source.text))

    def statement_at(self, offset: int) -> Span:
        line = self.source.line_at(offset)
        while self.source.text.endswith("\\\n", 0, line.start):
            line = Span(self.source.line_at(line.start - 1).start, line.end)
        return line


class SetupCfg(DependencyList):
    def validate(self) -> None:
        try:
            configparser.ConfigParser(interpolation=None).read_string(self.source.text)
        except configparser.Error as error:
            row = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
            causes = {
                configparser.MissingSectionHeaderError: "this line is in no [section]",
                configparser.DuplicateSectionError: "this section is there twice",
                configparser.DuplicateOptionError: "this option is there twice",
            }
            cause = causes.get(type(error), "this line is no `key = value`, and is not indented")
            raise UnreadableError(f"the file is not valid INI: {cause}", self.source.offset(row)) from None

    def dependencies(self) -> Iterator[Dependency]:
        text = self.source.text
        section = re.search(r"^\[options\].*\n(?:(?!\[).*\n?)*", text, re.MULTILINE)
        pattern = re.compile(r"^install[_-]requires[ \t]*[=:][ \t]*(.*)((?:\n(?:[ \t#;].*)?)*)(?<!\n)", re.MULTILINE)
        if section and (option := pattern.search(text, *section.span())):
            # On the key's own line, a semicolon separates requirements unless more lines follow.
            first = re.split(r"\s+#", option[1])[0].rstrip()
            if first and (option[2].strip() or ";" not in first):
                yield Dependency(
                    first,
                    Span(option.start(1), option.start(1) + len(first)),
                    "plain" if option[2].strip() else "inline",
                )
            yield from self._lines(*option.span(2))


class PyProject(DependencyList):
    @cached_property
    def _values(self) -> dict[str, Any]:
        try:
            return tomli.loads(self.source.text)
        except tomli.TOMLDecodeError as error:
            cause, _, place = str(error).rpartition(" (at ")
            row_and_column = [int(number) for number in re.findall(r"\d+", place)]
            offset = self.source.offset(*row_and_column) if row_and_column else len(self.source.text.rstrip())
            raise UnreadableError(f"the file is not valid TOML: {cause}", offset) from None

    def validate(self) -> None:
        project = self._values.get("project", {})
        listed = project.get("dependencies", []) if isinstance(project, dict) else None
        if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
            raise UnreadableError("`project.dependencies` must be an array of strings")

    def comments(self) -> Iterable[Span]:
        return (Span(*token.span()) for token in _TOML_TOKEN.finditer(self.source.text) if token[0][0] == "#")

    def _assignments(self) -> Iterator[tuple[list[str], list[re.Match[str]]]]:
        """Each key, with its table's name before it, and the tokens of its value. tomli keeps no positions."""
        table: list[str] = []
        statement: list[re.Match[str]] = []
        depth = 0
        for token in _TOML_TOKEN.finditer(self.source.text + "\n"):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if token[0] != "\n" and token[0][0] != "#":
                statement.append(token)
            elif statement and not depth:
                texts = [each[0] for each in statement]
                equals = len(texts) if texts[0] == "[" else texts.index("=")
                key = [text.strip("\"'") for text in texts[:equals] if text not in ("[", "]", ".")]
                if texts[0] == "[":
                    table = key
                else:
                    yield table + key, statement[equals + 1 :]
                statement = []

    def dependencies(self) -> Iterator[Dependency]:
        text = self.source.text
        for key, tokens in self._assignments():
            if key == ["project", "dependencies"]:
                for token in (each for each in tokens if each[0][0] in "\"'"):
                    quotes = 3 if token[0].startswith(('"""', "'''")) else 1
                    span = Span(token.start() + quotes, token.end() - quotes)
                    yield Dependency(tomli.loads(f"value = {token[0]}")["value"], span, "quoted")
            elif key[:3] == ["tool", "poetry", "dependencies"] and len(key) == 4 and not self._has_own_list():
                span = Span(tokens[0].start(), tokens[-1].end())
                value = tomli.loads(f"value = {text[span.start : span.end]}")["value"]
                if isinstance(value, dict) and not (value.get("optional") or value.keys() & {"markers", "platform"}):
                    value = value.get("version", "*")
                if isinstance(value, str):
                    yield Dependency(key[3] + f"=={value}" * bool(re.fullmatch(r"\d[\w.+]*", value)), span, "poetry")

    def cuda_indexes(self) -> Iterable[CudaSource]:
        return in_pyproject(data_of(self.project, self.source.path))

    def _has_own_list(self) -> bool:
        """Beside `project.dependencies`, Poetry's table only says where to get them."""
        return "dependencies" in self._values.get("project", {})
