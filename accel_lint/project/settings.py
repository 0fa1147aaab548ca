"""The settings in force for a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from accel_lint.core import globs
from accel_lint.core.targets import TARGETS, Release


@dataclass(frozen=True)
class Layer:
    """A device API that fixes can write: a table under `apis` in the settings, or a built-in one."""

    imports: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    spellings: Mapping[str, str] = field(default_factory=dict)
    calls: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    folder: str
    """What relative paths and patterns start from: the settings file's folder, else the working directory."""
    selections: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = ()
    """Pairs of (selected, ignored): the file's, then the command line's."""
    replaces_default_rules: bool = False
    per_file_ignores: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    target: tuple[str, ...] = TARGETS
    names_targets: bool = False
    """Whether `target` was set, which asks about those backends' own limits."""
    port: bool = False
    min_torch: Release | None = None
    api: str = "auto"
    apis: Mapping[str, Layer] = field(default_factory=dict)
    shim_path: str | None = None
    backend_paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    guards: Mapping[str, str] = field(default_factory=dict)
    vendor_packages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    include_dirs: tuple[str, ...] = ()
    formatter: str = "auto"
    is_one_file: bool = False
    """Whether the text came with no file, so that a fix can change no other."""

    @cached_property
    def fingerprint(self) -> str:
        return repr(self)

    @property
    def asks_for_cpu(self) -> bool:
        """Whether the CPU was singled out. As one of all six it is no reason to drop a demand for an accelerator."""
        return "cpu" in self.target and self.target != TARGETS

    @property
    def may_raise_torch(self) -> bool:
        """Whether the declared torch goes up to what fixes need."""
        return self.port and not self.min_torch and not self.is_one_file

    def matches(self, patterns: tuple[str, ...], path: str, is_folder: bool = False) -> bool:
        return globs.matches(patterns, path, self.folder, is_folder)

    def ignored_in(self, path: str) -> tuple[str, ...]:
        lists = (rules for pattern, rules in self.per_file_ignores.items() if self.matches((pattern,), path))
        return tuple(selector for selectors in lists for selector in selectors)
