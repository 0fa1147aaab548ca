from textwrap import dedent

import pytest

HEAD = (
    "import os, torch\nfrom torch.utils.cpp_extension import CUDA_HOME, ROCM_HOME, CUDAExtension, CppExtension, load\n"
)


def check(project, text, **others):
    project.check({"setup.py": HEAD + dedent(text), **others}, select=["ACC5"])


def test_flags_that_reach_hipcc(project):
    check(
        project,
        """
        def arch_flags():
            found = []
            for arch in (80, 90):
                found.append(f"-gencode=arch=compute_{arch},code=sm_{arch}")  # ACC505
            return found

        def make(name, flags):
            return CUDAExtension(name, [], extra_compile_args={"nvcc": ["-O3", *flags]})

        def with_threads(flags):
            if bare_metal_version >= (11, 2):
                return flags + ["--threads", "4"]
            return flags

        make("a", with_threads(["--generate-line-info"]))  # ACC505
        args = {"cxx": ["-O3"], "nvcc": ["-lineinfo", "--use_fast_math"]}  # ACC505
        args["nvcc"] += ["--threads", "4"]  # ACC505
        if os.environ.get("DEBUG"):
            args["nvcc"].append("--ptxas-options=-v")  # ACC505
        CUDAExtension("a", [], extra_compile_args=args)
        make("b", ["--expt-relaxed-constexpr"] + arch_flags())  # ACC505
        load("c", [], extra_cuda_cflags=["-arch=sm_80"])  # ACC505
        """,
    )


@pytest.mark.parametrize(
    "text",
    [
        "flags = []\nif torch.version.hip is None:\n    flags += FAST",
        "flags = [] if torch.version.hip else FAST",
        "flags = []\nif torch.version.cuda:\n    flags.extend(FAST)",
        'flags = FAST\nif os.environ.get("USE_ROCM") == "1":\n    flags = ["-O3"]',
        'flags = FAST\nif torch.version.hip:\n    flags.remove("--use_fast_math")',
        "flags = [each for each in FAST if known(each)]",
        "def pick():\n    if is_rocm():\n        return []\n    return FAST\nflags = pick()",
        'if TARGET == "cuda":\n    flags = FAST\nelif TARGET == "rocm":\n    flags = []',
        'flags = []\nsubprocess.run(["nvcc", *FAST])\nparser.add_argument("--threads")',
        "flags = []\nown_loader(extra_cuda_cflags=FAST)",
    ],
)
def test_flags_that_do_not(project, text):
    check(project, f'FAST = ["--use_fast_math"]\n{text}\nCUDAExtension("a", [], extra_compile_args={{"nvcc": flags}})')


def test_script_with_a_rocm_twin(project):
    check(project, 'CUDAExtension("a", [], extra_compile_args={"nvcc": ["--use_fast_math"]})', **{"setup_rocm.py": ""})


def test_op_builder(project):
    project.check(
        {
            "op_builder/adam.py": """
                class Plain(CUDAOpBuilder):
                    def nvcc_args(self):
                        return ["-O3", "--use_fast_math"] + self.macros()  # ACC505

                class Ported(CUDAOpBuilder):
                    def nvcc_args(self):
                        flags = ["-O3"]
                        if not self.is_rocm_pytorch():
                            flags.extend(["--use_fast_math"])
                        return flags
                """
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        """
        kind = CppExtension
        if (torch.cuda.is_available() and CUDA_HOME is not None) or os.getenv("FORCE_CUDA", "0") == "1":  # ACC507
            kind = CUDAExtension
        """,
        """
        def extensions():
            if not CUDA_HOME:  # ACC507
                return []
            return [CUDAExtension("a", [], extra_compile_args={"nvcc": ["--use_fast_math"]}), CUDAExtension("b", [])]
        """,
        """
        def extensions():
            return [CUDAExtension("a", [])]
        with_kernels = os.environ.get("CUDA_HOME") is not None
        setup(ext_modules=extensions() if with_kernels else [])  # ACC507
        """,
        """
        if CUDA_HOME and os.path.isdir(CUDA_HOME):  # ACC507
            modules = [torch.utils.cpp_extension.CUDAExtension("a", [])]
        """,
    ],
)
def test_build_gated_on_cuda_home(project, text):
    check(project, text)


@pytest.mark.parametrize(
    "text",
    [
        "if CUDA_HOME or ROCM_HOME:\n    CUDAExtension()",
        "if CUDA_HOME is not None or torch.version.hip:\n    CUDAExtension()",
        "if CUDA_HOME:\n    CUDAExtension()\nelif ROCM_HOME:\n    CUDAExtension()",
        "if torch.version.hip:\n    CUDAExtension()\nelif CUDA_HOME:\n    CUDAExtension()",
        "if CUDA_HOME:\n    CUDAExtension()\nif ROCM_HOME:\n    CUDAExtension()",
        "if CUDA_HOME is None:\n    raise RuntimeError('needs nvcc')\nCUDAExtension()",
        "if CUDA_HOME:\n    print(CUDA_HOME)\nCUDAExtension()",
        "if torch.version.cuda:\n    if CUDA_HOME:\n        CUDAExtension()",
        "if os.getenv('FORCE_CUDA'):\n    CUDAExtension()",
        "home = CUDA_HOME or ROCM_HOME\nif home is not None:\n    CUDAExtension()",
    ],
)
def test_build_that_provides_for_rocm(project, text):
    check(project, text)


def test_ptx_in_triton_kernels(project):
    project.check(
        '''
        import torch, triton
        import triton.language as tl

        RSQRT = tl.constexpr("rsqrt.approx.f32 $0, $1;")

        @triton.jit
        def named(x):
            return tl.inline_asm_elementwise(asm=RSQRT, constraints="=f,f", args=[x])  # ACC503

        @triton.jit
        def block(x):
            return tl.inline_asm_elementwise(  # ACC503
                """
                { .reg .b32 t; mov.b32 t, $1; }
                """, "=r,r", [x])

        @triton.jit
        def amd(x):
            return tl.inline_asm_elementwise("v_exp_f32 $0, $1", "=v,v", [x])

        @triton.jit
        def fast(x):
            return tl.inline_asm_elementwise("ex2.approx.f32 $0, $1;", "=f,f", [x])

        @triton.jit
        def either(x, IS_HIP: tl.constexpr):
            if IS_HIP:
                return tl.exp2(x)
            return fast(x)

        @triton.jit
        def fused(x, FUSE: tl.constexpr = False):
            if FUSE:
                return fast(x)

        if torch.version.hip is None:
            @triton.jit
            def guarded(x):
                return tl.inline_asm_elementwise("lg2.approx.f32 $0, $1;", "=f,f", [x])
        ''',
        select=["ACC503"],
    )


@pytest.mark.parametrize(("test", "label"), [("torch.version.cuda", ""), ("torch.cuda.is_available()", "  // ACC503")])
def test_sources_and_their_headers_in_a_package_that_only_nvidia_imports(project, test, label):
    ptx = f'__device__ void lane(unsigned* out) {{\n  asm("mov.u32 %0, %%laneid;" : "=r"(out[0]));{label}\n}}\n'
    project.check(
        {
            "lib/__init__.py": f"import torch\n\nif {test}:\n    from . import fast\n",
            "lib/fast/__init__.py": "from . import build\n",
            "lib/fast/build.py": 'SOURCES = ["kernel.cu"]\n',
            "lib/fast/kernel.cu": '#include "lane.cuh"\n',
            "lib/fast/lane.cuh": ptx,
        }
    )


def test_a_header_that_is_also_loaded_by_itself_on_rocm(project):
    ptx = '__device__ void lane(unsigned* out) {\n  asm("mov.u32 %0, %%laneid;" : "=r"(out[0]));  // ACC503\n}\n'
    project.check(
        {
            "lib/__init__.py": "import torch\nfrom . import any_gpu\nif torch.version.cuda:\n    from . import fast\n",
            "lib/any_gpu.py": 'from . import cycle\n\nSOURCES = ["lane.cuh"]\n',
            "lib/cycle.py": "from . import any_gpu\n",
            "lib/fast.py": 'SOURCES = ["kernel.cu"]\n',
            "lib/kernel.cu": '#include "lane.cuh"\n',
            "lib/lane.cuh": ptx,
        }
    )
