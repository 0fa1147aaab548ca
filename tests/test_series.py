"""Batches merge one after another, in real git, and leave a working tree after each."""

import ast
import json
import shlex
from itertools import permutations
from pathlib import Path

import pytest
from commands import cli, commit, git, reported

pytestmark = pytest.mark.usefixtures("toy_rules")
BASELINE = {"accel-lint.toml": 'baseline = "known.json"'}
PACKAGE = {
    "pyproject.toml": '[project]\nname = "pkg"\ndependencies = ["torch>=2.4"]\n[tool.ruff.format]\n',
    "pkg/accel-lint.toml": 'baseline = "../known.json"\nignore = ["TOY"]',
    **{f"pkg/{folder}__init__.py": "" for folder in ("", "a/", "b/", "c/")},
    "pkg/a/wait.py": "import torch\n\n\ndef wait():\n    torch.cuda.synchronize()\n",
    "pkg/b/make.py": 'import torch\n\n\ndef make():\n    return torch.ones(1, device="cuda")\n',
    "pkg/c/peak.py": "import torch\n\n\ndef peak():\n    return torch.cuda.max_memory_allocated()\n",
}


def series(by, *flags):
    """Each branch that the run made, and the base of its pull request."""
    status, out, err = cli("--fix", "--quiet", "--batch-by", by, *flags)
    assert (status, err) == (0, "")
    return {words[-1]: words[-3] for words in map(shlex.split, out.splitlines())}


def merge(branch, squash=False):
    git("merge", "-q", "--squash" if squash else "--no-ff", "--no-edit", branch)
    if squash:
        commit()


def merged_in_every_order(bases, check=lambda: None):
    """Leaves all of them merged."""
    start, trees = git("rev-parse", "HEAD").strip(), set()
    for order in permutations(bases):
        if all(bases[branch] in ("main", *order[:place]) for place, branch in enumerate(order)):
            git("reset", "-q", "--hard", start)
            for branch in order:
                merge(branch)
                check()
            trees.add(git("rev-parse", "HEAD^{tree}"))
    assert len(trees) == 1


def device_module_has_what_is_called():
    trees = [ast.parse(path.read_text()) for path in Path("pkg").rglob("*.py")]
    attributes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    called = {node.attr for node in attributes if ast.unparse(node.value) == "accel"}
    text = Path("pkg/accel.py").read_text() if called else ""
    assert called <= {node.name for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}


def with_baseline(repository, files):
    repository.write(files | BASELINE)
    cli("--write-baseline", "known.json")
    commit()


def baseline_is_exact():
    status, _, err = cli()
    assert (status, err) == (0, "")


@pytest.mark.parametrize("by", ["directory", "rule"])
@pytest.mark.parametrize("flags", [["--unsafe-fixes", "--api=shim"], ["--port"], ["--port", "--min-torch=2.4"]])
def test_batches_that_share_the_device_module(repository, by, flags):
    with_baseline(repository, PACKAGE)
    bases = series(by, *flags)
    assert list(bases.values()) == ["main"] * (3 if by == "directory" else 2)
    merged_in_every_order(bases, lambda: (device_module_has_what_is_called(), baseline_is_exact()))
    assert reported("--no-baseline", *flags) == []


def test_batches_that_extend_a_device_module_from_an_earlier_run(repository):
    with_baseline(repository, PACKAGE)
    merge(*series("directory", "--port", "--min-torch=2.4", "pkg/a"))
    small = repository.read("pkg/accel.py")
    bases = series("directory", "--port", "--min-torch=2.4")
    assert bases == {"accel-lint/pkg-b": "main", "accel-lint/pkg-c": "main"}
    for branch in bases:
        merge(branch, squash=True)
        device_module_has_what_is_called()
        baseline_is_exact()
    assert len(repository.read("pkg/accel.py")) > len(small)
    assert reported("--port") == []


def test_only_batches_that_need_a_newer_torch_raise_it_and_all_to_the_same(repository):
    files = {"requirements.txt": "torch>=2.4\n", "p/a.py": "old_a\n", "r/c.py": "risky_a\n"}
    repository.write(files | {"q/b.py": PACKAGE["pkg/c/peak.py"]})
    commit()
    bases = series("directory", "--port")
    p, q, r = (git("show", f"{branch}:requirements.txt") for branch in bases)
    assert p == q != r == "torch>=2.4\n"
    merged_in_every_order(bases)


def test_a_file_that_one_batch_fixes_and_another_raises_torch_in_stacks_them(repository):
    setup = 'from setuptools import setup\n\nsetup(name=risky_a, install_requires=["torch>=2.4"])\n'
    repository.write({"setup.py": setup, "p/a.py": "old_a\n", "q/b.py": "risky_b\n"})
    commit()
    bases = series("directory", "--port")
    assert bases == {"accel-lint/root": "main", "accel-lint/p": "accel-lint/root", "accel-lint/q": "main"}
    merged_in_every_order(bases)
    assert 'name=new_a, install_requires=["torch>=2.6"]' in repository.read("setup.py")


def test_batches_that_edit_one_line_are_stacked_and_say_so(repository):
    with_baseline(repository, {"a.py": "f(old_a, risky_b, manual_c)\n", "b.py": "shimmed_a\n"})
    plan = cli("--diff", "--batch-by=rule", "--unsafe-fixes")
    assert "This builds on `accel-lint/toy-old`, which is to be merged first." in plan.out
    assert "-f(new_a, risky_b, manual_c)\n+f(new_a, new_b, manual_c)\n" in plan.out
    assert "1 finding in 2 files, on top of accel-lint/toy-old\n" in plan.err
    bases = series("rule", "--unsafe-fixes")
    assert list(bases.values()) == ["main", "accel-lint/toy-old", "main"]
    merged_in_every_order(bases, baseline_is_exact)
    assert [row["code"] for rows in json.loads(repository.read("known.json"))["files"].values() for row in rows] == [
        "TOY003"
    ]


def test_a_stack_follows_a_renamed_file(repository):
    with_baseline(repository, {"a.py": "moved_a\nif guard_a:\n    body_b\nmanual_c\n"})
    merged_in_every_order(series("rule"), baseline_is_exact)
    assert repository.read("elsewhere.py") == "new_a\nif new_a:\n    new_b\nmanual_c\n"


def test_the_baseline_keeps_what_was_not_fixed_and_gains_nothing(repository):
    with_baseline(repository, {"a.py": "old_a\nrisky_b\n"})
    repository.write({"a.py": "old_a\nrisky_b\nmanual_c\n"})
    commit()
    merge(*series("directory", "--select=TOY001,TOY003"))
    assert reported() == [("a.py", 3, "TOY003")]
    assert "old_a" not in repository.read("known.json")


@pytest.mark.parametrize(
    ("laid_out", "second_base"),
    [(lambda text: text.replace("\n", "\r\n"), "main"), (lambda text: json.dumps(json.loads(text)), "accel-lint/p")],
)
def test_a_baseline_in_another_layout(repository, laid_out, second_base):
    with_baseline(repository, {"p/a.py": "old_a\n", "q/b.py": "old_b\n"})
    repository.write({"known.json": laid_out(repository.read("known.json")).encode()})
    commit()
    bases = series("directory")
    assert bases["accel-lint/q"] == second_base
    merged_in_every_order(bases, baseline_is_exact)


@pytest.mark.parametrize("squash", [False, True])
def test_running_again_makes_the_rest(repository, squash):
    with_baseline(repository, {"a.py": "f(old_a, risky_b)\n", "b.py": "shimmed_a\n"})
    first, *rest = series("rule", "--unsafe-fixes")
    merge(first, squash)
    out = cli("--fix", "--batch-by=rule", "--unsafe-fixes").out
    assert (f"From an earlier run, and not part of this series: {first}.\n" in out) == squash
    assert out.count("git push -u --force-with-lease") == 2
    merged_in_every_order(dict.fromkeys(rest, "main"), baseline_is_exact)
    assert series("rule", "--unsafe-fixes") == {}


def test_running_again_changes_no_commit_needlessly_and_loses_no_work(repository, monkeypatch):
    repository.write({"a.py": "old_a\n"})
    commit()
    (branch,) = series("rule")
    made = git("rev-parse", branch)
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2001-02-03T04:05:06Z")
    assert (series("rule"), git("rev-parse", branch)) == ({branch: "main"}, made)
    git("checkout", "-q", branch)
    git("commit", "-q", "--amend", "-m", "In my own words")
    git("checkout", "-q", "main")
    status, _, err = cli("--fix", "--batch-by=rule")
    assert (status, git("log", "-1", "--format=%s", branch)) == (2, "In my own words\n")
    assert f"{branch} already exists" in err


def test_a_gate_opens_in_the_run_after_the_code_behind_it_is_merged(repository):
    gate = "import torch\n\nfrom lib.work import work\n\nassert torch.cuda.is_available()\nwork()\n"
    work = 'import torch\n\n\ndef work():\n    return torch.ones(1, device="cuda")\n'
    repository.write({"run.py": gate, "lib/__init__.py": "", "lib/work.py": work})
    commit()
    assert "1 more finding can be fixed when these are merged" in cli("--diff", "--port", "--batch-by=directory").err
    for expected in ("accel-lint/lib", "accel-lint/root"):
        assert series("directory", "--port") == {expected: "main"}
        merge(expected)
    assert reported("--port") == []


def test_sign_off(repository):
    repository.write({"a.py": "old_a\nmanual_b\n"})
    commit()
    for flags, trailers in [([], ""), (["--signoff"], "Signed-off-by: Test <test@example.com>")]:
        assert git("log", "-1", "--format=%(trailers)", *series("rule", *flags)).strip() == trailers
