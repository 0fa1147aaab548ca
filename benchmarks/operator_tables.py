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
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from releases import python_with_torch
from releases import release as download

from accel_lint.core.targets import Release, release, release_text

HERE = Path(__file__).resolve().parent
TABLE = HERE.parent / "accel_lint" / "facts" / "operators.toml"
RELEASES = ("2.5.1", "2.8.0", "2.9.1", "2.10.0", "2.12.1", "2.13.0", "2.14.1")
SINCE = (2, 8)
"""From then torch's package lists what MPS lacks, and its table has XPU's own kernels. Before, only Gaudi is read."""
GAUDI = {(2, 5): "v1.19.0"}
"""The bridge's releases that could be read, by their torch."""
TRITON = "triton==3.9.0"
Tree = tuple[str, list[Any]]


class Clone(NamedTuple):
    name: str
    folder: str
    revision: str = "HEAD"

    def git(self, *arguments: str) -> str:
        return subprocess.run(["git", "-C", self.folder, *arguments], check=True, capture_output=True, text=True).stdout

    def read(self, path: str) -> str:
        return self.git("show", f"{self.revision}:{path}")

    def paths(self) -> list[str]:
        return self.git("ls-tree", "-r", "--name-only", self.revision).splitlines()

    def quoted_names(self, *folders: str) -> set[str]:
        """Every word that may name a kernel, as some are registered in C++ alone."""
        quoted = self.git("grep", "-hoE", '"(aten::)?[a-z_0-9.A-Z]+"', self.revision, "--", *folders)
        return {family(each.strip('"').removeprefix("aten::")) for each in quoted.split()}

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


def without(trees: Iterable[Tree], kernels: set[str]) -> list[Tree]:
    """A vendor may have a kernel of its own for what torch composes of others."""
    return [(name, without(children, kernels)) for name, children in trees if family(name) not in kernels]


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
    """What is sent to the CPU, and what has a kernel. From 2.14 most kernels are listed in torch's own table."""
    paths = clone.paths()
    (fallbacks,) = (each for each in paths if Path(each).stem == "XPUFallback")
    listed = re.search(r"fallback_list = \{(.*?)\}", clone.read(fallbacks), re.DOTALL)
    assert listed, "the list of fallbacks has moved"
    tables = (dispatch_keys(clone.read(each)) for each in paths if each == "yaml/native/native_functions.yaml")
    kernels = clone.quoted_names("src/ATen").union(*tables)
    return set(map(family, re.findall(r'"(.+?)"', listed[1]))), kernels


def on_hpu(clone: Clone) -> set[str]:
    listed = yaml.load(clone.read("scripts/hpu_op.yaml"), yaml.CSafeLoader)
    return {*map(family, listed), *clone.quoted_names("habana_eager", "habana_kernels", "hpu_ops")}


def libdevice_on_amd() -> list[str]:
    tree = ast.parse((download(TRITON) / "triton/language/extra/hip/libdevice.py").read_text(encoding="utf-8"))
    return sorted(each.name for each in tree.body if isinstance(each, ast.FunctionDef))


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
        result = Path(extras, "calls.json")
        subprocess.run(
            [python, HERE / "operator_calls.py", result], env={**os.environ, "PYTHONPATH": extras}, check=True
        )
        return json.loads(result.read_text("utf-8"))


def limits_in(calls: Any, number: Release, clones: dict[str, Clone]) -> Iterator[tuple[str, str]]:
    """Pairs of a public name and a key such as `mps.raises`."""
    package = Path(calls["folder"])
    keys = dispatch_keys((package.parent / "torchgen/packaged/ATen/native/native_functions.yaml").read_text("utf-8"))
    everything, nothing = set(keys), set[str]()
    # For each key, the operators that it holds for, and those for which the vendor has a kernel.
    backends = {"hpu.falls-back": (everything, on_hpu(clones["hpu"]))} if "hpu" in clones else {}
    if number >= SINCE:
        xpu_fallbacks, xpu_kernels = on_xpu(clones["xpu"])
        backends |= {
            "mps.raises": ({name for name in keys if "MPS" not in keys[name]}, nothing),
            "xpu.raises": ({name for name in keys if "XPU" not in keys[name]}, xpu_kernels),
            "xpu.falls-back": (xpu_fallbacks, nothing),
            "npu.falls-back": (everything, on_npu(clones["op-plugin"], clones["torch-npu"])),
        }
    for key, (lacking, own) in backends.items():
        # Torch itself sends some operators that MPS lacks to the CPU. Its tests tell which do raise.
        confirmed = unimplemented_on_mps(package) if key == "mps.raises" else calls["functions"]
        for name, function in calls["functions"].items():
            runs = [lacking.intersection(kernels_run(without(run, own), keys)) for run in function["runs"]]
            if runs and all(runs) and name in confirmed and not name.startswith("_"):
                yield from ((each, key) for each in spellings(name, function))


def spellings(name: str, function: Any) -> set[str]:
    names = {f"torch.{each.removeprefix('torch.')}" for each in (name, *function["aliases"])}
    return names | {f"Tensor.{name}"} if function["is_method"] and "." not in name else names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xpu_ops", help="a clone of intel/torch-xpu-ops, with its release branches")
    parser.add_argument("op_plugin", help="a clone of Ascend/op-plugin")
    parser.add_argument("torch_npu", help="a clone of Ascend/pytorch")
    parser.add_argument("gaudi", help="a clone of HabanaAI/gaudi-pytorch-bridge")
    options = parser.parse_args()
    rows: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    lines = ["# Written by benchmarks/operator_tables.py. Do not edit.", "", "[origins]"]
    for version in RELEASES:
        number = release(version)
        short = release_text(number)
        clones = {
            "xpu": Clone("intel/torch-xpu-ops", options.xpu_ops, f"release/{short}"),
            "op-plugin": Clone("Ascend/op-plugin", options.op_plugin),
            "torch-npu": Clone("Ascend/pytorch", options.torch_npu),
        }
        clones = clones if number >= SINCE else {}
        if number in GAUDI:
            clones["hpu"] = Clone("HabanaAI/gaudi-pytorch-bridge", options.gaudi, GAUDI[number])
        origins = {"torch": version} | {key: each.origin for key, each in clones.items()}
        lines += (f'"{short}".{key} = "{origin}"' for key, origin in origins.items())
        for name, key in limits_in(calls_in(version), number, clones):
            rows[name][key].append(short)
    lines += ["", "[releases]"]
    recent = [each for each in map(release, RELEASES) if each >= SINCE]
    read = {"mps": recent, "xpu": recent, "npu": recent, "hpu": [*GAUDI]}
    lines += (f"{backend} = {json.dumps([*map(release_text, found)])}" for backend, found in read.items())
    lines += ["", "[triton]", f'origin = "{TRITON}"', f"amd-libdevice = {json.dumps(libdevice_on_amd())}"]
    lines += ["", "# The releases in which a function raises, or falls back on the CPU.", "[functions]"]
    for name, row in sorted(rows.items()):
        cells = ", ".join(f"{key} = {json.dumps(found)}" for key, found in sorted(row.items()))
        lines.append(f'"{name}" = {{ {cells} }}')
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
