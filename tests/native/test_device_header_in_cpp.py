import shutil
import subprocess

import pytest

BF16 = "#include <cuda_bf16.h>\n"
KERNEL = "__global__ void halve(float* data) { data[threadIdx.x] *= 0.5f; }\n"
needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def compiles(*arguments):
    return subprocess.run(["g++", "-fsyntax-only", *arguments], capture_output=True).returncode == 0


def test_finding_prints_the_chain_through_a_cycle(project):
    project.write(
        {
            "csrc/quant/binding.cpp": '#include <vector>\n#include "quant.h"\n',
            "csrc/includes/quant.h": '#include "utils.h"\n',
            "csrc/includes/utils.h": f'#include "quant.h"\n#ifdef BF16_AVAILABLE\n{BF16}#endif\n',
        }
    )
    (finding,) = project.lint()
    assert (finding.code, finding.location.row, finding.targets) == ("ACC502", 2, ("rocm",))
    assert "binding.cpp -> quant.h -> utils.h -> cuda_bf16.h" in finding.message
    assert project.found(target=["xpu"]) == []


@pytest.mark.parametrize(
    "header",
    [
        "#include <cuda_fp16.h>\n#include <cuda_runtime.h>\n#include <cooperative_groups.h>",
        f"#if defined(BF16_AVAILABLE) && !defined(__HIP_PLATFORM_AMD__)\n{BF16}#endif",
        f"#ifdef __CUDACC__\n{BF16}{KERNEL}#endif",
        "#define LANE threadIdx.x\n__host__ __device__ inline int one() { return 1; }",
    ],
)
def test_header_that_the_host_can_compile(project, header):
    project.check({"a.cpp": '#include "a.h"', "a.h": header})


def test_gpu_source_may_include_anything(project):
    project.check({"a.cu": '#include "a.h"', "a.h": BF16 + KERNEL})


def test_one_hazard_is_one_finding(project):
    project.check({"a.cpp": "#include <cuda_fp8.h>  // ACC502", "b.cpp": f"{BF16}{KERNEL[:-1]}  // ACC501"})


def test_which_header_is_meant(project):
    project.write(
        {"ops/x/a.cpp": '#include "u.h"\n#include <math.h>', "ops/inc/u.h": "", "far/u.h": BF16, "ops/math.h": BF16}
    )
    assert project.found() == []
    assert project.found(include_dirs=["far"]) == [("ops/x/a.cpp", 1, "ACC502")]
    assert project.write({"ops/x/u.h": ""}).found(include_dirs=["far"]) == []


@pytest.mark.parametrize(("top", "files"), [("csrc", {}), ("src", {"CMakeLists.txt": ""})])
def test_tree_that_is_no_python_project(project, top, files):
    (project.root / ".git").rmdir()
    project.check({f"{top}/ops/a.cpp": '#include "u.h"  // ACC502', f"{top}/include/u.h": BF16, **files})


@needs_gcc
def test_guarded_include_compiles_on_every_host(project, tmp_path):
    # Stands in for hip_bf16.h, which uses builtins that only hipcc has.
    (tmp_path / "cuda_bf16.h").write_text(
        "struct __nv_bfloat16 {};\n#if defined(__HIP_PLATFORM_AMD__) && !defined(__HIPCC__)\n#error builtin\n#endif\n"
    )
    project.write(
        {
            "a.cpp": '#include "api.h"\nvoid f() { launch(0); }\n',
            "b.cpp": '#include "api.h"\n',
            "k.cu": '#include "api.h"\n__nv_bfloat16 value;\n',
            "api.h": b"#pragma once\r\n  #include <cuda_bf16.h>  // \xe9\r\nvoid launch(void*);\r\n",
        }
    )
    rocm = [f"-I{tmp_path}", "-D__HIP_PLATFORM_AMD__"]
    assert not compiles(*rocm, "a.cpp")
    assert len(project.fix(unsafe_fixes=False)) == 2
    assert project.fix() == []
    assert (project.root / "api.h").read_bytes() == (
        b"#pragma once\r\n  #if !defined(__HIP_PLATFORM_AMD__) || defined(__HIPCC__)\r\n"
        b"  #include <cuda_bf16.h>  // \xe9\r\n  #endif\r\nvoid launch(void*);\r\n"
    )
    assert compiles(*rocm, "a.cpp")
    assert compiles(*rocm, "-D__HIPCC__", "-xc++", "k.cu")
    assert compiles(f"-I{tmp_path}", "-xc++", "k.cu")


@needs_gcc
def test_guarded_device_header_compiles(project):
    project.write(
        {
            "a.cpp": '#include "api.h"\nvoid f(float* data) { launch(data); }\n',
            "k.cu": '#include "api.h"\nvoid launch(float* data) { halve<<<1, 32>>>(data); }\n',
            "api.h": '#include "kernel.cuh"\nvoid launch(float* data);\n',
            "kernel.cuh": KERNEL,
        }
    )
    assert not compiles("a.cpp")
    assert project.fix() == []
    assert compiles("a.cpp")
    if shutil.which("nvcc"):
        subprocess.run(["nvcc", "-ptx", "k.cu"], check=True)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.h": BF16 + "void launch(__nv_bfloat162*);"}, "`__nv_bfloat162`"),
        ({"a.h": BF16, "b.cpp": '#include "a.h"\nauto x = __float2bfloat16(1);'}, "b.cpp needs `__float2bfloat16`"),
        ({"a.h": BF16 + "void launch(__half*);"}, "`__half`"),
        ({"a.h": BF16 + "void launch(cudaStream_t);"}, "`cudaStream_t`"),
        (
            {"a.h": KERNEL + "int size();", "a.cpp": '#include "a.h"\nint n = size();', "k.cu": '#include "a.h"'},
            "`size`",
        ),
        ({"a.h": KERNEL + "#define N 4", "a.cpp": '#include "a.h"\n#if N\n#endif', "k.cu": '#include "a.h"'}, "`N`"),
        ({"a.h": "#include <vector>\n" + KERNEL, "k.cu": '#include "a.h"'}, "`vector`"),
        ({"a.h": KERNEL}, "nothing would compile it"),
    ],
)
def test_guard_is_refused(project, files, reason):
    before = project.write({"a.cpp": '#include "a.h"', **files}).snapshot()
    assert reason in project.fix()[0].no_fix_reason
    assert project.snapshot() == before


@needs_gcc
def test_host_code_that_needs_the_type_gets_one(project):
    use = "template <class T> float one(T* data) { data[1] = (T)1.0; return float(data[1]) + sizeof(T); }\n"
    project.write(
        {
            "csrc/a/a.cpp": f'#include "api.h"\n#include "../b.h"\n{use}float x = one<__nv_bfloat16>(0);\n',
            "csrc/a/api.h": BF16 + "void launch(__nv_bfloat16*);\n",
            "csrc/b.h": BF16,
            "csrc/k.cu": '#include "b.h"\n',
        }
    )
    assert project.fix() == []
    assert [path.parent.name for path in project.root.rglob("rocm_*")] == ["csrc"]
    assert compiles("-D__HIP_PLATFORM_AMD__", "-D__nv_bfloat16=__hip_bfloat16", "csrc/a/a.cpp")


def test_a_chain_of_includes_is_followed_further_than_a_compiler_would(project):
    links = {f"part_{index}.h": f'#include "part_{index + 1}.h"\n' for index in range(250)}
    project.write({**links, "binding.cpp": '#include "part_0.h"\n', "part_250.h": "#include <cuda_bf16.h>\n"})
    assert [each.name for each in project.lint("binding.cpp")] == ["device-header-in-cpp"]
