"""What HIP, clang or the standard library has under another name."""

import re

from accel_lint.native import gaps

from .rounding import BF16, FP16
from .shim import Family, Shim, function

family = Family()
_TRAITS = (
    r"(?:is_(?:same|integral|signed|unsigned|pointer|const|void|enum|convertible|base_of|trivially_copyable)(?:_v)?"
    r"|(?:remove_(?:cv|const|reference|pointer)|make_(?:un)?signed|conditional|enable_if|decay|common_type)(?:_t)?"
    r"|(?:integral|bool)_constant|(?:true|false)_type|void_t|is_(?:floating_point|arithmetic)(?:_v)?)"
)
_STANDARD = {
    _TRAITS: "type_traits",
    r"u?int(?:8|16|32|64|ptr)_t": "cstdint",
    "size_t|ptrdiff_t": "cstddef",
    "move|forward|declval|pair|make_pair|(?:make_)?(?:index|integer)_sequence": "utility",
    "array": "array",
}
_BUILTINS = {
    "__trap": ("void __trap()", "__builtin_trap();"),
    "__brkpt": ("void __brkpt()", "__builtin_debugtrap();"),
    "__nanosleep": ("void __nanosleep(unsigned)", "__builtin_amdgcn_s_sleep(1);"),
}
_HEADERS = {
    r"HIPRT_\w+_BF16|__hip_bfloat\w+": BF16,
    r"HIPRT_\w+": FP16,
    r"HIP_\w+": "hip/hip_math_constants.h",
    r"make_hip\w+|hipC(?:[a-g]|imag|mul|onj|omplex|real|sub)[a-z]*(?:[A-Z][a-z]+To\w+)?": "hip/hip_complex.h",
}


def renamed(name: str) -> Shim | None:
    """For a name that HIP has under its own prefix."""
    twin = gaps.twin(name)
    if not twin:
        return None
    if name.startswith("cub::"):
        return Shim("namespace cub = hipcub;", includes=("hipcub/hipcub.hpp",))
    includes = [header for pattern, header in _HEADERS.items() if re.fullmatch(pattern, twin)]
    return Shim(f"#define {name} {twin}", includes=tuple(includes[:1]))


@family("|".join(_BUILTINS))
def _builtin(name: re.Match[str]) -> Shim:
    return Shim(function(*_BUILTINS[name[0]]))


@family("__grid_constant__|__maxnreg__")
def _hint(name: re.Match[str]) -> Shim:
    return Shim(f"#define {name[0]}{'(registers)' * (name[0] == '__maxnreg__')}")


@family("cuda::std::numeric_limits")
def _limits(name: re.Match[str]) -> Shim:
    code = (
        "template <class T>\nstruct numeric_limits : ::std::numeric_limits<T> {\n"
        '  static_assert(::std::numeric_limits<T>::is_specialized, "its limits would all be 0");\n};'
    )
    return Shim(code, "cuda::std", includes=("limits",))


@family(f"cuda::std::({'|'.join(_STANDARD)})")
def _standard(name: re.Match[str]) -> Shim:
    header = next(header for pattern, header in _STANDARD.items() if re.fullmatch(pattern, name[1]))
    return Shim(f"using ::std::{name[1]};", "cuda::std", includes=(header,))
