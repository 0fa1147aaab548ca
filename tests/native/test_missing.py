import pytest

from accel_lint.facts.tables import table
from accel_lint.native import facts, gaps


def test_names_of_each_kind(project):
    project.check(
        {
            "k.cu": """
                #include <cub/block/block_reduce.cuh>
                #include <cub/block/block_exchange.cuh>  // ACC503
                #include <sm_61_intrinsics.h>  // ACC503
                #include <cuda/cmath>  // ACC503
                namespace cg = cooperative_groups;
                void cudaInitDevice(int mine);
                __global__ void k(float* x, Options o) {
                  cub::BlockReduce<int, 1> translated;
                  cub::BlockHistogram<int, 1, 1, 1> forgotten;  // ACC503
                  cg::this_thread_block();
                  cg::labeled_partition(x, 1);  // ACC503
                  mine::reduce(x); o.htanh(1); __fadd_rn(1, 2); atomicAdd_system(x, 1);
                  ::htanh(1);  // ACC503
                  __fadd_rz(1, 2);  // ACC503
                  atomicMax_block(x, 1);  // ACC503
                  float umin = 0;
                  cudaInitDevice(umin);
                }
                """
        }
    )


def test_what_hipify_leaves_of_the_math_libraries(project):
    project.check(
        {
            "gemm.cpp": """
                #include <cublas_v2.h>
                #include <cusolverDn.h>  // ACC503
                void cublasCheck(cublasStatus_t status);
                void run(cublasHandle_t cublasH) {
                  cublasMath_t mode;  // ACC503
                  cublasCheck(cublasSetMathMode(cublasH, CUBLAS_TENSOR_OP_MATH));  // ACC503
                  cusolverDnSgesvdaStridedBatched(0);
                #if CUBLAS_VERSION >= 11000
                  cublasSetMathMode(cublasH, CUBLAS_TF32_TENSOR_OP_MATH);
                #endif
                }
                """,
            "ported.cu": """
                #ifdef USE_ROCM
                #define CUBLAS_COMPUTE_16F HIPBLAS_COMPUTE_16F
                #endif
                const char* cublasGetStatusString(cublasStatus_t status) { return ""; }
                auto kind = CUBLAS_COMPUTE_16F;
                auto text = cublasGetStatusString(0);
                """,
        }
    )


def test_overloads_go_by_type(project):
    project.check(
        {
            "a.cu": """
                struct Buffers { half* grads; float* sums; };
                using pair = __half2;
                __global__ void one(Buffers b, int i) {
                  atomicAdd(b.sums + i, 1);
                  atomicAdd(&b.grads[b.rows[i]], 1);  // ACC503
                }
                __global__ void two(const float* __restrict__ x, __half* h, float4* v, __nv_bfloat162 b) {
                  __ldcs(h); __ldg(x); __hmax2(b, b); atomicAdd(&v->x, 1); atomicAdd((float*)h, 1);
                  __ldcs(x + 1);  // ACC503
                  auto* both = reinterpret_cast<pair*>(h);
                  atomicAdd(both, 1);  // ACC503
                  __hmax2(__hadd2(both[0], both[1]), f());  // ACC503
                }
                """,
            "explicit.cu": """
                template <int N, typename T> __global__ void add(T* x) { atomicAdd(x, *x); }  // ACC503
                void run() { add<1, float><<<1, 1>>>(0); add<1, __half><<<1, 1>>>(0); }
                """,
            "deduced.cu": """
                template <class T> __global__ void add(int n, T* x) { atomicAdd(x, *x); }  // ACC503
                void run(__nv_bfloat16* data) { add<<<1, 1>>>(1, data); }
                """,
            "chooses.cu": """
                template <class T> __device__ void add(T* x) { if constexpr (sizeof(T) == 4) atomicAdd(x, *x); }
                template <class T> __device__ void sum(T* x) { atomicAdd(x, *x); }
                __device__ void sum(__half* x) {}
                __device__ void run(__half* data) { add(data); sum(data); }
                """,
            "own.cu": """
                __device__ void atomicAdd(half* address, half value) {}
                __global__ void k(__half* x, __half2* y) {
                  atomicAdd(x, *x);
                  atomicAdd(y, *y);  // ACC503
                }
                """,
        }
    )


@pytest.mark.parametrize(("requirement", "count"), [("torch>=2.8", 1), ("numpy", 1), ("torch>=2.10", 0)])
def test_what_only_older_releases_lack(project, requirement, count):
    found = project.write({"k.cu": "void f() { __syncwarp(); }", "requirements.txt": requirement}).lint()
    assert [each.message[:28] for each in found] == ["HIP 6.4 has no `__syncwarp`,"] * count


def test_masks_through_macros_and_arithmetic(project):
    project.check(
        {
            "k.cu": """
                #define DOWN(mask, v) __shfl_down_sync(mask, v, 1)  // ACC504
                __device__ void f(int n, float v) {
                  DOWN(0xffffffff, v);
                  __shfl_sync((1u << n) - 1, v, 0);  // ACC504
                  __shfl_sync((1ull << n) - 1, v, 0);
                }
                """
        }
    )


def test_functions_that_the_architecture_empties(project):
    project.check(
        {
            "k.cu": """
                #if __CUDA_ARCH__ >= 800
                #define HAS_BF16
                #endif
                __device__ void store(float& out) {
                #ifdef HAS_BF16  // ACC503
                  out = 1;
                #endif
                }
                __device__ void prefetch(float* x) {
                #if __CUDA_ARCH__ >= 800
                  asm("prefetch.global.L2 [%0];" :: "l"(x));
                #endif
                }
                __global__ void fine(float* x) {
                #if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
                  return;
                #endif
                  *x = 1;
                }
                __global__ void chosen(float* x) {
                #ifndef USE_ROCM
                  *x = 1;
                #endif
                }
                """
        }
    )


def test_advice_is_for_names_that_the_compiler_rejected():
    rejected = [
        word.partition("(")[0]
        for each in table("hip_gaps")["gaps"]
        for word in (each["names"] + " " + each["overloads"]).split()
    ]
    rejected += table("hip_libraries")["names"].split()
    advised = {facts.entry("names", name)["pattern"] for name in [*rejected, "nvcuda", "cuda::std::array"]}
    assert advised == {each["pattern"] for each in table("native")["names"]}
    assert gaps.lacking("__ll2bfloat16_rn") == gaps.releases()


def test_a_project_s_own_alias_of_cuda_std(project):
    code = """
        #ifdef USE_ROCM
        namespace cuda { namespace std = ::std; }
        #endif
        __device__ void put(int* to, int&& value) { *to = ::cuda::std::forward<int>(value); }
        """
    assert project.write({"k.cu": code}).found() == []
    assert project.write({"k.cu": code.replace("ifdef", "ifndef")}).found() == [("k.cu", 4, "ACC503")]
