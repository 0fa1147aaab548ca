import os
import shlex

import pytest
from commands import HAZARD, cli, commit, git, refusal

from accel_lint.frontends.batches.codeowners import CodeOwners

pytestmark = pytest.mark.usefixtures("toy_rules")


def batches(by, *arguments):
    """The files that each new branch changes."""
    status, _, err = cli("--fix", "--batch-by", by, *arguments)
    assert status == 0, err
    names = git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/accel-lint").split()
    changed = ("diff", "--name-only", "--no-renames", "-z")
    return {name: git(*changed, f"accel-lint/{name}^!").split("\0")[:-1] for name in names}


def committed(repository, files):
    repository.write(files)
    commit()


def test_by_rule_each_branch_has_only_its_rule_and_the_checkout_is_untouched(repository):
    committed(repository, {"a.py": "old_a\nrisky_b\n", "b.py": "old_c\n"})
    repository.write({"report.html": "untracked"})
    before = {path: data for path, data in repository.snapshot().items() if ".git" not in path.parts[-4:-2]}
    assert batches("rule", "--unsafe-fixes") == {"toy-old": ["a.py", "b.py"], "toy-risky": ["a.py"]}
    assert git("show", "accel-lint/toy-old:a.py") == "new_a\nrisky_b\n"
    assert git("show", "accel-lint/toy-risky:a.py") == "new_a\nnew_b\n"
    assert {path: path.read_bytes() for path in before} == before
    assert git("status", "--porcelain", "--branch") == "## main\n?? report.html\n"


def test_real_fixes_merge_to_what_fix_would_write(repository):
    committed(repository, {"x/a.py": HAZARD, "y/b.py": "def f(model):\n    return model.cuda()\n"})
    assert list(batches("directory")) == ["x", "y"]
    cli("--fix")
    commit()
    git("checkout", "-qb", "merged", "HEAD^")
    git("merge", "-q", "--no-edit", "accel-lint/x", "accel-lint/y")
    assert git("diff", "main") == ""


def test_directory_names_become_distinct_valid_branches(repository):
    names = ["top.py", "a/x.py", "a/b/x.py", "a-b/x.py", "$(odd) name.lock/x.py"]
    committed(repository, dict.fromkeys(names, "old_a\n"))
    assert batches("directory") == {
        "root": ["top.py"],
        "a": ["a/x.py"],
        "a-b": ["a-b/x.py"],
        "a-b-2": ["a/b/x.py"],
        "odd-name-lock": ["$(odd) name.lock/x.py"],
    }


def test_cap_splits_a_batch_but_never_a_fix(repository):
    linked = dict.fromkeys(["p/x.py", "p/y.py", "q/z.py"], "linked_a\n")
    committed(repository, dict.fromkeys(["p/a.py", "p/b.py", "p/c.py"], "old_a\n") | linked)
    assert batches("directory", "--batch-size=2") == {"p-1": ["p/a.py", "p/b.py"], "p-2": ["p/c.py"], "p-3": [*linked]}


def test_rules_that_share_a_fix_share_a_branch(repository):
    committed(repository, {"a.py": "if guard_a:\n    body_b\n"})
    assert batches("rule") == {"toy-guard": ["a.py"]}
    assert git("show", "accel-lint/toy-guard:a.py") == "if new_a:\n    new_b\n"


def test_every_batch_that_needs_a_new_file_has_it_and_they_still_merge(repository):
    committed(repository, {"p/a.py": "shimmed_a\n", "q/b.py": "shimmed_b\n"})
    assert batches("directory") == {"p": ["p/a.py", "shim.py"], "q": ["q/b.py", "shim.py"]}
    git("merge", "-q", "--no-edit", "accel-lint/p")
    git("merge", "-q", "--no-edit", "accel-lint/q")
    assert repository.read("shim.py") == "SHIM = 1\n"


def test_a_renamed_file_keeps_its_mode(repository):
    repository.write({"a.py": "moved_a\nold_b\n"})
    os.chmod("a.py", 0o755)
    commit()
    assert batches("directory") == {"root": ["a.py", "elsewhere.py"]}
    assert git("ls-tree", "accel-lint/root").startswith("100755")
    assert git("show", "accel-lint/root:elsewhere.py") == "new_a\nnew_b\n"


@pytest.mark.parametrize(("stored_with", "line_end"), [("true", "\n"), ("false", "\r\n")])
def test_line_ends_stay_as_git_has_them(repository, stored_with, line_end):
    git("config", "core.autocrlf", stored_with)
    committed(repository, {"a.py": b"x\r\nold_a\r\n"})
    git("config", "core.autocrlf", "true")
    batches("rule")
    assert git("cat-file", "blob", "accel-lint/toy-old:a.py") == f"x{line_end}new_a{line_end}"


def test_by_owner(repository):
    owners = "/core/ @org/Core  # not @nobody\n/core/gpu/ @ann @bo\n"
    files = dict.fromkeys(["core/a.py", "core/gpu/b.py", "c.py"], "old_a\n")
    committed(repository, files | {".github/CODEOWNERS": owners})
    assert batches("owner") == {"org-core": ["core/a.py"], "ann-bo": ["core/gpu/b.py"], "unowned": ["c.py"]}


@pytest.mark.parametrize(
    ("lines", "name", "owners"),
    [
        ("*.py @a", "x/y.py", "@a"),
        ("* @a\ndocs/* @b", "docs/y.py", "@b"),
        ("* @a\ndocs/* @b", "docs/deep/y.py", "@a"),
        ("* @a\nx/y @b", "deep/x/y/z.py", "@a"),
        ("apps/ @a", "deep/apps/x/y.py", "@a"),
        ("* @a\n/apps @b", "apps2/y.py", "@a"),
        ("**/logs @a", "x/logs/y.py", "@a"),
        ("/x/**/y.py @a", "x/y.py", "@a"),
        ("* @a\n/apps/", "apps/y.py", ""),
        ("my\\ dir/\t\ta@example.com", "my dir/y.py", "a@example.com"),
        ("/[id]/ @a", "[id]/y.py", "@a"),
        ("\ufeff* @a\r\n", "y.py", "@a"),
        ("* @a\n^[Kernels][2] @b\nops/\n[Docs] @c\n*.md", "ops/y.py", "@a @b"),
        ("* @a\n!y.py", "y.py", ""),
    ],
)
def test_codeowners_patterns(project, lines, name, owners):
    project.write({"CODEOWNERS": lines.encode()})
    assert " ".join(CodeOwners(str(project.root)).of(name)) == owners


def test_message_says_what_a_reviewer_needs(repository):
    committed(repository, {"p/@a`.py": "old_a\nrisky_b\nmanual_c\n"})
    batches("directory", "--unsafe-fixes")
    message = git("log", "-1", "--format=%B", "accel-lint/p")
    assert message.startswith("Make device code portable in p\n\n")
    assert "- TOY001 toy-old, 1 finding: A toy. Affects rocm, xpu" in message
    assert "The fixed code needs torch 2.6 or newer." in message
    assert "Review these:\n\n- `` p/@a`.py:2:1 `` TOY002: Rename it boldly\n" in message
    assert "Left for a person, in these files:\n\n- `` p/@a`.py:3:1 `` TOY003" in message


def test_prints_commands_that_work_and_pushes_nothing(repository, tmp_path):
    committed(repository, {"a.py": "old_a\n"})
    git("init", "-q", "--bare", str(tmp_path / "remote"))
    git("remote", "add", "fork", str(tmp_path / "remote"))
    git("branch", "-m", "main;$x")
    push, create = cli("--fix", "--batch-by=rule", "--quiet").out.split(" && ")
    assert shlex.split(create) == ["gh", "pr", "create", "--fill", "--base", "main;$x", "--head", "accel-lint/toy-old"]
    assert git("ls-remote", "fork") == ""
    git(*shlex.split(push)[1:])
    assert "refs/heads/accel-lint/toy-old" in git("ls-remote", "fork")


def test_diff_shows_the_plan_and_makes_nothing(repository):
    committed(repository, {"a.py": "old_a\nrisky_b\n"})
    objects = git("count-objects")
    status, out, err = cli("--fix", "--diff", "--batch-by=rule")
    assert status == 1
    assert out.startswith("=== accel-lint/toy-old: 1 finding in 1 file\n\nFix toy-old findings")
    assert "-old_a\n+new_a\n" in out
    assert "Would make 1 branch" in err
    assert "1 fixable with --fix --unsafe-fixes" in err
    assert (git("branch"), git("count-objects")) == ("* main\n", objects)


def test_findings_in_the_baseline_are_what_batches_are_for(repository):
    repository.write({"a.py": "old_a\n", "accel-lint.toml": 'baseline = "known.json"'})
    cli("--write-baseline", "known.json")
    commit()
    assert batches("rule") == {"toy-old": ["a.py", "known.json"]}


def test_nothing_to_fix(repository):
    committed(repository, {"a.py": "manual_a\n"})
    assert cli("--fix", "--batch-by=rule") == (0, "Nothing to fix, so no branches.\n1 finding left in no branch.\n", "")


@pytest.mark.parametrize(
    ("files", "commands", "cause"),
    [
        ({"a.py": "old_b\n"}, [], "commit or stash a.py"),
        ({"notes.txt": "x"}, ["add notes.txt"], "commit or stash notes.txt"),
        ({"new.py": ""}, [], "commit or stash new.py"),
        ({"a.py": "old_secret\n"}, ["update-index --skip-worktree a.py"], "a.py differs from HEAD"),
        ({}, ["checkout -qb accel-lint/p"], "accel-lint/p already exists"),
        ({}, ["branch accel-lint"], "accel-lint already exists"),
        ({}, ["checkout -q --orphan empty"], "no commit yet"),
        ({"z.py": "accident_crash\n"}, ["add z.py", "commit -qm More"], "crashed"),
        ({"z.py": "breaking_a\n"}, ["add z.py", "commit -qm More"], "would have broken"),
    ],
)
def test_refuses_before_any_branch_is_made(repository, files, commands, cause):
    committed(repository, {"a.py": "old_a\n", "p/b.py": "old_b\n"})
    repository.write(files)
    for command in commands:
        git(*command.split())
    before = git("for-each-ref")
    assert cause in refusal("--fix", "--batch-by=directory")
    assert git("for-each-ref") == before


def test_other_refusals(repository, tmp_path):
    committed(repository, {"a.py": "old_a\n"})
    assert "needs --fix" in refusal("--batch-by=rule")
    assert "--signoff needs --batch-by" in refusal("--fix", "--signoff")
    assert "needs a CODEOWNERS file" in refusal("--fix", "--batch-by=owner")
    assert "expected 1 or more" in refusal("--fix", "--batch-by=rule", "--batch-size=0")
    (tmp_path / "plain").mkdir()
    assert "needs a git repository" in refusal("--fix", "--batch-by=rule", tmp_path / "plain")
