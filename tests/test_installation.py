"""Install the package as users do, outside the checkout. Dependencies are borrowed, so no package index is needed."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
import tomli
import yaml
from commands import HAZARD, commit, git, unavailable
from packaging.requirements import Requirement
from support import REPOSITORY

from accel_lint.engine.registry import registry

PACKAGES = {"accel_lint": "accel_lint", "rules": "accel_lint/rules", "codemods": "accel_lint/codemods"}
LEFT_OUT = shutil.ignore_patterns("__pycache__", "*.egg-info", "build", ".*_cache")


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def borrow(requirements, folder):
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            installed = distribution(requirement.name)
            for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
                if not (folder / name).exists():
                    (folder / name).symlink_to(installed.locate_file(name))
            borrow(installed.requires or [], folder)


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """An environment in which pip finds the declared dependencies, and nothing else, already installed."""
    folder = tmp_path_factory.mktemp("dependencies")
    declared = tomli.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    borrow([*declared, "setuptools"], folder)
    # pip reads this variable backwards: "0" turns isolation off.
    return {"PYTHONPATH": str(folder), "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_COMPILE": "0"}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in PACKAGES:
        shutil.copytree(REPOSITORY / name, folder / name, ignore=LEFT_OUT)
    for name in ("pyproject.toml", "README.md", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, folder)
    clean = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for command in ("init -q", "add -A", "-c user.name=Test -c user.email=test@example.com commit -qm Release"):
        git(*command.split(), cwd=folder, env=clean)
    return folder


def environment_with(folder, offline, *packages):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(offline["PYTHONPATH"])
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *packages, env=os.environ | offline)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """Built from the source distribution, so that is checked too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, clone)
    return next(folder.glob("*.whl"))


def test_wheel_has_every_module_and_data_file(wheel, clone):
    expected = {
        f"{installed}/{path.relative_to(clone / name).as_posix()}"
        for name, installed in PACKAGES.items()
        for path in (clone / name).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_runs_outside_the_checkout(project, tmp_path, offline, wheel, clone, origin):
    scripts = environment_with(tmp_path / "env", offline, wheel if origin == "wheel" else f"git+{clone.as_uri()}")
    project.write(HAZARD)
    assert run(scripts / "python", "-c", "import accel_lint; print(accel_lint.__file__)").startswith(str(tmp_path))
    assert len(run(scripts / "accel-lint", "--list-rules").splitlines()) == len(registry().rules)
    assert "ACC201" in run(scripts / "accel-lint", "--output-format=html", status=1)
    assert "Fixed 1 finding" in run(scripts / "python", "-m", "accel_lint", "--fix")


def test_example_plugin(project, tmp_path, offline, wheel):
    plugin = shutil.copytree(REPOSITORY / "examples/plugin", tmp_path / "plugin", ignore=LEFT_OUT)
    command = environment_with(tmp_path / "env", offline, wheel, plugin) / "accel-lint"
    project.write(
        {
            "a.py": "import mylib.gpu as g\ng.cuda_barrier()\ng.cuda_barrier()  # noqa: HR001\nother.cuda_barrier()\n",
            "b.py": "from mylib.gpu import cuda_barrier as wait\nwait()\n",
        }
    )
    (left,) = json.loads(run(command, "--fix", "--output-format=json", status=1))
    assert (left["code"], Path(left["filename"]).name, left["location"]["row"]) == ("HR001", "b.py", 2)
    assert "imported by name" in left["no_fix_reason"]
    assert project.read("a.py").splitlines()[1:3] == ["g.device_barrier()", "g.cuda_barrier()  # noqa: HR001"]
    assert "gpu.device_barrier()" in run(command, "--explain", "cuda-barrier")
    assert run(command, "--target=rocm") == "All checks passed!\n"


def test_a_plugin_that_does_not_load_is_named(project):
    entry = "[accel_lint.plugins]\nbad = bad_rules\n"
    project.write({"bad-1.dist-info/METADATA": "Name: bad", "bad-1.dist-info/entry_points.txt": entry})
    done = project.write({"bad_rules.py": "1 / 0"}).run()
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot load the plugin bad_rules: ZeroDivisionError" in done.stderr


def test_a_codemod_for_a_misspelt_rule_is_an_error(project):
    entry = "[accel_lint.plugins]\nbad = bad_rules\n"
    project.write({"bad-1.dist-info/METADATA": "Name: bad", "bad-1.dist-info/entry_points.txt": entry})
    plugin = "from accel_lint.rule import codemod\nfix = codemod('cuda-methd')(print)"
    done = project.write({"bad_rules.py": plugin}).run()
    assert done.returncode == 2
    assert "unknown rule 'cuda-methd'; did you mean 'cuda-method'?" in done.stderr


def test_pre_commit_hook(repository, tmp_path, offline, clone):
    def hook(*arguments, status):
        git("add", "-A")
        environment = os.environ | offline | {"PRE_COMMIT_HOME": str(tmp_path / "hooks")}
        return run(sys.executable, "-m", "pre_commit", "run", *arguments, status=status, env=environment)

    def configure(*arguments):
        hooks = [{"id": "accel-lint", "args": ["--output-format=concise", *arguments]}]
        entry = {"repo": str(clone), "rev": git("rev-parse", "HEAD", cwd=clone).strip(), "hooks": hooks}
        repository.write({".pre-commit-config.yaml": json.dumps({"repos": [entry]})})

    container = "docker run --device=/dev/kfd image"
    reported = {
        "a.py": HAZARD,
        "bin/train": "#!/usr/bin/env python\n" + HAZARD,
        "b.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": HAZARD}]}),
        "c.cpp": "__global__ void kernel() {}\n",
        "d.hip": "// accel-lint: ignore-file[cuda-in-cpp]\n",
        "run.sh": container + "\n",
        ".github/workflows/ci.yml": f"jobs:\n  a:\n    steps:\n      - run: {container}\n",
        "requirements.txt": "flash-attn\n",
    }
    repository.write(
        {**reported, "vendor/e.py": HAZARD, "README.md": HAZARD, "accel-lint.toml": 'exclude = ["vendor"]'}
    )
    configure()
    assert set(re.findall(r"^([^:\n]+):(?:cell )?\d.* ACC\d", hook(status=1), re.MULTILINE)) == set(reported)

    repository.run("--write-baseline=known.json")
    configure("--baseline=known.json", "--fix")
    hook(status=0)
    commit()
    repository.write({"a.py": HAZARD + "torch.cuda.synchronize(0)\n"})
    assert "files were modified by this hook" in hook(status=1)
    assert repository.read("a.py") == HAZARD + "torch.accelerator.synchronize(0)\n"


def test_github_action(repository, tmp_path, offline, clone):
    """Runs the action's shell steps as the runner would."""
    if not shutil.which("bash"):
        unavailable("bash is not on the PATH")
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text(encoding="utf-8"))
    install, lint = (step for step in action["runs"]["steps"] if "run" in step)

    def perform(step, status, **given):
        values = {f"inputs.{name}": given.get(name, each["default"]) for name, each in action["inputs"].items()}
        values["steps.python.outputs.python-path"] = sys.executable
        variables = {name: values[value.strip("${} ")] for name, value in step["env"].items()}
        runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(clone)}
        assert "${{" not in step["run"]
        return run(
            "bash", "-eo", "pipefail", "-c", step["run"], status=status, env=os.environ | offline | runner | variables
        )

    site = tmp_path / f"accel-lint/lib/python3.{sys.version_info.minor}/site-packages"
    site.mkdir(parents=True)
    (site / "0-borrowed.pth").write_text(f"import sys; sys.path.insert(0, {offline['PYTHONPATH']!r})")
    perform(install, 0)
    repository.write({"my dir/a.py": HAZARD, "b.py": HAZARD})
    commit()
    git("branch", "$(touch${IFS}ran)")
    annotation = perform(lint, 1, args="'my dir' --target mps")
    assert re.fullmatch(r"::error title=[^\n]*,file=my dir/a.py,line=3,[^\n]*\n", annotation)
    assert perform(lint, 0, **{"changed-since": "$(touch${IFS}ran)"}) == ""
    assert not (repository.root / "ran").exists()
    assert "cannot split the input args" in perform(lint, 2, args="'my dir")
    perform(lint, 1, **{"output-format": "sarif", "output-file": "out dir/a.sarif"})
    assert len(json.loads(repository.read("out dir/a.sarif"))["runs"][0]["results"]) == 2
