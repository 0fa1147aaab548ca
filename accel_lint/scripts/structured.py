"""YAML, TOML, JSON and INI as plain dictionaries and lists, in which each string knows where it stands."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from accel_lint.core.finding import Span
from accel_lint.core.kinds import data_kind
from accel_lint.core.lexing import INI_COMMENT, JSON_EXTRA_OR_STRING, TOML_COMMENT_OR_STRING
from accel_lint.core.located import Make, located_ini, located_json, located_toml
from accel_lint.core.rule import Rule, trigger_offsets
from accel_lint.project.discovery import is_bulk_data
from accel_lint.project.document import Document
from accel_lint.project.view import Project

if TYPE_CHECKING:
    import yaml

_VISITS_OF_AN_ANCHOR = 64
_READERS: dict[str | None, Callable[[str, Make], Any]] = {
    "json": located_json,
    "toml": located_toml,
    "ini": located_ini,
}
_COMMENT_OR_STRING = {"json": JSON_EXTRA_OR_STRING, "toml": TOML_COMMENT_OR_STRING, "ini": INI_COMMENT}


class Scalar(NamedTuple):
    value: str
    span: Span
    """Without quotes."""


class Setting(NamedTuple):
    keys: tuple[str, ...]
    """From the top of the file. An item of a list has the keys of the list."""
    value: str
    span: Span
    table: dict[str, Any]
    """The mapping that has the last key."""


class Malformed(NamedTuple):
    """Stands for the settings of a file that does not parse."""

    problem: str
    span: Span


def data_of(project: Project, path: str) -> dict[str, Any]:
    """The first document. Empty for a file that is missing, malformed, bulk data or no mapping."""
    documents = project.memo(_load, path)
    return documents[0] if isinstance(documents, list) and documents and isinstance(documents[0], dict) else {}


def settings_of(project: Project, path: str) -> Iterator[Setting]:
    """Those of all the file's documents."""
    documents = project.memo(_load, path)
    for document in documents if isinstance(documents, list) else ():
        for table in tables(document):
            yield from _settings_in(table)


def _load(project: Project, path: str) -> list[Any] | Malformed:
    if is_bulk_data(path) or (source := project.source(path)) is None:
        return []
    read = _READERS.get(data_kind(path))
    try:
        return [read(source.text, Scalar)] if read else _yaml(source.text)
    except RecursionError:
        return Malformed("it is nested too deeply", Span(0, 0))
    except ValueError as error:
        # The column counts the marks that the strings carry, so only the line is right.
        start = source.offset(getattr(error, "lineno", 1))
        return Malformed(getattr(error, "msg", str(error)), Span(start, start))


def _yaml(text: str) -> list[Any] | Malformed:
    import yaml

    text = re.sub("[\udc80-\udcff]", "_", text)  # bytes of a Windows code page, which YAML's reader refuses
    try:
        return [_plain(root, text, {}) for root in yaml.compose_all(text, yaml.SafeLoader)]
    except yaml.YAMLError as error:
        return yaml_problem(error)


def yaml_problem(error: "yaml.YAMLError") -> Malformed:
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
    offset = mark.index if mark else getattr(error, "position", 0)
    return Malformed(problem or "it has a control character, or is not UTF-8", Span(offset, offset))


def _plain(node: "yaml.Node", text: str, done: dict[int, Any]) -> Any:
    """Tags are passed over, and merge keys are applied."""
    if isinstance(node.value, str):
        end = node.end_mark.index - (getattr(node, "style", None) in ('"', "'"))
        start = text.rfind(node.value, node.start_mark.index, end)
        return Scalar(
            node.value, Span(start, start + len(node.value)) if start >= 0 else Span(node.start_mark.index, end)
        )
    if id(node) not in done:
        done[id(node)] = None  # for an alias within its own anchor
        if getattr(node, "id", "") == "mapping":
            own = {key.value: _plain(value, text, done) for key, value in node.value if isinstance(key.value, str)}
            merged = reversed(tables(own.pop("<<", None)))
            done[id(node)] = {key: value for table in (*merged, own) for key, value in table.items()}
        else:
            done[id(node)] = [_plain(each, text, done) for each in node.value]
    return done[id(node)]


def at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def text_at(data: Any, *keys: str) -> str:
    return found.value if isinstance(found := at(data, *keys), Scalar) else ""


def tables(value: Any) -> list[dict[str, Any]]:
    """A mapping, or those in a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _settings_in(data: dict[str, Any]) -> Iterator[Setting]:
    visits = Counter[int]()
    pending: list[tuple[tuple[str, ...], Any, dict[str, Any]]] = [((), data, data)]
    for keys, value, table in pending:  # which grows meanwhile
        if isinstance(value, Scalar):
            yield Setting(keys, *value, table)
        elif isinstance(value, dict | list) and visits[id(value)] < _VISITS_OF_AN_ANCHOR:
            visits[id(value)] += 1
            if isinstance(value, dict):
                pending += (((*keys, key), each, value) for key, each in value.items())
            else:
                pending += ((keys, each, table) for each in value)


def settings_for(rule: Rule, document: Document) -> Iterable[Setting | Malformed]:
    """What a rule is shown of a file, which is not parsed unless it has one of the rule's triggers."""
    if Setting not in rule.nodes or (rule.unless and rule.unless(document)):
        return ()
    if not any(trigger_offsets(trigger, document.source.text) for trigger in rule.triggers):
        return ()
    if isinstance(loaded := document.project.memo(_load, document.source.path), Malformed):
        return [loaded] if Malformed in rule.nodes else ()
    return settings_of(document.project, document.source.path)


class DataFile(Document):
    """A TOML, JSON or INI file."""

    def validate(self) -> None:
        """It may be a template or data, which need not parse."""

    def nodes_for(self, rule: Rule) -> Iterable[Setting | Malformed]:
        return settings_for(rule, self)

    def span(self, node: Setting | Malformed) -> Span:
        return node.span

    def comments(self) -> Iterable[Span]:
        tokens = re.finditer(_COMMENT_OR_STRING[self.source.kind], self.source.text)
        return (Span(*each.span()) for each in tokens if each[0].startswith(("#", "//", ";")))
