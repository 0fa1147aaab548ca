"""Modules that come to load without Triton or a vendor's package."""

import runpy
import subprocess
import sys

import pytest
from rewrites import assert_refuses, fixed
from support import clean

pytestmark = pytest.mark.usefixtures("project")
KERNEL = """

@triton.autotune([triton.Config({"N": 1})], key=[])
@triton.jit
def kernel(x, N: tl.constexpr):
    tl.store(x, 0)


def launch(x):
    kernel[(1,)](x)
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import triton\nimport triton.language as tl\n",
        "import triton\nimport os\nfrom triton import language as tl  # the DSL\n",
        "try:\n    import triton\n    import triton.language as tl\nexcept ImportError:\n    pass\n",
        "try:\n    import triton\n    import triton.language as tl\nexcept ImportError:\n    triton = None\n",
    ],
)
def test_module_loads_and_its_kernel_says_what_is_missing(project, monkeypatch, imports):
    monkeypatch.setitem(sys.modules, "triton", None)
    assert project.write(imports + KERNEL).fix(unsafe_fixes=False) == []
    loaded = runpy.run_path(project.root / "example.py")
    with pytest.raises(ImportError, match="needs Triton"):
        loaded["launch"](None)


def test_vendor_package_gets_a_stand_in():
    before = "import os\nfrom flash_attn import flash_attn_func\n\n\ndef f(q):\n    return flash_attn_func(q, os)\n"
    after = clean(
        '''
        import os

        try:
            from flash_attn import flash_attn_func
        except ImportError:

            class _MissingFlashAttn:
                """Lets this module load without flash_attn. Using it raises ImportError."""

                def __getattr__(self, name):
                    if name.startswith("__"):
                        raise AttributeError(name)
                    return self

                def __call__(self, *args, **kwargs):
                    raise ImportError("This code needs flash_attn, which is not installed")

                __getitem__ = __call__

            flash_attn_func = _MissingFlashAttn()


        def f(q):
            return flash_attn_func(q, os)
        '''
    )
    assert fixed(before) == (after, "unsafe")


def test_files_share_one_stand_in(project):
    kernel = "import triton\nimport triton.language as tl\n" + KERNEL
    move = "import torch\n\n\ndef empty():\n    return torch.empty(1).cuda()\n"
    project.write({"lab/__init__.py": "", "lab/a.py": kernel, "lab/b.py": kernel, "lab/c.py": move})
    assert project.fix(select=["ACC4"], unsafe_fixes=False) == []
    handler = (
        'except ImportError:\n    from lab.accel import MissingPackage\n\n    triton = tl = MissingPackage("triton")\n'
    )
    assert handler in project.read("lab/a.py") and handler in project.read("lab/b.py")
    assert "import torch" not in project.read("lab/accel.py")
    without_triton = "import sys; sys.modules['triton'] = None; import lab.a; lab.a.launch(0)"
    done = subprocess.run([sys.executable, "-c", without_triton], cwd=project.root, capture_output=True)
    assert b"ImportError: This code needs triton" in done.stderr
    assert project.fix() == []
    assert "\nimport torch\n\n\nclass MissingPackage" in project.read("lab/accel.py")


@pytest.mark.parametrize("others", [{}, {"other.py": "import flash_attn\n"}])
def test_port_still_reports_the_call_of_a_stand_in(project, others):
    uses = "from flash_attn import flash_attn_func\n\n\ndef f(q):\n    return flash_attn_func(q)\n"
    left = project.write({"example.py": uses, **others}).fix(port=True)
    assert "Missing" in project.read()
    assert [each.code for each in left] == ["ACC703"]


def test_probe_is_skipped_on_rocm(project):
    probe = "try:\n    import triton\n    HAS_TRITON = True\nexcept ImportError:\n    HAS_TRITON = False\n"
    project.write({"lab/__init__.py": f"import torch\n\n{probe}"}).fix()
    indented = "".join(f"    {line}\n" for line in probe.splitlines())
    expected = f"import torch\n\nif torch.version.hip is None:\n{indented}else:\n    HAS_TRITON = False\n"
    assert project.read("lab/__init__.py") == expected


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("from triton import *\n", "`*` import"),
        ("import os, triton\n", "another package"),
        ("import triton\n\nBLOCK = triton.next_power_of_2(100)\n", "needed as the module loads"),
        ("import triton\n\nNEW = triton.__version__ > '3'\n", "needed as the module loads"),
        ("import triton\n\n\nclass Tuner(triton.Autotuner): ...\n", "needed as the module loads"),
    ],
)
def test_refusals(source, reason):
    assert_refuses(source, reason)


@pytest.mark.parametrize(("listed", "is_held"), [("fast", True), ("other", False)])
def test_a_module_that_a_fallback_tries_by_a_computed_name(project, listed, is_held):
    selecting = f"""
        import importlib

        NAMES = ("{listed}", "plain")

        def backend():
            for name in NAMES:
                try:
                    return importlib.import_module(f".{{name}}", __package__)
                except ImportError:
                    continue
    """
    fast = "import triton\n\n@triton.jit\ndef kernel(x):\n    pass\n"
    project.write({"lib/__init__.py": "", "lib/select.py": selecting, "lib/fast.py": fast}).fix()
    assert (project.read("lib/fast.py") == fast) == is_held
