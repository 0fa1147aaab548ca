"""Hipify and compile as `torch.utils.cpp_extension` does, for the scripts that ask a real HIP compiler."""

import json
import re
import subprocess
from pathlib import Path

ROCM = ["-std=c++20", "-w", "-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1", "-DHIPBLAS_V2"]
HIPCC = [
    *ROCM,
    *["-x", "hip", "--offload-arch=gfx942", "--cuda-device-only", "-DCUDA_HAS_FP16=1"],
    *["-D__HIP_NO_HALF_OPERATORS__=1", "-D__HIP_NO_HALF_CONVERSIONS__=1", "-DHIP_ENABLE_WARP_SYNC_BUILTINS=1"],
]
NVCC = [
    *["nvcc", "-std=c++20", "-w", "--expt-relaxed-constexpr", "-D__CUDA_NO_HALF_OPERATORS__"],
    *["-D__CUDA_NO_HALF_CONVERSIONS__", "-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__"],
]
_HIPIFY = """import json, sys
from torch.utils.hipify.hipify_python import hipify
root, sources, folders = json.load(sys.stdin)
done = hipify(root, output_directory=root, includes=[root + "/*"], extra_files=sources, header_include_dirs=folders,
              show_progress=False, is_pytorch_extension=True, hipify_extra_files_only=True)
print(json.dumps([done[source].hipified_path or source for source in sources]))
"""


def output_of(*command: str | Path, stdin: str | None = None) -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def hipified(python: str, root: Path, sources: list[Path], include_folders: list[Path]) -> list[Path]:
    """Translate the sources under `root` with the torch of `python`, and return the files to compile."""
    request = json.dumps([str(root), list(map(str, sources)), list(map(str, include_folders))])
    return list(map(Path, json.loads(output_of(python, "-c", _HIPIFY, stdin=request).splitlines()[-1])))


def hip_headers(hipcc: str) -> Path:
    listed = output_of(hipcc, *HIPCC, "-M", "-", stdin="#include <hip/hip_version.h>\n")
    return Path(re.findall(r"(\S+)/hip/hip_version\.h", listed)[0])


def hip_release(hipcc: str) -> str:
    text = (hip_headers(hipcc) / "hip" / "hip_version.h").read_text()
    return ".".join(re.findall(r"define HIP_VERSION_M\w+ (\d+)", text))
