import pytest
from support import REPOSITORY

from accel_lint.engine.registry import registry
from accel_lint.frontends.reports.rule_docs import reference

RULES = registry().rules
EXAMPLES = [
    pytest.param(rule, example, id=f"{rule.name}-{index}")
    for rule in RULES
    for index, example in enumerate(rule.examples)
]


@pytest.mark.parametrize(("rule", "example"), EXAMPLES)
def test_example_is_reported_and_its_replacement_is_not(project, rule, example):
    project.write({**example.beside, example.filename: example.reported})
    assert rule.code in [
        finding.code for finding in project.lint(example.filename, extend_select=[rule.code], port=rule.port == "only")
    ]
    if example.fixed:
        project.fix(extend_select=[rule.code], port=rule.port == "only")
        assert project.read(example.filename) == example.instead
    project.write({example.filename: example.instead})
    assert rule.code not in [
        finding.code for finding in project.lint(example.filename, extend_select=[rule.code], port=rule.port == "only")
    ]


@pytest.mark.parametrize(("rule", "example"), [each for each in EXAMPLES if each.values[1].filename.endswith(".py")])
def test_syntax_newer_than_this_python_changes_nothing(project, rule, example):
    """Before Python 3.12, LibCST parses such a file whole."""
    settings = {"extend_select": [rule.code], "port": True}
    text = f"{example.reported}\n\ndef _later(flag):\n    if flag:\n        print(flag)\n"
    expected = project.write({**example.beside, example.filename: text}).found(**settings)
    assert project.write({example.filename: f"{text}\ntype _Rows[T] = list[T]\n"}).found(**settings) == expected


def test_every_rule_has_an_example():
    assert [rule.name for rule in RULES if not rule.examples] == []


def test_rule_reference_is_current():
    assert (REPOSITORY / "docs" / "rules.md").read_text(encoding="utf-8") == reference()
