"""Load rules and codemods from the `accel_lint.plugins` entry points, and choose among them."""

import pkgutil
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType

from accel_lint.core.errors import AccelLintError, unknown
from accel_lint.core.rule import Codemod, Rule
from accel_lint.project.settings import Settings


@cache
def plugins() -> list[EntryPoint]:
    return sorted(entry_points(group="accel_lint.plugins"), key=lambda plugin: plugin.value)


def _modules(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not child.name.startswith("_"):
            yield from _modules(import_module(f"{module.__name__}.{child.name}"))


def _is_on_by_default(rule: Rule, settings: Settings) -> bool:
    if rule.backend_limit:
        return (settings.port or settings.names_targets) and not rule.targets.isdisjoint(settings.target)
    return not rule.opt_in or bool(settings.port and rule.port)


class Registry:
    def __init__(self, members: Iterable[object]) -> None:
        self.by_name: dict[str, Rule] = {}
        """Each rule under its code and under its name."""
        self.codemods: dict[str, Codemod] = {}
        self._selections: dict[tuple[str, tuple[str, ...]], list[Rule]] = {}
        for member in members:
            if isinstance(member, Rule):
                for key in (member.code, member.name):
                    if self.by_name.setdefault(key, member) is not member:
                        raise AccelLintError(f"two rules are called {key}")
            elif isinstance(member, Codemod):
                self.codemods.update(dict.fromkeys(member.rule_names, member))
        for name in self.codemods:
            if name not in self.by_name:
                raise AccelLintError(f"a codemod is registered for an {unknown('rule', name, self.by_name)}")
        self.codemods = {self.by_name[name].name: codemod for name, codemod in self.codemods.items()}
        self.rules = sorted(set(self.by_name.values()), key=lambda rule: rule.code)

    def matching(self, selector: str) -> list[Rule]:
        """The rules meant by a code, a code prefix, a name or ALL."""
        if selector == "ALL":
            return self.rules
        found = [rule for rule in self.rules if rule.name == selector or rule.code.startswith(selector)]
        if not found:
            raise unknown("rule", selector, self.by_name)
        return found

    def selected(self, settings: Settings, path: str) -> list[Rule]:
        """The rules that are on for a file."""
        key = settings.fingerprint, settings.ignored_in(path)
        if key not in self._selections:
            for selectors in settings.per_file_ignores.values():
                for selector in selectors:
                    self.matching(selector)
            usable = [rule for rule in self.rules if settings.port or rule.port != "only"]
            by_default = {rule for rule in usable if _is_on_by_default(rule, settings)}
            on = set() if settings.replaces_default_rules else by_default
            for chosen, ignored in settings.selections:
                # As in ruff, the more specific selector wins, and `ignore` wins a tie.
                steps = [(selector, True) for selector in chosen] + [(selector, False) for selector in ignored]
                for selector, turns_on in sorted(steps, key=lambda step: self._specificity(step[0])):
                    (on.update if turns_on else on.difference_update)(self.matching(selector))
            on.difference_update(*map(self.matching, settings.ignored_in(path)))
            self._selections[key] = [rule for rule in usable if rule in on]
        return self._selections[key]

    def _specificity(self, selector: str) -> int:
        if selector == "ALL":
            return 0
        return len(self.by_name[selector].code if selector in self.by_name else selector)


@cache
def registry() -> Registry:
    members: list[object] = []
    for plugin in plugins():
        try:
            for module in _modules(import_module(plugin.module)):
                members += vars(module).values()
        except Exception as error:
            raise AccelLintError(f"cannot load the plugin {plugin.value}: {type(error).__name__}: {error}") from error
    if not members:
        raise AccelLintError("no rules were found: install accel-lint with pip, which registers them")
    return Registry(members)
