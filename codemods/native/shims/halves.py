"""Arithmetic on `__half` and bfloat16, and their pairs. Each works in `float`, which is wide enough to round once."""

import re
from collections.abc import Callable
from typing import NamedTuple

from .rounding import BF16, FP16
from .shim import EVERYWHERE, Family, Shim, function, helper

family = Family()


class _Format(NamedTuple):
    type: str
    widen: str
    narrow: str
    pair: str
    header: str


_HALF = _Format("__half", "__half2float", "__float2half", "__halves2half2", FP16)
_BFLOAT = _Format("__hip_bfloat16", "__bfloat162float", "__float2bfloat16", "__halves2bfloat162", BF16)
_TYPE = r"(?:\((?P<type>\w+)\))?"
_OPERATORS = {"add": "+", "sub": "-", "mul": "*"}
_COMPARISONS = {"eq": "{} == {}", "ne": "__builtin_islessgreater({}, {})", "lt": "{} < {}", "le": "{} <= {}"}
_COMPARISONS |= {"gt": "{} > {}", "ge": "{} >= {}", "neu": "{} != {}", "equ": "!__builtin_islessgreater({}, {})"}
_COMPARISONS |= {"ltu": "!({} >= {})", "leu": "!({} > {})", "gtu": "!({} <= {})", "geu": "!({} < {})"}

_EXTREME = helper(
    """
    // +0 counts as more than -0. A NaN is passed on, or else passed over.
    __device__ inline float extreme(float a, float b, bool largest, bool keeps_nan) {
      if (a != a || b != b) return (a != a) == keeps_nan ? a : b;
      const bool a_is_larger = a == b ? __float_as_uint(a) < __float_as_uint(b) : a > b;
      return a_is_larger == largest ? a : b;
    }
    """
)
_UNIT = helper("__device__ inline float within_unit(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }")
_RELU = helper("__device__ inline float relu(float x) { return x < 0 ? 0 : x; }")


def _formats(name: re.Match[str]) -> list[_Format]:
    """Both, unless HIP has the function for one."""
    return [_HALF if "half" in name["type"] else _BFLOAT] if name["type"] else [_HALF, _BFLOAT]


def _elementwise(
    name: re.Match[str], operands: str, formula: Callable[..., str], *needs: Shim, first: str = "", fused: bool = False
) -> Shim:
    """`formula` takes the operands as floats, or with `fused` the result of HIP's own multiply-add."""
    called, codes = name[0].partition("(")[0], []
    for each in _formats(name):
        is_pair = "2" in called
        kind = each.type + "2" * is_pair
        values = ["sum"] if fused else list(operands)
        body = first + (f"const {kind} sum = __hfma{'2' * is_pair}(a, b, c);\n" if fused else "")
        if is_pair:
            for part in ("low", "high"):
                body += f"const float {part} = {formula(*(f'__{part}2float({value})' for value in values))};\n"
            body += f"return {each.pair}({each.narrow}(low), {each.narrow}(high));"
        else:
            body += f"return {each.narrow}({formula(*(f'{each.widen}({value})' for value in values))});"
        codes.append(function(f"{kind} {called}({', '.join(f'{kind} {value}' for value in operands)})", body))
    return Shim("\n\n".join(codes), "", needs, tuple(each.header for each in _formats(name)))


@family(rf"__h(add|sub|mul)2?_rn{_TYPE}")
def _never_fused(name: re.Match[str]) -> Shim:
    return _elementwise(name, "ab", f"{{}} {_OPERATORS[name[1]]} {{}}".format, first="#pragma clang fp contract(off)\n")


@family(rf"__h(add|sub|mul)2?_sat{_TYPE}")
def _saturating(name: re.Match[str]) -> Shim:
    return _elementwise(name, "ab", f"rocm_shims::within_unit({{}} {_OPERATORS[name[1]]} {{}})".format, _UNIT)


@family(rf"__hfma2?_(sat|relu){_TYPE}")
def _clamped_fma(name: re.Match[str]) -> Shim:
    clamp, need = ("within_unit", _UNIT) if name[1] == "sat" else ("relu", _RELU)
    return _elementwise(name, "abc", f"rocm_shims::{clamp}({{}})".format, need, fused=True)


@family(rf"__h(max|min)2?(_nan)?{_TYPE}")
def _extreme(name: re.Match[str]) -> Shim:
    choices = f"{name[1] == 'max'}, {bool(name[2])}".lower()
    return _elementwise(name, "ab", f"rocm_shims::extreme({{}}, {{}}, {choices})".format, _EXTREME)


@family(rf"h2?tanh(?:_approx)?{_TYPE}")
def _tanh(name: re.Match[str]) -> Shim:
    return _elementwise(name, "a", "tanhf({})".format)


@family(rf"__h((?:eq|ne|[lg][te])u)2{_TYPE}")
def _comparison(name: re.Match[str]) -> Shim:
    return _elementwise(name, "ab", _COMPARISONS[name[1]].format)


@family(r"__h((?:eq|ne|[lg][te])u?)2_mask")
def _comparison_mask(name: re.Match[str]) -> Shim:
    tests = {part: _COMPARISONS[name[1]].format(f"__{part}2float(a)", f"__{part}2float(b)") for part in ("low", "high")}
    body = "".join(f"const bool {part} = {test};\n" for part, test in tests.items())
    body += "return (low ? 0xffffu : 0) | (high ? 0xffff0000u : 0);"
    codes = (function(f"unsigned {name[0]}({each.type}2 a, {each.type}2 b)", body) for each in (_HALF, _BFLOAT))
    return Shim("\n\n".join(codes), includes=(FP16, BF16))


@family("make_bfloat162")
def _pair(name: re.Match[str]) -> Shim:
    signature = "__hip_bfloat162 make_bfloat162(__hip_bfloat16 low, __hip_bfloat16 high)"
    return Shim(function(signature, "__halves2bfloat162(low, high)", EVERYWHERE), includes=(BF16,))


@family("__float2bfloat162_rn")
def _pair_of_one(name: re.Match[str]) -> Shim:
    body = "__bfloat162bfloat162(__float2bfloat16(value))"
    return Shim(function("__hip_bfloat162 __float2bfloat162_rn(float value)", body, EVERYWHERE), includes=(BF16,))
