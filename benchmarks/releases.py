"""Real code to measure on: releases from the package index, unpacked once."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.version import Version

STORE = Path(os.environ.get("ACCEL_LINT_CORPUS") or Path.home() / ".cache" / "accel-lint-corpus")


def release(pin: str, with_tests: bool = False) -> Path:
    """The files of a release such as `timm==1.0.31`. Copy them before changing any."""
    folder = STORE / (pin.replace("==", "-") + "-source" * with_tests)
    wanted = [pin, *["--no-binary", pin.partition("==")[0]] * with_tests]
    if not folder.exists():
        STORE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=STORE) as scratch:
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch, *wanted], check=True
            )
            (archive,) = Path(scratch).iterdir()
            unpacked, is_wheel = Path(scratch, "files"), archive.suffix == ".whl"
            shutil.unpack_archive(archive, unpacked, "zip" if is_wheel else None)
            (unpacked if is_wheel else next(unpacked.iterdir())).rename(folder)
    return folder


def python_with_torch(version: str) -> Path:
    """The Python of an environment with conda-forge's CPU build of that torch. Needs micromamba."""
    environment = STORE / "torch" / version
    if not (environment / "bin" / "python").exists():
        numpy = "numpy<2" if Version(version) < Version("2.4") else "numpy"
        python = "python<3.13" if Version(version) < Version("2.14") else "python<3.14"
        wanted = [f"pytorch-cpu={version}", python, numpy, "pip"]
        subprocess.run(["micromamba", "create", "-qy", "-p", environment, "-c", "conda-forge", *wanted], check=True)
    return environment / "bin" / "python"
