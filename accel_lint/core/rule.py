"""The API for rules and codemods, built in or from a plugin."""

import inspect
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from textwrap import dedent
from typing import Any, Literal

from accel_lint.core.finding import Fix
from accel_lint.core.targets import EVERY_TARGET, Release


@dataclass(frozen=True)
class Hazard:
    """What a rule yields. The engine adds the position, and the backends to the message."""

    node: Any
    """A node of the document, or a `Span`."""
    message: str
    targets: frozenset[str] | None = None
    """Where it breaks, if that differs from the rule's targets."""
    detail: Any = None
    """Whatever the rule's codemod needs to know."""


@dataclass(frozen=True)
class Example:
    """Shown by `--explain` and in the rule reference, and run as a test."""

    reported: str
    instead: str
    fixed: bool = False
    """Whether `instead` is exactly what `--fix --unsafe-fixes` writes."""
    filename: str = "example.py"
    beside: Mapping[str, str] = field(default_factory=dict)
    """Other files of the project, by relative path."""

    def __post_init__(self) -> None:
        for name in ("reported", "instead"):
            object.__setattr__(self, name, dedent(getattr(self, name)).strip("\n") + "\n")


_WORDS_IN_ANY_CASE = re.compile(r"\(\?i:((?:[a-z_|]|\\b|\(\?![a-z]\))+)\)")
Check = Callable[[Any, Any], Iterable[Hazard]]
Causes = Callable[[Any, Any], Iterable[Hashable]]


@dataclass(frozen=True, eq=False)
class Rule:
    code: str
    name: str
    check: Check
    kinds: tuple[str, ...]
    nodes: tuple[type, ...]
    triggers: tuple[str, ...]
    extra_triggers: Callable[[Any], Iterable[int]] | None
    targets: frozenset[str]
    opt_in: bool
    examples: tuple[Example, ...]
    unless: Callable[[Any], bool] | None
    port: Literal["", "too", "only"] = ""
    causes: Causes | None = None
    backend_limit: bool = False

    @property
    def documentation(self) -> str:
        return inspect.cleandoc(self.check.__doc__ or self.name)

    @property
    def summary(self) -> str:
        return " ".join(self.documentation.partition("\n\n")[0].split())


def rule(
    code: str,
    name: str,
    *,
    nodes: Sequence[type] = (),
    triggers: Sequence[str] = (),
    extra_triggers: Callable[[Any], Iterable[int]] | None = None,
    kinds: Sequence[str] = ("python",),
    targets: frozenset[str] = EVERY_TARGET,
    opt_in: bool = False,
    examples: Sequence[Example] = (),
    lazy_blocks: bool = False,
    unless: Callable[[Any], bool] | None = None,
    port: Literal["", "too", "only"] = "",
    causes: Causes | None = None,
    backend_limit: bool = False,
) -> Callable[[Check], Rule]:
    """Make a rule of a generator `check(node, document)`. Its docstring is the rule's documentation.

    `triggers` are regular expressions, fastest if they begin with plain text. One of them must match in every
    statement that can hold a reported node, or in the import of a name that it uses: the rest is never parsed.
    `extra_triggers(document)` gives further offsets to look at. With neither, the rule sees whole files.
    `unless(document)` tells that a file can have no finding, before any of it is parsed. `lazy_blocks` has no effect.
    With `port="too"` an opt-in rule is on in a port; with `port="only"` a rule runs nowhere else.
    A `backend_limit` is opt-in, and on where one of its `targets` is named with `--target`, or is a target of a port.
    `causes(document, node)` gives what a reported node may stem from, likeliest first: the `Span` of another finding,
    or any key. It becomes a related place of the finding that stands there, or of the first that gave the same key.
    """
    return lambda check: Rule(
        code,
        name,
        check,
        tuple(kinds),
        tuple(nodes),
        tuple(triggers),
        extra_triggers,
        targets,
        opt_in or backend_limit,
        tuple(examples),
        unless,
        port,
        causes,
        backend_limit,
    )


@cache
def _compiled(trigger: str) -> tuple[str, re.Pattern[str]]:
    """The plain text that every match begins with, which is much quicker to look for, and the pattern."""
    has_alternatives = "|" in re.sub(
        r"\\.|\[[^]]*\]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", "", trigger.replace("\\)", "").replace("\\(", "")
    )
    plain = re.match(r"(?:(?:[\w /=-]|\\\.)(?![?*{]))*", "" if has_alternatives else trigger)
    return (plain[0].replace("\\", "") if plain else ""), re.compile(trigger)


def plain_start(trigger: str) -> str:
    """The text that every match begins with."""
    return _compiled(trigger)[0]


def trigger_offsets(trigger: str, text: str) -> list[int]:
    if either := _WORDS_IN_ANY_CASE.fullmatch(trigger):  # which `re` is ten times slower at
        lowered = text.encode("ascii", "replace").lower().decode()
        return sorted(at for word in either[1].split("|") for at in trigger_offsets(word, lowered))
    plain, pattern = _compiled(trigger)
    first = text.find(plain)
    return [match.start() for match in pattern.finditer(text, first)] if first >= 0 else []


class NoFixError(Exception):
    """Raised by a codemod, with the reason why there is no correct rewrite."""

    def __init__(self, reason: str, needs_torch: Release | None = None) -> None:
        super().__init__(reason)
        self.needs_torch = needs_torch


@dataclass(frozen=True)
class Codemod:
    rule_names: tuple[str, ...]
    build: Callable[[Hazard, Any], Fix]


def codemod(*rule_names: str) -> Callable[[Callable[[Hazard, Any], Fix]], Codemod]:
    """Make `build(hazard, document)` the fixer of these rules. It returns a `Fix` or raises `NoFixError`."""
    return lambda build: Codemod(rule_names, build)
