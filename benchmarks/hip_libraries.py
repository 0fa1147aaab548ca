"""Write `accel_lint/facts/hip_libraries.toml`: what torch's hipify leaves of NVIDIA's math libraries.

    python benchmarks/hip_libraries.py PYTHON_WITH_TORCH FOLDER > accel_lint/facts/hip_libraries.toml

FOLDER has the headers of cuBLAS, cuFFT, cuRAND, cuSOLVER and cuSPARSE, and no others. ROCm's libraries have their own
prefixes, so what hipify leaves is missing in every release.
"""

import re
import sys
from pathlib import Path

from hip_gaps import listed
from hip_toolchain import output_of

from accel_lint.native import lexing

NAME = r"cu(?:blas|fft|rand|solver|sparse)[A-Z_]\w+|CU(?:BLAS(?:LT)?|FFT|RAND|SOLVER|SPARSE)_\w+"
# Include guards, internals, and a thousand tile sizes that no code uses without a listed name.
LEFT_OUT = re.compile(
    r"\w+_(?:H_*|QUALIFIERS)|\w+(?:Impl|Context)|CUBLASLT_(?:MATMUL_(?:TILE|STAGES)|CLUSTER_SHAPE)_\w+"
)
_ASK_TORCH = """import torch
from torch.utils.hipify.hipify_python import PYTORCH_MAP
print(torch.__version__.partition("+")[0], torch.__path__[0], *PYTORCH_MAP, sep="\\n")
"""


def main(python: str, folder: str) -> None:
    version, torch, *translated = output_of(python, "-c", _ASK_TORCH).splitlines()
    headers = {path.name: path.read_text(errors="replace") for path in Path(folder).rglob("*.h")}
    code = "\n".join(lexing.tokens_only(re.sub(r"#\s*include.*", "", text)) for text in headers.values())
    names = {name for name in re.findall(rf"\b(?:{NAME})", code) if not LEFT_OUT.fullmatch(name)}
    for path in Path(torch, "include", "ATen", "cuda").rglob("*.*h"):
        names -= set(re.findall(rf"(?:define|using) ({NAME})", path.read_text()))
    cublas = ".".join(re.findall(r"define CUBLAS_VER_M\w+ (\d+)", headers["cublas_api.h"]))
    print(
        f"# Written by benchmarks/hip_libraries.py from cuBLAS {cublas} and its kin, and torch {version}. Do not edit."
    )
    print(listed("headers", list(headers.keys() - translated)))
    print(listed("names", list(names.difference(translated))))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
