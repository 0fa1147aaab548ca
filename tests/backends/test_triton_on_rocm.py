import pytest

HEAD = "import itertools\nimport torch\nimport triton\nimport triton.language as tl\n"


def check(project, code, **files):
    project.check({"example.py": HEAD + code, **files}, target=["rocm"], select=["ACC81"])


@pytest.mark.parametrize(
    "code",
    [
        "triton.Config({}, 32)",
        "[triton.Config({}, num_warps=w) for w in [4, 8, 32]]",
        "[triton.Config({'B': b}, num_warps=w) for b, w in [(64, 4), (128, 32)]]",
        "[triton.Config({'B': b}, num_warps=w) for b, w in itertools.product([16], (8, 32))]",
        "kernel[grid](x, num_warps=min(max(n // 256, 1), 32))",
        "kernel[grid](x, num_warps={1: 4, 2: 32}[n])",
        "kernel[grid](x, **{'num_warps': 32 if n > 8192 else 8})",
    ],
)
def test_too_many_warps(project, code):
    check(project, f"def run(kernel, grid, x, n):\n    return {code}  # ACC810\n")


@pytest.mark.parametrize(
    "code",
    [
        "triton.Config({'B': 32}, num_warps=16)",
        "[triton.Config({'B': b}, num_warps=w) for b, w in [(32, 4)]]",
        "[triton.Config({'B': b}, num_warps=w) for b, w in itertools.product([32], (8, 4))]",
        "[triton.Config({}, num_warps=w) for w in [8, 32] if w * n <= 1024]",
        "kernel[grid](x, num_warps=n // 32)",
        "warps = 32; kernel[grid](x, num_warps=min(warps, 16))",
        "kernel[grid](x, num_warps=min(32, 1024 // x.warp_size))",
        "kernel[grid](x, num_warps=32 if torch.version.hip is None else 16)",
        "kernel[grid](x, num_warps=16 if x.is_amd else 32)",
        "warps = 32\n    if torch.version.hip:\n        warps //= 2\n    kernel[grid](x, num_warps=warps)",
    ],
)
def test_warps_that_fit(project, code):
    check(project, f"def run(kernel, grid, x, n):\n    {code}\n")


def test_warps_from_a_helper_in_another_file(project):
    helper = "def shape(n):\n    lanes = 32\n    count = 32  # ACC810\n    return lanes, count\n"
    launch = "from sizes import shape\n\ndef run(kernel, n):\n    block, count = shape(n)\n"
    check(project, f"{launch}    kernel[(1,)](BLOCK=block, num_warps=count)\n", **{"sizes.py": helper})
    assert project.fix(target=["rocm"], select=["ACC81"]) == []
    assert "count = 16 if torch.version.hip else 32" in project.read("sizes.py")


def test_tf32_through_a_parameter(project):
    kernel = "@triton.jit\ndef kernel(a, MODE: tl.constexpr, NAME: tl.constexpr):\n    tl.dot(a, a, None, MODE)\n"
    launches = """
from kernels import kernel

def run(a, fast):
    kernel[(1,)](a, "tf32x3", "")  # ACC811
    mode = "tf32" if fast else "ieee"  # ACC811
    kernel[(1,)](a, MODE=mode, NAME="tf32")
    kernel[(1,)](a, "tf32" if torch.backends.cuda.matmul.allow_tf32 else "ieee", "")
    kernel[(1,)](a, "ieee" if torch.version.hip else "tf32", "")
"""
    check(project, launches, **{"kernels.py": HEAD + kernel})
    assert project.fix(target=["rocm"], select=["ACC81"]) == []


def test_intrinsics_and_options(project):
    code = """
from triton.language.extra import libdevice
from triton.language.extra.cuda import gdc_wait

try:
    from triton.language.extra.libdevice import tanh
except ImportError:
    from triton.language.extra.cuda.libdevice import tanh

@triton.jit
def kernel(x, USE_PDL: tl.constexpr):
    gdc_wait()  # ACC812
    tl.extra.cuda.libdevice.exp(x)  # ACC812
    libdevice.byte_perm(x, x, x)  # ACC812
    libdevice.exp(tanh(x))
    if USE_PDL:
        gdc_wait()

def run(x):
    kernel[(1,)](x, maxnreg=128)  # ACC812
    kernel[(1,)](x, num_ctas=2)  # ACC812
    kernel[(1,)](x, num_ctas=1)
    return triton.Config({}, maxnreg=None)
"""
    check(project, code)


def test_libdevice_stays_if_amd_lacks_a_function(project):
    code = "from triton.language.extra.cuda import libdevice\n"
    code += "def f(x):\n    return libdevice.brev(libdevice.exp(x))\n"
    project.write(code).fix(target=["rocm"], select=["ACC812"])
    assert project.read() == code


def test_what_only_a_switch_or_nvidia_gets(project):
    code = """
import os
from triton.language.extra import libdevice
from hardware import IS_NVIDIA, IS_LARGE

if os.environ.get("FAST", "0") == "1":
    def log(x): return libdevice.fast_logf(x)
if os.environ.get("FAST", "1") == "1":
    def cos(x): return libdevice.fast_cosf(x)  # ACC812

ours = [triton.Config({}, num_stages=n, maxnreg=128) for n in ([2, 3] if IS_NVIDIA else [])]
every = [triton.Config({}, num_stages=n, maxnreg=128) for n in ([2, 3] if IS_NVIDIA else [1])]  # ACC812
large = [triton.Config({}, num_stages=n, maxnreg=128) for n in ([2, 3] if IS_LARGE else [])]  # ACC812
"""
    check(project, code)


def test_a_kernels_default_is_left_alone(project):
    code = HEAD + '@triton.jit\ndef f(a, MODE: tl.constexpr = "tf32x3"):\n    tl.dot(a, a, input_precision=MODE)\n'
    assert [each.code for each in project.write(code).fix(target=["rocm"], select=["ACC811"])] == ["ACC811"]
    assert project.read() == code


def test_warps_from_a_package_and_in_another_vendors_folder(project):
    launch = "def run(kernel):\n    kernel[(1,)](num_warps={})\n"
    files = {
        "kit/__init__.py": "",
        "kit/tuning/__init__.py": "from .sizes import widest\n",
        "kit/tuning/sizes.py": "def widest():\n    return 32  # ACC810\n",
        "kit/norm.py": "from kit.tuning import widest\n" + launch.format("widest()"),
        "kit/_enflame/__init__.py": "",
        "kit/_enflame/norm.py": launch.format(32),
    }
    project.check(files, target=["rocm"])
