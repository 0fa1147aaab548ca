import json
import os
import subprocess
import sys

import pytest
from commands import HAZARD, cli, commit, git, refusal, reported

import accel_lint

pytestmark = pytest.mark.usefixtures("toy_rules")
MIXED = "old_a\nrisky_b\nmanual_c\nmodern_d\n"


def test_clean_run_and_version(project):
    assert cli() == (0, "All checks passed!\n", "warning: no files to check\n")
    project.write({"a.py": "x = 1\n", "README.md": "old_a"})
    assert cli() == cli("README.md") == (0, "All checks passed!\n", "")
    assert project.run("--version").stdout == f"accel-lint {accel_lint.__version__}\n"


def test_full_format_marks_the_code_under_tabs_and_wide_characters(project):
    project.write("if x:\n\t'日本', old_a  # \x1b[2J\n")
    assert cli("--target=xpu,cpu", "--quiet").out == (
        "example.py:2:8: TOY001 [*] `old_a` is a toy (affects xpu, cpu)\n"
        "  |\n"
        "2 |     '日本', old_a  # \ufffd[2J\n"
        "  |             ^^^^^ toy-old\n"
        "  |\n"
        "  = help: Rename it\n\n"
    )


def test_summary_says_what_each_finding_needs(project):
    project.write(MIXED)
    assert cli("--output-format=concise").out.splitlines()[4:] == [
        "Found 4 findings.",
        "Took torch 2.13 as the oldest: none is declared. See --min-torch.",
        "[*] 1 fixable with --fix.",
        "1 more fixable with --fix --unsafe-fixes.",
        "1 fixable with a newer --min-torch (all of them with 2.99).",
    ]
    assert "Fixed 1 finding in 1 file; 3 left.\nThe fixed code needs torch 2.6 or newer.\n" in cli("--fix").out


def test_summary_says_which_torch_was_taken_and_names_new_files(project):
    script = '# /// script\n# dependencies = ["torch>=2.8"]\n# ///\nold_a\n'
    project.write({"x/requirements.txt": "torch>=2.7\n", "x/a.py": "shimmed_a\n", "b.py": script, "c.py": "old_a\n"})
    assert cli("--diff").err.splitlines()[1:] == [
        "Would add shim.py, which the fixes use.",
        "The fixed code needs torch 2.6 or newer.",
        "Took torch 2.7 as the oldest, from x/requirements.txt.",
        "Took torch 2.8 as the oldest, from b.py.",
        "Took torch 2.13 as the oldest for the other files: none is declared. See --min-torch.",
    ]
    assert "Took torch 2.9 as the oldest, from min-torch.\n" in cli("--diff", "--min-torch=2.9").err
    assert "Added shim.py" in cli("--fix").out


def test_a_port_says_which_torch_was_declared_before_it(project):
    project.write({"requirements.txt": "torch>=2.4\n", "a.py": "old_a\n"})
    said = "Took torch 2.4 as the oldest, from requirements.txt.\nRaised the declared torch to 2.6 in requirements.txt."
    assert said in cli("--port", "--fix").out


@pytest.mark.parametrize(
    ("flags", "result"),
    [
        (["--unsafe-fixes"], MIXED),
        (["--fix"], "new_a\nrisky_b\nmanual_c\nmodern_d\n"),
        (["--fix", "--unsafe-fixes"], "new_a\nnew_b\nmanual_c\nmodern_d\n"),
        (["--fix", "--min-torch=2.99"], "new_a\nrisky_b\nmanual_c\nnew_d\n"),
        (["--fix", "--min-torch=2.5"], MIXED),
        (["--fix", "--diff"], MIXED),
    ],
)
def test_which_fixes_are_made(project, flags, result):
    project.write(MIXED)
    assert cli(*flags).status == 1
    assert project.read() == result


def test_diff_is_a_patch_that_git_applies(repository):
    files = {
        "a b.py": b"old_a\r\nx",
        'ü/q"t.py': "shimmed_a",
        "m/c.py": "moved_a\n",
        "l.py": b"# coding: l1\nold_a#\xe9",
    }
    repository.write(files)
    commit()
    status, patch, err = cli("--diff")
    assert (status, err.splitlines()[0]) == (1, "Would fix 4 findings in 5 files; 0 left.")
    git("apply", "--index", "--whitespace=nowarn", input=patch.encode(errors="surrogateescape"))
    patched = git("write-tree")
    git("reset", "-q", "--hard")
    cli("--fix")
    git("add", "-A")
    assert git("write-tree") == patched
    assert cli("--diff")[:2] == (0, "")


def test_json_shape(project):
    project.write("'é', old_a\n")
    assert json.loads(cli("--output-format=json", "--target=mps").out) == [
        {
            "code": "TOY001",
            "name": "toy-old",
            "message": "`old_a` is a toy (affects mps)",
            "filename": str(project.root / "example.py"),
            "cell": None,
            "location": {"row": 1, "column": 6},
            "end_location": {"row": 1, "column": 11},
            "targets": ["mps"],
            "fix": {
                "applicability": "safe",
                "message": "Rename it",
                "edits": [
                    {"content": "new_a", "location": {"row": 1, "column": 6}, "end_location": {"row": 1, "column": 11}}
                ],
                "min_torch": "2.6",
                "renames": [],
                "creates": [],
            },
            "no_fix_reason": None,
            "related": [],
        }
    ]
    assert cli("--output-format=json", "--fix")[:2] == (0, "[]\n")


def test_statistics(project):
    project.write("manual_a, manual_b, old_c\n")
    assert cli("--statistics", "-q").out == "2  TOY003  [ ] toy-manual\n1  TOY001  [*] toy-old\n"
    first, _ = json.loads(cli("--statistics", "--output-format=json").out)
    assert first == {"code": "TOY003", "name": "toy-manual", "count": 2, "fixable_count": 0}


def test_standard_input(project):
    project.write({"accel-lint.toml": 'exclude = ["vendor"]', "a.py": "on_disk = 1\n"})
    assert reported("-", stdin="old_a") == [("stdin.py", 1, "TOY001")]
    assert reported("--stdin-filename=a.py", "-", stdin="old_a") == [("a.py", 1, "TOY001")]
    status, out, err = cli("--fix", "--stdin-filename=a.py", stdin=b"\xef\xbb\xbfold_a\r\nshimmed_b")
    assert (status, out) == (1, "\ufeffnew_a\r\nshimmed_b")
    assert "a.py:2:1: TOY005" in err
    assert project.read("a.py") == "on_disk = 1\n"


@pytest.mark.parametrize(
    ("name", "text"), [("vendor/a.py", "old_a"), ("a.py", "old_a ("), ("a.md", "old_a"), ("a.py", "")]
)
def test_fix_hands_back_input_that_it_cannot_change(project, name, text):
    project.write({"accel-lint.toml": 'exclude = ["vendor"]'})
    assert cli("--fix", "--stdin-filename", name, stdin=text).out == text


def test_exit_zero_covers_findings_but_not_failures(project):
    project.write("old_a\n")
    assert cli("--exit-zero").status == 0
    assert cli("--exit-zero", "missing.py").status == 2


def test_colour_only_on_a_terminal_or_on_request(project, monkeypatch):
    project.write("old_a\n")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    assert "\x1b" not in cli().out
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-m", "accel_lint"], stdout=terminal, stderr=terminal)
    assert b"\x1b[31m" in os.read(screen, 4096)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[31m" in cli().out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in cli().out


def test_a_terminal_that_cannot_show_the_code(project):
    project.write("'日本', old_a\n")
    assert "'??', old_a" in project.run(env={**os.environ, "PYTHONIOENCODING": "latin-1"}).stdout


def test_rule_documentation(project):
    assert cli("--explain", "acc002").out == cli("--explain", "unused-suppression").out
    assert cli("--explain", "ACC002").out.startswith("# ACC002 unused-suppression\n")
    assert cli("--list-rules").out.startswith("ACC001  unreadable-file")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "missing.py: no such file or directory"),
        ([""], "no such file or directory"),
        (["--explain", "unused-supression"], "did you mean 'unused-suppression'?"),
        (["--select", "unreadable"], "did you mean 'unreadable-file'?"),
        (["--target", "rocn"], "did you mean 'rocm'?"),
        (["--min-torch", "two"], "expected a release such as 2.6"),
        (["--api", "deepsped"], "did you mean 'deepspeed'?"),
        (["--jobs", "0"], "expected 1 or more"),
        (["--config", "missing.toml"], "cannot read missing.toml"),
        (["--config", "x", "--isolated"], "cannot be used together"),
        (["--write-baseline", "x", "--changed-since", "main"], "cannot be used together"),
        (["--write-baseline", "."], "directory"),
        (["--statistics", "--output-format=sarif"], "text or json"),
        (["-", "example.py"], "cannot be combined"),
        (["--fixx"], "No such option"),
    ],
)
def test_mistakes_exit_2_with_the_cause(project, arguments, cause):
    project.write(HAZARD)
    assert cause in refusal(*arguments)


def test_a_misspelt_rule_is_an_error_even_with_nothing_to_check(project):
    assert "unknown rule 'ACC9'" in refusal("--select=ACC9")


def test_workers_and_the_cache_change_nothing(project):
    project.write({f"p/{n:02}.py": HAZARD + MIXED for n in range(30)})
    alone = cli("--no-cache", "--jobs=1")
    assert not (project.root / ".accel_lint_cache").exists()
    assert project.run("--jobs=2").stdout == project.run().stdout == alone.out


@pytest.mark.parametrize("flags", [[], ["--baseline=known.json", "--output-format=gitlab"]])
def test_a_cached_run_loads_no_heavy_library(project, flags):
    project.write({"a.py": HAZARD, "b.ipynb": "{}"})
    project.run("--write-baseline=known.json")
    imports = project.run(*flags, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "accel_lint.engine.cache" in loaded
    assert not loaded & {"libcst", "rich", "pygls", "accel_lint.engine.git", "multiprocessing"}
