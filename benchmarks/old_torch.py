"""Fix code for old releases of torch, with each API, and run it on them. Needs micromamba.

The code is the rules' examples, every `torch.cuda` call that has a portable form, and tests/fixtures/programs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from releases import python_with_torch

import accel_lint
from accel_lint.engine.registry import registry
from accel_lint.facts.tables import table

HERE = Path(__file__).resolve().parent
RELEASES = ("1.13.1", "2.3.1", "2.4.1", "2.6.0", "2.7.1", "2.8.0", "2.9.1", "2.10.0", "2.13.0")
"""One for each release from which some fix is offered."""
NEWEST = RELEASES[-1]
DEEPSPEED = {"2.3.1": "0.14.2", NEWEST: "0.19.8"}
APIS = ("auto", "torch", "shim", "deepspeed")
ARGUMENTS = {
    "amp.custom_bwd": "len",
    "amp.custom_fwd": "len",
    "device": "0",
    "manual_seed": "0",
    "manual_seed_all": "0",
    "set_device": "0",
    "set_rng_state": "torch.get_rng_state()",
    "set_stream": "torch.cuda.Stream()",
    "stream": "None",
    "StreamContext": "None",
}
Outcomes = dict[str, Any]


class Subject(NamedTuple):
    name: str
    files: Mapping[str, str]
    """The last is the one that runs."""
    settings: Mapping[str, Any] = {}


def subjects() -> Iterator[Subject]:
    for rule in registry().rules:
        for index, example in enumerate(rule.examples):
            if example.filename.endswith(".py"):
                files = {**example.beside, example.filename: example.reported}
                yield Subject(f"{rule.name}-{index}", files, {"extend_select": [rule.code], "port": bool(rule.port)})
    names = [name for name, row in table("cuda_api").items() if "portable" in row]
    calls = (f"def {name.replace('.', '_')}():\n    torch.cuda.{name}({ARGUMENTS.get(name, '')})\n" for name in names)
    yield Subject("calls", {"calls.py": "\n\n".join(["import torch\n", *calls])})
    for path in sorted((HERE.parent / "tests" / "fixtures" / "programs").glob("*.py")):
        yield Subject(path.stem, {"program.py": path.read_text(encoding="utf-8")})


def python_with(version: str) -> Path:
    python = python_with_torch(version)
    if version in DEEPSPEED and not python.with_name("deepspeed").exists():
        wanted = [f"deepspeed=={DEEPSPEED[version]}", "setuptools<80"]
        subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
    return python


def run(version: str, paths: list[Path]) -> dict[Path, Outcomes]:
    command: list[str | Path] = [python_with(version), "-B", "-W", "ignore", HERE / "old_torch_runner.py", *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"torch {version}: {done.stderr[-2000:]}")
    return {Path(path): found for line in done.stdout.splitlines() for path, found in json.loads(line).items()}


def write(subject: Subject, folder: Path) -> Path:
    (folder / ".git").mkdir(parents=True)  # which ends the search for settings
    for name, text in subject.files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return path


def fixed(subject: Subject, folder: Path, api: str, version: str) -> Path | None:
    """The file to run, if fixes changed it."""
    path = write(subject, folder)
    before = path.read_bytes()
    accel_lint.fix_paths(folder, unsafe_fixes=True, api=api, min_torch=version.rpartition(".")[0], **subject.settings)
    return path if path.read_bytes() != before else None


def faults(before: Outcomes, after: Outcomes, on_newest: Outcomes) -> Iterator[str]:
    yield from (f"`{name}` is not in this release" for name in after["missing"] if name not in before["missing"])
    for name, now in after["runs"].items():
        then = before["runs"].get(name, {"error": "it did not exist"})
        if not then["error"] and now != then:
            yield f"{name} ran, and now gives {now['error'] or repr(now['output'])}"
        elif now["error"] and now["error"] != then["error"] and not before["missing"]:
            if not on_newest["runs"].get(name, now)["error"]:
                yield f"{name} runs on torch {NEWEST}, but here gives {now['error']}"


def check(version: str, apis: list[str], chosen: list[Subject], scratch: Path) -> int:
    written = {
        api: {each.name: fixed(each, scratch / api / each.name, api, version) for each in chosen} for api in apis
    }
    fixable = (each for each in chosen if any(written[api][each.name] for api in apis))
    originals = {each.name: write(each, scratch / "before" / each.name) for each in fixable}
    before, count = run(version, [*originals.values()]), 0
    for api in apis:
        changed = {name: path for name, path in written[api].items() if path}
        after = run(version, [*changed.values()])
        raising = [path for path, found in after.items() if any(each["error"] for each in found["runs"].values())]
        on_newest = {**after, **(run(NEWEST, raising) if raising and version != NEWEST else {})}
        found = [
            f"    {name}: {fault}"
            for name, path in changed.items()
            for fault in faults(before[originals[name]], after[path], on_newest[path])
        ]
        summary = f"{len(changed)} changed, {len(changed) - len(raising)} run to the end, {len(found)} faults"
        print(f"torch {version}, --api {api}: {summary}", *found, sep="\n", flush=True)
        count += len(found)
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", nargs="+", choices=RELEASES, default=RELEASES)
    parser.add_argument("--api", nargs="+", choices=APIS, default=APIS)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the fixed code")
    options, count = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for version in options.torch:
            # From torch 2.7 `auto` is `torch`.
            skipped = {"deepspeed": version not in DEEPSPEED, "torch": version in RELEASES[RELEASES.index("2.7.1") :]}
            apis = [each for each in options.api if not skipped.get(each)]
            count += check(version, apis, [*subjects()], (options.keep or Path(scratch)).resolve() / version)
    sys.exit(f"{count} faults" if count else None)


if __name__ == "__main__":
    main()
