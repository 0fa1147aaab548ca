"""Write programs into FOLDER as they are and after each kind of fix, for on_cuda_runner.py to compare on a GPU.

They are tests/fixtures/programs, or those that are named: a file, or a folder whose main.py is run.
"""

import argparse
import shutil
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import accel_lint

PROGRAMS = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "programs"


def kinds_of_fix(torch: str) -> dict[str, Mapping[str, Any]]:
    unsafe = {"unsafe_fixes": True, "min_torch": torch}
    return {
        "safe": {"min_torch": torch},
        "unsafe": unsafe,
        "port": {**unsafe, "port": True},
        "shim": {**unsafe, "api": "shim"},
        "old-torch": {**unsafe, "min_torch": "2.1"},
    }


def copy(program: Path, folder: Path) -> Path:
    (folder / ".git").mkdir(parents=True)  # which ends the search for settings
    if program.is_dir():
        shutil.copytree(program, folder, dirs_exist_ok=True)
    else:
        shutil.copy(program, folder / "main.py")
    return folder


def contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_versions(program: Path, folder: Path, torch: str) -> int:
    """Returns how many fixed versions differ from the original and from each other. Only those are kept."""
    home = folder / program.stem
    seen = [contents(copy(program, home / "original"))]
    for kind, settings in kinds_of_fix(torch).items():
        try:
            accel_lint.fix_paths(copy(program, home / kind), **settings)
        except accel_lint.AccelLintError as error:
            print(error)
        if (files := contents(home / kind)) in seen:
            shutil.rmtree(home / kind)
        else:
            seen.append(files)
    if len(seen) == 1:
        shutil.rmtree(home)
    return len(seen) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("programs", type=Path, nargs="*", default=sorted(PROGRAMS.glob("*.py")))
    parser.add_argument("--torch", required=True, help="the release on the GPU's machine, such as 2.11")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        counts = [*pool.map(partial(write_versions, folder=options.folder, torch=options.torch), options.programs)]
    print(f"{sum(map(bool, counts))} of {len(counts)} programs changed, in {sum(counts)} versions")


if __name__ == "__main__":
    main()
