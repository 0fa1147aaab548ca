"""Fixes in DeepSpeed's API, the shim's, and the tables of the manual."""

import ast
import re

import pytest
from accel_lint.codemods.toolkit import shim
from machines import on_cpu, on_simulator
from rewrites import assert_refuses, fixed, in_function
from support import FIXTURES, REPOSITORY

pytestmark = pytest.mark.usefixtures("project")
MOVE = "def f(x):\n    return x.cuda()\n"
[TABLES] = re.findall(r"^```toml\n(.*?)^```", (REPOSITORY / "docs" / "fixes.md").read_text("utf-8"), re.M | re.S)
# As in those projects, torchtitan's device falls back on CUDA and vLLM's on the CPU.
LAYERS = {
    "pyproject.toml": TABLES,
    "torchtitan/__init__.py": "",
    "torchtitan/tools/__init__.py": "",
    "torchtitan/tools/utils.py": """
        import torch
        from torch._utils import _get_available_device_type

        device_type = _get_available_device_type() or "cuda"
        device_module = getattr(torch, device_type)
        """,
    "vllm/__init__.py": "",
    "vllm/platforms/__init__.py": """
        import torch

        class Platform:
            device_type = (torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")).type

            def manual_seed_all(self, seed):
                if self.device_type != "cpu":
                    torch.get_device_module().manual_seed_all(seed)

        current_platform = Platform()
        """,
}
WORK = """
    import torch


    def work():
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.cuda.manual_seed_all(1)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return (torch.ones(2, device=device) * 2).tolist()
    """


@pytest.mark.parametrize(
    ("before", "after", "safety"),
    [
        ("x.cuda()", "x.to(A.device_name())", "safe"),
        ("x.cuda(n)", "x.to(A.device_name(n))", "safe"),
        ("x.to(A.current_device())", "x.to(A.current_device_name())", "safe"),
        ("x.to(torch.cuda.current_device())", "x.to(A.current_device_name())", "safe"),
        ("torch.cuda.synchronize(device=n)", "A.synchronize(n)", "safe"),
        ("torch.cuda.manual_seed(n)", 'if A.device_name() != "cpu":\n        A.manual_seed(n)', "safe"),
        ('x.init_process_group("nccl")', "x.init_process_group(A.communication_backend_name())", "safe"),
    ],
)
def test_deepspeed(before, after, safety):
    head = "from deepspeed.accelerator import get_accelerator\n" + in_function("torch.ones(1)") + "    "
    source, expected = (head + each.replace("A.", "get_accelerator().") + "\n" for each in (before, after))
    assert fixed(source) == (expected, safety)


@pytest.mark.parametrize("name", ["mem_get_info", "initial_seed", "device"])
def test_deepspeed_is_not_asked_for_what_it_lacks(name):
    assert_refuses(in_function(f"torch.cuda.{name}()"), f"has no `{name}`", api="deepspeed")


@pytest.mark.parametrize(
    ("package", "written"),
    [
        (
            "torchtitan",
            ["torch.device(device_type if device_module.is_available() else", "device_module.synchronize()"],
        ),
        ("vllm", ["torch.device(current_platform.device_type)", "current_platform.manual_seed_all(1)"]),
    ],
)
def test_tables_of_the_manual(project, package, written):
    project.write(LAYERS | {f"{package}/job.py": WORK, "main.py": f"from {package}.job import work\nprint(work())"})
    assert project.fix() == []
    assert [each for each in written if each not in project.read(f"{package}/job.py")] == []
    simulated, plain = on_simulator(project.root / "main.py"), on_cpu(project.root / "main.py")
    assert simulated[:2] == plain[:2] == ("[2.0, 2.0]\n", "")
    assert simulated.ops and simulated.syncs


def test_messages_recommend_the_table_of_the_directory(project):
    project.write(LAYERS | {"vllm/a.py": MOVE, "torchtitan/a.py": MOVE, "a.py": MOVE})
    messages = [each.message for each in project.lint("a.py", "torchtitan/a.py", "vllm/a.py")]
    assert [("device_type" in each, "current_platform" in each) for each in messages] == [
        (False, False),
        (True, False),
        (True, True),
    ]


def test_a_layer_is_not_made_to_import_itself(project):
    [left] = project.write(LAYERS | {"vllm/platforms/helper.py": MOVE}).fix()
    assert "part of the vllm API" in left.no_fix_reason


def test_a_local_name_does_not_hide_the_layer_s(project):
    project.write(LAYERS | {"torchtitan/a.py": "def f(x, device_type):\n    return x.cuda()\n"}).fix()
    assert project.read("torchtitan/a.py") == (
        "from torchtitan.tools.utils import device_type as _device_type\n\n\n"
        "def f(x, device_type):\n    return x.to(_device_type)\n"
    )


@pytest.mark.parametrize(
    ("files", "settings", "place", "statement"),
    [
        ({"a.py": MOVE}, {}, "accel.py", "import accel"),
        ({"tools/a.py": MOVE}, {}, "tools/accel.py", "import accel"),
        ({"models/a.py": MOVE, "run.py": "from models.a import f"}, {}, "accel.py", "import accel"),
        (
            {"lab/sub/a.py": MOVE, "lab/__init__.py": "", "lab/sub/__init__.py": ""},
            {},
            "lab/accel.py",
            "from lab import accel",
        ),
        ({"lab/a.py": "from . import b\n" + MOVE, "lab/__init__.py": ""}, {}, "lab/accel.py", "from . import accel, b"),
        (
            {"lab/a.py": MOVE, "lab/__init__.py": ""},
            {"shim_path": "lab/hw.py"},
            "lab/hw.py",
            "from lab import hw as accel",
        ),
    ],
)
def test_where_the_shim_goes(project, files, settings, place, statement):
    assert project.write(files).fix(api="shim", min_torch="2.3", **settings) == []
    text = project.read(next(iter(files)))
    assert project.read(place) == shim.template()
    assert text.startswith(statement + "\n") and "x.to(accel.device())" in text


def test_the_shim_has_no_finding(project):
    assert project.write({"accel.py": shim.template()}).found(select=["ALL"], min_torch="2.3") == []


def test_an_edited_shim_is_used_and_not_changed(project):
    edited = shim.template() + "\n# mine\n"
    assert project.write({"accel.py": edited, "a.py": MOVE}).fix(api="shim") == []
    assert project.read("accel.py") == edited


def test_a_file_of_the_user_is_never_overwritten(project):
    [left] = project.write({"accel.py": "G = 9.81\n", "a.py": MOVE}).fix(api="shim")
    assert (project.read("accel.py"), project.read("a.py")) == ("G = 9.81\n", MOVE)
    assert "shim-path" in left.no_fix_reason


@pytest.mark.parametrize("api", ["auto", "shim"])
def test_the_module_for_an_old_torch_needs_no_python_37(project, api):
    code = MOVE + "\n\ndef g(x):\n    with torch.cuda.device(x.device):\n        torch.cuda.synchronize()\n"
    project.write({"a.py": "import torch\n" + code}).fix(api=api, min_torch="1.8")
    text = project.read("accel.py")
    assert "def device(" in text and "__future__" not in text and "nullcontext" not in text
    nodes = ast.walk(ast.parse(text, feature_version=(3, 6)))
    annotations = (getattr(each, "annotation", None) or getattr(each, "returns", None) for each in nodes)
    assert not any(isinstance(each, ast.BinOp | ast.Subscript) for each in annotations)


def test_a_name_that_may_be_the_cpus_is_not_compared_with_deepspeeds(project):
    project.write((FIXTURES / "programs" / "compared_strings.py").read_text()).fix(api="deepspeed")
    assert "== get_accelerator().device_name()" not in project.read()
    assert "enabled=DEVICE == accelerator_type" in project.read()


def test_an_old_torchs_device_module_imports_what_its_quoted_annotations_name(project):
    code = "import torch\n\ndef f(side):\n    with torch.cuda.stream(side):\n        pass\n"
    project.write({"lab/__init__.py": "", "lab/feed.py": code}).fix(min_torch="1.10")
    text = project.read("lab/accel.py")
    assert '"AbstractContextManager[Any]"' in text and "from contextlib import AbstractContextManager" in text


@pytest.mark.parametrize(
    ("imported", "is_deepspeeds"),
    [
        ("from deepspeed.accelerator import get_accelerator", True),
        ("from passed_on import get_accelerator", True),
        ("from hardware import get_accelerator", False),
        ("from colossalai.accelerator import get_accelerator", False),
        ("def get_accelerator():\n    return 'gpu'", False),
    ],
)
def test_whose_get_accelerator_it_is(project, imported, is_deepspeeds):
    body = "def run(x):\n    torch.cuda.empty_cache()\n    return x.to(get_accelerator().current_device())\n"
    files = {
        "hardware.py": "def get_accelerator():\n    return 'gpu'\n",
        "passed_on.py": "from deepspeed import get_accelerator\n",
        "example.py": f"import torch\n{imported}\n\n{body}",
    }
    project.write(files).fix()
    written = ["get_accelerator().empty_cache()" in project.read(), "current_device_name" in project.read()]
    assert written == [is_deepspeeds] * 2
