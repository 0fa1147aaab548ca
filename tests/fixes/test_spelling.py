"""Which form of "the device" a fix writes, and where its imports go."""

import json

import pytest
from accel_lint.codemods.toolkit.module_text import code_of
from machines import on_cpu, on_simulator
from support import clean

from accel_lint.project.roots import Roots

MOVES = "def move(x):\n    return x.cuda()\n"
PACKAGED = {"pyproject.toml": '[project]\nname = "lib"\n', "lib/__init__.py": ""}


def modules(project):
    return sorted(path.relative_to(project.root).as_posix() for path in project.root.rglob("accel.py"))


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("return x * torch.ones(x.size(0)).cuda()", "torch.ones(x.size(0), device=x.device)"),
        ('mask = torch.ones(3, device="cuda")\n        return x + mask', "torch.ones(3, device=x.device)"),
        ("return torch.cat([x, torch.zeros(1, 3).cuda()])", "torch.zeros(1, 3, device=x.device)"),
        ("return self.weight @ torch.eye(3).cuda()", "torch.eye(3, device=self.weight.device)"),
    ],
)
def test_the_device_of_the_other_operand_comes_first(project, body, written):
    source = clean(
        """
        import torch


        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(3, 3))

            def forward(self, x):
                BODY
        """
    ).replace("BODY", body)
    assert project.write({**PACKAGED, "lib/net.py": source}).fix() == []
    assert written in project.read("lib/net.py")
    assert modules(project) == []


def test_a_number_or_a_later_name_is_no_device_at_hand(project):
    source = "import torch\n\n\ndef f(k, load):\n    a = torch.ones(3).cuda()\n    b = load()\n    k * a + b\n"
    project.write({**PACKAGED, "lib/a.py": source}).fix()
    assert "torch.ones(3, device=accel.device())" in project.read("lib/a.py")


def test_the_project_s_own_layer_is_found_by_what_it_does(project):
    layer = """
        import torch


        def best():
            return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        """
    user = "from lib.hardware import best\n\n\n" + MOVES + "\n\ndef other():\n    return best()\n"
    project.write({**PACKAGED, "lib/hardware.py": layer, "lib/a.py": user}).fix()
    assert "x.to(best())" in project.read("lib/a.py")
    assert modules(project) == []


def test_a_script_gets_one_variable(project):
    script = 'import torch\n\na = torch.ones(2).cuda()\nat = torch.device("cuda:0")\nprint(a.to(at).sum().item())\n'
    project.write({"run.py": script}).fix()
    assert project.read("run.py").count("current_accelerator") == 1
    assert modules(project) == []
    assert on_simulator(project.root / "run.py").output == "2.0\n"


def test_a_package_gets_one_module_with_what_is_called_however_many_scripts_surround_it(project):
    tools = {f"tools/{name}.py": "import lib\n\n\n" + MOVES for name in "abc"}
    project.write({**PACKAGED, "lib/a.py": MOVES, "lib/deep/__init__.py": "", "lib/deep/b.py": MOVES, **tools}).fix()
    assert modules(project) == ["lib/accel.py"]
    assert project.read("lib/accel.py").count("def ") == 1
    assert all("x.to(accel.device())" in project.read(name) for name in ("lib/a.py", "lib/deep/b.py", *tools))


def test_a_later_run_adds_to_the_module_and_keeps_what_was_edited(project):
    project.write({**PACKAGED, "lib/a.py": MOVES}).fix()
    edited = project.read("lib/accel.py") + "\n\ndef ours():\n    pass\n"
    amp = "import torch\n\n\ndef f():\n    return torch.cuda.amp.autocast()\n"
    assert project.write({"lib/accel.py": edited, "lib/b.py": amp}).fix() == []
    assert project.read("lib/accel.py").startswith(edited)
    assert "def accelerator_type(" in project.read("lib/accel.py")


def test_a_project_on_old_torch_is_fixed_with_no_flag(project):
    script = "import torch\n\nprint(torch.ones(2).cuda().sum().item())\ntorch.cuda.synchronize()\n"
    assert project.write({"requirements.txt": "torch>=2.1\n", "run.py": script}).fix() == []
    assert "torch.accelerator" not in project.read("run.py")
    assert on_simulator(project.root / "run.py").output == on_cpu(project.root / "run.py").output == "2.0\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import torch\n\nfrom lib.b import y\n", "import torch\n\nfrom lib import accel\nfrom lib.b import y\n"),
        ("import lib\nfrom lib.b import y\n", "import lib\nfrom lib import accel\nfrom lib.b import y\n"),
        (
            "from lib.b import y\n\nfrom .c import z\n",
            "from lib import accel\nfrom lib.b import y\n\nfrom .c import z\n",
        ),
        ("import os\n\n# Why.\nfrom .c import z\n", "import os\n\nfrom . import accel\n# Why.\nfrom .c import z\n"),
        ("from lib import b\n", "from lib import accel, b\n"),
        ("from lib import b as c\n", "from lib import accel\nfrom lib import b as c\n"),
        ("from lib import Z, Zed\n", "from lib import Z, Zed, accel\n"),
        ("from lib import (\n    Zed,\n)\n", "from lib import (\n    Zed,\n    accel,\n)\n"),
        (
            "from lib import (\n    Zed,\n    # Why.\n    b,  # noqa\n)\n",
            "from lib import (\n    Zed,\n    accel,\n    # Why.\n    b,  # noqa\n)\n",
        ),
        ("from lib import (Zed,\n                 b)\n", "from lib import (Zed,\n                 accel, b)\n"),
    ],
)
def test_the_import_stands_in_order_and_in_the_file_s_style(project, before, after):
    project.write({**PACKAGED, "lib/b.py": "", "lib/c.py": "", "lib/a.py": f"{before}\n\n{MOVES}"}).fix()
    assert project.read("lib/a.py").partition("\n\ndef")[0] == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('torch.device("cuda", n)', "accel.device(n)"),
        ('torch.device("cuda", torch.cuda.current_device())', "accel.current_device()"),
        ('torch.device(f"cuda:{torch.cuda.current_device()}")', "accel.current_device()"),
    ],
)
def test_a_device_with_an_index_is_one_call(project, before, after):
    project.write({**PACKAGED, "lib/a.py": f"import torch\n\n\ndef f(x, n):\n    return x.to({before})\n"}).fix()
    assert f"return x.to({after})" in project.read("lib/a.py")


@pytest.mark.parametrize("mark", ["PKG-INFO", "lab-1.0.dist-info/METADATA"])
def test_unpacked_release_is_one_project(project, mark):
    move = "import torch\n\n\ndef empty():\n    return torch.empty(1).cuda()\n"
    files = {"lab/__init__.py": "", "lab/a.py": move, "lab/loose/inner/__init__.py": "", "lab/loose/inner/b.py": move}
    project.write({f"release/{name}": text for name, text in {**files, mark: ""}.items()})
    (project.root / ".git").rmdir()  # a repository around it would be the project
    for name in ("lab/loose/inner/b.py", "tools/run.py"):
        assert Roots().of(str(project.root / "release" / name)) == str(project.root / "release")


@pytest.mark.parametrize(
    ("imports", "root"),
    [
        ("from lab.nets import wide", ""),
        ("from nets import wide", "lab"),
        ("import lab\nimport nets", "lab"),
        ("from . import wide", "lab"),
    ],
)
def test_a_setup_file_makes_no_root_of_a_package_that_imports_itself(project, imports, root):
    project.write({"lab/__init__.py": "", "lab/setup.py": "", "lab/nets/__init__.py": "", "lab/nets/a.py": imports})
    assert Roots().of(str(project.root / "lab/nets/a.py")) == str(project.root / root)
    (project.root / "lab/.git").mkdir()
    assert Roots().of(str(project.root / "lab/nets/a.py")) == str(project.root / "lab")


SOME_VENDORS = """
    import torch


    def infer_device():
        if torch.cuda.is_available():
            return "cuda"
        elif torch.xpu.is_available():
            return "xpu"
        return "cpu"
    """


@pytest.mark.parametrize(("settings", "written"), [({}, "infer_device()"), ({"target": ["npu"]}, "accel.device()")])
def test_a_layer_for_some_backends_serves_unless_another_is_asked_for(project, settings, written):
    user = "from lib.hardware import infer_device\n\n\n" + MOVES
    project.write({**PACKAGED, "lib/hardware.py": SOME_VENDORS, "lib/a.py": user}).fix(**settings)
    assert f"x.to({written})" in project.read("lib/a.py")


def test_a_layer_that_the_package_loads_anyway_brings_no_new_dependency(project):
    files = {
        "lib/__init__.py": "from .hardware import infer_device\n",
        "lib/hardware.py": "import rare\n" + clean(SOME_VENDORS),
        "tools/a.py": "import lib\n\n\n" + MOVES,
    }
    project.write({**PACKAGED, **files}).fix()
    assert "x.to(infer_device())" in project.read("tools/a.py")


@pytest.mark.parametrize("uses_library", [True, False])
def test_a_program_that_runs_from_within_its_package_does_not_import_it_by_name(project, uses_library):
    files = {
        "pyproject.toml": '[project]\nname = "lib"\ndependencies = ["torch>=2.1"]\n',
        **{f"lib/{name}.py": MOVES for name in "abc"},
        "examples/demo/__init__.py": "",
        "examples/demo/run.py": "import lib\n" * uses_library + "from parts.data import move\n",
        "examples/demo/parts/__init__.py": "",
        "examples/demo/parts/data.py": MOVES,
    }
    project.write({**PACKAGED, **files}).fix()
    assert modules(project) == ["lib/accel.py"]
    assert "demo" not in project.read("examples/demo/parts/data.py")
    assert ("from lib import accel" in project.read("examples/demo/parts/data.py")) == uses_library


def test_a_notebook_that_installs_packages_does_not_import_the_new_module(project):
    cells = ["!pip install lib", "import torch\nimport lib", "x = torch.ones(2).cuda()"]
    notebook = {
        "cells": [{"cell_type": "code", "metadata": {}, "outputs": [], "source": each} for each in cells],
        "metadata": {},
        "nbformat": 4,
    }
    assert project.write({**PACKAGED, "lib/a.py": MOVES, "docs/tour.ipynb": json.dumps(notebook)}).fix() == []
    assert "import accel" not in project.read("docs/tour.ipynb")
    assert "current_accelerator" in project.read("docs/tour.ipynb")


def test_a_device_is_compared_with_the_type_that_mps_has_on_older_torch(project):
    source = """
        import torch


        def choose(rank):
            return f"cuda:{rank}" if torch.cuda.is_available() else "cpu"


        class Trainer:
            def __init__(self, device=None):
                self.device = device or choose(0)
                if "cuda" in self.device:
                    torch.cuda.set_device(0)
        """
    project.write({**PACKAGED, "lib/a.py": source}).fix(min_torch="2.5")
    assert "if accel.built_for() in self.device:" in project.read("lib/a.py")
    assert "def built_for(" in project.read("lib/accel.py")


@pytest.mark.parametrize(("name", "given"), [("_State", "*self.index"), ("_CudaStateWrapper", "self.index[0]")])
def test_a_guard_stays_where_the_methods_of_what_it_makes_cannot_follow(project, name, given):
    source = f"""
        import torch


        class {name}:
            def __init__(self, index):
                self.index = index

            def get(self):
                return torch.cuda.get_rng_state({given})


        def states():
            found = []
            if torch.cuda.is_available():
                for index in range(torch.cuda.device_count()):
                    found.append({name}([index]))
            return found
        """
    project.write({**PACKAGED, "lib/a.py": source}).fix()
    assert project.read("lib/a.py") == clean(source)


@pytest.mark.parametrize("head", ["", '"""Cleans up."""\n\n', "import os\n\n"])
def test_an_import_that_goes_leaves_no_gap(project, head):
    body = "\n\ndef release():\n    {}.empty_cache()\n"
    project.write({**PACKAGED, "lib/a.py": f"{head}import torch\n{body.format('torch.cuda')}"}).fix(min_torch="2.1")
    assert project.read("lib/a.py") == f"{head}from lib import accel\n{body.format('accel')}"


def test_the_module_has_no_two_functions_that_are_the_same():
    code = "\n".join(code_of(["accelerator_type", "memory_allocated"], (2, 13)))
    assert "def accelerator_type(" in code
    assert "built_for" not in code
    assert "def is_available(" not in code


PICK = """
import numpy as np, torch

if {}:
    device = torch.device("cuda")
    print("on the GPU")
else:
    device = {}
print(torch.rand(2).cuda())
"""


@pytest.mark.parametrize(
    ("test", "otherwise", "written"),
    [
        ("torch.cuda.is_available()", 'torch.device("cpu")', "device"),
        ("torch.cuda.is_available() and np.random.rand() > 0.5", 'torch.device("cpu")', "DEVICE"),
        ("torch.cuda.is_available()", "None", "DEVICE"),
    ],
)
def test_a_device_that_a_statement_picks_is_at_hand(project, test, otherwise, written):
    project.write(PICK.format(test, otherwise)).fix()
    assert f"torch.rand(2).to({written})" in project.read()


def test_a_picked_device_that_is_deleted_is_not_at_hand(project):
    project.write(
        PICK.format("torch.cuda.is_available()", "'cpu'").replace("print(torch", "del device\nprint(torch")
    ).fix()
    assert on_cpu(project.root / "example.py").error == ""
