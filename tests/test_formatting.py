"""Fixed code goes through the project's real formatter."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest
from commands import cli, reported

from accel_lint import fix_source
from accel_lint.engine.formatting import programs

FIX = ("--fix", "--unsafe-fixes")
RUFF = {"ruff.toml": "line-length = 40\n[format]\n"}
BLACK = {"pyproject.toml": "[tool.black]\nline-length = 40\n"}
# The fix makes the call too long for one line.
BEFORE = "import torch\n\nreport(torch.cuda.device_count(), 1)\n"
PLAIN = "import torch\n\nreport(torch.accelerator.device_count(), 1)\n"
WRAPPED = "import torch\n\nreport(\n    torch.accelerator.device_count(), 1\n)\n"


def hooks(*entries, top=""):
    return {".pre-commit-config.yaml": f"{top}\nrepos:\n- repo: local\n  hooks: {json.dumps(entries)}\n"}


def workflow(*steps):
    return {".github/workflows/lint.yml": json.dumps({"jobs": {"lint": {"steps": steps}}})}


def fixed(project, files, *flags, name="a.py"):
    project.write({name: BEFORE} | files)
    status, _, err = cli(*FIX, *flags)
    assert (status, err) == (0, "")
    return project.read(name)


@pytest.fixture
def stand_in(project, tmp_path, monkeypatch):
    """Puts a script in the place of the installed ruff."""
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path / "nowhere"))
    monkeypatch.setenv("PATH", str(tmp_path / "nowhere"))

    def install(code, folder=tmp_path / "bin"):
        folder.mkdir(exist_ok=True)
        (folder / "ruff").write_text(f"#!{sys.executable}\nimport sys, time\n{code}\n")
        (folder / "ruff").chmod(0o755)
        monkeypatch.setenv("PATH", str(folder))

    return install


@pytest.mark.parametrize(
    "files",
    [
        RUFF,
        BLACK,
        {".ruff.toml": "line-length = 40"},
        {"pyproject.toml": "[tool.ruff]\nline-length = 40"},
        hooks({"id": "black", "args": ["-l40", "--check", "other.py"]}),
        hooks({"id": "ruff-format", "args": ["--line-length", 40]}),
        hooks({"id": "style", "entry": "uv run ruff format --line-length=40"}),
        workflow({"run": "pip install black\npython -m black --check -l 40 ."}),
        workflow({"uses": "psf/black@stable", "with": {"options": "--check --line-length 40"}}),
    ],
)
def test_the_projects_formatter_is_found(project, files):
    assert fixed(project, files, name="deep/er/a.py") == WRAPPED


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        ({}, []),
        (workflow({"run": "pip install black -l 40\necho black -l 40"}, "black"), []),
        (RUFF, ["--formatter=none"]),
        (RUFF | {"accel-lint.toml": 'formatter = "none"'}, []),
        ({"ruff.toml": RUFF["ruff.toml"] + 'exclude = ["a.py"]'}, []),
        ({"pyproject.toml": BLACK["pyproject.toml"] + "extend-exclude = '''\n^/a\\.py  # made\n'''"}, []),
        (RUFF | hooks({"id": "ruff-format", "exclude": "^a"}), []),
        (RUFF | hooks({"id": "ruff-format"}, top="files: ^src/"), []),
        ({".pre-commit-config.yaml": "repos: [3, {hooks: [x, {id: [1]}]}]"}, []),
    ],
)
def test_no_formatter_applies(project, files, flags):
    assert fixed(project, files, *flags) == PLAIN


def test_a_formatter_can_be_named(project):
    padding = ", 1" * 17
    files = {"a.py": BEFORE.replace(", 1", padding)}
    assert fixed(project, files, "--formatter=ruff") == WRAPPED.replace(", 1", padding)


def test_of_two_formatters_the_one_that_accepted_the_file_is_used(project):
    files = BLACK | {"ruff.toml": "line-length = 40\n[format]\nquote-style = 'single'"}
    for quoted in ("x = 'a'\n", 'x = "a"\n'):
        assert fixed(project, files | {"a.py": BEFORE.replace("1)", "1)\n" + quoted[:-1])}) == WRAPPED + quoted


@pytest.mark.parametrize("files", [RUFF, BLACK])
def test_in_a_rejected_file_only_touched_statements_are_formatted(project, files):
    untidy = "x=[1,\n  2]\nshow( 'a',\n  torch.cuda.device_count())\n"
    assert fixed(project, files | {"a.py": BEFORE + untidy}) == WRAPPED + untidy.replace("cuda", "accelerator")


def test_a_project_that_may_only_lint_with_ruff_keeps_its_style(project):
    assert fixed(project, {"ruff.toml": "line-length = 40", "a.py": BEFORE + "x=1\n"}) == PLAIN + "x=1\n"


LAYER = """
[tool.accel-lint]
api = "own"
[tool.accel-lint.apis.own]
imports = ["import aaa"]
calls = {device_count = "aaa.count"}
"""


@pytest.mark.parametrize(
    "files",
    [
        {"ruff.toml": "lint.select = ['I', 'F']\nlint.extend-fixable = ['F']\nlint.isort.force-to-top = ['zzz']"},
        {"ruff.toml": "lint.select = []\nlint.isort.force-to-top = ['zzz']"}
        | hooks({"id": "ruff", "args": ["--select", "I", "--fix"]}),
        {".isort.cfg": "[settings]\nforce_to_top = zzz"},
        {"setup.cfg": "[isort]\nforce_to_top = zzz"},
    ],
)
def test_new_imports_are_sorted_in_and_nothing_else_is_fixed(project, files):
    code = "import zzz\nimport bbb\nimport torch\n\nn = torch.cuda.device_count() + torch.pi\n"
    after = fixed(project, files | {"pyproject.toml": LAYER, "a.py": code})
    assert after == "import zzz\nimport aaa\nimport bbb\nimport torch\n\nn = aaa.count() + torch.pi\n"


@pytest.mark.parametrize("files", [{"ruff.toml": "lint.select = ['I']"}, {".isort.cfg": "[settings]"}])
def test_unsorted_imports_keep_their_order(project, files):
    code = "import torch\nimport bbb\n\nn = torch.cuda.device_count() + torch.pi\n"
    after = fixed(project, files | {"pyproject.toml": LAYER, "a.py": code})
    assert after.replace("import aaa\n", "").startswith("import torch\nimport bbb\n")


def test_a_file_that_isort_skips(project):
    assert fixed(project, {".isort.cfg": "[settings]\nskip = a.py"}) == PLAIN
    assert fixed(project, {".isort.cfg": "[settings]", "a.py": BEFORE + "# isort: skip_file\n"}).startswith(PLAIN)


@pytest.mark.parametrize("files", [RUFF, BLACK])
@pytest.mark.parametrize(("head", "encoding"), [("# é\n", "utf-8-sig"), ("# coding: latin-1\n# é\n", "latin-1")])
def test_encoding_and_line_ends_are_kept(project, files, head, encoding):
    def stored(text):
        return (head + text).replace("\n", "\r\n").encode(encoding)

    project.write(files | {"a.py": stored(BEFORE)})
    assert cli(*FIX).err == ""
    assert (project.root / "a.py").read_bytes() == stored(WRAPPED)


def test_only_the_source_of_a_notebooks_cells_changes(project):
    def notebook(code):
        sources = [["%time 1"], code.rstrip().splitlines(keepends=True)]
        cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": 7}
        cells = [cell | {"source": source} for source in sources]
        return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {"by": "é"}, "cells": cells}, indent=3)

    assert fixed(project, RUFF | {"a.ipynb": notebook(BEFORE)}, name="a.ipynb") == notebook(WRAPPED)


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"ruff.toml": "lint.select = ['I']"}, ["ruff", "check", "-n"]),
        ({"ruff.toml": "lint.select = ['I']\nsrc = ['lib']"}, ["ruff", "check", "-n"]),
        ({".isort.cfg": "[settings]"}, ["isort", "--check"]),
    ],
)
def test_a_module_that_is_not_written_yet_is_sorted_as_it_will_be(project, files, check):
    code = "import torch\n\nprint(torch.cuda.device_count(), torch.pi)\n"
    assert "import accel\n" in fixed(project, files | {"a.py": code}, "--api=shim")
    assert subprocess.run([sys.executable, "-m", *check, "a.py", "accel.py"]).returncode == 0


def test_a_generated_module_is_formatted_and_later_extended(project):
    style = (
        "line-length = 50\nlint.select = ['I']\nlint.isort.required-imports = ['from __future__ import annotations']"
    )
    head = "from __future__ import annotations\n\nimport torch\n\n\ndef f(x):\n\t"
    project.write(
        {
            "ruff.toml": style + "\n[format]\nindent-style = 'tab'",
            "pkg/__init__.py": "",
            "setup.py": "",
        }
    )
    modules = []
    for name, body in [
        ("a", "return x.cuda(), torch.ones(1).cuda()"),
        ("b", "torch.cuda.manual_seed_all(x)\n\ttorch.cuda.synchronize()"),
    ]:
        project.write({f"pkg/{name}.py": f"{head}{body}\n"})
        assert cli("--port", "--fix", "--min-torch=2.4").err == ""
        modules.append(project.read("pkg/accel.py"))
        for command in (["format", "--check"], ["check"]):
            assert subprocess.run([sys.executable, "-m", "ruff", *command, "-n", "pkg"]).returncode == 0
    assert "\n\t" in modules[0]
    assert modules[1].count("\ndef ") > modules[0].count("\ndef ")


def test_findings_that_are_left_have_their_new_places(project, toy_rules):
    project.write(RUFF | {"a.py": BEFORE + "manual_a\n"})
    assert reported(*FIX) == [("a.py", 6, "TOY003")]


def test_diff_standard_input_and_the_api(project):
    project.write(RUFF | {"a.py": BEFORE})
    assert "+report(\n+    torch.accelerator.device_count(), 1\n+)\n" in cli(*FIX, "--diff").out
    assert cli(*FIX, "--stdin-filename=new/b.py", stdin=BEFORE).out == WRAPPED
    assert (
        fix_source(BEFORE, unsafe_fixes=True).source,
        fix_source(BEFORE, unsafe_fixes=True, formatter="none").source,
    ) == (WRAPPED, PLAIN)
    assert project.read("a.py") == BEFORE


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (None, "ruff is not installed"),
        ("sys.exit('bad settings')", "ruff failed (bad settings)"),
        ("print('((')", "ruff printed something that is not the file's code"),
        ("time.sleep(60)", "ruff gave no answer in 0.5 seconds"),
    ],
)
def test_a_formatter_that_does_not_work_gives_one_warning(project, stand_in, monkeypatch, code, cause):
    if code:
        stand_in(code)
    if "seconds" in cause:
        monkeypatch.setattr(programs, "TIMEOUT_SECONDS", 0.5)
    project.write(RUFF | {"a.py": BEFORE, "b.py": BEFORE})
    with pytest.warns(UserWarning, match="formatting was not applied"):
        assert fix_source(BEFORE, unsafe_fixes=True).source == PLAIN
    status, _, err = cli(*FIX)
    assert (status, err.count("\n"), project.read("b.py")) == (0, 1, PLAIN)
    assert cause in err
    assert cli(*FIX).err == ""


def test_a_program_in_the_repository_runs_only_when_asked_for(project, stand_in, monkeypatch, tmp_path):
    stand_in("open('ran', 'w'); print(sys.stdin.read(), end='')", project.root / "bin")
    (tmp_path / "link").symlink_to(project.root / "bin")
    monkeypatch.setenv("PATH", os.pathsep.join(["bin", str(tmp_path / "link"), str(project.root / "bin")]))
    project.write(RUFF | hooks({"id": "ruff-format", "entry": "bin/ruff format"}) | {"a.py": BEFORE})
    assert "ruff lies in the checked repository" in cli(*FIX, "--diff", "a.py").err
    assert not os.path.exists("ran")
    monkeypatch.setenv(programs.TRUSTED_FOLDERS, "bin")
    assert "warning" not in cli(*FIX, "--diff", "a.py").err
    assert os.path.exists("ran")
