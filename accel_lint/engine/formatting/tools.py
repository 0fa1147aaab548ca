"""Which formatters and import sorters a project uses for a file, by its settings files, hooks and CI jobs."""

import configparser
import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import tomli

from accel_lint.core import globs


@dataclass(frozen=True)
class Tool:
    program: str
    sorts_imports: bool
    folder: str
    """Where it is named, and where it runs."""
    options: tuple[str, ...] = ()
    is_certain: bool = True
    """False for `ruff format` in a project that may use ruff only to lint."""

    @property
    def job(self) -> tuple[str, bool]:
        return self.program, self.sorts_imports

    def arguments(self, path: str) -> list[str]:
        """To read the file at `path` from standard input, and print the result."""
        if self.program == "isort":
            return [*self.options, "--filename", path, "-"]
        if self.program == "black":
            return [*self.options, "--quiet", "--stdin-filename", path, "-"]
        # `--fixable` leaves it to the project's own selection whether imports are sorted at all.
        command = ["check", "--fix-only", "--fixable=I001,I002"] if self.sorts_imports else ["format"]
        return [*command, *self.options, "--quiet", "--no-cache", "--force-exclude", "--stdin-filename", path, "-"]


_HOOKS = {
    "ruff-format": ("ruff", False),
    "ruff": ("ruff", True),
    "ruff-check": ("ruff", True),
    "black": ("black", False),
    "black-jupyter": ("black", False),
    "isort": ("isort", True),
}
_COMMAND = re.compile(r"\s*(?:python3? -m |(?:uv|poetry|pdm) run |uvx )?(black|isort|ruff +format)(\s.*|$)")
# Only options of style are passed on from a hook: others could name files to write. `=` marks those with a value.
_STYLE_OPTIONS = {
    ("ruff", False): "--config= --line-length= --target-version= --preview",
    ("ruff", True): "--config= --line-length= --target-version= --preview --select= --extend-select= --ignore=",
    ("black", False): "--config= --line-length= -l= --target-version= -t= --preview --unstable "
    "--skip-string-normalization -S --skip-magic-trailing-comma -C",
    ("isort", True): "--settings-path= --settings-file= --settings= --sp= --profile= --line-length= -l= -w= "
    "--multi-line= -m= --project= -p= --thirdparty= -o= --src= --lines-after-imports= --force-grid-wrap= "
    "--trailing-comma --tc --use-parentheses --up --force-single-line-imports --sl --combine-as --ca "
    "--force-sort-within-sections --fss",
}


def _style_options(job: tuple[str, bool], arguments: list[str]) -> Iterator[str]:
    known, words = _STYLE_OPTIONS[job].split(), iter(arguments)
    for word in words:
        name, value = re.split("[= ]|$", word, maxsplit=1)
        if name[:2] + "=" in known and name[2:]:
            name, value = word[:2], word[2:]  # -l100
        if name in known:
            yield name
        elif name + "=" in known and (value := value or next(words, "")) and not value.startswith("-"):
            yield from (name, value)


def _text(folder: str, name: str) -> str:
    path = Path(folder, name)
    with suppress(OSError, UnicodeError):
        return path.read_text("utf-8-sig") if path.is_file() else ""
    return ""


def _table(value: Any, *keys: str) -> dict[str, Any] | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else None


def _toml(folder: str, name: str) -> dict[str, Any]:
    with suppress(tomli.TOMLDecodeError, RecursionError):
        return tomli.loads(_text(folder, name))
    return {}


def _has_isort_section(folder: str, name: str) -> bool:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(_text(folder, name))
    return parser.has_section("isort") or parser.has_section("tool:isort")


def _matches(pattern: Any, name: str) -> bool:
    with suppress(re.error):
        return isinstance(pattern, str) and re.search(pattern, name) is not None
    return False


@dataclass(frozen=True)
class _Use:
    """A tool, and the patterns of the files that it gets, which the tool does not apply to standard input itself."""

    tool: Tool
    only: tuple[Any, ...] = ()
    excluded: tuple[Any, ...] = ()
    prefix: str = ""

    def covers(self, path: str) -> bool:
        name = self.prefix + globs.relative(path, self.tool.folder)
        is_chosen = all(_matches(each, name) for each in self.only if each)
        return is_chosen and not any(_matches(each, name) for each in self.excluded if each)


def _in_settings(folder: str) -> Iterator[_Use]:
    pyproject = _toml(folder, "pyproject.toml")
    own = [name for name in (".ruff.toml", "ruff.toml") if os.path.isfile(os.path.join(folder, name))]
    ruff = _toml(folder, own[0]) if own else _table(pyproject, "tool", "ruff")
    if ruff is not None:
        yield _Use(Tool("ruff", False, folder, is_certain="format" in ruff))
        yield _Use(Tool("ruff", True, folder))
    if (black := _table(pyproject, "tool", "black")) is not None:
        patterns = [str(value) for key, value in black.items() if key.endswith("exclude")]
        excluded = tuple("(?x)" * ("\n" in each) + each for each in patterns)
        yield _Use(Tool("black", False, folder), excluded=excluded, prefix="/")
    if (
        _table(pyproject, "tool", "isort") is not None
        or os.path.isfile(os.path.join(folder, ".isort.cfg"))
        or any(_has_isort_section(folder, name) for name in ("setup.cfg", "tox.ini"))
    ):
        yield _Use(Tool("isort", True, folder))


def _items(value: Any, key: str) -> list[Any]:
    items = value.get(key) if isinstance(value, dict) else None
    return items if isinstance(items, list) else []


def _yaml(folder: str, name: str) -> Any:
    if text := _text(folder, name):
        import yaml

        with suppress(yaml.YAMLError, ValueError, RecursionError):
            return yaml.safe_load(text)
    return None


def _in_hooks(folder: str) -> Iterator[_Use]:
    config = _yaml(folder, ".pre-commit-config.yaml")
    for hook in filter(_table, (hook for repo in _items(config, "repos") for hook in _items(repo, "hooks"))):
        # A local hook's command is read for the tool's name and options. It is never run.
        words = [*str(hook.get("entry", "")).split(), *map(str, _items(hook, "args"))]
        named = (f"{word}-{after}" if word == "ruff" else word for word, after in pairwise([*words, ""]))
        names = [*(named if "entry" in hook else ()), str(hook.get("id"))]
        if job := next((_HOOKS[name] for name in names if name in _HOOKS), None):
            only, excluded = ((config.get(key), hook.get(key)) for key in ("files", "exclude"))
            yield _Use(Tool(*job, folder, tuple(_style_options(job, words))), only, excluded)


def _in_workflows(folder: str) -> Iterator[_Use]:
    """Which files a job checks is not read, so its tool is for those that it accepts already."""
    for name in sorted(glob.glob(os.path.join(".github", "workflows", "*.y*ml"), root_dir=folder)):
        jobs = _table(_yaml(folder, name), "jobs") or {}
        for step in filter(_table, (step for job in jobs.values() for step in _items(job, "steps"))):
            commands = str(step.get("run", "")).splitlines()
            if str(step.get("uses")).startswith("psf/black@"):
                commands.append(f"black {(_table(step, 'with') or {}).get('options', '')}")
            for command in filter(None, map(_COMMAND.match, commands)):
                job = _HOOKS["-".join(command[1].split())]
                yield _Use(Tool(*job, folder, tuple(_style_options(job, command[2].split())), is_certain=False))


def folders_above(path: str) -> Iterator[str]:
    """From the file's folder upwards. What lies in the home folder or the file system's root is no project's."""
    folder = os.path.dirname(path)
    while folder not in (os.path.dirname(folder), os.path.expanduser("~")):
        yield folder
        folder = os.path.dirname(folder)


class Tools:
    def __init__(self) -> None:
        self._named_in = cache(lambda folder: ([*_in_hooks(folder)], [*_in_workflows(folder), *_in_settings(folder)]))

    def for_file(self, path: str, choice: str) -> list[Tool]:
        """The best attested first. `choice` is the `formatter` setting."""
        hooks: list[_Use] = []
        nearest: dict[tuple[str, bool], _Use] = {}
        for folder in folders_above(path):
            own_hooks, own_settings = self._named_in(folder)
            hooks = hooks or own_hooks
            nearest = {use.tool.job: use for use in own_settings} | nearest
            if os.path.exists(os.path.join(folder, ".git")):
                break
        hooked = {use.tool.job for use in hooks}
        plain = [use for job, use in nearest.items() if job not in hooked]
        plain.sort(key=lambda use: (not use.tool.is_certain, -len(use.tool.folder), use.tool.program != "isort"))
        uses = [use for use in hooks + plain if use.covers(path) and nearest.get(use.tool.job, use).covers(path)]
        tools = [use.tool for use in uses if use.tool.program != "isort" or not path.endswith(".ipynb")]
        if choice == "auto":
            return tools
        if (choice, False) not in hooked | nearest.keys():
            tools.append(Tool(choice, False, next(filter(os.path.isdir, map(str, Path(path).parents)))))
        return [replace(tool, is_certain=True) for tool in tools if tool.sorts_imports or tool.program == choice]
