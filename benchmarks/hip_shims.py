"""Compile every shim, with a call of each overload that CUDA declares: hip_shims.py PYTHON_WITH_TORCH HIPCC..."""

import sys
import tempfile
from pathlib import Path

from accel_lint.codemods.native.shim_header import new_header  # type: ignore[import-not-found]
from accel_lint.codemods.native.shims.catalogue import shim_for  # type: ignore[import-not-found]
from hip_gaps import calls, naming, rejected, toolkit_text
from hip_toolchain import HIPCC, hip_release

from accel_lint.facts.tables import table

LANES = ["shfl", "shfl_up", "shfl_down", "shfl_xor"]
VOTES = ["ballot", "any", "all", "match_any", *(f"reduce_{name}" for name in ("add", "min", "max", "and", "or", "xor"))]
SHUFFLED = ["int", "long long", "bool", "float", "double", "__half", "__half2", "__nv_bfloat16", "__nv_bfloat162"]


def templates() -> dict[str, list[str]]:
    """Uses of the shims that have no plain prototype in CUDA's headers."""
    uses = {"__syncwarp(mask)": ["__syncwarp(~0u); __syncwarp(1); __syncwarp()"]}
    for name in LANES:
        uses[f"__{name}_sync(mask)"] = [
            f"{kind} v{{}}; v = __{name}_sync(~0u, v, 1); v = __{name}_sync(-1, v, 1u, 8)" for kind in SHUFFLED
        ]
    uses |= {f"__{name}_sync(mask)": [f"__{name}_sync(~0u, 1); __{name}_sync(0xff, 1u)"] for name in VOTES}
    uses["cooperative_groups::reduce"] = [
        "using namespace cooperative_groups; reduce(tiled_partition<32>(this_thread_block()), 1.f, greater<float>())"
    ]
    uses["cuda::std::numeric_limits"] = ["cuda::std::numeric_limits<float>::lowest()"]
    uses["cub::BlockExchange"] = ["sizeof(cub::BlockExchange<int, 128, 4>::TempStorage)"]
    return uses


def main(python: str, *compilers: str) -> None:
    keys = {key for each in table("hip_gaps")["gaps"] for kind in ("names", "overloads") for key in each[kind].split()}
    shims = {key: shim for key in sorted(keys | templates().keys()) if (shim := shim_for(key))}
    names = {key.partition("(")[0] for key in shims}
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "probe.cu")
        Path(scratch, "shims.h").write_text(new_header(shims.values()))
        requests = "using namespace rocm_shims::unordered;\nusing namespace rocm_shims::warps_of_32;"
        probes = {
            "the header": f'#include "shims.h"\n{requests}',
            **naming(names),
            **calls(toolkit_text(source)[1], names),
        }
        uses = (use for each in templates().values() for use in each)
        probes |= {use: f"__global__ void use{number}() {{ {use}; }}" for number, use in enumerate(uses)}
        failed = False
        for compiler in compilers:
            options = ["-O1", "-ferror-limit=0", "-fgpu-rdc", "-S", "-o", "out.s"]
            failures = rejected([compiler, *HIPCC, *options], source, probes, python)
            is_built = Path(scratch, "out.s").exists()
            print(
                f"HIP {hip_release(compiler)}: {len(set(shims.values()))} shims, {len(probes)} uses, failed:", end=" "
            )
            print(*sorted(failures) or ["none" if is_built else "the header"], sep="; ")
            Path(scratch, "out.s").unlink(missing_ok=True)
            failed |= not is_built
    sys.exit(failed)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
