"""Show every finding and fix that differs between two commits, over real code. Run it from the repository's root."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from releases import STORE, release

RELEASES = ("deepspeed==0.19.8", "diffusers==0.42.1", "sglang==0.5.23", "timm==1.0.31", "torchtitan==0.3.0")
Place = tuple[str, int, int, str]


def installed(commit: str) -> Path:
    """The Python of an environment that has this commit."""
    environment = STORE / "commits" / commit
    python = environment / "bin" / "python"
    if not (environment / "bin" / "accel-lint").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", f"git+{Path.cwd().as_uri()}@{commit}"], check=True)
    return python


def report(python: Path | str, folder: Path, flags: list[str]) -> str:
    command = [python, "-m", "accel_lint", "--no-cache", "--exit-zero", "--output-format", "json", *flags]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def findings(revision: str | None, source: str, folder: Path, flags: list[str]) -> dict[Place, Any]:
    """Those of a commit, or for None of the accel-lint that this Python has. A release is run once for a commit."""
    if revision is None:
        text = report(sys.executable, folder, flags)
    else:
        commit = subprocess.check_output(["git", "rev-parse", f"{revision}^{{commit}}"], text=True).strip()
        kept = STORE / "commits" / f"{commit}-{folder.name}{''.join(flags)}.json"
        if "==" not in source or not kept.exists():
            kept.write_text(report(installed(commit), folder, flags))
        text = kept.read_text()
    rows = json.loads(text)
    return {(row["filename"], row["location"]["row"], row["location"]["column"], row["code"]): row for row in rows}


def describe_fix(row: Any) -> str:
    fix = row["fix"]
    return f"{fix['applicability']} {[edit['content'] for edit in fix['edits']]}" if fix else "none"


def changes(old: Any, new: Any) -> Iterator[tuple[str, str]]:
    if old is None or new is None:
        yield "new" if new else "gone", (new or old)["message"]
        return
    if old["message"] != new["message"]:
        yield "message", f"{old['message']}\n    {new['message']}"
    if old["fix"] != new["fix"]:
        yield "fix", f"{describe_fix(old)}\n    {describe_fix(new)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", help="a commit")
    parser.add_argument("new", nargs="?", help="a commit; default: the installed accel-lint")
    parser.add_argument("--port", action="store_true", help="compare what a port reports")
    parser.add_argument("--on", nargs="+", default=RELEASES, help="releases such as timm==1.0.31, or folders")
    options = parser.parse_args()
    for source in options.on:
        folder = release(source) if "==" in source else Path(source).resolve()
        old, new = (
            findings(revision, source, folder, ["--port"] * options.port) for revision in (options.old, options.new)
        )
        counts: Counter[str] = Counter()
        for place in sorted(old.keys() | new.keys()):
            path, row, _, code = place
            for kind, detail in changes(old.get(place), new.get(place)):
                counts[kind] += 1
                print(f"{kind} {code} {(folder / path).relative_to(folder.parent)}:{row}\n    {detail}")
        summary = ", ".join(f"{kind} {count}" for kind, count in sorted(counts.items())) or "no difference"
        print(f"{source}: {len(old)} findings before, {len(new)} after; {summary}", flush=True)


if __name__ == "__main__":
    main()
