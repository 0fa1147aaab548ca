import shutil
import subprocess

import pytest

ATTRIBUTE = "cudaFuncAttributeMaxDynamicSharedMemorySize"
CALLS = f"""
template <int A, int B> __global__ void scan() {{}}
__global__ void plain() {{}}
#define RESERVE(k) cudaFuncSetAttribute(@k, {ATTRIBUTE}, 1)
void reserve(cudaFuncAttribute which, const void* untyped) {{
  auto kernel = &scan<1, 2>;
  auto cast = reinterpret_cast<void*>(kernel);
  cudaFuncSetAttribute(@kernel, {ATTRIBUTE}, 1);
  cudaFuncSetAttribute(
      @scan<1, 2>,  // the big one
      {ATTRIBUTE}, 1);
  cudaFuncSetAttribute(@&plain, which, 1);
  RESERVE(plain);
  cudaFuncSetAttribute((void*)plain, which, 1);
  cudaFuncSetAttribute(reinterpret_cast<const void*>(&scan<1, 2>), which, 1);
  cudaFuncSetAttribute(untyped, which, 1);
  cudaFuncSetAttribute(cast, which, 1);
}}
""".lstrip()
# HIP's declaration, under CUDA's names.
HIP = f"""
#define __global__
enum cudaFuncAttribute {{ {ATTRIBUTE} }};
int cudaFuncSetAttribute(const void*, cudaFuncAttribute, int);
"""


def test_attribute_that_hip_lacks(project):
    call = "cudaFuncSetAttribute(k, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);"
    project.check({"k.cu": f"void f() {{ {call} }}  // ACC503"})


def test_cast_is_a_safe_fix(project):
    assert project.write({"k.cu": CALLS.replace("@", "")}).fix(unsafe_fixes=False, select=["ACC506"]) == []
    assert project.read("k.cu") == CALLS.replace("@", "(const void*)")


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_cast_compiles(project, tmp_path):
    (tmp_path / "hip.h").write_text(HIP)
    command = ["g++", "-fsyntax-only", "-include", tmp_path / "hip.h", "-xc++", "k.cu"]
    project.write({"k.cu": CALLS.replace("@", "")})
    assert subprocess.run(command, capture_output=True).returncode != 0
    project.fix(select=["ACC506"])
    subprocess.run(command, check=True)
    if shutil.which("nvcc"):
        subprocess.run(["nvcc", "-ptx", "k.cu"], check=True)


@pytest.mark.parametrize(
    ("prelude", "count"),
    [
        ("#ifndef USE_ROCM", 0),
        ("#ifdef USE_ROCM\n#define cudaFuncSetAttribute(f, a, v) hipFuncSetAttribute((void*)f, a, v)", 0),
        ("#ifdef USE_ROCM\n#define cudaFuncSetAttribute hipFuncSetAttribute", 1),
    ],
)
def test_ported_calls(project, prelude, count):
    project.write({"k.cu": f"{prelude}\nvoid f() {{ cudaFuncSetAttribute(k, {ATTRIBUTE}, 1); }}\n#endif\n"})
    assert len(project.found()) == count
