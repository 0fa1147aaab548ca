"""Run what on_cuda.py wrote into FOLDER, and compare each fixed version with its original. Needs only torch and a GPU.

The exit status is 1 if any differs in what it prints, how it ends, its random state or its use of the GPU.
"""

import argparse
import difflib
import importlib
import multiprocessing
import os
import random
import runpy
import shutil
import signal
import sys
import tempfile
import traceback
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

torch = importlib.import_module("torch")
SECONDS = 90
FORK = multiprocessing.get_context("fork")


class Outcome(NamedTuple):
    lines: list[str]
    error: str


def traces() -> Iterator[str]:
    """What a program leaves behind, whether or not it prints it."""
    yield f"CPU's random state: {zlib.crc32(bytes(torch.get_rng_state().tolist()))}"
    if torch.cuda.is_initialized():
        yield f"GPU's random state: {zlib.crc32(bytes(torch.cuda.get_rng_state().tolist()))}"
        yield f"used the GPU's memory: {torch.cuda.memory_stats().get('allocation.all.allocated', 0) > 0}"


def execute(folder: Path, output: Path, errors: Path) -> None:
    os.chdir(folder)
    for number, path in enumerate((output, errors), 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv, sys.path[0] = ["main.py"], str(folder)
    multiprocessing.set_start_method(None, force=True)
    signal.alarm(SECONDS)
    random.seed(0)
    torch.manual_seed(0)
    try:
        runpy.run_path(str(folder / "main.py"), run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise
    except Exception:
        traceback.print_exc()
        sys.exit(1)
    print(*traces(), sep="\n", file=sys.__stdout__, flush=True)


def run(version: Path) -> Outcome:
    # This process has torch loaded and no GPU started, so a program begins at once and as in a new process.
    with tempfile.TemporaryDirectory() as scratch:
        folder, output, errors = (Path(scratch, name) for name in ("program", "output", "errors"))
        shutil.copytree(version, folder)
        process = FORK.Process(target=execute, args=(folder, output, errors))
        process.start()
        process.join()
        printed, said = (path.read_text(errors="replace").replace(scratch, "") for path in (output, errors))
    last = "\n".join(said.splitlines()[-8:])
    return Outcome(printed.splitlines(), f"status {process.exitcode}\n{last}" if process.exitcode else "")


def differences(before: Outcome, after: Outcome) -> list[str]:
    changed = [*difflib.unified_diff(before.lines, after.lines, n=0, lineterm="")][2:]
    return [*(line for line in changed if not line.startswith("@@")), *after.error.splitlines()]


def compare(program: Path) -> tuple[str, list[str]]:
    """The verdict, and the lines that explain it."""
    before = run(program / "original")
    if before.error:
        return "the original fails", before.error.splitlines()
    versions = sorted(each for each in program.iterdir() if each.name != "original")
    found = [f"{each.name}: {line}" for each in versions for line in differences(before, run(each))]
    if not found:
        return "same", []
    return "differs" if run(program / "original") == before else "the original varies", found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    programs, verdicts = sorted(parser.parse_args().folder.resolve().iterdir()), []
    torch.set_num_threads(1)
    importlib.import_module("torch._dynamo")  # which every optimizer would take seconds to load
    with ProcessPoolExecutor(mp_context=FORK) as pool:
        for program, (verdict, lines) in zip(programs, pool.map(compare, programs), strict=True):
            verdicts.append(verdict)
            print(f"{program.name}: {verdict}", *lines, sep="\n    ", flush=True)
    print(f"torch {torch.__version__}:", ", ".join(f"{each}: {verdicts.count(each)}" for each in sorted({*verdicts})))
    sys.exit("differs" in verdicts or "same" not in verdicts)


if __name__ == "__main__":
    main()
