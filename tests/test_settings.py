import re

import pytest
from commands import cli, refusal, reported
from support import REPOSITORY

from accel_lint.project.config import KEYS

pytestmark = pytest.mark.usefixtures("toy_rules")
CODE = "old_a\nrisky_b\nmanual_c\n"


def codes(*arguments):
    return "".join(code[-1] for _, _, code in reported(*arguments))


def files(*arguments):
    return sorted({name for name, _, _ in reported(*arguments)})


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ('select = ["TOY001", "toy-manual"]', [], "13"),
        ('select = "TOY001, TOY002"', [], "12"),
        ("select = []", [], ""),
        ('ignore = ["TOY"]', [], ""),
        ('select = ["ALL"]\nignore = ["TOY002"]', [], "13"),
        ('select = ["TOY002"]\nignore = ["TOY"]', [], "2"),
        ('select = ["TOY002"]\nignore = ["toy-risky"]', [], ""),
        ('select = ["TOY001"]\nextend-select = ["TOY003"]', [], "13"),
        ('select = ["TOY001"]', ["--extend-select=TOY002"], "12"),
        ('ignore = ["TOY001"]', ["--select=TOY001"], "1"),
        ('ignore = ["TOY001"]', ["--ignore=TOY002"], "3"),
        ('ignore = ["TOY001"]', ["--isolated"], "123"),
        ("", ["--select=TOY001,TOY002", "--select=TOY003"], "123"),
        ('per-file-ignores = {"*.py" = ["TOY001"], "other.py" = ["ALL"]}', ["--select=TOY"], "23"),
    ],
)
def test_rule_selection(project, settings, flags, expected):
    project.write({"a.py": CODE, "pyproject.toml": f"[tool.accel-lint]\n{settings}"})
    assert codes(*flags) == expected


def test_the_nearest_settings_decide_and_do_not_inherit(project, monkeypatch):
    project.write(
        {
            "pyproject.toml": '[tool.accel-lint]\nselect = ["TOY001"]',
            "own/accel-lint.toml": 'ignore = ["TOY001"]',
            "own/pyproject.toml": '[tool.accel-lint]\nselect = ["TOY003"]',
            "silent/pyproject.toml": '[project]\ndependencies = ["accel-lint"]',
            "broken/pyproject.toml": "{{ a template }}",
            **dict.fromkeys(["own/deep/a.py", "silent/a.py", "broken/a.py"], CODE),
        }
    )
    assert [codes(folder) for folder in ("own", "silent", "broken")] == ["23", "1", "1"]
    monkeypatch.chdir("silent")
    assert codes() == "1"


@pytest.mark.parametrize(
    "pattern", ["vendor", "vendor/", "/lib/vendor", "./lib/vendor", "lib/*/b.py", "**/b.py", "b.*"]
)
def test_exclusions_hold_however_a_file_is_reached(project, monkeypatch, pattern):
    project.write({"lib/a.py": CODE, "lib/vendor/b.py": CODE})
    assert files("--exclude", pattern) == files("--exclude", f"x,{project.root}/lib/vendor") == ["lib/a.py"]
    project.write({"accel-lint.toml": f'exclude = ["{pattern}"]'})
    assert files() == files("lib/a.py", "lib/vendor/b.py", "lib/vendor") == ["lib/a.py"]
    assert files("--exclude=a.py") == []
    monkeypatch.chdir("lib/vendor")
    assert files("b.py") == []


def test_an_excluded_folder_with_settings_of_its_own_stays_excluded(project):
    project.write({"accel-lint.toml": 'exclude = ["vendor"]', "vendor/accel-lint.toml": "", "vendor/a.py": CODE})
    assert files() == files("vendor/a.py") == []


def test_the_settings_of_a_folder_that_is_not_checked_are_not_read(project):
    project.write({"accel-lint.toml": 'exclude = ["vendor"]', "vendor/accel-lint.toml": "bad", "vendor/a.py": CODE})
    assert files() == files("vendor/a.py") == []


def test_config_file_replaces_the_others(project):
    settings = 'exclude = ["/lib/b.py"]\nselect = ["TOY002"]'
    project.write({"accel-lint.toml": "select = []", "lib/a.py": CODE, "lib/b.py": CODE, "ci/strict.toml": settings})
    assert reported("--config=ci/strict.toml") == [("lib/a.py", 2, "TOY002")]
    project.write({"lib/pyproject.toml": "[tool.accel-lint]\n" + settings.replace("/lib", "")})
    assert reported("--config=lib/pyproject.toml") == [("lib/a.py", 2, "TOY002")]


def test_run_settings_and_flags_over_them(project):
    settings = 'fix = true\nunsafe-fixes = true\nexit-zero = true\nquiet = true\noutput-format = "concise"'
    project.write({"a.py": CODE, "accel-lint.toml": settings + '\ntarget = ["mps"]'})
    assert cli("--no-fix", "--target=cpu").out.count("(affects cpu)") == 3
    cli("--no-unsafe-fixes")
    assert project.read("a.py") == "new_a\nrisky_b\nmanual_c\n"
    assert cli() == (0, "a.py:3:1: TOY003 `manual_c` is a toy (affects mps)\n", "")


def test_a_file_saved_on_windows(project):
    project.write({"a.py": CODE, "accel-lint.toml": b'\xef\xbb\xbfselect = [\r\n"TOY002",\r\n]\r\n'})
    assert codes() == "2"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[tool.accel-lint]\nmin_torch = '2.6'", "unknown setting 'min_torch'; did you mean 'min-torch'?"),
        ("[tool.accel-lint]\nmin-torch = 2.10", 'min-torch: expected a quoted release such as "2.6"'),
        ("[tool.accel-lint]\nfix = 'yes'", "fix: expected true or false"),
        ("[tool.accel-lint]\njobs = true", "jobs: expected a number"),
        ("[tool.accel-lint]\nselect = [1]", "select: expected a string"),
        ("[tool.accel-lint]\ntarget = []", "target: expected at least one"),
        ("[tool.accel-lint]\nbaseline = ''", "baseline: expected a name"),
        ("[tool.accel-lint]\nper-file-ignores = ['a']", "per-file-ignores: expected a table"),
        ("[tool.accel-lint]\nexclude = ['!']", "exclude: bad path pattern"),
        ("[tool.accel-lint]\nignore = ['toy-olf']", "did you mean 'toy-old'?"),
        ("[tool.accel-lint.per-file-ignores]\nother = ['TOY5']", "unknown rule 'TOY5'"),
        ("[tool.accel-lint]\napi = 'mine'", "unknown API 'mine'"),
        ("[tool.accel_lint]", "did you mean 'tool.accel-lint'?"),
        ("[accel-lint]\nfix = true", "did you mean 'tool.accel-lint'?"),
        ("[tool.accel-lint]\nselect = [", "pyproject.toml"),
        ("[tool.accel-lint] # é".encode("latin-1"), "not UTF-8"),
        ("[tool.accel-lint]".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_settings_name_the_cause(project, content, cause):
    project.write({"a.py": CODE, "pyproject.toml": content})
    assert cause in refusal()


def test_every_key_and_flag_is_documented():
    settings, usage = ((REPOSITORY / "docs" / name).read_text(encoding="utf-8") for name in ("settings.md", "usage.md"))
    assert [key for key in KEYS if f"| `{key}` |" not in settings] == []
    assert [flag for flag in re.findall(r"--[a-z-]+", cli("--help").out) if flag not in usage] == []
