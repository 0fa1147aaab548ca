import pytest

KERNEL = """
import triton
import triton.language as tl
from triton.language.extra.cuda import libdevice

@triton.autotune(configs=[triton.Config({}, num_warps=32)], key=[])
@triton.jit
def kernel(a):
    return libdevice.tanh(tl.dot(a, a, input_precision="tf32"))

def launch(a):
    kernel[(1,)](a)
"""
IMPORT = "from kit.fast import launch\n"
EVERY = ["ACC810", "ACC811", "ACC812"]
SETTINGS = {"target": ["rocm"], "select": ["ACC81"]}


def codes(project, files):
    return sorted(each.code for each in project.write({"kit/__init__.py": "", **files}).lint(**SETTINGS))


@pytest.mark.parametrize(
    ("caller", "is_selected"),
    [
        (IMPORT + "def run(a):\n    if hardware.is_nvidia_card(a):\n        launch(a)", False),
        (IMPORT + "def _go(a):\n    launch(a)\ndef run(a):\n    return _go(a) if a.on_hopper else a", False),
        ("if hardware.vendor() == 'nvidia':\n    " + IMPORT + "def run(a):\n    launch(a)", False),
        (IMPORT + "KERNELS = {'hopper': launch, 'other': print}", False),
        (IMPORT + "@hardware.register(backend='gluon')\ndef run(a):\n    launch(a)", False),
        (IMPORT + "@hardware.register(backend='triton')\ndef run(a):\n    launch(a)", True),
        (IMPORT + "@hardware.register('norm')\ndef run(a):\n    launch(a)", True),
        (IMPORT + "def run(a):\n    if not a.on_hopper:\n        return a\n    launch(a)", False),
        (IMPORT + "def run(a):\n    if a.on_hopper:\n        return a\n    launch(a)", True),
        (IMPORT + "def run(a):\n    return a if a.on_hopper else launch(a)", True),
        (IMPORT + "def run(a):\n    return launch(a) if a.on_hopper or a.small else a", True),
        (IMPORT + "def run(a):\n    if a.device.type == 'npu':\n        launch(a)\n    launch(a)", True),
        (IMPORT + "KERNELS = {'norm': launch}", True),
        (IMPORT + "def run(a):\n    if a.is_cuda:\n        launch(a)", True),
        (IMPORT + "def run(a):\n    if a.on_hopper:\n        launch(a)\n    launch(a)", True),
        ("try:\n    " + IMPORT + "except ImportError:\n    launch = None\ndef run(a):\n    launch(a)", True),
    ],
)
def test_who_selects_a_kernel(project, caller, is_selected):
    assert codes(project, {"kit/fast.py": KERNEL, "kit/run.py": f"import hardware\n{caller}\n"}) == EVERY * is_selected


def test_what_the_package_hands_out_is_selected_by_its_users(project):
    caller = IMPORT + "KERNELS = {'hopper': launch}\n"
    assert codes(project, {"kit/__init__.py": IMPORT, "kit/fast.py": KERNEL, "kit/run.py": caller}) == EVERY


@pytest.mark.parametrize(("package", "is_selected"), [("cutlass", False), ("einops", True)])
def test_an_optional_module_that_needs_nvidias_packages(project, package, is_selected):
    caller = f"try:\n    {IMPORT}except ImportError:\n    launch = None\n"
    assert codes(project, {"kit/fast.py": f"import {package}{KERNEL}", "kit/run.py": caller}) == EVERY * is_selected


@pytest.mark.parametrize(("given", "expected"), [(", MODE='ieee'", []), (", 'ieee'", []), ("", ["ACC811"])])
def test_a_default_that_every_launch_replaces(project, given, expected):
    kernel = "import triton\nimport triton.language as tl\n@triton.jit\n"
    kernel += "def f(a, MODE: tl.constexpr = 'tf32x3'):\n    tl.dot(a, a, input_precision=MODE)\n"
    caller = f"from kit.fast import f\ndef run(a):\n    f[(1,)](a, MODE='ieee')\n    f[(1,)](a{given})\n"
    assert codes(project, {"kit/fast.py": kernel, "kit/run.py": caller}) == expected
