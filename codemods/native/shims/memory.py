"""Loads, stores, copies and atomics."""

import re

from accel_lint.native.shimmed import UNORDERED

from .rounding import BF16, FP16
from .shim import Family, Shim, function, helper

family = Family()
_GENERIC = "template <class T>\n__device__ inline"

_UPDATE = helper(
    """
    // Compares and swaps the aligned word that holds the value, and returns the value that was there.
    template <class T, class Change>
    __device__ inline T update_atomically(T* address, Change change) {
      const int offset = reinterpret_cast<size_t>(address) & 3;
      unsigned* word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(address) - offset);
      for (unsigned seen = *word;;) {
        T before;
        __builtin_memcpy(&before, reinterpret_cast<char*>(&seen) + offset, sizeof(T));
        const T after = change(before);
        unsigned wanted = seen;
        __builtin_memcpy(reinterpret_cast<char*>(&wanted) + offset, &after, sizeof(T));
        const unsigned found = atomicCAS(word, seen, wanted);
        if (found == seen) return before;
        seen = found;
      }
    }
    """
)


def _namespace(hint: str) -> str:
    """`cg` goes past the first cache, which code may count on to see other blocks' writes."""
    return UNORDERED if hint == "cg" else ""


@family(r"(__ld(cs|ca|cg|lu|g))(?:\(.*\))?")
def _load(name: re.Match[str]) -> Shim:
    return Shim(function(f"T {name[1]}(const T* address)", "*address", _GENERIC), _namespace(name[2]))


@family(r"__st(cs|cg|wb)")
def _store(name: re.Match[str]) -> Shim:
    signature = f"void {name[0]}(T* address, typename std::remove_cv<T>::type value)"
    return Shim(function(signature, "*address = value;", _GENERIC), _namespace(name[1]), includes=("type_traits",))


@family(r"(atomic[A-Za-z]+)_block")
def _block_atomic(name: re.Match[str]) -> Shim:
    head = "template <class T, class... Operands>\n__device__ inline"
    return Shim(function(f"T {name[0]}(T* address, Operands... operands)", f"{name[1]}(address, operands...)", head))


@family(r"atomicAdd\((?:__half|__nv_(bfloat16))(2?)\)")
def _add_halves(name: re.Match[str]) -> Shim:
    kind, header = (f"__hip_bfloat16{name[2]}", BF16) if name[1] else (f"__half{name[2]}", FP16)
    body = f"rocm_shims::update_atomically(address, [value]({kind} old) {{ return __hadd{name[2]}(old, value); }})"
    return Shim(function(f"{kind} atomicAdd({kind}* address, {kind} value)", body), "", (_UPDATE,), (header,))


@family(r"(atomicAdd(?:_system)?)\((float([24]))\)")
def _add_vector(name: re.Match[str]) -> Shim:
    """CUDA's is atomic for each element too."""
    adds = "".join(f"value.{each} = {name[1]}(&address->{each}, value.{each});\n" for each in "xyzw"[: int(name[3])])
    return Shim(function(f"{name[2]} {name[1]}({name[2]}* address, {name[2]} value)", f"{adds}return value;"))


@family("__pipeline_memcpy_async")
def _copy(name: re.Match[str]) -> Shim:
    body = (
        "__builtin_memcpy(to, from, size - zeros);\n__builtin_memset(static_cast<char*>(to) + size - zeros, 0, zeros);"
    )
    code = function(f"void {name[0]}(void* to, const void* from, size_t size, size_t zeros = 0)", body)
    return Shim(f"// Copies at once, so there is nothing to commit or wait for.\n{code}")


@family("__pipeline_commit|__pipeline_wait_prior")
def _wait(name: re.Match[str]) -> Shim:
    return Shim(f"template <class = void>\n__device__ inline void {name[0]}({'size_t' * ('wait' in name[0])}) {{}}")
