import subprocess
import sys

import pytest
import tomli
from packaging.requirements import Requirement


def test_requirements_file(project):
    project.check(
        {
            "requirements.txt": """
                --extra-index-url https://example.com/simple
                -e ./local
                Triton == 3.2.0  # ACC602
                nvidia_cublas_cu12  # ACC602
                flash-attn>=2  # ACC602
                torch==2.6.0+cu124  # ACC602
                xformers==0.0.23  # ACC602
                xformers
                tritonclient[all]
                nvidia-ml-py
                bitsandbytes
                triton; sys_platform == "linux"
                # triton
                triton  # accel-lint: ignore[vendor-dependency]
                pytorch=2.1=cuda
                """
        }
    )


def test_file_names(project):
    project.check(
        {"Requirements.TXT": "triton  # ACC602", "docs/requirements/speed.txt": "It must take < 5 s, or > 1."}
    )


def test_project_or_lock_file_for_one_platform(project):
    project.check({"requirements.txt": "#  uv pip compile --python-platform linux\ntriton"})
    project.check({"pyproject.toml": '[project]\nversion = "1"\nname = "serve-ascend"\ndependencies = ["torch-npu"]'})
    project.check({"pyproject.toml": '[project]\nname = "serve"\ndependencies = ["torch-npu"]  # ACC602'})


def test_targets_come_from_the_package(project):
    project.write({"requirements.txt": "triton\nflash-attn\ncupy-cuda12x\n"})
    assert [row for _, row, _ in project.found(target=["rocm"])] == [3]
    assert [row for _, row, _ in project.found(target=["xpu"])] == [2, 3]


def test_lists_for_one_backend_or_an_extra(project):
    project.check(
        {
            "requirements-cuda.txt": "triton",
            "requirements/gpu.txt": "triton",
            "requirements/sparse.txt": "triton",
            "requirements/base.txt": "triton  # ACC602",
            "pyproject.toml": """
                [tool.setuptools.dynamic]
                dependencies = { file = "requirements/base.txt" }
                optional-dependencies.sparse = { file = "requirements/sparse.txt" }
                """,
        }
    )


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("requirements.txt", "triton==3.2  # why\r\n", 'triton==3.2; sys_platform == "linux"  # why\r\n'),
        ("requirements.txt", "\ufeffnvidia-cufft-cu12", '\ufeffnvidia-cufft-cu12; sys_platform != "darwin"'),
        (
            "requirements.txt",
            "triton==3 \\\n  --hash=sha256:0\n",
            'triton==3; sys_platform == "linux" \\\n  --hash=sha256:0\n',
        ),
        (
            "requirements.txt",
            "triton @ https://a.test/t.zip#x=1",
            'triton @ https://a.test/t.zip#x=1 ; sys_platform == "linux"',
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n  torch\n# c\n  triton\n[options.extras_require]\nx =\n  triton\n",
            '[options]\ninstall_requires =\n  torch\n# c\n  triton; sys_platform == "linux"\n'
            "[options.extras_require]\nx =\n  triton\n",
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires = triton\n",
            '[options]\ninstall_requires =\n    triton; sys_platform == "linux"\n',
        ),
        (
            "pyproject.toml",
            "project.dependencies = ['triton']",
            "project.dependencies = ['triton; sys_platform == \"linux\"']",
        ),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\ntriton = "^3"\nflash-attn = { version = "2", optional = true }\n',
            '[tool.poetry.dependencies]\ntriton = { version = "^3", markers = "sys_platform == \'linux\'" }\n'
            'flash-attn = { version = "2", optional = true }\n',
        ),
    ],
)
def test_marker_fix(project, name, before, after):
    assert len(project.write({name: before.encode()}).fix(unsafe_fixes=False)) == 1
    assert project.fix() == []
    assert project.read(name) == after


def test_pyproject_marks_only_required_dependencies(project):
    project.check(
        {
            "pyproject.toml": '''
                [project]
                description = """
                dependencies = ["triton"]
                """
                keywords = ["triton"]
                dependencies = [
                    "torch[opt]",  # "triton"
                    "triton>=3",  # ACC602
                ]
                [project.optional-dependencies]
                dependencies = ["triton"]
                [[tool.x]]
                dependencies = ["triton"]
                '''
        }
    )
    project.fix()
    marker = Requirement(tomli.loads(project.read("pyproject.toml"))["project"]["dependencies"][1]).marker
    assert [marker.evaluate({"sys_platform": name}) for name in ("linux", "darwin", "win32")] == [True, False, False]


@pytest.mark.parametrize(
    ("text", "reason"),
    [("flash-attn", "no marker"), ("# This file is autogenerated by pip-compile\ntriton", "generated")],
)
def test_no_fix(project, text, reason):
    (finding,) = project.write({"requirements.txt": text}).fix()
    assert reason in finding.no_fix_reason


@pytest.mark.parametrize(
    ("name", "content", "row", "cause"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["triton" "torch"]\n', 2, "not valid TOML"),
        ("pyproject.toml", '[project]\ndependencies = "triton"\n', 1, "array of strings"),
        ("setup.cfg", "[options]\ninstall_requires =\ntriton\n", 3, "not valid INI"),
        ("requirements.txt", "torch\ntriton=>3\n", 2, "cannot read this requirement"),
        ("requirements.txt", "triton\n".encode("utf-16-le"), 1, "UTF-16"),
    ],
)
def test_malformed_file_is_one_finding(project, name, content, row, cause):
    (finding,) = project.write({name: content}).lint()
    assert (finding.code, finding.location.row) == ("ACC001", row)
    assert cause in finding.message


def test_setup_py(project):
    project.check(
        {
            "setup.py": """
                import sys
                from setuptools import setup

                BASE = ["torch", 'triton>=3']  # ACC602
                required = BASE + ["numpy"]
                required.append("flash-attn")  # ACC602
                if sys.platform == "linux":
                    required += ["nvidia-nccl-cu12"]
                GPU = ["cupy-cuda12x"]
                if __name__ == "__main__":
                    setup(keywords=["triton"], install_requires=required, extras_require={"gpu": GPU + ["triton"]})
                """,
            "other.py": 'setup(install_requires=["triton"])',
        }
    )
    project.fix()
    assert """BASE = ["torch", 'triton>=3; sys_platform == "linux"']""" in project.read("setup.py")


KERNELS = """
    import triton
    import triton.language as tl


    @triton.jit
    def double(x, BLOCK: tl.constexpr):
        return x * 2
    """
NEEDS_TRITON = {
    "pyproject.toml": '[project]\nname = "ops"\ndependencies = ["triton"]\n',
    "ops/__init__.py": "from .launch import double\n",
    "ops/launch.py": "import triton\n\nfrom .kernels import double\n\n\ndef grid(n):\n    return triton.cdiv(n, 8)\n",
    "ops/kernels.py": KERNELS,
}


@pytest.mark.parametrize(
    "others", [{}, {"requirements.txt": "triton\n", "setup.py": 'setup(install_requires=["triton"])'}]
)
def test_marker_comes_with_the_guards_that_it_makes_necessary(project, others):
    project.write({**NEEDS_TRITON, **others})
    assert {code for _, _, code in project.found()} == {"ACC602"}
    assert project.fix(select=["ACC602"]) == []
    assert project.found() == []
    without_triton = "import sys; sys.modules['triton'] = None; import ops"
    subprocess.run([sys.executable, "-B", "-c", without_triton], check=True)


def test_module_that_is_loaded_lazily_needs_no_guard(project):
    project.write({**NEEDS_TRITON, "ops/__init__.py": "def fast():\n    from .launch import double\n"})
    before = project.read("ops/kernels.py")
    assert project.fix() == []
    assert project.read("ops/kernels.py") == before


def test_no_marker_where_a_module_cannot_be_guarded(project):
    before = project.write({**NEEDS_TRITON, "ops/sizes.py": "import triton\nBLOCK = triton.cdiv(9, 2)\n"}).snapshot()
    (finding,) = project.fix()
    assert "ops/sizes.py would have to load without `triton`" in finding.no_fix_reason
    assert project.snapshot() == before


def test_a_pasted_command_names_the_package(project):
    (found,) = project.write({"requirements.txt": "pip install torch==1.13.0+cu116 numpy==1.21\n"}).lint()
    assert found.message.startswith("`torch` is pinned")
