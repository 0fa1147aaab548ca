import pytest
from commands import cli, commit, git, refusal, reported

OLD = "".join(f"step_{n} = {n}\n" for n in range(12)) + "manual_old\n"


@pytest.fixture(autouse=True)
def branch(repository, toy_rules):
    repository.write({"a.py": OLD, "other.py": "old_other\n"})
    commit()
    git("checkout", "-qb", "work")


def changed(*arguments, **options):
    return reported("--changed-since", "main", *arguments, **options)


def test_nothing_changed():
    assert cli("--changed-since", "main") == (0, "All checks passed!\n", "")


def test_committed_staged_unstaged_and_untracked_work(repository):
    repository.write({"a.py": "manual_committed\n" + OLD})
    commit()
    repository.write({"staged.py": "manual_staged\n"})
    git("add", "staged.py")
    repository.write({"a.py": f"manual_committed\n{OLD}manual_unstaged\n", "new dir/ü [1].py": "manual_untracked\n"})
    index = (repository.root / ".git/index").read_bytes()
    assert [(name, row) for name, row, _ in changed()] == [
        ("a.py", 1),
        ("a.py", 15),
        ("new dir/ü [1].py", 1),
        ("staged.py", 1),
    ]
    assert (repository.root / ".git/index").read_bytes() == index


def test_compares_with_the_merge_base_not_the_tip(repository):
    git("checkout", "-q", "main")
    repository.write({"a.py": "repaired = 1\n"})
    commit()
    git("checkout", "-q", "work")
    assert changed() == []


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_renamed_file_keeps_its_old_lines(repository, is_committed):
    (repository.root / "a.py").unlink()
    repository.write({"pkg/b.py": OLD + "manual_new\n"})
    if is_committed:
        commit()
    assert changed() == [("pkg/b.py", 14, "TOY003")]


def test_new_line_ends_and_deleted_lines_are_no_change(repository):
    repository.write({"a.py": OLD.replace("step_11 = 11\n", "").replace("\n", "\r\n").encode()})
    assert changed() == []


def test_a_file_broken_by_a_change_elsewhere_is_reported(repository):
    repository.write({"a.py": "if x:\n    y\nelse:\n    z\n"})
    commit()
    repository.write({"a.py": "else:\n    z\n"})
    assert reported("--changed-since", "HEAD") == [("a.py", 1, "ACC001")]


def test_fix_keeps_to_the_changed_lines(repository):
    repository.write({"other.py": "old_mine\nold_other\n"})
    assert cli("--changed-since", "main", "--fix").status == 0
    assert repository.read("other.py") == "new_mine\nold_other\n"


def test_from_a_subfolder_from_outside_and_from_standard_input(repository, monkeypatch):
    assert changed("--stdin-filename=a.py", stdin=OLD + "manual_new\n") == [("a.py", 14, "TOY003")]
    repository.write({"pkg/b.py": "manual_b\n", "c.py": "manual_c\n"})
    monkeypatch.chdir("pkg")
    assert changed() == [("b.py", 1, "TOY003")]
    monkeypatch.chdir("../..")
    assert changed("project/pkg") == [("project/pkg/b.py", 1, "TOY003")]


def test_git_settings_for_diffs_do_not_matter(repository):
    for key, value in {"renames": "false", "noprefix": "true", "external": "false", "relative": "true"}.items():
        git("config", f"diff.{key}", value)
    git("mv", "a.py", "b.py")
    assert changed() == []


def test_refusals(repository, tmp_path, monkeypatch):
    assert "git knows no commit 'mian'" in refusal("--changed-since", "mian")
    assert "git knows no commit '--all'" in refusal("--changed-since=--all")
    git("clone", "-q", "--depth=1", repository.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    assert "fetch-depth: 0" in refusal("--changed-since", "origin/main")
    (tmp_path / "plain").mkdir()
    assert "needs a git repository" in refusal("--changed-since", "main", tmp_path / "plain")
    monkeypatch.setenv("PATH", "")
    assert "needs git" in refusal("--changed-since", "main")
