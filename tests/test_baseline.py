import json
import shutil

import pytest
from commands import HAZARD, cli, commit, git, refusal, reported
from support import FIXTURES

TRAIN = """
import torch


def train(model, x):
    x = torch.zeros(1., 0XFF, device='cuda')  # first
    if x: torch.cuda.synchronize()
    y = x.cuda(); print(u'done')
"""
REFORMATTED = """
\"\"\"Training.\"\"\"
import torch

def other():
\tpass

def train(
\tmodel, x,
):
\tx = (
\t\ttorch.zeros(
\t\t\t1.0,  # rows
\t\t\t0xFF,
\t\t\tdevice = "cuda",
\t\t)
\t)
\tif x:
\t\ttorch.cuda.synchronize()
\ty = \\
\t\tx.cuda()
\tprint("done")
"""


def record(*arguments):
    status, _, err = cli("--write-baseline", "known.json", *arguments)
    assert status == 0, err


def new(*arguments):
    return reported("--baseline", "known.json", *arguments)


def entries(project):
    files = json.loads(project.read("known.json"))["files"]
    return [(name, row["code"], row["count"]) for name, rows in files.items() for row in rows]


def test_known_findings_pass_and_a_new_one_fails(project):
    project.write(TRAIN)
    assert cli("--write-baseline", "known.json") == (0, "Wrote 3 findings to known.json.\n", "")
    passed = "All checks passed!\n3 findings in the baseline; --no-baseline includes them.\n"
    assert cli("--baseline", "known.json") == (0, passed, "")
    project.write(TRAIN + "    model.cuda()\n")
    assert new() == [("example.py", 8, "ACC103")]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_survives_moved_lines_and_reformatting(project, line_end):
    project.write(TRAIN)
    record()
    project.write({"example.py": REFORMATTED.replace("\n", line_end).encode()})
    assert len(reported()) == 3
    assert cli("--baseline", "known.json", "--output-format=json") == (0, "[]\n", "")


def test_survives_a_renamed_function_and_a_renamed_file(project):
    project.write(TRAIN)
    record()
    project.write(TRAIN.replace("train", "fit"))
    assert new() == []
    project.write({"moved/here.py": TRAIN})
    assert len(new()) == 3, "a copy is new code"
    (project.root / "example.py").unlink()
    assert new() == []


def test_repeats_are_counted_and_the_new_one_is_blamed(project):
    old = "def a():\n    torch.cuda.synchronize()\n    torch.cuda.synchronize()\n"
    project.write("import torch\n" + old)
    record()
    assert entries(project) == [("example.py", "ACC201", 2)]
    project.write("import torch\ndef b():\n    torch.cuda.synchronize()\n" + old)
    assert new() == [("example.py", 3, "ACC201")]


def test_swapping_one_hazard_for_another_is_caught(project):
    project.write('import torch\ndef f(): a = torch.zeros(1, device="cuda")\n')
    record()
    project.write('import torch\ndef f(): b = torch.ones(2, device="cuda")\n')
    assert new() == [("example.py", 2, "ACC102")]


def test_repairing_one_finding_of_a_statement_keeps_the_other_known(project, toy_rules):
    project.write("result = launch(old_a, manual_b, size)\n")
    record()
    assert cli("--fix", "--select=TOY001").status == 0
    assert project.read() == "result = launch(new_a, manual_b, size)\n"
    assert new() == []


def test_an_edit_far_away_in_a_long_statement_changes_nothing(project, toy_rules):
    table = "TABLE = [\n" + "".join(f"    item{n},\n" for n in range(60)) + "    manual_a,\n]\n"
    project.write(table)
    record()
    project.write(table.replace("item3,", "first, second,"))
    assert new() == []


def test_stale_entries_are_named_but_do_not_fail(project):
    project.write({"a.py": HAZARD, "b.py": HAZARD, "c.py": HAZARD})
    record()
    project.write({"a.py": ""})
    (project.root / "b.py").unlink()
    status, _, err = cli("--baseline", "known.json")
    assert status == 0
    assert "known.json has 2 stale entries, for findings that are gone from a.py, b.py" in err
    record()
    assert entries(project) == [("c.py", "ACC201", 1)]


@pytest.mark.parametrize("narrower", [["a.py"], ["--select=ACC103"], ["--target=rocm"], ["--exclude=b.py"]])
def test_a_narrower_run_calls_nothing_stale_and_loses_no_entry(project, narrower):
    project.write({"a.py": HAZARD, "b.py": HAZARD})
    record()
    assert cli("--baseline", "known.json", *narrower).err == ""
    if narrower != ["--target=rocm"]:
        record(*narrower)
        assert entries(project) == [("a.py", "ACC201", 1), ("b.py", "ACC201", 1)]


def test_a_file_that_does_not_parse_for_now_is_not_stale(project):
    project.write(HAZARD)
    record()
    project.write(HAZARD + "(")
    assert cli("--baseline", "known.json").err == ""


def test_setting_holds_from_any_folder_and_for_the_api(project, monkeypatch):
    project.write({"python/pyproject.toml": '[tool.accel-lint]\nbaseline = "ci/known.json"\n', "python/p/a.py": HAZARD})
    assert "make it with --write-baseline" in refusal()
    assert cli("--write-baseline", "python/ci/known.json").status == 0
    assert reported("python/p/a.py") == project.found() == []
    monkeypatch.chdir("python/p")
    assert reported() == reported("--stdin-filename=a.py", stdin=HAZARD) == []
    assert reported("--no-baseline") == [("a.py", 3, "ACC201")]


def test_holds_in_another_clone_even_if_kept_outside(project, tmp_path, monkeypatch):
    project.write(HAZARD)
    cli("--write-baseline", tmp_path / "known.json")
    monkeypatch.chdir(shutil.copytree(project.root, tmp_path / "clone"))
    assert reported("--baseline", tmp_path / "known.json") == []


def test_fix_touches_only_new_findings(project, toy_rules):
    project.write("old_a\n")
    record()
    project.write("old_a\nold_b\n")
    assert cli("--baseline", "known.json", "--fix").status == 0
    assert project.read() == "old_a\nnew_b\n"


def test_fix_and_write_records_what_is_left(project, toy_rules):
    project.write("old_a\nmanual_b\n")
    record("--fix")
    assert entries(project) == [("example.py", "TOY003", 1)]


def test_branches_that_repair_different_files_merge(repository):
    repository.write(dict.fromkeys(("a.py", "b.py"), HAZARD + "x.cuda()\n"))
    record()
    commit()
    for name in ("a", "b"):
        git("checkout", "-qb", name, "main")
        repository.write({f"{name}.py": HAZARD})
        record()
        commit()
    git("merge", "-q", "--no-edit", "a")
    assert entries(repository) == [("a.py", "ACC201", 1), ("b.py", "ACC201", 1)]


def test_format_1_is_read_and_written_as_stored(project):
    shutil.copytree(FIXTURES / "baseline_format_1", project.root, dirs_exist_ok=True)
    stored = project.read("known.json")
    assert len(project.lint()) == 6
    assert cli("--baseline", "known.json", "--output-format=json") == (0, "[]\n", "")
    record()
    assert project.read("known.json") == stored


@pytest.mark.parametrize(
    ("content", "cause", "can_be_rewritten"),
    [
        ('{"accel-lint-baseline": 1,\n<<<<<<< HEAD\n', "merge conflict", True),
        ('{"accel-lint-baseline": 1, "files": {', "not valid JSON", True),
        ('{"accel-lint-baseline": 1, "files": {"a.py": [{"code": 1}]}}', "damaged", True),
        ('{"accel-lint-baseline": 2}', "baseline format 2", False),
        ("import torch\n", "not an accel-lint baseline", False),
    ],
)
def test_bad_baseline_is_explained_and_other_files_are_never_overwritten(project, content, cause, can_be_rewritten):
    project.write({"example.py": HAZARD, "known.json": content})
    assert cause in refusal("--baseline", "known.json")
    assert cli("--write-baseline", "known.json").status == (0 if can_be_rewritten else 2)
    assert (project.read("known.json") != content) == can_be_rewritten


def test_a_failed_run_writes_no_baseline(project, toy_rules):
    project.write("accident_crash\n")
    assert "known.json was not written" in refusal("--write-baseline", "known.json")
    assert not (project.root / "known.json").exists()


def test_writing_for_one_target_drops_only_the_entries_whose_statement_is_gone(project):
    major = "def major():\n    return torch.version.cuda.split('.')[0]\n"
    waits = "def wait():\n    torch.cuda.synchronize(  # why\n        0\n    )\n"
    project.write(f"import torch\n{major}{waits}def free():\n    torch.cuda.empty_cache()\n")
    cli("--write-baseline=known.json")
    project.write(f"import torch\n{major.replace('major', 'renamed')}{waits}")
    cli("--write-baseline=known.json", "--target=rocm")
    narrow = project.read("known.json")
    cli("--write-baseline=known.json")
    assert narrow == project.read("known.json")
    assert "synchronize" in narrow


def test_a_file_that_does_not_parse_keeps_its_entries(project):
    project.write("import torch\ntorch.cuda.synchronize()\n")
    cli("--write-baseline=known.json")
    project.write("import torch\ntorch.cuda.synchronize()\n(\n")
    cli("--write-baseline=known.json")
    project.write("import torch\ntorch.cuda.synchronize()\n")
    assert cli("--baseline=known.json").status == 0
