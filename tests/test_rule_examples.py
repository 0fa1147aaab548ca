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


def test_every_rule_has_an_example():
    assert [rule.name for rule in RULES if not rule.examples] == []


def test_rule_reference_is_current():
    assert (REPOSITORY / "docs" / "rules.md").read_text(encoding="utf-8") == reference()
