"""`--diff` gives what `--fix` would write, wherever it is made."""

import os

import pytest
from commands import cli, commit, git

pytestmark = pytest.mark.usefixtures("toy_rules")


@pytest.mark.parametrize("name", ["a.py", "my file.py", 'tab\t"quote"\\\n.py', "ü.py"])
@pytest.mark.parametrize("applied_in", [".", "src"])
def test_a_patch_from_a_subfolder_applies_there_and_at_the_top(repository, monkeypatch, name, applied_in):
    repository.write({f"src/pkg/{name}": "old_a\n"})
    commit()
    monkeypatch.chdir("src")
    _, patch, remarks = cli("--diff")
    git("apply", input=patch.encode(), cwd=repository.root / applied_in)
    assert repository.read(f"src/pkg/{name}") == "new_a\n"
    assert "warning" not in remarks


def test_a_patch_that_git_would_apply_only_in_part_says_where_to_apply_it(repository, monkeypatch):
    repository.write({"src/a.py": "old_a\n", "b.py": "old_b\n"})
    monkeypatch.chdir("src")
    _, patch, remarks = cli("--diff", "..")
    assert f"run `git apply` in {repository.root}\n" in remarks
    git("apply", input=patch.encode(), cwd=repository.root)
    assert (repository.read("src/a.py"), repository.read("b.py")) == ("new_a\n", "new_b\n")


def test_a_patch_goes_through_a_link(repository):
    repository.write({"real/a.py": "old_a\n"})
    os.symlink("real/a.py", "link.py")
    git("apply", input=cli("--diff", "link.py").out.encode())
    assert repository.read("real/a.py") == "new_a\n"


def test_a_patch_outside_any_repository_starts_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").write_text("old_a\n")
    monkeypatch.chdir(tmp_path)
    assert cli("--diff", "src").out.startswith("diff --git a/src/a.py b/src/a.py\n")
