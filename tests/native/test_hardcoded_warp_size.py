def test_masks(project):
    project.check(
        {
            "lanes.h": """
                #define FULL_MASK 0xffffffff
                #ifdef USE_ROCM
                using mask_t = uint64_t;
                constexpr uint64_t kAll = ~0ull;
                #else
                using mask_t = uint32_t;
                constexpr uint32_t kAll = ~0u;
                #endif
                constexpr unsigned kLow = 0xffff;
                """,
            "k.cu": """
                #include "lanes.h"
                #define SHUFFLE(mask, v) __shfl_sync(mask, v, 0)
                __device__ void narrow(float v, unsigned mask) {
                  __shfl_xor_sync(0xFFFFFFFFu, v, 1);  // ACC504
                  __shfl_down_sync(~0u, v, 1);  // ACC504
                  __any_sync(uint32_t(-1), v);  // ACC504
                  __all_sync(0xffffffffULL, v);  // ACC504
                  __syncwarp(mask);  // ACC504
                  __shfl_sync(FULL_MASK, v, 0);  // ACC504
                  __shfl_sync(FULL_MASK, v, 1);
                  __shfl_sync(lanes::kLow, v, 0);  // ACC504
                  unsigned votes = __ballot_sync(kAll, v);  // ACC504
                  unsigned both = __ballot_sync(0xffffffff, v);  // ACC504
                }
                __device__ void wide(float v, mask_t mask, unsigned long long other) {
                  __syncwarp();  // ACC503
                  __shfl_sync(mask, v & 0xffffffff, 0);
                  __shfl_sync(other, v, 0);
                  __shfl_sync(kAll, v, 0);
                  __shfl_sync(__activemask(), v, 0);
                  SHUFFLE(kAll, v);
                  auto votes = __ballot_sync(0xffffffffffffffff, v);
                  int count = __popcll(__ballot(v));
                }
                """,
        }
    )


def test_shuffle_that_the_project_redefines_for_rocm(project):
    project.check(
        {
            "k.cu": """
                #ifdef USE_ROCM
                #define __shfl_xor_sync(mask, v, lane) __shfl_xor(v, lane)
                #endif
                __device__ float f(float v) { return __shfl_xor_sync(0xffffffff, v, 1); }
                """
        }
    )


def test_template_counts_once_a_source_uses_it(project):
    header = "template <class T> __device__ T total(T v) { return __shfl_xor_sync(0xffffffff, v, 1); }"
    assert project.write({"sum.h": header}).found() == [("sum.h", 1, "ACC504")]
    assert project.write({"k.cu": '#include "sum.h"'}).found() == []
    assert project.write({"k.cu": '#include "sum.h"\nint n = total(1);'}).found() == [("sum.h", 1, "ACC504")]


def test_warp_size_constants(project):
    project.check(
        {
            "a.cu": """
                #define WARP_SIZE 32  // ACC504
                #define THREADS_PER_WARP 32
                constexpr int kWarpSize = 32;  // ACC504
                constexpr int kMaxWarps = 32, kBins = 32;
                __device__ int lane() { return threadIdx.x % WARP_SIZE; }
                """,
            "ported.cu": """
                #if defined(USE_ROCM) && defined(__GFX9__)
                #define WARP_SIZE 64
                #else
                #define WARP_SIZE 32
                #endif
                __device__ int first(int v) { return __shfl(v, 0) % WARP_SIZE; }
                """,
            "groups.cu": """
                constexpr int kWarpSize = 32;
                __device__ int first(int v) { return __shfl(v, 0, kWarpSize); }
                """,
            "rocm/navi.cu": "constexpr int kWarpSize = 32;",
            "defaults.cu": "template <int WARP_SIZE = 32, int N = 1> void f(int warp_size = 32, int n = 0);",
            "tiles.cu": """
                #define WARP_SIZE 32
                __device__ void f() { cg::tiled_partition<WARP_SIZE>(block); }
                """,
        }
    )


def test_lane_arithmetic_matters_beside_whole_warp_operations(project):
    project.check(
        {
            "k.cu": """
                __device__ int broadcast(int v) {
                  int lane = threadIdx.x % 32;  // ACC504
                  int warp = threadIdx.x / 32;
                  return __shfl(v + lane, 0);
                }
                __device__ int tile(int v) {
                  int lane = threadIdx.x & 31;
                  return __shfl_xor(v + lane, 16) + __shfl(v, 0, 32);
                }
                """
        }
    )


def test_64_lanes_for_every_amd_gpu(project):
    both = "#ifdef USE_ROCM\n#define WARP_SIZE 64{}\n#else\n#define WARP_SIZE 32\n#endif\nint lanes = WARP_SIZE;\n"
    project.check({"both.cu": both.format("  // ACC504"), "instinct.hip": "constexpr int kWarpSize = 64;"})
    assert "Radeon" in project.lint()[0].message
