import pytest
from support import clean

SHIMS = '#ifdef __HIPCC__\n#include "rocm_shims.h"\n#endif\n'
RUNTIME = "#include <cuda_runtime.h>\n"
ASYNC = "cooperative_groups/memcpy_async.h"
SHUFFLE = "__device__ float down(float v) { return __shfl_down_sync(0xffffffff, v, 16); }\n"


def kernel(body, parameters="float* x"):
    return f"__global__ void k({parameters}) {{\n{body}\n}}\n"


def fixed(project, text, **others):
    assert project.write({"k.cu": text, **others}).fix() == []
    return project.read("k.cu")


def refusal(project, files):
    before = project.write(files).snapshot()
    reasons = [each.no_fix_reason for each in project.fix()]
    assert project.snapshot() == before
    return " ".join(reasons)


def test_spelling_that_both_compilers_take_is_safe(project):
    text = "nv_bfloat16 a = __float2bfloat16_rn(1);\nnv_half2 b;\n"
    text += "auto c = __floats2bfloat162_rn(f(1, 2), 3);\nnv_bfloat16 d;\n"
    assert project.write({"k.cu": text}).fix(unsafe_fixes=False) == []
    assert project.read("k.cu") == (
        "__nv_bfloat16 a = __float2bfloat16(1);\n__half2 b;\n"
        "auto c = __float22bfloat162_rn(make_float2(f(1, 2), 3));\n__nv_bfloat16 d;\n"
    )
    assert len(project.snapshot()) == 1


def test_one_header_with_only_what_is_used(project):
    project.write(
        {
            "setup.py": "",
            "csrc/a/a.cu": RUNTIME + kernel("__trap(); __vadd4(1, 2);"),
            "csrc/b/b.cu": '#include "../util.cuh"\n' + kernel("__trap(); __vsub4(1, 2);"),
            "csrc/util.cuh": "// Licence\n\n#pragma once\n\n__device__ void nap() { __nanosleep(1); __trap(); }\n",
        }
    )
    assert len(project.fix(unsafe_fixes=False)) == 6
    assert project.fix() == []
    assert [path.relative_to(project.root).as_posix() for path in project.root.rglob("*.h")] == ["csrc/rocm_shims.h"]
    header = project.read("csrc/rocm_shims.h")
    assert [header.count(f" {name}(") for name in ("__trap", "__vadd4", "each_part", "__dp4a")] == [1, 1, 1, 0]
    assert header.index("unsigned each_part") < header.index("__vadd4")
    assert project.read("csrc/a/a.cu").startswith(RUNTIME + "\n" + SHIMS.replace("rocm", "../rocm"))
    assert project.read("csrc/util.cuh").startswith(f"// Licence\n\n#pragma once\n\n{SHIMS}\n__device__")


def test_extensions_that_share_nothing_get_a_header_each(project):
    trap = kernel("__trap();")
    project.write(
        {"one/k.cu": trap, "two/src/k.cu": trap, "lib/u.cuh": "", "three/k.cu": f'#include "../lib/u.cuh"\n{trap}'}
    )
    assert project.fix() == []
    homes = sorted(path.parent.relative_to(project.root).as_posix() for path in project.root.rglob("rocm_shims.h"))
    assert homes == [".", "one", "two/src"]


def test_edited_header_is_added_to(project):
    fixed(project, kernel("__vadd4(1, 2);"))
    tuned = project.read("rocm_shims.h").replace("x + y", "y + x").replace("inline unsigned ", "inline unsigned\n")
    project.write({"rocm_shims.h": tuned, "j.cu": kernel("__vadd4(1, 2); __vsub4(1, 2);")})
    assert project.fix() == []
    header = project.read("rocm_shims.h")
    assert header.startswith(tuned)
    assert header.count("each_part(") == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("// Licence\n\n// Stops.\n", f"// Licence\n\n{SHIMS}\n// Stops.\n"),
        ("/* A\n\n B */\n", f"{SHIMS}\n/* A\n\n B */\n"),
        (
            "#ifdef X\n#include <a.h>\n#endif\n#define N 1\n",
            f"#ifdef X\n#include <a.h>\n#endif\n\n{SHIMS}#define N 1\n",
        ),
        ("#include <a.h>\nint n;\n#include <b.h>\n", f"#include <a.h>\n\n{SHIMS}int n;\n#include <b.h>\n"),
    ],
)
def test_where_the_include_goes(project, before, after):
    assert fixed(project, before + kernel("__trap();")) == after + kernel("__trap();")


def test_include_goes_inside_a_guard(project):
    project.write({"u.cuh": "#ifndef U\n#define U\n__device__ void f() { __trap(); }\n#endif\n"}).fix()
    assert project.read("u.cuh").startswith(f"#ifndef U\n#define U\n\n{SHIMS}")


def test_shim_that_comes_too_late_does_not_count(project):
    fixed(project, kernel("__trap();"))
    project.check({"j.cu": f'#include "u.cuh"\n{SHIMS}', "u.cuh": "__device__ void f() { __trap(); }  // ACC503\n"})


def test_macro_of_another_source_does_not_garble_the_shim(project):
    fixed(project, kernel("__trap();"), **{"j.cu": "#define __trap() abort()\n" + kernel("__trap(); __vadd4(1, 2);")})
    assert "#ifndef __trap\ntemplate" in project.read("rocm_shims.h")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (RUNTIME + '#include "device_launch_parameters.h"\n', RUNTIME),
        ("#include <vector_functions.h>\n", RUNTIME),
        ("#include <cub/warp/warp_scan.cuh>\n#include <cub/block/block_exchange.cuh>\n", "#include <cub/cub.cuh>\n"),
        ("#include <cub/warp/warp_scan.cuh>\n#include <cub/cub.cuh>\n", "#include <cub/cub.cuh>\n"),
        ("#include <math_constants.h>\n", "#ifndef __HIPCC__\n#include <math_constants.h>\n#endif\n"),
    ],
)
def test_headers(project, before, after):
    assert fixed(project, before + kernel("")) == after + kernel("")


@pytest.mark.parametrize(
    ("header", "rest", "otherwise"),
    [
        (ASYNC, "", ""),
        (ASYNC, "namespace cg = cooperative_groups;\n", "#else\n#include <cooperative_groups.h>\n"),
        (ASYNC, "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n", ""),
        (
            "cooperative_groups/reduce.h",
            "using namespace cooperative_groups;\n",
            "#else\n#include <cooperative_groups.h>\n",
        ),
        ("mma.h", "half h;\n", "#else\n#include <cuda_fp16.h>\n"),
        ("cuda_fp8.h", "__nv_bfloat16 b;\n", "#else\n#include <cuda_bf16.h>\n"),
    ],
)
def test_unused_header_is_kept_from_rocm_but_not_what_it_brings(project, header, rest, otherwise):
    include = f"#include <{header}>\n"
    assert fixed(project, include + rest) == f"#ifndef __HIPCC__\n{include}{otherwise}#endif\n{rest}"


def test_host_compiler_on_nvidia_keeps_an_implied_header(project):
    project.write({"a.cpp": "#include <device_launch_parameters.h>\n"}).fix()
    assert project.read("a.cpp") == "#ifndef __HIP_PLATFORM_AMD__\n#include <device_launch_parameters.h>\n#endif\n"


def test_shims_stand_in_for_a_header(project):
    body = kernel("*x = CUDART_INF_F; __trap();")
    text = fixed(
        project, f'#include <math_constants.h>\n#include "u.cuh"\n{body}', **{"u.cuh": "float pi = CUDART_PI_F;\n"}
    )
    assert text == (
        '#ifdef __HIPCC__\n#include "rocm_shims.h"\n#else\n#include <math_constants.h>\n#endif\n'
        f'#include "u.cuh"\n{body}'
    )
    assert "#define CUDART_PI_F HIP_PI_F" in project.read("rocm_shims.h")


@pytest.mark.parametrize(
    ("text", "definition"),
    [
        (kernel("cub::BlockExchange<int, 1, 1> e;"), "namespace cub = hipcub;"),
        ("void f() { g(cudaStreamPerThread); }\n", "#define cudaStreamPerThread hipStreamPerThread"),
        ("#include <cuda/std/type_traits>\nbool b = cuda::std::is_same_v<int, int>;\n", "using ::std::is_same_v;"),
        ("namespace g = cooperative_groups;\n" + kernel("g::reduce(t, 1, g::less<int>());"), "struct less"),
        ("using namespace cooperative_groups;\n" + kernel("reduce(t, 1, plus<int>());"), "T reduce("),
        (kernel("*x = __ldcg(x + 1);"), "namespace rocm_shims::unordered"),
        (kernel("atomicAdd(y, y[1]);", "nv_bfloat162* y"), "atomicAdd(__hip_bfloat162* address"),
    ],
)
def test_kinds_of_name(project, text, definition):
    fixed(project, text)
    assert definition in project.read("rocm_shims.h")


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"k.cu": kernel("while (!__ldcg(x));")}, "pass data between blocks"),
        ({"k.cu": kernel("__stcg(x, 1); __threadfence();")}, "`__threadfence`"),
        ({"k.cu": kernel("__ldcv(x);")}, "another device"),
        ({"k.cu": "#include <cuda_fp8.h>\n__nv_fp8_e4m3 a;\n"}, "FNUZ"),
        ({"k.cu": '#include <mma.h>\n#include "u.cuh"\n', "u.cuh": "using namespace nvcuda;\n"}, "rocWMMA"),
        ({"k.cu": f"#include <{ASYNC}>\n" + kernel("cooperative_groups::wait(g);")}, "`cooperative_groups::wait`"),
        ({"a.cpp": "#include <mma.h>\n__half h;\n"}, "host code may need"),
        ({"k.cu": "#include <cuda_pipeline.h>\n" + kernel("__pipeline_arrive_on(x);")}, "`__pipeline_arrive_on`"),
        ({"k.cu": "#include <cuda/std/limits>\nusing namespace cuda::std;\n"}, "whole namespace"),
        ({"k.cu": "#include <cub/warp/warp_reduce.cuh>\ncub::WarpReduce<float> r;\n"}, "64 lanes"),
        ({"k.cu": kernel("cooperative_groups::reduce(coalesced_threads(), 1, f);")}, "coalesced_threads"),
        ({"a.cpp": "void f() { g(cudaStreamPerThread); }\n"}, "host compiler"),
        ({"k.cu": 'namespace n {\n#include "u.inl"\n}\n', "u.inl": kernel("__trap();")}, "inside braces"),
        ({"k.cu": SHUFFLE + kernel("*x = threadIdx.x % warpSize;")}, "`warpSize`"),
        ({"k.cu": SHUFFLE + kernel("unsigned long long m = __activemask();")}, "`__activemask`"),
        ({"k.cu": SHUFFLE + "int n = at::cuda::warp_size();\n"}, "`warp_size`"),
        ({"k.cu": "#ifdef USE_ROCM\n#define WARP_SIZE 64\n#endif\nint n = WARP_SIZE;\n" + SHUFFLE}, "`WARP_SIZE`"),
        (
            {"u.cuh": SHUFFLE, "a.cu": '#include "u.cuh"\n', "b.cu": '#include "u.cuh"\nint n = C10_WARP_SIZE;\n'},
            "b.cu",
        ),
    ],
)
def test_refusals(project, files, reason):
    assert reason in refusal(project, files)


def test_warps_of_32_are_asked_for_source_by_source(project):
    hardware = SHUFFLE + kernel("*x = warpSize; __trap();")
    project.write({"k.cu": f"#define WARP_SIZE 32\n{SHUFFLE}", "j.cu": hardware})
    assert [(each.path[-4:], each.code) for each in project.fix()] == [("j.cu", "ACC504")]
    assert "using namespace rocm_shims::warps_of_32;\n#endif" in project.read("k.cu")
    assert project.read("j.cu") == f"{SHIMS}\n{hardware}"
    project.write({"k.cu": project.read("k.cu") + "int lanes = warpSize;\n"})
    assert "works on 32 lanes here" in project.lint("k.cu")[0].message


def test_shuffle_with_a_width_means_the_same_on_any_wavefront(project):
    assert "warps_of_32" in fixed(project, kernel("__shfl_xor_sync(~0u, *x, 1, warpSize); __syncwarp(0xffffffff);"))


def test_long_list_of_repairable_places_is_one_fix(project):
    assert len(project.write({"k.cu": SHUFFLE * 40 + kernel("__trap();")}).lint()) == 1
    assert project.fix() == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("#if __CUDA_ARCH__ >= 800 // A100\n@\n#endif", "#if __CUDA_ARCH__ >= 800 || defined(__HIPCC__) // A100"),
        ("#ifdef __CUDA_ARCH__\n@\n#endif", "#if defined(__CUDA_ARCH__) || defined(__HIPCC__)"),
        ("#if __CUDA_ARCH__ < 700\nreturn;\n#endif\n@", "#if __CUDA_ARCH__ < 700 && !defined(__HIPCC__)"),
        (
            "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900\n@\n#else\nassert(false);\n#endif",
            "#if (defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900) || defined(__HIPCC__)",
        ),
    ],
)
def test_emptied_kernel(project, before, after):
    lines = kernel("int i = threadIdx.x;\nif (i > 9) return;\n" + before.replace("@", "x[i] = 1;")).split("\n")
    assert fixed(project, "\n".join(lines)).split("\n") == [*lines[:3], after, *lines[4:]]


@pytest.mark.parametrize(
    ("prelude", "work", "reason"),
    [
        ("", 'asm("trap;");', "assembly"),
        ('#define GO asm("trap;")\n', "GO;", "assembly"),
        ("", "__ldcv(x), f();", "another device"),
        ("#if __CUDA_ARCH__ >= 800\n__device__ void f() {}\n#endif\n", "f();", "under such a test too"),
        ("", "*x = __shfl_sync(~0u, warpSize, 0);", "warpSize"),
    ],
)
def test_emptied_kernel_that_would_not_work(project, prelude, work, reason):
    assert reason in refusal(project, {"k.cu": prelude + kernel(f"#if __CUDA_ARCH__ >= 800\n{work}\n#endif")})


def test_line_endings_are_kept(project):
    project.write({"k.cu": clean(RUNTIME + kernel("__trap();")).replace("\n", "\r\n").encode()}).fix()
    assert "\n" not in project.read("k.cu").replace("\r\n", "")


@pytest.mark.parametrize(
    ("statement", "plain"),
    [
        ('asm("tanh.approx.f32 %0, %1;" : "=f"(x[0]) : "f"(g(1, 2)));', "x[0] = tanhf(g(1, 2));"),
        ('asm volatile("ex2.approx.ftz.f32 %0, %0;\\n"\n    : "+f"(*x));  // fast', "*x = exp2f(*x);"),
        ('asm("trap;");', "__builtin_trap();"),
    ],
)
def test_approximate_function_in_ptx(project, statement, plain):
    assert fixed(project, kernel(f"  {statement}")) == kernel(
        f"#ifdef __HIPCC__\n  {plain}\n#else\n  {statement}\n#endif"
    )


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ('asm("ex2.approx.f32 %0, %1; neg.f32 %0, %0;" : "=f"(a) : "f"(b));', "no plain C++"),
        ('asm("ex2.approx.f32 %0, %0;" : "+f"(*x++));', "twice"),
        ('if (a) asm("trap;");', "shares its lines"),
    ],
)
def test_ptx_that_stays(project, statement, reason):
    assert reason in refusal(project, {"k.cu": kernel(statement)})


def test_mask_of_any_name(project):
    assert "warps_of_32" in fixed(project, "#define FULL_MASK 0xffffffff\n" + kernel("__shfl_sync(FULL_MASK, 1, 0);"))


def test_what_hipify_misreads(project):
    marked = """
        #define LESS(a) @std::min$(a, 4)
        template <int N> constexpr int most() { return @std::max$(N, 1); }
        constexpr int unused(int n) { return std::max(n, 1); }
        constexpr int a = @std::min$(1, LESS(2)), b = most<2>();
        template <class T> friend S& operator<< <T>(S&, V<V<T>> v);
        __global__ void __launch_bounds__(@std::max$(1, 2)) k(int n) {
          __shared__ int room[@std::min$(3, 4)];
          if constexpr (a) n = std::min(n, 1);
          const int c = std::min(n, 2), d = @std::max$({n, 1, 2});
        }
        void run() { k<<%<1, n >> 1>>%>(1); k<<<1, 1>>%>(1); }
        """
    project.write({"k.cu": marked.translate({ord("@"): "", ord("$"): "", ord("%"): " "})})
    assert project.fix(unsafe_fixes=False) == []
    assert project.read("k.cu") == clean(marked.translate({ord("@"): "(", ord("$"): ")", ord("%"): ""}))
    assert project.write({"k.h": "constexpr int a = std::min(1, 2);"}).found("k.h") == []
