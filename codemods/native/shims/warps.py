"""Warp functions that take a 32-bit mask, and collectives on tiles."""

import re

from accel_lint.native.shimmed import WARPS_OF_32

from .shim import FUNCTION, Family, Shim, function, helper

family = Family()
_GROUPS, _GROUPS_HEADER = "cooperative_groups", "hip/hip_cooperative_groups.h"
_GENERIC = "template <class T>\n__device__ inline"
_BARRIER = (
    '__builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");\n__builtin_amdgcn_wave_barrier();\n'
    '__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");'
)
_FOLDS = {"add": "T(unsigned(a) + unsigned(b))", "min": "a < b ? a : b", "max": "a > b ? a : b"}
_FOLDS |= {"and": "a & b", "or": "a | b", "xor": "a ^ b"}
_FUNCTORS = {"plus": "a + b", "less": "b < a ? b : a", "greater": "a < b ? b : a"}
_FUNCTORS |= {"bit_and": "a & b", "bit_or": "a | b", "bit_xor": "a ^ b"}

_OWN_HALF = helper(
    """
    // Each half of a 64-lane wavefront acts as one warp.
    __device__ inline unsigned own_half(unsigned long long lanes) { return lanes >> (__lane_id() & 32); }
    """,
    namespace=WARPS_OF_32,
)
_BY_WORDS = helper(
    """
    // Shuffles a value of any type, among the 32 lanes of one warp.
    template <class T, class Shuffle>
    __device__ inline T by_words(T value, Shuffle shuffle) {
      int words[(sizeof(T) + 3) / 4] = {};
      __builtin_memcpy(words, &value, sizeof(T));
      for (int& word : words) word = shuffle(word);
      __builtin_memcpy(&value, words, sizeof(T));
      return value;
    }
    """,
    namespace=WARPS_OF_32,
)


def _masked(signature: str, body: str, *needs: Shim, head: str = "__device__ inline") -> Shim:
    """With an overload for a mask that is an `int`, such as 0xffff, which HIP's template would match better."""
    name, parameters = re.findall(r"(\w+)\(unsigned(?: mask)?(.*)\)", signature)[0]
    passed = "".join(f", {each}" for each in re.findall(r"(\w+)(?: = \w+)?(?:,|$)", parameters))
    signed = function(re.sub(r"\(unsigned(?: mask)?", "(int mask", signature), f"{name}(unsigned(mask){passed})", head)
    return Shim(f"{function(signature, body, head)}\n\n{signed}", WARPS_OF_32, needs)


@family(r"(__shfl(_up|_down|_xor)?)_sync\(mask\)")
def _shuffle(name: re.Match[str]) -> Shim:
    kind, operand = ("unsigned", "delta") if name[2] in ("_up", "_down") else ("int", "lane")
    signature = f"T {name[1]}_sync(unsigned, T value, {kind} {operand}, int width = 32)"
    # With its own width of 64, a shuffle may name any lane of the wavefront.
    body = (
        f"by_words(value, [=](int word) {{ return {name[1]}(word, width > 32 ? {operand} : {operand} & 31, width); }})"
    )
    return _masked(signature, body, _BY_WORDS, head=_GENERIC)


@family(r"__(ballot|any|all)_sync\(mask\)")
def _vote(name: re.Match[str]) -> Shim:
    result, body = {
        "ballot": ("unsigned", "own_half(__ballot(predicate)) & mask"),
        "any": ("int", "(own_half(__ballot(predicate)) & mask) != 0"),
        "all": ("int", "(own_half(__ballot(!predicate)) & mask) == 0"),
    }[name[1]]
    return _masked(f"{result} __{name[1]}_sync(unsigned mask, int predicate)", body, _OWN_HALF)


@family(r"__match_any_sync\(mask\)")
def _match(name: re.Match[str]) -> Shim:
    """HIP compares floats by value, and would wait for ever on a NaN. CUDA compares bits."""
    body = (
        "unsigned long long bits = 0;\n__builtin_memcpy(&bits, &value, sizeof(T));\n"
        "return own_half(__match_any(bits)) & mask;"
    )
    return _masked("unsigned __match_any_sync(unsigned mask, T value)", body, _OWN_HALF, head=_GENERIC)


@family(r"__reduce_(add|min|max|and|or|xor)_sync\(mask\)")
def _reduce(name: re.Match[str]) -> Shim:
    """Not a template: newer releases have one for each type, which would tie with it."""
    body = (
        "T a = __shfl(value, __builtin_ctz(mask), 32);\nwhile (mask &= mask - 1) {\n"
        f"  const T b = __shfl(value, __builtin_ctz(mask), 32);\n  a = {_FOLDS[name[1]]};\n}}\nreturn a;"
    )
    kinds = ("unsigned", "int") if name[1] in ("add", "min", "max") else ("unsigned",)
    signature = f"T __reduce_{name[1]}_sync(unsigned mask, T value)"
    typed = (_masked(re.sub(r"\bT\b", each, signature), re.sub(r"\bT\b", each, body)) for each in kinds)
    return Shim("\n\n".join(each.code for each in typed), WARPS_OF_32)


@family(r"__syncwarp\(mask\)")
def _masked_barrier(name: re.Match[str]) -> Shim:
    return _masked("void __syncwarp(unsigned)", _BARRIER)


@family("__syncwarp")
def _barrier(name: re.Match[str]) -> Shim:
    return Shim(function("void __syncwarp()", _BARRIER, FUNCTION))


@family(rf"{_GROUPS}::(plus|less|greater|bit_(?:and|or|xor))")
def _functor(name: re.Match[str]) -> Shim:
    call = f"__device__ T operator()(T a, T b) const {{ return {_FUNCTORS[name[1]]}; }}"
    return Shim(f"template <class T>\nstruct {name[1]} {{\n  {call}\n}};", _GROUPS)


@family(rf"{_GROUPS}::reduce")
def _tile_reduce(name: re.Match[str]) -> Shim:
    head = "template <unsigned Size, class Parent, class T, class Operation>\n__device__ inline"
    signature = "T reduce(const thread_block_tile<Size, Parent>& tile, T value, Operation operation)"
    loop = "for (unsigned step = Size / 2; step; step /= 2) value = operation(value, tile.shfl_xor(value, step));"
    return Shim(function(signature, f"{loop}\nreturn value;", head), _GROUPS, includes=(_GROUPS_HEADER,))
