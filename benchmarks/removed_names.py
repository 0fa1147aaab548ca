"""Write accel_lint/facts/removed_imports.toml: what could be imported from an old torch or torchvision, and now cannot.

It reads the sources in the wheels, and runs none of them. A module whose names cannot all be seen is passed over.
"""

import ast
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "accel_lint" / "facts" / "removed_imports.toml"
OLD = (
    *(f"torch=={each}" for each in ("1.0.1", "1.2.0", "1.4.0", "1.7.1", "1.10.2", "1.13.1")),
    *(f"torchvision=={each}" for each in ("0.3.0", "0.5.0", "0.8.2", "0.11.3", "0.14.1")),
)
NEW = ("torch==2.7.0", "torchvision==0.22.0")
# What programs import from. The rest is thousands of names that only torch itself uses.
READ = (
    *("torch._jit_internal", "torch._utils", "torch.autograd", "torch.functional", "torch.hub", "torch.nn.functional"),
    *("torch.nn._functions", "torch.nn.backends", "torch.nn.init", "torch.nn.modules", "torch.nn.parallel"),
    *("torch.nn.utils", "torch.optim", "torch.serialization", "torch.tensor", "torch.utils.checkpoint"),
    *("torch.utils.data", "torch.utils.model_zoo", "torch.utils.trainer", "torchvision.datasets", "torchvision.models"),
    *("torchvision.ops", "torchvision.transforms", "torchvision.utils"),
)
UNSEEN = ("torch.utils.data.datapipes", "torch.utils.data.communication")
Modules = dict[str, ast.Module]


def modules_in(pin: str, python: str, platform: str) -> Modules:
    """The wheels for macOS are the smallest."""
    with tempfile.TemporaryDirectory() as scratch:
        wheel = ["--only-binary", ":all:", "--python-version", python, "--platform", platform]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", "--no-deps", *wheel, "-d", scratch, pin], check=True
        )
        with zipfile.ZipFile(next(Path(scratch).iterdir())) as archive:
            paths = (each for each in archive.namelist() if each.endswith(".py"))
            named = {each.removesuffix(".py").removesuffix("/__init__").replace("/", "."): each for each in paths}
            return {name: ast.parse(archive.read(path)) for name, path in named.items() if is_read(name)}


def is_read(module: str) -> bool:
    return any(f"{module}.".startswith(f"{each}.") for each in READ) and not module.startswith(UNSEEN)


def offered(module: ast.Module) -> Iterator[str]:
    """What it defines, and what it passes on from the rest of its package."""
    for statement in module.body:
        match statement:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                yield name
            case ast.ImportFrom(source, aliases, level) if level or (source or "").startswith("torch"):
                yield from (each.asname or each.name for each in aliases)


def bound(node: ast.AST) -> Iterator[str]:
    """At least its global names. "*" stands for those that cannot be seen."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield "*" if node.name == "__getattr__" else node.name
        return
    if isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name):
        yield "*" if node.id == "globals" else node.id
    for child in ast.iter_child_nodes(node):
        yield from bound(child)


def main() -> None:
    new = {name: tree for pin in NEW for name, tree in modules_in(pin, "3.11", "macosx_14_0_arm64").items()}
    modules, names = set[str](), dict[str, set[str]]()
    for pin in OLD:
        for module, tree in modules_in(pin, "3.7", "macosx_10_9_x86_64").items():
            if module not in new:
                modules.add(module)
            elif "*" not in (kept := set(bound(new[module]))):
                gone = (each for each in set(offered(tree)) - kept if f"{module}.{each}" not in new)
                names.setdefault(module, set()).update(each for each in gone if not each.startswith(("*", "__")))
    outermost = sorted(each for each in modules if each.rpartition(".")[0] not in modules)
    lines = ["# Written by benchmarks/removed_names.py. Do not edit.", ""]
    lines += [
        f"old = {json.dumps(OLD)}",
        f"new = {json.dumps(NEW)}",
        f"modules = {json.dumps(outermost)}",
        "",
        "[names]",
    ]
    lines += (f'"{module}" = {json.dumps(sorted(gone))}' for module, gone in sorted(names.items()) if gone)
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
