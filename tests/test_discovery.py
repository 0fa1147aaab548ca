import os

import pytest
from commands import cli, commit, git, reported

pytestmark = pytest.mark.usefixtures("toy_rules")


def checked(project, names, *paths):
    project.write(dict.fromkeys(names, "old_a\n"))
    return [name for name, _, _ in reported(*paths)]


def test_ignore_files_are_read_as_git_reads_them(repository):
    repository.write(
        {
            ".gitignore": b"\xef\xbb\xbf/top.py\r\nbuild/\ngen_*.py\n!gen_kept.py\n[\n"
            b"logs/*\n!logs/a.py\n!build/a.py\n",
            "p/.gitignore": "!gen_here.py\nlocal.py\n",
            ".git/info/exclude": "mine.py\n",
        }
    )
    names = ["top.py", "build/a.py", "gen_a.py", "gen_kept.py", "gen_here.py", "local.py", "mine.py", "logs/a.py"]
    names += [f"p/{name}" for name in names] + ["logs/b.py"]
    found = checked(repository, names)
    assert found == [name for name in git("ls-files", "-o", "--exclude-standard").split() if name.endswith(".py")]
    assert checked(repository, [], "p") == [name for name in found if name.startswith("p/")]


def test_git_decides_what_is_ignored(repository, tmp_path, monkeypatch):
    repository.write({".gitignore": "data/\n*_gen.py\n", "../personal": "mine.py\n", "data/tracked.py": "old_a\n"})
    git("config", "core.excludesFile", tmp_path / "personal")
    git("add", "--force", "data/tracked.py")
    names = ["data/other.py", "mine.py", "new/deep/a_gen.py", "new/deep/b.py", "new/data/c.py", "only/a_gen.py"]
    assert checked(repository, names) == ["data/tracked.py", "new/deep/b.py"]
    assert checked(repository, [], "new/deep") == ["new/deep/b.py"]
    assert checked(repository, [], "only") == []
    monkeypatch.setenv("GIT_DIR", str(repository.root / ".git"))  # as in a hook
    assert checked(repository, [], "data", "new") == ["data/tracked.py", "new/deep/b.py"]


def test_a_worktree_and_a_submodule_follow_their_own_repositories(repository, monkeypatch):
    repository.write({"a.py": "old_a\n", ".gitignore": "b.py\n", ".git/info/exclude": "mine.py\n"})
    commit()
    git("worktree", "add", "-q", "../second")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(repository.root), "inner")
    repository.write({".git/modules/inner/info/exclude": "theirs.py\n"})
    names = [f"{folder}/{name}.py" for folder in ("inner", "../second") for name in ("b", "mine", "theirs")]
    assert checked(repository, names) == ["a.py", "inner/a.py", "inner/mine.py"]
    monkeypatch.chdir("../second")
    assert checked(repository, []) == ["a.py", "theirs.py"]


def test_ignore_files_hold_without_git(repository, monkeypatch):
    repository.write({".gitignore": "a.py\n", "p/.gitignore": "b.py\n"})
    monkeypatch.setenv("PATH", "")
    assert checked(repository, ["p/a.py", "p/b.py", "p/c.py"]) == checked(repository, [], "p") == ["p/c.py"]


@pytest.mark.parametrize("kind", ["project", "repository"])
def test_naming_an_ignored_file_or_folder_checks_it(kind, request):
    project = request.getfixturevalue(kind)
    project.write({".gitignore": "build/\nx.py\n"})
    assert checked(project, ["build/deep/a.py", "x.py"]) == []
    assert checked(project, [], "build/deep", "x.py") == ["build/deep/a.py", "x.py"]
    assert checked(project, [], "build") == ["build/deep/a.py"]


def test_a_nested_repository_is_not_under_the_outer_ignore_file(project):
    project.write({".gitignore": "a.py\n", "inner/.git/HEAD": ""})
    assert checked(project, ["a.py", "inner/a.py"]) == checked(project, [], "inner") == ["inner/a.py"]


def test_environments_are_skipped_whatever_their_name(project):
    project.write({"myenv/pyvenv.cfg": "", "conda/conda-meta/history": ""})
    skipped = ["myenv/a.py", "conda/a.py", ".tox/a.py", "x/site-packages/a.py", ".ipynb_checkpoints/a.py"]
    assert checked(project, [*skipped, "env/a.py", ".ci/a.py"]) == [".ci/a.py", "env/a.py"]


def test_a_project_that_shares_its_folder_with_an_environment_is_checked(project):
    project.write({"app/pyvenv.cfg": "", "app/pyproject.toml": ""})
    assert checked(project, ["app/src/a.py", "app/lib/python3.11/site-packages/b.py"]) == ["app/src/a.py"]


def test_the_copy_that_setuptools_leaves_is_skipped(project):
    copies = ["build/lib/pkg/a.py", "build/lib.linux-x86_64-cpython-311/pkg/a.py"]
    own = ["build/make.py", "pkg/build/__init__.py", "pkg/build/lib/a.py"]
    assert checked(project, copies + own) == own


def test_scripts_are_known_by_their_first_line(project):
    project.write({"bin/train": "#!/usr/bin/env python3\nold_a\n", "LICENSE": "old_a\n"})
    assert checked(project, []) == checked(project, [], "bin/train", "LICENSE") == ["bin/train"]


def test_each_file_is_checked_once(project):
    assert checked(project, ["p/a.py"], ".", "p", "p/a.py", "./p/../p/a.py") == ["p/a.py"]


def test_link_loops_end(project):
    project.write({"p/a.py": "old_a\n"})
    os.symlink("..", "p/up")
    os.symlink("p", "folder.py")
    os.symlink("loop.py", "loop.py")
    os.symlink("gone", "dangling.py")
    assert reported() == [("dangling.py", 1, "ACC001"), ("loop.py", 1, "ACC001"), ("p/a.py", 1, "TOY001")]


def test_a_file_with_several_names_is_fixed_once_and_its_links_stay(project):
    project.write({"p/a.py": "old_a\n", "../outside.py": "old_b\n"})
    for target, link in [("p/a.py", "b.py"), ("p", "q"), ("../outside.py", "c.py"), ("../outside.py", "d.py")]:
        os.symlink(target, link)
    assert [name for name, _, _ in reported(".", "q")] == ["c.py", "p/a.py"]
    assert cli("--fix", ".", "q").status == 0
    assert (project.read("b.py"), project.read("d.py")) == ("new_a\n", "new_b\n")
    assert all(map(os.path.islink, ["b.py", "c.py", "d.py"]))


@pytest.mark.parametrize("output_format", ["full", "json", "sarif", "github", "gitlab", "html"])
def test_a_name_that_is_not_utf_8(project, output_format):
    project.write({os.fsdecode(b"caf\xe9.py"): "old_a\n"})
    status, out, _ = cli("--output-format", output_format)
    assert status == 1
    assert "caf" in out
