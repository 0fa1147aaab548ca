import re
from collections.abc import Iterator

from accel_lint.core.finding import Span
from accel_lint.core.targets import ROCM
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import NativeFile
from accel_lint.native.nvidia_only import survey_of
from accel_lint.native.translation import Translation
from accel_lint.python.model import Model
from accel_lint.rule import Example, Hazard, rule

_FUNCTION = "cudaFuncSetAttribute"
_VOID_POINTER = r"void\s*(?:const\s*)?\*\s*"
_TEMPLATE_ARGUMENTS = re.compile(r"<.*>(?!\s*\()", re.DOTALL)
_KERNEL = re.compile(r"[(&\s]*(?:\w*\s*(?:::|\.|->)\s*)*(\w+)[)\s]*")


@rule(
    "ACC506",
    "kernel-pointer-cast",
    kinds=["native"],
    nodes=[NativeFile],
    targets=ROCM,
    examples=[
        Example(
            """
            void reserve(int bytes) {
              cudaFuncSetAttribute(scan<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
            }
            """,
            """
            void reserve(int bytes) {
              cudaFuncSetAttribute((const void*)scan<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
            }
            """,
            fixed=True,
            filename="scan.cu",
        )
    ],
)
def kernel_pointer_cast(file: NativeFile, document: NativeDocument) -> Iterator[Hazard]:
    """`cudaFuncSetAttribute` given a kernel with no cast to `const void*`.

    CUDA has a template that takes any kernel. HIP's `hipFuncSetAttribute` takes only `const void*`, so the call fails
    to compile after hipify. The fix adds the cast, which is what CUDA's template does.
    """
    for name in file.occurrences(_FUNCTION):
        kernel = _first_argument(file, name)
        named = _KERNEL.fullmatch(_TEMPLATE_ARGUMENTS.sub("", file.code[kernel.start : kernel.end])) if kernel else None
        if not kernel or not named or named[1].endswith("_cast"):
            continue
        if _is_untyped_pointer(file, named[1], name.start):
            continue
        is_wrapped = all(map(_has_own_version, document.compiling(name.start)))
        if not (is_wrapped or survey_of(document).is_beyond_small_repairs or Model.is_only_loaded_off_rocm(document)):
            yield Hazard(kernel, "HIP's `hipFuncSetAttribute` does not take a kernel; cast it to `const void*`")


def _has_own_version(translation: Translation) -> bool:
    """Whether the project wraps the function for ROCm. A macro that only renames it, as hipify does, is no wrapper."""
    only_renamed = all(
        each.parameters is None and each.body == "hipFuncSetAttribute" for each in translation.macros.get(_FUNCTION, ())
    )
    if _FUNCTION in translation.macros and only_renamed:
        return translation.declares("hipFuncSetAttribute")
    return translation.declares(_FUNCTION) or translation.declares("hipFuncSetAttribute")


def _first_argument(file: NativeFile, name: Span) -> Span | None:
    """Commas between template arguments look like any other, so the attribute shows where the kernel ends."""
    parts = file.call_at(name)[0]
    attributes = [index for index, part in enumerate(parts) if file.code.startswith("cudaFuncAttribute", part.start)]
    if any("Cluster" in file.code[slice(*parts[index])] for index in attributes):
        return None  # HIP has no thread block clusters, so a cast would not help
    count = attributes[0] if attributes else len(parts) - 2
    return Span(parts[0].start, parts[count - 1].end) if count > 0 else None


def _is_untyped_pointer(file: NativeFile, variable: str, use: int) -> bool:
    declaration = rf"(?:{_VOID_POINTER}(?:const\s+)?|(?:CUfunction|cuda(?:Kernel|Function)_t)\s+){variable}\b(?!\s*\()"
    cast = rf"\b{variable}\s*=[^;]*{_VOID_POINTER}[>)]"
    return bool(re.search(f"{declaration}|{cast}", file.code[:use]))
