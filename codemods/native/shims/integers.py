"""Arithmetic on the bytes or halves of a word."""

import re

from .shim import EVERYWHERE, Family, Shim, function, helper

family = Family()
_PARTS = {("s", "4"): "int8_t", ("u", "4"): "uint8_t", ("s", "2"): "int16_t", ("u", "2"): "uint16_t"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_FORMULAS = {
    "abs": "x < 0 ? -x : x",
    "neg": "-x",
    "add": "x + y",
    "sub": "x - y",
    "max": "x > y ? x : y",
    "min": "x < y ? x : y",
    "absdiff": "x > y ? x - y : y - x",
    "avg": "(x + y + (x + y >= 0)) >> 1",
    "hadd": "(x + y) >> 1",
}

_EACH_PART = helper(
    """
    template <class Part, class Operation>
    __device__ inline unsigned each_part(unsigned a, unsigned b, Operation operation) {
      constexpr int width = 8 * sizeof(Part);
      unsigned result = 0;
      for (int at = 0; at < 32; at += width) {
        const unsigned part = operation(Part(a >> at), Part(b >> at));
        result |= (part & ((1u << width) - 1)) << at;
      }
      return result;
    }
    """
)
_CLAMPED = helper(
    """
    template <class Part>
    __device__ inline int clamped(int value) {
      constexpr int lowest = std::numeric_limits<Part>::min(), highest = std::numeric_limits<Part>::max();
      return value < lowest ? lowest : value > highest ? highest : value;
    }
    """
)


def _per_part(name: str, part: str, formula: str, saturates: bool = False) -> Shim:
    parameters, passed, taken = (
        ("unsigned a, unsigned b", "a, b", "int y") if "y" in formula else ("unsigned a", "a, 0", "int")
    )
    formula = f"rocm_shims::clamped<{part}>({formula})" if saturates else formula
    body = f"rocm_shims::each_part<{part}>({passed}, [](int x, {taken}) {{ return {formula}; }})"
    needs, includes = ((_EACH_PART, _CLAMPED), ("cstdint", "limits")) if saturates else ((_EACH_PART,), ("cstdint",))
    return Shim(function(f"unsigned {name}({parameters})", body), "", needs, includes)


@family(r"__v(absdiff|abs|neg|add|sub|max|min|avg|hadd)([su]?)(s?)([24])")
def _arithmetic(name: re.Match[str]) -> Shim:
    return _per_part(name[0], _PARTS[name[2] or "s", name[4]], _FORMULAS[name[1]], bool(name[3]))


@family(r"__vcmp(eq|ne|[lg][te])([su]?)([24])")
def _comparison(name: re.Match[str]) -> Shim:
    return _per_part(name[0], _PARTS[name[2] or "u", name[3]], f"x {_COMPARISONS[name[1]]} y ? -1 : 0")


@family(r"__vsad([su])([24])")
def _sum_of_differences(name: re.Match[str]) -> Shim:
    part = _PARTS[name[1], name[2]]
    body = (
        f"unsigned sum = 0;\nfor (int at = 0; at < 32; at += {32 // int(name[2])}) "
        f"sum += __builtin_abs({part}(a >> at) - {part}(b >> at));\nreturn sum;"
    )
    return Shim(function(f"unsigned {name[0]}(unsigned a, unsigned b)", body), includes=("cstdint",))


@family(r"__dp4a|__dp2a_(lo|hi)")
def _dot_product(name: re.Match[str]) -> Shim:
    codes = []
    for word, sign in (("int", ""), ("unsigned", "u")):
        if name[1]:
            first = 2 * (name[1] == "hi")
            loop = (
                f"for (int i = 0; i < 2; ++i) sum += {sign}int16_t(a >> 16 * i) * {sign}int8_t(b >> 8 * (i + {first}));"
            )
            vector, products = f"{sign}short2", zip("xy", "xyzw"[first:], strict=False)
        else:
            loop = f"for (int at = 0; at < 32; at += 8) sum += {sign}int8_t(a >> at) * {sign}int8_t(b >> at);"
            vector, products = f"{sign}char4", zip("xyzw", "xyzw", strict=True)
        total = " + ".join(f"a.{i} * b.{j}" for i, j in products)
        codes.append(
            function(f"{word} {name[0]}({word} a, {word} b, {word} c)", f"unsigned sum = c;\n{loop}\nreturn sum;")
        )
        codes.append(function(f"{word} {name[0]}({vector} a, {sign}char4 b, {word} c)", f"unsigned(c) + {total}"))
    return Shim("\n\n".join(codes), includes=("cstdint",))


@family(r"(u|ll|ull)m(in|ax)")
def _extreme(name: re.Match[str]) -> Shim:
    kind = {"u": "unsigned", "ll": "long long", "ull": "unsigned long long"}[name[1]]
    body = f"a {'<' if name[2] == 'in' else '>'} b ? a : b"
    return Shim(function(f"{kind} {name[0]}({kind} a, {kind} b)", body, EVERYWHERE))
