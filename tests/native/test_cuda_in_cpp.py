import shutil
import subprocess

import pytest

KERNEL = "__global__ void halve(float* data) { data[threadIdx.x] *= 0.5f; }\n"
SETUP = 'CUDAExtension("ops", [{}])\n'
CMAKE = "project(ops LANGUAGES CXX CUDA)\n"


def found(project):
    return project.found(select=["ACC501"])


@pytest.mark.parametrize(
    "code",
    [
        KERNEL,
        "void f() { halve<float><<<1, 32>>>(data); }",
        "int f() { return blockIdx.x; }",
        "void f() { __syncthreads(); }",
        "void f(float* p) { atomicAdd(p, 1.f); }",
        "namespace cg = cooperative_groups;",
        "#ifdef WITH_CUDA\nvoid f() { k<<<1, 1>>>(); }\n#endif",
        "#define GO(k) k<<<1, 1>>>()\n#define RUN GO(halve)\nvoid f() { RUN; }",
        "#define KERNEL_LOOP(i) for (int i = threadIdx.x; ; )\nvoid f() { KERNEL_LOOP(i) {} }",
    ],
)
@pytest.mark.parametrize("name", ["a.cpp", "a.cc"])
def test_device_code_is_one_finding(project, code, name):
    assert [code for _, _, code in project.write({name: code + "\n" + code}).found()] == ["ACC501"]


@pytest.mark.parametrize(
    "code",
    [
        f"// {KERNEL}/* k<<<1, 1>>>() */",
        'auto source = R"(__global__ void k() { threadIdx.x; })";',
        f"#ifdef __CUDACC__\n{KERNEL}#endif",
        f"#if defined(__CUDACC__) || defined(__HIPCC__)\n{KERNEL}#endif",
        f"#if 0\n{KERNEL}#endif",
        "#define GO(k) k<<<1, 1>>>()",
        "__global__ void halve(float* data);\n__host__ __device__ int twice(int n) { return 2 * n; }",
        "void f() { dim3 blockDim(32); config.gridDim = 1; cudaMalloc(&p, blockDim.x); }",
        "friend std::ostream& operator<<<T>(std::ostream&, const Box<Box<Box<T>>>(&));",
        "void f(dim3 threadIdx) { use(threadIdx.x); }",
        "inline void atomicAdd(float* p, float v) { *p += v; }\nvoid f(float* p) { atomicAdd(p, 1); }",
        "template <class T> void add(T* p) { atomicAdd(p, 1); }",
        "#define __global__\n__global__ void k() {}",
        'extern "C" __global__ __aicore__ void add() {}',
        f"#include <hip/hip_runtime.h>\n{KERNEL}",
    ],
)
def test_host_code_is_silent(project, code):
    assert project.write({"a.cpp": code}).found() == []


def test_it_breaks_every_build(project):
    assert project.write({"a.cpp": KERNEL}).found(target=["xpu"]) == [("a.cpp", 1, "ACC501")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("CMakeLists.txt", "set_source_files_properties(src/a.cpp PROPERTIES LANGUAGE CUDA)"),
        ("CMakeLists.txt", 'set(K "${ROOT}/src/a.cpp")\nset_property(SOURCE ${K}\n  PROPERTY LANGUAGE HIP)'),
        (
            "src/CMakeLists.txt",
            "file(GLOB K a*.cpp)\nforeach(f ${K})\nset_source_files_properties(${f} PROPERTIES LANGUAGE CUDA)",
        ),
        ("Makefile", "a.o:\n\tnvcc -x cu \\\n -c src/a.cpp"),
        ("src/all.cu", '#include "a.cpp"'),
    ],
)
def test_source_that_the_build_gives_to_the_gpu_compiler(project, name, text):
    project.write({name: text, "src/a.cpp": KERNEL, "src/b.cpp": KERNEL})
    assert found(project) == [("src/b.cpp", 1, "ACC501")]


def test_hip_sources_go_to_hipcc_unless_torch_gets_them_by_name(project):
    assert found(project.write({"csrc/hip_ops/a.cpp": KERNEL})) == []
    listed = SETUP.format('"csrc/hip_ops/a.cpp"')
    assert found(project.write({"setup.py": listed})) == [("csrc/hip_ops/a.cpp", 1, "ACC501")]
    assert found(project.write({"setup.py": listed + 'copy(source, splitext(source)[0] + ".cu")'})) == []


def test_commented_out_language_does_not_count(project):
    project.write({"CMakeLists.txt": "# set_source_files_properties(a.cpp PROPERTIES LANGUAGE CUDA)", "a.cpp": KERNEL})
    assert found(project) == [("a.cpp", 1, "ACC501")]


def test_rename_updates_every_build_file(project):
    files = {
        "setup.py": "# halve.cpp is the kernel\n"
        + SETUP.format('"csrc/halve.cpp", "csrc/my_halve.cpp", "cpu/halve.cpp"'),
        "op_builder/halve.py": "class B(CUDAOpBuilder):\n    def sources(self):\n        return ['csrc/halve.cpp']\n",
        "csrc/CMakeLists.txt": CMAKE + "add_library(ops halve.cpp)\n",
        "MANIFEST.in": "include csrc/halve.cpp\r\n",
        "cpu/halve.cpp": "",
        "csrc/my_halve.cpp": "",
    }
    project.write({**files, "csrc/halve.cpp": KERNEL})
    assert len(project.fix(unsafe_fixes=False, select=["ACC501"])) == 1
    assert project.fix(select=["ACC501"]) == []
    assert project.read("csrc/halve.cu") == KERNEL
    assert not (project.root / "csrc/halve.cpp").exists()
    for name, text in files.items():
        assert project.read(name) == text.replace("csrc/halve.cpp", "csrc/halve.cu").replace(
            "ops halve.cpp", "ops halve.cu"
        )


def test_two_renames_in_one_list(project):
    project.write({"setup.py": SETUP.format('"a.cpp", "b.cpp"'), "a.cpp": KERNEL, "b.cpp": KERNEL})
    assert project.fix(select=["ACC501"]) == []
    assert project.read("setup.py") == SETUP.format('"a.cu", "b.cu"')


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": SETUP.format('*glob("csrc/*.cpp"), *glob("csrc/*.cu")')},
        {"setup.py": SETUP.format('*glob(join(here, "csrc", "*.c*"))')},
        {"setup.py": SETUP.format('"csrc/a.cpp", *glob("other/*.cpp")')},
        {"setup.py": SETUP.format('join(here, "a.cpp")')},
        {"MANIFEST.in": "recursive-include csrc *.cpp *.cu"},
        {"CMakeLists.txt": CMAKE + "file(GLOB S csrc/*.cpp csrc/*.cu)"},
    ],
)
def test_rename_goes_ahead(project, files):
    assert project.write({**files, "csrc/a.cpp": KERNEL}).fix(select=["ACC501"]) == []
    assert project.read("csrc/a.cu") == KERNEL


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"csrc/a.cu": ""}, "exists already"),
        ({"setup.py": SETUP.format('*glob("csrc/*.cpp")')}, "would lose the file"),
        ({"setup.py": SETUP.format('*glob(join(d, "*.cpp")), *glob(join(d, "cuda", "*.cu"))')}, "would lose the file"),
        ({"setup.py": SETUP.format('*Path("csrc").rglob("*.cpp")')}, "would lose the file"),
        ({"setup.py": SETUP.format('f"csrc/{name}.cpp" for name in names')}, "would lose the file"),
        ({"setup.py": SETUP.format('f for f in files if f.endswith(".cpp")')}, "would lose the file"),
        ({"setup.py": SETUP.format('"csrc/a.cpp", *glob("csrc/*.cu")')}, "twice"),
        ({"setup.py": 'CUDAExtension("x", [])\nCppExtension("ops", ["csrc/a.cpp"])'}, "no GPU compiler"),
        ({"setup.py": 'CppExtension("ops", glob("csrc/*.c*"))'}, "no GPU compiler"),
        ({"setup.py": SETUP.format('join(d, "a.cpp")'), "cpu/a.cpp": ""}, "no telling"),
        ({"MANIFEST.in": "recursive-include csrc *.cpp *.h"}, "would lose the file"),
        ({"pyproject.toml": '[tool.setuptools.package-data]\nops = ["csrc/*.cpp"]'}, "would lose the file"),
        ({"CMakeLists.txt": CMAKE + "file(GLOB S ${DIR}/*.cpp)"}, "would lose the file"),
        ({"CMakeLists.txt": "project(ops CXX)\nadd_library(ops csrc/a.cpp)"}, "CUDA language"),
        ({"Makefile": "ops.so: a.o"}, "own commands"),
        ({"csrc/a.cpp": f"#ifdef WITH_CUDA\n{KERNEL}#endif\n"}, "under a condition"),
    ],
)
def test_rename_is_refused(project, files, reason):
    before = project.write({"csrc/a.cpp": KERNEL, **files}).snapshot()
    (finding,) = project.fix(select=["ACC501"])
    assert reason in finding.no_fix_reason
    assert project.snapshot() == before


@pytest.mark.skipif(not (shutil.which("g++") and shutil.which("nvcc")), reason="needs g++ and nvcc")
def test_renamed_source_compiles(project):
    project.write({"a.cpp": KERNEL + "void run(float* data) { halve<<<1, 32>>>(data); }\n"})
    assert subprocess.run(["g++", "-fsyntax-only", "a.cpp"], capture_output=True).returncode != 0
    project.fix()
    subprocess.run(["nvcc", "-ptx", "a.cu"], check=True)
