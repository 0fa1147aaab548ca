import pytest

KERNEL = "import triton\n\n@triton.jit\ndef kernel(x):\n    pass\n"
EXPOSED = KERNEL.replace("import triton", "import triton  # ACC401", 1)


def test_flags_and_predicates_are_judged_by_their_definitions(project):
    project.check(
        {
            "src/pkg/__init__.py": "from .probe import *\nfrom .probe import fast as quick\n",
            "src/pkg/probe.py": """
                import torch

                fast = torch.cuda.is_available()

                def green():
                    return fast and torch.version.hip is None

                def has_cuda():
                    return torch.accelerator.is_available()

                def is_cuda():
                    return True
            """,
            "tools/use.py": """
                import torch
                import pkg
                from pkg import green, has_cuda, is_cuda, quick

                def run():
                    if quick:
                        torch.cuda.ipc_collect()
                    if pkg.probe.fast:
                        torch.cuda.ipc_collect()
                    if green():
                        torch.version.cuda.split(".")
                    if has_cuda():
                        torch.cuda.ipc_collect()  # ACC202
                    if is_cuda():
                        torch.cuda.ipc_collect()  # ACC202
            """,
        }
    )


def test_a_skip_mark_that_counts_any_accelerator_does_not_cover_cuda(project):
    project.check(
        {
            "tests/marks.py": """
                import pytest
                import torch

                def requires_gpu(count):
                    return pytest.mark.skipif(torch.accelerator.device_count() < count, reason="")

                def gpu_test(count):
                    return pytest.mark.skipif(not torch.cuda.is_available(), reason="")
            """,
            "tests/test_a.py": """
                from tests.marks import gpu_test, requires_gpu

                @requires_gpu(1)
                def test_any(x):
                    x.to("cuda")  # ACC102

                @gpu_test(1)
                def test_one(x):
                    x.to("cuda")
            """,
        }
    )


def test_an_index_from_another_module(project):
    project.check(
        {
            "pkg/__init__.py": "from .ranks import slot\n",
            "pkg/ranks.py": """
                import os

                def slot():
                    return int(os.environ["LOCAL_RANK"])

                def name():
                    return "cpu"
            """,
            "pkg/use.py": """
                from . import ranks, slot

                def run(x):
                    where = slot()
                    x.to(where)  # ACC101
                    x.to(ranks.slot())  # ACC101
                    x.to(ranks.name())
            """,
        }
    )


def test_cycles_end(project):
    project.check(
        {
            "pkg/__init__.py": "",
            "pkg/a.py": "from .b import flag, other\n\ndef test():\n    return other()\n",
            "pkg/b.py": """
                import torch
                from .a import flag, test

                def other():
                    return test()

                def run():
                    if flag and other():
                        torch.cuda.ipc_collect()  # ACC202
            """,
        }
    )


def test_a_broken_module_is_only_its_own_problem(project):
    project.write({"flags.py": "def broken(:\n    pass\n", "use.py": "from flags import ok\nif ok:\n    x.cuda()\n"})
    assert project.found() == [("flags.py", 1, "ACC001"), ("use.py", 3, "ACC103")]


@pytest.mark.parametrize(
    "importer",
    [
        "def run():\n    from .kernels import kernel\n",
        "from .flags import HAS\nif HAS:\n    from . import kernels\n",
        "try:\n    import pkg.kernels\nexcept ImportError:\n    pass\n",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from pkg.kernels import kernel\n",
        "import importlib\n\ndef run():\n    importlib.import_module('pkg.kernels')\n",
    ],
)
def test_a_kernel_module_that_is_imported_only_lazily_is_silent(project, importer):
    files = {"pkg/__init__.py": importer, "pkg/kernels.py": KERNEL, "tests/test_kernels.py": "import pkg.kernels\n"}
    project.check(files)


def test_a_registry_of_relative_names_is_lazy(project):
    project.check({"pkg/__init__.py": 'LAZY = {"kernel": "ops.fused:kernel"}\n', "pkg/ops/fused.py": KERNEL})


def test_laziness_further_up_the_chain_counts(project):
    project.check(
        {
            "pkg/__init__.py": "def run():\n    from .ops import layer\n",
            "pkg/ops/__init__.py": "from . import kernels\n",
            "pkg/ops/layer.py": "from .kernels import kernel\n",
            "pkg/ops/kernels.py": KERNEL,
        }
    )


def test_an_eager_chain_is_shown(project):
    project.check(
        {
            "pkg/__init__.py": '"""\nfrom .other import thing\n"""\nfrom .layers import (\n    a,  # first\n)\n',
            "pkg/layers.py": "from pkg.kernels import kernel as a\n\ndef lazily():\n    from . import other\n",
            "pkg/kernels.py": EXPOSED,
            "pkg/other.py": KERNEL,
        }
    )
    assert "pkg/__init__.py -> pkg/layers.py -> pkg/kernels.py" in project.lint()[0].message


def test_a_namesake_in_another_package_is_not_an_importer(project):
    lazy = "def run():\n    from other.kernels import kernel\n"
    project.check({"pkg/__init__.py": lazy, "pkg/kernels.py": EXPOSED, "other/__init__.py": "", "other/kernels.py": ""})


@pytest.mark.parametrize(
    ("name", "text", "source"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["triton>=3"]\n', KERNEL),
        ("setup.py", 'def deps():\n    return ["torch", "triton"]\n\nsetup(install_requires=deps())\n', KERNEL),
        ("setup.cfg", "[options]\ninstall_requires =\n    triton\n", KERNEL),
        ("pyproject.toml", "[project]\ndependencies = [\"triton; sys_platform == 'linux'\"]\n", EXPOSED),
        ("pyproject.toml", '[project.optional-dependencies]\nfast = ["triton"]\n', EXPOSED),
    ],
)
def test_a_required_triton_may_be_imported(project, name, text, source):
    project.check({name: text, "kernels.py": source}, ignore=["ACC602"])


def test_vendor_packages_can_be_added(project):
    source = "import flash_attn  # ACC403\nimport house_kernels  # ACC403\nimport bitsandbytes\n"
    project.check(source, vendor_packages={"house_kernels": ["nvidia"]})
    assert project.found(target=["rocm"], vendor_packages={"house_kernels": ["nvidia"]}) == [
        ("example.py", 2, "ACC403")
    ]


def test_the_declared_torch_bounds_what_may_be_used(project):
    project.check(
        {
            "pyproject.toml": '[project]\ndependencies = ["torch>=2.6"]\n',
            "use.py": """
                import torch

                def run():
                    torch.accelerator.synchronize()
                    torch.accelerator.get_memory_info()  # ACC205
                    if hasattr(torch.accelerator, "get_memory_info"):
                        torch.accelerator.get_memory_info()
                    if torch.__version__ >= "2.10":
                        torch.accelerator.get_memory_info()
            """,
        }
    )


def test_a_helper_that_gives_an_index_only_on_accelerators(project):
    helper = """
        import torch

        def current():
            return torch.npu.current_device() if torch.npu.is_available() else "cpu"
    """
    project.check({"helper.py": helper, "use.py": "from helper import current\n\ndef f(x):\n    x.to(current())\n"})
