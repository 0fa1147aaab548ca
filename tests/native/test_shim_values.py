"""Compile the shims for the host, and compare their results with what CUDA's Math API documents."""

import shutil
import subprocess

import pytest
from accel_lint.codemods.native.shim_header import new_header
from accel_lint.codemods.native.shims import host_bfloat16
from accel_lint.codemods.native.shims.catalogue import shim_for
from support import FIXTURES

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
MODES = {"rn": "FE_TONEAREST", "rz": "FE_TOWARDZERO", "ru": "FE_UPWARD", "rd": "FE_DOWNWARD"}
INTEGERS = {"short": "int16_t", "ushort": "uint16_t", "int": "int32_t", "uint": "uint32_t", "ll": "int64_t"}
INTEGERS |= {"ull": "uint64_t", "char": "int8_t", "uchar": "uint8_t"}
PRELUDE = r"""
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>
#include <thread>
#include <vector>
#include <hip/hip_bf16.h>
#include "shims.h"
#define CHECK(x, ...) if (!(__VA_ARGS__)) printf("%s at %llx\n", #__VA_ARGS__, (unsigned long long)(x)), exit(1)
#define EVERY(i) for (unsigned i = 0; i < 65536; ++i)
using B = __hip_bfloat16;
using H = __half;
std::mt19937_64 draw(1);
bool same(float a, float b) { return a != a ? b != b : __float_as_uint(a) == __float_as_uint(b); }
template <int F> bool same(Narrow<F> a, Narrow<F> b) { return same(a.value(), b.value()); }
"""


@pytest.fixture
def run(tmp_path):
    def run(keys, body, definitions=""):
        (tmp_path / "shims.h").write_text(new_header(map(shim_for, keys)))
        (tmp_path / "main.cpp").write_text(f"{PRELUDE}\n{definitions}\nint main() {{\n{body}\n}}\n")
        options = ["-std=c++20", "-O1", "-w", "-frounding-math", "-ffp-contract=off", "-pthread"]
        subprocess.run(["g++", *options, f"-I{FIXTURES / 'host_hip'}", "main.cpp"], cwd=tmp_path, check=True)
        done = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True)
        assert (done.stdout, done.returncode) == ("", 0)

    return run


def test_every_16_bit_value_to_integers(run):
    whole = {"rn": "nearbyintl", "rz": "truncl", "ru": "ceill", "rd": "floorl"}
    cases = [("bfloat16", kind, mode) for kind in INTEGERS for mode in (["rz"] if "char" in kind else MODES)]
    cases += [("half", "char", "rz"), ("half", "uchar", "rz")]
    checks = {
        f"__{source}2{kind}_{mode}": f"({source[0].upper()}{{uint16_t(i)}}) == "
        f"clamp<{INTEGERS[kind]}>({whole[mode]}({source[0].upper()}{{uint16_t(i)}}.value()))"
        for source, kind, mode in cases
    }
    run(
        checks,
        "".join(f"EVERY(i) CHECK(i, {name}{rest});\n" for name, rest in checks.items()),
        """template <class T> T clamp(long double x) {
          using L = std::numeric_limits<T>;
          if (x != x) return sizeof(T) == 8 ? 0x8000000000000000 : 0;
          return T(std::clamp<long double>(x, L::min(), L::max()));
        }""",
    )


def test_conversions_to_bfloat16_round_once(run):
    """Every 16-bit integer; wider ones at, just above and just below every tie and every exact value."""
    names, body = [], "CHECK(0, __int2bfloat16_rn(16842753).value() == 16908288);\n"
    for mode, constant in MODES.items():
        for kind in [each for each in INTEGERS if "char" not in each]:
            names.append(f"__{kind}2bfloat16_{mode}")
            check = f"CHECK(i, same({names[-1]}(i), B::of({INTEGERS[kind]}(i), {constant})));\n"
            body += f"EVERY(i) {check}" if "short" in kind else f"for (uint64_t i : edges()) {check}"
        names.append(f"__float2bfloat16_{mode}")
        body += f"""EVERY(i) for (unsigned low : {{0, 1, 0x8000}}) {{
          float x = __uint_as_float(i << 16 | low); CHECK(i, same({names[-1]}(x), B::of(x, {constant}))); }}"""
    edges = """std::vector<uint64_t> edges() {
      std::vector<uint64_t> all;
      for (int shift = 0; shift < 56; ++shift) for (uint64_t top = 256; top < 512; ++top) for (int off : {-1, 0, 1})
        all.insert(all.end(), {(top << shift) + off, -((top << shift) + off)});
      return all;
    }"""
    run(names, body, edges)


def test_directed_rounding_agrees_with_the_processor(run):
    formulas = {"add": "a + b", "sub": "a - b", "mul": "a * b", "div": "a / b", "rcp": "1 / a"}
    formulas |= {"sqrt": "sqrtf(a)", "maf": "fmaf(a, b, c)"}
    names, body = [], ""
    for operation, formula in formulas.items():
        operands = {"rcp": "a", "sqrt": "a", "maf": "a, b, c"}.get(operation, "a, b")
        for mode in ("rz", "ru", "rd"):
            names.append(f"__f{operation}_{mode}")
            body += f"fesetround({MODES[mode]}); wanted = {formula}; fesetround(FE_TONEAREST);\n"
            body += f"CHECK(i, same({names[-1]}({operands}), wanted));\n"
    pick = """float pick() {
      const float special[] = {0, 1, 3, 0x1p-24, 0x1p-149, 0x1p-126, 0x1.fffffep127, INFINITY, NAN};
      const unsigned bits = draw() % 2 ? draw() : __float_as_uint(special[draw() % 9]) | draw() << 31;
      return __uint_as_float(draw() % 4 ? bits : (bits & 0x81ffffff) | 0x3e000000);
    }"""
    run(names, f"EVERY(i) {{ volatile float a = pick(), b = pick(), c = pick(), wanted;\n{body} }}", pick)


def test_packed_integers(run):
    """Every pair of bytes, and every half-word against the extremes and a random one, in each position."""
    formulas = {"add": "x + y", "sub": "x - y", "abs": "abs(x)", "neg": "-x"}
    formulas |= {f"{name}ss": f"fit({formula})" for name, formula in formulas.items()}
    formulas |= {"addus": "fit(x + y)", "subus": "fit(x - y)", "haddu": "(x + y) / 2"}
    formulas |= {"cmpeq": "-(x == y)", "cmpne": "-(x != y)"}
    for sign in "su":
        formulas |= {f"max{sign}": "std::max(x, y)", f"min{sign}": "std::min(x, y)", f"absdiff{sign}": "abs(x - y)"}
        formulas |= {f"avg{sign}": "lround((x + y) / 2.0)", f"sad{sign}": "abs(x - y)"}
        for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
            formulas[f"cmp{name}{sign}"] = f"-(x {symbol} y)"
    names, body = [], ""
    for name, formula in formulas.items():
        for count in (2, 4):
            names.append(f"__v{name}{count}")
            part = f"{'u' * name.endswith(('u', 'us'))}int{32 // count}_t"
            body += f"""{{ using P = {part}; P p[{count}], q[{count}], r[{count}]; unsigned sum = 0;
              using L = std::numeric_limits<P>;
              auto fit = [](int v) {{ return std::clamp<int>(v, L::min(), L::max()); }};
              __builtin_memcpy(p, &a, 4); __builtin_memcpy(q, &b, 4);
              for (int k = 0; k < {count}; ++k) {{ int x = p[k], y = q[k]; r[k] = {formula}; sum += {formula}; }}
              CHECK(a, {names[-1]}({"a, b" if "y" in formula else "a"})
                == {"sum" if "sad" in name else "as<unsigned>(r)"}); }}
            """
    for word, u in (("int", ""), ("unsigned", "u")):
        body += f"""{{ auto p = as<{u}char4>(a), q = as<{u}char4>(b); auto h = as<{u}short2>(a);
          {word} x = a, y = b, c = 7;
          {word} four = p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w + c;
          CHECK(a, __dp4a(x, y, c) == four && __dp4a(p, q, c) == four);
          CHECK(a, __dp2a_lo(x, y, c) == h.x * q.x + h.y * q.y + c && __dp2a_lo(h, q, c) == __dp2a_lo(x, y, c));
          CHECK(a, __dp2a_hi(x, y, c) == h.x * q.z + h.y * q.w + c && __dp2a_hi(h, q, c) == __dp2a_hi(x, y, c)); }}"""
    loop = """EVERY(i)
      for (unsigned other : {0u, 0x7fffu, 0x8000u, 0xffffu, unsigned(draw() & 0xffff), i >> 8 | (i & 255) << 8})
      { unsigned a = i | other << 16, b = other | i << 16;"""
    run(
        [*names, "__dp4a", "__dp2a_lo", "__dp2a_hi"],
        f"{loop}\n{body} }}",
        "template <class T, class U> T as(const U& u) { return std::bit_cast<T>(u); }",
    )


def test_half_arithmetic(run):
    """Every value of both formats, against itself, its negative, NaN and a random one."""
    comparisons = {"eq": "x == y", "ne": "x < y || x > y", "lt": "x < y", "le": "x <= y", "gt": "x > y", "ge": "x >= y"}
    masks = comparisons | {f"{name}u": f"nan || {test}" for name, test in comparisons.items()}
    larger, smaller = "x == y && signbit(x) ? y : x >= y ? x : y", "x == y && signbit(y) ? y : x <= y ? x : y"
    scalars = {"__hadd_rn(a, b)": "x + y", "__hsub_rn(a, b)": "x - y", "__hmul_rn(a, b)": "x * y"}
    scalars |= {"__hmul_sat(a, b)": "x * y > 0 ? fminl(x * y, 1) : 0", "__hmax_nan(a, b)": f"nan ? NAN : {larger}"}
    scalars |= {"__hfma_relu(a, b, b)": "T::of(x * y + y).value() < 0 ? 0 : x * y + y"}
    pairs = {"__hmax2": f"x != x ? y : y != y ? x : {larger}", "__hmin2": f"x != x ? y : y != y ? x : {smaller}"}
    pairs |= {"__hmin2_nan": f"nan ? NAN : {smaller}", "__hltu2": "nan || x < y", "__hadd2_rn": "x + y"}
    checks = [f"same({call}, T::of({wanted}))" for call, wanted in scalars.items()]
    checks += [f"same({name}(p, q).y, T::of({wanted}))" for name, wanted in pairs.items()]
    checks += [f"__h{name}2_mask(p, q) >> 16 == ({test} ? 0xffff : 0)" for name, test in masks.items()]
    checks.append("x != x || abs(htanh(a).bits - T::of(tanhl(x)).bits) <= 1")
    sweep = """using std::signbit;
    template <class T> void sweep() { EVERY(i) for (uint16_t j : {i, i ^ 0x8000, 0x7fffu, unsigned(draw())}) {
      T a{uint16_t(i)}, b{j}; Pair<T> p{b, a}, q{a, b};
      long double x = a.value(), y = b.value(); bool nan = x != x || y != y;
      %s } }"""
    names = [*(call.partition("(")[0] for call in scalars), *pairs, *(f"__h{name}2_mask" for name in masks), "htanh"]
    run(names, "sweep<H>(); sweep<B>();", sweep % "\n".join(f"CHECK(i << 16 | j, {each});" for each in checks))


def test_atomics_and_copies(run):
    run(
        ["atomicAdd(__half)", "atomicAdd(__nv_bfloat162)", "__pipeline_memcpy_async"],
        """alignas(4) H cells[2] = {}; Pair<B> pair = {};
        {
          std::vector<std::jthread> threads;
          for (int t = 0; t < 4; ++t) threads.emplace_back([&, t] { for (int n = 0; n < 32; ++n) {
            atomicAdd(cells + t % 2, H::of(1 + t % 2)); atomicAdd(&pair, Pair<B>{B::of(1), B::of(-2)}); } });
        }
        CHECK(0, cells[0].value() == 64 && cells[1].value() == 128 && pair.x.value() == 128 && pair.y.value() == -256);
        CHECK(0, atomicAdd(cells, H::of(NAN)).value() == 64 && std::isnan(atomicAdd(cells, H::of(1)).value()));
        char to[] = "-----"; __pipeline_memcpy_async(to, "abcd", 4, 1);
        CHECK(0, to[2] == 'c' && to[3] == 0 && to[4] == '-');""",
    )


def test_each_half_of_a_wavefront_is_a_warp(run):
    functions = ["shfl", "shfl_up", "shfl_down", "shfl_xor", "ballot", "any", "all", "match_any", "reduce_add"]
    run(
        [f"__{name}_sync(mask)" for name in functions],
        """std::vector<std::jthread> threads;
        for (int t = 0; t < 64; ++t) threads.emplace_back([t] {
          using namespace rocm_shims::warps_of_32;
          lane = t; const int own = t % 32, first = t - own;
          CHECK(t, __shfl_sync(~0u, t + 0.25, 35) == first + 3.25);
          CHECK(t, __shfl_sync(-1, t, 1, 8) == t / 8 * 8 + 1);
          CHECK(t, __shfl_up_sync(~0u, t, 3) == (own < 3 ? t : t - 3));
          CHECK(t, __shfl_down_sync(~0u, t, 16) == (own < 16 ? t + 16 : t));
          CHECK(t, __shfl_xor_sync(~0u, char(t), 17) == (t ^ 17));
          CHECK(t, __ballot_sync(~0u, t == 1 || t == 63) == (first ? 1u << 31 : 2));
          CHECK(t, __any_sync(~0u, t == 40) == (first != 0));
          CHECK(t, __all_sync(own < 16 ? 0xffffu : 0xffff0000, t != 50) == (t < 48));
          CHECK(t, __match_any_sync(~0u, t % 2) == 0x55555555u << t % 2);
          CHECK(t, __reduce_add_sync(~0u, t) == 496 + 32 * first);
        });""",
    )


def test_bfloat16_for_the_host(run, tmp_path):
    (tmp_path / "host.h").write_text(host_bfloat16.TEXT.replace("__hip_bfloat16", "Host"))
    run(
        [],
        """static_assert(sizeof(Host) == 2 && alignof(Host) == 2);
        EVERY(i) {
          CHECK(i, same(std::bit_cast<Host>(uint16_t(i)), B{uint16_t(i)}.value()));
          const double tie = __uint_as_float(i << 16 | 0x8000);
          for (double x : {tie, nextafter(tie, 0), nextafter(tie, 2 * tie), tie * 1e300, tie * 1e-300})
            CHECK(i, same(Host(x), B::of(x).value()));
        }""",
        '#include "host.h"',
    )
