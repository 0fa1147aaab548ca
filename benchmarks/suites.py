"""Run real packages' own tests on the CPU, before and after their code is fixed. Needs micromamba.

The exit status is 1 if a test that passed no longer does, or if a kind of fix changed nothing.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from releases import STORE, python_with_torch, release

TORCH = "2.13.0"
FIXES = (["--fix"], ["--fix", "--unsafe-fixes"])


class Suite(NamedTuple):
    pin: str
    requires: str
    tests: str
    """Arguments for pytest: the tests of the code that fixes change, less those that need a network."""


SUITES = {
    "accelerate": Suite(
        "accelerate==1.16.0",
        "huggingface_hub parameterized psutil pyyaml safetensors",
        "tests/test_modeling_utils.py tests/test_hooks.py tests/test_offload.py tests/test_kwargs_handlers.py"
        " tests/test_memory_utils.py tests/test_optimizer.py",
    ),
    "neuraloperator": Suite(
        "neuraloperator==2.0.0",
        "configmypy h5py matplotlib opt-einsum requests ruamel-yaml scipy tensorly tensorly-torch wandb zencfg",
        "neuralop/training/tests/test_trainer.py neuralop/data/transforms/tests/test_data_processor.py"
        " neuralop/layers/tests/test_sin_embeddings.py"
        " --deselect neuralop/training/tests/test_trainer.py::test_incremental",
    ),
    "skorch": Suite(
        "skorch==1.4.0",
        "flaky pandas pytest-cov scikit-learn tabulate tqdm",
        "--no-cov skorch/tests/test_utils.py skorch/tests/test_dataset.py skorch/tests/test_classifier.py"
        " skorch/tests/test_regressor.py",
    ),
}


def python_for(suite: Suite) -> Path:
    environment = STORE / "suites" / suite.pin.replace("==", "-")
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([python_with_torch(TORCH), "-m", "venv", "--system-site-packages", environment], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "pytest", *suite.requires.split()], check=True)
    return python


def passing(python: Path, suite: Suite, folder: Path) -> set[str]:
    report = folder.with_suffix(".xml")
    command = [str(python), "-B", "-m", "pytest", "-q", "--continue-on-collection-errors", f"--junitxml={report}"]
    variables = {"PYTHONPATH": f"{folder}{os.pathsep}{folder / 'src'}", "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [*command, *suite.tests.split()], cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True
    )
    if not report.exists():
        sys.exit(f"{suite.pin}: pytest did not start\n{done.stdout}{done.stderr}")
    cases = ElementTree.parse(report).iter("testcase")
    passed = (case for case in cases if not {each.tag for each in case} & {"failure", "error", "skipped"})
    return {f"{case.get('classname')}::{case.get('name')}" for case in passed}


def sources(folder: Path) -> set[tuple[Path, bytes]]:
    return {(path.relative_to(folder), path.read_bytes()) for path in folder.rglob("*.py")}


def is_unharmed(suite: Suite, scratch: Path) -> bool:
    python, original = python_for(suite), release(suite.pin, with_tests=True)
    before = passing(python, suite, shutil.copytree(original, scratch / "before"))
    print(f"{suite.pin}: {len(before)} tests pass", flush=True)
    is_sound = bool(before)
    for index, flags in enumerate(FIXES):
        folder = shutil.copytree(original, scratch / f"after{index}")
        command = [sys.executable, "-m", "accel_lint", "--no-cache", "--exit-zero", *flags]
        subprocess.run([*command, "--quiet"], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        changed = sources(folder) - sources(original)
        lost = sorted(before - passing(python, suite, folder))
        summary = f"{' '.join(flags)}: {len(changed)} files changed or added, {len(lost)} tests lost"
        print(f"    {summary}", *lost, sep="\n        ", flush=True)
        is_sound &= bool(changed) and not lost
    return is_sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", nargs="+", choices=SUITES, default=SUITES)
    with tempfile.TemporaryDirectory() as scratch:
        results = [is_unharmed(SUITES[name], Path(scratch, name)) for name in parser.parse_args().on]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
