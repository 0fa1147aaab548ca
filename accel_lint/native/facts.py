"""Look-ups in `facts/native.toml`."""

import re
from functools import cache
from typing import Any

from accel_lint.facts.tables import table

Entry = dict[str, Any]


@cache
def pattern(section: str, key: str = "pattern") -> re.Pattern[str]:
    return re.compile(table("native")[section][key])


@cache
def _any_of(section: str, key: str) -> re.Pattern[str]:
    return re.compile("|".join(f"({entry[key]})" for entry in table("native")[section]))


@cache
def entry(section: str, name: str, key: str = "pattern") -> Entry | None:
    """The first entry of a list whose pattern matches `name`."""
    match = _any_of(section, key).fullmatch(name)
    return table("native")[section][match.lastindex - 1] if match and match.lastindex else None


def library_of(header: str) -> str | None:
    found = entry("libraries", header, "headers")
    return found["name"] if found else None


@cache
def library_namespaces() -> dict[str, str]:
    return {name: each["name"] for each in table("native")["libraries"] for name in each.get("namespaces", ())}


def ptx_instructions(assembly: str) -> list[str]:
    """The instructions in a piece of inline assembly, if it is PTX."""
    return [found.strip() for found in pattern("ptx", "instruction").findall(assembly)]
