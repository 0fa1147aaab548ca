"""Time accel-lint beside a bare `ast` walk, ruff and TorchFix, in one run. docs/performance.md has the method."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from releases import STORE, release

BASELINE = """import ast, pathlib
for path in pathlib.Path().rglob("*.py"):
    try:
        sum(1 for _ in ast.walk(ast.parse(path.read_bytes())))
    except SyntaxError:
        pass
"""
LINT = [sys.executable, "-m", "accel_lint", "--output-format", "concise"]
WALK = [sys.executable, "-W", "ignore", "-c", BASELINE]
BAN = 'lint.flake8-tidy-imports.banned-api."torch.cuda".msg="banned"'
RUFF = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select", "TID251", "--config", BAN]
FUNCTION = '''def step_{n}(x, scale):
    """One of many."""
    y = x * scale
    if y.sum() > {n}:
        y = y.cuda()
    z = torch.ones({n}, device="cuda")
    torch.cuda.synchronize()
    return y + z


'''


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Of the largest process."""


def measure(command: Sequence[str], folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{' '.join(command[:4])} failed with status {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def table(title: str, runs: dict[str, Callable[[], Cost]], repeats: int) -> None:
    """The first run is what the others are compared with. They take turns, so that all meet the same load."""
    rounds = [[run() for run in runs.values()] for _ in range(repeats)]
    print(f"\n{title}")
    for index, name in enumerate(runs):
        ratio = statistics.median(costs[index].seconds / costs[0].seconds for costs in rounds)
        print(f"  {name:32}{ratio:8.2f}x {max(costs[index].megabytes for costs in rounds):6.0f} MB", flush=True)


def fixing(folder: Path, *flags: str) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        return measure([*LINT, "--no-cache", "--fix", *flags], Path(shutil.copytree(folder, Path(scratch, "copy"))))


def compare_tools(folder: Path, repeats: int) -> None:
    measure(LINT, folder)  # fills the cache
    runs = {
        "ast.parse and ast.walk": lambda: measure(WALK, folder),
        "accel-lint, no cache": lambda: measure([*LINT, "--no-cache"], folder),
        "accel-lint, cached": lambda: measure(LINT, folder),
        "ruff TID251, no cache": lambda: measure(RUFF, folder),
        "accel-lint --fix": lambda: fixing(folder),
        "accel-lint --port --fix": lambda: fixing(folder, "--port"),
    }
    table(folder.name, runs, repeats)


def after_an_edit(folder: Path, path: str) -> Cost:
    with open(folder / path, "a", encoding="utf-8") as file:
        file.write("# edited\n")
    return measure([*LINT, path], folder)


def compare_one_file(folder: Path, path: str, repeats: int) -> None:
    measure(LINT, folder)  # fills the cache
    runs = {
        "import libcst": lambda: measure([sys.executable, "-c", "import libcst"], folder),
        "accel-lint, no cache": lambda: measure([*LINT, "--no-cache", path], folder),
        "accel-lint, changed, warm cache": lambda: after_an_edit(folder, path),
    }
    table(path, runs, repeats * 3)


def compare_torchfix(folder: Path, scratch: Path, repeats: int) -> None:
    """TorchFix pins an old LibCST, so it gets an environment of its own."""
    environment = scratch / "torchfix"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin" / "pip", "install", "-q", "torchfix"], check=True)
    runs = {
        "ast.parse and ast.walk": lambda: measure(WALK, folder),
        "accel-lint, no cache": lambda: measure([*LINT, "--no-cache"], folder),
        "TorchFix": lambda: measure([str(environment / "bin" / "torchfix"), "."], folder),
    }
    table(folder.name, runs, repeats)


def compare_file_sizes(scratch: Path, repeats: int) -> None:
    def one_file(lines: int) -> Callable[[], Cost]:
        functions = "".join(FUNCTION.format(n=n) for n in range(lines // FUNCTION.count("\n")))
        folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / "large.py").write_text(f"import torch\n\n\n{functions}")
        return lambda: measure([*LINT, "--no-cache"], folder)

    table("one file, three findings in every ten lines", {f"{n} lines": one_file(n) for n in (5_000, 50_000)}, repeats)


def compare_project_sizes(folder: Path, scratch: Path) -> None:
    """The copies are packages of one project, so that what is kept for a project grows tenfold too."""
    large = scratch / "tenfold"
    (large / ".git").mkdir(parents=True)
    for number in range(10):
        shutil.copytree(folder, large / f"copy{number}", copy_function=os.link)
    runs = {
        "once": lambda: measure([*LINT, "--no-cache"], folder),
        "ten times": lambda: measure([*LINT, "--no-cache"], large),
    }
    table(f"{folder.name}, by size", runs, repeats=1)


def main() -> None:
    parts = ("tools", "one-file", "torchfix", "large-file", "large-project")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="run these parts; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    chosen = options.only or parts
    STORE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STORE) as name:
        scratch = Path(name)
        if "tools" in chosen:
            for pin in ("transformers==5.23.0", "sglang==0.5.23"):
                compare_tools(Path(shutil.copytree(release(pin), scratch / pin)), options.repeats)
        if "one-file" in chosen:
            copy = Path(shutil.copytree(release("sglang==0.5.23"), scratch / "edited"))
            compare_one_file(copy, "sglang/srt/layers/sampler.py", options.repeats)
        if "torchfix" in chosen:
            compare_torchfix(release("sglang==0.3.6"), scratch, options.repeats)
        if "large-file" in chosen:
            compare_file_sizes(scratch, options.repeats)
        if "large-project" in chosen:
            compare_project_sizes(release("sglang==0.5.23"), scratch)


if __name__ == "__main__":
    main()
