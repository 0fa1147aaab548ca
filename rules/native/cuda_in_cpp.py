from collections.abc import Iterator

from accel_lint.core.targets import EVERY_TARGET, ROCM
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.native.macros import Compiler
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC501",
    "cuda-in-cpp",
    kinds=["native"],
    nodes=[NativeFile],
    examples=[
        Example(
            "__global__ void halve(float* data) { data[threadIdx.x] *= 0.5f; }",
            "void launch_halve(float* data, int count);  // defined in halve.cu",
            filename="halve.cpp",
        )
    ],
)
def cuda_in_cpp(file: NativeFile, document: NativeDocument) -> Iterator[Hazard]:
    """Device code in a `.cpp`, `.cc`, `.cxx` or `.c` file, which the build gives to the host compiler.

    PyTorch's extension builder picks the compiler by suffix alone, so kernels, `<<<...>>>` launches, `threadIdx` and
    device intrinsics fail to compile there. Runtime API calls, prototypes and bindings are fine, and so is a file
    that the build hands to the GPU compiler (CMake's `LANGUAGE CUDA`, `-x cu`). A file gets one finding.

    The unsafe fix renames the file to `.cu`, together with the build files that list it.
    """
    for compiler, targets in ((Compiler.NVIDIA_HOST, EVERY_TARGET), (Compiler.ROCM_HOST, ROCM)):
        if found := document.host_device_code(compiler).get(file):
            message = (
                f"This file goes to the host compiler, which cannot compile {found[0].description}; "
                "move the device code to a `.cu` file"
            )
            yield Hazard(found[0].span, message, targets, detail=(compiler, found))
            return
