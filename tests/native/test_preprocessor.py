import pytest

PTX = 'asm("mov.u32 %0, %%laneid;" : "=r"(lane));'


def is_reported(project, prelude):
    project.write({"k.cu": f"{prelude}\n__device__ void f(int lane) {{ {PTX} }}\n#endif\n"})
    return [code for _, _, code in project.found()] == ["ACC503"]


@pytest.mark.parametrize(
    "prelude",
    [
        "#ifndef USE_ROCM",
        "#if !defined(__HIP_PLATFORM_AMD__)",
        "#  if !defined USE_ROCM && FAST",
        "#if not defined(USE_ROCM) and defined(FAST)",
        "#if 0",
        "#if __CUDA_ARCH__ >= 800",
        "#if defined(__CUDA_ARCH__) && \\\n    (__CUDA_ARCH__ >= 900)",
        "#if defined(__CUDACC__) && !defined(__HIPCC__)",
        "#if CUDA_VERSION >= 11080",
        "#if CUDART_VERSION >= 11080 || defined(__NVCC__)",
        "#ifdef USE_ROCM\n#else",
        "#if FAST\n#elif defined(USE_ROCM)\n#else",
        "#ifdef __HIPCC__\n#elif FAST",
        "#ifndef MYLIB_WITH_HIP",
        "#if ENABLE_GEMM_SM90",
        "#if __has_include(<cuda_fp8.h>)",
        "#ifndef USE_ROCM /* why\n not */",
        "#ifndef USE_ROCM\n#define HAS_PTX\n#endif\n#ifdef HAS_PTX",
        "#ifdef USE_ROCM\n#define HAS_PTX 0\n#else\n#define HAS_PTX 1\n#endif\n#if HAS_PTX",
        "#define ARCH __CUDA_ARCH__\n#define HOPPER (ARCH >= 900)\n#if HOPPER",
        "#define FAST\n#undef FAST\n#ifdef FAST",
        "#if A\n#define X 0\n#else\n#define X 0\n#endif\n#if X",
        "#ifdef USE_ROCM\n#error no AMD GPUs\n#endif\n#if 1",
    ],
)
def test_branch_that_rocm_does_not_compile_is_silent(project, prelude):
    assert not is_reported(project, prelude)
    assert project.found() == []


@pytest.mark.parametrize(
    "prelude",
    [
        "#ifdef USE_ROCM",
        "#ifdef BF16_AVAILABLE",
        "#ifndef BF16_AVAILABLE",
        "#ifdef __CUDACC__",
        "#if !defined(USE_ROCM) || FAST",
        "#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800",
        "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800\n#else",
        "#if 0\n#if 1\n#endif\n#else",
        "#if VERSION_AT_LEAST(1, 2)",
        "#if 1 / 0",
        "#if ((",
        "#if",
        "#define A B\n#define B A\n#if A",
        "#ifdef FAST\n#define HAS_PTX\n#endif\n#ifdef HAS_PTX",
        "// #ifndef USE_ROCM\n#if 1",
        'auto text = R"(\n#ifndef USE_ROCM\n)";\n#if 1',
    ],
)
def test_branch_that_rocm_may_compile_is_reported(project, prelude):
    assert is_reported(project, prelude)


def test_macro_from_another_header_guards(project):
    project.check(
        {
            "include/arch.h": """
                #ifndef ARCH_H
                #define ARCH_H
                #ifdef __HIP_PLATFORM_AMD__
                #elif __CUDA_ARCH__ >= 530
                #define PTX_AVAILABLE
                #endif
                #endif
                """,
            "ops/load.h": f"#ifdef PTX_AVAILABLE\nvoid f() {{ {PTX} }}\n#endif\n",
            "ops/k.cu": '#include "arch.h"\n#include "load.h"\n',
        }
    )


def test_header_that_is_included_only_on_nvidia_is_silent(project):
    header = f"void f() {{ {PTX} }}\n"
    project.write({"fast.cuh": header, "a.cu": '#ifndef USE_ROCM\n#include "fast.cuh"\n#endif\n'})
    assert project.found() == project.found("fast.cuh") == []
    project.write({"b.cu": '#include "fast.cuh"\n'})
    assert project.found() == project.found("fast.cuh") == [("fast.cuh", 1, "ACC503")]


def test_cached_result_follows_a_new_includer(project):
    project.write({"fast.cuh": f"void f() {{ {PTX} }}\n"})
    assert project.run("fast.cuh").returncode == 1
    project.write({"a.cu": '#ifndef USE_ROCM\n#include "fast.cuh"\n#endif\n'})
    assert project.run("fast.cuh").returncode == 0


def test_defining_a_macro_is_not_using_it(project):
    project.check(
        {
            "k.cu": f"""
                #define UNUSED(lane) {PTX}
                #define INNER(lane) {PTX}  // ACC503
                #define OUTER(lane) INNER(lane)
                void f(int lane) {{ OUTER(lane) }}
                """
        }
    )


@pytest.mark.parametrize(
    "prelude",
    [
        "// Jürgen\n".encode("latin-1"),
        b"\xef\xbb\xbf// bom\n",
        b"int n = 1'000; char q = '\"';\n",
        b'auto s = R"x(a )" b)x";\n',
        b"#endif\n",
        b"#else\n",
        b"#include HEADER(x)\n",
        b"#define\n",
        b"#error don't\n",
        b"}}}) (((\n",
        b'const char* s = "// no comment";\n',
    ],
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_odd_text_before_a_finding(project, prelude, line_end):
    project.write({"k.cu": (prelude + f"void f() {{ {PTX} }}\n".encode()).replace(b"\n", line_end)})
    assert project.found() == [("k.cu", 2, "ACC503")]


def test_continued_comment_hides_the_next_line(project):
    project.check({"k.cu": f"// see \\\nvoid f() {{ {PTX} }}\n/* never closed\n{PTX}"})


def test_suppression_comments(project):
    project.check(
        {
            "k.cu": """
                // accel-lint: ignore[nvidia-only-code]
                #include <mma.h>
                #include <cudnn.h>  /* accel-lint: ignore[ACC503] */
                #include <cuda_fp4.h>  // ACC503
                void f(float v) {
                  v = __shfl_sync(
                      0xffffffff,
                      v, 0);  // accel-lint: ignore[hardcoded-warp-size]
                  // accel-lint: ignore[hardcoded-warp-size]
                  v = 1 +
                      __shfl_sync(0xffffffff, v, 0);
                  v = __shfl_sync(0xffffffff, v, 0);  // ACC504
                  v = __shfl_sync(0xffffffff, v, 0);  // noqa: ACC504
                  v = 0;  // accel-lint: ignore[hardcoded-warp-size] // ACC002
                }
                """
        }
    )
