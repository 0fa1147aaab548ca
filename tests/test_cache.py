import os
import subprocess
import sys

import pytest
from commands import cli

GUARDED = "import torch\nfrom flags import ready\n\ndef run():\n    if ready():\n        torch.cuda.ipc_collect()\n"
KERNEL = {"pkg/__init__.py": "def run():\n    from . import kernel\n", "pkg/kernel.py": "import triton\n"}


def output(project, *arguments):
    """What a run prints, which is checked against a run with no cache."""
    cached = project.run("--output-format", "json", *arguments)
    assert (cached.stdout, cached.stderr) == (project.run("--output-format", "json", "-n", *arguments).stdout, "")
    return cached.stdout


def shelves(project):
    return list((project.root / ".accel_lint_cache").glob("*.json"))


def test_a_cached_run_gives_the_same_and_does_not_import_libcst(project):
    first = output(project.write("import torch\n\ndef run(x):\n    return x.cuda()\n"))
    assert "ACC103" in first
    assert output(project) == first
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "accel_lint"], capture_output=True, text=True)
    assert "ACC103" in done.stdout
    assert "libcst" not in done.stderr
    assert project.read(".accel_lint_cache/.gitignore") == "*\n"


@pytest.mark.parametrize(
    ("before", "change", "path"),
    [
        ({"a.py": "x.cpu( )\n"}, {"a.py": "x.cuda()\n"}, "a.py"),
        (
            {"a.py": GUARDED, "flags.py": "import torch\ndef ready():\n    return torch.cuda.is_available()\n"},
            {"flags.py": "def ready():\n    return True\n"},
            "a.py",
        ),
        ({"a.py": GUARDED.replace("ready", "is_cuda")}, {"flags.py": "def is_cuda():\n    return True\n"}, "a.py"),
        (KERNEL, {"pkg/eager.py": "from .kernel import anything\n"}, "pkg/kernel.py"),
        (KERNEL, {"pkg/__init__.py": "\n"}, "pkg/kernel.py"),
        ({"a.py": "import triton\n", "requirements.txt": "triton\n"}, {"requirements.txt": "torch\n"}, "a.py"),
        ({"a.cpp": '#include "a.h"\n', "a.h": "\n"}, {"a.h": "#include <cuda_bf16.h>\n"}, "a.cpp"),
        ({"a.py": "x.cuda()\n", "accel-lint.toml": 'ignore = ["ACC103"]\n'}, {"accel-lint.toml": "\n"}, "a.py"),
    ],
    ids=["content", "guard", "new-module", "new-importer", "lost-importer", "dependency", "header", "settings"],
)
def test_a_change_refreshes_the_files_that_rest_on_it(project, before, change, path):
    assert output(project.write(before), path) == "[]\n"
    times = {name: os.stat(project.root / name) for name in change if name in before}
    project.write(change)
    for name, status in times.items():
        os.utime(project.root / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert output(project, path) != "[]\n"


def test_results_that_rest_on_very_much_fall_together(project, monkeypatch):
    monkeypatch.setattr("accel_lint.project.view._MOST_INPUTS", 1)
    files = {"a.py": GUARDED, "b.py": GUARDED, "flags.py": "from probes import ready\n", ".gitignore": "probes.py\n"}
    project.write(files | {"probes.py": "import torch\ndef ready():\n    return torch.cuda.is_available()\n"})
    assert cli().status == 0
    assert "\\u0001" in shelves(project)[0].read_text()
    project.write({"probes.py": "def ready():\n    return True\n"})
    assert cli("--output-format=concise", "b.py").out.startswith("b.py:6:9: ACC202")


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"103", b"999")]
)
def test_a_corrupt_cache_costs_only_time(project, damage):
    first = output(project.write("x.cuda()\n"))
    (shelf,) = shelves(project)
    shelf.write_bytes(damage(shelf.read_bytes()))
    assert output(project) == first


def test_a_cache_that_cannot_be_written_costs_only_time(project):
    assert "ACC103" in output(project.write({"a.py": "x.cuda()\n", ".accel_lint_cache": "a file"}))


def test_runs_can_share_a_cache(project):
    project.write({f"f{number}.py": "x.cuda()\n" for number in range(4)})
    commands = [[sys.executable, "-m", "accel_lint", "-q", f"f{number}.py"] for number in range(4)]
    assert [each.wait() for each in [subprocess.Popen(c, stdout=subprocess.DEVNULL) for c in commands]] == [1] * 4
    assert output(project).count('"ACC103"') == 4


def test_the_library_leaves_no_cache(project):
    assert project.write("x.cuda()\n").lint()
    assert not shelves(project)


def test_a_new_unguarded_caller_brings_the_finding_back(project):
    caller = "from .kernel import launch\n\ndef run(x):\n    {}launch(x)\n"
    kernel = "import torch\n\ndef launch(x):\n    torch.cuda.ipc_collect()\n"
    files = {"pyproject.toml": "", "house/__init__.py": "", "house/kernel.py": kernel}
    assert project.write({**files, "house/first.py": caller.format("x.is_cuda and ")}).run().returncode == 0
    assert "ACC202" in project.write({"house/second.py": caller.format("")}).run().stdout
    assert project.write({"house/second.py": caller.format("x.is_cuda and ")}).run().returncode == 0


def test_a_few_files_leave_a_large_cache_alone(project):
    moves = "".join(f"def run_{number}(x):\n    return x.cuda()\n" for number in range(200))
    project.write({**{f"{name}.py": moves for name in "abcdef"}, "g.py": "x = 1\n"}).run()
    (stored,) = shelves(project)
    before = stored.read_bytes()
    assert len(before) > 200_000
    assert "ACC103" in output(project.write({"g.py": "def run(x):\n    return x.cuda()\n"}), "g.py")
    assert stored.read_bytes() == before
    assert "g.py" in output(project)


def test_a_path_that_is_made_of_an_unknown_value_is_no_input(project):
    program = "from hydra import compose\n\ndef read(name):\n    return compose(config_name=name)\n"
    config = "strategy:\n  _target_: lightning.pytorch.strategies.DDPStrategy\n  process_group_backend: nccl\n"
    done = project.write({"configs/base.yaml": config, "tools/read.py": program}).run()
    assert (done.returncode, done.stderr) == (0, "")
