import pytest

PTX = 'void f(float x) { asm volatile("ex2.approx.f32 %0, %0;" : "+f"(x)); }\n'
MASK = "void g(float x) { __shfl_sync(0xffffffff, x, 0); }\n"


def test_headers_names_and_assembly(project):
    project.check(
        {
            "k.cu": r"""
                #include <cuda_fp16.h>
                #include <thrust/sort.h>
                #include <cub/cub.cuh>
                #include <mma.h>  // ACC503
                #include "cooperative_groups/reduce.h"  // ACC503
                using namespace nvcuda;
                nv_bfloat16 a;  // ACC503
                nv_bfloat16 b;
                __nv_bfloat16 c = __ll2bfloat16_rn(1);  // ACC503
                __nv_bfloat16 d = __ll2bfloat16_rn(2);  // ACC503
                void f(int* p) {
                  __ldg(p); __activemask(); puts("__nanosleep");  // __dp4a
                  __asm__ __volatile__("{\n"  // ACC503
                                       "\tld.global.nc.u32 %0, [%1];\n}" : "=r"(*p) : "l"(p));
                  asm("trap;");  // ACC503
                  asm volatile("" ::: "memory");
                  asm("v_add_f32 %0, %1, %2");
                  asm("mov %0, x1; add.w r0, r1; vadd.f32 q0, q1, q2; pause");
                }
                """
        }
    )


@pytest.mark.parametrize(
    ("shim", "use"),
    [
        ("#define __trap() abort()", "__trap();"),
        ("typedef __hip_bfloat16 nv_bfloat16;", "nv_bfloat16 x;"),
        ("using __nv_fp8_e4m3 = __hip_fp8_e4m3;", "__nv_fp8_e4m3 x;"),
        ("static __device__ int __dp4a(int a, int b, int c) { return c; }", "__dp4a(1, 2, 3);"),
    ],
)
def test_name_that_the_project_supplies_on_rocm(project, shim, use):
    code = f"void f() {{ {use} }}"
    project.check(
        {
            "port.h": f"#ifdef USE_ROCM\n{shim}\n#endif",
            "a.cu": f'#include "port.h"\n{code}',
            "b.cu": f"{code}  // ACC503",
        }
    )


def test_kernel_that_is_empty_on_rocm(project):
    project.check(
        {
            "k.cu": """
                __global__ void lost(__half* x) {
                #if __CUDA_ARCH__ >= 700  // ACC503
                #pragma unroll
                  for (int i = 0; i < 4; i++) x[i] = 0;
                #endif
                }
                __global__ void with_fallback(__half* x) {
                #if __CUDA_ARCH__ >= 700
                  x[0] = 0;
                #else
                  x[0] = 1;
                #endif
                }
                __global__ void for_hopper(__half* x) {
                #if __CUDA_ARCH__ >= 900  // ACC503
                  x[0] = 0;
                #endif
                }
                __global__ void with_a_hint(__half* x) {
                #if __CUDA_ARCH__ >= 700
                  prefetch(x);
                #endif
                  x[0] = 0;
                }
                """
        }
    )


def test_own_header_of_the_same_name(project):
    project.check({"k.cu": '#include "mma.h"', "mma.h": ""})


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("k.cu", "#include <cutlass/cutlass.h>\n#include <cute/tensor.hpp>\n" + PTX + MASK, "CUTLASS"),
        ("k.cuh", "using T = cute::half_t;\n" + PTX + MASK, "CUTLASS"),
        ("gemm_sm90.cu", PTX + PTX + MASK, "`sm90`"),
        ("hopper/k.cu", MASK + MASK, "`hopper`"),
        ("k.cu", PTX + MASK + 'void h() { asm("wgmma.fence.sync.aligned;"); }', "wgmma"),
        ("k.cu", PTX * 50 + MASK, "50 pieces"),
        ("k.cu", MASK * 50, "50 places"),
    ],
)
def test_file_for_nvidia_alone_is_one_finding(project, name, text, reason):
    (finding,) = project.write({name: text}).lint()
    assert finding.code == "ACC503"
    assert reason in finding.message


def test_instantiations_leave_the_finding_to_their_header(project):
    project.check(
        {"gemm.h": "#include <cutlass/half.h>  // ACC503", "a.cu": '#include "gemm.h"\nGemm<cutlass::half_t> g;'}
    )


def test_file_that_is_being_ported_lists_what_is_left(project):
    assert len(project.write({"k.cu": "#ifdef USE_ROCM\n#endif\n" + PTX * 20}).found()) == 20


@pytest.mark.parametrize(
    "files",
    [
        {"k.hip": ""},
        {"CMakeLists.txt": 'if(GPU_LANG STREQUAL "CUDA")\nlist(APPEND S k.cu)\nendif()'},
        {"CMakeLists.txt": "if(BUILD_CUDA)\nlist(APPEND S k.cu)\nelseif(BUILD_HIP)\nendif()"},
        {"CMakeLists.txt": "set(K k.cu)\nif(USE_ROCM)\nelse()\nadd_library(k ${K})\nendif()"},
        {"accel-lint.toml": 'backend-paths = { nvidia = ["k.cu"] }'},
    ],
)
def test_source_that_the_rocm_build_leaves_out(project, files):
    project.check({"k.cu": PTX, **files})


@pytest.mark.parametrize(
    "text",
    [
        "if(WITH_CUDA)\nadd_library(k k.cu)\nendif()",
        "set(K k.cu)\nif(BUILD_CUDA)\nadd_library(k ${K})\nelseif(BUILD_HIP)\nadd_library(k ${K})\nendif()",
    ],
)
def test_source_that_a_rocm_build_would_take(project, text):
    assert project.write({"k.cu": PTX, "CMakeLists.txt": text}).found() == [("k.cu", 1, "ACC503")]
