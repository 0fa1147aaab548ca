"""Conversions, and arithmetic that rounds in a chosen direction."""

import re

from .shim import EVERYWHERE, Family, Shim, function, helper

family = Family()
BF16, FP16 = "hip/hip_bf16.h", "hip/hip_fp16.h"
_MODES = {"n": "nearest", "z": "zero", "u": "up", "d": "down"}
_TO_WHOLE = {"n": "rintf", "z": "truncf", "u": "ceilf", "d": "floorf"}
_INTEGERS = {
    "char": "signed char",
    "uchar": "unsigned char",
    "short": "short",
    "ushort": "unsigned short",
    "int": "int",
    "uint": "unsigned",
    "ll": "long long",
    "ull": "unsigned long long",
}

_ROUNDING = helper("enum Rounding { nearest, zero, up, down };")
_FLOAT_TO_BFLOAT16 = helper(
    """
    __device__ inline unsigned short bfloat16_bits(float value, Rounding mode) {
      if (value != value) return 0x7fff;
      const unsigned bits = __float_as_uint(value);
      if (mode == nearest) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
      const bool away = mode == (bits >> 31 ? down : up);
      return (bits + (away ? 0xffff : 0)) >> 16;
    }
    """,
    _ROUNDING,
)
_ROUNDED_TO_ODD = helper(
    """
    // The top 24 bits, with the last one set if any below it is. Rounding this is the same as rounding the integer.
    template <class Integer>
    __device__ inline float rounded_to_odd(Integer value) {
      const unsigned long long wide = value, size = value < 0 ? 0 - wide : wide;
      const int dropped = size >> 24 ? 40 - __builtin_clzll(size) : 0;
      const bool is_inexact = size & ((1ull << dropped) - 1);
      const float result = (size >> dropped | is_inexact) << dropped;
      return value < 0 ? -result : result;
    }
    """
)
_SATURATED = helper(
    """
    template <class Integer>
    __device__ inline Integer saturated(float whole) {
      constexpr Integer lowest = std::numeric_limits<Integer>::min(), highest = std::numeric_limits<Integer>::max();
      if (whole != whole) return sizeof(Integer) == 8 ? Integer(1ull << 63) : 0;
      return whole <= float(lowest) ? lowest : whole >= float(highest) ? highest : Integer(whole);
    }
    """
)
_DIRECTED = helper(
    """
    // Rounds the exact sum of a double and a far smaller one.
    __device__ inline float directed(double value, double rest, Rounding mode) {
      const float near = value;
      const double excess = near == value ? -rest : near - value;
      const bool downwards = mode == down || (mode == zero && value > 0);
      if (!(downwards ? excess > 0 : excess < 0)) return near;
      const bool is_negative = __float_as_uint(near) >> 31;
      return __uint_as_float(__float_as_uint(near) + (downwards == is_negative ? 1 : -1));
    }
    """,
    _ROUNDING,
)
_DIRECTED_SUM = helper(
    """
    __device__ inline float directed_sum(double a, double b, Rounding mode) {
    #pragma clang fp reassociate(off)
      const double sum = a + b, b_part = sum - a;
      if (sum == 0) return mode == down ? -(-a - b) : sum;
      return directed(sum, (a - (sum - b_part)) + (b - b_part), mode);
    }
    """,
    _DIRECTED,
)
# A product of floats is exact in a double, and their quotient or root is a float there only if it is exact.
_OPERATIONS = {
    "add": ("float a, float b", "directed_sum(a, b"),
    "sub": ("float a, float b", "directed_sum(a, -b"),
    "maf": ("float a, float b, float c", "directed_sum(double(a) * b, c"),
    "mul": ("float a, float b", "directed(double(a) * b, 0"),
    "div": ("float a, float b", "directed(double(a) / b, 0"),
    "rcp": ("float a", "directed(1.0 / a, 0"),
    "sqrt": ("float a", "directed(sqrt(double(a)), 0"),
}


@family(r"__(u?(?:short|int|ll)|float)2bfloat16_r([nzud])")
def _to_bfloat16(name: re.Match[str]) -> Shim:
    source, needs = _INTEGERS.get(name[1], "float"), [_FLOAT_TO_BFLOAT16]
    value = "value"
    if name[1].endswith(("int", "ll")):
        value, needs = "rocm_shims::rounded_to_odd(value)", [*needs, _ROUNDED_TO_ODD]
    body = f"__ushort_as_bfloat16(rocm_shims::bfloat16_bits({value}, rocm_shims::{_MODES[name[2]]}))"
    return Shim(function(f"__hip_bfloat16 {name[0]}({source} value)", body), "", tuple(needs), (BF16,))


@family(r"__(bfloat16|half)2(u?(?:char|short|int|ll))_r([nzud])")
def _to_integer(name: re.Match[str]) -> Shim:
    source, header = ("__half", FP16) if name[1] == "half" else ("__hip_bfloat16", BF16)
    result = _INTEGERS[name[2]]
    body = f"rocm_shims::saturated<{result}>({_TO_WHOLE[name[3]]}(__{name[1]}2float(value)))"
    return Shim(function(f"{result} {name[0]}({source} value)", body), "", (_SATURATED,), (header, "limits"))


@family("__double2half")
def _double_to_half(name: re.Match[str]) -> Shim:
    body = "__half_raw raw;\nraw.data = static_cast<_Float16>(value);\nreturn raw;"
    return Shim(function("__half __double2half(double value)", body, EVERYWHERE), includes=(FP16,))


@family(r"__f(add|sub|mul|div|rcp|sqrt|maf)_r([zud])")
def _directed(name: re.Match[str]) -> Shim:
    parameters, call = _OPERATIONS[name[1]]
    code = function(f"float {name[0]}({parameters})", f"rocm_shims::{call}, rocm_shims::{_MODES[name[2]]})")
    return Shim(code, "", (_DIRECTED_SUM if "sum" in call else _DIRECTED,))
