"""Read TOML, JSON and INI so that each string knows where it stands.

The parsers of the first two keep no positions, so each string carries its own through them.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from accel_lint.core.finding import Span
from accel_lint.core.lexing import INI_COMMENT, JSON_EXTRA_OR_STRING, TOML_COMMENT_OR_STRING

_MARK = "\ue000"
_INI_LINE = re.compile(
    r"""^[ \t]*(?:\[(?P<section>.+)\]|(?P<key>\w[^=:\n]*)[=:][ \t]*["']?(?P<value>.*))""", re.MULTILINE
)
Make = Callable[[str, Span], Any]
"""What stands for a string, from its value and its span without quotes."""


def located_toml(text: str, make: Make) -> Any:
    import tomli

    return _located(tomli.loads(re.sub(TOML_COMMENT_OR_STRING, _marked, text)), make)


def located_json(text: str, make: Make) -> Any:
    return _located(json.loads(re.sub(JSON_EXTRA_OR_STRING, _marked, text)), make)


def located_ini(text: str, make: Make) -> dict[str, Any]:
    """Line by line, as its many readers disagree on quotes, comments and keys outside any section."""
    section = top = dict[str, Any]()
    sections, depth = dict[str, dict[str, Any]](), len(text)
    for line in _INI_LINE.finditer(re.sub(INI_COMMENT, lambda comment: " " * len(comment[0]), text)):
        if line["section"]:
            section, depth = sections.setdefault(line["section"], {}), len(text)
        elif line.start("key") - line.start() <= depth:  # a deeper line continues a value
            value, start = line["value"].rstrip().rstrip("\"'"), line.start("value")
            section[line["key"].rstrip()] = make(value, Span(start, start + len(value)))
            depth = line.start("key") - line.start()
    if len(sections) > 1 and (defaults := sections.pop("DEFAULT", None)):
        unset = {key for each in sections.values() for key in defaults.keys() - each.keys()}
        sections["DEFAULT"] = {key: value for key, value in defaults.items() if key in unset}
    return top | sections


def _marked(token: re.Match[str]) -> str:
    if token[0][0] not in "\"'":
        return "\n" * token[0].count("\n")  # so that an error has the right line
    quotes = 3 if token[0].startswith(('"""', "'''")) else 1
    return f"{token[0][:quotes]}{token.start() + quotes} {token.end() - quotes}{_MARK}{token[0][quotes:]}"


def _located(value: Any, make: Make) -> Any:
    if isinstance(value, dict):
        return {key.rpartition(_MARK)[2]: _located(each, make) for key, each in value.items()}
    if isinstance(value, str):
        place, _, content = value.partition(_MARK)
        return make(content, Span(*map(int, place.split())))
    return [_located(each, make) for each in value] if isinstance(value, list) else value
