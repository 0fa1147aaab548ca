"""Documentation made from the rules: `--explain`, `--list-rules` and docs/rules.md."""

import os
from collections.abc import Iterator

from accel_lint.core.rule import Example, Rule
from accel_lint.core.targets import TARGETS
from accel_lint.engine.registry import registry

_LANGUAGES = {".py": "python", ".toml": "toml", ".sh": "sh", ".yml": "yaml", ".cpp": "cpp", ".cu": "cuda"}


def _has_fix(rule: Rule) -> bool:
    return rule.name in registry().codemods


def _when_on(rule: Rule) -> str:
    if rule.backend_limit and not rule.port:
        return "On with `--port`, or where `--target` names one of its targets."
    if rule.port:
        return "With `--port` only." if rule.port == "only" else "Off by default, but on with `--port`."
    return "Off by default." * rule.opt_in


def _label(rule: Rule) -> str:
    return "(port) " if rule.port == "only" else "(target) " if rule.backend_limit else "(opt-in) " * rule.opt_in


def _block(filename: str, code: str) -> str:
    return f"```{_LANGUAGES.get(os.path.splitext(filename)[1], 'text')}\n{code.strip()}\n```"


def facts(rule: Rule) -> str:
    sentences = [
        f"Targets: {', '.join(target for target in TARGETS if target in rule.targets)}." if rule.targets else "",
        _when_on(rule),
        "Has a fix." if _has_fix(rule) else "No automatic fix.",
    ]
    return " ".join(filter(None, sentences))


def listings(example: Example) -> Iterator[tuple[str, str, str]]:
    """The caption, file name and code of each."""
    yield from ((f"Given `{name}`:", name, code) for name, code in example.beside.items() if code.strip())
    yield f"Reported in `{example.filename}`:", example.filename, example.reported
    yield "Fixed:" if example.fixed else "Use instead:", example.filename, example.instead


def explain(rule: Rule, heading: str = "#") -> str:
    parts = [f"{heading} {rule.code} {rule.name}", facts(rule), rule.documentation]
    for example in rule.examples:
        for caption, filename, code in listings(example):
            parts += [caption, _block(filename, code)]
    return "\n\n".join(parts) + "\n"


def listing() -> str:
    rules = registry().rules
    width = max(len(rule.name) for rule in rules)
    return "".join(
        f"{rule.code}  {rule.name:{width}}  {'fix' if _has_fix(rule) else '   '}  {_label(rule)}{rule.summary}\n"
        for rule in rules
    )


def reference() -> str:
    rules = [rule for rule in registry().rules if rule.check.__module__.startswith("accel_lint.")]
    rows = "".join(
        f"| [{rule.code}](#{rule.code.lower()}-{rule.name}) | {rule.name} | {_label(rule)}{rule.summary} "
        f"| {'yes' * _has_fix(rule)} |\n"
        for rule in rules
    )
    head = (
        "# Rules\n\nMade from the rules' own documentation by "
        "`python -m accel_lint.frontends.reports.rule_docs > docs/rules.md`."
        "\nEvery example runs as a test.\n\n| Code | Name | Reports | Fix |\n|---|---|---|---|\n"
    )
    return "\n".join([head + rows, *(explain(rule, "##") for rule in rules)])


if __name__ == "__main__":
    print(reference(), end="")
