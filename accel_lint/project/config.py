"""Find, read and check settings files, and lay the command line over them."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import tomli

from accel_lint.core import globs
from accel_lint.core.errors import AccelLintError, unknown
from accel_lint.core.targets import TARGETS, Release, release
from accel_lint.facts.tables import table
from accel_lint.project.settings import Layer, Settings

BUILT_IN_APIS = ("auto", "torch", "deepspeed", "shim")
FORMATTERS = ("auto", "ruff", "black", "none")
OUTPUT_FORMATS = ("full", "concise", "json", "sarif", "github", "gitlab", "html")
_BACKENDS = ("cuda", "nvidia", *TARGETS)
_SPELLINGS = ("device", "device-at", "device-type", "current-device", "amp-type", "available", "backend", "module")
Reader = Callable[[Any], Any]


def _typed(kind: type, description: str) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind:
            raise AccelLintError(f"expected {description}, not {value!r}")
        return value

    return read


_text = _typed(str, "a string")
_switch = _typed(bool, "true or false")
_table = _typed(dict, "a table")


def _texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, str | list | tuple):
        raise AccelLintError(f"expected a list of strings, not {value!r}")
    return tuple(map(_text, [value] if isinstance(value, str) else value))


def _words(value: Any) -> tuple[str, ...]:
    return tuple(word for text in _texts(value) for word in text.replace(",", " ").split())


def _patterns(value: Any) -> tuple[str, ...]:
    patterns = _texts(value)
    globs.compile_patterns(patterns)
    return patterns


def _one_of(what: str, known: tuple[str, ...]) -> Reader:
    def read(value: Any) -> str:
        if _text(value) not in known:
            raise unknown(what, value, known)
        return str(value)

    return read


def _targets(value: Any) -> tuple[str, ...]:
    chosen = set(map(_one_of("target", TARGETS), _words(value)))
    if not chosen:
        raise AccelLintError(f"expected at least one of {', '.join(TARGETS)}")
    return tuple(target for target in TARGETS if target in chosen)


def _release(value: Any) -> Release:
    try:
        # A TOML number will not do: 2.10 would be read as 2.1.
        return release(_typed(str, 'a quoted release such as "2.6"')(value))
    except ValueError:
        raise AccelLintError(f"expected a release such as 2.6, not {value!r}") from None


def _count(value: Any) -> int:
    if _typed(int, "a number")(value) < 1:
        raise AccelLintError(f"expected 1 or more, not {value}")
    return int(value)


def _mapping(read_key: Reader, read_value: Reader) -> Reader:
    return lambda value: {read_key(key): read_value(each) for key, each in _table(value).items()}


def _pattern(value: Any) -> str:
    return _patterns(value)[0]


def _code(mode: str, description: str, shape: str = "") -> Reader:
    def read(value: Any) -> str:
        try:
            compile(re.sub(r"\{\w+\}", "x", _text(value)), "setting", mode)
        except (SyntaxError, ValueError):
            raise AccelLintError(f"expected {description}, not {value!r}") from None
        if shape and not re.fullmatch(shape, value):
            raise AccelLintError(f"expected {description}, not {value!r}")
        return str(value)

    return read


_expression = _code("eval", "a Python expression")
_import = _code("exec", "an absolute import of one name", r"(from \w[\w.]* )?import [\w.]+( as \w+)?")


def read_layer(value: Any) -> Layer:
    readers: dict[str, Reader] = {
        "imports": lambda imports: tuple(map(_import, _texts(imports))),
        "paths": _patterns,
        "calls": _mapping(_one_of("torch.cuda name", tuple(table("cuda_api"))), _expression),
    }
    spellings = _read(_table(value), readers | dict.fromkeys(_SPELLINGS, _expression))
    return Layer(spellings.pop("imports", ()), spellings.pop("paths", ()), spellings, spellings.pop("calls", {}))


def _name(value: Any) -> str:
    name = _text(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if not name or "\0" in name:
        raise AccelLintError(f"expected a name, not {name!r}")
    return str(name)


def _shim_path(value: Any) -> str:
    if not re.search(r"(^|/)[A-Za-z_]\w*\.py$", _text(value)):
        raise AccelLintError(f"expected the path of a Python module, not {value!r}")
    return str(value)


# These decide the findings of each file, and come from the settings nearest to it.
_FILE_KEYS: dict[str, Reader] = {
    "select": _words,
    "extend-select": _words,
    "ignore": _words,
    "per-file-ignores": _mapping(_pattern, _words),
    "exclude": _patterns,
    "target": _targets,
    "port": _switch,
    "min-torch": _release,
    "api": _text,
    "apis": _mapping(_text, read_layer),
    "shim-path": _shim_path,
    "backend-paths": _mapping(_one_of("backend", _BACKENDS), _patterns),
    "guards": _mapping(_text, _text),
    "vendor-packages": _mapping(_text, lambda value: tuple(map(_one_of("backend", _BACKENDS), _words(value)))),
    "include-dirs": _texts,
    "formatter": _one_of("formatter", FORMATTERS),
}
# These steer the run as a whole, and come from the settings nearest to the working directory.
_RUN_KEYS: dict[str, Reader] = {
    "fix": _switch,
    "unsafe-fixes": _switch,
    "output-format": _one_of("output format", OUTPUT_FORMATS),
    "statistics": _switch,
    "no-cache": _switch,
    "jobs": _count,
    "exit-zero": _switch,
    "quiet": _switch,
    "output-file": _name,
    "changed-since": _name,
    "batch-size": _count,
}
KEYS = _FILE_KEYS | _RUN_KEYS | {"baseline": _name}  # each file has the baseline that its own settings name
_PATH_KEYS = ("baseline", "output-file")


def _read(values: Mapping[str, Any], readers: Mapping[str, Reader]) -> dict[str, Any]:
    checked = {}
    for key, value in values.items():
        if key not in readers:
            raise unknown("setting", key, readers)
        try:
            checked[key] = readers[key](value)
        except AccelLintError as error:
            raise AccelLintError(f"{key}: {error}") from None
    return checked


def _load(path: str, required: bool = False) -> dict[str, Any] | None:
    """The checked settings in a file; None for a pyproject.toml that has none."""
    is_shared = os.path.basename(path) == "pyproject.toml"
    try:
        with open(path, "rb") as file:
            data = file.read()
        if is_shared and not required and not re.search(rb"accel[-_]lint", data.replace(b"\0", b"")):
            return None
        values = tomli.loads(data.decode("utf-8-sig"))
        tools = _table(values.get("tool", {}))
        if "accel_lint" in tools or "accel-lint" in values:
            raise unknown("table", "accel-lint" if "accel-lint" in values else "tool.accel_lint", ["tool.accel-lint"])
        if is_shared or "accel-lint" in tools:
            values = tools.get("accel-lint", {} if required else None)
        return None if values is None else _read(_table(values), KEYS)
    except OSError as error:
        raise AccelLintError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise AccelLintError(f"{path}: the file is not UTF-8, which TOML requires") from None
    except (tomli.TOMLDecodeError, AccelLintError) as error:
        raise AccelLintError(f"{path}: {error}") from None


class Configuration:
    """Gives each folder its settings. `overrides` has the settings' keys, and wins over the files."""

    def __init__(self, overrides: Mapping[str, Any], config: str | None = None, isolated: bool = False) -> None:
        self._cwd = os.getcwd()
        self.is_one_file = False
        """To be set before any settings are asked for."""
        self._overrides = _read(overrides, KEYS | {"no-baseline": _switch})
        self._excluded: tuple[str, ...] = self._overrides.pop("exclude", ())
        # "/x" is either an anchored pattern or an absolute path.
        self._excluded += tuple("/" + globs.relative(each, self._cwd) for each in self._excluded if os.path.isabs(each))
        self._searches = not (config or isolated)
        values = (_load(config, required=True) if config else None) or {}
        # As in ruff, paths in a --config file start from the working directory. A pyproject.toml has its own project.
        is_project = config and os.path.basename(config) == "pyproject.toml"
        folder = os.path.dirname(os.path.abspath(config)) if config and is_project else self._cwd
        self._default = values, folder
        self._found: dict[str, tuple[dict[str, Any], str]] = {}
        self._excluded_folders: dict[str, bool] = {}
        self._settings: dict[tuple[int, str], Settings] = {}

    def run_option(self, key: str, default: Any = None, folder: str | None = None) -> Any:
        """From the command line, else the settings nearest to `folder` or the working directory. Paths are absolute."""
        values, base = (self._overrides, self._cwd) if key in self._overrides else self._nearest(folder or self._cwd)
        if key in _PATH_KEYS and key in values:
            return os.path.normpath(os.path.join(base, values[key]))
        return values.get(key, default)

    def baseline_for(self, path: str) -> str | None:
        folder = os.path.dirname(path)
        baseline: str | None = self.run_option("baseline", None, folder)
        return None if self._overrides.get("no-baseline") else baseline

    @property
    def narrows_rules(self) -> bool:
        """Whether this run may miss findings that a plain run has."""
        return self.narrows_findings or not self._overrides.keys().isdisjoint({"select", "ignore"})

    @property
    def narrows_findings(self) -> bool:
        """Whether it may miss some of a rule that it runs."""
        return not self._overrides.keys().isdisjoint({"target", "per-file-ignores"})

    def for_folder(self, folder: str) -> Settings:
        values, base = self._nearest(folder)
        if (id(values), base) not in self._settings:
            self._settings[id(values), base] = self._combine(values, base)
        return self._settings[id(values), base]

    def excludes_for_this_run(self, path: str, is_folder: bool = False) -> bool:
        return globs.matches(self._excluded, path, self._cwd, is_folder)

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        folder = os.path.dirname(path)
        if self.excludes_for_this_run(path, is_folder) or self._is_in_excluded(folder):
            return True
        settings = self.for_folder(folder)
        return settings.matches(settings.exclude, path, is_folder)

    def _is_in_excluded(self, folder: str) -> bool:
        """A named file is excluded if a walk would not reach it, whatever settings lie further in."""
        if folder not in self._excluded_folders:
            is_below = folder != self._cwd and folder.startswith(os.path.join(self._cwd, ""))
            self._excluded_folders[folder] = is_below and self.excludes(folder, True)
        return self._excluded_folders[folder]

    def _nearest(self, folder: str) -> tuple[dict[str, Any], str]:
        if not self._searches:
            return self._default
        if folder not in self._found:
            paths = (os.path.join(folder, name) for name in ("accel-lint.toml", "pyproject.toml"))
            values = next((found for found in map(_load, filter(os.path.isfile, paths)) if found is not None), None)
            parent = os.path.dirname(folder)
            if values is not None:
                self._found[folder] = values, folder
            else:
                self._found[folder] = self._default if parent == folder else self._nearest(parent)
        return self._found[folder]

    def _combine(self, from_file: Mapping[str, Any], folder: str) -> Settings:
        layers = [self._overrides] if "select" in self._overrides else [from_file, self._overrides]
        merged = {**from_file, **self._overrides}
        plain = _FILE_KEYS.keys() - {"select", "extend-select", "ignore"}
        settings = Settings(
            folder,
            selections=tuple(
                (layer.get("select", ()) + layer.get("extend-select", ()), layer.get("ignore", ())) for layer in layers
            ),
            replaces_default_rules="select" in merged,
            names_targets="target" in merged,
            is_one_file=self.is_one_file,
            **{key.replace("-", "_"): value for key, value in merged.items() if key in plain},
        )
        if settings.api not in (*BUILT_IN_APIS, *settings.apis):
            raise unknown("API", settings.api, (*BUILT_IN_APIS, *settings.apis))
        return settings
