from collections.abc import Iterator

from accel_lint.core.targets import ROCM
from accel_lint.native import facts
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import HOST_SOURCES, NativeFile
from accel_lint.native.macros import Compiler
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC502",
    "device-header-in-cpp",
    kinds=["native"],
    nodes=[NativeFile],
    targets=ROCM,
    examples=[
        Example(
            """
            #include <cuda_bf16.h>

            void launch(void* data);
            """,
            """
            #if !defined(__HIP_PLATFORM_AMD__) || defined(__HIPCC__)
            #include <cuda_bf16.h>
            #endif

            void launch(void* data);
            """,
            fixed=True,
            filename="binding.cpp",
        )
    ],
)
def device_header_in_cpp(file: NativeFile, document: NativeDocument) -> Iterator[Hazard]:
    """A host source whose includes reach, on ROCm, a header that the host compiler cannot compile.

    hipify turns `cuda_bf16.h` into `hip_bf16.h`, which uses AMD GPU builtins on several ROCm releases. `cuda_fp8.h`
    and project headers with unguarded device code fail too. The finding is at the source's own `#include`, and
    prints the chain. Set `include-dirs` if the nearest matching path is not the header that the build uses.

    The unsafe fix guards the last include of the chain, if no host code needs what it declares. Host code that needs
    only the bfloat16 type gets a small one of the same name and layout on ROCm.
    """
    if not file.path.endswith(HOST_SOURCES) or not file.includes:
        return
    device_code = document.host_device_code(Compiler.ROCM_HOST)
    if file in device_code or not document.is_host_source:
        return  # cuda-in-cpp, whose repair mends the includes too
    for translation in document.rocm_compiles:
        for inclusion in translation.inclusions:
            if inclusion.target in device_code:
                found = device_code.pop(inclusion.target)[0]
                problem = f"the host compiler cannot compile, as it has {found.description}"
            elif not inclusion.target and (entry := facts.entry("device-headers", inclusion.include.argument)):
                problem = entry["problem"]
            else:
                continue
            chain = " -> ".join([file.name, *(link.include.argument for link in inclusion.chain)])
            message = (
                f"This include reaches a header that {problem}: {chain}; "
                "keep it from the host compiler with a test of `__HIPCC__`"
            )
            yield Hazard(inclusion.chain[0].include.header_span, message, detail=inclusion)
