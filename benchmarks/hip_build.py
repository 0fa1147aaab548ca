"""Compile an extension for ROCm before and after the fixes, and compare the PTX that nvcc writes for it.

    python benchmarks/hip_build.py HIPCC PYTHON_WITH_TORCH FOLDER SOURCE... [-I|-D|-U|--system ARGUMENT] [--ptx]

Sources and include folders are relative to FOLDER, which is not changed. A `.cu` file goes to HIPCC, for gfx942, and
any other to `c++`. torch's CUDA headers are hipified too, as in a ROCm wheel; they need those of hipBLAS, hipBLASLt,
hipSPARSE and hipSOLVER in a `--system` folder, and for `--ptx` NVIDIA's counterparts. It exits with 1 if a source fails
after the fixes, or its PTX differs.
"""

import argparse
import difflib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hip_toolchain import HIPCC, NVCC, ROCM, hip_headers, hip_release, hipified, output_of

from accel_lint import fix_paths, lint_paths

RULES = ["ACC501", "ACC502", "ACC503", "ACC504", "ACC506"]
TORCH_OPTIONS = ["-DTORCH_EXTENSION_NAME=extension", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
# An object, so that inline assembly is read, without the linker that `-c` would call.
_OBJECT = ["-S", "-Xclang", "-emit-obj"]
_WHERE = """import sysconfig, torch
print(torch.__version__, torch.__path__[0] + '/include', sysconfig.get_path('include'))
"""
_HIPIFY_TORCH = """import sys
from torch.utils.hipify.hipify_python import hipify
hipify(sys.argv[1], output_directory=sys.argv[1], includes=[sys.argv[1] + "/*"], show_progress=False)
"""


def torch_headers(python: str) -> list[str]:
    """Options for torch's headers, with the `hip` folders that a ROCm wheel has. Those are kept between runs."""
    version, torch, python_headers = output_of(python, "-c", _WHERE).split()
    translated = Path.home() / ".cache" / "accel-lint-hip-headers" / version
    if not (translated / "done").exists():
        for folder in ("ATen/cuda", "ATen/native/cuda", "c10/cuda"):
            shutil.copytree(Path(torch, folder), translated / folder, dirs_exist_ok=True)
        subprocess.run([python, "-c", _HIPIFY_TORCH, translated], check=True, capture_output=True)
        (translated / "done").touch()
    return [f"-I{each}" for each in (translated, torch, f"{torch}/torch/csrc/api/include", python_headers)]


def first_error(*command: str | Path) -> str | None:
    done = subprocess.run(command, capture_output=True, text=True)
    return (re.findall(r"[^/\n]*: (?:fatal )?error.*", done.stderr) or ["failed"])[0][:160] if done.returncode else None


def on_rocm(arguments: argparse.Namespace, root: Path, options: list[str]) -> list[str | None]:
    folders = [root / each for each in arguments.I]
    system = [hip_headers(arguments.hipcc), *arguments.system]
    options = [*options, "-Wfatal-errors", *(f"-I{each}" for each in folders), *(f"-isystem{each}" for each in system)]
    device, host = [arguments.hipcc, *HIPCC, "-O1", *_OBJECT, "-o", root / "out.o"], ["c++", *ROCM, "-fsyntax-only"]
    paths = hipified(arguments.python, root, [root / each for each in arguments.sources], folders)
    return [first_error(*(device if each.suffix in (".cu", ".hip") else host), *options, each) for each in paths]


def ptx(root: Path, source: str, options: list[str]) -> str:
    """Without the hashes of the file's name and content that nvcc puts in the names of static things."""
    done = subprocess.run([*NVCC, "-arch=sm_90", "-ptx", *options, source, "-o", "-"], cwd=root, capture_output=True)
    return "" if done.returncode else re.sub(r"(?<=_)[0-9a-f]{8}", "", done.stdout.decode())


def has_same_ptx(before: Path, after: Path, source: str, options: list[str]) -> bool:
    old, new = (ptx(root, source, options) for root in (before, after))
    same = "is the same"
    if old and new and old != new:
        old, new = (ptx(root, source, [*options, "-D__LINE__=0"]) or root.name for root in (before, after))
        same += " but for `__LINE__`"
    changed = "differs" if new else "does not compile after"
    print(f"{source}: PTX", "did not compile before" if not old else same if old == new else changed)
    if old and new:
        sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), "before", "after"))
    return not old or old == new


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("hipcc", "python", "folder"):
        parser.add_argument(name)
    parser.add_argument("sources", nargs="+")
    for flag in ("-I", "-D", "-U", "--system"):
        parser.add_argument(flag, action="append", default=[])
    parser.add_argument("--ptx", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before"), Path(scratch, "after")
        for root in (before, after):
            shutil.copytree(arguments.folder, root, symlinks=True)
        (after / ".git").mkdir(exist_ok=True)
        found = lint_paths([after], select=RULES, target=["rocm"])
        left = fix_paths(after, unsafe_fixes=True, select=RULES, target=["rocm"])
        print(f"HIP {hip_release(arguments.hipcc)}: {len(found)} findings, {len(left)} after the fixes")
        options = [*TORCH_OPTIONS, *torch_headers(arguments.python), *(f"-D{each}" for each in arguments.D)]
        options += (f"-U{name}" for each in arguments.U for name in (each, each.replace("CUDA", "HIP", 1)))
        kernels = [each for each in arguments.sources if each.endswith(".cu") and arguments.ptx]
        nvcc_options = [*options, *(f"-I{each}" for each in [*arguments.I, *arguments.system])]
        same = [has_same_ptx(before, after, each, nvcc_options) for each in kernels]
        errors = [on_rocm(arguments, root, options) for root in (before, after)]
    for source, old_error, new_error in zip(arguments.sources, *errors, strict=True):
        print(f"{source}\n  before: {old_error or 'compiles'}\n  after:  {new_error or 'compiles'}")
    sys.exit(any(errors[1]) or not all(same))


if __name__ == "__main__":
    main()
