"""Real code to measure on: releases from the package index, unpacked once."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

STORE = Path(os.environ.get("ACCEL_LINT_CORPUS") or Path.home() / ".cache" / "accel-lint-corpus")


def release(pin: str) -> Path:
    """The files of a release such as `timm==1.0.31`. Copy them before changing any."""
    folder = STORE / pin.replace("==", "-")
    if not folder.exists():
        STORE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=STORE) as scratch:
            subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch, pin], check=True)
            (archive,) = Path(scratch).iterdir()
            unpacked, is_wheel = Path(scratch, "files"), archive.suffix == ".whl"
            shutil.unpack_archive(archive, unpacked, "zip" if is_wheel else None)
            (unpacked if is_wheel else next(unpacked.iterdir())).rename(folder)
    return folder
