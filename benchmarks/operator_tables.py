"""Write accel_lint/facts/operators.toml from torch's and the vendors' own sources. Needs micromamba and git.

A function is listed for a backend if every one of torch's samples for it runs an operator that has no kernel there.
"""

import argparse
import ast
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from releases import python_with_torch

from accel_lint.core.targets import release, release_text

HERE = Path(__file__).resolve().parent
TABLE = HERE.parent / "accel_lint" / "facts" / "operators.toml"
RELEASES = ("2.8.0", "2.9.1", "2.10.0", "2.13.0")
"""The list of what MPS lacks has been in torch's package since 2.8."""
Tree = tuple[str, list[Any]]


class Clone(NamedTuple):
    name: str
    folder: str
    revision: str = "HEAD"

    def git(self, *arguments: str) -> str:
        return subprocess.run(["git", "-C", self.folder, *arguments], check=True, capture_output=True, text=True).stdout

    def read(self, path: str) -> str:
        return self.git("show", f"{self.revision}:{path}")

    @property
    def origin(self) -> str:
        return f"{self.name} at {self.git('rev-parse', self.revision).strip()}"


def family(schema: str) -> str:
    """`linalg_eig` for `linalg_eig.out(...)`. The profiler does not tell overloads apart."""
    return re.split(r"[.(]", schema)[0].removesuffix("_")


def dispatch_keys(text: str) -> dict[str, set[str]]:
    """For each family in a native_functions.yaml. "Composite" stands for an overload that calls other operators."""
    found: dict[str, set[str]] = defaultdict(set)
    for entry in yaml.load(text, yaml.CSafeLoader):
        keys = {key.strip() for listed in entry.get("dispatch", ()) for key in listed.split(",")}
        keys |= {"CPU", "CUDA"} if "ufunc_inner_loop" in entry else set()
        is_composite = any(key.startswith("Composite") for key in keys) or not (keys or "structured_delegate" in entry)
        found[family(entry["func"])] |= keys | ({"Composite"} if is_composite else set())
    return found


def kernels_run(trees: Iterable[Tree], keys: dict[str, set[str]], caller: str = "") -> Iterator[str]:
    """The operators that need a kernel of the backend's. What the CPU's own kernel calls in turn does not count."""
    for name, children in trees:
        known = keys.get(family(name), set())
        if "CPU" not in known:
            yield from kernels_run(children, keys, name)
        elif "Composite" not in known or caller == name:
            yield from [family(name)] * ("CUDA" in known)
        else:
            yield from kernels_run((each for each in children if family(name) in each[0]), keys, name)


def unimplemented_on_mps(package: Path) -> set[str]:
    """The table is local to a function that exists only on a Mac, so it is read and not imported."""
    tree = ast.parse((package / "testing/_internal/common_mps.py").read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Dict):
            if (
                ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
                == "UNIMPLEMENTED_XFAILLIST"
            ):
                pairs = zip(node.value.keys, node.value.values, strict=True)
                return {ast.literal_eval(key) for key, dtypes in pairs if key and ast.unparse(dtypes) == "None"}
    raise SystemExit(f"{package} has no UNIMPLEMENTED_XFAILLIST")


def on_xpu(clone: Clone) -> tuple[set[str], set[str]]:
    """What is sent to the CPU, and every word that may name a kernel: some are registered in C++ alone."""
    listed = re.search(r"fallback_list = \{(.*?)\}", clone.read("src/ATen/native/xpu/XPUFallback.template"), re.DOTALL)
    assert listed, "the list of fallbacks has moved"
    registered = clone.git("grep", "-hoE", '"(aten::)?[a-z_0-9.A-Z]+"', clone.revision, "--", "src/ATen")
    keys = dispatch_keys(clone.read("yaml/native/native_functions.yaml"))
    names = (each.strip('"').removeprefix("aten::") for each in registered.split())
    return set(map(family, re.findall(r'"(.+?)"', listed[1]))), {*keys, *map(family, names)}


def on_npu(plugin: Clone, adapter: Clone) -> set[str]:
    """What has a kernel for any release of torch."""
    operators = yaml.load(plugin.read("op_plugin/config/op_plugin_functions.yaml"), yaml.CSafeLoader)
    basic = yaml.load(adapter.read("torch_npu/csrc/aten/npu_native_functions.yaml"), yaml.CSafeLoader)
    entries = (
        each for table in (operators, basic) for section in table.values() if type(section) is list for each in section
    )
    return {family(each if isinstance(each, str) else each["func"]) for each in entries}


def calls_in(version: str) -> Any:
    python = python_with_torch(version)
    with tempfile.TemporaryDirectory() as extras:
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", extras, "expecttest"], check=True)
        command = [python, HERE / "operator_calls.py"]
        return json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": extras}))


def limits_in(calls: Any, xpu: Clone, npu_kernels: set[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a public name and a key such as `mps.raises`."""
    package = Path(calls["folder"])
    keys = dispatch_keys((package.parent / "torchgen/packaged/ATen/native/native_functions.yaml").read_text("utf-8"))
    fails_on_mps, (xpu_fallbacks, xpu_kernels) = unimplemented_on_mps(package), on_xpu(xpu)
    lacks: dict[str, Callable[[str], bool]] = {
        "mps.raises": lambda name: "MPS" not in keys[name],
        "xpu.raises": lambda name: "XPU" not in keys[name] and name not in xpu_kernels,
        "xpu.falls-back": xpu_fallbacks.__contains__,
        "npu.falls-back": lambda name: name not in npu_kernels,
    }
    for name, function in calls["functions"].items():
        runs = [set(kernels_run(run, keys)) for run in function["runs"]]
        spellings = [f"torch.{each}" for each in (name, *function["aliases"])] + [f"Tensor.{name}"] * function[
            "is_method"
        ]
        for key, is_lacking in lacks.items():
            # Torch itself sends some operators that MPS lacks to the CPU. Its tests tell which do raise.
            is_confirmed = key != "mps.raises" or name in fails_on_mps
            if runs and is_confirmed and not name.startswith("_") and all(any(map(is_lacking, run)) for run in runs):
                yield from ((each, key) for each in dict.fromkeys(spellings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xpu_ops", help="a clone of intel/torch-xpu-ops, with its release branches")
    parser.add_argument("op_plugin", help="a clone of Ascend/op-plugin")
    parser.add_argument("torch_npu", help="a clone of Ascend/pytorch")
    options = parser.parse_args()
    ascend = Clone("Ascend/op-plugin", options.op_plugin), Clone("Ascend/pytorch", options.torch_npu)
    npu_kernels = on_npu(*ascend)
    rows: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    lines = ["# Written by benchmarks/operator_tables.py. Do not edit.", "", "[origins]"]
    for version in RELEASES:
        short, calls = release_text(release(version)), calls_in(version)
        xpu = Clone("intel/torch-xpu-ops", options.xpu_ops, f"release/{short}")
        lines.append(f'"{short}" = {json.dumps([f"torch {version}", *(each.origin for each in (xpu, *ascend))])}')
        for name, key in limits_in(calls, xpu, npu_kernels):
            rows[name][key].append(short)
    lines += [
        "",
        "# For each backend, the releases in which a function raises, or falls back on the CPU.",
        "[functions]",
    ]
    for name, row in sorted(rows.items()):
        cells = ", ".join(f"{key} = {json.dumps(found)}" for key, found in sorted(row.items()))
        lines.append(f'"{name}" = {{ {cells} }}')
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
