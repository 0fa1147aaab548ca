import pytest

import accel_lint
from accel_lint import AccelLintError, Position

pytestmark = pytest.mark.usefixtures("toy_rules")


def test_lint_source(project):
    (finding,) = accel_lint.lint_source("x = old_a\n", "p/a.py", target=["mps"], min_torch=None)
    assert (finding.code, finding.name, finding.targets) == ("TOY001", "toy-old", ("mps",))
    assert (finding.path, finding.location) == (str(project.root / "p/a.py"), Position(1, 5))
    assert finding.fix.safe


def test_fix_source_leaves_the_disk_alone(project):
    result = accel_lint.fix_source("old_a\r\nrisky_b\r\nshimmed_c")
    assert result.source == "new_a\r\nrisky_b\r\nshimmed_c"
    assert [each.code for each in result.applied] == ["TOY001"]
    assert [each.code for each in result.remaining] == ["TOY002", "TOY005"]
    assert accel_lint.fix_source("risky_b", unsafe_fixes=True).source == "new_b"
    assert project.snapshot() == {}


@pytest.mark.parametrize("head", ["# coding: latin-1\n", "\ufeff\n"])
def test_text_is_text_whatever_it_declares(project, head):
    assert accel_lint.lint_source(head + "'é', old_a")[0].location == Position(2, 6)
    assert accel_lint.fix_source(head + "'é', old_a").source == head + "'é', new_a"


@pytest.mark.parametrize("source", ["old_a (", "old_a, '\ud800'", "old_a\0", "# coding: latin-1\nold_a, '😀'"])
def test_unreadable_source_comes_back_unchanged(project, source):
    result = accel_lint.fix_source(source)
    assert (result.source, [each.code for each in result.remaining]) == (source, ["ACC001"])


def test_paths_and_settings_files(project):
    project.write({"a.py": "old_a\nmanual_b\n", "accel-lint.toml": 'ignore = ["TOY003"]', "other.toml": "select = []"})
    assert [each.code for each in accel_lint.lint_paths("a.py")] == ["TOY001"]
    assert accel_lint.lint_paths([project.root], config=project.root / "other.toml") == []
    assert accel_lint.lint_paths([]) == []
    assert [each.code for each in accel_lint.fix_paths(project.root, isolated=True)] == ["TOY003"]
    assert project.read("a.py") == "new_a\nmanual_b\n"


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        ("", {"selct": []}, "did you mean 'select'?"),
        ("", {"min_torch": 2.6}, "quoted release"),
        ("", {"fix": True}, "a setting of the command"),
        ("accident_crash", {}, "TOY099"),
    ],
)
def test_failures_raise(project, source, settings, cause):
    with pytest.raises(AccelLintError) as raised:
        accel_lint.lint_source(source, **settings)
    assert cause in str(raised.value)
