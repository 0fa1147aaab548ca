"""How a port ends, and how it goes with the other flags and the Python API."""

import json
import re

import pytest
from commands import cli, commit, git, reported
from machines import on_simulator

import accel_lint

GATED = 'import torch\nassert torch.cuda.is_available(), "needs a GPU"\nprint(torch.ones(2).cuda().device.type)\n'
LIBRARY = "import torch\ndef move(x):\n    assert torch.cuda.is_available()\n    return x.cuda()\n"
FOUND = [("example.py", 3, "ACC701"), ("example.py", 4, "ACC103")]
PROMISE = "Nothing left: nothing known stands between these files and the targets."


def port(*arguments):
    """The status, and all that was printed."""
    status, out, err = cli("--port", "--fix", "--output-format=concise", *arguments)
    return status, out + err


def runs(project, name="example.py"):
    return on_simulator(project.root / name)[:2] == ("sim\n", "")


def test_a_whole_port_ends_with_the_promise_and_a_second_changes_nothing(project):
    project.write("import torch\nprint(torch.ones(2).cuda())\n")
    for _ in range(2):
        before = project.read()
        status, said = port()
        assert (status, said.splitlines()[-1]) == (0, PROMISE)
    assert project.read() == before


def test_a_gate_that_still_refuses_the_cpu_is_named(project):
    project.write(GATED)
    status, said = port()
    assert status == 0
    assert PROMISE not in said
    assert re.search(r"example\.py.* refuses the CPU; --target cpu", said)
    assert PROMISE in port("--target=cpu")[1]


@pytest.mark.parametrize("narrowing", ["--select=ACC201", "--ignore=ACC703", "--baseline=known.json"])
def test_no_promise_is_made_when_something_was_hidden(project, narrowing):
    project.write("import scan_cuda\n")
    cli("--port", "--write-baseline=known.json")
    status, said = port(narrowing)
    assert status == 0
    assert "Nothing left" not in said


def test_what_is_left_is_grouped_by_cause_with_its_places(project):
    graph = "import torch\ndef capture(): return torch.cuda.CUDAGraph()\n"
    project.write({"a.py": graph, "b.py": graph, "c.py": "import scan_cuda\n"})
    status, said = port()
    assert status == 1
    assert "Nothing left" not in said
    causes = said.partition("Left for a person, by cause:")[2]
    assert re.findall(r"^ +At (.*)", causes, re.MULTILINE) == ["a.py:2, b.py:2", "c.py:1"]
    assert re.search(r"1\. ACC\d+ .*CUDAGraph.*2\. ACC703 ", causes, re.DOTALL)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "numpy==1.24\ntorch{}  # pinned\n"),
        ("pyproject.toml", '[project]\nname = "x"\ndependencies = ["torch{}", "numpy"]\n'),
        ("setup.py", 'from setuptools import setup\nsetup(install_requires=["torch{}"])\n'),
    ],
)
@pytest.mark.parametrize("operator", ["==", ">="])
def test_the_declared_torch_is_raised_to_what_the_fixes_need(project, name, text, operator):
    project.write({"example.py": GATED, name: text.format(operator + "1.13.1")})
    status, said = port()
    assert status == 0
    (release,) = re.findall(rf"Raised the declared torch to (2\.\d+) in {name}", said)
    assert f"needs torch {release} or newer" in said
    assert project.read(name) in {text.format(operator + release), text.format(f"{operator}{release}.0")}


def test_a_torch_that_is_new_enough_is_left_alone(project):
    project.write({"example.py": GATED, "requirements.txt": "torch>=2.13\n"})
    assert "Raised" not in port()[1]
    assert project.read("requirements.txt") == "torch>=2.13\n"


def test_min_torch_forbids_raising_it(project):
    project.write({"example.py": GATED, "requirements.txt": "torch==2.3.0\n"})
    status, said = port("--min-torch=2.3")
    assert status == 0
    assert "Raised" not in said
    assert project.read("requirements.txt") == "torch==2.3.0\n"
    assert "torch.accelerator" not in project.read()
    assert runs(project)


def test_the_diff_changes_nothing_and_applies_to_what_fix_writes(repository):
    wrapper = "import torch\ndef wrap(model):\n    return torch.nn.DataParallel(model)\n"
    repository.write({"example.py": GATED, "wrap.py": wrapper, "requirements.txt": "torch==1.13.1\n"})
    commit()
    patch = cli("--port", "--diff", "--no-cache").out
    assert git("status", "--porcelain") == ""
    git("apply", "--index", input=patch.encode())
    patched = git("write-tree")
    git("reset", "-q", "--hard")
    port("--no-cache")
    git("add", "-A")
    assert git("write-tree") == patched != git("rev-parse", "HEAD^{tree}")


def test_batches_merge_to_a_whole_port(repository):
    repository.write({"a/run.py": GATED, "b/run.py": GATED, "requirements.txt": "torch==1.13.1\n"})
    commit()
    for _ in ("the code behind the gates", "the gates"):
        before = repository.read("a/run.py")
        assert port("--batch-by=directory")[0] == 0
        assert repository.read("a/run.py") == before
        for branch in git("for-each-ref", "--format=%(refname:short)", "refs/heads/accel-lint").split():
            assert "torch==2." in git("show", f"{branch}:requirements.txt")
            git("merge", "-q", "--no-edit", branch)
    assert reported("--port") == []
    assert runs(repository, "a/run.py")
    assert runs(repository, "b/run.py")


def test_a_baseline_hides_known_gates_from_the_report_and_the_fix(project):
    project.write({"old.py": GATED})
    cli("--port", "--write-baseline=known.json")
    project.write(GATED)
    assert reported("--port", "--baseline=known.json") == [("example.py", 2, "ACC701"), ("example.py", 3, "ACC103")]
    assert port("--baseline=known.json")[0] == 0
    assert project.read("old.py") == GATED
    assert runs(project)


@pytest.mark.parametrize("form", ["full", "concise", "json", "sarif", "github", "gitlab", "html"])
def test_every_output_format_shows_the_gate_and_what_is_left(project, form):
    project.write({"example.py": GATED, "scan.py": "import scan_cuda\n"})
    for flags, code in ([], "ACC701"), (["--fix"], "ACC703"):
        status, out, _ = cli("--port", f"--output-format={form}", *flags)
        assert status == 1
        assert code in (str(json.loads(out)) if form in ("json", "sarif", "gitlab") else out)


def test_the_setting_and_the_flag_that_overrides_it(project):
    project.write({"example.py": LIBRARY, "accel-lint.toml": "port = true\n"})
    assert reported() == FOUND
    assert reported("--no-port") == []


def test_the_cache_keeps_the_two_questions_apart(project):
    project.write(LIBRARY)
    assert [reported(), reported("--port"), reported(), reported("--port")] == [[], FOUND, [], FOUND]


def test_the_python_api(project):
    assert accel_lint.lint_source(LIBRARY) == []
    assert [finding.code for finding in accel_lint.lint_source(LIBRARY, port=True)] == ["ACC701", "ACC103"]
    result = accel_lint.fix_source(GATED, port=True)
    assert not result.remaining
    assert runs(project.write(result.source))
